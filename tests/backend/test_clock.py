from types import SimpleNamespace

import numba
import pytest

from gpuclassic._backend import clock, threads
from gpuclassic._backend.devices import CPU


@pytest.fixture
def now(monkeypatch):
    now = SimpleNamespace(value=0, perf_counter=lambda: now.value)
    monkeypatch.setattr(clock, "time", now)
    return now


def test_pauses_may_overlap_and_do_not_count(now):
    with clock.timed(5) as watch:
        now.value += 2
        with clock.paused():
            with clock.paused():
                now.value += 10
            now.value += 10
            clock.check()
        now.value += 1
        assert watch.seconds() == 3


def test_time_spent_in_numba_does_not_count(now):
    def slow_to_type():
        """Only its overload is called."""

    @numba.extending.overload(slow_to_type)
    def _():
        now.value += 100
        return lambda: 1

    assert CPU.target
    with clock.timed(5) as watch:
        numba.njit(lambda: slow_to_type())()
    assert (now.value >= 100, watch.seconds()) == (True, 0)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_limit_stops_every_thread_and_ends_with_its_context(n_jobs, now):
    def work(piece):
        done.append(piece)
        now.value = 10

    done = []
    with threads.limited_to(n_jobs):
        with pytest.raises(clock.OutOfTime), clock.timed(5):
            threads.run(work, range(100))
        assert 1 <= len(done) <= n_jobs
        assert threads.run(abs, range(100)) == list(range(100))
