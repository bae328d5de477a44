"""Every numeric split is the best one at its node."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic import DecisionTreeClassifier, DecisionTreeRegressor
from tests.awkward import KINDS, awkward
from tests.tree.brute_force import assert_best, assert_same_tree
from tests.tree.problems import (
    WEIGHTS,
    each_task,
    each_weighting,
    targets_for,
    tree_for,
    with_gaps,
)

LIMITS = {
    "none": {},
    "depth_and_split": {"max_depth": 4, "min_samples_split": 21},
    "leaf": {"min_samples_leaf": 7},
    "weight": {"min_weight_fraction_leaf": 0.0613},
    "drawn": {"max_features": 1, "min_samples_leaf": 2, "random_state": 0},
}


def mixture(rows, rng):
    """Distinct values, ties, two values and a constant."""
    columns = rng.normal(size=rows), rng.integers(6, size=rows), rng.random(rows) < 0.2
    return np.column_stack([*columns, np.full(rows, 3.0), rng.normal(size=rows).round(1)])


@each_task
@each_weighting
@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_within_any_limits(task, weighting, limits, gaps, rng):
    X = with_gaps(mixture(80, rng), rng, gaps)
    y, weights = targets_for(task, X, rng), WEIGHTS[weighting](rng, len(X))
    assert_best(tree_for(task, **LIMITS[limits]).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("task", ["gini5", "regression"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_on_awkward_data(kind, dtype, task, rng):
    X = awkward(kind, 150, 3, dtype)
    y = targets_for(task, X, rng)
    assert_best(tree_for(task, max_depth=5).fit(X, y), X, y)


def _heavy_value(rng, rows):
    return np.where(rng.random((rows, 4)) < 0.9, 0, rng.normal(size=(rows, 4)))


def _near_copies(rng, rows):
    """Each column is the first with a few rows changed, so their best splits almost tie."""
    X = np.repeat(rng.normal(size=(rows, 1)), 5, axis=1)
    return np.where(rng.random(X.shape) < 3 / rows, rng.normal(size=X.shape), X)


LARGE = {
    "distinct": lambda rng, rows: rng.normal(size=(rows, 4)),
    "few_values": lambda rng, rows: rng.integers([2, 3, 17, 255, 257, 1000], size=(rows, 6)),
    "heavy_value": _heavy_value,
    "near_copies": _near_copies,
    "gaps": lambda rng, rows: with_gaps(rng.normal(size=(rows, 3)).round(2), rng, [0.5, 1e-3, 0]),
}


@each_task
@each_weighting
@pytest.mark.parametrize("columns", LARGE)
@pytest.mark.parametrize(("noise", "fewest"), [(0.5, 1), (1e3, 1), (1e3, 333)])
def test_in_large_nodes(task, weighting, columns, noise, fewest, rng):
    """Under heavy noise all cuts are nearly as good, and the best is often at an end."""
    X = LARGE[columns](rng, 6000)
    y, weights = targets_for(task, X, rng, noise), WEIGHTS[weighting](rng, len(X))
    model = tree_for(task, max_depth=2, min_samples_leaf=fewest).fit(X, y, weights)
    assert_best(model, X, y, weights)


@each_task
@pytest.mark.parametrize("period", [2, 14, 100])
def test_in_a_large_node_whose_coarse_bins_all_look_alike(task, period):
    X = np.arange(7000.0)[:, None] * [1, -1]
    y = (np.arange(7000) % period < period // 2) + 0
    y[4321] = 2 if task.endswith("5") else 1 - y[4321]
    assert_best(tree_for(task, max_depth=3).fit(X, y), X, y)


@pytest.mark.parametrize("task", ["gini2", "gini5", "regression"])
@pytest.mark.parametrize(("rows", "values", "depth"), [(80, 4, None), (4000, 600, 3)])
def test_ties_go_to_the_lowest_feature_and_threshold(task, rows, values, depth, rng):
    half = rng.integers(1, values, size=(rows // 2, 2))
    X = np.tile(np.concatenate([half, -half]), 2)  # every split has a mirror image and a copy
    y = np.tile(targets_for(task, half, rng, noise=3).round(), 2)
    assert_best(tree_for(task, max_depth=depth).fit(X, y), X, y, slack=1e-13, first_of_ties=True)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@each_weighting
@pytest.mark.parametrize(("rows", "depth"), [(400, 6), (3000, 2)])
def test_among_hundreds_of_classes(criterion, weighting, rows, depth, rng):
    X = rng.normal(size=(rows, 2)).round(2)
    y, weights = (X[:, 0] * 60 + rng.integers(150, size=rows)) // 1, WEIGHTS[weighting](rng, rows)
    model = DecisionTreeClassifier(criterion=criterion, max_depth=depth).fit(X, y, weights)
    assert model.n_classes_ > 200
    assert_best(model, X, y, weights)


@each_task
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, rows: 1e-90 * rng.random(rows),
        lambda rng, rows: 1e90 * rng.random(rows),
        lambda rng, rows: 10 ** rng.uniform(-30, 30, rows),
        lambda rng, rows: rng.integers(1 << 22, size=rows),
        lambda rng, rows: rng.integers(1 << 40, size=rows),
    ],
    ids=["tiny", "huge", "scattered", "millions", "trillions"],
)
def test_with_extreme_weights(task, draw, rng):
    X = mixture(120, rng)
    y, weights = targets_for(task, X, rng), draw(rng, len(X))
    model = tree_for(task).fit(X, y, weights)
    assert_allclose(model.predict(X), y, rtol=1e-12)
    if weights.max() < 1e30 * weights.min() or task != "regression":
        assert_best(model, X, y, weights, slack=1e-8)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda y: y * 1e-90,
        lambda y: y * 1e90,
        lambda y: y + 1e9,
        lambda y: -y - 1e9,
        lambda y: np.r_[1e30, y[1:]],
        lambda y: np.exp(10 * y),
    ],
    ids=["tiny", "huge", "above", "below", "outlier", "skewed"],
)
def test_with_extreme_targets(spoil, rng):
    X = mixture(150, rng)
    y = spoil(targets_for("regression", X, rng))
    model = DecisionTreeRegressor().fit(X, y)
    assert_best(model, X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_neighbouring_floats_are_told_apart(dtype, form, device):
    kind = np.finfo(dtype)
    values = np.array([-kind.max, -1, -kind.tiny, 0, kind.tiny, 1, kind.max], dtype)
    X = np.unique([values, np.nextafter(values, dtype(0.5))])[:, None]
    y = np.arange(len(X)) % 2
    X = device.put(X) if form is np.asarray else form(X)
    assert DecisionTreeClassifier().fit(X, y).score(X, y) == 1


def test_the_two_zeros_are_one_value():
    assert DecisionTreeClassifier().fit([[0.0], [-0.0]], [0, 1]).get_n_leaves() == 1


def test_a_split_that_gains_nothing_is_made_for_the_ones_below_it():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert_array_equal(DecisionTreeClassifier().fit(X, y).predict(X), y)


@pytest.mark.parametrize("label", [0, 1])
def test_gaps_take_the_side_that_scores_best(label):
    X, y = [[1], [2], [3], [4], [5], [np.nan]], [0, 0, 1, 1, 1, label]
    model = DecisionTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.predict([[np.nan]])) == (2, label)


def test_gaps_alone_can_be_split_off():
    model = DecisionTreeClassifier().fit([[7], [7], [np.nan]], [0, 0, 1])
    assert_array_equal(model.predict([[-1e300], [1e300], [np.nan]]), [0, 0, 1])


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [1, 0, 0, 0]])
def test_gaps_that_the_fit_never_saw_go_to_the_larger_child(y):
    assert DecisionTreeClassifier().fit([[1], [2], [3], [4]], y).predict([[np.nan]]) == 0


@each_task
@each_weighting
@pytest.mark.parametrize(
    ("signs", "limits"),
    [("both", "none"), ("both", "weight"), ("both", "drawn"), ("plus", "leaf"), ("minus", "leaf")],
)
def test_sparse_data_gives_the_tree_of_dense_data(task, weighting, limits, signs, rng):
    X = rng.normal(size=(90, 8)).round(1) * (
        rng.random((90, 8)) < [0.5, 0.3, 1, 1, 0, 0.05, 1, 0.4]
    )
    X[:, 1], X[:, 2], X[:, 3], X[:, 7] = abs(X[:, 1]), X[:, 2] + 0.05, X[:, 3] + 9, -abs(X[:, 7])
    X[:, 6] -= 9
    X = {"both": X, "plus": abs(X), "minus": -abs(X)}[signs]
    y, weights = targets_for(task, X, rng), WEIGHTS[weighting](rng, len(X))
    sparse = scipy.sparse.csr_array(X)
    sparse.data[::9] = 0  # stored, but zero
    dense, model = (
        tree_for(task, **LIMITS[limits]).fit(own, y, weights) for own in (sparse.toarray(), sparse)
    )
    assert_same_tree(model, dense)
    assert_array_equal(model.apply(scipy.sparse.csc_matrix(X)), dense.apply(X))


@pytest.mark.parametrize(
    "X",
    [np.zeros((4, 2)), np.full((4, 2), np.nan), scipy.sparse.csr_array((4, 2))],
    ids=["constant", "gaps", "empty"],
)
def test_data_that_cannot_be_split_gives_one_leaf(X):
    model = DecisionTreeClassifier(max_features=1).fit(X, [0, 1, 1, 1])
    assert_array_equal(model.predict_proba(X), [[0.25, 0.75]] * 4)
    assert_array_equal(model.feature_importances_, [0, 0])
    assert_array_equal(model.decision_path(X).toarray(), [[1]] * 4)
