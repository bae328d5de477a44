"""A long column is read by its own library, and must give what Python gives for a short one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from gpuclassic._estimator import tables
from gpuclassic._estimator.given import Given

WORDS = ["oak", None, "elm", "", "oak", "Ål", None, "elm"]
CODES = [2, np.nan, 1, 0, 2, 3, np.nan, 1]
ORDERED = ("", "elm", "oak", "Ål")
NUMBERS = [7, None, 5, -1, 7, 2**60 + 1, None, 5]


def arrow(cells, kind="string", coded=False):
    """In two chunks, each cut from a longer one."""
    pa = pytest.importorskip("pyarrow")
    spare = "unused" if "string" in kind else 99
    chunks = [pa.array([spare, *part], kind) for part in (cells[:3], cells[3:])]
    chunks = [(chunk.dictionary_encode() if coded else chunk)[1:] for chunk in chunks]
    return pa.table({"a": pa.chunked_array(chunks)})


TEXT = {
    "pandas": lambda c: pd.DataFrame({"a": c}, index=[3] * len(c)),
    "pandas_object": lambda c: pd.DataFrame({"a": c}, dtype=object),
    "pandas_nullable": lambda c: pd.DataFrame({"a": c}, dtype="string"),
    "pandas_category": lambda c: pd.DataFrame({"a": pd.Categorical(c, ["zz", *ORDERED[::-1]])}),
    "polars": lambda c: pl.DataFrame({"a": c}, {"a": pl.String}),
    "polars_category": lambda c: pl.DataFrame({"a": c}, {"a": pl.Categorical}),
    "polars_enum": lambda c: pl.DataFrame({"a": c}, {"a": pl.Enum(["zz", *ORDERED[::-1]])}),
    "arrow": arrow,
    "arrow_large": lambda c: arrow(c, "large_string"),
    "arrow_dictionary": lambda c: arrow(c, coded=True),
}
WHOLE = {
    "pandas": lambda c: pd.DataFrame({"a": pd.array(c, "Int64")}),
    "polars": lambda c: pl.DataFrame({"a": c}),
    "arrow": lambda c: arrow(c, "int64"),
    "arrow_dictionary": lambda c: arrow(c, "int64", coded=True),
}


@pytest.fixture(autouse=True, params=[0, 100], ids=["long", "short"])
def _length(request, monkeypatch):
    monkeypatch.setattr(tables, "_FEW_ROWS", request.param)


def read(X, spec=None, known=None):
    return tables.read_table(Given.of(X, "cpu", None), "test", spec, known)


@pytest.mark.parametrize("kind", TEXT)
def test_text_becomes_sorted_codes_of_the_values_that_occur(kind):
    matrix, has_gaps, categories = read(TEXT[kind](WORDS))
    assert (has_gaps, categories) == (True, (ORDERED,))
    assert_array_equal(matrix[:, 0], CODES)


@pytest.mark.parametrize("kind", TEXT)
def test_unknown_text_and_a_column_of_gaps_are_gaps(kind):
    known = (("ash", "oak"),)
    matrix = read(TEXT[kind](WORDS), known=known).matrix
    assert_array_equal(matrix[:, 0], [1 if word == "oak" else np.nan for word in WORDS])
    assert np.isnan(read(TEXT[kind]([None] * 5), known=known).matrix).all()


@pytest.mark.parametrize("kind", WHOLE)
def test_whole_numbers_as_categories_keep_every_digit(kind):
    matrix, _, categories = read(WHOLE[kind](NUMBERS), ["a"])
    assert categories == ((-1, 5, 7, 2**60 + 1),)
    assert_array_equal(matrix[:, 0], CODES)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_numbers_as_text_are_numbers_and_odd_columns_are_named(frame):
    assert_array_equal(read(frame({"a": ["2.5", None, "-1"]})).matrix[:, 0], [2.5, np.nan, -1])
    with pytest.raises(ValueError, match=r"'a' holds numbers, but also \['1,5'\]"):
        read(frame({"a": [*map(str, range(30)), "1,5"]}))
    with pytest.raises(TypeError, match="'a': each argument must be a string or a number"):
        read(frame({"a": [[1], [2]]}))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{n},5" for n in range(30)], r"also \['0,5', .*Convert the numbers with commas"),
        ([f"{n * 100:,}" for n in range(30)], r"also \['1,000', "),
        ([*map(str, range(100)), *"abcdefg"], r"also \['a', .*Replace those"),
    ],
)
def test_commas_or_a_small_share_of_words_do_not_make_numbers_into_categories(cells, message):
    with pytest.raises(ValueError, match=f"Column 'a' holds numbers, but {message}"):
        tables.read_table(Given.of(pd.DataFrame({"a": cells}), "cpu", 1), "test", None, None)


def test_digits_with_underscores_are_no_numbers():
    found = tables.read_table(Given.of([["1_10"], ["11_0"]], "cpu", 1), "test", None, None)
    assert found.categories == (("11_0", "1_10"),)


@pytest.mark.parametrize("other", [1.0, "oak"])
def test_the_column_of_an_infinity_is_named(other):
    frame = pd.DataFrame({"a": other, "ratio": [np.nan, -np.inf]})
    with pytest.raises(ValueError, match="infinity, in column 'ratio'"):
        tables.read_table(Given.of(frame, "cpu", 1), "test", None, None)
