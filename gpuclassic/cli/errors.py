"""Failures and their exit codes."""

import contextlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import typer

import gpuclassic
from gpuclassic.cli.messages import note

FAILED, USAGE, BAD_INPUT, NO_GPU, NO_MEMORY = 1, 2, 3, 4, 5
_SIGNALLED, _SIGPIPE = 128, 13
_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class UsageError(Exception):
    """The command line asks for something that cannot be done."""


class DataError(ValueError):
    """A table or a model is not what the command needs."""


class _Stopped(BaseException):
    """A signal, as an exception, so that unfinished files are removed on the way out."""


def _stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a second one must not cut the cleaning short
    raise _Stopped(number)


@contextlib.contextmanager
def _signals_as_exceptions() -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [n for n in _STOPPING if is_main and signal.getsignal(n) is not signal.SIG_IGN]
    before = {number: signal.signal(number, _stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def stop_abruptly() -> None:
    """Let signals end a command that has no file to remove, and may be waiting for a reader."""
    for number in _STOPPING:
        if signal.getsignal(number) is _stop:
            signal.signal(number, signal.SIG_DFL)


def _warn(message: Warning | str, *details: Any, **more: Any) -> None:
    note(f"Warning: {message}")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _verdict(error: BaseException) -> tuple[int, str] | None:
    """The exit code and the message, or None for a bug, which deserves its traceback."""
    for cause in _chain(error):  # compiled code wraps an exception that a signal raised in it
        if isinstance(cause, KeyboardInterrupt | _Stopped):
            number = cause.args[0] if isinstance(cause, _Stopped) else signal.SIGINT
            return _SIGNALLED + number, f"Stopped by {signal.Signals(number).name}."
    if isinstance(error, UsageError) or type(error).__name__ == "InvalidParameterError":
        return USAGE, f"Error: {error}"
    if isinstance(error, MemoryError):  # CuPy's and Arrow's are among them
        return NO_MEMORY, f"Error: Out of memory. {error}"
    if isinstance(error, gpuclassic.CudaUnavailableError):
        return NO_GPU, f"Error: {error}"
    if isinstance(error, ValueError):
        return BAD_INPUT, f"Error: {error}"
    if isinstance(error, OSError):
        return FAILED, f"Error: {error.strerror or error}"
    return None


def _abandon_stdout() -> None:
    """Python flushes it once more at exit, and would complain."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Turn what goes wrong in a command into one message and an exit code."""
    try:
        with _signals_as_exceptions(), warnings.catch_warnings():
            warnings.showwarning = _warn
            yield
    except BrokenPipeError:
        _abandon_stdout()
        raise typer.Exit(_SIGNALLED + _SIGPIPE) from None
    except (Exception, KeyboardInterrupt, _Stopped) as error:
        if (verdict := _verdict(error)) is None:
            raise
        code, message = verdict
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_stdout()
        note(message)
        raise typer.Exit(code) from None
