"""How a user describes a domain whose dynamics are C functions."""

import ctypes
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prl.errors import PrlError

MAX_DOUBLES = 2**16


@dataclass(frozen=True, kw_only=True)
class CompiledDomain:
    """Two functions, each a numba cfunc or a ctypes function:

        int32 reset(double *state, const double *random, const double *parameters)
        int32 step(double *state, int32 action, double *reward,
                   const double *random, const double *parameters)

    `reset` returns RUNNING. `step` updates the state in place, sets the reward, and returns
    RUNNING, TERMINATED or TRUNCATED. Anything else, 0 included, is a failure.

    The learner sees the first `len(low)` of the `state_size` values of the state. Each call gets
    `randoms` fresh draws, uniform in (0, 1). Episodes are interleaved, in several threads, so the
    functions must keep nothing outside `state` and draw from nothing but `random`.
    """

    RUNNING = 1
    TERMINATED = 2
    TRUNCATED = 3

    # The two signatures, as numba.cfunc takes them.
    RESET = "int32(CPointer(float64), CPointer(float64), CPointer(float64))"
    STEP = (
        "int32(CPointer(float64), int32, CPointer(float64), CPointer(float64), CPointer(float64))"
    )

    reset: Any
    step: Any
    low: Sequence[float]
    high: Sequence[float]
    actions: int
    parameters: Sequence[float] = ()
    state_size: int | None = None  # len(low), unless some of the state is hidden
    randoms: int | None = None  # len(low)
    files: Sequence[str | os.PathLike[str]] = ()  # a resume is refused if one has changed

    def sizes(self) -> tuple[int, int]:
        """Of the state and of the random draws."""
        dimensions = len(self.low)
        state, randoms = (dimensions if n is None else n for n in (self.state_size, self.randoms))
        if not (dimensions <= state <= MAX_DOUBLES and 0 <= randoms <= MAX_DOUBLES):
            raise PrlError(
                f"a CompiledDomain's state_size must be from len(low) to {MAX_DOUBLES:,}, "
                f"and its randoms from 0 to {MAX_DOUBLES:,}"
            )
        return state, randoms

    def for_kernel(self) -> tuple[int, int, np.ndarray]:
        parameters = np.array(self.parameters, np.float64)
        return address(self.reset, "reset", "ppp"), address(self.step, "step", "pippp"), parameters


def address(function: Any, name: str, signature: str) -> int:
    """`signature` has a p for each pointer and an i for each integer."""
    function = getattr(function, "ctypes", function)
    if not isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        raise PrlError(f"a CompiledDomain's {name} must be a numba cfunc or a ctypes function")
    integers = ctypes.c_int32, ctypes.c_int64
    pointers = ctypes.POINTER(ctypes.c_double), ctypes.c_void_p
    # A function straight from a library has no declared arguments to check.
    declared = "".join(
        "i" if kind in integers else "p" if kind in pointers else "?"
        for kind in function.argtypes or ()
    )
    if function.restype not in integers or declared not in ("", signature):
        expected = getattr(CompiledDomain, name.upper())
        raise PrlError(f"a CompiledDomain's {name} must have the signature {expected}")
    return ctypes.cast(function, ctypes.c_void_p).value or 0
