import os
import sys
import time
from dataclasses import replace

import pytest

from benchmarks import machine
from benchmarks.contenders import Contender
from benchmarks.datasets import Datasets
from benchmarks.runner import run_job
from tests.benchmarks import fakes


def run(*contenders, job=None, **limits):
    limits = {"seconds": 0, "limit": 60} | limits
    return run_job(job or fakes.job(), contenders, Datasets(), **limits).results


def score(result, name):
    return next(score.value for score in result.scores if score.name == name)


def test_each_contender_has_its_own_process():
    results = run(fakes.contender("a"), fakes.contender("b"))
    assert len({os.getpid(), *(score(result, "process") for result in results)}) == 3


def test_every_kind_of_failure_is_explained_and_costs_only_its_own_result(tmp_path, monkeypatch):
    (tmp_path / "broken_peer.py").write_text("raise ImportError('needs an older NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    results = run(
        Contender("absent", "absent_peer"),
        Contender("broken", "broken_peer"),
        fakes.contender("excused").left_out("it solves another problem"),
        fakes.contender("raises", raises="no such metric"),
        fakes.contender("crashes", exits=7),
        fakes.contender("malformed", answers={}),
        fakes.contender("sound"),
    )
    assert [result.problem for result in results] == [
        "not installed",
        "failed: ImportError: needs an older NumPy",
        "left out: it solves another problem",
        "failed: ValueError: no such metric",
        "failed: exit status 7",
        "failed: KeyError('process')",
        "",
    ]


@pytest.mark.parametrize("bound", ["limit", "deadline"])
def test_a_contender_that_hangs_is_stopped(bound):
    seconds = {"limit": 1, "deadline": time.monotonic() + 1}[bound]
    (result,) = run(fakes.contender("hangs", sleeps=20), **{bound: seconds})
    assert result.problem.startswith("timed out")


def test_nothing_is_loaded_or_started_after_the_deadline():
    job = replace(fakes.job(), data=lambda datasets: pytest.fail("loaded"))
    (result,) = run(fakes.contender("late"), job=job, deadline=time.monotonic())
    assert result.problem == "not run: no time was left"


def test_data_that_cannot_be_made_fails_the_job_and_not_the_run():
    job = replace(fakes.job(), data=lambda datasets: __import__("absent_frames"))
    (result,) = run(fakes.contender("sound"), job=job)
    assert "absent_frames" in result.problem


def test_a_slow_peer_runs_a_subsample_and_its_time_is_scaled_by_the_share_it_really_had():
    (result,) = run(fakes.contender("slow").on_share(0.001))
    assert score(result, "queries") == fakes.Scripted.least_rows == 100
    assert result.seconds == pytest.approx(10 * result.timing.seconds)


def test_targets_do_not_apply_to_scaled_data():
    def target(scale):
        return run_job(fakes.job(), [], Datasets(scale=scale), seconds=0, limit=1).target_ratio

    assert (target(1), target(0.5)) == (2, None)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_peak_memory_counts_what_was_freed_again_but_not_the_inputs():
    inputs_of_64_mib = fakes.job(rows=2**22)
    (result,) = run(fakes.contender("greedy", allocates=2**25), job=inputs_of_64_mib)
    if result.timing.peak_bytes is None:
        pytest.skip("this sandbox cannot reset the peak")
    assert result.timing.peak_bytes == pytest.approx(2**25, rel=0.2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_a_job_about_memory_tells_the_model_from_the_working_space():
    job = replace(fakes.job(rows=2**20), target_memory=4)  # 16 MiB of data
    ours = fakes.contender("gpuclassic", keeps=3 * 2**24)
    comparison = run_job(job, [ours], Datasets(), seconds=0, limit=60)
    if comparison.ours.timing.peak_bytes is None:
        pytest.skip("this sandbox cannot reset the peak")
    assert comparison.memory_multiple(comparison.ours) == pytest.approx(6, rel=0.1)
    assert comparison.verdict == "missed"


def test_only_faiss_on_avx512_gets_a_core_type_and_nobody_is_held_back(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def settings(module, flags):
        monkeypatch.setattr(machine, "_processor", lambda field: flags)
        environment = machine.environment_for(module)
        return environment.get("OPENBLAS_CORETYPE"), environment.get("OMP_NUM_THREADS")

    assert settings("faiss", "avx2 avx512f") == ("SkylakeX", None)
    assert settings("faiss", "avx2") == settings("sklearn", "avx2 avx512f") == (None, None)


@pytest.mark.parametrize("missing", ["repository", "program"])
def test_the_commit_is_unknown_without_git(missing, tmp_path, monkeypatch):
    if missing == "repository":
        monkeypatch.setattr(machine, "ROOT", machine.ROOT / "tests")
    else:
        monkeypatch.setenv("PATH", str(tmp_path))
    assert machine.commit() == "unknown"
