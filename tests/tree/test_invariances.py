"""Changes to the data that must not change the tree."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.tree.brute_force import assert_same_tree
from tests.tree.problems import TASKS, WEIGHTS, targets_for, tree_for, with_gaps


@st.composite
def problems(draw):
    """A model, data that is full of ties, and a generator."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    task, rows = draw(st.sampled_from(list(TASKS))), draw(st.integers(2, 150))
    X = rng.integers(-3, draw(st.sampled_from([0, 4, 50])), size=(rows, draw(st.integers(1, 4))))
    X = with_gaps(X, rng, draw(st.sampled_from([0, 0.3])))
    model = tree_for(
        task,
        max_depth=6,
        max_features=draw(st.sampled_from([None, 1])),
        categorical_features=draw(st.sampled_from([None, [0]])),
        random_state=0,
    )
    return model, X, targets_for(task, X, rng), rng


def refitted(model, *data):
    return type(model)(**model.get_params()).fit(*data)


@given(problems(), st.sampled_from(list(WEIGHTS)))
def test_the_order_of_the_rows(problem, weighting):
    model, X, y, rng = problem
    weights, order = WEIGHTS[weighting](rng, len(X)), rng.permutation(len(X))
    if weights is not None:
        weights[0] = 1
    shuffled = refitted(model, X[order], y[order], None if weights is None else weights[order])
    assert_same_tree(model.fit(X, y, weights), shuffled)


@given(problems(), st.sampled_from([np.exp, np.cbrt, lambda X: X * 1e-200, lambda X: X + 1e15]))
def test_a_rising_function_of_each_column(problem, function):
    model, X, y, _ = problem
    other = refitted(model, function(X), y)
    assert_array_equal(model.fit(X, y).tree_.feature, other.tree_.feature)
    assert_array_equal(model.apply(X), other.apply(function(X)))


@given(problems())
def test_whole_weights_in_place_of_repeated_rows(problem):
    model, X, y, rng = problem
    y, counts = y.round(), rng.integers(4, size=len(X))
    counts[np.unique(y, return_index=True)[1]] += 1  # so that both fits see every class
    repeated = refitted(model, X.repeat(counts, axis=0), y.repeat(counts))
    model.fit(X, y, counts)
    for name in ["feature", "threshold", "weighted_n_node_samples"]:
        assert_array_equal(getattr(model.tree_, name), getattr(repeated.tree_, name))
    assert_allclose(model.tree_.impurity, repeated.tree_.impurity, atol=1e-12)
    assert_array_equal(model.apply(X[counts > 0]), repeated.apply(X[counts > 0]))


@given(problems(), st.sampled_from([2.0**-200, 0.25, 2.0**200]))
def test_the_unit_of_the_weights(problem, unit):
    model, X, y, rng = problem
    weights = rng.random(len(X))
    names = ["feature", "threshold", "impurity", "value"]
    assert_same_tree(model.fit(X, y, weights), refitted(model, X, y, weights * unit), names)
