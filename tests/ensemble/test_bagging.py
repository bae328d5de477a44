import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier as ForeignNeighbors

from gpuclassic import BaggingClassifier, DecisionTreeClassifier, KNeighborsClassifier
from tests.tree.brute_force import assert_best

X, y = load_iris(return_X_y=True)
X = X + np.random.default_rng(0).normal(0, 0.3, X.shape)
MEMBERS = {
    "tree": DecisionTreeClassifier(max_depth=2),
    "neighbors": KNeighborsClassifier(3),
    "foreign_neighbors": ForeignNeighbors(3),
    "foreign_votes": RidgeClassifier(),
}
each_member = pytest.mark.parametrize("member", MEMBERS.values(), ids=list(MEMBERS))


def shares_of(model, X):
    """Each member's probabilities or votes, as (members, rows, classes)."""
    shares = np.zeros((len(model), len(X), model.n_classes_))
    for own, member, features in zip(shares, model, model.estimators_features_, strict=True):
        if hasattr(member, "predict_proba"):
            own[:, member.classes_] = member.predict_proba(X[:, features])
        else:
            own[np.arange(len(X)), member.predict(X[:, features])] = 1
    return shares


@each_member
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize(
    "drawing",
    [
        {},
        {"max_samples": 0.4, "max_features": 2, "bootstrap": False},
        {"max_samples": 70, "bootstrap_features": True},
    ],
    ids=["bagging", "patches", "repeated_features"],
)
def test_each_member_is_fitted_to_its_sample_and_the_answer_is_their_mean(member, form, drawing):
    labels = np.array(["a", "b", "c"])
    model = BaggingClassifier(member, 4, random_state=0, **drawing).fit(form(X), labels[y])
    for own, rows, features in zip(
        model, model.estimators_samples_, model.estimators_features_, strict=True
    ):
        if isinstance(own, DecisionTreeClassifier):
            assert_best(own, X[:, features], y, np.bincount(rows, minlength=150))
        else:
            alone = clone(member).fit(X[rows][:, features], y[rows])
            assert_array_equal(own.predict(X[:, features]), alone.predict(X[:, features]))
    shares = model.predict_proba(form(X))
    assert_allclose(shares, shares_of(model, X).mean(axis=0))
    assert_allclose(np.exp(model.predict_log_proba(form(X))), shares)
    assert_array_equal(model.predict(form(X)), labels[shares.argmax(axis=1)])


@pytest.mark.parametrize("bootstrap", [True, False])
def test_rows_and_features_are_drawn_as_asked(bootstrap):
    model = BaggingClassifier(
        max_samples=0.2,
        max_features=0.8,
        bootstrap=bootstrap,
        bootstrap_features=bootstrap,
        random_state=0,
    ).fit(X, y, y * 2)
    for drawn, count in ((model.estimators_samples_, 60), (model.estimators_features_, 3)):
        assert {len(own) for own in drawn} == {count}
        assert any(len(set(own)) < count for own in drawn) == bootstrap
        assert len({tuple(own) for own in drawn}) > 2
    drawn = np.bincount(y[np.concatenate(model.estimators_samples_)])
    assert drawn[0] == 0 < 1.2 * drawn[1] < drawn[2]


@each_member
def test_a_sample_may_lack_a_class(member):
    labels = np.r_[1, y[1:] * 2]
    model = BaggingClassifier(member, 8, max_samples=60, random_state=0).fit(X, labels)
    assert not all(0 in rows for rows in model.estimators_samples_)
    assert_allclose(model.predict_proba(X), shares_of(model, X).mean(axis=0))


@each_member
@pytest.mark.parametrize("features", [2, 4])
def test_out_of_bag_estimates_come_from_the_members_that_left_a_row_out(member, features):
    model = BaggingClassifier(member, 4, max_features=features, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="do not have OOB"):
        model.fit(X, y)
    left_out = np.array([~np.isin(range(150), rows) for rows in model.estimators_samples_])
    seen, sums = left_out.any(axis=0), (shares_of(model, X) * left_out[:, :, None]).sum(axis=0)
    assert_allclose(
        model.oob_decision_function_[seen], sums[seen] / left_out.sum(axis=0)[seen, None]
    )
    assert np.isnan(model.oob_decision_function_[~seen]).all()
    assert model.oob_score_ == np.mean(sums[seen].argmax(axis=1) == y[seen])


@each_member
@pytest.mark.parametrize("features", [3, 4])
def test_a_warm_start_ends_with_the_model_of_one_fit(member, features):
    whole = BaggingClassifier(member, 5, max_features=features, random_state=0).fit(X, y)
    model = clone(whole).set_params(n_estimators=2, warm_start=True).fit(X, y)
    kept = model[0]
    assert model.set_params(n_estimators=5).fit(X, y)[0] is kept
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
    assert_array_equal(model.estimators_samples_, whole.estimators_samples_)


def test_decisions_are_averaged_if_the_members_have_them():
    assert not hasattr(BaggingClassifier(), "decision_function")
    model = BaggingClassifier(RidgeClassifier(), 3).fit(X, y)
    assert_allclose(model.decision_function(X), np.mean([m.decision_function(X) for m in model], 0))


def test_foreign_members_are_the_same_when_fitted_at_once():
    serial, parallel = (
        BaggingClassifier(GaussianNB(), 3, random_state=0, n_jobs=n) for n in (1, 2)
    )
    with joblib.parallel_config("threading"):
        assert_array_equal(parallel.fit(X, y).predict_proba(X), serial.fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"n_estimators": 2}, (X, y), "must be larger or equal"),
        ({}, (X[:, :3], y), "X has 3 features"),
        ({}, (X, y + 1), "classes of the last fit"),
        ({"max_features": 5}, (X, y), "must be <= n_features"),
        ({"max_samples": 151, "bootstrap": False}, (X, y), "only 150 can be drawn"),
        ({"oob_score": True, "bootstrap": False}, (X, y), "only available if bootstrap"),
        ({"oob_score": True}, (X[::2], y[::2]), "the same rows"),
        ({"estimator": "tree"}, (X, y), "'estimator'"),
        ({"estimator": Ridge()}, (X, y), "must be a classifier"),
        ({"estimator": KNeighborsClassifier()}, (X, y), "same kind of estimator"),
        ({}, (X, y, y * 1e307), "magnitude in sample_weight"),
    ],
)
@pytest.mark.parametrize("member", [None, GaussianNB()])
def test_a_bad_fit_is_named_and_keeps_the_last_model(member, parameters, data, message):
    model = BaggingClassifier(member, 3, warm_start=True).fit(X, y)
    before, own = model.predict_proba(X), model.get_params(deep=False)
    with pytest.raises(ValueError, match=message):
        model.set_params(**{"n_estimators": 5} | parameters).fit(*data)
    assert_array_equal(model.set_params(**own).predict_proba(X), before)
