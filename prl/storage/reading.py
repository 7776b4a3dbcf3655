"""Opening a study, finished or not, as an HDF5 file. Nothing in it is ever run."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from prl.arm import Plan
from prl.errors import PrlError
from prl.storage import layout
from prl.storage.assemble import Wanted, assemble
from prl.storage.parts import Parts

ATTEMPTS = 20


@contextmanager
def open_file(path: Path) -> Iterator[tuple[h5py.File, Plan]]:
    """A finished results file. It is only ever replaced whole, so it needs no lock."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            if "study" not in file.attrs or "arms" not in file:
                raise PrlError(f"{path} is an HDF5 file, but not one of prl's results")
            yield file, layout.decode_plan(file.attrs["study"], path)
    except FileNotFoundError:
        raise PrlError(f"there is no results file {path}") from None
    except OSError as error:
        raise PrlError(f"cannot read {path} as a results file: {error}") from None


@contextmanager
def open_study(path: Path, wanted: Wanted) -> Iterator[tuple[h5py.File, Plan]]:
    """The parts of a study under way, put together in memory; or else its file."""
    if path.is_dir() and path.suffix == ".parts":
        path = path.with_suffix("")
    parts = Parts(layout.parts_folder(path.resolve()))
    for _ in range(ATTEMPTS):
        if not (plan := parts.read_plan()):
            break
        image = io.BytesIO()
        try:
            assemble(image, plan, parts, {}, wanted)
        except FileNotFoundError:
            continue  # the job moved on while it was being read
        if parts.read_plan():  # or else the job finished, and some parts were already gone
            with h5py.File(image, "r") as file:
                yield file, plan
            return
    with open_file(path) as opened:
        yield opened
