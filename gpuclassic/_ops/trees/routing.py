"""Which way a row goes at a node: one step while growing, and to a leaf while predicting."""

from typing import NamedTuple

import numpy as np

from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    Array,
    Value,
    across,
    formula,
    lane,
    lanes,
    like,
    prefetch,
    shared,
    team_items,
    team_scan,
    team_sum,
    truncate,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.sparse import Csr, Matrix, stored
from gpuclassic._ops.segments import Segments, is_among, lower_bound, order_by, running
from gpuclassic._ops.trees.ranks import BINS, GAP_BIN, Bins
from gpuclassic._ops.trees.summaries import Samples

#: The features that a link has room for.
MOST_FEATURES = 1 << 29
_GAPS_RIGHT, _MASKED, _LISTED = 1, 2, 4
_MASK_BITS = 52
_WALKERS = 256
_IN_DOUBT = 2
_AHEAD = 16  # samples


class Tests(NamedTuple):
    """The tests of nodes, packed for kernels.

    A link holds the left child (whose sibling follows it), the feature and three flags. A leaf's
    link is negative. The *listed* categories of a node go the other way than its gaps. If all their
    codes are small, the node's threshold is a mask of them.
    """

    links: Array
    thresholds: Array
    starts: Array  # of each node's listed categories, or a single 0 if no node has any
    listed: Array

    @classmethod
    def of(
        cls, left: Array, feature: Array, threshold: Array, gaps_right: Array, listed: Array
    ) -> "Tests":
        """``listed`` is sorted, and holds ``node << 32 | category``."""
        device = device_of(feature)
        xp = device.xp
        left, feature, flags = (xp.astype(a, xp.int64) for a in (left, feature, gaps_right))
        starts, codes = device.zeros(1, xp.int64), listed & 0xFFFFFFFF
        if listed.shape[0]:
            starts = xp.searchsorted(listed, device.arange(feature.shape[0] + 1) << 32)
            lists = Segments(starts, listed.shape[0], listed.shape[0])
            kinds = xp.where(
                lists.sums(codes >= _MASK_BITS) > 0, _LISTED, xp.full_like(left, _MASKED)
            )
            masks = widen(lists.sums(xp.ones_like(codes) << codes % _MASK_BITS))
            flags |= xp.where(lists.sizes > 0, kinds, 0)
            threshold = xp.where(lists.sizes > 0, masks, threshold)
        return cls(left << 32 | feature << 3 | flags, threshold, starts, codes)


@formula
def _feature(link: Value) -> Value:
    return link >> 3 & MOST_FEATURES - 1


def _go_right(X: Matrix, rows: Array, nodes: Array, tests: Tests) -> Array:
    """The portable form of one step. A link that is a leaf's gives any answer."""
    device = device_of(rows)
    xp, links = device.xp, tests.links[nodes]
    rows, features = xp.astype(rows, xp.int64), xp.where(links < 0, 0, _feature(links))
    if isinstance(X, Csr):
        cells, wanted = X.rows * X.shape[1] + X.columns, rows * X.shape[1] + features
        at = xp.where(is_among(wanted, cells), xp.searchsorted(cells, wanted), X.size)
        values = widen(xp.concat([X.data, device.zeros(1, X.dtype)])[at])
    else:
        values = widen(X[rows, features])
    is_gap, gaps_right = xp.isnan(values), links & _GAPS_RIGHT > 0
    right = values > tests.thresholds[nodes]
    if tests.listed.shape[0]:
        by_category = (links >= 0) & (links & (_MASKED | _LISTED) > 0)
        owners = xp.searchsorted(tests.starts, device.arange(tests.listed.shape[0]), side="right")
        wanted = (nodes + 1) << 32 | truncate(xp.where(by_category & ~is_gap, values, 0.0))
        is_listed = is_among(wanted, owners << 32 | tests.listed)
        right = xp.where(by_category, is_listed != gaps_right, right)
    return xp.where(is_gap, gaps_right, right)


@formula
def _step(
    X: Array,
    columns: Array,
    row_starts: Array,
    width: int,
    row: int,
    node: int,
    link: int,
    thresholds: Array,
    starts: Array,
    listed: Array,
    *,
    is_sparse: bool,
    is_plain: bool,
) -> int:
    """1 for right and 0 for left. Plain data has no gaps and no categories."""
    value = 0.0
    if is_sparse:
        at = lower_bound(columns, row_starts[row], row_starts[row + 1], _feature(link))
        if at < row_starts[row + 1] and columns[at] == _feature(link):
            value = widen(X[at])
    else:
        value = widen(X[row * width + _feature(link)])
    right = where(value > thresholds[node], 1, 0)
    if not is_plain:
        is_gap = value != value
        code = truncate(where(is_gap | (link & (_MASKED | _LISTED) == 0), 63.0, value))
        mask = truncate(where(link & _MASKED != 0, thresholds[node], 0.0))
        is_listed = mask >> min(code, 63) & 1
        if link & _LISTED and not is_gap:
            place = lower_bound(listed, starts[node], starts[node + 1], code)
            is_listed = where(place < starts[node + 1] and listed[place] == code, 1, 0)
        by_list = is_gap | (link & (_MASKED | _LISTED) != 0)
        right = where(by_list, is_listed ^ link & _GAPS_RIGHT, right)
    return right


def _operands(X: Matrix, tests: Tests, has_gaps: bool) -> tuple[tuple[Array, ...], dict[str, bool]]:
    pattern = (X.columns, X.starts) if isinstance(X, Csr) else (tests.starts, tests.starts)
    is_plain = not has_gaps and tests.listed.shape[0] == 0
    constants = {"is_sparse": isinstance(X, Csr), "is_plain": is_plain}
    return (stored(X), *pattern, X.shape[1], *tests), constants


@op
def partition(
    nodes: Segments,
    begins: Array,
    samples: Samples,
    X: Matrix,
    tests: Tests,
    has_gaps: bool,
    bins: Bins | None,
) -> tuple[Samples, Array]:
    """The samples of some nodes, with each node's left child first; and that child's size.

    The samples of node ``i`` are those from ``begins[i]``. Only dense data may have ``bins``.
    """
    xp, chosen = nodes.held_by.xp, nodes.counted_from(begins)
    right = _go_right(X, samples.rows[chosen], nodes.owners, tests)
    chosen = chosen[order_by(2 * nodes.owners + xp.astype(right, xp.int64))]
    return Samples(samples.rows[chosen], xp.take(samples.weights, chosen, axis=0)), nodes.sums(
        ~right
    )


@kernel()
def _choose_sides(
    sides: Array,
    lefts: Array,
    rows: Array,
    offsets: Array,
    edges: Array,
    owners: Array,
    bins: Array,
    marks: Array,
    fewest_binned: int,
    X: Array,
    columns: Array,
    row_starts: Array,
    width: int,
    links: Array,
    thresholds: Array,
    starts: Array,
    listed: Array,
    *,
    is_sparse: bool,
    is_plain: bool,
) -> None:
    """Bins stay in the cache where X does not, and settle all but one bin's samples."""
    for piece in team_items():
        node, count = owners[piece], 0
        link, offset = links[node], offsets[node]
        feature, doubtful = _feature(link), BINS
        is_long = edges[piece + 1] - edges[piece] >= fewest_binned
        if not is_sparse and is_long and link & (_MASKED | _LISTED) == 0:
            first = feature * BINS
            mark = lower_bound(marks, first, first + BINS - 1, thresholds[node])
            while mark < first + BINS - 1 and marks[mark] == thresholds[node]:
                mark += 1
            doubtful = mark - first - 1 - BINS // 2
        for at in across(edges[piece], edges[piece + 1]):
            row, side = like(rows[offset + at], at), _IN_DOUBT
            if doubtful < BINS:
                later = rows[min(offset + at + _AHEAD, rows.shape[0] - 1)]
                prefetch(bins, later * bins.shape[1] + feature)
                own = like(bins[row, feature], at)
                side = where(own > doubtful, 1, 0)
                side = where((own == doubtful) | (own == GAP_BIN), _IN_DOUBT, side)
            if not is_sparse:
                prefetch(X, where(side == _IN_DOUBT, row * width + feature, 0))
            sides[at] = side
        for at in across(edges[piece], edges[piece + 1]):
            side = like(sides[at], at)
            if side == _IN_DOUBT:
                row = like(rows[offset + at], at)
                side = _step(
                    X,
                    columns,
                    row_starts,
                    width,
                    row,
                    node,
                    link,
                    thresholds,
                    starts,
                    listed,
                    is_sparse=is_sparse,
                    is_plain=is_plain,
                )
                sides[at] = side
            count += 1 - side
        count = team_sum(count)
        if lane() == 0:
            lefts[piece] = count


@kernel()
def _move_samples(
    new_rows: Array,
    new_weights: Array,
    rows: Array,
    weights: Array,
    sides: Array,
    lefts_before: Array,
    node_starts: Array,
    offsets: Array,
    edges: Array,
    owners: Array,
    firsts: Array,
) -> None:
    for piece in team_items():
        node, stop = owners[piece], edges[piece + 1]
        offset = offsets[node]
        left = node_starts[node] + lefts_before[piece] - lefts_before[firsts[node]]
        right = edges[piece] + lefts_before[firsts[node + 1]] - lefts_before[piece]
        for first in range(edges[piece], stop, lanes()):
            at = first + lane()
            side = like(sides[min(at, stop - 1)], at)
            before, total = team_scan(side)
            if at < stop:
                to = where(side == 1, right + before, left + lane() - before)
                new_rows[to], new_weights[to] = rows[offset + at], weights[offset + at]
            left, right = left + lanes() - total, right + total


@partition.fast
def _partition_fast(
    nodes: Segments,
    begins: Array,
    samples: Samples,
    X: Matrix,
    tests: Tests,
    has_gaps: bool,
    bins: Bins | None,
) -> tuple[Samples, Array]:
    device, pieces = nodes.held_by, nodes.pieces
    xp, offsets, (operands, constants) = (
        device.xp,
        begins - nodes.begins,
        _operands(X, tests, has_gaps),
    )
    sides, lefts = device.empty(nodes.total, xp.int8), device.empty(pieces.size, xp.int64)
    table, marks = (sides[None, :], tests.thresholds) if bins is None else (bins.table, bins.marks)
    fewest = nodes.total + 1 if bins is None else 2 * _AHEAD
    inputs = (samples.rows, offsets, *pieces[:2], table, marks.reshape(-1), fewest, *operands)
    _choose_sides.launch(pieces.size, sides, lefts, *inputs, **constants)
    moved = Samples(*(device.empty((nodes.total, *a.shape[1:]), a.dtype) for a in samples))
    lefts = running(lefts)
    new, old = ((own.rows, own.weights.view(xp.int64).reshape(-1)) for own in (moved, samples))
    _move_samples.launch(pieces.size, *new, *old, sides, lefts, nodes.starts, offsets, *pieces)
    lefts = lefts[pieces.firsts]
    return moved, lefts[1:] - lefts[:-1]


@op
def descend(roots: Array, X: Matrix, tests: Tests, has_gaps: bool) -> Array:
    """The leaf of each row in each tree, as (trees, rows). Nodes are counted from their root."""
    device = device_of(roots)
    xp, pairs = device.xp, device.arange(roots.shape[0] * X.shape[0])
    rows, roots = pairs % X.shape[0], roots[pairs // X.shape[0]]
    nodes = roots
    while xp.any((links := tests.links[nodes]) >= 0):
        right = xp.astype(_go_right(X, rows, nodes, tests), xp.int64)
        nodes = xp.where(links < 0, nodes, roots + (links >> 32) + right)
    return xp.reshape(xp.astype(nodes - roots, xp.int32), (-1, X.shape[0]))


@kernel(lanes=_WALKERS)
def _descend(
    leaves: Array,
    roots: Array,
    X: Array,
    columns: Array,
    row_starts: Array,
    width: int,
    links: Array,
    thresholds: Array,
    starts: Array,
    listed: Array,
    *,
    is_sparse: bool,
    is_plain: bool,
) -> None:
    """A lane takes its rows down a step at a time, so that no step waits for the one before."""
    walking = shared(np.int64, _WALKERS)
    blocks = (leaves.shape[1] + _WALKERS - 1) // _WALKERS
    for item in team_items():
        tree, first = item // blocks, item % blocks * _WALKERS
        root, stop = roots[tree], lane()
        for row in across(first, min(first + _WALKERS, leaves.shape[1])):
            walking[stop] = row << 32
            leaves[tree, row] = 0
            stop += lanes()
        while stop > lane() and links[root] >= 0:
            for slot in range(lane(), stop, lanes()):
                row, node = walking[slot] >> 32, root + (walking[slot] & 0xFFFFFFFF)
                link = links[node]
                child = (link >> 32) + _step(
                    X,
                    columns,
                    row_starts,
                    width,
                    row,
                    node,
                    link,
                    thresholds,
                    starts,
                    listed,
                    is_sparse=is_sparse,
                    is_plain=is_plain,
                )
                walking[slot] = row << 32 | child
                prefetch(links, root + child)
                prefetch(thresholds, root + child)
            kept = lane()
            for slot in range(lane(), stop, lanes()):
                walker = walking[slot]
                leaves[tree, walker >> 32], walking[kept] = walker & 0xFFFFFFFF, walker
                kept += where(links[root + (walker & 0xFFFFFFFF)] >= 0, lanes(), 0)
            stop = kept


@descend.fast
def _descend_fast(roots: Array, X: Matrix, tests: Tests, has_gaps: bool) -> Array:
    device, (operands, constants) = device_of(roots), _operands(X, tests, has_gaps)
    leaves = device.empty((roots.shape[0], X.shape[0]), device.xp.int32)
    items = roots.shape[0] * -(-X.shape[0] // _WALKERS)
    _descend.launch(items, leaves, roots, *operands, **constants)
    return leaves
