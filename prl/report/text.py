"""The report as a person reads it."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from prl.report import families, outcomes
from prl.report.rows import Row
from prl.tables import counted, number, table

if TYPE_CHECKING:
    from prl.report.report import Report

BOUND_SIGNS = {"": "", "at least": ">", "at most": "<"}


def whole(report: "Report") -> str:
    tables = report.summary(), report.differences(), report.targets()
    sections = [progress(report)]
    for arms in families.grouped(report.arms, families.scale).values():
        first, names = arms[0], {arm.name for arm in arms}
        summary, differences, targets = ([r for r in each if r["arm"] in names] for each in tables)
        score = first.arm.score
        better = "higher" if score.higher_is_better else "lower"
        title = f"{first.settings['domain']}: {score.metric}, {better} is better"
        sections.append(f"{title}\n{scores(summary)}")
        if differences:
            sections.append(f"Paired differences, arm minus the other\n{paired(differences)}")
        title = f"Episodes for each learner to reach {score.metric} {number(report.target(first))}"
        if report.given_target is None and score.good is None:
            title += f" ({outcomes.GOOD_SHARE:.0%} of the best gain here; --target sets another)"
        sections.append(f"{title}\n{arrivals(targets)}")
    if report.arms:
        sections.append("n counts repetitions. Brackets hold 95% intervals.")
    return "\n\n".join(sections)


def progress(report: "Report") -> str:
    results = report.results
    size = f"{counted(len(report.chosen), 'arm')} from {counted(len(results.files), 'file')}"
    if results.complete:
        return f"{size}, complete."
    waiting = len(report.chosen) - len(report.arms)
    return (
        f"{size}, not finished: {math.floor(100 * results.share_done)}% done"
        + (f", with nothing saved yet of {counted(waiting, 'arm')}" if waiting else "")
        + "."
    )


def count(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:,.1f}".removesuffix(".0")


def share(value: float) -> str:
    """Never rounded to none or to all."""
    digits = 1 if 0 < value < 0.01 or 0.99 < value < 1 else 0
    return "-" if math.isnan(value) else f"{value:.{digits}%}"


def interval(row: Row, column: str, shown: Callable[[float], str] = number) -> str:
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    return "" if math.isnan(low) else f"[{shown(low)}, {shown(high)}]"


def scores(rows: list[Row]) -> str:
    header = ["arm", "episode", "n", "mean", "std. error", "median", "", "IQM", ""]
    lines = [
        [
            row["arm"],
            *(count(row[column]) for column in ("episode", "repetitions")),
            *(number(row[column]) for column in ("mean", "standard_error")),
            *(number(row["median"]), interval(row, "median")),
            *(number(row["iqm"]), interval(row, "iqm")),
            *(share(row[column]) for column in ("collapsed", "still_collapsed", "diverged")),
        ]
        for row in rows
    ]
    return table([*header, "collapsed", "still", "diverged"], lines)


def paired(rows: list[Row]) -> str:
    header = ["arm", "other", "episode", "n", "difference", "", "std. error", "arm better in"]
    lines = [
        [
            row["arm"],
            row["against"],
            " vs ".join(dict.fromkeys(map(count, (row["episode"], row["against_episode"])))),
            count(row["repetitions"]),
            *(number(row["difference"]), interval(row, "difference")),
            number(row["standard_error"]),
            share(row["better"]),
        ]
        for row in rows
    ]
    return table(header, lines, text_columns=2)


def arrivals(rows: list[Row]) -> str:
    header = ["arm", "n", "reached", "never", "median", "", "speed-up", "", "pairs"]
    return table(header, [arrival(row) for row in rows])


def arrival(row: Row) -> list[str]:
    def episodes(value: float) -> str:
        return "never" if math.isinf(value) else count(value)

    def ratio(value: float) -> str:
        return "-" if math.isnan(value) else f"{value:,.2f}"

    return [
        row["arm"],
        *(count(row[column]) for column in ("repetitions", "reached", "never")),
        *(episodes(row["median_episodes"]), interval(row, "median_episodes", episodes)),
        BOUND_SIGNS[row["speed_up_bound"]] + ratio(row["speed_up"]),
        interval(row, "speed_up", ratio),
        count(row["speed_up_repetitions"] or math.nan),
    ]
