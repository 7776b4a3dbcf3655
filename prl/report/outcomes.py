"""What became of each repetition: how far it got, when it met a target, whether it collapsed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prl.results import ArmResults

GOOD_ESCAPE_RATE = 0.9
LOST_ESCAPE_RATE = 0.5
# Where a domain names no good score: the share of the best improvement that counts as one.
GOOD_SHARE = 0.9

Unit = tuple[int, int]  # a seed and a repetition


class Arrivals(NamedTuple):
    """The episodes that each repetition took to a target: infinite if it did not in `ran`."""

    episodes: dict[Unit, float]
    ran: int


def evaluated(arm: ArmResults) -> np.ndarray:
    """By repetition and episode, whether the work is done."""
    done: np.ndarray = arm.episode <= arm.episodes_done[:, None]
    return done


def stretches(arm: ArmResults) -> Iterator[tuple[np.ndarray, slice]]:
    """The episodes so far, in spans that the same repetitions have done. One, if it is finished."""
    counts, first = evaluated(arm).sum(axis=1), 0
    for end in np.unique(counts[counts > 0]).tolist():
        yield np.flatnonzero(counts >= end), slice(first, end)
        first = end


def furthest(arm: ArmResults) -> tuple[np.ndarray, int]:
    """The repetitions that have got furthest, and the place of their latest evaluation."""
    rows, span = list(stretches(arm))[-1]
    return rows, span.stop - 1


def sign(arm: ArmResults) -> int:
    """What to multiply a score by, so that more is better."""
    return 1 if arm.arm.score.higher_is_better else -1


def diverged(arm: ArmResults) -> np.ndarray:
    """By repetition and episode."""
    since = arm.diverged_at[:, None]
    lost: np.ndarray = (since > 0) & (arm.episode >= since)
    return lost


def meets(arm: ArmResults, target: float) -> np.ndarray:
    good: np.ndarray = (sign(arm) * arm.score >= sign(arm) * target) & ~diverged(arm)
    return good


def in_collapse(arm: ArmResults, target: float) -> np.ndarray:
    """By repetition and episode, whether it is then without most of a good score that it had."""
    if arm.arm.score.has_goal:
        good, lost = arm.escape_rate > GOOD_ESCAPE_RATE, arm.escape_rate < LOST_ESCAPE_RATE
    else:
        merit, good = sign(arm) * arm.score, meets(arm, target)
        start, best = np.fmin.reduce(merit[:, 0]), np.fmax.accumulate(merit, axis=1)
        lost = ~good & (merit < (start + best) / 2)
    failed = diverged(arm)
    was_good = np.logical_or.accumulate(good & ~failed, axis=1)
    fallen: np.ndarray = was_good & (lost | failed)
    return fallen


def collapsed(arm: ArmResults, target: float) -> np.ndarray:
    """By repetition and episode, whether it has been in collapse by then."""
    return np.logical_or.accumulate(in_collapse(arm, target), axis=1)


def arrivals(arm: ArmResults, target: float) -> Arrivals:
    """Of the repetitions that have got furthest. One that diverged has not reached the target."""
    rows, last = furthest(arm)
    good = meets(arm, target) & ~diverged(arm)[:, -1:]
    episodes = np.where(good, arm.episode, np.inf).min(axis=1)
    return Arrivals({arm.units[row]: float(episodes[row]) for row in rows}, int(arm.episode[last]))


def earliest(views: list[Arrivals]) -> Arrivals:
    """From arms that are the same runs, evaluated at different episodes."""
    shared = [unit for unit in views[0].episodes if all(unit in view.episodes for view in views)]
    episodes = {unit: min(view.episodes[unit] for view in views) for unit in shared}
    return Arrivals(episodes, max(view.ran for view in views))


def default_target(arms: list[ArmResults]) -> float:
    """The domain's good score, or most of the way from these arms' worst start to their best."""
    if (good := arms[0].arm.score.good) is not None:
        return float(good)
    medians = [
        [np.median(sign(arm) * arm.score[rows, span], axis=0) for rows, span in stretches(arm)]
        for arm in arms
    ]
    start = min(spans[0][0] for spans in medians)
    best = max(span.max() for spans in medians for span in spans)
    return float(sign(arms[0]) * (best - (1 - GOOD_SHARE) * (best - start)))
