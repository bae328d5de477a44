import pytest

from benchmarks.contenders import OURS, SCIPY, SKLEARN
from benchmarks.datasets import Datasets
from benchmarks.tasks.density import BandwidthSearch, Density
from tests.benchmarks.test_tasks import passes


@pytest.mark.parametrize(
    ("task", "peer"),
    [
        (Density(0.5), SCIPY),
        (Density(0.5, row_by_row=True), SCIPY),
        (Density(1.5, "epanechnikov"), SKLEARN),
    ],
)
def test_the_judge_of_densities_accepts_both_libraries_and_rejects_an_error(task, peer):
    data = Datasets().blobs(400, 3, 5, queries=50)
    ours, theirs = (task.prepare(contender, data)(data) for contender in (OURS, peer))
    assert passes(task, data, ours, theirs, {"logs": ours["logs"] + 0.01}) == [True, True, False]


def test_the_judge_of_bandwidths_rejects_one_beside_the_minimum():
    task, data = BandwidthSearch(), Datasets().blobs(300, 1, 5)
    ours = task.run(OURS, data)
    beside = [{"bandwidth": ours["bandwidth"] * factor} for factor in (0.9, 1.1)]
    assert passes(task, data, ours, *beside) == [True, False, False]
