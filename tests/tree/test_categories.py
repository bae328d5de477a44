"""Categories are split by subset."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from gpuclassic import DecisionTreeClassifier
from tests.tree.brute_force import assert_best, assert_contents
from tests.tree.problems import (
    TASKS,
    WEIGHTS,
    each_task,
    each_weighting,
    targets_for,
    tree_for,
    with_gaps,
)


def survey(task, counts, rng, rows=200, gaps=0.0):
    """A column of unevenly frequent categories for each count, and then one of numbers."""
    codes = [rng.choice(count, rows, p=rng.dirichlet([3] * count)) for count in counts]
    X = np.column_stack([*codes, rng.normal(size=rows)])
    y = targets_for(task, X, rng)
    for j, count in enumerate(counts):
        X[:, j] = (rng.permutation(count) * 2.5 - 4)[codes[j]]
    return with_gaps(X, rng, gaps), y


@each_task
@each_weighting
@pytest.mark.parametrize(
    "limits",
    [{}, {"min_samples_leaf": 23}, {"min_weight_fraction_leaf": 0.113}, {"max_features": 1}],
    ids=["none", "leaf", "weight", "drawn"],
)
@pytest.mark.parametrize(("counts", "gaps"), [((8, 2, 5), 0), ((7, 1, 3), 0.15)])
def test_no_subset_of_eight_categories_is_better(task, weighting, limits, counts, gaps, rng):
    X, y = survey(task, counts, rng, gaps=gaps)
    weights = WEIGHTS[weighting](rng, len(X))
    model = tree_for(task, categorical_features=[0, 1, 2], max_depth=4, random_state=0, **limits)
    assert_best(model.fit(X, y, weights), X, y, weights)
    assert np.isnan(model.tree_.threshold).any()


@pytest.mark.parametrize("task", [task for task, (_, classes) in TASKS.items() if classes <= 2])
@each_weighting
def test_nor_one_of_more_for_two_classes_or_a_number(task, weighting, rng):
    X, y = survey(task, (13, 10), rng, rows=3000, gaps=0.1)
    weights = WEIGHTS[weighting](rng, len(X))
    model = tree_for(task, categorical_features=[0, 1], max_depth=3).fit(X, y, weights)
    assert_best(model, X, y, weights)


@pytest.mark.parametrize("task", ["gini5", "entropy5"])
def test_many_categories_of_many_classes_come_close_to_the_best_subset(task, rng):
    X, y = survey(task, (13, 11), rng, rows=2000)
    model = tree_for(task, categorical_features=[0, 1], max_depth=3).fit(X, y)
    assert_best(model, X, y, slack=0.005)


@pytest.mark.parametrize("classes", [2, 3, 40])
def test_hundreds_of_categories_take_one_leaf_for_each_class(classes, device, rng):
    X = rng.permutation(np.arange(900) % 300)[:, None]
    y = (rng.permutation(300) % classes)[X[:, 0]]
    model = DecisionTreeClassifier(categorical_features=[0], criterion="entropy")
    assert model.fit(device.put(X), y).get_n_leaves() == classes
    assert_contents(model, X, y)


@pytest.mark.parametrize("count", [4, 200])
@pytest.mark.parametrize("label", [0, 1])
def test_an_unseen_category_goes_with_the_gaps(count, label):
    X, y = np.r_[np.arange(count), np.nan][:, None], np.r_[np.arange(count) % 2, label]
    model = DecisionTreeClassifier(categorical_features=[True]).fit(X, y)
    assert_array_equal(model.predict([[-1], [0.5], [count], [1e30], [np.nan]]), [label] * 5)


@pytest.mark.parametrize("label", [0, 1])
def test_without_gaps_it_goes_to_the_larger_child(label):
    model = DecisionTreeClassifier().fit([["a"], ["b"], ["c"]], [label, 1 - label, label])
    assert_array_equal(model.predict([["z"], [None]]), [label, label])


def test_the_categories_that_go_left_are_named():
    X = [["ash"], ["elm"], ["oak"], ["yew"], ["fir"]]
    tree = DecisionTreeClassifier().fit(X, [0, 1, 0, 1, 0]).tree_
    assert tree.left_categories(0) == ["ash", "fir", "oak"]
    assert tree.left_categories(1) == []


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ([2], "has 2, which is neither"),
        ([-1], "has -1, which is neither"),
        ([0.5], "has 0.5, which is neither"),
        (["age"], "has 'age', which is neither"),
        ([True], r"mask of shape \(1,\)"),
        ("all", "'categorical_features' parameter"),
    ],
)
def test_a_bad_declaration_is_named(declared, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(categorical_features=declared).fit([[0, 1], [1, 0]], [0, 1])


def test_sparse_categories_are_refused():
    with pytest.raises(ValueError, match="Sparse input cannot have categorical"):
        DecisionTreeClassifier(categorical_features=[0]).fit(scipy.sparse.eye_array(2), [0, 1])
