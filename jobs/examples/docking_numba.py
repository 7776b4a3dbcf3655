"""A compiled domain from numba. `python -m prl.run --domain docking_numba:docking`"""

from typing import Any

from numba import cfunc

from prl import CompiledDomain

RUNNING, TERMINATED = CompiledDomain.RUNNING, CompiledDomain.TERMINATED


@cfunc(CompiledDomain.RESET)
def reset(state: Any, random: Any, parameters: Any) -> int:
    state[0] = 2 * random[0] - 1  # position
    state[1] = 0  # speed
    return RUNNING


@cfunc(CompiledDomain.STEP)
def step(state: Any, action: int, reward: Any, random: Any, parameters: Any) -> int:
    state[1] = min(0.2, max(-0.2, state[1] + parameters[0] * (action - 1)))
    state[0] = min(1.0, max(-1.0, state[0] + state[1]))
    reward[0] = -1
    return TERMINATED if abs(state[0]) < 0.1 and abs(state[1]) < 0.03 else RUNNING


def docking(thrust: float = 0.02) -> CompiledDomain:
    """Bring a craft to rest at the origin."""
    return CompiledDomain(
        reset=reset, step=step, low=(-1, -0.2), high=(1, 0.2), actions=3, parameters=[thrust]
    )
