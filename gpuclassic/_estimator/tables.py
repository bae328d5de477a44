"""Read a table that may have text, categories and gaps into one matrix of numbers."""

import functools
import itertools
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import CPU, Array, device_of, to_host
from gpuclassic._backend.sparse import Csr, Matrix, stored
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.categories import (
    are_plain,
    as_category,
    as_number,
    check_kind,
    holds_numbers,
    holds_times,
    in_order,
)
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic._estimator.inputs import extremes

CATEGORICAL_FEATURES = rules.ARRAY + rules.one_of("from_dtype") + rules.NONE

_MANY_CATEGORIES = 20
_WHOLE_IN_FLOAT32 = 1 << 24
_FEW_ROWS = 2048  # which Python looks up before a frame library has planned its query


class _Cells(NamedTuple):
    """Row i holds ``values[places[i]]``, or a gap at -1. With no places, it holds ``values[i]``."""

    values: list[Any]
    places: np.ndarray | None = None


class _Column(NamedTuple):
    name: Any
    is_numeric: bool  # by its dtype
    is_categorical: bool  # likewise
    cells: Callable[[], _Cells]
    numbers: Callable[[], np.ndarray]


def _cells_of(series: Any) -> _Cells:
    """The frame's own library finds the distinct values, so that Python sees each only once."""
    if len(series) < _FEW_ROWS:
        return _Cells(series.to_list())
    if series.implementation.is_pandas():
        places, values = series.to_native().factorize()
        return _Cells(values.tolist(), places)
    if not (series.dtype.is_integer() or series.dtype in (nw.String, nw.Categorical, nw.Enum)):
        return _Cells(series.to_list())
    if series.implementation.is_pyarrow():
        coded = series.to_native().dictionary_encode().combine_chunks()
        places = coded.indices.cast("int64").fill_null(-1).to_numpy()
        is_used = np.zeros(len(coded.dictionary) + 1, bool)
        is_used[places] = True  # a slice keeps the dictionary of the whole
        listed = zip(coded.dictionary.to_pylist(), is_used.tolist(), strict=False)
        return _Cells([value if used else None for value, used in listed], places)
    if not (values := series.unique().drop_nulls().to_list()):
        return _Cells([], np.full(len(series), -1))
    places = series.replace_strict(values, list(range(len(values))), return_dtype=nw.Int32)
    return _Cells(values, places.fill_null(-1).to_numpy())


def _listed(cells: np.ndarray) -> _Cells:
    return _Cells(cells.tolist())


def _series(frame: Any, name: Any, dtype: Any) -> _Column:
    if dtype.is_temporal():
        raise holds_times(name)

    def numbers() -> np.ndarray:
        return frame.get_column(name).cast(dtype if dtype == nw.Float32 else nw.Float64).to_numpy()

    kinds = dtype.is_numeric() or dtype == nw.Boolean, dtype in (nw.Categorical, nw.Enum)
    return _Column(name, *kinds, lambda: _cells_of(frame.get_column(name)), numbers)


def _columns(X: Any) -> list[_Column] | None:
    """The columns of a frame or of an array of objects or text. Other input has none."""
    if isinstance(X, list | tuple):
        array = np.asarray(X)
        X = np.asarray(X, dtype=object) if array.dtype.kind == "U" else array
    if isinstance(X, np.ndarray):
        if X.dtype.kind not in "OUT" or X.ndim != 2 or X.size == 0:
            return None
        cells = np.ma.asarray(X).T  # a masked cell is listed as None
        return [
            _Column(j, False, False, functools.partial(_listed, own), own.copy)
            for j, own in enumerate(cells)
        ]
    if not nw.dependencies.is_into_dataframe(X) or 0 in X.shape:
        return None
    frame = nw.from_native(X, eager_only=True)
    return [_series(frame, name, dtype) for name, dtype in frame.schema.items()]


def _declared(spec: Any, width: int, columns: list[_Column] | None) -> np.ndarray:
    """The mask that ``categorical_features`` stands for."""
    if spec is None or isinstance(spec, str):
        return np.array([c.is_categorical for c in columns]) if columns else np.zeros(width, bool)
    chosen, mask = to_host(spec), np.zeros(width, bool)
    if isinstance(spec, list | tuple) and chosen.dtype.kind == "U":  # positions among names
        chosen = np.array(spec, dtype=object)
    if chosen.dtype == bool and chosen.shape != mask.shape:
        raise ValueError(f"categorical_features is a mask of shape {chosen.shape}, not ({width},).")
    if chosen.dtype == bool:
        return chosen.copy()
    names = {column.name: j for j, column in enumerate(columns or ())}
    for item in chosen.tolist():
        if isinstance(item, str) and item in names:
            mask[names[item]] = True
        elif isinstance(item, int | np.integer) and 0 <= item < width:
            mask[item] = True
        else:
            raise ValueError(
                f"categorical_features has {item!r}, which is neither a column's name nor a "
                f"position from 0 to {width - 1}."
            )
    return mask


def _distinct(column: _Column) -> tuple[_Cells, list[Any]]:
    """The cells, and their values other than None, NaN and pandas' NA, which has no truth value."""
    try:
        cells = column.cells()
        values = set(cells.values)
    except TypeError as error:
        message = f"Column {column.name!r}: each argument must be a string or a number ({error})."
        raise TypeError(message) from error
    if (kinds := set(map(type, values))) == {str}:
        return cells, list(values)
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        raise ValueError(f"Complex data not supported, and column {column.name!r} has some.")
    return cells, [
        v for v in values if v is not None and ((v == v) is True or (v == v) is np.True_)
    ]


def _learn(column: _Column, values: list[Any], is_declared: bool) -> tuple[Any, ...] | None:
    if not is_declared and values and holds_numbers(column.name, values):
        return None
    return in_order(values if are_plain(values) else set(map(as_category, values)))


def _looked_up(
    column: _Column, cells: _Cells, values: list[Any], known: tuple[Any, ...] | None
) -> np.ndarray:
    if known is None:
        codes = {value: as_number(value) for value in values}
        if words := sorted(str(value) for value, code in codes.items() if code is None):
            raise ValueError(
                f"Column {column.name!r} held no text in the fit, but has {words[0]!r}."
            )
    else:
        codes = dict(zip(known, itertools.count()))
        if not are_plain(values):
            categories = {value: as_category(value) for value in values}
            codes = {value: codes.get(own, math.nan) for value, own in categories.items()}
            values = list(categories.values())
        check_kind(column.name, {type(value) is str for value in values}, known)
    dtype = np.float32 if known is not None and len(known) < _WHOLE_IN_FLOAT32 else np.float64
    listed = map(codes.get, cells.values, itertools.repeat(math.nan))
    table = np.fromiter(itertools.chain(listed, [math.nan]), dtype, len(cells.values) + 1)
    return table[:-1] if cells.places is None else table.take(cells.places)


def _side_by_side(vectors: list[np.ndarray]) -> np.ndarray:
    """Tile by tile, which keeps the transposing within the cache."""
    matrix = np.empty((len(vectors[0]), len(vectors)), np.result_type(*{v.dtype for v in vectors}))

    def fill(tile: slice) -> None:
        matrix[tile] = np.array([vector[tile] for vector in vectors], matrix.dtype).T

    # A tile of few rows would spend its time on slicing.
    map_blocks(CPU, fill, tiles(CPU, len(matrix), 2 * min(matrix[0].nbytes, 1024)))
    return matrix


def _from_columns(
    columns: list[_Column], declared: np.ndarray, known: Categories | None
) -> tuple[Matrix, Categories]:
    found: list[tuple[Any, ...] | None] = []
    vectors = []
    for j, column in enumerate(columns):
        if column.is_numeric and not declared[j]:
            found.append(None)
            vectors.append(column.numbers())
            continue
        cells, values = _distinct(column)
        found.append(_learn(column, values, declared[j]) if known is None else known[j])
        vectors.append(_looked_up(column, cells, values, found[-1]))
    return _side_by_side(vectors), tuple(found)


def _recoded(X: Array, declared: np.ndarray, known: Categories | None) -> tuple[Array, Categories]:
    """Numbers that stand for categories become codes, on the device where they are."""
    if isinstance(X, Csr):
        raise ValueError("Sparse input cannot have categorical features. Pass a dense array.")
    device = device_of(X)
    xp, found = device.xp, list(known or (None,) * X.shape[1])
    coded = xp.astype(X, X.dtype if X.shape[0] < _WHOLE_IN_FLOAT32 else xp.float64)
    for j in np.flatnonzero(declared).tolist():
        values = xp.astype(X[:, j], xp.float64)
        is_gap = xp.isnan(values)
        if (own := found[j]) is None:
            own = found[j] = tuple(to_host(xp.sort(xp.unique_values(values[~is_gap]))).tolist())
        numbers = [value for value in own if isinstance(value, int | float)]
        if not numbers and not xp.all(is_gap):
            check_kind(j, {False}, own)
        table = device.put(np.array([*numbers, math.nan], np.float64))
        codes = xp.searchsorted(table[:-1], xp.where(is_gap, 0.0, values))
        coded[:, j] = xp.where(table[codes] == values, xp.astype(codes, coded.dtype), math.nan)
    return coded, tuple(found)


def _has_gaps(matrix: Matrix, columns: list[_Column] | None) -> bool:
    values = stored(matrix)
    lowest, highest = extremes(values)
    has_gaps, xp = math.isnan(lowest), device_of(values).xp
    if xp.any(xp.isinf(values)) if has_gaps else math.isinf(max(-lowest, highest)):
        place = ""
        if columns:
            place = f", in column {columns[np.isinf(matrix).any(axis=0).argmax()].name!r}"
        raise ValueError(f"Input X contains infinity{place}.")
    if has_gaps and isinstance(matrix, Csr):
        raise ValueError("Input X contains NaN, which only dense input may have.")
    return has_gaps


def read_table(
    given: Given, owner: str, spec: Any, known: Categories | None, relearns: bool = False
) -> Reading:
    """Read X with the ``known`` categories of a fit, or else learn them.

    ``spec`` is ``categorical_features``. A column of words is categorical whatever it says, and a
    category that is not known becomes a gap. With ``relearns``, the categories are those of X
    alone, and ``known`` only keeps the columns that have some categorical.
    """
    columns = given.once("columns", lambda: _columns(given.X)) if given.home is CPU else None
    has_gaps_in = functools.partial(_has_gaps, columns=columns)
    is_plain = spec is None and (known is None or known.count(None) == len(known))
    if columns and is_plain and all(column.is_numeric for column in columns):
        columns = None  # such a frame is converted as a whole, which is quicker
    numbers: Matrix = None if columns else given.floats(owner, narrow=True)
    width = len(columns) if columns else numbers.shape[1]
    if known is None:
        declared = _declared(spec, width, columns)
    elif len(known) != width:
        raise ValueError(
            f"X has {width} features, but {owner} is expecting {len(known)} features as input."
        )
    elif relearns:
        declared, known = _declared(spec, width, columns) | np.array(list(map(bool, known))), None
    elif numbers is not None and known.count(None) == width:
        return Reading(numbers, given.once("has gaps", lambda: has_gaps_in(numbers)), known)
    else:
        declared = np.array([own is not None for own in known])

    def read() -> Reading:
        if columns:
            matrix, found = _from_columns(columns, declared, known)
            return Reading(matrix, has_gaps_in(matrix), found)
        has_gaps = has_gaps_in(numbers)
        if not declared.any():
            return Reading(numbers, has_gaps, (None,) * width)
        matrix, found = _recoded(numbers, declared, known)
        return Reading(matrix, has_gaps_in(matrix), found)

    return given.once(("table", declared.tobytes(), id(known)), read)


def point_out_identifiers(given: Given, spec: Any, reading: Reading) -> None:
    """One split on such a column of text fits every training row, and says nothing of new ones."""
    columns, most = given.made.get("columns"), max(_MANY_CATEGORIES, reading.matrix.shape[0] / 2)
    suspects = [j for j, own in enumerate(reading.categories or ()) if own and len(own) > most]
    if columns and suspects:
        declared = _declared(spec, len(columns), columns)
        for name in (columns[j].name for j in suspects if not declared[j]):
            message = (
                f"Column {name!r} has different text in most rows, like an identifier or a date. "
                "A tree learns that by heart, and then fails on new rows. Drop the column, or "
                "name it in categorical_features if it is meant."
            )
            given.once(message, functools.partial(warnings.warn, message, UserWarning, 2))
