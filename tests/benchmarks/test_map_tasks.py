import pytest
from sklearn.manifold import trustworthiness

from benchmarks.contenders import OURS
from benchmarks.datasets import Datasets
from benchmarks.tasks.maps import Map, Place
from tests.benchmarks.test_tasks import passes


@pytest.mark.parametrize(("task", "rows"), [(Map(), "X"), (Place(), "queries")])
def test_the_judge_of_maps_is_scikit_learns_and_rejects_a_blurred_map(task, rows, rng):
    data = Datasets().blobs(300, 8, 5, queries=200, spread=2)
    ours = task.run(OURS, data)
    wanted = trustworthiness(getattr(data, rows), ours["positions"], n_neighbors=15)
    assert task.judge(data)(ours)[0].value == pytest.approx(wanted, abs=1e-5)
    blurred = {"positions": rng.normal(ours["positions"])}
    assert passes(task, data, ours, blurred) == [True, False]
