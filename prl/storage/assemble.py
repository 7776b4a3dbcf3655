"""Putting parts together as the HDF5 results file, one part in memory at a time."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import msgspec
import numpy as np

from prl.arm import Arm, Plan
from prl.storage import layout
from prl.storage.parts import Parts, opened, overlap, survey

# Whether to include a dataset of an arm.
Wanted = Callable[[Arm, str], bool]

# How netCDF marks an axis that has no values, and so takes no room.
BARE_AXIS = "This is a netCDF dimension but not a netCDF variable."


def assemble(
    stream: BinaryIO,
    plan: Plan,
    parts: Parts,
    provenance: dict[str, Any],
    wanted: Wanted = lambda arm, name: True,
) -> bool:
    """Write the file, and tell whether the study is complete."""
    by_lineage = parts.by_lineage()
    with h5py.File(stream, "w") as file:
        arms = file.create_group("arms", track_order=True)
        done = [
            ArmWriter(arms, arm, np.array(plan.repetitions), wanted).copy(by_lineage[arm.lineage])
            for arm in plan.arms
        ]
        file.attrs.update(
            format_version=layout.FORMAT_VERSION,
            numerics_version=plan.numerics_version,
            complete=int(all(done)),  # netCDF readers drop booleans
            study=layout.encode_plan(plan).decode(),
            **provenance,
        )
    return all(done)


def attributes(arm: Arm) -> dict[str, Any]:
    values = arm.own_settings() | {"name": arm.name, "score": arm.score.metric}
    del values["eval_at"]  # the dataset `episode` has it, and an attribute's size is limited
    if arm.baseline:
        values["baseline"] = arm.baseline
    for key, value in values.items():
        if isinstance(value, bool):
            values[key] = int(value)
        elif isinstance(value, tuple | list):
            values[key] = ",".join(value) or "none"
        elif isinstance(value, dict):
            values[key] = msgspec.json.encode(value).decode()
    return values


class ArmWriter:
    """Makes each dataset, full of NaN, when it first meets it."""

    def __init__(self, arms: h5py.Group, arm: Arm, repetitions: np.ndarray, wanted: Wanted) -> None:
        self.group = arms.create_group(layout.group_name(arm.name))
        self.group.attrs.update(attributes(arm))
        self.arm, self.repetitions, self.wanted = arm, repetitions, wanted
        self.datasets: dict[str, h5py.Dataset] = {}
        self.scales: dict[str, h5py.Dataset] = {}
        # Small enough to build in memory, which spares HDF5 many scattered writes.
        self.curves = {name: self.no_curve() for name in layout.CURVES}

    def no_curve(self) -> np.ndarray:
        return np.full((len(self.repetitions), len(self.arm.evaluated)), np.nan)

    def copy(self, parts: list[Path]) -> bool:
        """Gives whether every repetition is finished."""
        self.reached = survey(self.arm, self.repetitions, parts).reached
        for part in parts:
            with opened(part) as arrays:
                self.copy_series(arrays)
                if "reached" in arrays and arrays["reached"] == self.arm.settings.episodes:
                    self.copy_state(arrays)
        for name, curve in self.curves.items():
            curve[np.array(self.arm.evaluated) > self.reached[:, None]] = np.nan
            self.dataset(name, curve)[...] = curve
        self.dataset("episodes_done", self.reached)[...] = self.reached
        for table in layout.STEP_TABLES:
            if f"{table}_count" in self.group:
                self.copy_steps(table, parts)
        return bool((self.reached == self.arm.settings.episodes).all())

    def copy_series(self, arrays: Any) -> None:
        rows, held_rows = overlap(self.repetitions, arrays["repetition"])
        axes = {
            axis: overlap(layout.episodes_along(axis, self.arm), arrays[axis])
            for axis in layout.EPISODE_AXES
            if axis in arrays
        }
        others = {"repetition", "reached", *layout.EPISODE_AXES, *layout.STATE, *layout.STEP_TABLES}
        for name in sorted(set(arrays) - others):
            places, held = axes[layout.axes_of(name, self.arm)[0]]
            if layout.axes_of(name, self.arm) == ("episode",):
                if name not in self.curves:
                    self.curves[name] = self.no_curve()
                self.curves[name][np.ix_(rows, places)] = arrays[name][np.ix_(held_rows, held)]
            elif self.wanted(self.arm, name) and len(places):
                values = arrays[name]
                dataset = self.dataset(name, values)
                for row, held_row in zip(rows, held_rows, strict=True):
                    dataset[row, as_index(places)] = values[held_row, held]

    def copy_state(self, arrays: Any) -> None:
        rows, held_rows = overlap(self.repetitions, arrays["repetition"])
        for name in layout.STATE:
            if name in arrays and self.wanted(self.arm, name) and len(rows):
                values = arrays[name][held_rows]
                fields = values.dtype.descr if values.dtype.names else None
                if fields:  # as bytes, since netCDF readers do not take records of arrays
                    values = values.view(np.uint8).reshape(len(values), -1)
                    self.dataset(name, values).attrs["fields"] = json.dumps(fields)
                self.dataset(name, values)[as_index(rows)] = values

    def copy_steps(self, table: str, parts: list[Path]) -> None:
        """Steps lie by repetition and episode, so their counts say where each part's go."""
        axis, _ = layout.STEP_TABLES[table]
        if not self.wanted(self.arm, table):
            return
        counts = np.nan_to_num(self.group[f"{table}_count"][...]).astype(np.int64)
        starts = counts.cumsum().reshape(counts.shape) - counts
        for part in parts:
            with opened(part) as arrays:
                if table not in arrays:
                    continue
                steps = arrays[table]
                places, held = overlap(layout.episodes_along(axis, self.arm), arrays[axis])
                steps = steps[np.isin(steps["episode"], arrays[axis][held])]
                rows, _ = overlap(self.repetitions, arrays["repetition"])
            for row in rows:
                mine = steps[steps["run"] == self.repetitions[row]]
                # Episodes that follow each other in this arm are written at once.
                for stretch in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1):
                    first, size = starts[row, stretch[:1]].sum(), counts[row, stretch].sum()
                    self.write_steps(table, mine[:size], first, int(counts.sum()))
                    mine = mine[size:]

    def write_steps(self, table: str, steps: np.ndarray, first: int, total: int) -> None:
        for field in steps.dtype.names or ():
            column, values = layout.column_name(table, field), steps[field]
            if column not in self.datasets:
                axes = (table, "dimension")[: values.ndim]
                self.create(column, (total, *values.shape[1:]), values.dtype, axes)
            self.datasets[column][first : first + len(values)] = values

    def dataset(self, name: str, example: np.ndarray) -> h5py.Dataset:
        if name not in self.datasets:
            axes = ("repetition", *layout.axes_of(name, self.arm))
            shape = [len(self.repetitions), *example.shape[1:]]
            if axes[1:] and axes[1] in layout.EPISODE_AXES:
                shape[1] = len(layout.episodes_along(axes[1], self.arm))
            self.create(name, tuple(shape), example.dtype, axes)
        return self.datasets[name]

    def create(self, name: str, shape: tuple[int, ...], dtype: Any, axes: tuple[str, ...]) -> None:
        fill = np.nan if np.dtype(dtype).kind == "f" else None
        dataset = self.datasets[name] = self.group.create_dataset(
            name, shape, dtype, fillvalue=fill
        )
        for place, (axis, size) in enumerate(zip(axes, shape, strict=True)):
            h5py.h5ds.attach_scale(dataset.id, self.scale(axis, size).id, place)

    def scale(self, axis: str, size: int) -> h5py.Dataset:
        if axis not in self.scales:
            if axis in ("resume_byte", "cell", *layout.STEP_TABLES):
                self.scales[axis] = self.group.create_dataset(axis, (size,), np.uint8)
                self.scales[axis].make_scale(f"{BARE_AXIS}{size:10d}")
            else:
                self.scales[axis] = self.group.create_dataset(axis, data=self.labels(axis, size))
                self.scales[axis].make_scale(axis)
        return self.scales[axis]

    def labels(self, axis: str, size: int) -> np.ndarray:
        if axis == "repetition":
            return self.repetitions
        if axis in layout.EPISODE_AXES:
            return layout.episodes_along(axis, self.arm)
        if axis in ("surface_0", "surface_1"):
            dimension = int(axis[-1])
            return np.linspace(self.arm.space.low[dimension], self.arm.space.high[dimension], size)
        return np.arange(size)


def as_index(places: np.ndarray) -> Any:
    """A slice if that will do, which HDF5 writes far faster than a list."""
    unbroken = places[-1] - places[0] == len(places) - 1
    return slice(places[0], places[-1] + 1) if unbroken else places
