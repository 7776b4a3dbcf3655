"""Which arms belong together, told from their settings."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from prl.results import ArmResults

# Keys that tell one file from another, but not one experiment from another.
INCIDENTAL = {
    "seed",
    "repetitions",
    "eval_at",
    "eval_every",
    "baselines",
    "record",
    "surface_every",
}


def grouped(
    arms: Iterable[ArmResults], key: Callable[[ArmResults], Hashable]
) -> dict[Hashable, list[ArmResults]]:
    groups = defaultdict(list)
    for arm in arms:
        groups[key(arm)].append(arm)
    return dict(groups)


def teams(arms: Iterable[ArmResults]) -> list[ArmResults]:
    return [arm for arm in arms if not arm.baseline]


def scale(arm: ArmResults) -> str:
    """The same for arms whose scores can be compared."""
    settings, score = arm.arm.settings, arm.arm.score
    return repr([settings.domain, settings.domain_args, score.metric, score.good])


def all_but(arm: ArmResults, *keys: str) -> str:
    """The same for arms that differ in these keys at most. A merge takes its parameters along."""
    ignored = {*keys, *INCIDENTAL}
    if "merge" in keys:
        ignored |= {key for key in arm.settings if key.startswith("merge_")}
    return repr(sorted(item for item in arm.settings.items() if item[0] not in ignored))


def learner(arm: ArmResults) -> str:
    """The same for arms whose learners would be the same if each were alone."""
    return all_but(arm, "merge", "learners", "episodes")


def values_of(arms: list[ArmResults], key: str) -> list[Any]:
    values = [arm.settings[key] for arm in arms if key in arm.settings]
    return list({repr(value): value for value in values}.values())


def varying(arms: list[ArmResults]) -> list[str]:
    keys = dict.fromkeys(key for arm in arms for key in arm.settings if key not in INCIDENTAL)
    return [key for key in keys if len(values_of(arms, key)) > 1]


def swept(arms: list[ArmResults]) -> list[str]:
    """The keys that vary, less defaults that only follow another key, as alpha follows tilings."""
    keys = varying(arms)
    named = [key for key in keys if key == "merge" or any(f",{key}=" in arm.name for arm in arms)]

    def follows(key: str, leader: str) -> bool:
        return all(len(values_of(group, key)) < 2 for group in by_keys(arms, [leader]))

    return [key for key in keys if key in named or not any(follows(key, each) for each in named)]


def by_keys(arms: list[ArmResults], keys: list[str]) -> list[list[ArmResults]]:
    return list(grouped(arms, lambda arm: describe(arm, keys)).values())


def describe(arm: ArmResults, keys: list[str]) -> str:
    return ", ".join(
        arm.settings[key] if key == "merge" else f"{key}={arm.settings[key]}"
        for key in sorted(keys, key=lambda key: key != "merge")
        if key in arm.settings
    )


def rivals(arms: list[ArmResults]) -> dict[str, ArmResults]:
    """For each arm, the first that differs only in its merge, or else the first on its scale."""
    chosen: dict[str, ArmResults] = {}
    for comparable in grouped(teams(arms), scale).values():
        for first, *others in grouped(comparable, lambda arm: all_but(arm, "merge")).values():
            chosen |= dict.fromkeys((arm.name for arm in others), first)
            if not others and first is not comparable[0]:
                chosen[first.name] = comparable[0]
    return chosen
