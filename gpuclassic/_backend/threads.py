"""The CPU thread pool. Work is cut up by shape; threads only decide who does each piece."""

import contextlib
import contextvars
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import joblib
import numpy as np
import threadpoolctl

from gpuclassic._backend import clock

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")

# Arithmetic operations: waking a thread costs about as much as the least share, and the most
# keeps Ctrl-C, which is heard only between shares, prompt.
_LEAST_SHARE = 1 << 19
_MOST_SHARE = 1 << 28

_allowed: contextvars.ContextVar[int | None] = contextvars.ContextVar("allowed", default=None)
_abandoned: contextvars.ContextVar[list[bool] | None] = contextvars.ContextVar(
    "abandoned", default=None
)


@functools.cache
def cores() -> int:
    """The cores that this process may use, by its affinity, container and OMP_NUM_THREADS.

    joblib sets that variable in its workers, so a parallel search does not oversubscribe.
    """
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(joblib.cpu_count(), int(asked) if asked.isdigit() and int(asked) else 1 << 30)


def count() -> int:
    """The threads that the current call may use."""
    return _allowed.get() or cores()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(cores() - 1, 1), thread_name_prefix="gpuclassic")


class _SerialBlas:
    """Holds BLAS to one thread while any call of ours is running, in any thread.

    BLAS threads would compete with the pool, and their number would change the last bits.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._before: list[tuple[Any, int]] = []

    @functools.cached_property
    def _libraries(self) -> list[Any]:
        return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                # The controller's own limit() is slow beside predicting one row.
                self._before = [(blas, blas.get_num_threads()) for blas in self._libraries]
                for blas in self._libraries:
                    blas.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for blas, allowed in self._before:
                    blas.set_num_threads(allowed)


_serial_blas = _SerialBlas()


def _forget_threads() -> None:
    global _serial_blas
    _serial_blas = _SerialBlas()
    _pool.cache_clear()
    cores.cache_clear()


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_forget_threads)


@contextlib.contextmanager
def limited_to(n_jobs: int | None) -> Iterator[None]:
    """Use at most ``n_jobs`` threads: None or -1 for every core, -2 for all but one."""
    if n_jobs is None:
        allowed = count()
    else:
        n_jobs = int(n_jobs)
        allowed = min(n_jobs, cores()) if n_jobs > 0 else max(cores() + 1 + n_jobs, 1)
    token = _allowed.set(allowed)
    try:
        with _serial_blas, np.errstate(over="ignore", under="ignore"):  # bounds may saturate
            yield
    finally:
        _allowed.reset(token)


def checkpoint() -> None:
    """Stop this thread's piece if another failed, the user pressed Ctrl-C, or time is up."""
    if _abandoned.get():
        raise CancelledError
    clock.check()


def _unless_abandoned(function: Callable[[_Piece], _Result], piece: _Piece) -> _Result:
    checkpoint()
    return function(piece)


def evenly(items: int, parts: int) -> list[slice]:
    """Cut ``range(items)`` into at most ``parts`` slices of nearly equal length."""
    if parts <= 1 or items <= 1:
        return [slice(0, items)]
    parts = min(parts, items)
    return [slice(items * part // parts, items * (part + 1) // parts) for part in range(parts)]


def worthwhile_parts(cost: float) -> int:
    """How many parts to share a job of ``cost`` operations among the threads."""
    workers = count()
    rounds = 4 if workers > 1 and cost > 256 * workers * _LEAST_SHARE else 1
    return max(min(int(cost // _LEAST_SHARE), workers * rounds), 1)


def shares(items: int, cost: float) -> list[slice]:
    """Cut up a job whose result does not depend on the cuts, and which cannot be interrupted."""
    if cost < 2 * _LEAST_SHARE:
        return [slice(0, items)]
    return evenly(items, max(worthwhile_parts(cost), int(cost // _MOST_SHARE)))


def run(function: Callable[[_Piece], _Result], pieces: Sequence[_Piece]) -> list[_Result]:
    """Apply ``function`` to every piece. The caller works too, and nested calls run serially."""
    if len(pieces) == 1:
        return [function(pieces[0])]
    workers = min(count(), len(pieces))
    if workers <= 1:
        return [_unless_abandoned(function, piece) for piece in pieces]
    results: list[Any] = [None] * len(pieces)
    tickets, ticket_lock = itertools.count(), threading.Lock()
    abandoned: list[bool] = []

    def work() -> None:
        _allowed.set(1)
        _abandoned.set(abandoned)
        try:
            while not abandoned:
                with ticket_lock:
                    ticket = next(tickets)
                if ticket >= len(pieces):
                    return
                results[ticket] = _unless_abandoned(function, pieces[ticket])
        except CancelledError:
            return
        except BaseException:
            abandoned.append(True)
            raise

    helpers = []
    try:
        for _ in range(workers - 1):
            helpers.append(_pool().submit(contextvars.copy_context().run, work))
        contextvars.copy_context().run(work)
        for helper in helpers:
            if not helper.cancel():  # one that is still queued has nothing left to do
                helper.result()
    except BaseException:
        abandoned.append(True)
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    return results
