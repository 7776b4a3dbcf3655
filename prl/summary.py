"""What a job prints before and after it runs."""

import math
import shlex
from pathlib import Path

from prl import limits
from prl.arm import Arm, Plan
from prl.layout import Layout, batch_size, cost
from prl.progress import Progress
from prl.results import Results
from prl.tables import number, table
from prl.tasks import Costs

ACTIVITIES = ("learning", "evaluation", "communication", "saving")
MOST_ROWS = 40


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_of(plan: Plan) -> str:
    return f"{counted(len(plan.arms), 'arm')} x {counted(len(plan.repetitions), 'repetition')}"


def opening(plan: Plan, workers: str, progress: Progress, file: Path) -> str:
    if progress.done == progress.total:
        return f"{size_of(plan)}: all computed already"
    resumed = f", going on from {progress.done / progress.total:.0%}" if progress.done else ""
    return f"{size_of(plan)} on {workers}, into {file}{resumed}"


def costs(spent: Costs, seconds: float) -> str:
    total = sum(spent[activity] for activity in ACTIVITIES)
    if not spent["learning"]:
        return ""
    shares = ", ".join(f"{activity} {spent[activity] / total:.0%}" for activity in ACTIVITIES)
    text = f"{seconds:.1f} s: {shares}"
    if spent["communication"] > total / 2:
        text += (
            "\nCommunication took most of the time. --team-size 1 has no collectives and gives the "
            "same results; it keeps all ranks busy if there are at least as many runs as ranks."
        )
    return text


def stopped(reason: str, progress: Progress, file: Path) -> str:
    return (
        f"Not finished: stopped by {reason} with {progress.done / progress.total:.0%} saved. "
        f"To go on, run the same command with --out {shlex.quote(str(file))} --resume"
    )


def final_scores(results: Results) -> str:
    rows = []
    for arm in list(results.values())[:MOST_ROWS]:
        scores, count = arm.score[:, -1], len(arm.score)
        error = scores.std(ddof=1) / math.sqrt(count) if count > 1 else math.nan
        rows.append(
            [
                arm.name,
                arm.arm.score.metric,
                f"{arm.settings['learners']:,}",
                f"{arm.episode[-1]:,}",
                number(scores.mean()),
                number(error),
                f"{(arm.diverged_at > 0).sum()} of {count}",
            ]
        )
    header = ["arm", "score", "learners", "episodes", "mean", "std. error", "diverged"]
    hidden = len(results) - len(rows)
    more = f"\nand {counted(hidden, 'more arm')}: see python -m prl.report" if hidden else ""
    return table(header, rows, text_columns=2) + more


def dry_run(plan: Plan, phases: dict[Layout, list[Arm]], workers: int, ranks: bool) -> str:
    count = len(plan.repetitions)
    rows, notes, memory = [], [], 0
    for layout, arms in phases.items():
        left = count * sum(map(cost, arms))
        busy = min(layout.teams, count * len(arms)) * layout.team_size
        if busy < workers:
            idle = counted(workers - busy, "rank" if ranks else "thread")
            notes.append(f"With teams of {layout.team_size}, {idle} would idle.")
        for arm in arms:
            batch = min(count, batch_size(arm, layout, left))
            memory = max(memory, batch * limits.run_bytes(arm) + limits.scratch_bytes(arm))
            rows.append(
                [
                    arm.name,
                    f"{arm.settings.learners:,}",
                    f"{arm.settings.episodes:,}",
                    f"{layout.teams} x {layout.team_size}",
                    f"{batch:,}",
                    f"{count * limits.learning_steps(arm):.2g}",
                    f"{count * limits.evaluation_steps(arm):.2g}",
                ]
            )
    computed = {(arm.lineage, arm.evaluated): arm.name for arms in phases.values() for arm in arms}
    notes += [
        f"{arm.name} is the same run as {twin}, and is computed once."
        for arm in plan.arms
        if (twin := computed[arm.lineage, arm.evaluated]) != arm.name
    ]
    disk = sum(count * limits.file_bytes(arm) + limits.ARM_OVERHEAD_BYTES for arm in plan.arms)
    header = ["arm", "learners", "episodes", "teams x size", "batch", "learning", "evaluation"]
    return "\n".join(
        [
            f"{size_of(plan)} on {workers_text(workers, ranks)}. Steps are upper bounds.\n",
            table(header, rows) + "\n",
            *notes,
            f"Memory: at most about {limits.size_text(memory)} of arrays in each "
            f"{'rank' if ranks else 'thread'}, beside Python's own.",
            f"Results file: at most about {limits.size_text(disk)}, twice that while it is made.",
        ]
    )


def workers_text(workers: int, ranks: bool) -> str:
    return f"the arbiter and {counted(workers, 'rank')}" if ranks else counted(workers, "thread")
