"""Finding out whether a launcher started this process, and loading MPI only if one did."""

import os
import re
import signal
import sys
import warnings
from typing import TYPE_CHECKING

from prl.errors import PrlError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# What MPICH, Open MPI and srun call the job's size and this process's rank, innermost first.
LAUNCHERS = [
    ("PMI_SIZE", "PMI_RANK"),
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
    ("PMIX_SIZE", "PMIX_RANK"),
    ("PALS_SIZE", "PALS_RANKID"),
]
PR_SET_PDEATHSIG = 1  # asks Linux for a signal when the parent dies


def launched_as() -> tuple[int, int | None]:
    """This process's rank and the job's size (if it is told), in the launcher's view."""
    for size, rank in LAUNCHERS:
        if size in os.environ:
            return int(os.environ.get(rank, 0)), int(os.environ[size])
    for _, rank in LAUNCHERS:
        # A batch script has SLURM_PROCID, though it is not a rank of anything.
        if rank in os.environ and rank != "SLURM_PROCID":
            return int(os.environ[rank]), None
    return 0, 1


def usable_cores(pid: int = 0) -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(pid))
    return os.cpu_count() or 1


def is_crowded() -> bool:
    """Whether this node has more ranks than cores."""
    if ranks := os.environ.get("MPI_LOCALNRANKS"):
        return int(ranks) > usable_cores(os.getppid())  # the launcher's: a rank may be pinned
    counts = re.findall(r"(?:^|,)(\d+)", os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1"))
    return max(map(int, counts)) > (os.cpu_count() or 1)


def die_with_launcher() -> None:
    """If MPICH's proxy is killed, its ranks wait for each other for ever. Other launchers' end."""
    if sys.platform == "linux" and "MPI_LOCALNRANKS" in os.environ:
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL.value)


def join_world() -> "Intracomm | None":
    """The job's communicator, or None for a process on its own."""
    _, size = launched_as()
    if size == 1:
        return None
    die_with_launcher()
    if is_crowded():
        # MPICH spins while it waits. Yielding cures a crowded node, but slows any other.
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")
    try:
        # Every rank would warn of a wrong launcher, which one message below explains.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise PrlError(
            "a launcher started prl, but mpi4py finds no MPI library. Load your site's MPI "
            "module, install prl's mpich extra, or run with no launcher"
        ) from None
    if MPI.COMM_WORLD.size > 1:
        return MPI.COMM_WORLD
    if size is None:
        return None
    raise PrlError(
        f"the launcher started {size} processes, but each is alone in its MPI world: the launcher "
        f"does not belong to the MPI that mpi4py loaded ({MPI.get_vendor()[0]}). Use that MPI's "
        "own mpirun, or srun --mpi=pmi2 (MPICH) or srun --mpi=pmix (Open MPI)"
    )
