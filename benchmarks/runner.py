"""Runs a job's contenders one after another and judges their answers. No failure escapes."""

import functools
import importlib.util
import math
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import machine
from benchmarks.comparison import Comparison, Result
from benchmarks.contenders import Contender
from benchmarks.datasets import Data, Datasets
from benchmarks.jobs import Job
from benchmarks.tasks.base import Answer, Task
from benchmarks.worker import Timing


class _NoResultError(Exception):
    """A contender has no result, for the reason in the message."""


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, _NoResultError) else f"failed: {error!r}"


def _measure_apart(
    task: Task, contender: Contender, data: Data, seconds: float, limit: float
) -> tuple[Timing, Answer]:
    """Libraries' thread pools slow each other, and a crash or a hang must cost only one result."""
    if contender.excuse:
        raise _NoResultError(f"left out: {contender.excuse}")
    if importlib.util.find_spec(contender.module) is None:
        raise _NoResultError("not installed")
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        exchange = Path(folder, "exchange.pickle")
        with exchange.open("wb") as file:
            pickle.dump((task, contender, data, seconds), file, protocol=5)
        worker = machine.execute(
            *(sys.executable, "-m", "benchmarks.worker", str(exchange)),
            limit=limit,
            environment=machine.environment_for(contender.module),
        )
        if worker.problem:
            print(worker.output[-2000:], file=sys.stderr)
            raise _NoResultError(worker.problem)
        return pickle.loads(exchange.read_bytes())


def run_job(
    job: Job,
    contenders: Sequence[Contender],
    datasets: Datasets,
    *,
    seconds: float,
    limit: float,
    deadline: float = math.inf,
    on_result: Callable[[Comparison], None] = lambda comparison: None,
) -> Comparison:
    """Each contender has ``limit`` seconds, and none runs past the monotonic ``deadline``."""
    load = functools.cache(lambda: job.data(datasets))
    judge = functools.cache(lambda share: job.task.judge(job.task.portion(load(), share)[1]))
    targets = (job.target_ratio, job.target_ms, job.target_memory) if datasets.scale == 1 else ()
    comparison = Comparison(job.name, repr(job.task), *targets)
    for contender in contenders:
        try:
            if time.monotonic() >= deadline:
                raise _NoResultError("not run: no time was left")
            comparison.description = f"{job.task!r} on {load()}"
            if job.target_memory is not None:
                comparison.data_bytes = load().X.nbytes
            task, data, share = job.task.portion(load(), contender.share)
            allowed = min(limit, deadline - time.monotonic())
            timing, answer = _measure_apart(task, contender, data, seconds, allowed)
            result = Result(contender.name, timing, share, judge(contender.share)(answer))
        except Exception as error:
            result = Result(contender.name, problem=_explain(error))
        comparison.results.append(result)
        on_result(comparison)
    return comparison
