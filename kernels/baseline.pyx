# setup.py compiles the one engine once for each instruction set.
include "engine.pxi"
