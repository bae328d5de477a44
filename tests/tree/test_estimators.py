"""Single trees as users meet them."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from gpuclassic import DecisionTreeClassifier, DecisionTreeRegressor
from tests.tree.brute_force import assert_same_tree
from tests.tree.problems import chain, each_task, targets_for, tree_for, with_gaps

X, y = load_iris(return_X_y=True)


def test_the_iris_tree():
    model = DecisionTreeClassifier().fit(X, y)
    tree = model.tree_
    assert (tree.node_count, model.get_depth(), model.get_n_leaves()) == (17, 5, 9)
    assert (tree.feature[0], tree.threshold[0]) == (2, 2.45)
    assert tree.impurity[0] == pytest.approx(2 / 3)
    assert_array_equal(tree.value[0, 0] * tree.weighted_n_node_samples[0], [50, 50, 50])


@each_task
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(
    "limits",
    [
        {"min_samples_leaf": 15},
        {"min_samples_leaf": 0.051, "min_samples_split": 0.151},
        {"min_weight_fraction_leaf": 0.04, "max_depth": 4},
    ],
    ids=str,
)
def test_without_ties_the_arrays_and_answers_are_those_of_scikit_learn(task, gaps, limits, rng):
    X = rng.normal(size=(500, 3)).astype(np.float32)
    y, weights = targets_for(task, X, rng, noise=3), rng.uniform(0.5, 2, 500)
    X = with_gaps(X, rng, gaps)
    ours = tree_for(task, **limits).fit(X, y, weights)
    theirs = getattr(sklearn.tree, type(ours).__name__)(criterion=ours.criterion, **limits)
    theirs.fit(X, y, weights)
    names = "children_left children_right feature threshold impurity value n_node_samples"
    names += " weighted_n_node_samples node_count max_depth n_leaves n_features n_classes"
    for name in names.split():
        got, wanted = (np.asarray(getattr(model.tree_, name)) for model in (ours, theirs))
        assert_allclose(got, wanted, atol=1e-10, err_msg=name, strict=True)
    assert_array_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-10)
    for one, other in ((ours, theirs), (ours.tree_, theirs.tree_)):
        assert_allclose(one.predict(X), other.predict(X), atol=1e-10)
        assert_array_equal(one.apply(X), other.apply(X))
    assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())
    assert (ours.tree_.decision_path(X) != ours.decision_path(X)).nnz == 0


@pytest.mark.parametrize(
    "names", [np.array(["1", "2", "3"]), np.array([-5, 0, 70]), np.r_[1.0, 2, 3]]
)
def test_class_weights_multiply_sample_weights(names, rng):
    rows, weights = slice(30, 140), rng.random(110)
    factors = {"balanced": 110 / 3 / np.array([20, 50, 40]), "dict": np.array([1, 0.1, 0])}
    for name, given in (("balanced", "balanced"), ("dict", {names[1].item(): 0.1, names[2]: 0})):
        model = DecisionTreeClassifier(class_weight=given).fit(X[rows], names[y[rows]], weights)
        wanted = DecisionTreeClassifier().fit(X[rows], y[rows], weights * factors[name][y[rows]])
        assert_same_tree(model, wanted)


def test_class_weights_may_name_a_class_that_the_data_lacks():
    model = DecisionTreeClassifier(class_weight={0: 1, 1: 3, 2: 9}).fit(X[:100], y[:100])
    assert_array_equal(model.tree_.value[0], [[0.25, 0.75]])


@pytest.mark.parametrize(
    ("asked", "count"),
    [(None, 40), ("sqrt", 6), ("log2", 5), (0.26, 10), (1e-9, 1), (7, 7), (99, 40)],
)
def test_the_number_of_features_drawn(asked, count):
    assert (
        DecisionTreeRegressor(max_features=asked).fit(np.eye(40), range(40)).max_features_ == count
    )


def test_the_seed_matters_only_when_features_are_drawn():
    def features(seed, **parameters):
        return tuple(
            DecisionTreeClassifier(random_state=seed, **parameters).fit(X, y).tree_.feature
        )

    assert len({features(seed) for seed in range(5)}) == 1
    assert len({features(seed % 5, max_features=2) for seed in range(10)}) == 5


def test_a_chain_thousands_of_levels_deep():
    X, y = chain(2100)
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert model.get_depth() == 2099
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.decision_path(X[[0, -1]]).sum(axis=1), [[2], [2100]])
    assert_array_equal(model.tree_.value[0], [[0.5, 0.5]])


def test_one_row_or_one_class():
    assert DecisionTreeRegressor().fit([[1]], [2.5]).predict([[9]]) == 2.5
    model = DecisionTreeClassifier().fit(X, ["only"] * 150)
    assert_array_equal(model.predict_proba(X[:1]), [[1]])
    assert_array_equal(model.predict(X[:1]), ["only"])


def test_an_impossible_class_has_a_logarithm_of_minus_infinity():
    logarithms = DecisionTreeClassifier().fit(X, y).predict_log_proba(X[:1])
    assert_array_equal(logarithms, [[0, -np.inf, -np.inf]])


def test_the_arrays_cannot_be_edited():
    with pytest.raises(ValueError, match="read-only"):
        DecisionTreeClassifier().fit(X, y).tree_.threshold[0] = 1


def test_an_unfitted_tree_says_so():
    model = DecisionTreeClassifier()
    for use in (model.get_depth, model.get_n_leaves, lambda: model.feature_importances_):
        with pytest.raises(NotFittedError):
            use()


@pytest.mark.parametrize(
    ("kind", "parameters", "arguments", "message"),
    [
        (DecisionTreeRegressor, {"criterion": "absolute_error"}, {}, "Got 'absolute_error'"),
        (DecisionTreeRegressor, {"criterion": "poisson"}, {}, "Got 'poisson'"),
        (DecisionTreeRegressor, {"splitter": "random"}, {}, "Got 'random'"),
        (DecisionTreeRegressor, {"monotonic_cst": [1, 0, 0, 0]}, {}, "'monotonic_cst'"),
        (DecisionTreeRegressor, {}, {"y": np.c_[y, y]}, "y should be a 1d"),
        (DecisionTreeRegressor, {}, {"y": y * 1e200}, "largest magnitude in y"),
        (DecisionTreeRegressor, {}, {"y": ["a"] * 150}, "could not convert"),
        (DecisionTreeClassifier, {}, {"y": np.c_[y, y]}, "y should be a 1d"),
        (DecisionTreeClassifier, {}, {"y": y + 0.5}, "Unknown label type"),
        (DecisionTreeClassifier, {}, {"y": y[1:]}, "inconsistent numbers"),
        (DecisionTreeClassifier, {}, {"sample_weight": y - 1}, "Negative values"),
        (DecisionTreeClassifier, {}, {"sample_weight": y * 0}, "at least one non-zero"),
        (DecisionTreeClassifier, {}, {"sample_weight": y * 1e200}, "magnitude in sample_weight"),
        (DecisionTreeClassifier, {}, {"X": np.where(X > 7, np.inf, np.nan)}, "contains infinity"),
        (DecisionTreeClassifier, {}, {"X": scipy.sparse.csr_array(X * np.nan)}, "only dense"),
        (DecisionTreeClassifier, {"class_weight": {0: -1}}, {}, "class_weight"),
        (DecisionTreeClassifier, {"class_weight": {0: np.nan}}, {}, "class_weight"),
        (DecisionTreeClassifier, {"class_weight": {0: "heavy"}}, {}, "class_weight"),
        (DecisionTreeClassifier, {"class_weight": {"setosa": 2}}, {}, "class_weight"),
        (DecisionTreeClassifier, {"class_weight": {0: 0, 1: 0, 2: 0}}, {}, "class_weight"),
        (DecisionTreeClassifier, {"max_depth": 0}, {}, "'max_depth'"),
        (DecisionTreeClassifier, {"min_samples_split": 1}, {}, "'min_samples_split'"),
        (DecisionTreeClassifier, {"ccp_alpha": np.nan}, {}, "'ccp_alpha'"),
    ],
)
def test_a_bad_fit_is_named_and_keeps_the_last_model(kind, parameters, arguments, message):
    model = kind(max_depth=2).fit(X[:, :2], y * 2)
    before, own = model.predict(X[:, :2]), model.get_params()
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(**{"X": X, "y": y} | arguments)
    assert_array_equal(model.set_params(**own).predict(X[:, :2]), before)
