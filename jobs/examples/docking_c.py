"""A compiled domain from a C library.

cc -O2 -shared -fPIC docking.c -lm -o docking.so
python -m prl.run --domain docking_c:docking
"""

import ctypes

from prl import CompiledDomain


def docking(library: str = "./docking.so", thrust: float = 0.02) -> CompiledDomain:
    functions = ctypes.CDLL(library)
    return CompiledDomain(
        reset=functions.docking_reset,
        step=functions.docking_step,
        low=(-1, -0.2),
        high=(1, 0.2),
        actions=3,
        parameters=[thrust],
        files=[library],
    )
