"""Domains from outside: gym:ID, and my_module:factory for an environment or C functions."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from prl import plugins
from prl.arm import Score, Space
from prl.domains.compiled import CompiledDomain
from prl.domains.domain import TiledDomain
from prl.errors import PrlError, UserCodeError
from prl.kernel import engine
from prl.settings import Settings

# The rest of domain_args are the factory's keyword arguments.
OWN_ARGS = ("low", "high", "per_learner")
MERGES_BY_SIGN = ("native", "native-rollback", "sampled-min")
DEFAULT_EPISODE_LIMIT = 1000


def gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError:
        raise PrlError("environments need Gymnasium: install prl's gym extra") from None
    return gymnasium


class ExternalDomain(TiledDomain):
    masks_actions = True
    step_size = 0.25

    def __init__(self, name: str, formulation: str, args: dict[str, Any]) -> None:
        super().__init__(name, formulation, args)
        common = {key: value for key, value in args.items() if key not in OWN_ARGS}
        own = self.arg("per_learner", list[dict[str, Any]], []) or [{}]
        self.keywords = [common | keywords for keywords in own]
        self.factory: Callable[..., Any]
        if name.startswith("gym:"):
            self.factory = self.make_registered
        else:
            self.factory = plugins.load(name)
            self.inputs |= plugins.fingerprint(self.factory)
        self.variants: dict[int, Any] = {}
        first = self.variant(0)
        self.compiled = isinstance(first, CompiledDomain)
        self.masks_actions = not self.compiled
        self.spec = getattr(first, "spec", None)
        if self.compiled:
            for file in map(Path, first.files):
                with plugins.blaming(f"reading the files of {name}"):
                    self.inputs[f"the file {file.name}"] = plugins.digest(file.read_bytes())
        else:
            self.inputs |= plugins.fingerprint(type(getattr(first, "unwrapped", first)))
        self.space = self.bounded(self.space_of(first))

    def make_registered(self, **keywords: Any) -> Any:
        gym = gymnasium()
        try:
            # prl checks every step itself, with messages that name the rank.
            return gym.make(self.name[4:], **{"disable_env_checker": True} | keywords)
        except (gym.error.Error, ModuleNotFoundError) as error:
            raise PrlError(f"cannot make {self.name}: {error}") from None

    def variant(self, index: int) -> Any:
        """Made on first use, since a rank needs only those of its own learners and tests."""
        if index not in self.variants:
            with plugins.blaming(f"making {self.name}"):
                self.variants[index] = made = self.factory(**self.keywords[index])
            if index and self.outline(made) != self.outline(self.variants[0]):
                raise PrlError(
                    f"entry {index} of per_learner gives {self.name} other observations or actions "
                    "than entry 0 does"
                )
        return self.variants[index]

    def outline(self, made: Any) -> tuple[Any, ...]:
        """What all the variants must share. Bounds may differ: the first's are used."""
        space = self.space_of(made)
        sizes = made.sizes() if isinstance(made, CompiledDomain) else None
        return len(space.low), space.shape, space.actions, space.first_action, sizes

    def space_of(self, made: Any) -> Space:
        if isinstance(made, CompiledDomain):
            made.sizes(), made.for_kernel()  # any fault shows now, before there is work
            low, high = tuple(map(float, made.low)), tuple(map(float, made.high))
            return Space(actions=int(made.actions), low=low, high=high)
        if not all(hasattr(made, name) for name in ("observation_space", "action_space", "step")):
            raise PrlError(
                f"{self.name} gave {made!r}, not a Gymnasium environment or a prl.CompiledDomain"
            )
        spaces, seen, actions = gymnasium().spaces, made.observation_space, made.action_space
        if not isinstance(actions, spaces.Discrete):
            raise PrlError(
                f"{self.name} has actions {actions}, and prl needs Discrete ones; "
                "wrap it, as gymnasium.wrappers.DiscretizeAction does"
            )
        space = partial(Space, actions=int(actions.n), first_action=int(actions.start))
        if isinstance(seen, spaces.Discrete):
            last = seen.start + max(1, seen.n - 1)
            return space(low=(float(seen.start),), high=(float(last),), shape=())
        if not isinstance(seen, spaces.Box):
            raise PrlError(
                f"{self.name} has observations {seen}, and prl needs Box or Discrete ones; "
                "wrap it, as gymnasium.wrappers.FlattenObservation does"
            )
        low, high = (tuple(np.ravel(side).astype(float).tolist()) for side in (seen.low, seen.high))
        return space(low=low, high=high, shape=tuple(seen.shape))

    def defaults(self) -> dict[str, Any]:
        limit = getattr(self.spec, "max_episode_steps", None) or DEFAULT_EPISODE_LIMIT
        keys = {"gamma": 0.99, "epsilon": 0.05, "step_cutoff": limit, "eval_limit": limit}
        if not self.compiled:  # steps are dear
            keys |= {"test_states": 10, "repetitions": 3, "baselines": ("equal-time",)}
        if self.is_discrete:  # a cell for each state
            return keys | {"tilings": 1, "tiles": round(self.space.high[0] - self.space.low[0]) + 1}
        dimensions = len(self.space.low)
        keys |= {"tilings": 16, "tiles": 9 if dimensions < 3 else 7 if dimensions < 5 else 5}
        return keys | ({"hash_size": 2**13} if dimensions > 5 else {})

    @property
    def is_discrete(self) -> bool:
        return not self.compiled and isinstance(
            self.variants[0].observation_space, gymnasium().spaces.Discrete
        )

    def resolve(self, given: dict[str, Any]) -> dict[str, Any]:
        if given["merge"] in MERGES_BY_SIGN and "formulation" not in given:
            raise PrlError(
                f"the merge {given['merge']} suits {self.name} only if its rewards have one sign: "
                "set formulation to optimistic if none is above 0, or pessimistic if none is below"
            )
        return super().resolve(given)

    def score(self, settings: Settings) -> Score:
        good = getattr(self.spec, "reward_threshold", None)
        good = float(good) if good is not None and math.isfinite(good) else None
        return Score(metric="mean_return", higher_is_better=True, good=good)

    def simulator(self) -> Any:
        space, count = self.space, len(self.keywords)
        if self.compiled:
            variants = [self.variant(index).for_kernel() for index in range(count)]
            sizes = self.variants[0].sizes()
            return engine.Functions(variants, len(space.low), space.actions, *sizes, self.blame)
        return engine.Environments(
            self.variant, count, space.shape, space.actions, space.first_action, self.blame
        )

    def blame(self, error: BaseException) -> NoReturn:
        if isinstance(error, PrlError):
            raise error
        if isinstance(error, engine.BadOutput):
            raise UserCodeError(f"the environment {self.name} returned {error}") from None
        raise UserCodeError(f"the environment {self.name} raised {error!r}") from error

    def close(self) -> None:
        for made in self.variants.values():
            if hasattr(made, "close"):
                with plugins.blaming(f"closing {self.name}"):
                    made.close()
