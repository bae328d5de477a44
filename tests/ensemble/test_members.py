"""Any classifier can be a member: ours, another library's, a pipeline or an ensemble."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from gpuclassic import (
    PCA,
    AdaBoostClassifier,
    BaggingClassifier,
    DecisionTreeClassifier,
    KNeighborsClassifier,
    NearestCentroid,
    RandomForestClassifier,
    VotingClassifier,
)
from gpuclassic._backend.devices import CPU, device_of, to_host
from tests.scenarios import MIXED_VOTERS

X, y = load_iris(return_X_y=True)
TREE = DecisionTreeClassifier(max_depth=2)


class OnLogarithms(DecisionTreeClassifier):
    def fit(self, X, y, sample_weight=None):
        return super().fit(np.log(X), y, sample_weight)

    def predict(self, X):
        return super().predict(np.log(X))

    def predict_proba(self, X):
        return super().predict_proba(np.log(X))


WEIGHING = {
    "foreign": GaussianNB(),
    "subclass": OnLogarithms(max_depth=2),
    "forest": RandomForestClassifier(3, max_depth=2, random_state=0),
    "adaboost": AdaBoostClassifier(n_estimators=4),
    "foreign_adaboost": AdaBoostClassifier(GaussianNB(), n_estimators=2),
    "bagging": BaggingClassifier(KNeighborsClassifier(), 2, max_features=3, random_state=0),
    "foreign_bagging": BaggingClassifier(GaussianNB(), 2, random_state=0),
    "voting": VotingClassifier([("tree", TREE), ("bayes", GaussianNB())], voting="soft"),
}
MEMBERS = WEIGHING | {
    "centroid": NearestCentroid(),
    "pipeline": make_pipeline(StandardScaler(), PCA(3), KNeighborsClassifier()),
}
ENSEMBLES = {
    "adaboost": lambda member: AdaBoostClassifier(member, n_estimators=2, random_state=0),
    "bagging": lambda member: BaggingClassifier(member, 2, max_features=3, random_state=0),
    "voting": lambda member: VotingClassifier([("a", member), ("b", TREE)], voting="soft"),
}
PAIRS = [(e, m) for e in ENSEMBLES for m in (WEIGHING if e == "adaboost" else MEMBERS)]
each_pair = pytest.mark.parametrize(("ensemble", "member"), PAIRS)


@each_pair
def test_a_frame_and_text_labels_pass_through_and_the_model_pickles(ensemble, member):
    frame, labels = pd.DataFrame(X, columns=list("abcd")), pd.Series(np.array(list("xyz"))[y])
    model = pickle.loads(pickle.dumps(ENSEMBLES[ensemble](MEMBERS[member]).fit(frame, labels)))
    plain = ENSEMBLES[ensemble](MEMBERS[member]).fit(X, y)
    assert_allclose(model.predict_proba(frame), plain.predict_proba(X), atol=1e-12)
    assert model.score(frame, labels) > 0.8
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("badc")])
    with pytest.raises(ValueError, match="3 features"):
        plain.predict(X[:, :3])


@each_pair
def test_device_arrays_come_back_as_they_went_in(ensemble, member, strict):
    rows, labels = X[::5], y[::5]
    model = ENSEMBLES[ensemble](MEMBERS[member]).fit(strict.put(rows), strict.put(labels))
    shares = model.predict_proba(strict.put(rows))
    assert device_of(shares) is device_of(model.predict(strict.put(rows))) is strict
    wanted = ENSEMBLES[ensemble](MEMBERS[member]).fit(rows, labels).predict_proba(rows)
    assert_allclose(to_host(shares), wanted, atol=1e-9)
    assert_allclose(model.predict_proba(rows), wanted, atol=1e-9)
    assert b"array_api_strict._" not in pickle.dumps(model)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "drawing", [{"oob_score": True}, {"max_features": 1}, {"bootstrap_features": True}], ids=str
)
@pytest.mark.parametrize(
    "member",
    [make_pipeline(OrdinalEncoder(), TREE), TREE, VotingClassifier([("tree", TREE)])],
    ids=["pipeline", "tree", "voting"],
)
def test_text_reaches_bagged_members(frame, drawing, member):
    table = frame({"wood": ["ash", "elm"] * 15, "place": ["hill", "vale"] * 15})
    model = BaggingClassifier(member, 4, max_samples=12, random_state=0, **drawing)
    assert_array_equal(model.fit(table, [0, 1] * 15).predict(table[:2]), [0, 1])


@pytest.mark.parametrize(
    "model",
    [
        VotingClassifier(MIXED_VOTERS),
        VotingClassifier([("inner", VotingClassifier(MIXED_VOTERS)), ("b", WEIGHING["bagging"])]),
        BaggingClassifier(KNeighborsClassifier(), 3),
        BaggingClassifier(TREE, 3, max_features=2),
        AdaBoostClassifier(WEIGHING["forest"], n_estimators=2),
    ],
    ids=["voting", "nested", "neighbors", "subspaces", "adaboost"],
)
def test_the_data_goes_to_the_device_once(model, strict, monkeypatch):
    def counted(array, dtype=None):
        uploads.append(device_of(array) is CPU and np.isin(rows[:, 0], array).any())
        return put(array, dtype)

    rows, uploads, put = X[::5] + np.random.default_rng(0).random((30, 4)), [], strict.put
    monkeypatch.setattr("gpuclassic._estimator.base.choose_device", lambda *_: strict)
    monkeypatch.setitem(vars(strict), "put", counted)
    assert model.fit(rows, y[::5]).device_ == strict.name
    assert sum(uploads) == 1
    model.predict(rows)
    assert sum(uploads) == 2


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(3),
        AdaBoostClassifier(n_estimators=3),
        BaggingClassifier(),
        BaggingClassifier(GaussianNB()),
        VotingClassifier(MIXED_VOTERS),
    ],
)
def test_only_a_verbose_fit_shows_progress(model, capsys):
    clone(model).fit(X, y)
    assert capsys.readouterr() == ("", "")
    clone(model).set_params(verbose=True).fit(X, y)
    assert type(model).__name__ in capsys.readouterr().err
