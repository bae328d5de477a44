"""Bounds, from a histogram, on the gain of any cut within each bin of a run.

Take a node's weight as 1, and let a cut have the weight a on its left. Its gain in Gini impurity
or squared error is |D|² / (a (1 − a)), where D sums the left samples' weighted deviations from the
node's mean: one coordinate for each class, or one for a regression target. At the edges of a bin
that is known exactly. Within it, a coordinate of D can rise by no more than the bin's positive
deviations, and fall by no more than its negative ones.
"""

from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Value,
    across,
    atomic_add,
    ballot,
    barrier,
    count_bits,
    formula,
    lane,
    lanes,
    like,
    load,
    lowest_bit,
    maximum,
    minimum,
    pack_max,
    spread,
    sqrt,
    store,
    team_items,
    team_scan,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel
from gpuclassic._ops.trees.ranks import BINS

#: A lighter side counts as this heavy, which keeps rounding errors far below ``SLACK``.
_LIGHTEST = 2.0**-40
#: By how much a bound, or a canonical score in the same unit, may be off through rounding.
SLACK = 2.0**-36


@formula
def _gain(square: Value, lighter: Value) -> Value:
    lighter = maximum(lighter, _LIGHTEST)
    return square / (lighter * (1.0 - lighter))


@formula
def _fill(
    cells: Array,
    first: int,
    width: int,
    merged: int,
    seen: Array,
    start: int,
    stop: int,
    terms: Array,
    offset: int,
    mean: float,
    *,
    labelled: bool,
) -> None:
    """A row of cells for each class; or weights below and above the mean, and then their sums."""
    middle = first + 1 + (width >> 1)
    for at in across(start, stop):
        cell = middle + (like(seen[at], at) >> merged)
        weight, second = terms[offset + at, 0], terms[offset + at, 1]
        if labelled:
            atomic_add(cells, cell + second * width, weight)
        else:
            cell += where(widen(second) > mean * widen(weight), width, 0)
            atomic_add(cells, cell, weight)
            atomic_add(cells, cell + 2 * width, second)


@formula
def _accumulate(cells: Array, first: int, width: int) -> None:
    carried = 0
    for step in range(first + 1, first + width, lanes()):
        own = cells[step + lane()]
        before, total = team_scan(own)
        cells[step + lane()] = carried + before + own
        carried += total


@kernel()
def bound_runs(
    found: Array,
    windows: Array,
    passed: Array,
    cells: Array,
    sums: Array,
    bounds: Array,
    firsts: Array,
    seen: Array,
    starts: Array,
    edges: Array,
    owners: Array,
    columns: Array,
    nodes: Array,
    merges: Array,
    singles: Array,
    terms: Array,
    begins: Array,
    totals: Array,
    weights: Array,
    sures: Array,
    slack: float,
    *,
    labelled: bool,
    fills: bool,
    reads: bool,
) -> None:
    """For each run: the best gain at an edge and the highest bound, in ``found``; the lowest and
    highest bin whose bound reaches that gain, in ``windows``; and the totals before those.

    ``sums`` is ``cells`` as a row. A launch that both fills and reads takes one run after another
    through the same scratch. An edge counts only if both its sides weigh the node's ``sures``.
    """
    slots, rows = columns.shape[1], totals.shape[1] if labelled else 4
    bar = 0.0
    for piece in team_items():
        run = owners[piece] if fills else piece
        node, merged = nodes[run // slots], merges[run // slots]
        count, own = BINS >> merged, 0 if fills and reads else firsts[run]
        width, first, unit = count + 1, own * rows, 1.0 / widen(weights[node])
        mean, column = widen(totals[node, 1]) * unit, columns[run // slots, run % slots]
        # Taken in turn, a run must also beat its node's earlier ones.
        if run % slots == 0 or not fills:
            bar = -1.0
        if fills and column >= 0:
            if reads:
                for cell in across(0, rows * width):
                    cells[cell] = 0
            offset = begins[node] - starts[run]
            head, tail = edges[piece], edges[piece + 1]
            _fill(
                cells,
                first,
                width,
                merged,
                seen,
                head,
                tail,
                terms,
                offset,
                mean,
                labelled=labelled,
            )
        if reads and column >= 0:
            for row in range(rows):
                if not labelled or totals[node, row] > 0:
                    _accumulate(cells, first + row * width, width)
            barrier()
            best, highest, sure = spread(0.0), spread(0.0), sures[node] * unit
            for step in range(0, count, PACK):
                start, end = spread(0.0), spread(0.0)
                for row in range(rows if labelled else 2):
                    if not labelled or totals[node, row] > 0:
                        start = start + widen(load(sums, 0, first + row * width + step))
                        end = end + widen(load(sums, 0, first + row * width + step + 1))
                start, end = start * unit, end * unit
                at_start, at_end, within = spread(0.0), spread(0.0), spread(0.0)
                for row in range(rows if labelled else 1):
                    if not labelled or totals[node, row] > 0:
                        at = first + row * width + step
                        if labelled:
                            mean = widen(totals[node, row]) * unit
                            low = widen(load(sums, 0, at)) * unit
                            high = widen(load(sums, 0, at + 1)) * unit
                            rise = (high - low) * (1.0 - mean)
                        else:
                            low = widen(load(sums, 0, at + 3 * width))
                            high = widen(load(sums, 0, at + 3 * width + 1))
                            above = widen(load(sums, 0, at + width + 1))
                            above = above - widen(load(sums, 0, at + width))
                            rise = (high - low - above * mean) * unit
                            low = (low + widen(load(sums, 0, at + 2 * width))) * unit
                            high = (high + widen(load(sums, 0, at + 2 * width + 1))) * unit
                        low, high = low - start * mean, high - end * mean
                        reach = maximum(low + rise, rise - high)
                        at_start, at_end = at_start + low * low, at_end + high * high
                        within = within + reach * reach
                lighter = minimum(end, 1.0 - end)
                at_start, at_end = (
                    _gain(at_start, minimum(start, 1.0 - start)),
                    _gain(at_end, lighter),
                )
                best = maximum(best, where(lighter < sure, 0.0, at_end))
                # No sample deviates by more than 2, or √2 with classes, so a side weighs at least:
                lighter = minimum(sqrt(within * (0.5 if labelled else 0.25)), 0.5)
                within = _gain(within, maximum(minimum(start, 1.0 - end), lighter))
                is_single = load(singles, column, count + step) > like(0, singles[0, 0])
                within = where(is_single, maximum(at_start, at_end), within)
                highest = maximum(highest, within)
                store(bounds, 0, own + step, within)
            bar, lowest, last = maximum(bar, pack_max(best) - slack), count - 1, 0
            for step in range(0, count, PACK):
                bits = ballot(load(bounds, 0, own + step) > bar)
                if bits:
                    lowest = min(lowest, step + lowest_bit(bits))
                    for doubling in range(5):
                        bits |= bits >> (1 << doubling)
                    last = step + count_bits(bits) - 1
            top = pack_max(highest)
            for row in across(0, passed.shape[1]):
                at = first + lowest + (row if labelled else 2 * row) * width
                passed[run, row] = cells[at] if labelled else cells[at] + cells[at + width]
            if lane() == 0:
                found[0, run], found[1, run] = bar, top
                windows[run, 0] = (lowest << merged) - BINS // 2
                windows[run, 1] = (last + 1 << merged) - 1 - BINS // 2
