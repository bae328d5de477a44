"""Logarithms of sums of kernel values over all the references.

Distances come from direct differences, which lose nothing far from the origin. The references are
cut into spans by their shape alone. Each span gives a query ``total * 2 ** shift``, so nothing
underflows in the tails, float32 sums stay short, and even one query is many work items.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from gpuclassic._backend.blocks import fill_rows, map_blocks, tiles
from gpuclassic._backend.devices import device_of, namespace
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Formula,
    Value,
    absolute,
    exp2,
    formula,
    lane,
    like,
    load,
    maximum,
    multiply,
    multiply_add,
    pack_max,
    pack_sum,
    spread,
    team_items,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.profiles import Profile, same

_Four: TypeAlias = tuple[Value, Value, Value, Value]

_INFINITY = float("inf")
_UNROLLED_BYTES = 16  # queries no longer than this stay in registers
_SPAN_BYTES = 1 << 18  # a span stays in the cache while every query passes over it


def in_packs(rows: Array, weights: Array, dtype: Any, decays: bool) -> Array:
    """``packs[w]`` is each column of the ``w``-th pack of rows, and then their weights.

    Those are base-2 logarithms for a kernel that ``decays``. Padding has no weight.
    """
    device, (count, columns) = device_of(rows), rows.shape
    xp, words, whole = device.xp, -(-count // PACK), count // PACK
    packs = device.zeros((words, columns + 1, PACK), dtype)

    def fill(tile: slice) -> None:
        part = xp.astype(rows[tile.start * PACK : tile.stop * PACK, :], dtype, copy=False)
        packs[tile, :columns, :] = xp.reshape(part, (-1, PACK, columns)).mT

    if whole:
        map_blocks(device, fill, tiles(device, whole, 16 * PACK * columns))
    if whole < words:
        packs[whole, :columns, : count % PACK] = xp.astype(rows[whole * PACK :, :], dtype).T
    padded = device.full(words * PACK, -_INFINITY if decays else 0, dtype)
    padded[:count] = xp.astype(xp.log2(weights) if decays else weights, dtype, copy=False)
    packs[:, columns, :] = xp.reshape(padded, (words, PACK))
    return xp.reshape(packs, (words, -1))


def _span(packs: Array) -> int:
    return min(max(_SPAN_BYTES // (8 * packs.shape[1]), 8), 128)


def query_bytes(packs: Array) -> int:
    """The working memory of ``log_kernel_sums`` for each query."""
    return 48 * -(-packs.shape[0] // _span(packs))


def log_sum_exp2(shifts: Array, totals: Array | float) -> Array:
    """``log Σ totals * 2 ** shifts`` along each row."""
    xp = namespace(shifts)
    top = xp.max(shifts, axis=1, keepdims=True)
    top = xp.where(top > -_INFINITY, top, 0.0)
    return _log(xp.sum(totals * exp2(shifts - top), axis=1)) + top[:, 0] * math.log(2)


def _log(values: Array) -> Array:
    with np.errstate(divide="ignore"):  # a query may be out of every kernel's reach
        return namespace(values).log(values)


@formula
def _depth(u: Value, reach: Value, rate: Value) -> Value:
    """``max(1 - u / reach, 0)``, which is above zero exactly when ``u < reach``."""
    return multiply(maximum(reach - u, like(0, u)), rate)


def scores_with_packs(queries: Array, packs: Array, fold: Formula, own: int | None) -> Array:
    """The fold of every pair, as float64. It is infinite for query ``i`` with row ``own + i``."""
    device, (count, columns) = device_of(queries), queries.shape
    scores = device.zeros((1, 1, 1), queries.dtype)
    for c in range(columns):
        x, y = queries[:, c][:, None, None], packs[:, c * PACK : (c + 1) * PACK]
        scores = fold(scores, x, y, None, None)
    scores = widen(device.xp.reshape(scores, (count, -1)))
    if own is None:
        return scores
    is_own = device.arange(own, own + count)[:, None] == device.arange(scores.shape[1])
    return device.xp.where(is_own, _INFINITY, scores)


@op
def log_kernel_sums(
    queries: Array, packs: Array, profile: Profile, own: int | None, windows: Array | None = None
) -> Array:
    """The float64 ``log Σⱼ weight[j] * kernel(queries[i], reference[j])``.

    ``packs`` come from ``in_packs``, in the dtype of the queries, and no weight is above 1. With
    ``own``, query ``i`` leaves out reference ``own + i``. With ``windows``, whose columns never
    fall, the terms outside ``range(*windows[i])`` are negligible and may be skipped.
    """
    device, (count, columns) = device_of(queries), queries.shape
    xp, size = device.xp, packs.shape[0] * PACK
    weights = widen(xp.reshape(packs[:, columns * PACK :], (1, size)))

    def sums(tile: slice) -> Array:
        first = None if own is None else own + tile.start
        u = profile.convert(scores_with_packs(queries[tile, :], packs, profile.fold, first))
        if profile.height is None:
            return log_sum_exp2(weights - u / profile.reach, 1.0)
        heights = profile.height(_depth(u, profile.reach, 1 / profile.reach))
        return _log(xp.sum(weights * heights, axis=1))

    return fill_rows(device, sums, tiles(device, count, 48 * size), (), xp.float64)


@formula
def four_distances(
    queries: Array,
    i: int,
    packs: Array,
    word: int,
    own: int,
    positions: Array,
    *,
    fold: Formula,
    convert: Formula,
    width: int,
    leaves_out: bool,
) -> _Four:
    """``u`` between a pack of references and the four queries from ``i``, which share its loads."""
    last = queries.shape[0] - 1
    zero = like(0, packs[0, 0])
    a, b, c, d = spread(zero), spread(zero), spread(zero), spread(zero)
    for column in range(width if width else queries.shape[1]):
        y = load(packs, word, column * PACK)
        a = fold(a, queries[min(i, last), column], y, zero, zero)
        b = fold(b, queries[min(i + 1, last), column], y, zero, zero)
        c = fold(c, queries[min(i + 2, last), column], y, zero, zero)
        d = fold(d, queries[min(i + 3, last), column], y, zero, zero)
    if leaves_out:
        place = own + i - word * PACK
        if place > -4 and place < PACK:
            past = load(positions, 0, 0) - like(place, zero)
            a, b = _unless_at(a, past, 0), _unless_at(b, past, 1)
            c, d = _unless_at(c, past, 2), _unless_at(d, past, 3)
    return convert(a), convert(b), convert(c), convert(d)


@formula
def _unless_at(score: Value, positions: Value, position: int) -> Value:
    is_own = absolute(positions - like(position, score)) < like(0.5, score)
    return where(is_own, like(_INFINITY, score), score)


@formula
def _added(
    shift: Value,
    total: Value,
    u: Value,
    weight: Value,
    reach: Value,
    rate: Value,
    *,
    decays: bool,
    height: Formula,
) -> tuple[Value, Value]:
    """A sum with one more term. The shift is the largest exponent so far."""
    if decays:
        level = multiply_add(u, -rate, weight)
        ratio = exp2(-absolute(level - shift))
        # Named first, or CUDA would branch between them.
        rescaled, increased = multiply_add(total, ratio, like(1, reach)), total + ratio
        total = where(level > shift, rescaled, increased)
        shift = maximum(level, shift)
    else:
        total = multiply_add(height(_depth(u, reach, rate)), weight, total)
    return shift, total


@formula
def _record(shifts: Array, totals: Array, span: int, i: int, shift: Value, total: Value) -> int:
    """Merge the sums of a pack into one."""
    top = pack_max(shift)
    merged = pack_sum(multiply(total, exp2(shift - top)))
    if lane() == 0:
        shifts[span, i] = top
        totals[span, i] = merged
    return 0


@kernel()
def _kernel_sums(
    queries: Array,
    packs: Array,
    positions: Array,
    own: int,
    windows: Array,
    length: int,
    reach: Value,
    rate: Value,
    lowest: Value,
    shifts: Array,
    totals: Array,
    *,
    fold: Formula,
    convert: Formula,
    height: Formula,
    decays: bool,
    width: int,
    leaves_out: bool,
) -> None:
    """An item is eight queries and a span. With fewer, a GPU would wait for its shared cache."""
    groups = totals.shape[1] >> 3
    weight_column = (width if width else queries.shape[1]) * PACK
    for item in team_items():
        span = item // groups
        i = (item - span * groups) * 8
        s, t = spread(lowest), spread(like(0, reach))
        s0, s1, s2, s3, s4, s5, s6, s7 = s, s, s, s, s, s, s, s
        t0, t1, t2, t3, t4, t5, t6, t7 = t, t, t, t, t, t, t, t
        last = windows.shape[0] - 1  # one window may serve every query
        start = max(span * length, windows[min(i, last), 0] // PACK)
        stop = min(span * length + length, (windows[min(i + 7, last), 1] + PACK - 1) // PACK)
        for word in range(start, stop):
            weights = load(packs, word, weight_column)
            a, b, c, d = four_distances(
                queries,
                i,
                packs,
                word,
                own,
                positions,
                fold=fold,
                convert=convert,
                width=width,
                leaves_out=leaves_out,
            )
            s0, t0 = _added(s0, t0, a, weights, reach, rate, decays=decays, height=height)
            s1, t1 = _added(s1, t1, b, weights, reach, rate, decays=decays, height=height)
            s2, t2 = _added(s2, t2, c, weights, reach, rate, decays=decays, height=height)
            s3, t3 = _added(s3, t3, d, weights, reach, rate, decays=decays, height=height)
            if True if width else i + 4 < queries.shape[0]:
                a, b, c, d = four_distances(
                    queries,
                    i + 4,
                    packs,
                    word,
                    own,
                    positions,
                    fold=fold,
                    convert=convert,
                    width=width,
                    leaves_out=leaves_out,
                )
                s4, t4 = _added(s4, t4, a, weights, reach, rate, decays=decays, height=height)
                s5, t5 = _added(s5, t5, b, weights, reach, rate, decays=decays, height=height)
                s6, t6 = _added(s6, t6, c, weights, reach, rate, decays=decays, height=height)
                s7, t7 = _added(s7, t7, d, weights, reach, rate, decays=decays, height=height)
        _record(shifts, totals, span, i, s0, t0)
        _record(shifts, totals, span, i + 1, s1, t1)
        _record(shifts, totals, span, i + 2, s2, t2)
        _record(shifts, totals, span, i + 3, s3, t3)
        _record(shifts, totals, span, i + 4, s4, t4)
        _record(shifts, totals, span, i + 5, s5, t5)
        _record(shifts, totals, span, i + 6, s6, t6)
        _record(shifts, totals, span, i + 7, s7, t7)


@log_kernel_sums.fast
def _log_kernel_sums_fast(
    queries: Array, packs: Array, profile: Profile, own: int | None, windows: Array | None = None
) -> Array:
    device, (count, columns) = device_of(queries), queries.shape
    xp, number, length = device.xp, queries.dtype.type, _span(packs)
    spans, groups = -(-packs.shape[0] // length), -(-count // 8)
    shifts, totals = (device.empty((spans, 8 * groups), number) for _ in range(2))
    positions = packs if own is None else xp.astype(device.arange(PACK), number)[None, :]
    if windows is None:
        windows = device.arange(0, 2 * packs.shape[0] * PACK, packs.shape[0] * PACK)[None, :]
    _kernel_sums.launch(
        spans * groups,
        *(queries, packs, positions, own or 0, windows, length),
        *(number(profile.reach), number(1 / profile.reach), np.finfo(number).min, shifts, totals),
        cost=groups * packs.shape[0] * PACK * (columns + 6),
        fold=profile.fold,
        convert=profile.convert,
        height=profile.height or same,
        decays=profile.height is None,
        width=columns if columns * queries.itemsize <= _UNROLLED_BYTES and count > 4 else 0,
        leaves_out=own is not None,
    )
    if profile.height is not None:
        return _log(widen(totals[:, :count]).sum(axis=0))
    if spans == 1:
        return _log(widen(totals[0, :count])) + widen(shifts[0, :count]) * math.log(2)
    return log_sum_exp2(widen(shifts[:, :count]).T, totals[:, :count].T)
