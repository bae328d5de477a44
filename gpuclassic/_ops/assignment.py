"""The nearest centre of each row, by canonical score and then by lowest index.

A float32 product gives each distance to within a rounding bound, and only rows with two centres
inside that bound are settled by canonical scores. Between Lloyd iterations the kernels also keep
an upper bound on each row's distance to its own centre, and a lower bound for each group of the
others, and skip the rows whose bounds stay apart. One group is Hamerly's method; one centre to a
group is Elkan's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuclassic._backend.blocks import fill_rows, tiles
from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Formula,
    Value,
    across,
    ballot,
    formula,
    lane,
    lanes,
    like,
    load,
    lowest_bit,
    maximum,
    minimum,
    pack_sum,
    pick,
    spread,
    sqrt,
    store,
    team_items,
    where,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops import folds
from gpuclassic._ops.lifting import FAR, Frame, Lifted, lift
from gpuclassic._ops.pairs import fold_pairs, folded
from gpuclassic._ops.screening import screen_scores
from gpuclassic._ops.selection import Best, keep_best

_INFINITY = float("inf")
_ROUND_UP = 1 + 2.0**-21
_ROUND_DOWN = 1 - 2.0**-21


class Centres(NamedTuple):
    """Centres made ready for products, and how far each moved since the last assignment."""

    values: Array
    frame: Frame
    doubled: Array  # the lifted centres times -2
    lengths: Array
    moves: Array | None

    @classmethod
    def of(cls, values: Array, frame: Frame, squared_moves: Array | None = None) -> "Centres":
        device = device_of(values)
        xp = device.xp
        lifted = lift(values, device.arange(values.shape[0]), frame)
        moves = None
        if squared_moves is not None:
            moves = xp.sqrt(squared_moves) * (frame.scale * _ROUND_UP)
            moves = xp.astype(minimum(moves, FAR * FAR), frame.dtype)
        return cls(values, frame, -2 * lifted.rows, lifted.lengths, moves)


@dataclass
class Bounds:
    """What the kernels remember about one block of rows. It never changes a result."""

    groups: int  # with none, all the rows are lifted once and compared every time
    labels: Array = None
    upper: Array = None
    lower: Array = None  # row w * groups + g holds group g for the w-th pack of rows
    lifted: Lifted | None = None


@formula
def _at_least(product: Value, lengths: Value, relative: Value, floor: Value) -> Value:
    """A lower bound on a squared distance, from ``-2x·c`` and ``|x|² + |c|²``."""
    return product + (lengths - relative * lengths) - floor


@formula
def _at_most(at_least: Value, lengths: Value, relative: Value, floor: Value) -> Value:
    """The upper bound that goes with a lower one. A row that was clipped has none."""
    error = relative * lengths + floor
    unclipped = lengths < like(FAR * FAR / 2, lengths)
    return where(unclipped, at_least + error + error, like(_INFINITY, lengths))


@op
def nearest_centres(X: Array, centres: Centres, bounds: Bounds | None = None) -> Array:
    """The index of each row's nearest centre. Pass the same ``bounds`` with the same rows."""
    device = device_of(X)
    xp, k = device.xp, centres.values.shape[0]
    error = centres.frame.relative, centres.frame.floor

    def labels(tile: slice) -> Array:
        rows = device.arange(tile.start, tile.stop)
        lifted = lift(X, rows, centres.frame)
        lengths = lifted.lengths[:, None] + centres.lengths
        lower = _at_least(lifted.rows @ centres.doubled.T, lengths, *error)
        limits = xp.min(_at_most(lower, lengths, *error), axis=1)
        offsets = device.zeros((1, k), lower.dtype)
        pairs = screen_scores(lower, 0, offsets, limits, device.arange(k), lower.size)
        assert pairs is not None
        i, j = pairs.queries + tile.start, pairs.references
        scores = fold_pairs(X, centres.values, i, j, folds.squares)
        return keep_best(scores, pairs, Best.empty(device, rows.shape[0], 1)).indices[:, 0]

    return fill_rows(
        device, labels, tiles(device, X.shape[0], 8 * X.shape[1] + 32 * k), (), xp.int64
    )


@kernel()
def _loosen_bounds(
    lower: Array,
    upper: Array,
    labels: Array,
    moves: Array,
    group_moves: Array,
    least: Array,
    stale: Array,
) -> None:
    groups = group_moves.shape[0]
    for word in team_items():
        start = word * PACK
        nearest = spread(like(_INFINITY, moves[0]))
        for group in range(groups):
            bound = load(lower, word * groups + group, 0) - group_moves[group]
            bound = bound * like(_ROUND_DOWN, bound)
            store(lower, word * groups + group, 0, bound)
            nearest = minimum(nearest, bound)
        store(least, 0, start, nearest)
        for row in across(start, min(start + PACK, labels.shape[0])):
            own = (upper[row] + moves[labels[row]]) * like(_ROUND_UP, moves[0])
            upper[row] = own
            stale[row] = own >= least[0, row]


@formula
def _root_at_least(squared: Value) -> Value:
    return sqrt(maximum(squared, like(0, squared))) * like(_ROUND_DOWN, squared)


@kernel()
def _choose_centres(
    products: Array,
    row_lengths: Array,
    centre_lengths: Array,
    relative: Value,
    floor: Value,
    rows: Array,
    X: Array,
    centres: Array,
    span: int,
    scratch: Array,
    labels: Array,
    upper: Array,
    lower: Array,
    *,
    fold: Formula,
    merge: Formula,
) -> None:
    """Each lane follows one row down the centres. ``span`` centres make a group."""
    k = centres.shape[0]
    groups = (k + span - 1) // span
    for word in team_items():
        start = word * PACK
        stop = min(start + PACK, rows.shape[0])
        own_lengths = load(row_lengths, 0, start)
        infinite = spread(like(_INFINITY, floor))
        best = infinite
        runner_up = infinite
        beside_best = infinite  # the second best of the best one's group
        label = spread(like(0, floor))
        for group in range(groups):
            first = infinite
            second = infinite
            holder = label
            for j in range(group * span, min(group * span + span, k)):
                lengths = own_lengths + centre_lengths[j]
                score = _at_least(load(products, j, start), lengths, relative, floor)
                second = minimum(second, maximum(first, score))
                holder = where(score < first, like(j, floor), holder)
                first = minimum(first, score)
            runner_up = minimum(minimum(runner_up, second), maximum(best, first))
            label = where(first < best, holder, label)
            beside_best = where(first < best, second, beside_best)
            best = minimum(best, first)
            if groups > 1:
                store(scratch, 0, start, _root_at_least(first))
                for i in across(start, stop):
                    lower[(rows[i] >> 5) * groups + group, rows[i] & 31] = scratch[0, i]

        store(scratch, 0, start, _root_at_least(beside_best))
        store(scratch, 1, start, label)
        store(scratch, 2, start, own_lengths)
        for i in across(start, stop):
            row = rows[i]
            chosen = int(scratch[1, i])
            labels[row] = chosen
            own_group = chosen // span if groups > 1 else 0
            lower[(row >> 5) * groups + own_group, row & 31] = scratch[0, i]
            scratch[2, i] += centre_lengths[chosen]
        limit = _at_most(best, load(scratch, 2, start), relative, floor)
        reach = sqrt(limit) * like(_ROUND_UP, floor)
        # A row that is settled below may not keep this label, so its bounds must not be relied on.
        store(scratch, 0, start, where(runner_up > limit, reach, infinite))
        for i in across(start, stop):
            upper[rows[i]] = scratch[0, i]

        unsure = ballot(runner_up <= limit) & ((1 << (stop - start)) - 1)
        while unsure != 0:
            position = lowest_bit(unsure)
            unsure = unsure & (unsure - 1)
            row = rows[start + position]
            row_limit = pick(limit, position)
            least = _INFINITY
            chosen = 0
            for j in range(k):
                length = row_lengths[0, start + position] + centre_lengths[j]
                if _at_least(products[j, start + position], length, relative, floor) <= row_limit:
                    exact = folded(X, row, centres, j, 0.0, 0.0, 0.0, fold=fold, merge=merge)
                    if exact < least:
                        least = exact
                        chosen = j
            if lane() == position % lanes():
                labels[row] = chosen


def _stale_rows(centres: Centres, bounds: Bounds, span: int) -> Array:
    """Loosen the bounds by the centres' moves, and list the rows that they no longer settle."""
    assert centres.moves is not None
    device, count, dtype = device_of(bounds.labels), bounds.labels.shape[0], centres.frame.dtype
    words, k = -(-count // PACK), centres.moves.shape[0]
    padded = device.zeros(k + -k % span, dtype)
    padded[:k] = centres.moves
    group_moves = padded.reshape(-1, span).max(axis=1)
    least, stale = device.empty((1, words * PACK), dtype), device.empty(count, device.xp.bool)
    state = (bounds.lower, bounds.upper, bounds.labels)
    _loosen_bounds.launch(words, *state, centres.moves, group_moves, least, stale)
    return stale.nonzero()[0]


def _lifted_packs(X: Array, rows: Array, frame: Frame) -> Lifted:
    device = device_of(X)
    return lift(X, device.xp.concat([rows, device.zeros(-rows.shape[0] % PACK, rows.dtype)]), frame)


def _choose(
    X: Array, rows: Array, lifted: Lifted, centres: Centres, bounds: Bounds, span: int
) -> None:
    device, frame, width = device_of(X), centres.frame, lifted.rows.shape[0]
    products, scratch = (
        device.put(centres.doubled @ lifted.rows.T),
        device.empty((3, width), frame.dtype),
    )
    relative, floor = map(products.dtype.type, (frame.relative, frame.floor))
    _choose_centres.launch(
        width // PACK,
        *(products, lifted.lengths[None, :], centres.lengths, relative, floor),
        *(rows, X, centres.values, span, scratch, bounds.labels, bounds.upper, bounds.lower),
        fold=folds.squares,
        merge=pack_sum,
    )


@nearest_centres.fast
def _nearest_centres_fast(X: Array, centres: Centres, bounds: Bounds | None = None) -> Array:
    device, bounds, frame = device_of(X), bounds or Bounds(1), centres.frame
    count, (k, columns) = X.shape[0], centres.values.shape
    span = -(-k // max(bounds.groups, 1))
    is_first = bounds.labels is None or centres.moves is None
    if is_first:
        bounds.labels, bounds.upper = (
            device.empty(count, np.int64),
            device.empty(count, frame.dtype),
        )
        bounds.lower = device.zeros((-(-count // PACK) * -(-k // span), PACK), frame.dtype)
        bounds.lifted = _lifted_packs(X, device.arange(count), frame) if not bounds.groups else None
    else:
        bounds.labels = bounds.labels.copy()  # the caller keeps the previous labels
    if bounds.lifted is not None:
        _choose(X, device.arange(count), bounds.lifted, centres, bounds, k)
        return bounds.labels
    stale = device.arange(count) if is_first else _stale_rows(centres, bounds, span)
    row_bytes = (columns + k + 8) * centres.lengths.itemsize
    for tile in tiles(device, stale.shape[0], row_bytes) if stale.shape[0] else ():
        _choose(X, stale[tile], _lifted_packs(X, stale[tile], frame), centres, bounds, span)
    return bounds.labels
