"""How many episodes a study needs."""

from typing import Any, NamedTuple

import numpy as np

from bench.measure import run_here
from prl.report.outcomes import sign
from prl.results import ArmResults

# No default was tuned on these. Step sizes are chosen on one, and measured on the other.
CHOOSING = {"seed": 50, "repetitions": 100, "test_states": 30}
MEASURING = {"seed": 51, "repetitions": 200}


class Arrival(NamedTuple):
    """When the mean over the repetitions is first good."""

    episodes: float
    steps: float  # of all the learners


def run(keys: dict[str, Any]) -> ArmResults:
    return run_here({"baselines": "none"} | keys).arm()


def often(episodes: int) -> dict[str, Any]:
    """An evaluation after every episode at first, and then at every rise of 4%."""
    places = np.unique(np.round(episodes / 1.04 ** np.arange(250)).clip(1))
    return {"episodes": episodes, "eval_at": places.astype(int).tolist()}


def arrival(arm: ArmResults) -> Arrival:
    good = sign(arm) * arm.score.mean(axis=0) >= sign(arm) * arm.arm.score.good
    if not good.any():
        return Arrival(np.inf, np.inf)
    return Arrival(arm.episode[good.argmax()], arm.learning_steps[:, good.argmax()].mean())
