"""PyFixedReps's tile coder, called from Python, with the numba peer's choice and update."""

import math
from collections.abc import Callable

import numpy as np
from PyFixedReps import TileCoder, TileCoderConfig

from bench.peers.case import ACTIONS, Case, dynamics
from bench.peers.with_numba import NEGLIGIBLE_TRACE, PRUNE_EVERY, choose, clip, jit, prune, update

# It is slow at an even pace, so it plays only the start of a case.
MOST_STEPS = 50_000


def prepare(case: Case) -> Callable[[], int]:
    step, random = dynamics(case, math.sin, math.cos, clip, jit), np.random.default_rng(0)
    ranges = [tuple(pair) for pair in case.box.T]
    coder = TileCoder(TileCoderConfig(case.tiles, case.tilings, len(ranges), input_ranges=ranges))
    size = coder.features() * ACTIONS
    traces, live = np.zeros(size, np.float32), np.zeros(size + 1, np.uint32)

    def episode(weights: np.ndarray) -> int:
        state, alive, alpha = tuple(random.uniform(*case.starts)), 0, case.alpha
        cells = ACTIONS * coder.get_indices(state)
        action, _ = choose(weights, cells)
        for steps in range(1, case.step_cutoff + 1):
            state, reward, ended = step(state, action)
            left, cells = cells, ACTIONS * coder.get_indices(state)
            taken, (action, value) = action, choose(weights, cells)
            target = reward + (not ended) * value
            alive = update(weights, traces, live, alive, left, taken, target, alpha)
            if steps % PRUNE_EVERY == 0:
                alive = prune(traces, live, alive, NEGLIGIBLE_TRACE)
            if ended:
                break
        prune(traces, live, alive, math.inf)
        return steps

    def study() -> int:
        steps, shared = 0, np.zeros(size, np.float32)
        while steps < MOST_STEPS:
            least = np.full_like(shared, np.inf)
            for _ in range(case.learners):
                steps += episode(own := shared.copy())
                np.minimum(least, own, out=least)
                if steps >= MOST_STEPS:
                    break
            shared = least
        return steps

    episode(np.zeros(size, np.float32))
    return study
