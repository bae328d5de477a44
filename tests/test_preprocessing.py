import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import StandardScaler

from gpuclassic import TableEncoder
from gpuclassic._backend.devices import to_host
from tests.awkward import KINDS, awkward
from tests.scenarios import survey

CELLS = {
    "wood": ["oak", "elm", None, "oak"],
    "age": [10, 50, None, 0],
    "felled": [True, False, False, False],
    "plot": [7.5] * 4,
    "notes": [None] * 4,
}
ROOT = (1400 / 3) ** 0.5
ENCODED = [
    [-10 / ROOT, 0.75, 0, 0, 1],
    [30 / ROOT, -0.25, 0, 1, 0],
    [0, -0.25, 0, 0, 0],
    [-20 / ROOT, -0.25, 0, 0, 1],
]
NAMES = ["age", "felled", "plot", "wood=elm", "wood=oak"]
each_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


def as_objects(cells):
    return np.array(list(cells.values()), dtype=object).T


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, as_objects])
def test_a_table_is_imputed_scaled_and_encoded(table):
    encoder = TableEncoder()
    assert_allclose(encoder.fit_transform(table(CELLS)), ENCODED, atol=1e-12)
    assert_allclose(encoder.transform(table(CELLS)), ENCODED, atol=1e-12)
    assert encoder.categories_ == [("elm", "oak"), None, None, None, ()]
    assert list(encoder.get_feature_names_out(list(CELLS))) == NAMES


@each_library
@pytest.mark.parametrize("notes", ["late", 3.5])
def test_new_rows_may_hold_new_categories_new_gaps_and_values_in_an_empty_column(frame, notes):
    later = {"wood": ["yew"], "age": [20 + ROOT], "felled": [None], "plot": [9.5], "notes": [notes]}
    encoded = TableEncoder().fit(frame(CELLS)).transform(frame(later))
    assert_allclose(encoded, [[1, 0, 2, 0, 0]], atol=1e-12)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_output_can_be_a_frame(library):
    table = pd.DataFrame(CELLS, index=list("wxyz"))
    encoded = TableEncoder().set_output(transform=library).fit_transform(table)
    assert (type(encoded).__module__.partition(".")[0], list(encoded.columns)) == (library, NAMES)
    assert library == "polars" or list(encoded.index) == list("wxyz")


@pytest.mark.parametrize("kind", KINDS)
def test_standard_scaling_gives_mean_zero_and_variance_one_whatever_the_data(kind):
    X = awkward(kind, 300, 7, np.float64)
    encoded = TableEncoder(scale="standard").fit_transform(X)
    assert_allclose(encoded.mean(axis=0), 0, atol=1e-11)
    assert_allclose(encoded.std(axis=0), kind != "constant", atol=1e-11)


@pytest.mark.parametrize(("offset", "unit"), [(1e15, 1), (-1e99, 1e90), (0, 1e-300)])
def test_offsets_and_units_make_no_difference(offset, unit):
    X = np.array([[0], [1], [2], [5], [np.nan]])
    wanted = np.array([[-2], [-1], [0], [3], [0]]) / 3.5**0.5
    assert_allclose(TableEncoder().fit_transform(offset + unit * X), wanted, atol=1e-6)


def test_rounding_error_is_not_blown_up():
    assert_allclose(TableEncoder().fit_transform([[0.1 + 0.2], [0.3], [0.3]]), 0, atol=1e-15)


def test_columns_in_different_units_are_standardised():
    X = load_wine().data
    assert_allclose(TableEncoder().fit_transform(X), StandardScaler().fit_transform(X), atol=1e-10)
    X = np.tile(X, 3)  # being many is not enough to share a scale
    assert_allclose(TableEncoder().fit(X).scale_, X.std(axis=0))


def test_pixels_share_one_scale():
    X = load_digits().data
    variances = X.var(axis=0)
    wanted = variances[variances > 0].mean() ** 0.5
    assert_allclose(TableEncoder().fit(X).scale_, wanted)
    assert_allclose(TableEncoder().fit(X[:, 18:22]).scale_, X[:, 18:22].std(axis=0))
    assert_allclose(TableEncoder(scale="shared").fit([[0, 0], [2, 14]]).scale_, 5)


def test_a_rare_flag_is_not_standardised_unless_that_is_asked_for():
    X = np.full((100, 2), 3.0)
    X[0], X[1, 1] = 8, 4
    assert_allclose(TableEncoder().fit(X).scale_, [5, X[:, 1].std()])
    assert_allclose(TableEncoder(scale_flags=True).fit(X).scale_, X.std(axis=0))


def test_without_scaling_only_gaps_change():
    encoded = TableEncoder(scale=None).fit_transform([[0.1, 5], [np.nan, 6], [0.5, 7]])
    assert_allclose(encoded, [[0.1, 5], [0.3, 6], [0.5, 7]], rtol=1e-15)


def test_the_commonest_categories_are_kept_within_both_limits():
    X = as_objects({"a": list("dddccbbaaaae"), "b": list("xxxxxyyyyyzz")})
    assert TableEncoder(max_categories=3).fit(X).categories_ == [tuple("abd"), tuple("xyz")]
    assert TableEncoder(max_total_categories=3).fit(X).categories_ == [("a",), ("x", "y")]


def test_an_identifier_leaves_no_column_and_no_trace():
    X = pd.DataFrame({"id": [f"user{row}" for row in range(3000)], "size": np.arange(3000)})
    encoder = TableEncoder().fit(X)
    assert encoder.transform(X).shape == (3000, 1)
    assert b"user1" not in pickle.dumps(encoder)
    with pytest.raises(ValueError, match="no column to encode"):
        TableEncoder().fit(X[["id"]])


def test_a_column_beyond_the_range_is_named():
    with pytest.raises(ValueError, match=r"Column 'b' reaches 1e\+308"):
        TableEncoder().fit(pd.DataFrame({"a": [0, 1], "b": [-1e308, 1e308]}))


@given(
    rows=st.lists(
        st.tuples(st.none() | st.integers(-9, 9), *[st.sampled_from([None, *"abcdef"])] * 2),
        max_size=30,
    ),
    each=st.integers(1, 7),
    total=st.integers(1, 9),
)
def test_every_output_column_is_what_its_name_says(rows, each, total):
    X = pd.DataFrame([(0, "a", "a"), *rows], columns=["n", "p", "q"])
    encoder = TableEncoder(scale=None, max_categories=each, max_total_categories=total)
    encoded = encoder.set_output(transform="pandas").fit_transform(X)
    assert_array_equal(encoder.transform(X[::-1]), encoded[::-1])
    assert_allclose(encoded.pop("n"), X.n.fillna(X.n.mean()).astype(float), atol=1e-12)
    assert encoded.shape[1] <= min(total, 2 * each)
    for name, column in encoded.items():
        assert_array_equal(column, X[name[0]] == name[2:])


def test_any_device_order_and_block_size_gives_the_same_bits(device, rng, monkeypatch):
    X, order = survey(400, 8, rng), rng.permutation(400)
    encoder = TableEncoder(categorical_features=[0, 1, 2], max_categories=9)
    wanted = encoder.fit_transform(X)
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.01")
    assert_array_equal(to_host(encoder.fit_transform(device.put(X[order]))), wanted[order])
