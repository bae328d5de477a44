"""The limits on gains and leaves, against scikit-learn on data without ties."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from gpuclassic import DecisionTreeClassifier
from tests.tree.brute_force import assert_contents, assert_same_tree
from tests.tree.problems import each_task, targets_for, tree_for, with_gaps


def problem(task, rng):
    """Distinct weights, and leaves too large to be cut in the same way by two features."""
    X = rng.normal(size=(400, 3)).astype(np.float32)
    return X, targets_for(task, X, rng, noise=2), rng.uniform(0.5, 2, 400)


def twins(task, **parameters):
    ours = tree_for(task, min_samples_leaf=12, **parameters)
    theirs = getattr(sklearn.tree, type(ours).__name__)
    return ours, theirs(criterion=ours.criterion, min_samples_leaf=12, **parameters)


@each_task
@pytest.mark.parametrize(
    "limits",
    [
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 7},
        {"max_leaf_nodes": 15},
        {"max_leaf_nodes": 9, "max_depth": 4},
        {"max_leaf_nodes": 10**6},
        {"min_impurity_decrease": 0.004},
        {"min_impurity_decrease": 0.03},
        {"min_impurity_decrease": 1e3},
        {"ccp_alpha": 0.006},
        {"ccp_alpha": 0.04},
        {"ccp_alpha": 1e3},
        {"max_leaf_nodes": 12, "min_impurity_decrease": 0.003, "ccp_alpha": 0.005},
    ],
    ids=str,
)
def test_the_pruned_tree_is_that_of_scikit_learn(task, limits, rng):
    X, y, weights = problem(task, rng)
    ours, theirs = (model.fit(X, y, weights) for model in twins(task, **limits))
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    assert_allclose(
        ours.tree_.value[ours.apply(X)], theirs.tree_.value[theirs.apply(X)], atol=1e-12
    )
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-10)
    assert_contents(ours, X, y, weights)


@each_task
def test_the_pruning_path_is_that_of_scikit_learn(task, rng):
    data = problem(task, rng)
    ours, theirs = (m.cost_complexity_pruning_path(*data) for m in twins(task, ccp_alpha=0.1))
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    assert_allclose(ours.impurities, theirs.impurities, atol=1e-12)


@pytest.mark.parametrize("task", ["gini5", "regression"])
def test_each_alpha_of_the_path_gives_its_impurity_despite_ties_gaps_and_categories(task, rng):
    X = with_gaps(rng.integers(5, size=(70, 3)), rng)
    y = targets_for(task, X, rng).round()
    model = tree_for(task, categorical_features=[0, 1])
    path = model.cost_complexity_pruning_path(X, y)
    assert (np.diff(path.ccp_alphas) >= 0).all()
    for alpha in path.ccp_alphas:
        tree = model.set_params(ccp_alpha=alpha).fit(X, y).tree_
        cost = (tree.impurity * tree.n_node_samples)[tree.feature < 0].sum() / len(X)
        assert cost == pytest.approx(path.impurities[path.ccp_alphas <= alpha + 1e-13][-1])
        assert_contents(model, X, y)
    assert tree.node_count == 1


def test_a_poor_split_is_kept_for_the_good_ones_below_it_only_by_cost_complexity():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier(ccp_alpha=0.1).fit(X, y).get_n_leaves() == 4
    assert DecisionTreeClassifier(min_impurity_decrease=0.1).fit(X, y).get_n_leaves() == 1


def test_a_gain_equal_to_the_least_is_enough():
    model = DecisionTreeClassifier(min_impurity_decrease=1 / 3)
    assert model.fit(*load_iris(return_X_y=True)).get_n_leaves() == 2


@pytest.mark.parametrize("seed", range(8))
def test_pruned_leaves_keep_exact_ties_between_classes(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(4, size=(294, 2)), rng.permutation(294) % 3
    pruned = DecisionTreeClassifier(ccp_alpha=1).fit(X, y)
    assert_same_tree(pruned, DecisionTreeClassifier(min_samples_split=999).fit(X, y))
    assert_array_equal(DecisionTreeClassifier().fit(X, y).tree_.value[0], [[1 / 3] * 3])
    assert not pruned.predict(X).any()


def test_the_path_of_a_single_leaf():
    path = DecisionTreeClassifier().cost_complexity_pruning_path([[0], [0]], [0, 1])
    assert (path.ccp_alphas.tolist(), path.impurities.tolist()) == ([0], [0.5])
