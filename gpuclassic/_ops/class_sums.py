"""Weighted float64 sums of dense rows, by class.

Rows are cut into pieces by the shape and the kind of device alone. A piece has sums of its own, in
which each column belongs to one lane, so no atomics are needed and a run repeats bit for bit.
"""

from collections.abc import Callable

from gpuclassic._backend.blocks import fixed_blocks, sum_blocks
from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    Array,
    Formula,
    Value,
    across,
    formula,
    lane,
    multiply,
    team_items,
    truncate,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.sums import FixedPoint, group_sums

_VALUES_IN_A_PIECE = 1 << 18  # where a piece is a thread's
_LEAST_PIECES = 16  # in a launch


@formula
def offset(x: Value, origin: Value) -> Value:
    return x - origin


@formula
def excess(x: Value, origin: Value) -> Value:
    return where(x > origin, 1.0, x - x)


def _portable_blocks(X: Array, row_bytes: int) -> list[slice]:
    return fixed_blocks(X.shape[0], max(device_of(X).fixed_block_bytes // row_bytes, 1))


def _by_pieces(X: Array, classes: int, width: int, launch: Callable[..., None]) -> Array:
    """The total of the (classes, width) sums that ``launch`` makes for each piece of the rows."""
    device, (rows, columns) = device_of(X), X.shape
    # A piece must be long enough to repay clearing and adding up its sums.
    least = max(4 * classes * width // columns, 1)
    length = max(device.piece_length or max(_VALUES_IN_A_PIECE // columns, 4 * least), least)
    at_once = max(device.fixed_block_bytes // (8 * classes * width), _LEAST_PIECES)

    def of_block(block: slice) -> Array:
        pieces = -(-(block.stop - block.start) // length)
        sums = device.zeros((pieces * classes, width), device.xp.float64)
        launch(pieces, sums, block, length)
        return sums if pieces == 1 else sums.reshape(pieces, classes, width).sum(axis=0)

    return sum_blocks(device, of_block, fixed_blocks(rows, length * at_once))


@op
def class_sums(
    X: Array,
    codes: Array,
    weights: Array,
    origins: Array,
    term: Formula,
    squares: bool = False,
    has_gaps: bool = False,
) -> Array:
    """For each class, the weighted sums of ``term(X[i, j], origins[codes[i], j])``.

    A row of the result holds those sums; with ``squares``, the sums of the terms' squares; with
    ``has_gaps`` too, each column's weight that is not NaN; and last the weight of the class.
    """
    device, classes = device_of(X), origins.shape[0]
    xp = device.xp

    def of_block(block: slice) -> Array:
        rows, own = widen(X[block, :]), codes[block]
        terms = term(rows, xp.take(origins, own, axis=0))
        terms = xp.where(rows == rows, terms, 0.0) if has_gaps else terms
        planes = [terms, terms * terms] if squares else [terms]
        planes += [widen(rows == rows)] if has_gaps else []
        members = xp.where(device.arange(classes)[:, None] == own, weights[block], 0.0)
        return members @ xp.concat([*planes, xp.ones_like(rows[:, :1])], axis=1)

    return sum_blocks(device, of_block, _portable_blocks(X, 48 * X.shape[1] + 9 * classes))


@kernel()
def _class_sums(
    sums: Array,
    X: Array,
    codes: Array,
    weights: Array,
    origins: Array,
    length: int,
    *,
    term: Formula,
    squares: bool,
    has_gaps: bool,
) -> None:
    columns = X.shape[1]
    for piece in team_items():
        for i in range(piece * length, min(piece * length + length, X.shape[0])):
            code, weight = codes[i], weights[i]
            own = piece * origins.shape[0] + code
            for j in across(0, columns):
                x = widen(X[i, j])
                value = term(x, origins[code, j])
                if has_gaps:
                    value = where(x == x, value, 0.0)
                    sums[own, 2 * columns + j] += where(x == x, weight, 0.0)
                weighted = multiply(weight, value)
                sums[own, j] += weighted
                if squares:
                    sums[own, columns + j] += multiply(weighted, value)
            if lane() == 0:
                sums[own, sums.shape[1] - 1] += weight


@class_sums.fast
def _class_sums_fast(
    X: Array,
    codes: Array,
    weights: Array,
    origins: Array,
    term: Formula,
    squares: bool = False,
    has_gaps: bool = False,
) -> Array:
    def launch(pieces: int, sums: Array, block: slice, length: int) -> None:
        rows = X[block, :]
        _class_sums.launch(
            pieces,
            *(sums, rows, codes[block], weights[block], origins, length),
            cost=2 * rows.size,
            term=term,
            squares=squares,
            has_gaps=has_gaps,
        )

    return _by_pieces(X, origins.shape[0], (1 + squares + has_gaps) * X.shape[1] + 1, launch)


@op
def category_sums(
    X: Array, codes: Array, weights: Array, columns: Array, starts: Array, classes: int, cells: int
) -> Array:
    """Each class's weight in each of ``cells`` categories, and last the weight of the class.

    The value ``x`` in ``columns[j]`` is the category ``starts[j] + int(x)``, and NaN is none.
    Weights are at most 1.
    """
    device, width = device_of(X), cells + 1
    xp = device.xp

    def of_block(block: slice) -> Array:
        values, firsts = xp.take(X[block, :], columns, axis=1), codes[block][:, None] * width
        is_there = values == values
        keys = firsts + starts[:-1] + truncate(xp.where(is_there, values, 0.0))
        keys = xp.concat([xp.where(is_there, keys, -1), firsts + cells], axis=1)
        amounts = xp.reshape(weights[block][:, None] + 0 * widen(keys), (-1, 1))
        keys, form = xp.reshape(keys, (-1,)), FixedPoint.holding(amounts, None)
        ones, nowhere = xp.ones_like(amounts[:, 0]), xp.full_like(keys, -1)
        sums = group_sums(amounts, ones, keys, nowhere, classes * width, form)
        return xp.reshape(form.totals(sums)[0], (classes, width))

    return sum_blocks(device, of_block, _portable_blocks(X, 64 * X.shape[1]))


@kernel()
def _category_sums(
    sums: Array,
    X: Array,
    codes: Array,
    weights: Array,
    columns: Array,
    starts: Array,
    classes: int,
    length: int,
) -> None:
    for piece in team_items():
        for i in range(piece * length, min(piece * length + length, X.shape[0])):
            own, weight = piece * classes + codes[i], weights[i]
            for j in across(0, columns.shape[0]):
                x = widen(X[i, columns[j]])
                if x == x:
                    sums[own, starts[j] + truncate(x)] += weight
            if lane() == 0:
                sums[own, sums.shape[1] - 1] += weight


@category_sums.fast
def _category_sums_fast(
    X: Array, codes: Array, weights: Array, columns: Array, starts: Array, classes: int, cells: int
) -> Array:
    def launch(pieces: int, sums: Array, block: slice, length: int) -> None:
        rows = X[block, :]
        arguments = (sums, rows, codes[block], weights[block], columns, starts, classes, length)
        _category_sums.launch(pieces, *arguments, cost=4 * rows.size)

    return _by_pieces(X, classes, cells + 1, launch)
