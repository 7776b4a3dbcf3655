"""One fused loop, with a list of live traces and a merge that walks only the touched weights."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from bench.peers.case import ACTIONS, LAMBDA, Case, dynamics

jit = numba.njit(fastmath=True, error_model="numpy")
inlined = numba.njit(fastmath=True, error_model="numpy", inline="always")
random = np.random  # numba compiles only this interface well
ONE, TWO = np.uint64(1), np.uint64(2)  # unsigned indices skip numba's check for negative ones
CLEARED = np.float32(1e-20)  # a trace that is gone, but still in the list
PRUNE_EVERY = 8
NEGLIGIBLE_TRACE = 1e-3  # prl keeps them all; this favours the peer


@jit
def clip(value: float, low: float, high: float) -> float:
    return min(high, max(low, value))


@inlined
def choose(weights: Any, cells: Any) -> Any:
    """A greedy action and its value. `cells` has the first weight of each active cell."""
    q0 = q1 = q2 = np.float32(0)
    for tiling in range(len(cells)):
        cell = np.uint64(cells[tiling])
        q0, q1, q2 = q0 + weights[cell], q1 + weights[cell + ONE], q2 + weights[cell + TWO]
    best, values = max(q0, q1, q2), (q0, q1, q2)
    action = 0 if q0 == best else 1 if q1 == best else 2
    if (q0 == best) + (q1 == best) + (q2 == best) > 1:
        action = random.randint(ACTIONS)
        while values[action] != best:
            action = random.randint(ACTIONS)
    return action, best


@inlined
def update(
    weights: Any,
    traces: Any,
    live: Any,
    alive: int,
    cells: Any,
    action: int,
    target: float,
    alpha: float,
) -> int:
    """Mark, learn and fade. Gives the new length of `live`, the weights whose trace is not 0."""
    value = np.float32(0)
    for tiling in range(len(cells)):
        cell = np.uint64(cells[tiling])
        i = cell + np.uint64(action)
        live[alive] = i
        alive += traces[i] == 0
        for other in (cell, cell + ONE, cell + TWO):
            traces[other] = min(traces[other], CLEARED)
        traces[i], value = 1, value + weights[i]
    change = np.float32(alpha * (target - value))
    for k in range(alive):
        i = live[k]
        weights[i] += change * traces[i]
        traces[i] *= np.float32(LAMBDA)
    return alive


@inlined
def prune(traces: Any, live: Any, alive: int, least: float) -> int:
    kept = 0
    for k in range(alive):
        i = live[kept] = live[k]
        keep = traces[i] > least
        traces[i] *= keep
        kept += keep
    return kept


@cache
def compile_for(domain: str) -> Any:
    case = Case(domain, 1, 1, 1, 1, 1)
    step = dynamics(case, math.sin, math.cos, clip, jit)
    (low, high), (first, last), tiles = case.box, case.starts, case.tiles
    dimensions, scale = len(low), (tiles - 1) / (high - low)

    @inlined
    def locate(offsets: Any, state: Any, cells: Any) -> None:
        for tiling in range(len(cells)):
            cell = tiling
            for d in range(dimensions):
                cell = cell * tiles + int((state[d] - low[d]) * scale[d] + offsets[tiling, d])
            cells[tiling] = cell * ACTIONS

    @jit
    def episode(weights: Any, offsets: Any, alpha: float, cutoff: int, scratch: Any) -> Any:
        traces, live, touched, seen, cells, next_cells, state = scratch
        for d in range(dimensions):
            state[d] = random.uniform(first[d], last[d])
        locate(offsets, state, cells)
        action, _ = choose(weights, cells)
        steps = alive = count = 0
        ended = False
        while steps < cutoff and not ended:
            after, reward, ended = step(state, action)
            for d in range(dimensions):
                state[d] = after[d]
            locate(offsets, state, next_cells)
            taken, (action, best), before = action, choose(weights, next_cells), alive
            target = reward + (0 if ended else best)
            alive = update(weights, traces, live, alive, cells, taken, target, alpha)
            for k in range(before, alive):
                touched[count] = live[k]
                count += not seen[live[k]]
                seen[live[k]] = True
            for tiling in range(len(cells)):
                cells[tiling] = next_cells[tiling]
            steps += 1
            if steps % PRUNE_EVERY == 0:
                alive = prune(traces, live, alive, NEGLIGIBLE_TRACE)
        for k in range(count):
            traces[touched[k]], seen[touched[k]] = 0, False
        return steps, touched[:count]

    @jit
    def study(
        learners: int, repetitions: int, tilings: int, cutoff: int, episodes: int, alpha: float
    ) -> int:
        size, steps = tilings * tiles**dimensions * ACTIONS, 0
        scratch = (
            *(np.zeros(size, np.float32), np.zeros(size + 1, np.uint32)),
            *(np.zeros(size + 1, np.uint32), np.zeros(size, np.bool_)),
            *(np.zeros(tilings, np.uint32), np.zeros(tilings, np.uint32), np.zeros(dimensions)),
        )
        moved, votes = np.zeros(size, np.uint32), np.zeros(size, np.int32)
        least = np.zeros(size, np.float32)
        for _ in range(repetitions):
            offsets = 0.999 * random.random((tilings, dimensions))
            shared, own = np.zeros(size, np.float32), np.zeros(size, np.float32)
            for _ in range(episodes):
                count = 0
                for _ in range(learners):
                    length, touched = episode(own, offsets, alpha, cutoff, scratch)
                    steps += length
                    for i in touched:
                        least[i] = min(least[i], own[i]) if votes[i] else own[i]
                        if not votes[i]:
                            moved[count], count = i, count + 1
                        own[i], votes[i] = shared[i], votes[i] + 1
                for i in moved[:count]:
                    shared[i] = least[i] if votes[i] == learners else min(least[i], shared[i])
                    own[i], votes[i] = shared[i], 0
        return steps

    return study


def prepare(case: Case) -> Callable[[], int]:
    study = compile_for(case.domain)
    study(1, 1, 1, 1, 1, 0.1)
    return lambda: study(*case[1:], case.alpha)
