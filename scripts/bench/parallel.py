"""What more cores and ranks give, and what they cost."""

import json
import time
from typing import Any

import gymnasium
import numpy as np

from bench.measure import one_core, python, run_command, seconds, show
from prl import load_results
from prl.launch import usable_cores


def cores() -> None:
    keys, count = {"repetitions": 300}, usable_cores()
    with one_core():
        alone = seconds(lambda: run_command(keys))
    ways = {
        f"{count} threads": seconds(lambda: run_command(keys)),
        f"mpirun -n {count + 1} --team-size 1": seconds(
            lambda: run_command(keys | {"team_size": 1}, count + 1)
        ),
    }
    rows = [
        [way, f"{took:.2f}", f"{alone / took:.2f}"]
        for way, took in ({"one core": alone} | ways).items()
    ]
    show("The default study with 300 repetitions", ["way", "seconds", "speed-up"], rows)


def rounds() -> None:
    rows = []
    for merge in ("native", "damped"):
        for ranks, root, count in [(usable_cores(), "learner", 1000), (21, "arbiter", 30)]:
            whole, compute, bare = json.loads(
                python(f"-m bench.round_cost {merge} {count} {root}", ranks)
            )
            times = [f"{1e6 * each:,.0f}" for each in (whole, compute, bare)]
            rows.append([merge, str(ranks), *times, f"{whole / (compute + bare):.2f}"])
    header = ["merge", "ranks", "round", "compute", "bare Allreduce", "ratio"]
    show("Microseconds a round of 30 repetitions, one learner a rank", header, rows)


class Waiting(gymnasium.Wrapper):
    """Mountain car from any start, with a simulator that takes 1 ms a step."""

    def __init__(self, wait: float = 0.001) -> None:
        super().__init__(gymnasium.make("MountainCar-v0").unwrapped)
        self.wait = wait

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.env.reset(seed=seed)
        self.env.state = self.np_random.uniform([-1.2, -0.07], [0.5, 0.07])
        return np.float32(self.env.state), {}

    def step(self, action: int) -> Any:
        if self.wait:
            time.sleep(self.wait)
        return self.env.step(action)


def slow_simulator() -> None:
    """Find the episodes that each needs with no waiting, then time as many with it."""
    keys = {"domain": "bench.parallel:Waiting", "baselines": "none", "step_cutoff": 100}
    keys |= {"tilings": 10, "gamma": 1, "epsilon": 0, "eval_limit": 500, "test_states": 20}
    rows, times = [], []
    for learners, ranks, merge, most, every in [(1, 0, "none", 800, 20), (20, 21, "damped", 40, 1)]:
        keys |= {"learners": learners, "merge": merge}
        search = {"episodes": most, "eval_every": every, "repetitions": 8, "test_states": 50}
        run_command(keys | search | {"domain_args": "{wait = 0}", "alpha": "0.05,0.08"}, 3)
        episodes, alpha = min(
            (int(arm.episode[good.argmax()]), arm.settings["alpha"])
            for arm in load_results("r.h5").values()
            if (good := arm.mean_steps.mean(axis=0) <= 75).any()
        )
        timed = keys | {"episodes": episodes, "eval_at": episodes, "repetitions": 1, "alpha": alpha}
        timed |= {"test_states": 1, "eval_limit": 1}
        times.append(seconds(lambda timed=timed, ranks=ranks: run_command(timed, ranks), tries=1))
        rows.append(
            [
                str(learners),
                str(alpha),
                str(episodes),
                f"{times[-1]:.1f}",
                f"{times[0] / times[-1]:.1f}",
            ]
        )
    header = ["learners", "alpha", "episodes", "seconds", "speed-up"]
    show("To a mean of 75 steps, with a simulator that waits 1 ms a step", header, rows)
