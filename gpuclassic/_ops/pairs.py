"""Canonical scores of listed pairs of rows: float64, in one order, on every device.

Dense rows of fewer than ``NARROW`` columns are folded in order. Longer ones, padded with zeros,
are folded into ``PACK`` interleaved totals, which are then halved down to one. Sparse rows are
folded in the order of their columns.
"""

from typing import NamedTuple

import array_api_extra as xpx

from gpuclassic._backend.blocks import fill_rows, tiles
from gpuclassic._backend.devices import device_of, namespace
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Formula,
    Value,
    formula,
    lane,
    lane_items,
    like,
    load,
    load_rest,
    minimum,
    pack_max,
    pack_sum,
    spread,
    team_items,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.sparse import Csr
from gpuclassic._ops import folds

NARROW = 16


class Pairs(NamedTuple):
    """Pairs of a query and a reference row. Those of query ``i`` begin at ``starts[i]``."""

    starts: Array
    queries: Array
    references: Array


class Factors(NamedTuple):
    """A fold's ``a`` for each pair, and its ``b`` for each pair or as one number."""

    a: Array
    b: Array | float


def _factors_of(factors: Factors | None, block: slice) -> tuple[Array, Array]:
    if factors is None:
        return None, None
    a, b = factors
    return a[block][:, None], b if isinstance(b, float) else b[block][:, None]


def _factor_arrays(factors: Factors | None, scores: Array) -> tuple[Array, Array]:
    if factors is None:
        return scores, scores  # never read
    a, b = factors
    return a, device_of(a).full(a.shape, b, a.dtype) if isinstance(b, float) else b


@op
def fold_pairs(
    left: Array, right: Array, i: Array, j: Array, fold: Formula, factors: Factors | None = None
) -> Array:
    """The fold of ``left[i[p]]`` with ``right[j[p]]``, for each pair ``p``."""
    device = device_of(left)
    xp, columns = device.xp, left.shape[1]
    merge = xp.maximum if fold is folds.largest else xp.add
    step = 1 if columns < NARROW else PACK

    def padded(matrix: Array, rows: Array) -> Array:
        return xpx.pad(widen(xp.take(matrix, rows, axis=0)), ((0, 0), (0, -columns % step)))

    def scores(block: slice) -> Array:
        x, y = padded(left, i[block]), padded(right, j[block])
        a, b = _factors_of(factors, block)
        total = device.zeros((x.shape[0], step), xp.float64)
        for c in range(0, columns, step):
            total = fold(total, x[:, c : c + step], y[:, c : c + step], a, b)
        while half := total.shape[1] // 2:
            total = merge(total[:, :half], total[:, half:])
        return total[:, 0]

    return fill_rows(device, scores, tiles(device, i.shape[0], 24 * columns), (), xp.float64)


@formula
def folded(
    left: Array,
    i: int,
    right: Array,
    j: int,
    total: Value,
    a: float,
    b: float,
    *,
    fold: Formula,
    merge: Formula,
) -> Value:
    """One score, which a whole team works out and receives. ``total`` is a zero, and the score is
    canonical if that is float64."""
    columns = left.shape[1]
    if columns < NARROW:
        for c in range(columns):
            total = fold(total, like(left[i, c], total), like(right[j, c], total), a, b)
        return total
    packed, totals = columns & -PACK, spread(total)
    for c in range(0, packed, PACK):
        x, y = load(left, i, c), load(right, j, c)
        totals = fold(totals, like(x, total), like(y, total), a, b)
    if packed < columns:
        x_rest, y_rest = load_rest(left, i, packed), load_rest(right, j, packed)
        totals = fold(totals, like(x_rest, total), like(y_rest, total), a, b)
    return merge(totals)


@kernel()
def _fold_pairs(
    left: Array,
    right: Array,
    i: Array,
    j: Array,
    a: Array,
    b: Array,
    scores: Array,
    *,
    fold: Formula,
    merge: Formula,
    has_factors: bool,
) -> None:
    for p in team_items():
        first = 0.0
        second = 0.0
        if has_factors:
            first = a[p]
            second = b[p]
        score = folded(left, i[p], right, j[p], 0.0, first, second, fold=fold, merge=merge)
        if lane() == 0:
            scores[p] = score


@fold_pairs.fast
def _fold_pairs_fast(
    left: Array, right: Array, i: Array, j: Array, fold: Formula, factors: Factors | None = None
) -> Array:
    device, count = device_of(left), i.shape[0]
    scores = device.empty(count, device.xp.float64)
    _fold_pairs.launch(
        count,
        *(left, right, i, j, *_factor_arrays(factors, scores), scores),
        cost=count * (left.shape[1] + 32) * (30 if fold is folds.powers else 1),
        fold=fold,
        merge=pack_max if fold is folds.largest else pack_sum,
        has_factors=factors is not None,
    )
    return scores


@op
def closer_scores(X: Array, trials: Array, closest: Array) -> Array:
    """``min(closest[i], squared distance of X[i] to X[trials[t]])`` at ``[t, i]``."""
    device = device_of(X)
    xp, count = device.xp, X.shape[0]
    pairs = device.arange(trials.shape[0] * count)
    scores = fold_pairs(X, X, pairs % count, xp.take(trials, pairs // count), folds.squares)
    return xp.minimum(xp.reshape(scores, (-1, count)), closest)


@kernel()
def _closer_scores(
    X: Array,
    trials: Array,
    closest: Array,
    margin: float,
    floor: float,
    scores: Array,
    *,
    fold: Formula,
    merge: Formula,
    tries_float32: bool,
) -> None:
    for i in team_items():
        limit = like(closest[i] * margin + floor, X[i, 0])
        for t in range(trials.shape[0]):
            score = closest[i]
            quick = like(0, limit)
            if tries_float32:
                quick = folded(X, i, X, trials[t], quick, 0.0, 0.0, fold=fold, merge=merge)
            if quick <= limit:
                exact = folded(X, i, X, trials[t], 0.0, 0.0, 0.0, fold=fold, merge=merge)
                score = minimum(score, exact)
            if lane() == 0:
                scores[t, i] = score


@closer_scores.fast
def _closer_scores_fast(X: Array, trials: Array, closest: Array) -> Array:
    device, (count, columns) = device_of(X), X.shape
    scores = device.empty((trials.shape[0], count), device.xp.float64)
    _closer_scores.launch(
        count,
        *(X, trials, closest, 1 + (columns + 16) * 2.0**-22, columns * 2.0**-120, scores),
        cost=scores.size * (16 + columns / 2),
        fold=folds.squares,
        merge=pack_sum,
        tries_float32=X.dtype == device.xp.float32,
    )
    return scores


@op
def fold_sparse_pairs(
    left: Csr, right: Csr, i: Array, j: Array, fold: Formula, factors: Factors | None = None
) -> Array:
    """As ``fold_pairs``, stepping through the columns that either sparse row stores."""
    device, xp = left.held_by, namespace(left)
    a, b = factors or (None, None)

    def head(matrix: Csr, at: Array, end: Array) -> tuple[Array, Array]:
        if matrix.size == 0:
            return xp.full_like(at, matrix.shape[1]), widen(xp.zeros_like(at))
        safe = xp.where(at < end, at, 0)
        column = xp.where(at < end, xp.take(matrix.columns, safe), matrix.shape[1])
        return column, xp.where(at < end, widen(xp.take(matrix.data, safe)), 0.0)

    s, s_end = xp.take(left.starts, i), xp.take(left.starts, i + 1)
    t, t_end = xp.take(right.starts, j), xp.take(right.starts, j + 1)
    total = device.zeros(i.shape, xp.float64)
    for _ in range(min(left.longest_row + right.longest_row, left.shape[1])):
        (c, x), (d, y) = head(left, s, s_end), head(right, t, t_end)
        total = fold(total, xp.where(c <= d, x, 0.0), xp.where(d <= c, y, 0.0), a, b)
        s, t = xp.where(c <= d, s + 1, s), xp.where(d <= c, t + 1, t)
    return total


@kernel(lanes=128)
def _fold_sparse_pairs(
    left: Array,
    left_columns: Array,
    left_starts: Array,
    right: Array,
    right_columns: Array,
    right_starts: Array,
    i: Array,
    j: Array,
    a: Array,
    b: Array,
    scores: Array,
    *,
    fold: Formula,
    has_factors: bool,
) -> None:
    for p in lane_items():
        first = 0.0
        second = 0.0
        if has_factors:
            first = a[p]
            second = b[p]
        s, s_end = left_starts[i[p]], left_starts[i[p] + 1]
        t, t_end = right_starts[j[p]], right_starts[j[p] + 1]
        total = 0.0
        while s < s_end and t < t_end:
            from_left = int(left_columns[s] <= right_columns[t])
            from_right = int(right_columns[t] <= left_columns[s])
            x, y = widen(left[s]) * from_left, widen(right[t]) * from_right
            total = fold(total, x, y, first, second)
            s += from_left
            t += from_right
        for rest in range(s, s_end):
            total = fold(total, widen(left[rest]), 0.0, first, second)
        for rest in range(t, t_end):
            total = fold(total, 0.0, widen(right[rest]), first, second)
        scores[p] = total


@fold_sparse_pairs.fast
def _fold_sparse_pairs_fast(
    left: Csr, right: Csr, i: Array, j: Array, fold: Formula, factors: Factors | None = None
) -> Array:
    device, count = left.held_by, i.shape[0]
    scores = device.empty(count, device.xp.float64)
    _fold_sparse_pairs.launch(
        count,
        *(left.data, left.columns, left.starts, right.data, right.columns, right.starts),
        *(i, j, *_factor_arrays(factors, scores), scores),
        cost=count * 16 * (left.size / left.shape[0] + right.size / right.shape[0]),
        fold=fold,
        has_factors=factors is not None,
    )
    return scores
