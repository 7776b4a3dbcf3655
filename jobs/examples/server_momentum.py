"""A merge of one's own. `python -m prl.run jobs/examples/server-momentum.toml`"""

from dataclasses import dataclass

import numpy as np

import prl


@dataclass
class ServerMomentum:
    """The mean change among the learners that visited each weight, applied with momentum."""

    # Each parameter is a key that can be swept: merge_rate and merge_momentum.
    rate: float = 1.0
    momentum: float = 0.5

    def initial_state(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        return {"velocity": np.zeros_like(weights)}

    def merge(self, round: prl.Round) -> np.ndarray:
        visitors = (round.visits > 0).sum(axis=0)
        change = (round.weights - round.start).sum(axis=0) / np.maximum(visitors, 1)
        round.state["velocity"] = self.momentum * round.state["velocity"] + change
        return round.start + self.rate * round.state["velocity"]
