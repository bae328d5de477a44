"""A GPU is idle while the host waits or makes calls, so neither may grow with the data."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.base import clone

from gpuclassic import (
    PCA,
    SVC,
    AdaBoostClassifier,
    BaggingClassifier,
    KNeighborsClassifier,
    NearestCentroid,
    NearestNeighbors,
    RandomForestClassifier,
    VotingClassifier,
)
from gpuclassic._algorithms import kmeans, neighbors
from gpuclassic._algorithms.seeding import kmeans_plusplus
from gpuclassic._backend.devices import Cuda
from tests.stand_in_gpu.arrays import counting

ROWS = (4_000, 16_000, 64_000)


def data(card, rows, columns=64):
    """On a grid, since an exact sum takes more limbs, and calls, to hold smaller values."""
    values = np.random.default_rng(rows).normal(size=(rows, columns))
    return card.put((4 * values).round().astype(np.float32))


def cost(action, *arguments):
    with counting() as counts:
        action(*arguments)
    return counts.totals()


def increments(costs):
    return [{kind: b[kind] - a[kind] for kind in a} for a, b in pairwise(costs)]


def step_costs(card, run):
    """The cost of each stretch between two reports of progress."""
    so_far = []
    with card.active(), counting() as counts:
        run(lambda *_: so_far.append(counts.totals()))
    return increments(so_far)


def assert_constant(costs, calls, waits):
    """All the costs are equal, with at most so many calls, launches included, and waits."""
    assert len(costs) > 1
    assert all(other == costs[0] for other in costs), "the cost is not constant"
    assert 0 < costs[0]["calls"] + costs[0]["launches"] <= calls, "too many calls"
    assert costs[0]["waits"] <= waits, "too many waits"


def iteration_costs(card, rows, k):
    X = data(card, rows)
    return step_costs(card, lambda report: kmeans.Lloyd(X, None, 0).run(X[:k], 3, report, ""))


def test_a_kmeans_iteration_waits_once(card):
    costs = [*iteration_costs(card, 2_000, 8), *iteration_costs(card, 32_000, 128)]
    assert_constant(costs, calls=35, waits=1)


def test_a_kmeans_iteration_with_bounds_waits_twice(card, monkeypatch):
    monkeypatch.setattr(Cuda, "call_cost", 0)  # as on large data, where bounds repay their calls
    costs = [*iteration_costs(card, 2_000, 8), *iteration_costs(card, 32_000, 128)]
    assert_constant(costs, calls=45, waits=2)


def seeding_costs(card, rows, k):
    X, weights = data(card, rows), card.put(np.ones(rows))
    generator = np.random.RandomState(0)
    return step_costs(card, lambda report: kmeans_plusplus(X, weights, k, generator, report))


@pytest.mark.parametrize(
    ("rows", "waits"), [((500, 5_000), 0), ((8_000, 64_000), 1)], ids=["all rows", "a pool"]
)
def test_a_seeding_step_waits_only_to_check_its_pool(rows, waits, card):
    costs = [*seeding_costs(card, rows[0], 5), *seeding_costs(card, rows[1], 60)]
    assert_constant(costs, calls=30, waits=waits)


def query_cost(card, rows, columns, queries=64):
    search = NearestNeighbors(n_neighbors=10).fit(data(card, rows, columns))
    search.kneighbors(data(card, 1, columns))  # the first query builds a tree or a screen
    return cost(search.kneighbors, data(card, queries, columns))


@pytest.mark.parametrize("columns", [16, 32], ids=["direct", "product"])
def test_each_doubling_of_the_references_costs_one_panel(columns, card, monkeypatch):
    monkeypatch.setattr(Cuda, "call_cost", 0)  # as with many queries, where panels only double
    costs = [query_cost(card, rows, columns) for rows in (4_096, 8_192, 16_384, 32_768)]
    assert_constant(increments(costs), calls=20, waits=1)


def test_a_search_costs_the_same_for_any_number_of_queries(card, monkeypatch):
    monkeypatch.setattr(Cuda, "call_cost", 0)
    assert_constant([query_cost(card, 4_096, 32, count) for count in (20, 2_000)], 150, 8)


def test_one_query_is_never_left_to_settle_most_of_the_references(card, monkeypatch):
    offered, keep_best = [], neighbors.keep_best
    monkeypatch.setattr(
        neighbors, "keep_best", lambda *given: offered.append(given[0].size) or keep_best(*given)
    )
    query_cost(card, 64_000, 32, queries=1)
    assert 0 < max(offered) < 5_000


def test_a_tree_search_waits_only_to_check_its_input(card):
    assert_constant([query_cost(card, rows, 3, rows // 4) for rows in ROWS], calls=25, waits=1)


def pca_costs(card):
    return [cost(PCA(5).fit, data(card, rows)) for rows in (30_000, 120_000)]


def test_a_pca_fit_costs_the_same_for_any_number_of_rows(card):
    assert_constant(pca_costs(card), calls=70, waits=8)


def centroid_costs(card):
    fits, predictions = [], []
    for rows, classes in zip(ROWS, (2, 10, 50), strict=True):
        model, X, y = NearestCentroid(), data(card, rows), card.put(np.arange(rows) % classes)
        fits.append(cost(model.fit, X, y))
        predictions.append(cost(model.predict, X))
    return fits, predictions


def test_nearest_centroid_costs_the_same_for_any_number_of_rows_and_classes(card):
    fits, predictions = centroid_costs(card)
    assert_constant(fits, calls=60, waits=4)
    assert_constant(predictions, calls=40, waits=3)


def test_a_loop_over_small_blocks_is_caught(card, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "1")
    with pytest.raises(AssertionError, match="not constant"):
        assert_constant(centroid_costs(card)[1], calls=10_000, waits=10_000)


def test_a_planted_wait_is_caught(card, monkeypatch):
    def checked_sums(rows, weights, labels, *rest):
        assert labels.min() >= 0
        return group_sums(rows, weights, labels, *rest)

    group_sums = kmeans.group_sums
    monkeypatch.setattr(kmeans, "group_sums", checked_sums)
    with pytest.raises(AssertionError, match="too many waits"):
        assert_constant(iteration_costs(card, 2_000, 8), calls=35, waits=1)


def classes_of(card, rows, columns=16):
    X = np.random.default_rng(0).normal(size=(rows, columns)).astype(np.float32)
    return card.put(X), card.put(np.random.default_rng(1).integers(2, size=rows))


def forest_cost(card, rows, trees, depth):
    forest = RandomForestClassifier(trees, max_depth=depth, random_state=0)
    return cost(forest.fit, *classes_of(card, rows))


@pytest.mark.parametrize("is_screened", [False, True], ids=["sorted", "screened"])
def test_a_forest_costs_the_same_for_any_number_of_trees_and_rows(is_screened, card, monkeypatch):
    if is_screened:
        monkeypatch.setattr(Cuda, "call_cost", 0)
    costs = [forest_cost(card, rows, trees, 1) for rows, trees in ((2_000, 3), (20_000, 40))]
    assert_constant(costs, calls=800, waits=40)


def test_each_level_of_a_forest_costs_a_bounded_number_of_calls(card, monkeypatch):
    monkeypatch.setattr(Cuda, "call_cost", 0)
    for step in increments([forest_cost(card, 8_000, 20, depth) for depth in (1, 2, 3, 4)]):
        assert 0 < step["calls"] + step["launches"] <= 600
        assert step["waits"] <= 25


def test_each_round_of_boosting_costs_the_same_and_sorts_nothing(card):
    costs = []
    for rounds in (1, 2, 3):
        with counting() as counts:
            AdaBoostClassifier(n_estimators=rounds).fit(*classes_of(card, 5_000))
        costs.append(counts.totals() | {"sorts": counts.calls["sort"]})
    assert_constant(increments(costs), calls=500, waits=40)
    assert costs[0]["sorts"] == costs[-1]["sorts"] > 0


def test_a_forest_predicts_in_two_launches(card):
    costs = []
    for rows, trees in ((500, 2), (20_000, 30)):
        X, y = classes_of(card, rows)
        forest = RandomForestClassifier(trees, max_depth=6).fit(X, y)
        forest.predict(X)  # the trees go over once
        costs.append(cost(forest.predict, X))
    assert_constant(costs, calls=20, waits=1)
    assert costs[0]["launches"] == 2


@pytest.mark.parametrize(
    "ensemble",
    [
        BaggingClassifier(max_features=0.5, n_estimators=3, oob_score=True),
        BaggingClassifier(KNeighborsClassifier(), n_estimators=3),
        AdaBoostClassifier(RandomForestClassifier(2, max_depth=2), n_estimators=3),
        VotingClassifier(
            [
                ("knn", KNeighborsClassifier()),
                ("centroid", NearestCentroid()),
                ("boosted", AdaBoostClassifier(n_estimators=2)),
                ("bagged", BaggingClassifier(n_estimators=2)),
            ]
        ),
    ],
    ids=["bagged trees", "bagged k-NN", "boosted forests", "voting"],
)
@pytest.mark.parametrize("wrap", [np.asarray, np.ndarray.tolist], ids=["array", "list"])
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_an_ensemble_moves_its_data_once(ensemble, wrap, cupy, monkeypatch, rng):
    def put(device, array, dtype=None):
        uploads.append(isinstance(array, np.ndarray) and array.shape == X.shape)
        return real_put(device, array, dtype)

    X, uploads, real_put = rng.normal(size=(301, 7)), [], Cuda.put
    monkeypatch.setattr(Cuda, "put", put)
    ensemble = clone(ensemble).set_params(device="cuda:1").fit(wrap(X), X[:, 0] * X[:, 1] > 0)
    assert (ensemble.device_, sum(uploads)) == ("cuda:1", 1)
    assert isinstance(ensemble.predict(wrap(X)), np.ndarray)
    assert sum(uploads) == 2


def test_a_step_of_an_svm_is_one_launch_for_all_its_pairs(card):
    for rows, classes in ((4_000, 2), (8_000, 8)):
        labels = card.put(np.arange(rows) % classes)
        with counting() as counts:
            SVC().fit(data(card, rows, 8), labels)
        assert list(counts.launches) == ["smo()"]
        assert 2 < (steps := counts.launches.total()) < 20
        assert counts.waits.total() <= 10 + 6 * steps
        assert counts.calls.total() <= 150 + 200 * steps
