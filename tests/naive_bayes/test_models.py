"""What all six models promise."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse
import sklearn.naive_bayes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError

from gpuclassic import BaggingClassifier, VotingClassifier, naive_bayes
from gpuclassic._backend.devices import to_host
from gpuclassic.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultinomialNB,
)
from tests.naive_bayes.closed_forms import joint

KINDS = [getattr(naive_bayes, name) for name in naive_bayes.__all__]
SETTINGS = [
    (GaussianNB, {"var_smoothing": 0.1}),
    (MultinomialNB, {"alpha": 0.3}),
    (ComplementNB, {"alpha": 2.0}),
    (ComplementNB, {"norm": True}),
    (BernoulliNB, {"alpha": 0.5, "binarize": 1.0}),
    (CategoricalNB, {"alpha": 0.7, "min_categories": 3}),
    (MixedNB, {"alpha": 0.7, "var_smoothing": 0.1, "categorical_features": [1]}),
]
each_kind = pytest.mark.parametrize("kind", KINDS)
each_setting = pytest.mark.parametrize(("kind", "parameters"), SETTINGS)


def problem(seed, rows=90, columns=5, classes=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    X = rng.poisson(rng.uniform(0.5, 3, (classes, columns))[y]).astype(float)
    return X, y, rng.uniform(0.1, 3, rows)


def assert_same_state(model, other):
    for name, value in vars(other).items():
        if name.endswith("_") and name != "device_" and value is not None:
            ours = getattr(model, name)
            if isinstance(value, list):
                ours, value = np.hstack(ours or [0]), np.hstack(value or [0])
            assert_allclose(ours, value, rtol=1e-10, atol=1e-13, err_msg=name)


@each_setting
@given(st.integers(0, 999), st.integers(2, 70), st.integers(2, 9), st.booleans(), st.booleans())
def test_it_is_its_closed_form(kind, parameters, seed, columns, classes, is_weighted, is_narrow):
    X, y, weights = problem(seed, 90, columns, classes)
    X, weights = X.astype(np.float32 if is_narrow else float), weights if is_weighted else None
    queries = 2 * X[:20]  # with categories that the fit never saw
    model = kind(**parameters).fit(X, y, weights)
    wanted = joint(kind, X, y, weights, queries, **parameters)
    assert_allclose(model.predict_joint_log_proba(queries), wanted, atol=1e-9)
    assert_allclose(model.predict_log_proba(queries), log_softmax(wanted, axis=1), atol=1e-9)
    assert_allclose(model.predict_proba(queries), softmax(wanted, axis=1), atol=1e-9)
    assert_allclose(wanted[range(20), model.predict(queries)], wanted.max(axis=1), atol=1e-9)


@each_setting
def test_many_pieces_and_blocks_give_the_closed_form_on_any_threads(kind, parameters, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.2")
    monkeypatch.setattr("gpuclassic._ops.class_sums._VALUES_IN_A_PIECE", 64)
    monkeypatch.setattr("gpuclassic._backend.devices.Cpu.fixed_block_bytes", 64)
    X, y, weights = problem(0, 9_000, 7)
    one, two = (kind(**parameters, n_jobs=n).fit(X, y, weights).predict_proba(X) for n in (1, 2))
    assert_array_equal(one, two)
    assert_allclose(one[-30:], softmax(joint(kind, X, y, weights, X[-30:], **parameters), axis=1))


@each_setting
@given(st.integers(0, 999), st.sets(st.integers(1, 89), max_size=5), st.booleans())
def test_batches_equal_one_fit(kind, parameters, seed, cuts, by_class):
    X, y, weights = problem(seed)
    order = np.argsort(y if by_class else X[:, 1], kind="stable")
    X, y, weights = X[order], 10 * y[order] - 7, weights[order]
    weights[40:60] = 0
    model = kind(**parameters)
    for part in (slice(*ends) for ends in pairwise([0, *sorted(cuts), 90])):
        model.partial_fit(X[part], y[part], [13, -7, 3], weights[part])
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
        model = pickle.loads(pickle.dumps(model))
    whole = kind(**parameters).fit(X, y, weights)
    assert_same_state(model, whole)
    assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-10)


@each_kind
def test_a_fit_may_be_continued_on_another_device_and_a_new_fit_forgets(kind, strict):
    X, y, _ = problem(0)
    model = kind().fit(X[:9, :2], y[:9] + 1).fit(X[:50], y[:50])
    model.partial_fit(strict.put(X[50:]), strict.put(y[50:]))
    assert_allclose(to_host(model.predict_proba(X)), kind().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind is not MixedNB])
def test_digits_give_the_model_of_scikit_learn(kind):
    X, y = load_digits(return_X_y=True)
    ours, theirs = kind().fit(X, y), getattr(sklearn.naive_bayes, kind.__name__)().fit(X, y)
    assert_same_state(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, 1, 7]}, r"labels \[7\] in y are not among the classes"),
        ({"y": list("abc")}, "not among the classes"),
        ({"classes": [0, 1]}, "not the same as on the last call"),
        ({"X": np.ones((3, 4))}, "X has 4 features"),
        ({"sample_weight": [1, -1, 1]}, "Negative values"),
        ({"sample_weight": [1, 1e200, 1]}, "sample_weight is 1e"),
        ({"priors": [0.5, 0.5]}, "must match number of classes"),
        ({"priors": [2, -1, 0]}, "must be non-negative"),
        ({"priors": list("abc")}, "must hold numbers"),
        ({"priors": [0, 0, 0]}, "should be 1|all zero"),
    ],
)
@each_kind
def test_a_batch_that_fails_changes_nothing(kind, change, message):
    X, y, _ = problem(0)
    model, call = kind().fit(X[:50], y[:50]), {"X": X[:3] + 9, "y": y[:3]} | change
    name = "priors" if hasattr(model, "priors") else "class_prior"
    with pytest.raises(ValueError, match=message):
        model.set_params(**{name: call.pop("priors", None)}).partial_fit(**call)
    model.set_params(**{name: None})
    assert_same_state(model, kind().fit(X[:50], y[:50]))
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X, y[1:])
    assert_same_state(model.partial_fit(X[50:], y[50:]), kind().fit(X, y))


@each_kind
def test_the_first_batch_needs_the_classes(kind):
    model = kind()
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit([[1]], ["a"])
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit([[1]], ["a"], classes=["b", "c"])
    with pytest.raises(NotFittedError):
        model.predict([[1]])
    assert list(model.partial_fit([[1]], ["b"], classes={"b", "a"}).classes_) == ["a", "b"]


@each_kind
@given(st.data())
def test_probabilities_are_never_nan(kind, data):
    def rows(*values):
        row = st.lists(st.sampled_from(values), min_size=2, max_size=2)
        return np.array(data.draw(st.lists(row, min_size=1, max_size=5)), float)

    choices = {"alpha": [0, 1e-300, 1], "var_smoothing": [0, 1e-9], "norm": [False, True]}
    choices |= dict.fromkeys(["priors", "class_prior"], (None, [0, 0, 1], [0.5, 0.5, 0]))
    choices |= {"fit_prior": [False, True], "categorical_features": [None, [0]]}
    model = kind()
    for name in sorted(choices.keys() & model.get_params()):
        model.set_params(**{name: data.draw(st.sampled_from(choices[name]))})
    X = rows(0, 1, 2) * data.draw(st.sampled_from([1, 1e-90]))
    model.partial_fit(X, np.arange(len(X)) % 2, classes=[0, 1, 2])
    queries = rows(0, 1, 5, 1e100)
    assert_allclose(model.predict_proba(queries).sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(queries)).sum(axis=1), 1)
    assert not np.isnan(model.predict_joint_log_proba(queries)).any()


def as_tokens(X):
    """One entry for each occurrence, in no order."""
    rng, counts = np.random.default_rng(0), X.astype(int)
    tokens = np.concatenate([rng.permutation(np.arange(len(row)).repeat(row)) for row in counts])
    starts = np.r_[0, counts.sum(axis=1).cumsum()]
    return scipy.sparse.csr_matrix((np.ones(len(tokens), np.uint8), tokens, starts), X.shape)


def unsorted(X):
    backwards = scipy.sparse.csr_array(X[:, ::-1].astype(np.int64))
    parts = (backwards.data, X.shape[1] - 1 - backwards.indices, backwards.indptr)
    return scipy.sparse.csr_array(parts, X.shape)


@pytest.mark.parametrize("form", [scipy.sparse.coo_array, as_tokens, unsorted])
@pytest.mark.parametrize(("kind", "parameters"), SETTINGS[:5])
def test_sparse_rows_give_the_dense_model_and_are_left_alone(kind, parameters, form, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.005")
    X, y, weights = problem(0)
    X[7] = 0
    sparse, wanted = form(X), kind(**parameters).fit(X, y, weights)
    before = pickle.dumps(sparse)
    model = kind(**parameters).fit(sparse, y, weights).partial_fit(sparse, y, sample_weight=0)
    assert_same_state(model, wanted)
    assert_allclose(model.predict_proba(sparse), wanted.predict_proba(X))
    assert pickle.dumps(sparse) == before


def test_a_word_listed_very_often_does_not_overflow_its_sum():
    model = MultinomialNB().fit(as_tokens(np.full((5_000, 1), 40)), np.zeros(5_000))
    assert_array_equal(model.feature_count_, [[200_000]])


def test_they_serve_in_ensembles_beside_models_that_need_sorted_rows():
    X, y, _ = problem(0)
    members = [(kind.__name__, kind()) for kind in (MultinomialNB, GaussianNB, BernoulliNB)]
    bagging = BaggingClassifier(BernoulliNB(binarize=1), 3, max_features=3, random_state=0)
    for model in (VotingClassifier(members, voting="soft"), bagging):
        found = model.fit(as_tokens(X), y).predict_proba(as_tokens(X))
        assert_allclose(found, model.fit(X, y).predict_proba(X))


@each_kind
def test_predicting_adds_nothing_to_a_pickle(kind):
    X, y, _ = problem(0)
    model = kind().fit(X, y)
    size = len(pickle.dumps(model))
    model.predict(X)
    assert len(pickle.dumps(model)) == size


@pytest.mark.filterwarnings("error")
@each_kind
def test_smoothing_may_be_a_float32(kind):
    X, y, _ = problem(0)
    name = "var_smoothing" if kind is GaussianNB else "alpha"
    assert_same_state(kind(**{name: np.float32(0.5)}).fit(X, y), kind(**{name: 0.5}).fit(X, y))
