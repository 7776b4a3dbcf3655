"""Optimal utilities and policies. A state that must lose for ever has the utility -inf."""

from typing import NamedTuple

import numpy as np

from prl.errors import PrlError
from prl.kernel import engine
from prl.mdp import paths
from prl.mdp.chains import policy_utilities
from prl.mdp.world import World

MAX_SWEEPS = 50_000_000
# An action must be better by this share to displace another, or rounding could swap them for ever.
IMPROVEMENT = 1e-10


class Solution(NamedTuple):
    utilities: np.ndarray
    policy: np.ndarray


def value_iteration(world: World, gamma: float, epsilon: float) -> Solution:
    if gamma == 1 and (world.rewards[world.acting] >= 0).any():
        # If a loop can be free, sweeps from zero may grow for ever or settle too high.
        return policy_iteration(world, gamma, epsilon)
    safe = paths.safe_actions(world.terminal, world) if gamma == 1 else world.available
    utilities, settled = sweep(world, safe, gamma, epsilon, MAX_SWEEPS)
    if not settled:
        raise PrlError(
            f"value iteration has not settled in {MAX_SWEEPS:,} sweeps; "
            "raise EPSILON or use policy_iteration"
        )
    return Solution(utilities, world.greedy(next_utilities(world, utilities)))


def policy_iteration(world: World, gamma: float, epsilon: float = 1e-9) -> Solution:
    """Exact. `epsilon` is for the sweeps that choose the first policy."""
    policy, safe = first_policy(world, gamma, epsilon)
    states, bounded = np.arange(world.states), safe.any(axis=1)
    if (paying := world.acting & ~bounded & (world.rewards > 0)).any():
        raise endless_gain(paying)
    largest_reward = abs(world.rewards[~world.walls]).max()
    while True:
        utilities = policy_utilities(world, policy, gamma)
        if (unbounded := bounded & np.isinf(utilities)).any():
            raise endless_gain(unbounded)
        ahead = next_utilities(world, utilities)
        best = world.greedy(ahead)
        margin = IMPROVEMENT * (largest_reward + np.where(bounded, abs(utilities), 0))
        better = bounded & (ahead[states, best] > ahead[states, policy] + margin)
        if not better.any():
            return Solution(utilities, policy)
        policy = np.where(better, best, policy)


def endless_gain(states: np.ndarray) -> PrlError:
    return PrlError(
        f"from state {states.argmax()} a trial can earn rewards and never end, "
        "so utilities need a gamma below 1"
    )


def next_utilities(world: World, utilities: np.ndarray) -> np.ndarray:
    return world.expected(utilities[world.targets])


def sweep(
    world: World, safe: np.ndarray, gamma: float, epsilon: float, most_sweeps: int
) -> tuple[np.ndarray, bool]:
    """Gives utilities, and whether they settled: below gamma 1, to within epsilon of the truth."""
    utilities = np.where(world.terminal, world.rewards, 0)
    utilities[world.acting & ~safe.any(axis=1)] = -np.inf
    tolerance = epsilon * (1 - gamma) / gamma if 0 < gamma < 1 else epsilon
    return utilities, engine.sweep_utilities(world, utilities, gamma, tolerance, most_sweeps)


def first_policy(world: World, gamma: float, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """A good policy with finite utilities wherever any has, and the actions that keep them so.

    A sweep costs far less than an exact evaluation, so some sweeps come first.
    """
    resting = paths.resting_actions(world) & (gamma == 1)
    goals = world.terminal | resting.any(axis=1)
    safe = paths.safe_actions(goals, world) if gamma == 1 else world.available
    hops = paths.hops_to(goals, world, safe)
    utilities, _ = sweep(world, safe, gamma, epsilon, 1000 + 10 * int(hops.max()))
    policy = world.greedy(next_utilities(world, utilities))
    if gamma == 1:
        nearer = safe * world.expected(hops[world.targets] < hops[world.origins])
        ends = paths.leading_to(goals, world, world.taken_by(policy))
        policy = np.where(
            goals, world.greedy(resting), np.where(ends, policy, world.greedy(nearer))
        )
    return policy, safe
