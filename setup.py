"""Compiles the one engine in kernels/ once for each instruction set."""

import os
import platform
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

FLAGS = [
    "-O3",
    "-g0",
    "-funroll-loops",
    "-fno-fast-math",
    "-fno-wrapv",  # Python's own flags ask for it, and it hinders loops
    "-ffp-contract=off",  # a fused multiply-add would give other bits on other CPUs
    "-fno-math-errno",
    *["-Wno-sign-compare", "-Wno-uninitialized", "-Wno-maybe-uninitialized"],  # in Cython's own C
    "-fno-trapping-math",  # lets conditional arithmetic vectorise; changes no value
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",  # a call in a loop stops it too
]
AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]

modules: dict[str, list[str]] = {"cpu": [], "baseline": []}
if platform.machine() == "x86_64" and "universal" not in sysconfig.get_platform():
    modules |= {"avx2": AVX2, "avx512": AVX512}

checked = bool(os.environ.get("PRL_BOUNDSCHECK"))
setup(
    ext_modules=cythonize(
        [
            Extension(
                f"prl._{name}",
                [f"kernels/{name}.pyx"],
                include_dirs=["kernels"],
                depends=[str(path) for path in Path("kernels").glob("*.h")],
                extra_compile_args=FLAGS + flags,
            )
            for name, flags in modules.items()
        ],
        build_dir="build/checked" if checked else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "annotation_typing": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
