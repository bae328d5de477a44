"""A *window* is the stretch of a run, in whole bins, that may hold its node's best cut.

Histograms rule out most of a large node's features, and most of the range of the others. Only the
windows are then sorted, and the best cut is the same as if everything had been.
"""

from typing import NamedTuple

from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    ballot,
    count_bits,
    lane,
    like,
    load,
    lowest_bit,
    team_items,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.segments import Segments, indices_of, running
from gpuclassic._ops.trees.cuts import Contents, Passed
from gpuclassic._ops.trees.histograms import SLACK, bound_runs
from gpuclassic._ops.trees.impurity import Criterion, scaled_square
from gpuclassic._ops.trees.ranks import BINS, GAP_BIN, Bins
from gpuclassic._ops.trees.runs import gather, laid_out


class Crowds(NamedTuple):
    """Some large nodes, and a row of columns for each. A column of -1 is skipped."""

    nodes: Array
    samples: Segments
    columns: Array


class Windows(NamedTuple):
    runs: Array  # the place of each in ``columns``, as a vector
    samples: Segments
    rows: Array
    terms: Array
    passed: Passed
    has_gaps: Array  # of each, in any part of its run

    def contents(self, level: Contents, nodes: Array) -> Contents:
        """As if each window were a node, with the totals of the one in ``nodes`` that it is of."""
        by_node = (self.samples.held_by.xp.take(field, nodes, axis=0) for field in level[3:])
        return Contents(self.terms, level.table, self.samples.begins, *by_node)


def fewest_screened(contents: Contents, criterion: Criterion) -> int:
    """The size of node from which a histogram repays its cells."""
    return 10 * _histogram_rows(contents, criterion)


def _histogram_rows(contents: Contents, criterion: Criterion) -> int:
    return contents.totals.shape[1] if criterion.labelled else 4


@op
def windows(
    rows: Array, crowds: Crowds, bins: Bins, contents: Contents, criterion: Criterion, sure: Array
) -> Windows | None:
    """Windows that hold every cut which could be best, with the samples on both sides of it.

    They may hold any more than that, and here they are whole runs. The criterion is not entropy.
    ``sure`` is, by node, a weight with which a side is allowed for certain, or 0 if any is.
    """
    device, (nodes, _, columns) = crowds.samples.held_by, crowds
    xp, slots = device.xp, columns.shape[1]
    columns = xp.reshape(columns, (-1,))
    if (runs := indices_of(columns >= 0)).shape[0] == 0:
        return None
    whole = Segments.sized(crowds.samples.sizes[runs // slots])
    samples = whole.counted_from(contents.begins[nodes[runs // slots]])
    rows, terms = rows[samples], xp.take(contents.terms, samples, axis=0)
    gaps = whole.sums(bins.table[xp.astype(rows, xp.int64), columns[runs][whole.owners]] == GAP_BIN)
    return Windows(runs, whole, rows, terms, Passed.nothing(runs, contents, criterion), gaps > 0)


@kernel()
def _select(
    counts: Array,
    new_rows: Array,
    new_terms: Array,
    seen: Array,
    limits: Array,
    edges: Array,
    owners: Array,
    to_seen: Array,
    to_samples: Array,
    rows: Array,
    terms: Array,
    *,
    is_counting: bool,
) -> None:
    """Count each piece's samples below its window, in it and in gaps; or write those in it."""
    for piece in team_items():
        own, stop, model = owners[piece], edges[piece + 1], seen[0, 0]
        low, high = like(limits[own, 0], model), like(limits[own, 1], model)
        below, inside, gaps = 0, 0 if is_counting else counts[piece, 1], 0
        for first in range(edges[piece], stop, PACK):
            pack, present = load(seen, 0, first + to_seen[own]), (1 << min(stop - first, PACK)) - 1
            lower = ballot(pack < low) & present
            bits = ballot(pack <= high) & present ^ lower
            if is_counting:
                below, inside = below + count_bits(lower), inside + count_bits(bits)
                gaps |= ballot(pack > like(GAP_BIN - 1, model)) & present
            else:
                while bits:
                    sample = first + to_samples[own] + lowest_bit(bits)
                    if lane() == 0:
                        new_rows[inside], new_terms[inside, 0] = rows[sample], terms[sample, 0]
                        new_terms[inside, 1] = terms[sample, 1]
                    bits, inside = bits & bits - 1, inside + 1
        if is_counting and lane() == 0:
            counts[piece, 0], counts[piece, 1], counts[piece, 2] = below, inside, min(gaps, 1)


def _bounded(
    seen: Array,
    runs: Segments,
    crowds: Crowds,
    bins: Bins,
    contents: Contents,
    criterion: Criterion,
    sure: Array,
) -> tuple[Array, Array, Array]:
    """The runs whose bound reaches their node's best edge, their windows and the totals before."""
    device, (nodes, samples, columns) = runs.held_by, crowds
    xp, rows = device.xp, _histogram_rows(contents, criterion)
    merges: Array = sum(xp.astype(samples.sizes < 2 * rows * BINS >> k, xp.int64) for k in range(3))
    firsts, size, pieces = merges, BINS + 1, runs.pieces
    if device.piece_length:
        firsts = running(xp.reshape((BINS >> merges)[:, None] + xp.ones_like(columns), (-1,)))
        size = int(firsts[-1])
    cells, bounds = device.zeros(size * rows, xp.int64), device.empty((1, size), xp.float64)
    found = device.full((2, runs.count), -1.0, xp.float64)
    limits = device.empty((runs.count, 2), xp.int64)
    passed = device.empty((runs.count, contents.width(criterion)), xp.int64)
    # Scores of fractional weights truncate each class's term.
    slack = SLACK + 2.0**-27 * rows**0.5 * (criterion.term is scaled_square)
    arguments = (
        *(found, limits, passed, cells, cells[None, :], bounds, firsts),
        *(seen, runs.starts, *pieces[:2], columns, nodes, merges, bins.singles),
        *(contents.terms, contents.begins, contents.totals, contents.weight, sure, slack),
    )
    for fills, reads in ((True, False), (False, True)) if device.piece_length else ((True, True),):
        items = pieces.size if fills else runs.count
        bound_runs.launch(items, *arguments, labelled=criterion.labelled, fills=fills, reads=reads)
    bars, tops = xp.reshape(found, (2, *columns.shape))
    kept = indices_of(xp.reshape(tops > xp.max(bars, axis=1, keepdims=True), (-1,)))
    return kept, xp.take(limits, kept, axis=0), xp.take(passed, kept, axis=0)


@windows.fast
def _windows_fast(
    rows: Array, crowds: Crowds, bins: Bins, contents: Contents, criterion: Criterion, sure: Array
) -> Windows | None:
    device, (nodes, samples, columns) = crowds.samples.held_by, crowds
    xp, begins, runs = device.xp, contents.begins[nodes], laid_out(samples, columns)
    if runs.total == 0:
        return None
    seen = device.empty(runs.total + PACK, xp.int8)
    gather(seen, bins.table, samples, begins, rows, columns, runs)
    kept, limits, passed = _bounded(seen, runs, crowds, bins, contents, criterion, sure)
    whole = Segments.sized(samples.sizes[kept // columns.shape[1]])
    offsets = runs.starts[kept] - whole.begins, begins[kept // columns.shape[1]] - whole.begins
    pieces = whole.pieces
    inputs = (seen[None, :], limits, *pieces[:2], *offsets, rows, contents.terms)
    counts = device.empty((pieces.size, 3), xp.int64)
    _select.launch(pieces.size, counts, rows, contents.terms, *inputs, is_counting=True)
    counts = running(counts)
    by_run = xp.take(counts, pieces.firsts, axis=0)
    below, inside, gaps = (by_run[1:, :] - by_run[:-1, :]).T
    inside = Segments.sized(inside)
    chosen = (
        device.empty(inside.total, rows.dtype),
        device.empty((inside.total, 2), contents.terms.dtype),
    )
    _select.launch(pieces.size, counts, *chosen, *inputs, is_counting=False)
    return Windows(kept, inside, *chosen, Passed(device.put(below), passed), gaps > 0)
