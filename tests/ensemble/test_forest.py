import pickle

import numpy as np
import pytest
import scipy.sparse
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, make_friedman1
from sklearn.metrics import r2_score

from gpuclassic import RandomForestClassifier, RandomForestRegressor
from tests.tree.brute_force import assert_best, assert_same_tree
from tests.tree.problems import TASKS, each_task, targets_for, with_gaps

X, y = load_iris(return_X_y=True)
each_kind = pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])


def forest_for(task, trees, **parameters):
    criterion, classes = TASKS[task]
    kind = RandomForestClassifier if classes else RandomForestRegressor
    return kind(trees, criterion=criterion, random_state=0, **parameters)


def counts_of(forest, rows):
    return np.array([np.bincount(own, minlength=rows) for own in forest.estimators_samples_])


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def features_of(member):
    return frozenset(member.tree_.feature[member.tree_.feature >= 0].tolist())


@each_task
@pytest.mark.parametrize("features", [None, 2])
@pytest.mark.parametrize(
    ("rows", "limits"),
    [
        (90, {}),
        (200, {"min_samples_leaf": 4, "min_weight_fraction_leaf": 0.0413, "max_samples": 150}),
        (7000, {"max_depth": 3}),
    ],
)
def test_each_member_is_the_exact_tree_of_its_sample(task, features, rows, limits, rng):
    X = with_gaps(rng.integers([6, 9000, 3, 40, 900], size=(rows, 5)), rng, [0.1, 0, 0, 0.3, 0])
    y = targets_for(task, X, rng, noise=4)
    forest = forest_for(task, 3, max_features=features, categorical_features=[0], **limits)
    forest.fit(X, y, rng.random(rows))
    for member, counts in zip(forest, counts_of(forest, rows), strict=True):
        assert_best(member, X, y, counts)
    assert_allclose(
        answers(forest, X), np.mean([answers(m, X) for m in forest], axis=0), atol=1e-12
    )


def test_without_bootstrap_the_weights_weigh_every_row(rng):
    weights = rng.integers(3, size=150) * 0.3
    forest = RandomForestClassifier(2, bootstrap=False, class_weight={1: 2.5}).fit(X, y, weights)
    for member in forest:
        assert_best(member, X, y, weights * np.where(y == 1, 2.5, 1))


def test_balanced_subsample_evens_out_each_sample():
    rows = np.r_[0:50, 50:60, 100]
    forest = RandomForestClassifier(8, class_weight="balanced_subsample", random_state=0)
    counts = counts_of(forest.fit(X[rows], y[rows]), 61)
    assert 0 < np.count_nonzero(counts[:, -1]) < 8
    for member, own in zip(forest, counts, strict=True):
        totals = np.bincount(y[rows], own)
        weights = own * 61 / np.count_nonzero(totals) / np.maximum(totals, 1)[y[rows]]
        assert_best(member, X[rows], y[rows], weights)


@pytest.mark.parametrize(
    ("class_weight", "weights", "shares"),
    [
        (None, None, [0.5, 0.25, 0.25]),
        (None, [0, 1, 1, 2], [0.25, 0.25, 0.5]),
        ({1: 4}, [0, 1, 1, 3], [0.125, 0.5, 0.375]),
        ("balanced", None, [1 / 3] * 3),
        ("balanced", [0, 1, 5, 9], [1 / 3] * 3),
    ],
)
def test_rows_are_drawn_in_proportion_to_their_weights(class_weight, weights, shares):
    forest = RandomForestClassifier(1, class_weight=class_weight, max_samples=40000, random_state=0)
    forest.fit(np.eye(4), [0, 0, 1, 2], weights)
    assert_allclose(forest[0].tree_.value[0, 0], shares, atol=0.01)
    assert (0 in forest.estimators_samples_[0]) == (weights is None)


@pytest.mark.parametrize(
    ("asked", "weight", "draws"),
    [(None, 2, 150), (7, 2, 7), (0.5, None, 75), (0.5, 2, 150), (1.5, None, 225), (1e-9, None, 1)],
)
def test_max_samples_counts_the_draws(asked, weight, draws):
    forest = RandomForestClassifier(2, max_samples=asked).fit(X, y, weight)
    assert len(forest.estimators_samples_[1]) == forest[1].tree_.weighted_n_node_samples[0] == draws


def test_a_tree_draws_its_features_once_only_if_asked(rng):
    X, y = rng.normal(size=(200, 9)), rng.integers(2, size=200)
    by_node, by_tree = (
        set(
            map(
                features_of,
                RandomForestClassifier(20, feature_sampling=how, random_state=0).fit(X, y),
            )
        )
        for how in ("node", "tree")
    )
    assert min(map(len, by_node)) > 6
    assert {len(own) for own in by_tree} == {3}
    assert len(by_tree) > 12


@pytest.mark.parametrize("features", [1, 3, None])
def test_equally_good_features_are_chosen_equally_often(features):
    X, y = np.tile([[0], [1]], 5), [0, 1]
    forest = RandomForestClassifier(1000, max_features=features, bootstrap=False, random_state=0)
    assert_allclose(forest.fit(X, y).feature_importances_, 0.2, atol=0.04)


def test_a_node_takes_the_best_of_as_many_features_as_it_draws():
    """The best of 3 among 6 is the first, second, third or fourth in 10, 6, 3 and 1 of 20 draws."""
    y = np.arange(40) // 20
    X = np.column_stack([np.where(np.arange(40) < flaws, 1, y) for flaws in range(6)])
    forest = RandomForestClassifier(
        1000, max_features=3, max_depth=1, bootstrap=False, random_state=0
    )
    assert_allclose(forest.fit(X, y).feature_importances_ * 20, [10, 6, 3, 1, 0, 0], atol=0.9)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_node_looks_past_constant_columns(form):
    wide = np.zeros((150, 300))
    wide[:, [17, 290]] = X[:, 2:]
    forest = RandomForestClassifier(3, max_features=1, random_state=0).fit(form(wide), y)
    for member, counts in zip(forest, counts_of(forest, 150), strict=True):
        assert_best(member, wide, y, counts)


@pytest.mark.parametrize("task", ["gini2", "entropy5", "regression"])
@pytest.mark.parametrize("how", ["node", "tree"])
def test_sparse_data_gives_the_forest_of_dense_data(task, how, rng):
    X = rng.normal(size=(120, 30)).round(1) * (rng.random((120, 30)) < 0.1)
    y = targets_for(task, X, rng)
    dense, sparse = (
        forest_for(task, 20, max_features=2, feature_sampling=how, oob_score=True).fit(own, y)
        for own in (X, scipy.sparse.csr_array(X))
    )
    for pair in zip(dense, sparse, strict=True):
        assert_same_tree(*pair)
    assert dense.oob_score_ == sparse.oob_score_


@pytest.mark.parametrize(
    "limit", [{"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.02}, {"ccp_alpha": 0.02}]
)
def test_each_member_is_pruned_as_it_would_be_alone(limit, rng):
    X = rng.normal(size=(200, 1))
    y = targets_for("regression", X, rng)
    forest = RandomForestRegressor(6, random_state=0, **limit).fit(X, y)
    for member, counts in zip(forest, counts_of(forest, 200), strict=True):
        assert_same_tree(member, type(member)(**limit).fit(X, y, counts))


def test_a_class_in_a_thousandth_of_a_range_is_found(rng):
    X, queries = rng.random((20000, 2)), rng.random((200, 2))
    forest = RandomForestClassifier(10, random_state=0).fit(X, abs(X[:, 0] - 0.6183) < 0.0005)
    for offset, is_inside in ((0, True), (-0.001, False), (0.001, False)):
        queries[:, 0] = 0.6183 + offset + rng.uniform(-0.0003, 0.0003, 200)
        assert np.mean(forest.predict(queries) == is_inside) > 0.9


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (RandomForestClassifier, load_digits(return_X_y=True)),
        (RandomForestRegressor, make_friedman1(1800, noise=1, random_state=0)),
    ],
)
def test_scores_and_importances_are_those_of_scikit_learn(kind, data):
    X, y = data
    ours, theirs = (
        own(60, random_state=0).fit(X[::2], y[::2])
        for own in (kind, getattr(sklearn.ensemble, kind.__name__))
    )
    assert ours.score(X[1::2], y[1::2]) == pytest.approx(theirs.score(X[1::2], y[1::2]), abs=0.015)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)
    assert ours.feature_importances_.sum() == pytest.approx(1)


@each_kind
@pytest.mark.parametrize("trees", [3, 30])
@pytest.mark.parametrize("block", ["0.002", "100"])
def test_out_of_bag_estimates_come_from_the_trees_that_left_a_row_out(
    kind, trees, block, recwarn, monkeypatch
):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", block)
    forest = kind(trees, oob_score=True, max_depth=2, random_state=0).fit(X, y)
    left_out = counts_of(forest, 150) == 0
    seen, own = left_out.any(axis=0), np.array([answers(member, X) for member in forest])
    wanted = np.array([own[left_out[:, row], row].mean(axis=0) for row in np.flatnonzero(seen)])
    if kind is RandomForestClassifier:
        found, score = forest.oob_decision_function_, np.mean(wanted.argmax(axis=1) == y[seen])
    else:
        found, score = forest.oob_prediction_, r2_score(y[seen], wanted)
    assert_allclose(found[seen], wanted)
    assert np.isnan(found[~seen]).all()
    assert forest.oob_score_ == pytest.approx(score)
    assert any("do not have OOB" in str(w.message) for w in recwarn) == (trees == 3)


def test_a_function_can_give_the_out_of_bag_score_and_a_later_fit_drops_it():
    forest = RandomForestClassifier(30, random_state=0)
    accuracy = forest.set_params(oob_score=True).fit(X, y).oob_score_
    forest.set_params(oob_score=lambda truth, said: np.sum(truth == said))
    assert forest.fit(X, y).oob_score_ == round(150 * accuracy)
    forest.set_params(oob_score=False).fit(X, y)
    assert not {"oob_score_", "oob_decision_function_"} & set(vars(forest))


@each_kind
def test_a_warm_start_ends_with_the_forest_of_one_fit(kind):
    whole = kind(40, oob_score=True, random_state=0).fit(X, y)
    first = kind(15, warm_start=True, random_state=0).fit(X, y)
    first = pickle.loads(pickle.dumps(first))
    kept = first[0]
    first.set_params(n_estimators=40, oob_score=True).fit(X, y)
    assert first[0] is kept
    assert_array_equal(answers(first, X), answers(whole, X))
    assert first.oob_score_ == pytest.approx(whole.oob_score_, abs=1e-14)
    with pytest.warns(UserWarning, match="does not fit new"):
        assert len(first.fit(X, y)) == 40


def test_a_warm_start_keeps_the_codes_of_its_categories():
    forest = RandomForestClassifier(1, bootstrap=False, warm_start=True)
    forest.fit([["b"], ["c"]], [0, 1]).set_params(n_estimators=2)
    forest.fit([["a"], ["b"], ["c"]], [1, 0, 1])
    assert_array_equal(forest.predict_proba([["b"], ["c"]]), np.eye(2))


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"n_estimators": 2}, (X, y), "must be larger or equal"),
        ({}, (X[:, :3], y), "X has 3 features"),
        ({}, (X, y + 1), "classes of the last fit"),
        ({"oob_score": True}, (X[::2], y[::2]), "the same rows"),
        ({"bootstrap": False, "oob_score": True}, (X, y), "only available if bootstrap"),
        ({"bootstrap": False, "max_samples": 5}, (X, y), "only be set if bootstrap"),
        ({"max_samples": 0.5}, (X, y, np.full(150, 1 / 150)), "share of the total weight"),
        ({"max_samples": 1e20}, (X, y), "the most is"),
        ({"max_samples": 1e308}, (X, y), "the most is"),
        ({"feature_sampling": "level"}, (X, y), "'feature_sampling'"),
    ],
)
def test_a_bad_fit_is_named_and_keeps_the_last_forest(parameters, data, message):
    forest = RandomForestClassifier(3, warm_start=True).fit(X, y)
    before, own = forest.predict_proba(X), forest.get_params()
    with pytest.raises(ValueError, match=message):
        forest.set_params(**{"n_estimators": 5} | parameters).fit(*data)
    assert_array_equal(forest.set_params(**own).predict_proba(X), before)
    assert_array_equal(forest.classes_, [0, 1, 2])


def test_leaves_and_paths_are_those_of_the_members():
    forest = RandomForestClassifier(4).fit(X, np.array(["a", "b", "c"])[y])
    paths, starts = forest.decision_path(X)
    for place, member in enumerate(forest):
        assert_array_equal(forest.apply(X)[:, place], member.apply(X))
        assert (paths[:, starts[place] : starts[place + 1]] != member.decision_path(X)).nnz == 0
        assert_array_equal(member.classes_, [0, 1, 2])


def test_predictions_follow_an_edited_list_of_members():
    forest, other = (RandomForestClassifier(3, max_depth=2).fit(X, y) for _ in range(2))
    forest.predict(X)
    forest.estimators_[1:] = other.estimators_[:1]
    assert_allclose(2 * forest.predict_proba(X), answers(forest[0], X) + answers(other[0], X))
    forest.estimators_ += RandomForestClassifier(1).fit(X[:, :2], y).estimators_
    with pytest.raises(ValueError, match="other columns"):
        forest.predict(X)
    forest.estimators_ = sklearn.ensemble.RandomForestClassifier(1).fit(X, y).estimators_
    with pytest.raises(TypeError, match="own trees"):
        forest.predict(X)
