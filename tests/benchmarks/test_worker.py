import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import worker
from benchmarks.datasets import Datasets
from tests.benchmarks import fakes

DATA = Datasets().normal(10, 4, queries=1000)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when it is told to."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(worker, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


@dataclass(frozen=True)
class Calling(fakes.Scripted):
    work: object
    divisor: int = 1

    def run(self, contender, data):
        return self.work(data) or {}

    def steps(self, answer):
        return self.divisor


def test_the_fastest_run_after_the_warm_up_is_divided_by_its_steps(clock):
    durations = [1, 8, 4, 6, 2]

    def work(data):
        clock.now += durations.pop(0)

    timing, _ = worker.measure(Calling(work, divisor=2), fakes.contender("a"), DATA, seconds=15)
    assert (timing.seconds, timing.runs) == (2, 3)


@pytest.mark.parametrize(("compiles", "expected"), [(True, [1000, 1000]), (False, [100, 1000])])
def test_a_library_that_compiles_is_warmed_up_on_the_whole_job(compiles, expected):
    sizes = []
    contender = replace(fakes.contender("a"), compiles=compiles)
    worker.measure(Calling(lambda data: sizes.append(len(data.queries))), contender, DATA, 0)
    assert sizes == expected


def test_what_comes_before_and_after_the_work_is_done_once_and_not_timed(clock):
    def spend(seconds):
        clock.now += seconds

    class Staged(fakes.Scripted):
        def prepare(self, contender, data):
            spend(100)
            return lambda data: spend(2)

        def conclude(self, contender, data, answer):
            spend(1000)
            return {"concluded": True}

    timing, answer = worker.measure(Staged(), fakes.contender("a"), DATA, seconds=3)
    assert (timing.seconds, clock.now, answer) == (2, 1106, {"concluded": True})


def test_gpu_time_includes_queued_work_and_excludes_transfers(clock, monkeypatch):
    queue = []

    def put(array):
        clock.now += 100
        return SimpleNamespace(on_device=array)

    def get(array):
        clock.now += 100
        return array.on_device

    def wait():
        clock.now += sum(queue)
        queue.clear()

    def work(data):
        queue.append(3)
        return {"rows": SimpleNamespace(on_device=data.X.on_device)}

    cuda = SimpleNamespace(runtime=SimpleNamespace(deviceSynchronize=wait))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(asarray=put, asnumpy=get, cuda=cuda))
    contender = replace(fakes.contender("a"), arrays="cupy", compiles=True)
    timing, answer = worker.measure(Calling(work), contender, DATA, 0)
    assert (timing.seconds, timing.peak_bytes) == (3, None)
    np.testing.assert_array_equal(answer["rows"], DATA.X)
