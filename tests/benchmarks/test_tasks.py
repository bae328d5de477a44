import gzip
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.comparison import Comparison, Result
from benchmarks.contenders import OURS, SKLEARN
from benchmarks.datasets import Datasets
from benchmarks.jobs import CPU_JOBS, EXTRA_JOBS, GPU_JOBS
from benchmarks.tasks.kmeans import ChooseK, DefaultKMeans, KMeansFromStart, KMeansPerIteration
from benchmarks.tasks.pca import PCA
from benchmarks.tasks.prediction import ClassifyByNeighbors, Regress
from benchmarks.tasks.search import KNearest, WithinRadius

DATA = Datasets().blobs(400, 6, 5, queries=120)


def passes(task, data, *answers):
    judge = task.judge(data)
    results = [Result("any", scores=judge(answer)) for answer in answers]
    return [Comparison("a/job", "", results=results).is_good(result) for result in results]


@pytest.mark.parametrize(
    ("task", "part", "spoil"),
    [
        (KNearest(), "indices", lambda found: found[:, [0, *range(9)]]),
        (KNearest(metric="cosine"), "indices", lambda found: np.r_[found[:-1], found[:1]]),
        (WithinRadius(2.0), "indices", lambda found: [row[1:] for row in found]),
        (WithinRadius(2.0), "indices", lambda found: [np.append(row, 0) for row in found]),
        (ClassifyByNeighbors(), "labels", lambda labels: np.roll(labels, 1)),
        (ClassifyByNeighbors(row_by_row=True), "labels", lambda labels: np.roll(labels, 1)),
        (Regress("neighbors.KNeighborsRegressor"), "values", lambda values: values + 1),
        (DefaultKMeans(5), "centres", lambda fits: [*fits[:-1], fits[-1] + 1]),
        (KMeansFromStart(5, 10), "centres", lambda centres: centres + 0.1),
        (PCA(2), "components", lambda components: components + 0.1),
        (PCA(2), "variances", lambda variances: variances * [1, 1.02]),
    ],
)
def test_a_judge_accepts_both_libraries_and_rejects_a_spoilt_answer(task, part, spoil):
    ours, theirs = task.run(OURS, DATA), task.run(SKLEARN, DATA)
    spoilt = theirs | {part: spoil(theirs[part])}
    assert passes(task, DATA, ours, theirs, spoilt) == [True, True, False]


def test_a_choice_of_k_is_judged_by_the_classes_of_the_data():
    task, data = ChooseK(most=4), Datasets().blobs(200, 6, 3, spread=6)
    answers = task.run_gpuclassic(OURS, data), task.run(SKLEARN, data), {"k": 4}
    assert passes(task, data, *answers) == [True, True, False]


def test_tied_neighbours_are_interchangeable():
    doubled = replace(DATA, X=np.r_[DATA.X, DATA.X])
    first = KNearest(1).run(SKLEARN, DATA)["indices"]
    answers = {"indices": first}, {"indices": first + len(DATA.X)}
    assert passes(KNearest(1), doubled, *answers) == [True, True]


def test_time_per_iteration_counts_the_iterations_that_ran():
    task = KMeansPerIteration(5, iterations=300)
    assert 1 < task.steps(task.run(SKLEARN, DATA)) < 300


@pytest.mark.parametrize("jobs", [CPU_JOBS + EXTRA_JOBS, GPU_JOBS], ids=["cpu", "gpu"])
def test_names_that_reports_use_as_keys_are_unique(jobs):
    names = [(job.name, peer.name) for job in jobs for peer in job.peers]
    assert len(set(names)) == len(names)


def test_fashion_is_read_from_idx_files(tmp_path, rng):
    written = {}
    for part, count in ("train", 5), ("t10k", 3):
        for kind, shape in ("images-idx3", (count, 28, 28)), ("labels-idx1", (count,)):
            array = written[part, kind] = rng.integers(256, size=shape, dtype=np.uint8)
            header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
            content = gzip.compress(header + array.tobytes())
            (tmp_path / f"{part}-{kind}-ubyte.gz").write_bytes(content)

    data = Datasets(tmp_path).fashion(queries=2)
    assert str(data) == "Fashion-MNIST, 5 × 784 float32, 2 queries"
    np.testing.assert_allclose(255 * data.X, written["train", "images-idx3"].reshape(5, -1), 1e-6)
    np.testing.assert_array_equal(data.query_labels, written["t10k", "labels-idx1"][:2])


def test_without_fashion_the_data_says_that_it_is_synthetic():
    description = str(Datasets(scale=0.05).fashion())
    assert description == "SYNTHETIC stand-in for Fashion-MNIST, 3,000 × 784 float32"
