"""The domains that are compiled into the kernel."""

from typing import Any, Literal

from prl.arm import Score, Space
from prl.domains.domain import TiledDomain
from prl.kernel import engine
from prl.settings import Settings


class Classic(TiledDomain):
    natural_space: Space
    # Where episodes may start, the default first.
    starts: tuple[str, ...]

    def __init__(self, name: str, formulation: str | None, args: dict[str, Any]) -> None:
        super().__init__(name, formulation or "optimistic", args)
        self.check_args("start", "low", "high")
        self.start = self.arg("start", Literal[self.starts], self.starts[0])
        self.space = self.bounded(self.natural_space)
        self.optimistic = self.formulation == "optimistic"


class MountainCar(Classic):
    natural_space = Space(
        actions=3, low=(-1.2, -0.07), high=(0.5, 0.07), names=("position", "velocity")
    )
    starts = ("anywhere", "gymnasium")
    default_merges = ("native", "damped")

    def defaults(self) -> dict[str, Any]:
        # At gamma 1, every pessimistic policy that ever escapes would have the same value.
        return {} if self.optimistic else {"epsilon": 0.1, "gamma": 0.98}

    def simulator(self) -> Any:
        return engine.MountainCar(self.optimistic, self.start == "anywhere")

    def score(self, settings: Settings) -> Score:
        limit = settings.eval_limit
        return Score(
            metric="mean_steps",
            higher_is_better=False,
            failure={
                "mean_steps": limit,
                "mean_return": -limit * self.optimistic,
                "escape_rate": 0,
            },
            good=75 if self.start == "anywhere" else 110,
            has_goal=True,
        )
