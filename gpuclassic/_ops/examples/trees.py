"""Examples of the ops of trees. One node is long enough for a GPU to cut it into pieces."""

from typing import Any

import numpy as np

from gpuclassic._backend.kernels.language import Array, widen
from gpuclassic._ops.examples.maker import Maker, example
from gpuclassic._ops.segments import Segments, first_best, segment_owners
from gpuclassic._ops.trees import impurity
from gpuclassic._ops.trees.cuts import Contents, best_cuts
from gpuclassic._ops.trees.draws import draw_counts, draw_features, tie_priorities
from gpuclassic._ops.trees.entries import drawn_entries
from gpuclassic._ops.trees.impurity import Criterion
from gpuclassic._ops.trees.leaves import Answers, add_leaves
from gpuclassic._ops.trees.ranks import BINS, Bins, dense_ranks, row_order, store_columns
from gpuclassic._ops.trees.routing import Tests, descend, partition
from gpuclassic._ops.trees.runs import Ranks, sorted_runs
from gpuclassic._ops.trees.summaries import (
    Samples,
    class_mixtures,
    node_extremes,
    quantise,
    scale_of,
    term_totals,
)
from gpuclassic._ops.trees.windows import Crowds, windows

_ROWS, _RANK_BITS = 700, 10
_SIZES = (3, 600, 45)
_CRITERIA = (
    Criterion(impurity.whole_square, labelled=False, by_class=False, is_entropy=False),
    Criterion(impurity.whole_square, labelled=True, by_class=False, is_entropy=False),
    Criterion(impurity.whole_square, labelled=True, by_class=True, is_entropy=False),
    Criterion(impurity.scaled_square, labelled=True, by_class=True, is_entropy=False),
    Criterion(impurity.scaled_x_log_x, labelled=True, by_class=True, is_entropy=True),
)


def _put(make: Maker, *values: Any) -> Array:
    return make.device.put(np.array(values))


def _level(make: Maker, sizes: tuple[int, ...] = _SIZES) -> tuple[Segments, Samples]:
    nodes = Segments.from_host(make.device, np.array(sizes))
    rows = make.xp.astype(make.indices(_ROWS, nodes.total), make.xp.int32)
    return nodes, Samples(rows, widen(make.indices(4, nodes.total) + 1))


def _ranks(make: Maker) -> Ranks:
    return Ranks(make.xp.astype(make.indices(1000, _ROWS, 3), make.xp.uint16), _RANK_BITS)


def _columns(make: Maker) -> Array:
    return _put(make, [0, 2], [1, 0], [-1, 0])


def _contents(
    make: Maker, nodes: Segments, samples: Samples, ranks: Ranks, criterion: Criterion
) -> Contents:
    """Targets follow the first column, with noise."""
    xp, classes = make.xp, criterion.labelled * (2 + criterion.by_class)
    signal = xp.astype(ranks.table[:, 0], xp.int64)[samples.rows] + make.indices(900, nodes.total)
    weights = xp.astype(samples.weights, xp.int64)
    second = signal * classes // 1900 if classes else (signal - 900) * weights // 1000
    terms = make.device.put(xp.stack([weights, second], axis=1))
    if classes and criterion.term is impurity.whole_square:
        terms = xp.astype(terms, xp.int32)
    totals, ones = term_totals(terms, nodes, classes), xp.ones_like(nodes.sizes)
    weight, purity = nodes.sums(weights), ones
    if classes:
        purity = class_mixtures(totals, ones, criterion.term)[1, :]
    return Contents(
        terms, ones, nodes.begins, nodes.sizes, totals, weight, purity, scale_of(weight), ones
    )


def _keys(make: Maker, count: int) -> Array:
    return make.xp.astype(make.indices(1 << 62, count), make.xp.uint64)


@example
def _segment_owners(make: Maker) -> Any:
    yield segment_owners(Segments.from_host(make.device, np.array([0, 3, 600, 0, 45])))


@example
def _first_best(make: Maker) -> Any:
    nodes, _ = _level(make)
    yield first_best(make.grid(nodes.total, dtype=np.float64), make.indices(9, nodes.total), nodes)


@example
def _node_extremes(make: Maker) -> Any:
    yield node_extremes(*_level(make), widen(make.reals(_ROWS)))


@example
def _quantise(make: Maker) -> Any:
    level, frames = _level(make), abs(widen(make.reals(3, 3))) * 1000
    yield quantise(*level, widen(make.reals(_ROWS)), frames, False)
    yield quantise(*level, make.xp.astype(make.indices(3, _ROWS), make.xp.int32), frames, True)


@example
def _term_totals(make: Maker) -> Any:
    nodes, _ = _level(make)
    terms = make.indices(4, nodes.total, 2) + _put(make, 1, 0)
    return (term_totals(terms, nodes, classes) for classes in (0, 4))


@example
def _class_mixtures(make: Maker) -> Any:
    totals, table = make.indices(3, 150, 4) + _put(make, 1, 0, 0, 0), make.device.arange(20) ** 2
    terms = (impurity.whole_square, impurity.scaled_square, impurity.scaled_x_log_x)
    return (class_mixtures(totals, table, term) for term in (*terms, impurity.listed_x_log_x))


@example
def _tie_priorities(make: Maker) -> Any:
    yield tie_priorities(_keys(make, 5), make.indices(5, 150), make.indices(99, 150))


@example
def _draw_features(make: Maker) -> Any:
    return (draw_features(_keys(make, 5), slice(1, stop), 70) for stop in (4, 70))


@example
def _draw_counts(make: Maker) -> Any:
    return (draw_counts(_keys(make, 3), 150, 20, ends) for ends in (None, _put(make, 3, 3, 20)))


@example
def _row_order(make: Maker) -> Any:
    values = make.grid(3, 300) * make.reals(3, 300)
    yield make.xp.take_along_axis(values, row_order(values), axis=1)


@example
def _dense_ranks(make: Maker) -> Any:
    values = make.grid(3, 600) * make.grid(3, 600)
    yield dense_ranks(values, row_order(values))


@example
def _store_columns(make: Maker) -> Any:
    xp, zeros = make.xp, make.device.zeros
    for dtype in (xp.uint8, xp.int32):
        tables, ranks = (zeros((300, 4), dtype), zeros((300, 4), xp.int8)), make.indices(9, 2, 300)
        store_columns(
            xp.astype(ranks, dtype), *tables, 1, make.grid(18, dtype=np.int8), _put(make, 0, 9)
        )
        yield from tables


@example
def _sorted_runs(make: Maker) -> Any:
    for sizes, dtype in ((_SIZES, make.xp.uint16), ((3, 70, 32), make.xp.int32)):
        (nodes, samples), (table, bits) = _level(make, sizes), _ranks(make)
        ranks = Ranks(make.xp.astype(table, dtype), bits)
        runs = sorted_runs(nodes, nodes.begins, samples.rows, ranks, _columns(make))
        yield from (runs.keys, runs.segments.starts)


@example
def _best_cuts(make: Maker) -> Any:
    (nodes, samples), ranks = _level(make), _ranks(make)
    runs = sorted_runs(nodes, nodes.begins, samples.rows, ranks, _columns(make))
    for criterion in _CRITERIA:
        contents = _contents(make, nodes, samples, ranks, criterion)
        yield from best_cuts(make.device.arange(6) // 2, runs, contents, criterion, 2, False)


@example
def _windows(make: Maker) -> Any:
    """The forms' windows differ, but not the best cuts in them."""
    device, xp, (nodes, samples), ranks = make.device, make.xp, _level(make), _ranks(make)
    table = xp.astype(xp.astype(ranks.table // 4, xp.int64) - BINS // 2, xp.int8)
    bins = Bins(table, device.zeros((3, 2 * BINS), xp.int8), None)
    crowds, sure = Crowds(device.arange(3), nodes, _columns(make)), device.zeros(3, xp.float64)
    for criterion in _CRITERIA[:-1]:
        contents = _contents(make, nodes, samples, ranks, criterion)
        found = windows(samples.rows, crowds, bins, contents, criterion, sure)
        assert found is not None
        columns, owners = xp.reshape(crowds.columns, (-1,))[found.runs], found.runs // 2
        runs = sorted_runs(found.samples, found.samples.begins, found.rows, ranks, columns[:, None])
        own, each = found.contents(contents, owners), device.arange(owners.shape[0])
        scores, cuts = best_cuts(each, runs, own, criterion, 1, False, found.passed)
        best = first_best(scores, each, Segments.of_equals(owners))
        yield from (scores[best], columns[best], (cuts + found.passed.counts)[best])


def _tests(make: Maker, is_plain: bool) -> Tests:
    """Three splits. Unless they are plain, one has a mask of categories and one a list."""
    listed = (
        make.device.arange(0) if is_plain else _put(make, 1 << 32 | 2, 2 << 32 | 1, 2 << 32 | 60)
    )
    features, gaps_right = _put(make, 2, 0, 1), _put(make, True, False, True)
    return Tests.of(_put(make, 1, 3, 5), features, _put(make, 0.5, 1.0, 2.5), gaps_right, listed)


def _inputs(make: Maker) -> Any:
    """Rows of small whole numbers: plain, with gaps, and sparse."""
    X = abs(make.grid(_ROWS, 3))
    yield X, False
    yield make.xp.where(make.grid(_ROWS, 3) > 2, make.xp.nan, X), True
    yield make.sparse(_ROWS, 3), False


@example
def _partition(make: Maker) -> Any:
    xp, (nodes, samples) = make.xp, _level(make)
    for X, has_gaps in _inputs(make):
        bins = None
        if not hasattr(X, "starts"):
            table = xp.astype(xp.where(xp.isnan(X), BINS - 1.0, X // 2) - BINS // 2, xp.int8)
            bins = Bins(table, None, widen(make.device.arange(3 * BINS) % BINS * 2))
        tests = _tests(make, is_plain=not has_gaps)
        moved, lefts = partition(nodes, nodes.begins, samples, X, tests, has_gaps, bins)
        yield from (*moved, lefts)


@example
def _descend(make: Maker) -> Any:
    xp = make.xp
    for X, has_gaps in _inputs(make):
        links, thresholds, starts, listed = _tests(make, is_plain=not has_gaps)
        links = xp.concat([links, _put(make, -1, -1, -1, -1)])
        padded = (xp.concat([part, xp.tile(part[-1:], (4,))]) for part in (thresholds, starts))
        yield descend(
            _put(make, 0, 6), X, Tests(links, next(padded), next(padded), listed), has_gaps
        )


@example
def _drawn_entries(make: Maker) -> Any:
    rows = make.xp.astype(make.indices(20, 150), make.xp.int32)
    features = _put(make, [0, 7, 3], [8, 1, 7])
    return drawn_entries(rows, make.indices(2, 150), make.sparse(20, 9), features)


@example
def _add_leaves(make: Maker) -> Any:
    xp, links = make.xp, _put(make, -1, -2, -5, -6)
    columns = xp.astype(_put(make, 0, 2, 0, 1, 2), xp.int32)
    answers = Answers(links, _put(make, 0.3, 2.0, 0.7, 3.0), columns, widen(make.reals(5)))
    yield add_leaves(xp.astype(make.indices(3, 2, 300) - 1, xp.int32), _put(make, 0, 2), answers, 3)
