"""The rows of the report's tables: plain values by column, with NaN for what is not known."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from prl.report import outcomes, statistics
from prl.report.outcomes import Arrivals
from prl.results import ArmResults

Row = dict[str, Any]


def rows_of(columns: dict[str, Any]) -> Iterator[Row]:
    """From arrays of one length, and single values that every row shares."""
    lists = [array.tolist() for array in np.broadcast_arrays(*columns.values())]
    return (dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True))


def with_interval(name: str, estimates: Any) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimates, strict=True))


def scores(arm: ArmResults, target: float, rows: np.ndarray, span: slice) -> Iterator[Row]:
    """A row an episode, over some repetitions that have all got that far."""
    values = arm.score[rows, span]
    # A repetition tells whether it diverged only when it is finished.
    unknown = np.nan if np.isnan(arm.diverged_at[rows]).any() else 0
    return rows_of(
        {
            "episode": arm.episode[span],
            "repetitions": len(rows),
            "mean": values.mean(axis=0),
            "standard_error": statistics.standard_error(values),
            **with_interval("median", statistics.median(values)),
            **with_interval("iqm", statistics.interquartile_mean(values)),
            "collapsed": outcomes.collapsed(arm, target)[rows, span].mean(axis=0),
            "still_collapsed": outcomes.in_collapse(arm, target)[rows, span].mean(axis=0),
            "diverged": outcomes.diverged(arm)[rows, span].mean(axis=0) + unknown,
            **{name: curve[rows, span].mean(axis=0) for name, curve in arm.curves.items()},
        }
    )


def runs(arm: ArmResults, target: float) -> Iterator[Row]:
    """A row for each evaluation of each repetition."""
    done = outcomes.evaluated(arm)
    rows, columns = np.nonzero(done)
    return rows_of(
        {
            "seed": arm.seed[rows],
            "repetition": arm.repetition[rows],
            "episode": arm.episode[columns],
            **{name: curve[done] for name, curve in arm.curves.items()},
            "collapsed": outcomes.collapsed(arm, target)[done].astype(int),
            "diverged": np.where(
                np.isnan(arm.diverged_at[rows]), np.nan, outcomes.diverged(arm)[done]
            ),
        }
    )


def difference(arm: ArmResults, other: ArmResults) -> Row:
    """Arm minus other, on the repetitions that they share, as late as they share any."""
    their_rows = {unit: row for row, unit in enumerate(other.units)}
    ours = [row for row, unit in enumerate(arm.units) if unit in their_rows]
    theirs = [their_rows[arm.units[row]] for row in ours]
    episode, other_episode = matching_episodes(arm, other)
    shared = (episode <= arm.episodes_done[ours, None]) & (
        other_episode <= other.episodes_done[theirs, None]
    )
    row: Row = {"against": other.name}
    if not shared.any():
        unknown = ("difference", "standard_error", "difference_low", "difference_high", "better")
        when = {"episode": math.nan, "against_episode": math.nan, "repetitions": 0}
        return row | when | dict.fromkeys(unknown, math.nan)
    last = np.flatnonzero(shared.any(axis=0))[-1]
    gaps = (
        arm.score[ours, np.searchsorted(arm.episode, episode[last])]
        - other.score[theirs, np.searchsorted(other.episode, other_episode[last])]
    )[shared[:, last]]
    low, high = statistics.mean_interval(gaps)
    return row | {
        "episode": int(episode[last]),
        "against_episode": int(other_episode[last]),
        "repetitions": len(gaps),
        "difference": float(gaps.mean()),
        "standard_error": float(statistics.standard_error(gaps)),
        "difference_low": float(low),
        "difference_high": float(high),
        "better": float((outcomes.sign(arm) * gaps > 0).mean()),
    }


def matching_episodes(arm: ArmResults, other: ArmResults) -> tuple[np.ndarray, np.ndarray]:
    """The episodes at which to compare two arms: equal ones, and then each one's last."""
    factor = arm.settings["learners"] if other.baseline == "equal-episodes" else 1
    ours = arm.episode[np.isin(factor * arm.episode, other.episode)]
    return np.append(ours, arm.episode[-1]), np.append(factor * ours, other.episode[-1])


def to_target(team: Arrivals, alone: Arrivals | None) -> Row:
    episodes = np.array(list(team.episodes.values()))
    shared = [unit for unit in team.episodes if alone and unit in alone.episodes]
    speed_up = statistics.SpeedUp(math.nan, "", math.nan, math.nan)
    if alone and shared:
        slow, fast = (np.array([each.episodes[unit] for unit in shared]) for each in (alone, team))
        speed_up = statistics.speed_up(slow, fast, alone.ran, team.ran)
    return {
        "episode": team.ran,
        "repetitions": len(episodes),
        "reached": int(np.isfinite(episodes).sum()),
        "never": int(np.isinf(episodes).sum()),
        **with_interval("median_episodes", statistics.median(episodes[:, None])[:, 0].tolist()),
        **with_interval("speed_up", (speed_up.value, speed_up.low, speed_up.high)),
        "speed_up_bound": speed_up.bound,
        "speed_up_repetitions": len(shared),
    }
