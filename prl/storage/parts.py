"""The folder of an unfinished study: its plan, and parts that are each whole or absent.

A part belongs to a lineage, and what it holds follows from that alone. So parts may overlap or be
left by jobs that died or raced: whichever is read gives the same bits.
"""

import os
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from prl.arm import Arm, Plan
from prl.errors import PrlError
from prl.storage import layout
from prl.tasks import Piece

PLAN = "study.json"


def fresh_name() -> str:
    return os.urandom(8).hex()


@contextmanager
def writing_aside(target: Path, folder: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `target` only once all of it is on the disk."""
    aside = folder / f"{fresh_name()}.tmp"
    try:
        with aside.open("w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        aside.replace(target)
    except OSError as error:
        raise PrlError(
            f"cannot write {target}: {error.strerror or error}. What was saved before is whole; "
            "mend this and run again with --resume"
        ) from None
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def opened(part: Path) -> Iterator[Any]:
    """A part's arrays by name, each read when it is asked for."""
    try:
        with part.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            yield arrays
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise PrlError(f"{part} is damaged ({error}); delete it and run with --resume") from None


def overlap(wanted: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where two rising series have the same values: the places in each."""
    places = np.searchsorted(wanted, held)
    found = np.flatnonzero(places < len(wanted))
    found = found[wanted[places[found]] == held[found]]
    return places[found], found


@dataclass
class Standing:
    """How far each of an arm's repetitions has got, and which part has its state there."""

    reached: np.ndarray
    sources: dict[int, Path]


class Parts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read_plan(self) -> Plan | None:
        try:
            return layout.decode_plan((self.folder / PLAN).read_bytes(), self.folder)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write_plan(self, plan: Plan) -> None:
        with writing_aside(self.folder / PLAN, self.folder) as stream:
            stream.write(layout.encode_plan(plan))

    def path(self, lineage: str, name: str) -> Path:
        return self.folder / f"{lineage}-{name}.npz"

    def write(self, lineage: str, piece: Piece, name: str = "") -> None:
        """Add a part, or replace the one of that name."""
        with writing_aside(self.path(lineage, name or fresh_name()), self.folder) as stream:
            np.savez(stream, **piece)  # type: ignore[arg-type]

    def by_lineage(self) -> dict[str, list[Path]]:
        parts = defaultdict(list)
        for part in self.folder.iterdir():
            if part.suffix == ".npz":
                parts[part.name.partition("-")[0]].append(part)
        return parts

    def clear(self) -> None:
        """The plan goes first, since parts without one are known to be litter."""
        (self.folder / PLAN).unlink(missing_ok=True)
        self.remove("*.npz")
        self.remove("*.tmp")

    def remove(self, pattern: str) -> None:
        for file in self.folder.glob(pattern):
            file.unlink(missing_ok=True)


def survey(arm: Arm, repetitions: np.ndarray, parts: list[Path]) -> Standing:
    """A state counts if the arm passes through it, and every evaluation before it is saved."""
    evaluated = np.array(arm.evaluated)
    saved = np.zeros((len(repetitions), len(evaluated)), bool)
    states = []
    for part in parts:
        with opened(part) as arrays:
            rows, _ = overlap(repetitions, arrays["repetition"])
            if "episode" in arrays:
                saved[np.ix_(rows, overlap(evaluated, arrays["episode"])[0])] = True
            if "reached" in arrays:
                states.append((int(arrays["reached"]), part, rows))
    standing = Standing(np.zeros(len(repetitions), np.int64), {})
    last, period = arm.settings.episodes, arm.settings.merge_every
    for episode, part, rows in sorted(states, key=lambda state: state[:2]):
        if episode == last or (episode < last and episode % period == 0):
            usable = rows[saved[rows][:, evaluated <= episode].all(axis=1)]
            standing.reached[usable] = episode
            standing.sources |= dict.fromkeys(repetitions[usable].tolist(), part)
    return standing


def read_state(part: Path, repetitions: list[int]) -> Piece:
    with opened(part) as arrays:
        _, rows = overlap(np.array(repetitions), arrays["repetition"])
        return {name: arrays[name][rows] for name in layout.STATE if name in arrays}
