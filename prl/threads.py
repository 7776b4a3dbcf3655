"""A job in one process: each thread is a team of one, and the kernel frees the interpreter."""

import threading
from typing import TYPE_CHECKING

from prl.rounds import work
from prl.tasks import Reply, Report
from prl.team import Team

if TYPE_CHECKING:
    from prl.arbiter import Arbiter


def run_threads(count: int, arbiter: "Arbiter") -> None:
    turn = threading.Lock()
    failures: list[BaseException] = []

    def ask(report: Report) -> Reply:
        with turn:
            if not failures:
                return arbiter.answer(report)
            arbiter.take(report)
            return Reply(stop=True)

    def work_alone() -> None:
        try:
            work(Team(), ask)
        except BaseException as error:
            failures.append(error)

    helpers = [threading.Thread(target=work_alone, daemon=True) for _ in range(count - 1)]
    for helper in helpers:
        helper.start()
    work_alone()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
