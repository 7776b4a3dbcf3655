"""Going on from a saved study, which a new one may only add to."""

from pathlib import Path
from typing import Any

import msgspec

from prl.arm import Arm, Plan, flat_settings
from prl.errors import PrlError
from prl.storage import layout
from prl.storage.parts import Parts
from prl.storage.reading import open_file
from prl.storage.unpack import unpack

GROWING_KEYS = ("episodes", "repetitions")
SCHEDULE_KEYS = ("eval_at", "eval_every")


def take_up(plan: Plan, path: Path, parts: Parts) -> bool:
    """Make parts of whatever was saved. Gives whether the file has all of the study already."""
    if saved := parts.read_plan():
        check_extends(plan, saved)
        parts.remove("*.tmp")
        return False
    parts.clear()
    if path.exists():
        with open_file(path) as (file, saved):
            check_extends(plan, saved)
            if saved == layout.decode_plan(layout.encode_plan(plan), path):
                return True
            unpack(file, saved, plan, parts)
    return False


def check_extends(new: Plan, old: Plan) -> None:
    if reason := objection(new, old):
        raise PrlError(
            f"cannot resume: {reason}. A resume may only add repetitions, episodes or swept "
            "values; use another --out for a new study"
        )


def objection(new: Plan, old: Plan) -> str:
    if new.numerics_version != old.numerics_version:
        return (
            f"the saved study has numerics_version {old.numerics_version}, "
            f"and this prl computes version {new.numerics_version}"
        )
    if new.shard != old.shard:
        return "shard was {}/{} and is now {}/{}".format(*old.shard, *new.shard)
    successors: dict[str, list[Arm]] = {}
    for arm in new.arms:
        successors.setdefault(arm.lineage, []).append(arm)
    # Baselines follow from the other arms and the key `baselines`.
    for saved in (arm for arm in old.arms if not arm.baseline):
        if all(changes(arm, saved) for arm in successors.get(saved.lineage, [])):
            candidates = [arm for arm in new.arms if not arm.baseline]
            candidates.sort(key=lambda arm: arm.settings.merge != saved.settings.merge)
            nearest = min((changes(arm, saved) for arm in candidates), key=len)
            return "; ".join(nearest or [f"{saved.name} is not computed as it was"])
    return ""


def changes(arm: Arm, saved: Arm) -> list[str]:
    now, before = stored(arm), stored(saved)
    # Keys that only one has are the parameters of different merges.
    changed = [key for key in before if key in now and now[key] != before[key]]
    kept = {episode for episode in arm.evaluated if episode < saved.settings.episodes}
    if kept == set(saved.evaluated[:-1]) or now["episodes"] < before["episodes"]:
        changed = [key for key in changed if key not in SCHEDULE_KEYS]
    found = [
        f"{key} was {shown(before[key])} and is now {shown(now[key])}"
        for key in changed
        if key != "start_from" and not (key in GROWING_KEYS and now[key] > before[key])
    ]
    if not found and sorted(arm.inputs.values()) != sorted(saved.inputs.values()):
        inputs = saved.inputs | arm.inputs
        found = [
            f"{name} has changed"
            for name in inputs
            if arm.inputs.get(name) != saved.inputs.get(name)
        ]
    return found


def stored(arm: Arm) -> dict[str, Any]:
    """Settings as they come back from a file."""
    settings: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(flat_settings(arm.settings)))
    return settings | {"baselines": sorted(settings["baselines"])}


def shown(value: Any) -> str:
    return (",".join(map(str, value)) or "not set") if isinstance(value, list) else repr(value)
