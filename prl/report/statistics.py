"""Estimates from arrays whose first axis is the repetition."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

TAILS = 0.025, 0.975
RESAMPLES = 2000
# Bounds on the memory of a bootstrap: values resampled at once, and columns taken together.
BATCH_VALUES = 2**22
BATCH_COLUMNS = 64


class SpeedUp(NamedTuple):
    value: float
    # "at least" or "at most", if one side's median repetition never reached the target.
    bound: str
    low: float
    high: float


def standard_error(values: np.ndarray) -> np.ndarray:
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return np.asarray(values.std(axis=0, ddof=1) / math.sqrt(len(values)))


def mean_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's interval."""
    margin = stats.t.ppf(TAILS[1], len(values) - 1) * standard_error(values)
    return values.mean(axis=0) - margin, values.mean(axis=0) + margin


def bootstrap(count: int, statistic: Callable[[np.ndarray], np.ndarray], width: int) -> np.ndarray:
    """Rows for a statistic of some repetitions' numbers, and its percentile interval.

    `statistic` reduces the last axis, and `width` is about how many results it gives.
    """
    everyone = np.arange(count)
    estimate = statistic(everyone)
    if count < 2:
        return np.stack([estimate, *np.full((2, *np.shape(estimate)), np.nan)])
    with warnings.catch_warnings():
        # SciPy's own interval interpolates, which fails between the infinities that mean "never".
        warnings.simplefilter("ignore", RuntimeWarning)
        resampled = stats.bootstrap(
            (everyone,),
            lambda picked, axis: statistic(picked),
            n_resamples=RESAMPLES,
            batch=max(1, BATCH_VALUES // (count * width)),
            method="percentile",
            rng=np.random.default_rng(0),
        ).bootstrap_distribution
    return np.stack([estimate, *np.quantile(resampled, TAILS, axis=-1, method="inverted_cdf")])


def trimmed_mean(values: np.ndarray, cut: int) -> np.ndarray:
    """Each column's mean without its `cut` least and greatest values, and its interval."""
    count, width = values.shape
    if width > BATCH_COLUMNS:
        halves = np.array_split(values, 2, axis=1)
        return np.hstack([trimmed_mean(half, cut) for half in halves])
    ordered = np.sort(values, axis=0)

    def middle(ranks: np.ndarray) -> np.ndarray:
        # Sorting a resample of ranks sorts it for every column at once.
        kept = np.sort(ranks.astype(np.int32))[..., cut : count - cut]
        means: np.ndarray = ordered[kept.T].mean(axis=0).T
        return means

    return bootstrap(count, middle, width)


def median(values: np.ndarray) -> np.ndarray:
    return trimmed_mean(values, (len(values) - 1) // 2)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    return trimmed_mean(values, len(values) // 4)


def speed_up(alone: np.ndarray, team: np.ndarray, alone_ran: int, team_ran: int) -> SpeedUp:
    """The ratio of median episodes to a target, which are infinite where it was never reached.

    All that is known of such a median is that it is more than the episodes that were run.
    """

    def bounds(picked: np.ndarray) -> np.ndarray:
        slow, fast = (np.median(each[picked], axis=-1) for each in (alone, team))
        least = np.median(np.minimum(alone, alone_ran)[picked], axis=-1) / fast
        return np.stack([least, slow / np.median(np.minimum(team, team_ran)[picked], axis=-1)])

    (least, most), (low, _), (_, high) = bootstrap(len(team), bounds, 2).tolist()
    if least == most:
        return SpeedUp(least, "", low, high)
    if least:
        return SpeedUp(least, "at least", low, high)
    if most < math.inf:
        return SpeedUp(most, "at most", low, high)
    return SpeedUp(math.nan, "", math.nan, math.nan)
