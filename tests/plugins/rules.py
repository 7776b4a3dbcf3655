"""Users' merges, good and bad."""

import numpy as np


class Weighted:
    """`visit-weighted`, as a user would write it."""

    def merge(self, round):
        changes = (round.weights - round.start) * round.visits
        return round.start + changes.sum(axis=0) / np.maximum(round.visits.sum(axis=0), 1)


class Lottery:
    def __init__(self, greed: float = 1):
        self.greed = greed

    def initial_state(self, weights):
        return {"rounds": 0}

    def merge(self, round):
        round.state["rounds"] += 1
        assert round.state["rounds"] == round.episode
        assert (round.returns == -round.steps).all()
        assert (round.visits.sum(axis=(1, 2, 3, 4)) == 10 * round.steps).all()
        return round.weights[
            np.argmax(self.greed * round.returns + round.random.normal(size=len(round.steps)))
        ]


class Faulty:
    def __init__(self, fault="raise"):
        self.fault = fault

    def merge(self, round):
        if self.fault == "raise":
            raise KeyError("oops")
        if self.fault == "attribute":
            self.velocity = round.start
        if self.fault == "state":
            round.state["velocity"] = round.start
        return {"shape": round.weights, "none": None, "nan": round.start * np.nan}.get(
            self.fault, round.start
        )
