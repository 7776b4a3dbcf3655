"""Slow, obvious versions of what the kernel does, in double precision with dense traces."""

from contextlib import suppress

import numpy as np


class TooCloseToCall(Exception):
    """Rounding alone decides whether an action was greedy, and so whether traces are cut."""


class Tiles:
    def __init__(self, low, high, tiles, offsets):
        self.tiles, self.offsets = np.array(tiles), np.array(offsets, float)
        self.low, self.scale = (
            np.float32(low),
            np.float32((self.tiles - 1) / np.subtract(high, low)),
        )

    def place(self, state):
        """In cell widths. Rounded as a float32, or a state on an edge could fall either side."""
        return (
            np.clip((np.float32(state) - self.low) * self.scale, 0, self.tiles - 1).astype(float)
            + 1
        )

    def active(self, state):
        """An index that picks each tiling's active cell."""
        cells = np.floor(self.place(state) - self.offsets).astype(int)
        return (np.arange(len(self.offsets)), *cells.T)


def learn(weights, active, steps, next_actions, settings):
    """One episode. `steps` has the transitions; `active` maps a state to its cells."""
    alpha, gamma, lambda_ = (settings[key] for key in ("alpha", "gamma", "lambda"))
    algorithm = settings["algorithm"]
    weights = weights.astype(float)
    traces = np.zeros_like(weights)
    old_value = 0
    for step, next_action in zip(steps, next_actions, strict=True):
        cells, action = active(step["state"]), step["action"]
        features = np.zeros_like(weights)
        features[(*cells, action)] = 1
        value = (weights * features).sum()
        next_values = weights[active(step["next_state"])].sum(axis=0)
        next_value = next_values.max() if algorithm == "q-learning" else next_values[next_action]
        if step["terminated"] and settings["goal_value"] == "zero":
            next_value = 0
        delta = step["reward"] + gamma * next_value - value
        if algorithm == "true-online-sarsa":
            traces += (1 - alpha * (traces * features).sum()) * features
            weights += alpha * (
                (delta + value - old_value) * traces - (value - old_value) * features
            )
            old_value = next_value
        else:
            if settings["traces"] == "replacing":
                traces[cells] = 0
            traces += features
            weights += alpha * delta * traces
        traces *= gamma * lambda_
        if algorithm == "q-learning":
            chosen, rival = next_values[next_action], np.delete(next_values, next_action).max()
            if (chosen or rival) and abs(chosen - rival) < 1e-5 * len(weights) * abs(weights).max():
                raise TooCloseToCall
            traces *= chosen >= rival
    return weights


def drive(state, action):
    x, v = state
    v = np.clip(v + 0.001 * (action - 1) - 0.0025 * np.cos(3 * x), -0.07, 0.07)
    x = np.clip(x + v, -1.2, 0.5)
    return x, 0 if x == -1.2 else v


def recorded_steps(arm, table="step"):
    """A table of recorded steps as a record array."""
    member = "learner" if table == "step" else "test_state"
    fields = ["repetition", "episode", member, "number", "state", "action", "reward"]
    fields += ["next_state", "terminated", "exploratory"]
    columns = {field: arm[f"{table}_{field}"] for field in fields}
    steps = np.empty(
        len(columns["action"]), [(f, c.dtype, c.shape[1:]) for f, c in columns.items()]
    )
    for field, column in columns.items():
        steps[field] = column
    return steps


def episode_of(steps, repetition=0, episode=1, learner=0):
    return steps[
        (steps["repetition"] == repetition)
        & (steps["episode"] == episode)
        & (steps["learner"] == learner)
    ]


def tiles_of(arm, offsets):
    tiles = [size for axis, size in arm.arm.weight_axes.items() if axis.startswith("tile_")]
    return Tiles(arm.arm.space.low, arm.arm.space.high, tiles, offsets)


def check_learning(arm, learner=0):
    """Assert that each recorded episode changed the weights as `learn` does.

    Gives the lengths of the episodes that could be checked.
    """
    steps, lengths = recorded_steps(arm), []
    before, after = arm["weights_before"][0, :, learner], arm["weights_after"][0, :, learner]
    for episode in range(len(before)):
        tiles = tiles_of(arm, arm["learner_offsets"][0, episode, learner])
        played = episode_of(steps, episode=episode + 1, learner=learner)
        # The action chosen last is never taken, so it is not recorded: one of them must fit.
        candidates = (
            learn(
                before[episode], tiles.active, played, [*played["action"][1:], last], arm.settings
            )
            for last in range(before.shape[-1])
        )
        with suppress(TooCloseToCall):
            tolerance = 1e-4 * max(abs(after[episode]).max(), 1e-3)
            assert any(abs(weights - after[episode]).max() < tolerance for weights in candidates)
            lengths.append(len(played))
    return lengths
