"""A stopwatch that stands still while kernels compile, and stops the work at a time limit."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator


class OutOfTime(BaseException):
    """Like Ctrl-C, it is no error of the code that it passes through."""


class Stopwatch:
    """Times one job, for all the threads that work on it."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._lock = threading.Lock()
        self._pauses = 0
        self._counted, self._since = 0.0, time.perf_counter()

    def seconds(self) -> float:
        with self._lock:
            return self._counted + (0.0 if self._pauses else time.perf_counter() - self._since)

    def add_pauses(self, count: int) -> None:
        with self._lock:
            now = time.perf_counter()
            if not self._pauses:
                self._counted += now - self._since
            self._pauses, self._since = self._pauses + count, now


_current: contextvars.ContextVar[Stopwatch | None] = contextvars.ContextVar("watch", default=None)


@contextlib.contextmanager
def timed(limit: float) -> Iterator[Stopwatch]:
    """After ``limit`` seconds, every ``check`` within raises ``OutOfTime``."""
    token = _current.set(watch := Stopwatch(limit))
    try:
        yield watch
    finally:
        _current.reset(token)


def check() -> None:
    if (watch := _current.get()) is not None and watch.seconds() > watch.limit:
        raise OutOfTime


def add_pauses(count: int) -> None:
    """Begin a pause with 1, and end it with -1."""
    if (watch := _current.get()) is not None:
        watch.add_pauses(count)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    add_pauses(1)
    try:
        yield
    finally:
        add_pauses(-1)
