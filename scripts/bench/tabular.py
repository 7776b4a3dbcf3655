"""The lab's commands and tabular studies, on the lab's worlds and on a large map."""

from functools import partial
from pathlib import Path

import numpy as np

from bench.kernel import yardstick_rates
from bench.measure import TRIES, millions, one_core, python, run_command, seconds, show
from prl import load_results

# Just under 1, so that the walled-in state of 16x4 draws no warning.
GAMMA = 0.99999
SIDE = 300
LEARNERS = [
    ("td", "4x3", 10_000_000),
    ("td", "16x4", 3_000_000),
    ("td", "open.map", 100_000),
    ("qlearn", "4x3", 10_000_000),
    ("qlearn", "16x4", 2_000_000),
    ("qlearn", "open.map", 1000),
    ("qlearn", "walls.map", 1000),
]
STUDY = {"episodes": 10_000, "eval_every": 1000, "baselines": "none", "threads": 1}
STUDIES = [("4x3", 1, 30), ("4x3", 10, 30), ("16x4", 1, 10), ("16x4", 10, 10)]


def speed(yardstick: Path | None) -> None:
    draw_map("open.map", walls=0)
    draw_map("walls.map", walls=0.15)
    with one_core():
        solving()
        learning(yardstick)


def draw_map(name: str, walls: float) -> None:
    """From one corner to the other, with a share of the cells walled at random."""
    cells = np.where(np.random.default_rng(0).random((SIDE, SIDE)) < walls, "#", ".")
    cells[-3:, :3] = cells[:3, -3:] = "."
    cells[-1, 0], cells[0, -1] = "S", "+"
    Path(name).write_text("\n".join(map("".join, cells)))


def solving() -> None:
    rows = []
    for world in ("16x4", "open.map"):
        for solver in ("value_iteration", "policy_iteration"):
            took = seconds(partial(python, f"-m prl.mdp {solver} {GAMMA} 0.001 {world}"))
            rows.append([f"{solver} on {world}", f"{took:.2f}"])
    show(f"Solving, from start to finish; a map is {SIDE} x {SIDE}", ["", "seconds"], rows)


def learning(yardstick: Path | None) -> None:
    rates = {
        f"{agent} on {world}": command_rate(agent, world, trials)
        for agent, world, trials in LEARNERS
    }
    for world, every, repetitions in STUDIES:
        keys = {"domain": f"mdp:{world}", "merge_every": every, "repetitions": repetitions}
        took = seconds(partial(run_command, STUDY | keys))
        steps = load_results("r.h5").arm().learning_steps[:, -1].sum()
        rates[f"20 learners on {world}, merge_every {every}"] = steps / took
    theirs = yardstick and max(yardstick_rates(yardstick)["learning"] for _ in range(TRIES))
    rows = [
        [name, millions(rate), f"{rate / theirs:.1f}" if theirs else "-"]
        for name, rate in rates.items()
    ]
    header = ["", "million steps a second", "ratio to the yardstick"]
    show("Tabular learning on one core, from start to finish", header, rows)


def command_rate(agent: str, world: str, trials: int) -> float:
    if agent == "td":
        policy = python(f"-m prl.mdp policy_iteration {GAMMA} 0.001 {world}")
        command = f"-m prl.mdp td {GAMMA} {world} {trials}"
    else:
        policy, command = "", f"-m prl.mdp qlearn {GAMMA} 2 100 {world} {trials}"
    # The error curve counts the steps, but needs a solution too, so that run is not timed.
    python(f"{command} --errors errors.csv --overwrite", stdin=policy)
    steps = np.genfromtxt("errors.csv", delimiter=",", names=True)["steps"][-1]
    return float(steps / seconds(partial(python, command, stdin=policy)))
