import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from gpuclassic import (
    DecisionTreeClassifier,
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestCentroid,
)
from tests.scenarios import build, public_estimators

X = np.random.default_rng(0).integers(90, size=(60, 5)).astype(float)
y = np.arange(60) % 3
each_estimator = pytest.mark.parametrize("kind", public_estimators())
each_classifier = pytest.mark.parametrize("kind", [KNeighborsClassifier, NearestCentroid])


def with_any(model, **parameters):
    """Set those of ``parameters`` that the model or its members have."""
    names = {name: name.rpartition("__")[2] for name in model.get_params()}
    return model.set_params(**{n: parameters[own] for n, own in names.items() if own in parameters})


def made(kind):
    return with_any(clone(build(kind)), random_state=0, n_estimators=5)


def answer(model, rows):
    method = next(
        m for m in ("transform", "predict", "kneighbors", "score_samples") if hasattr(model, m)
    )
    return np.asarray(getattr(model, method)(rows))


def takes_sparse(kind):
    return get_tags(build(kind)).input_tags.sparse


def read_only(array):
    array.flags.writeable = False
    return array


def with_repeated_entries(dense):
    """Each value split in two, with the columns of a row in reverse order."""
    rows, columns = dense.shape
    values, indices = (
        np.tile(dense[:, ::-1] / 2, 2).ravel(),
        np.tile(np.arange(columns)[::-1], 2 * rows),
    )
    return scipy.sparse.csr_array((values, indices, np.arange(rows + 1) * 2 * columns), dense.shape)


FORMS = {
    "list": lambda a: a.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "read_only": lambda a: read_only(a.copy()),
    "big_endian": lambda a: a.astype(">f8"),
    **{
        t: lambda a, t=t: a.astype(t)
        for t in ("uint8", "int64", "float16", "float32", "longdouble", "object")
    },
    "pandas": lambda a: pd.DataFrame(a, columns=list("abcde")).astype({"a": "int8", "b": "Int64"}),
    "polars": lambda a: pl.DataFrame(a).with_columns(pl.col("column_0").cast(pl.Int32)),
    "csc": scipy.sparse.csc_matrix,
    "lil_integers": lambda a: scipy.sparse.lil_array(a.astype(np.int16)),
    "repeated_entries": with_repeated_entries,
}


@pytest.mark.parametrize("form", FORMS)
@each_estimator
def test_every_form_of_input_gives_the_same_answer_and_is_left_alone(kind, form):
    given = FORMS[form](X)
    if scipy.sparse.issparse(given) and not takes_sparse(kind):
        with pytest.raises((TypeError, ValueError), match=r"[Ss]parse|dense"):
            made(kind).fit(given, y)
        return
    before = pickle.dumps(given)
    result = answer(made(kind).fit(given, y), given)
    assert pickle.dumps(given) == before or form == "pandas"
    assert_allclose(result, answer(made(kind).fit(X, y), X), atol=1e-4)


@pytest.mark.parametrize("kind", list(filter(takes_sparse, public_estimators())))
def test_a_sparse_matrix_far_too_large_to_be_dense(kind, rng):
    shape = (200_000, 200_000)  # 320 GB if dense
    huge = scipy.sparse.random_array(shape, density=1e-7, rng=rng, format="csr")
    model = made(kind)
    if "estimator" in model.get_params():
        model.set_params(estimator=DecisionTreeClassifier())
    with_any(model, n_components=2, n_clusters=2, max_iter=2, max_depth=3)
    assert np.isfinite(answer(model.fit(huge, np.arange(shape[0]) % 2), huge[:3])).all()


def spoiled(value):
    copy = X.copy()
    copy[-1, -1] = value
    return copy


BAD = {
    "nan": (spoiled(np.nan), "contains NaN"),
    "infinity": (spoiled(-np.inf), "contains infinity"),
    "sparse_nan": (scipy.sparse.csr_array(spoiled(np.nan)), "contains NaN"),
    "too_large": (spoiled(1e200), "Rescale the data"),
    "masked": (np.ma.masked_equal(spoiled(-1), -1), "masked values"),
    "no_rows": (X[:0], "0 sample"),
    "no_columns": (X[:, :0], "0 feature"),
    "vector": (X[:, 0], "Reshape your data"),
    "cube": (X[:, :, None], "dim 3"),
    "text": (np.full(X.shape, "a"), "could not convert string"),
    "lazy": (pl.LazyFrame(X), "lazy frame"),
    "complex": (X + 1j, "Complex data"),
    "dates": (X.astype(int).astype("datetime64[D]"), "dates"),
}


def refuses(kind, case):
    """The estimators that take gaps also take text."""
    if case == "sparse_nan":
        return takes_sparse(kind)
    return not (get_tags(build(kind)).input_tags.allow_nan and case in ("nan", "too_large", "text"))


@pytest.mark.parametrize(
    ("kind", "case"), [pair for pair in product(public_estimators(), BAD) if refuses(*pair)]
)
def test_bad_input_is_named_and_changes_nothing(kind, case):
    bad, message = BAD[case]
    model = made(kind)
    with pytest.raises(ValueError, match=message):
        model.fit(bad, y)
    with pytest.raises(NotFittedError):
        answer(model, X)
    before = answer(model.fit(X, y), X)
    for use in (lambda: model.fit(bad, y), lambda: answer(model, bad)):
        with pytest.raises(ValueError, match=message):
            use()
    assert_array_equal(answer(model, X), before)


@pytest.mark.parametrize("case", ["nan", "infinity", "no_rows", "vector", "complex"])
def test_bad_input_on_a_device_is_named(case, device):
    with pytest.raises(ValueError, match=f"{BAD[case][1]}|is empty"):
        NearestCentroid().fit(device.put(BAD[case][0]), y)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame({"a": pd.array([1, None], "Int64")}), pl.DataFrame({"a": [1, None]})]
)
def test_gaps_in_a_frame_are_missing_values(frame):
    with pytest.raises(ValueError, match="contains NaN"):
        NearestCentroid().fit(frame, [0, 1])


def test_sparse_indices_are_checked_before_a_kernel_follows_them():
    broken = scipy.sparse.csr_array(X)
    broken.indices[7] = 10**6
    with pytest.raises(ValueError, match="indices"):
        NearestCentroid().fit(broken, y)


@each_estimator
def test_other_columns_than_those_of_the_fit_are_refused(kind):
    with pytest.raises(ValueError, match="X has 4 features"):
        answer(made(kind).fit(X, y), X[:, :4])
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="same order"):
        answer(made(kind).fit(frame, y), frame[list("bacde")])


@each_classifier
def test_a_fit_that_fails_late_keeps_the_previous_model(kind):
    model = kind().fit(X, y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(X[:, :2], y[:-1])
    assert_array_equal(model.predict(X), kind().fit(X, y).predict(X))


@each_classifier
@pytest.mark.parametrize(
    "form", [list, pd.Series, pd.Categorical, pl.Series, lambda a: a.astype(object)]
)
def test_text_labels_in_any_container(kind, form):
    names = np.array(["ash", "birch", "cedar"])
    assert list(kind().fit(X, form(names[y])).predict(X)) == list(
        names[kind().fit(X, y).predict(X)]
    )


@each_classifier
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, np.nan], "NaN"),
        (["a", "b", None], "missing labels"),
        (["a", "b", np.nan], "missing labels"),
        (pd.Series(["a", "b", None], dtype="string"), "missing labels"),
        (np.array(["a", "b", 1], dtype=object), "mixes text with numbers"),
        ([0.5, 1.5, 2.5], "Unknown label type: continuous"),
    ],
)
def test_bad_labels_are_named(kind, labels, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X[:3], labels)


def test_a_missing_target_is_named():
    with pytest.raises(ValueError, match="y contains NaN"):
        KNeighborsRegressor().fit(X[:3], [0, 1, np.nan])


@each_estimator
def test_narrow_numpy_integers_as_parameters_do_not_overflow(kind):
    rows, labels = np.tile(X, (90, 4)) + np.arange(5400)[:, None], np.tile(y, 90)
    numbers = {
        "n_clusters": 100,
        "max_iter": 127,
        "n_init": 1,
        "n_neighbors": 127,
        "n_centroids": 9,
    }
    numbers |= {"n_components": 2, "iterated_power": 127, "n_oversamples": 127, "n_jobs": 1}
    numbers |= {"min_samples_split": 127, "min_samples_leaf": 100, "max_leaf_nodes": 127}
    numbers |= {"max_depth": 127, "max_features": 19, "max_samples": 127, "n_estimators": 127}
    plain = with_any(made(kind), **numbers)
    narrow = with_any(made(kind), **{name: np.int8(value) for name, value in numbers.items()})
    assert_array_equal(
        answer(narrow.fit(rows, labels), rows[:9]), answer(plain.fit(rows, labels), rows[:9])
    )


@pytest.mark.parametrize("unit", [1e-99, 1e97])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_spreads_are_right_at_both_ends_of_the_accepted_range(form, unit):
    spread = NearestCentroid().fit(form(X * unit), y).within_class_std_dev_
    assert_allclose(spread, NearestCentroid().fit(X, y).within_class_std_dev_ * unit)


def test_outputs_in_a_frame_of_mixed_and_nullable_columns():
    outputs = pd.DataFrame({"a": pd.array(y, "Int64"), "b": y == 1})
    assert_array_equal(KNeighborsClassifier(1).fit(X, outputs).predict(X), np.c_[y, y == 1])
