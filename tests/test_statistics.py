"""The report's numbers, on made-up scores whose statistics can be worked out by eye."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import stats

from prl.arm import Score
from prl.plan import make_plan
from prl.report import statistics
from prl.results import Results, Source
from prl.study import read_study

RETURN = Score(metric="mean_return", higher_is_better=True, good=100)
NAN = math.nan


def made_up(curves, *, score=RETURN, diverged_at=None, escape_rate=None, **keys):
    """Results whose arms, in order, have these scores by repetition at episodes 10, 20..."""
    repetitions, points = np.shape(curves[0])
    keys = {"merge": "native", "learners": 2, "baselines": "none", "eval_every": 10} | keys
    keys |= {"repetitions": repetitions, "episodes": 10 * points}
    sources = []
    for arm, values in zip(make_plan(read_study(None, keys), {}).arms, curves, strict=True):
        values = np.array(values, float)
        done = np.array([0, *arm.evaluated])[np.isfinite(values).sum(axis=1)]
        diverged = np.array(diverged_at if diverged_at and not sources else [0] * repetitions)
        named = {"escape_rate": np.array(escape_rate or values), score.metric: values}
        arm, unfinished = replace(arm, score=score), done < arm.settings.episodes
        diverged = np.where(unfinished, NAN, diverged)
        sources.append(Source(Path("made-up"), arm, np.arange(repetitions), done, named, diverged))
    return Results(sources)


def picked(row, *columns):
    return [row[column] for column in columns]


def test_mean_median_and_interquartile_mean():
    (row,) = made_up([[[score] for score in (6, 0, 2, 78, 1, 3, 5, 1)]]).report().summary()
    assert picked(row, "repetitions", "mean", "median", "iqm") == [8, 12, 2.5, (1 + 2 + 3 + 5) / 4]
    squares = 6**2 + 12**2 + 10**2 + 66**2 + 11**2 + 9**2 + 7**2 + 11**2
    assert row["standard_error"] == pytest.approx(math.sqrt(squares / 7 / 8))
    assert row["iqm_low"] < row["iqm"] < row["iqm_high"]


def test_one_repetition_has_no_error_or_interval():
    report = made_up([[[7]], [[5]]], merge="native,mean").report()
    row, (pair,) = report.summary()[0], report.differences()
    assert [*picked(row, "mean", "median", "iqm"), pair["difference"]] == [7, 7, 7, -2]
    assert np.isnan([row["standard_error"], row["median_low"], pair["difference_high"]]).all()
    assert "nan" not in str(report) + report.csv()


@given(count=st.integers(1, 30), width=st.sampled_from([1, 3, 70]), seed=st.integers(0, 99))
def test_estimates_are_scipys(count, width, seed):
    values = np.random.default_rng(seed).normal(size=(count, width))
    np.testing.assert_allclose(statistics.median(values)[0], np.median(values, axis=0))
    expected = stats.trim_mean(values, 0.25)
    np.testing.assert_allclose(statistics.interquartile_mean(values)[0], expected)


def test_intervals_are_those_of_a_plain_bootstrap_and_repeat():
    values = np.random.default_rng(0).lognormal(size=(100, 2))
    plain = stats.bootstrap(
        (values,), lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=1
    )
    ours = statistics.interquartile_mean(values)
    np.testing.assert_allclose(ours[1:], plain.confidence_interval, rtol=0.02)
    np.testing.assert_array_equal(ours, statistics.interquartile_mean(values))


def test_differences_are_paired():
    first, second = [[100], [200], [300]], [[101], [202], [303]]
    (row,) = made_up([first, second], merge="native,mean").report().differences()
    assert picked(row, "arm", "against", "difference", "better") == ["mean", "native", 2, 1]
    margin = 4.303 / math.sqrt(3)  # Student's t for two degrees of freedom
    expected = pytest.approx([2 - margin, 2 + margin], abs=1e-3)
    assert picked(row, "difference_low", "difference_high") == expected


def test_each_arm_is_paired_with_its_like_unless_told_otherwise():
    results = made_up([[[0]]] * 4, merge="native,mean", alpha=[0.1, 0.2])
    pairs = [picked(row, "arm", "against") for row in results.report().differences()]
    assert pairs == [["mean,alpha=0.1", "native,alpha=0.1"], ["mean,alpha=0.2", "native,alpha=0.2"]]
    rows = results.report(against="mean,alpha=0.2").differences()
    assert [row["against"] for row in rows] == ["mean,alpha=0.2"] * 3


def test_unfinished_arms_are_compared_on_what_they_share():
    team = [[1, 10, 20], [2, 30, NAN], [3, NAN, NAN]]
    alone = [[0, NAN, NAN], [0, 5, NAN], [0, 7, 9]]
    report = made_up([team, alone], baselines="equal-episodes").report()
    (row,) = report.differences()
    assert picked(row, "episode", "against_episode", "repetitions", "difference") == [20, 40, 1, 25]
    rows = [picked(row, "episode", "repetitions", "mean") for row in report.curves()[:3]]
    assert rows == [[10, 3, 2], [20, 2, 20], [30, 1, 20]]
    assert "not finished: 66% done" in str(report)


def test_arms_that_share_nothing_are_not_compared():
    (row,) = made_up([[[1], [NAN]], [[NAN], [2]]], merge="native,mean").report().differences()
    assert row["repetitions"] == 0
    assert math.isnan(row["difference"])


def test_runs_that_never_reach_the_target_are_counted():
    scores = [[100, 0, 0], [0, 100, 0], [0, 0, 100], [0, 0, 99], [0, 0, 0]]
    results = made_up([scores])
    (row,) = results.report().targets()
    assert picked(row, "reached", "never", "median_episodes") == [3, 2, 30]
    assert picked(row, "median_episodes_low", "median_episodes_high") == [10, math.inf]
    assert results.report(target=101).targets()[0]["median_episodes"] == math.inf


@pytest.mark.parametrize(
    ("team", "alone", "expected"),
    [
        ([100, 100, 100], [0, 0, 100], [6, ""]),  # at episode 10, against 60
        ([0, 100, 100], [0, 0, 0], [3, "at least"]),
        ([0, 0, 0], [0, 0, 100], [2, "at most"]),
        ([0, 0, 0], [0, 0, 0], [pytest.approx(NAN, nan_ok=True), ""]),
    ],
)
def test_speed_up_is_a_bound_where_a_side_never_arrives(team, alone, expected):
    curves = [[team] * 3, [[0, 0, 0]] * 3, [alone] * 3]
    row = made_up(curves, baselines="equal-time,equal-episodes").report().targets()[0]
    assert picked(row, "speed_up", "speed_up_bound") == expected


def test_a_swept_single_learner_serves_as_the_baseline():
    rows = made_up([[[0, 0, 100]], [[100, 0, 0]]], learners=[1, 4]).report().targets()
    assert rows[1]["speed_up"] == 3


def test_a_diverged_run_fails_even_if_it_scores_well():
    report = made_up([[[100, 100, 100]] * 4], diverged_at=[0, 0, 5, 25]).report()
    assert picked(report.targets()[0], "reached", "never") == [2, 2]
    assert [row["diverged"] for row in report.curves()] == [0.25, 0.25, 0.5]
    assert [row["collapsed"] for row in report.curves()] == [0, 0, 0.25]


def test_collapse_with_a_goal_goes_by_the_escape_rate():
    rates = [[0.95, 0.4, 1], [0.95, 0.5, 0.5], [0.9, 0, 0], [0, 1, 0.1]]
    score = Score(metric="mean_steps", higher_is_better=False, good=75, has_goal=True)
    (row,) = made_up([np.ones((4, 3))], score=score, escape_rate=rates).report().summary()
    assert picked(row, "collapsed", "still_collapsed") == [0.5, 0.25]


@pytest.mark.parametrize("sign", [1, -1])
def test_collapse_without_a_goal_is_losing_over_half_of_the_gain(sign):
    scores = sign * np.array([[20, 120, 69], [20, 120, 71], [20, 99, 0]])
    score = replace(RETURN, higher_is_better=sign > 0, good=sign * 100)
    rows = made_up([scores], score=score).report().runs()
    assert [row["collapsed"] for row in rows if row["episode"] == 30] == [1, 0, 0]


def test_without_a_good_score_the_target_is_most_of_the_best_gain():
    curves = [[[-100, -50]], [[-80, 100]]]
    report = made_up(curves, score=replace(RETURN, good=None), merge="native,mean").report()
    assert [picked(row, "target", "reached") for row in report.targets()] == [[80, 0], [80, 1]]
    assert "--target sets another" in str(report)
