"""Slow, obvious versions of the tabular solvers and agents, on dense arrays."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from support import ROOT, run

LAB = ROOT / os.environ.get("PRL_LAB_FILES", Path("..", "shared", "lab"))
needs_the_lab = pytest.mark.skipif(
    not LAB.is_dir(), reason="the lab's files are not prl's to ship; PRL_LAB_FILES names a copy"
)


def mdp(arguments, **keywords):
    return run(arguments, module="prl.mdp", **keywords)


@dataclass
class Dense:
    start: int
    chances: np.ndarray  # by state, action and target
    choices: list
    rewards: list
    terminals: list

    def words(self):
        states, actions, _ = self.chances.shape
        numbers = [
            *(states, actions, self.start),
            *self.chances.transpose(2, 0, 1).ravel().tolist(),
            *map(len, self.choices),
            *itertools.chain(*self.choices),
            *self.rewards,
            *self.terminals,
        ]
        return list(map(str, numbers))

    def text(self):
        return " ".join(self.words())

    def utilities(self, policy, gamma):
        """Of 2**45 steps, by doubling the horizon. What is infinite is huge."""
        step = gamma * np.array(
            [row[action] * bool(self.choices[s]) for s, (row, action) in self.rows(policy)]
        )
        total = np.array(self.rewards, float)
        for _ in range(45):
            total, step = total + step @ total, step @ step
        return total

    def rows(self, policy):
        return enumerate(zip(self.chances, policy, strict=True))

    def best_utilities(self, gamma):
        policies = itertools.product(*(choices or [0] for choices in self.choices))
        return np.max([self.utilities(policy, gamma) for policy in policies], axis=0)


@st.composite
def worlds(draw, rewards=(-1.0, -0.25, 0.0, 0.5), most_actions=3, sure=False):
    """Small worlds with no walls. Chances are in quarters, or `sure`; the last state ends."""
    states, actions = draw(st.integers(2, 5)), draw(st.integers(1, most_actions))
    any_state = st.integers(0, states - 1)
    terminals = sorted(draw(st.sets(st.integers(1, states - 1), max_size=1)) | {states - 1})
    chances, parts = np.zeros((states, actions, states)), 1 if sure else 4
    for state, action, _ in itertools.product(range(states), range(actions), range(parts)):
        chances[state, action, draw(any_state)] += 1 / parts
    some_actions = st.lists(st.integers(0, actions - 1), min_size=1, unique=True)
    choices = [[] if state in terminals else draw(some_actions) for state in range(states)]
    paid = [
        draw(st.sampled_from((-2.0, 1.0) if state in terminals else rewards))
        for state in range(states)
    ]
    return Dense(0, chances, choices, paid, terminals)


class Table:
    """An agent in a world where every move is sure, so that no random stream is needed."""

    def __init__(self, world, gamma, policy=None, r_plus=0, ne=0, ties="first"):
        self.world, self.gamma, self.policy = world, gamma, policy
        self.r_plus, self.ne, self.ties = r_plus, ne, ties
        shape = len(world.rewards), 1 if policy else world.chances.shape[1]
        self.values, self.visits, self.ages = np.zeros((3, *shape))
        self.seen, self.steps = set(), 0

    def trial(self, cutoff):
        """Gives the cells that it visited."""
        world, before, state, visited = self.world, None, self.world.start, set()
        for step in range(cutoff + 1):
            reward, choices = world.rewards[state], world.choices[state]
            if not choices:
                self.values[state] = reward
                self.visits[state] += 1
                visited |= {(state, column) for column in range(self.values.shape[1])}
            elif self.policy and state not in self.seen:
                self.values[state] = reward
            self.seen.add(state)
            best = self.values[state, choices if choices and not self.policy else [0]].max()
            if before:
                self.visits[before] += 1
                self.ages[before] += 1
                error = world.rewards[before[0]] + self.gamma * best - self.values[before]
                self.values[before] += 60 / (59 + self.ages[before]) * error
                visited.add(before)
            if not choices or step == cutoff:
                break
            action = self.policy[state] if self.policy else self.choose(state)
            before = state, 0 if self.policy else action
            state = world.chances[state, action].argmax()
            self.steps += 1
        return visited

    def choose(self, state):
        def rank(action):
            tries = self.visits[state, action]
            hope = self.r_plus if tries < self.ne else self.values[state, action]
            return hope, -tries if self.ties == "least-tried" else 0

        return max(self.world.choices[state], key=rank)
