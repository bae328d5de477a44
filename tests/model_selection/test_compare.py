import itertools
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.naive_bayes
import sklearn.neighbors
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpuclassic import SVC, RandomForestClassifier, compare, make_model
from gpuclassic._backend import clock

FRAME, CODES = load_wine(return_X_y=True, as_frame=True)
TWINS = {
    "majority": DummyClassifier(),
    "knn": sklearn.neighbors.KNeighborsClassifier(),
    "centroid": sklearn.neighbors.NearestCentroid(),
    "naive-bayes": sklearn.naive_bayes.GaussianNB(),
}


def by_method(comparison):
    return {result.method: result for result in comparison}


@pytest.mark.parametrize(
    "X", [FRAME, FRAME.to_numpy().tolist(), scipy.sparse.csr_array(FRAME)], ids=type
)
@pytest.mark.parametrize(
    ("cv", "splitter"),
    [(4, StratifiedKFold(4, shuffle=True, random_state=0)), (KFold(7), KFold(7))],
)
def test_scores_are_those_of_scikit_learn_and_the_best_comes_first(X, cv, splitter):
    y = CODES.map(dict(enumerate("abc")))
    comparison = compare(X, y, cv=cv, methods=TWINS)
    assert len(comparison.results) == len(TWINS)
    for result in comparison:
        twin = TWINS[result.method]
        if result.method in ("knn", "centroid") and not scipy.sparse.issparse(X):
            twin = make_pipeline(StandardScaler(), twin)
        predicted = cross_val_predict(twin, FRAME.to_numpy(), CODES, cv=splitter)
        scores = [np.mean(predicted[test] == CODES[test]) for _, test in splitter.split(FRAME, y)]
        assert result[1:3] == pytest.approx((np.mean(scores), np.std(scores)))
        assert result.balanced_accuracy == pytest.approx(balanced_accuracy_score(CODES, predicted))
    accuracies = [result.accuracy for result in comparison]
    assert accuracies == sorted(accuracies, reverse=True)
    assert comparison.best == comparison.results[0]
    assert f"178 rows, 13 columns, 3 classes, {splitter.n_splits} folds" in str(comparison)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, lambda t: pl.DataFrame(t.replace({np.nan: None}).to_dict("list"))]
)
def test_each_method_scores_as_its_model_does_when_it_sees_only_a_fold(frame, rng):
    y = rng.integers(2, size=90)
    words = np.array([f"w{code}" for code in rng.geometric(0.2, 90) + 2 * y], dtype=object)
    sizes = np.where(rng.random(90) < 0.2, np.nan, rng.standard_cauchy(90) + y)
    table = pd.DataFrame({"word": np.where(rng.random(90) < 0.1, None, words), "size": sizes})
    comparison = compare(frame(table), y, cv=KFold(2), random_state=3)
    assert [result.status for result in comparison] == ["ok"] * 10
    for method, result in by_method(comparison).items():
        if method != "majority":
            scores = cross_val_score(
                make_model(method, table, random_state=3), table, y, cv=KFold(2)
            )
            assert result.accuracy == pytest.approx(scores.mean()), method


def test_the_seed_reaches_the_classifiers_and_their_members(rng):
    def accuracies(seed, **more):
        return {r.method: r.accuracy for r in compare(X, y, cv=KFold(2), random_state=seed, **more)}

    X, y = rng.normal(size=(300, 4)), rng.integers(2, size=300)
    first, other = accuracies(0), accuracies(2)
    assert accuracies(0, methods=["voting", "bagging"]).items() <= first.items()
    assert {name for name in first if first[name] != other[name]} == {"forest", "bagging", "voting"}


def test_device_arrays_stay_where_they_are(device):
    X, y = FRAME.to_numpy()[::6].copy(), CODES.to_numpy()[::6]
    X[:, 0], X[3, 1] = y, np.nan
    methods = ["knn", "svm", "naive-bayes", "tree"]
    comparison = compare(
        device.put(X), device.put(y), methods=methods, cv=2, categorical_features=[0]
    )
    assert {(r.device, r.status) for r in comparison if r.method != "majority"} == {
        (device.name, "ok")
    }


@pytest.mark.parametrize(
    "error", [MemoryError(), ValueError("bad \x1b[2J\u202ecell\r\nforest 1.0")]
)
def test_a_failure_loses_no_other_result_and_is_printed_as_text(error, monkeypatch, capsys):
    def fail(*_):
        raise error

    monkeypatch.setattr(SVC, "fit", fail)
    comparison = compare(FRAME, CODES, methods=["svm", "bagging"], cv=2, verbose=True)
    assert [(r.method, r.status) for r in comparison] == [
        ("bagging", "ok"),
        ("majority", "ok"),
        ("svm", "failed"),
    ]
    failed, printed = comparison.results[-1], capsys.readouterr()
    assert math.isnan(failed.accuracy)
    assert failed.message.startswith(type(error).__name__)
    assert failed.message.endswith(str(error))
    for text, lines in ((str(comparison), 5), (printed.err, 2)):
        assert f"failed: {type(error).__name__}" in text
        assert [line.isprintable() for line in text.strip().split("\n")] == [True] * lines
    assert not printed.out
    assert compare(FRAME, CODES, methods="svm").best is None


def test_ctrl_c_is_no_failure_of_one_method(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SVC, "fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        compare(FRAME, CODES, methods=["svm"])


def test_the_time_limit_stops_a_fit_midway_and_spares_the_next_method(monkeypatch):
    def slow_fit(self, X, y):
        ticks = itertools.count()  # every look at the clock now costs a second
        with monkeypatch.context() as patch:
            patch.setattr(now, "perf_counter", lambda: next(ticks))
            fit(self, X, y)
        finished.append(self)

    now, fit, finished = SimpleNamespace(perf_counter=lambda: 0), RandomForestClassifier.fit, []
    monkeypatch.setattr(clock, "time", now)
    monkeypatch.setattr(RandomForestClassifier, "fit", slow_fit)
    found = by_method(compare(FRAME, CODES, methods=["forest", "bagging"], time_limit=3))
    assert found["forest"][-2:] == ("timed out", "0 of 5 folds done in 3 s")
    assert (finished, found["bagging"].status) == ([], "ok")


def test_the_baseline_is_never_the_best():
    comparison = compare(np.ones((20, 1)), [0] * 15 + [1] * 5, methods=["tree"])
    assert [(r.method, r.accuracy) for r in comparison] == [("majority", 0.75), ("tree", 0.75)]
    assert comparison.best.method == "tree"


def test_a_rare_class_is_named_and_counts_fully_in_balanced_accuracy():
    y = np.array(["a"] * 20 + ["b"] * 20 + ["rare"])
    with pytest.warns(UserWarning, match="The rarest, 'rare', has 1 of the rows") as caught:
        best = compare(y[:, None], y, methods=["tree"]).best
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert best.balanced_accuracy == pytest.approx(2 / 3)


def test_folds_may_be_lists_or_masks():
    mask = np.arange(178) % 3 > 0
    listed = [(np.flatnonzero(mask).tolist(), np.flatnonzero(~mask).tolist())]
    one, other = (compare(FRAME, CODES, cv=cv, methods="knn") for cv in (listed, [(mask, ~mask)]))
    assert one.best.accuracy == other.best.accuracy > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"] * 178}, "only one class, 'a'"),
        ({"y": ["a", "b"] * 88 + ["a", None]}, "missing labels"),
        ({"y": CODES.where(CODES.index > 0)}, "every row needs a label"),
        ({"y": FRAME["alcohol"]}, "Unknown label type: continuous"),
        ({"y": FRAME["proline"]}, "121 different values in 178 rows"),
        ({"y": CODES[1:]}, "inconsistent numbers of samples"),
        ({"X": FRAME.assign(day=pd.Timestamp(0))}, "'day' holds dates"),
        ({"cv": 100}, "the largest has 71"),
        ({"cv": 1}, "'cv' parameter"),
        ({"cv": []}, "at least one fold"),
        ({"cv": [([0, 60], [178])]}, "rows that X does not have"),
        ({"methods": ["kmeans"]}, "must be one of 'centroid'.*'kmeans'"),
        ({"methods": []}, "methods is empty"),
        ({"time_limit": 0}, "'time_limit' parameter"),
        ({"categorical_features": ["colour"]}, "'colour', which is neither"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"X": FRAME, "y": CODES} | arguments)
