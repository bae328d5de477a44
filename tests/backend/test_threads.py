import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gpuclassic import PCA, KMeans, NearestCentroid, NearestNeighbors
from gpuclassic._backend import threads
from gpuclassic._backend.blocks import row_blocks, tiles
from gpuclassic._backend.devices import CPU
from tests.awkward import awkward


@pytest.fixture
def five_cores(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 5)
    with ThreadPoolExecutor(4) as pool:
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        yield


@pytest.mark.usefixtures("five_cores")
@pytest.mark.parametrize(
    ("n_jobs", "expected"), [(None, 5), (-1, 5), (-2, 4), (-9, 1), (2, 2), (9, 5)]
)
def test_n_jobs_says_how_many_threads_work_at_once(n_jobs, expected):
    together = threading.Barrier(expected, timeout=60)

    def piece(_):
        together.wait()
        return threading.get_ident()

    with threads.limited_to(n_jobs):
        assert len(set(threads.run(piece, range(3 * expected)))) == expected


@pytest.mark.usefixtures("five_cores")
@pytest.mark.parametrize(
    "result",
    [
        lambda X, **jobs: KMeans(9, max_iter=5, random_state=0, **jobs).fit(X).cluster_centers_,
        lambda X, **jobs: PCA(4, **jobs).fit_transform(X),
        lambda X, **jobs: PCA(4, svd_solver="randomized", random_state=0, **jobs).fit_transform(X),
        lambda X, **jobs: NearestCentroid(**jobs).fit(X, X[:, 0] > 0).predict_proba(X),
        lambda X, **jobs: NearestNeighbors(**jobs).fit(X).kneighbors(X[:700]),
    ],
)
def test_results_have_the_same_bits_for_any_number_of_threads(result):
    X = awkward("subspace", 40_000, 64)
    for n_jobs in (2, 5):
        assert_array_equal(result(X, n_jobs=n_jobs), result(X, n_jobs=1))


@pytest.mark.usefixtures("five_cores")
def test_a_failure_stops_the_other_pieces():
    def piece(number):
        if number == 2:
            raise KeyError(number)
        while True:
            threads.checkpoint()

    with pytest.raises(KeyError):
        threads.run(piece, range(5))


def test_blas_gets_its_threads_back():
    def blas_threads():
        return {
            i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"
        }

    before = blas_threads()
    with pytest.raises(ValueError, match="NaN"):
        PCA().fit([[0], [np.nan]])
    assert blas_threads() == before


def test_threads_can_share_a_model():
    X = awkward("subspace", 9000, 100)
    search, batches = NearestNeighbors().fit(X), np.split(X[:1200], 8)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda batch: search.kneighbors(batch)[1], batches))
    assert_array_equal(np.concatenate(found), NearestNeighbors().fit(X).kneighbors(X[:1200])[1])


def inertia():
    return KMeans(9, max_iter=2, random_state=0).fit(awkward("normal", 100_000, 32)).inertia_


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_a_pool_of_its_own():
    expected, context = inertia(), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: os._exit(inertia() != expected), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


ENDLESS = {
    "kmeans": "KMeans(50, n_init=10**9).fit(X)",
    "search": "NearestNeighbors(p=1.2345).fit(X).kneighbors()",  # hours
}


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("job", ENDLESS)
def test_ctrl_c_stops_a_job_that_would_not_end(job):
    program = f"""
import os, signal, threading, numpy as np
from gpuclassic import KMeans, NearestNeighbors
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(400_000, 40))
KMeans(50, max_iter=2).fit(X[:50_000])
NearestNeighbors(p=1.2345).fit(X[:3000]).kneighbors(X[:30])
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
{ENDLESS[job]}
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == -signal.SIGINT
    assert done.stderr.endswith("KeyboardInterrupt\n")


@given(rows=st.integers(1, 10**7), row_bytes=st.integers(1, 10**5), cost=st.floats(0, 1e12))
def test_blocks_cover_the_rows_once_and_keep_to_the_budget(rows, row_bytes, cost):
    rows = min(rows, 10**10 // row_bytes)
    for blocks, limit in (
        (row_blocks(CPU, rows, row_bytes, cost), CPU.budget()),
        (tiles(CPU, rows, row_bytes), CPU.tile_bytes()),
    ):
        assert [block.start for block in blocks] + [rows] == [0] + [block.stop for block in blocks]
        assert all(0 < (block.stop - block.start) * row_bytes <= limit for block in blocks)
