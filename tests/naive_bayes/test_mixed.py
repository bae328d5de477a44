from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic import MixedNB
from tests.naive_bayes.closed_forms import joint

WORDS = np.array(["1", "ash", "birch", "cedar", None], object)


def table(seed, rows=60):
    """As numbers, and as cells in which the middle column is text."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    X = np.c_[rng.normal(y), rng.integers(3, size=rows) + y, rng.normal(50 * y, 50)]
    X[rng.random(X.shape) < 0.2] = np.nan
    cells = np.where(np.isnan(X), None, X)
    cells[:, 1] = WORDS[np.nan_to_num(X[:, 1], nan=4).astype(int)]
    return X, cells, y


FORMS = {
    "lists": lambda cells: cells.tolist(),
    "pandas": lambda cells: pd.DataFrame(cells, columns=list("abc")).infer_objects(),
    "categorical": lambda cells: pd.DataFrame(cells).astype(
        {0: float, 1: "category", 2: "Float64"}
    ),
    "polars": lambda cells: pl.DataFrame(dict(zip("abc", cells.T.tolist(), strict=True))),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_gaps_are_left_out_of_the_product(form):
    X, cells, y = table(0)
    model = MixedNB().fit(form(cells), y)
    wanted = joint(MixedNB, X, y, None, X, categorical_features=[1])
    assert_allclose(model.predict_joint_log_proba(form(cells)), wanted)
    assert model.categories_ == [("1", "ash", "birch", "cedar")]
    assert_array_equal(model.is_categorical_, [False, True, False])
    assert_allclose(model.theta_[1], np.nanmean(X[y == 1][:, [0, 2]], axis=0))


@pytest.mark.parametrize("form", ["lists", "polars"])
@given(st.integers(0, 99), st.sets(st.integers(1, 59), max_size=6), st.sampled_from([0, 1]))
def test_categories_and_whole_columns_may_first_appear_in_a_later_batch(form, seed, cuts, column):
    X, cells, y = table(seed)
    order = np.argsort(X[:, column])[::-1]  # the gaps, and then the last words first
    cells, y, model, form = cells[order], y[order], MixedNB(), FORMS[form]
    is_word = np.isin(cells[:, 1], WORDS[1:4])
    cells[: is_word.argmax(), 1] = None
    for part in (slice(*ends) for ends in pairwise([0, *sorted(cuts), 60])):
        model.partial_fit(form(cells[part]), y[part], classes=[0, 1])
    whole = MixedNB().fit(form(cells), y)
    assert model.categories_ == whole.categories_
    assert_array_equal(model.category_count_[0], whole.category_count_[0])
    assert_allclose(model.var_, whole.var_)
    assert_allclose(model.predict_proba(form(cells)), whole.predict_proba(form(cells)))


def test_a_row_of_gaps_and_unseen_categories_gets_the_priors():
    _, cells, _ = table(0)
    model = MixedNB().fit(cells, np.arange(60) < 15)
    assert_allclose(model.predict_proba([[None, "elm", None], [np.nan] * 3]), [[0.75, 0.25]] * 2)


def test_a_column_that_a_class_or_every_class_lacks_tells_nothing():
    X = [[1.0, None, np.nan], [3.0, None, np.nan], [None, None, np.nan]]
    model = MixedNB().fit(X, [0, 0, 1])
    assert_allclose(model.predict_proba([[9.0, "ash", 5.0]]), [[2 / 3, 1 / 3]])


def test_the_codes_of_categories_take_no_part_in_the_units():
    X, _, y = table(0)
    model, rescaled = MixedNB(categorical_features=[1]), X * [1e-40, 1, 1e-40]
    assert_allclose(
        model.fit(rescaled, y).predict_proba(rescaled), model.fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["elm", "oak", 1.0], "Column 0 holds numbers in one batch"),
        ([1.0, "oak", 1e200], "magnitude of column 2"),
        ([1e-200, "oak", 0.0], "magnitude of column 0"),
        ([np.inf, "oak", 1.0], "infinity"),
    ],
)
def test_a_bad_batch_is_named_and_adds_no_category(row, message):
    _, cells, y = table(0)
    model = MixedNB().fit(cells, y)
    before = model.predict_proba(cells)
    with pytest.raises(ValueError, match=message):
        model.partial_fit([row], [0])
    assert_array_equal(model.predict_proba(cells), before)
    assert "oak" not in model.partial_fit(cells, y).categories_[0]


def test_sparse_values_whose_squares_overflow_are_refused():
    with pytest.raises(ValueError, match="Rescale the data"):
        MixedNB().fit(scipy.sparse.csr_array([[1e200], [0]]), [0, 0])


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_row_of_weight_zero_brings_no_category(alpha):
    X = [["ash", None], ["ash", None], ["birch", None], ["cedar", "red"]]
    model = MixedNB(alpha=alpha).fit(X, [0, 0, 1, 1], [1, 1, 1, 0])
    ash = [2 / 3 * (2 + alpha) / (2 + 2 * alpha), 1 / 3 * alpha / (1 + 2 * alpha)]
    found = model.predict_joint_log_proba([["ash", "red"], ["cedar", "red"]])
    assert_allclose(np.exp(found), [ash, [2 / 3, 1 / 3]])


@pytest.mark.parametrize("numbers", [[[1], [2]], [[1.0], [np.nan]]])
@pytest.mark.parametrize("step", [1, -1])
def test_a_category_is_not_split_between_a_number_and_its_text(numbers, step):
    first, second = [numbers, [["1"], ["5+"]]][::step]
    model = MixedNB(categorical_features=[0]).fit(first, [0, 1])
    with pytest.raises(ValueError, match="as a number in one batch, and as text in another"):
        model.partial_fit(second, [0, 1])


def test_numbers_and_other_words_may_come_in_separate_batches():
    model = MixedNB(categorical_features=[0]).fit([[1], [2]], [0, 1]).partial_fit([["5+"]], [1])
    assert model.categories_ == [(1, 2, "5+")]


def test_a_class_with_only_gaps_shows_the_moments_of_the_column():
    model = MixedNB(var_smoothing=0).partial_fit([[None], [4], [8]], [0, 1, 1], classes=[0, 1, 2])
    assert_array_equal(model.theta_, [[6], [6], [0]])
    assert_array_equal(model.var_, [[4], [4], [0]])


def test_a_row_may_be_longer_than_a_piece(monkeypatch, rng):
    monkeypatch.setattr("gpuclassic._ops.class_sums._VALUES_IN_A_PIECE", 8)
    y = np.arange(10) % 2
    X = np.c_[y, rng.normal(size=(10, 40))]
    assert_array_equal(MixedNB(categorical_features=[0]).fit(X, y).category_count_, [5 * np.eye(2)])
