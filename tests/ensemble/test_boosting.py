import numpy as np
import pytest
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from gpuclassic import AdaBoostClassifier, DecisionTreeClassifier, KNeighborsClassifier
from tests.tree.brute_force import assert_best, assert_same_tree
from tests.tree.problems import targets_for, with_gaps

X, y = load_iris(return_X_y=True)


class Scripted(ClassifierMixin, BaseEstimator):
    """Gives the answers in column ``j`` of X, where ``j`` is ``choose(weights)``."""

    def __init__(self, choose):
        self.choose = choose

    def fit(self, X, y, sample_weight):
        self.column_, self.classes_ = self.choose(sample_weight), np.unique(y)
        return self

    def predict(self, X):
        return X[:, self.column_]


def in_turn():
    turns = iter(range(99))
    return Scripted(lambda weights: next(turns))


def test_two_classes_follow_the_textbook(rng):
    X = rng.normal(size=(200, 3))
    y = 2 * targets_for("gini2", X, rng) - 1
    model = AdaBoostClassifier(n_estimators=25).fit(X, y)
    weights, votes = np.full(200, 1 / 200), np.zeros(200)
    stages = zip(model, model.staged_sample_weight(X, y), model.staged_predict(X), strict=True)
    for done, (stump, own_weights, labels) in enumerate(stages):
        assert_allclose(own_weights, weights)
        assert stump.get_depth() == 1
        assert_best(stump, X, y, weights)
        said = stump.predict(X)
        error = weights[said != y].sum()
        alpha = np.log((1 - error) / error) / 2
        assert model.estimator_errors_[done] == pytest.approx(error)
        assert model.estimator_weights_[done] == pytest.approx(2 * alpha)
        votes, weights = votes + alpha * said, weights * np.exp(-alpha * y * said)
        weights /= weights.sum()
        assert_array_equal(labels, np.sign(votes))
    assert done == 24
    assert_array_equal(model.predict(X), np.sign(votes))


@pytest.mark.parametrize("task", ["gini2", "gini5"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (None, None),
        (
            DecisionTreeClassifier(max_depth=2, min_samples_leaf=20, class_weight="balanced"),
            sklearn.tree.DecisionTreeClassifier(
                max_depth=2, min_samples_leaf=20, class_weight="balanced"
            ),
        ),
        (GaussianNB(), GaussianNB()),
    ],
    ids=["stumps", "deeper", "foreign"],
)
def test_rounds_and_answers_are_those_of_scikit_learn(task, ours, theirs, rng):
    X = rng.normal(size=(300, 4)).astype(np.float32)
    y, weights = np.array(list("vwxyz"))[targets_for(task, X, rng)], rng.uniform(0.1, 1, 300)
    ours, theirs = (
        kind(member, n_estimators=12, learning_rate=0.7).fit(X, y, weights)
        for kind, member in (
            (AdaBoostClassifier, ours),
            (sklearn.ensemble.AdaBoostClassifier, theirs),
        )
    )
    names = ["estimator_errors_", "estimator_weights_"]
    for name in names + ["feature_importances_"] * hasattr(theirs, "feature_importances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, err_msg=name)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9, err_msg=name)
    for name in ("staged_decision_function", "staged_predict_proba"):
        assert_allclose(list(getattr(ours, name)(X)), list(getattr(theirs, name)(X)), atol=1e-9)
    assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(*(list(model.staged_score(X, y, weights)) for model in (ours, theirs)))


@pytest.mark.parametrize("task", ["gini2", "gini5"])
@pytest.mark.parametrize(("rows", "depth"), [(150, 3), (5000, 1)])
def test_each_tree_is_the_best_for_its_weights_with_gaps_and_categories(task, rows, depth, rng):
    X = with_gaps(rng.integers([6, 4000, 9], size=(rows, 3)), rng)
    y, weights = targets_for(task, X, rng), rng.integers(3, size=rows)
    tree = DecisionTreeClassifier(max_depth=depth, categorical_features=[0])
    model = AdaBoostClassifier(tree, n_estimators=12).fit(X, y, weights)
    for member, own in zip(model, model.staged_sample_weight(X, y, weights), strict=True):
        assert_array_equal(own > 0, weights > 0)
        assert_best(member, X, y, own)


def test_sparse_data_gives_the_rounds_of_dense_data():
    centred = (X - 3).round()
    dense, sparse = (
        AdaBoostClassifier().fit(own, y) for own in (centred, scipy.sparse.csr_array(centred))
    )
    for pair in zip(dense, sparse, strict=True):
        assert_same_tree(*pair)


def test_a_perfect_first_learner_is_the_whole_model():
    model = AdaBoostClassifier(DecisionTreeClassifier(), n_estimators=3).fit(X, y)
    assert (len(model), model.score(X, y)) == (1, 1)
    assert_array_equal([model.estimator_errors_, model.estimator_weights_], [[0, 1, 1], [1, 0, 0]])


@pytest.mark.parametrize("rate", [1e-100, 1, 1e3, 1e100])
def test_a_later_perfect_learner_puts_every_row_right(rate):
    y = np.arange(100) % 2
    X = np.column_stack([np.r_[1, 0, y[2:]], y])
    model = AdaBoostClassifier(in_turn(), learning_rate=rate).fit(X, y)
    assert (len(model), model.score(X, y)) == (2, 1)
    assert np.isfinite(model.predict_log_proba(X)).all()


def test_a_later_useless_learner_ends_the_rounds():
    y = np.arange(100) % 2
    model = AdaBoostClassifier(Scripted(lambda weights: 0)).fit(np.r_[1, y[1:]][:, None], y)
    assert len(model) == len(list(model.staged_predict(y[:, None]))) == 1
    assert_array_equal(model.estimator_weights_[1:], 0)


@pytest.mark.parametrize("rate", [3, 1e3, 1e100])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_large_learning_rate_stays_finite(rate, depth, rng):
    X = rng.normal(size=(100, 2))
    y = targets_for("gini5", X, rng)
    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), learning_rate=rate).fit(
        X, y
    )
    assert len(model) > 1
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_allclose(np.sum(list(model.staged_sample_weight(X, y)), axis=1), 1)
    assert np.isfinite(model.estimator_weights_).all()


def test_one_class():
    model = AdaBoostClassifier().fit(X, ["only"] * 150)
    assert (model.predict(X[:1]), model.predict_proba(X[:1])) == ("only", 1)


def test_the_seed_reaches_every_learner():
    def features(seed):
        stump = DecisionTreeClassifier(max_depth=1, max_features=1)
        model = AdaBoostClassifier(stump, n_estimators=15, random_state=seed).fit(X, y)
        return [member.tree_.feature[0] for member in model]

    assert features(0) == features(0) != features(1)
    assert len(set(features(0))) > 1


def test_row_weights_need_the_labels_of_the_fit():
    with pytest.raises(ValueError, match="not among the classes"):
        next(AdaBoostClassifier(n_estimators=2).fit(X, y).staged_sample_weight(X, y + 1))


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({}, ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]), "worse than random"),
        ({"estimator": KNeighborsClassifier()}, (X, y), "doesn't support sample_weight"),
        ({"estimator": DecisionTreeClassifier(max_depth=0)}, (X, y), "'max_depth'"),
        ({"estimator": DecisionTreeClassifier}, (X, y), "'estimator'"),
        ({"estimator": sklearn.tree.DecisionTreeRegressor()}, (X, y), "must be a classifier"),
        ({"estimator": LogisticRegression()}, (X * np.nan, y), "contains NaN"),
        ({"learning_rate": 0}, (X, y), "'learning_rate'"),
        ({}, (X, y, -y), "Negative values"),
    ],
)
def test_a_bad_fit_is_named_and_keeps_the_last_model(parameters, data, message):
    model = AdaBoostClassifier(n_estimators=4).fit(X[:, 1:], y + 5)
    before, own = model.predict_proba(X[:, 1:]), model.get_params()
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(*data)
    assert_array_equal(model.set_params(**own).predict_proba(X[:, 1:]), before)


def test_class_weights_that_cancel_every_weighted_row_are_refused():
    model = AdaBoostClassifier(DecisionTreeClassifier(class_weight={0: 0}))
    with pytest.raises(ValueError, match="leaves no row"):
        model.fit(X, y, sample_weight=y == 0)


def test_a_tiny_class_weight_keeps_its_rows_in_every_round():
    stump = DecisionTreeClassifier(max_depth=1, class_weight={0: 1e-320})
    model = AdaBoostClassifier(stump, n_estimators=5).fit(X, y, np.where(y == 0, 1e-9, 1))
    assert [member.tree_.n_node_samples[0] for member in model] == [150] * 5
