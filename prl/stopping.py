"""Turning signals and the time limit into a request to stop at the next check-in."""

import signal
import threading
import time
from typing import Any

SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)


class Stopper:
    """While it is entered, the signals only ask. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.time_limit = float("inf")
        self.signal: signal.Signals | None = None
        self.handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "Stopper":
        if threading.current_thread() is threading.main_thread():
            self.handlers = {each: signal.signal(each, self.note) for each in SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for each, handler in self.handlers.items():
            signal.signal(each, signal.SIG_DFL if handler is None else handler)

    def note(self, number: int, _frame: object) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = signal.Signals(number)

    def __call__(self) -> bool:
        return self.signal is not None or time.monotonic() - self.began > self.time_limit

    @property
    def reason(self) -> str:
        return self.signal.name if self.signal else "the time limit"
