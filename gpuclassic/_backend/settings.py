"""The environment's settings. They are read once for each call, and hold for all its threads."""

import contextlib
import contextvars
import os
import re
from collections.abc import Iterator
from typing import NamedTuple


class Settings(NamedTuple):
    kernels: bool
    block_bytes: int | None


_held: contextvars.ContextVar[Settings | None] = contextvars.ContextVar("held", default=None)
_kernels: contextvars.ContextVar[bool | None] = contextvars.ContextVar("kernels", default=None)


def _read() -> Settings:
    kernels = os.environ.get("GPUCLASSIC_KERNELS") or "1"
    if kernels not in ("0", "1"):
        raise ValueError(f"GPUCLASSIC_KERNELS must be 0 or 1, not {kernels!r}")
    size = os.environ.get("GPUCLASSIC_BLOCK_MIB")
    if size and not (re.fullmatch(r"[0-9]*\.?[0-9]+", size) and float(size)):
        raise ValueError(f"GPUCLASSIC_BLOCK_MIB must be a positive number, not {size!r}")
    return Settings(kernels == "1", max(int(float(size) * 2**20), 1) if size else None)


def current() -> Settings:
    found, kernels = _held.get() or _read(), _kernels.get()
    return found if kernels is None else Settings(kernels, found.block_bytes)


@contextlib.contextmanager
def held() -> Iterator[None]:
    token = _held.set(_held.get() or _read())
    try:
        yield
    finally:
        _held.reset(token)


@contextlib.contextmanager
def using_kernels(wanted: bool) -> Iterator[None]:
    """Override GPUCLASSIC_KERNELS in this thread and in the work that it shares out."""
    token = _kernels.set(wanted)
    try:
        yield
    finally:
        _kernels.reset(token)
