"""Times one contender. The runner starts this in a process of its own."""

import contextlib
import ctypes
import gc
import importlib
import pickle
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Task

#: Enough of the job to load libraries and start thread pools.
_WARM_UP_SHARE = 0.02


@dataclass(frozen=True)
class Timing:
    #: The fastest run, since interference only ever adds time.
    seconds: float
    runs: int
    #: The most host memory held beyond the inputs and the warm library, where that can be told.
    peak_bytes: int | None
    #: How much of that the answer still held afterwards.
    kept_bytes: int | None = None


class _Gpu(NamedTuple):
    put: Callable[[Any], Any]
    get: Callable[[Any], Any]
    wait: Callable[[], None]


def _gpu(arrays: str) -> _Gpu:
    xp = importlib.import_module(arrays)
    if arrays == "cupy":
        return _Gpu(xp.asarray, xp.asnumpy, xp.cuda.runtime.deviceSynchronize)
    return _Gpu(
        lambda array: xp.tensor(array, device="cuda"),
        lambda array: xp.as_tensor(array).cpu().numpy(),
        xp.cuda.synchronize,
    )


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _reset_resident_peak() -> int | None:
    """Forget the peak so far, and return what is resident now. Only Linux can."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError, IndexError):
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)  # or what the warm-up freed is reused unseen
            Path("/proc/self/clear_refs").write_text("5")
            return _resident_peak()
    return None


def measure(task: Task, contender: Contender, data: Data, seconds: float) -> tuple[Timing, Answer]:
    """Warm up, then repeat the task until ``seconds`` have been spent on it."""
    importlib.import_module(contender.module)
    gpu = None if contender.arrays == "numpy" else _gpu(contender.arrays)
    if gpu:
        data = replace(data, X=gpu.put(data.X), y=gpu.put(data.y), queries=gpu.put(data.queries))
    run = task.prepare(contender, data)

    def timed(data: Data) -> tuple[float, Answer]:
        start = time.perf_counter()
        answer = run(data)
        if gpu:
            gpu.wait()
        return time.perf_counter() - start, answer

    share = task.compiling_share if contender.compiles else _WARM_UP_SHARE
    timed(data if share == 1 else task.subsample(data, share)[0])
    resident = None if gpu else _reset_resident_peak()
    fastest, answer = timed(data)
    peak = kept = None
    if resident is not None:
        peak = _resident_peak() - resident
        kept = max((_reset_resident_peak() or 0) - resident, 0)
    spent, runs = fastest, 1
    while spent < seconds:
        elapsed = timed(data)[0]
        fastest, spent, runs = min(fastest, elapsed), spent + elapsed, runs + 1

    answer = task.conclude(contender, data, answer)
    if gpu:
        answer = {name: gpu.get(value) for name, value in answer.items()}
    return Timing(fastest / task.steps(answer), runs, peak, kept), answer


if __name__ == "__main__":
    # By its importable name, so that the runner can unpickle the Timing.
    from benchmarks import worker

    exchange = Path(sys.argv[1])
    with exchange.open("rb") as file:
        request = pickle.load(file)
    exchange.write_bytes(pickle.dumps(worker.measure(*request)))
