"""Ending the whole job, with one message, when any rank fails."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prl.errors import FAILED, NOT_FINISHED, explain

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

FAILURE_TAG = 1  # all other messages have tag 0
# For word of a failure to get round, and then for the rank that speaks to end the job.
HEARING_SECONDS = 0.5
PATIENCE_SECONDS = 30


@contextmanager
def ending_all_on_failure(world: "Intracomm | None") -> Iterator[None]:
    """An exception on one rank would leave the others waiting for ever."""
    try:
        yield
    except BaseException as error:
        if world is None:
            raise
        code = NOT_FINISHED if isinstance(error, KeyboardInterrupt) else FAILED
        try:
            if not isinstance(error, KeyboardInterrupt):
                if not is_first_to_fail(world):
                    time.sleep(PATIENCE_SECONDS)
                code = explain(error, f" on rank {world.rank}")
                time.sleep(0.1)  # for the launcher to pass the message on
        finally:
            world.Abort(code)


def is_first_to_fail(world: "Intracomm") -> bool:
    """Ranks often fail alike. Of those that do so at the same moment, the lowest is first."""
    if any(world.Iprobe(tag=FAILURE_TAG) for _ in range(2)):  # a call may only make progress
        return False
    for other in range(world.size):
        world.Isend(b"", other, FAILURE_TAG).Free()
    deadline = time.monotonic() + HEARING_SECONDS
    first = True
    while time.monotonic() < deadline:
        first = first and not any(world.Iprobe(lower, FAILURE_TAG) for lower in range(world.rank))
        world.Iprobe()  # keeps this rank's own word moving
        time.sleep(0.01)
    return first
