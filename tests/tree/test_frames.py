"""Tables with text, gaps and categories go straight in."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from gpuclassic import (
    AdaBoostClassifier,
    BaggingClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from tests.tree.brute_force import assert_same_tree
from tests.tree.problems import targets_for, with_gaps

_RNG = np.random.default_rng(0)
CODES = with_gaps(_RNG.integers([4, 3, 40, 2, 30], size=(120, 5)), _RNG, 0.1)
Y = targets_for("gini5", CODES, _RNG)
WOODS, SIZES = ["ash", "elm", "oak", "yew"], ["large", "medium", "small"]
CELLS = {
    name: [None if np.isnan(code) else spell(int(code)) for code in column]
    for (name, spell), column in zip(
        {
            "wood": WOODS.__getitem__,
            "size": SIZES.__getitem__,
            "age": int,
            "felled": bool,
            "girth": float,
        }.items(),
        CODES.T,
        strict=True,
    )
}
NULLABLE = {
    "wood": "string",
    "size": "category",
    "age": "Int16",
    "felled": "boolean",
    "girth": "Float32",
}
POLARS = {
    "wood": pl.Categorical,
    "size": pl.Enum(["huge", *SIZES[::-1]]),
    "age": pl.UInt8,
    "girth": pl.Decimal(9, 2),
}
ROWS = [list(row) for row in zip(*CELLS.values(), strict=True)]
TABLES = {
    "pandas": pd.DataFrame(CELLS),
    "pandas_objects": pd.DataFrame(CELLS, dtype=object),
    "pandas_nullable": pd.DataFrame(CELLS).astype(NULLABLE),
    "pandas_nullable_as_objects": pd.DataFrame(CELLS).astype(NULLABLE).astype(object),
    "pandas_reindexed": pd.DataFrame(CELLS, index=[7] * 120),
    "pandas_unnamed": pd.DataFrame(ROWS),
    "polars": pl.DataFrame(CELLS),
    "polars_typed": pl.DataFrame(CELLS).cast(POLARS),
    "lists": ROWS,
    "objects": np.array(ROWS, dtype=object),
}
each_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


@pytest.mark.parametrize("name", TABLES)
def test_every_kind_of_table_gives_the_tree_of_its_codes(name):
    table = TABLES[name]
    model = DecisionTreeClassifier().fit(table, Y)
    coded = DecisionTreeClassifier(categorical_features=[0, 1]).fit(CODES, Y)
    assert_array_equal(model.is_categorical_, [True, True, False, False, False])
    assert_array_equal(model.tree_.threshold, coded.tree_.threshold)
    assert_array_equal(model.apply(table), coded.apply(CODES))
    assert model.tree_.categories[:2] == (tuple(WOODS), tuple(SIZES))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("name", TABLES)
def test_any_other_kind_can_be_predicted_a_row_at_a_time(name):
    model = DecisionTreeClassifier().fit(TABLES["polars_typed"], Y)
    rows = [model.apply(TABLES[name][row : row + 1])[0] for row in range(30)]
    assert_array_equal(rows, model.apply(TABLES["polars_typed"])[:30])


@pytest.mark.parametrize("name", ["pandas_nullable", "polars"])
@pytest.mark.parametrize(
    "make",
    [
        lambda **declared: DecisionTreeRegressor(**declared),
        lambda **declared: RandomForestClassifier(5, random_state=0, **declared),
        lambda **declared: RandomForestRegressor(5, random_state=0, **declared),
        lambda **declared: AdaBoostClassifier(DecisionTreeClassifier(max_depth=1, **declared)),
        lambda **declared: BaggingClassifier(DecisionTreeClassifier(**declared), 3, random_state=0),
        lambda **declared: BaggingClassifier(
            DecisionTreeClassifier(**declared), 3, max_features=3, random_state=0
        ),
        lambda **declared: VotingClassifier([("tree", DecisionTreeClassifier(**declared))]),
    ],
    ids=["tree", "forest", "regression", "adaboost", "bagging", "subspaces", "voting"],
)
def test_every_model_of_trees_takes_them(name, make):
    model = pickle.loads(pickle.dumps(make().fit(TABLES[name], Y)))
    coded = make(categorical_features=[0, 1]).fit(CODES, Y)
    assert_array_equal(model.predict(TABLES[name]), coded.predict(CODES))
    assert list(model.feature_names_in_) == list(CELLS)


@pytest.mark.parametrize(
    "declared", [["age"], [2], ("wood", 2), [False, False, True, False, False], pd.Index(["age"])]
)
@pytest.mark.parametrize("name", ["pandas", "pandas_nullable", "polars"])
def test_numbers_are_declared_categorical_by_name_position_or_mask(name, declared):
    model = DecisionTreeClassifier(categorical_features=declared).fit(TABLES[name], Y)
    coded = DecisionTreeClassifier(categorical_features=[0, 1, 2]).fit(CODES, Y)
    assert_array_equal(model.apply(TABLES[name]), coded.apply(CODES))


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([10, 20, 30], categories=[30, 40, 10, 20]),
        pd.Categorical(["10", "20", "30"]),
        pd.cut([1, 5, 9], 3),
        ["a", 20, "c"],
        [b"a", b"b", b"c"],
    ],
    ids=["integers", "digits", "intervals", "mixed", "bytes"],
)
def test_categories_of_any_type_are_split_by_subset(column):
    frame = pd.DataFrame({"a": column})
    model = DecisionTreeClassifier(max_depth=1).fit(frame, [0, 1, 0])
    assert_array_equal(model.predict(frame[::-1][1:]), [1, 0])


@pytest.mark.parametrize("cells", [["1", "2.5", "10"], [decimal.Decimal(v) for v in (1, 2.5, 10)]])
@each_library
def test_numbers_in_disguise_are_numbers(frame, cells):
    model = DecisionTreeClassifier().fit(frame({"a": cells}), [0, 0, 1])
    assert (model.is_categorical_, model.tree_.threshold[0]) == (None, 6.25)


@each_library
def test_a_frame_of_numbers_and_gaps_is_the_array(frame):
    numbers = frame({name: CELLS[name] for name in ("age", "felled", "girth")})
    numbers = numbers.convert_dtypes() if frame is pd.DataFrame else numbers
    model = DecisionTreeClassifier().fit(numbers, Y)
    assert_same_tree(model, DecisionTreeClassifier().fit(CODES[:, 2:], Y))


@each_library
def test_a_column_of_gaps_is_ignored_whatever_it_holds_later(frame):
    model = DecisionTreeClassifier().fit(frame({"a": [None, None], "b": [0, 1]}), [0, 1])
    for later in (["x", "y"], [1.5, 2.5]):
        assert_array_equal(model.predict(frame({"a": later, "b": [1, 0]})), [1, 0])


@each_library
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([*map(str, range(29)), "?"], r"'a' holds numbers, but also \['\?'\]"),
        ([datetime.datetime(2020, 1, day + 1) for day in range(30)], "'a' holds dates"),
        ([datetime.date(2020, 1, day + 1) for day in range(30)], "'a' holds dates"),
        ([datetime.timedelta(day) for day in range(30)], "'a' holds dates"),
        ([[1, 2]] * 30, "'a': each argument must be a string or a number"),
        ([1j] * 30, "Complex data"),
        ([np.inf] * 30, "contains infinity"),
    ],
    ids=["stray_word", "times", "dates", "durations", "lists", "complex", "infinity"],
)
def test_a_column_that_is_neither_numbers_nor_categories_is_named(frame, column, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DecisionTreeClassifier().fit(frame({"a": column, "b": ["x"] * 30}), [0, 1] * 15)


@each_library
@pytest.mark.parametrize(
    ("later", "message"),
    [
        ({"word": [1], "number": [1]}, "'word' holds no text"),
        ({"word": ["x"], "number": ["one"]}, "'number' held no text in the fit, but has 'one'"),
        ({"number": [1], "word": ["x"]}, "same order"),
        ({"word": ["x"]}, "now missing"),
    ],
)
def test_a_column_that_changed_its_kind_or_place_is_named(frame, later, message):
    model = DecisionTreeClassifier().fit(frame({"word": ["x", "y"], "number": [1, 2]}), [0, 1])
    with pytest.raises(ValueError, match=message):
        model.predict(frame(later))
