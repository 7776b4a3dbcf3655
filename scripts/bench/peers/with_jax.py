"""jit and vmap over repetitions and learners, with dense traces."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.peers.case import ACTIONS, LAMBDA, Case, dynamics

# Dense traces make some cases take hours, so it plays only the start of those.
MOST_WEIGHT_UPDATES = 10**9


def prepare(case: Case) -> Callable[[], int]:
    step = dynamics(case, jnp.sin, jnp.cos, jnp.clip, lambda function: function)
    low, high = case.box
    cells = case.tiles ** len(low)
    strides, firsts = case.tiles ** np.arange(len(low)), cells * np.arange(case.tilings)
    left, sizes = MOST_WEIGHT_UPDATES // (case.tilings * cells * ACTIONS), []
    for size in case.step_cutoff, case.learners, case.repetitions, case.episodes:
        sizes.append(max(1, min(size, left)))
        left //= size
    cutoff, learners, repetitions, episodes = sizes

    def look(weights: Any, offsets: Any, state: Any, key: Any) -> Any:
        place = (state - low) / (high - low) * (case.tiles - 1)
        active = firsts + (place + offsets).astype(jnp.int32) @ strides
        values = weights[active].sum(axis=0)
        action = jnp.argmax((values == values.max()) + 0.5 * jax.random.uniform(key, (ACTIONS,)))
        return active, action, values[action]

    def episode(weights: Any, offsets: Any, key: Any) -> Any:
        def advance(carry: Any) -> Any:
            steps, _, weights, traces, state, active, action = carry
            traces = (LAMBDA * traces).at[active].set(jax.nn.one_hot(action, ACTIONS))
            value = weights[active, action].sum()
            after, reward, ended = step(state, action)
            state = jnp.stack(after)
            active, action, best = look(weights, offsets, state, jax.random.fold_in(key, steps))
            weights += case.alpha * (reward + ~ended * best - value) * traces
            return steps + 1, ended, weights, traces, state, active, action

        state = jax.random.uniform(key, low.shape, minval=case.starts[0], maxval=case.starts[1])
        active, action, _ = look(weights, offsets, state, key)
        start = 0, False, weights, jnp.zeros_like(weights), state, active, action
        steps, _, weights, *_ = jax.lax.while_loop(
            lambda c: (c[0] < cutoff) & ~c[1], advance, start
        )
        return weights, steps

    def repetition(key: Any) -> Any:
        offsets = 0.999 * jax.random.uniform(key, (case.tilings, len(low)))

        def one_round(weights: Any, key: Any) -> Any:
            everyone = jax.vmap(episode, (None, None, 0))
            weights, steps = everyone(weights, offsets, jax.random.split(key, learners))
            return weights.min(axis=0), steps.sum()

        zeros = jnp.zeros((case.tilings * cells, ACTIONS))
        return jax.lax.scan(one_round, zeros, jax.random.split(key, episodes))

    keys = jax.random.split(jax.random.key(0), repetitions)
    study = jax.jit(jax.vmap(repetition)).lower(keys).compile()
    return lambda: int(study(keys)[1].sum())
