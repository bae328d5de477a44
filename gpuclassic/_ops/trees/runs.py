"""A *run* is one node's samples in the order of one column."""

from typing import NamedTuple

import numpy as np

from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    across,
    ballot,
    count_bits,
    formula,
    lane,
    lanes,
    like,
    load,
    prefetch,
    shared,
    team_items,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.segments import Segments, running

#: Up to 2⁷ samples, comparing all of a run's pairs a pack at a time is the quickest sort.
_SHORT_BITS = 7
_MOST_DIGIT_BITS = 11
_MOST_DIGITS = 1 << _MOST_DIGIT_BITS
_ROWS_IN_CACHE = 128
_CACHE_LINE = 64


class Runs(NamedTuple):
    """The low ``shift`` bits of a key are a sample's place in its node.

    A cut may fall between two keys whose other bits differ, as they do between two runs.
    """

    keys: Array
    segments: Segments
    shift: int


class Ranks(NamedTuple):
    """A row for each row of the data, with ranks below ``2**bits``."""

    table: Array
    bits: int


def most_runs(ranks: Ranks, longest: int) -> int:
    """The most runs of this length whose keys fit in an int64."""
    return 1 << 63 - ranks.bits - (longest - 1).bit_length()


def laid_out(nodes: Segments, columns: Array) -> Segments:
    """A segment for each entry of ``columns``, as long as its node, or empty for -1."""
    xp = nodes.held_by.xp
    starts = running(xp.reshape(xp.where(columns < 0, 0, nodes.sizes[:, None]), (-1,)))
    return Segments(starts, int(starts[-1]), nodes.longest)


@op
def sorted_runs(nodes: Segments, begins: Array, rows: Array, ranks: Ranks, columns: Array) -> Runs:
    """A run for each entry of ``columns``, which has a row for each node. -1 gives an empty run.

    The samples of node ``i`` are those of ``rows`` from ``begins[i]``.
    """
    xp = nodes.held_by.xp
    runs, shift = laid_out(nodes, columns), (nodes.longest - 1).bit_length()
    places = runs.counted_from(xp.zeros_like(runs.begins))
    own_rows = xp.astype(rows[begins[runs.owners // columns.shape[1]] + places], xp.int64)
    own = xp.astype(ranks.table[own_rows, xp.reshape(columns, (-1,))[runs.owners]], xp.int64)
    keys = (runs.owners << ranks.bits | own) << shift | places
    return Runs(xp.sort(keys, stable=False), runs, shift)


@formula
def _fetch(
    table: Array, rows: Array, start: int, stop: int, columns: Array, node: int, line: int
) -> None:
    """Ask for some rows' entries in a node's columns, or for the whole rows if that is less."""
    width, slots = table.shape[1], columns.shape[1]
    if width > slots * line:
        for slot in range(slots):
            for at in range(start, stop):
                prefetch(table, rows[at] * width + columns[node, slot])
    else:
        for column in range(0, width + line - 1, line):
            for at in range(start, stop):
                prefetch(table, rows[at] * width + min(column, width - 1))


@kernel()
def _gather(
    keys: Array,
    table: Array,
    rows: Array,
    columns: Array,
    begins: Array,
    node_starts: Array,
    edges: Array,
    owners: Array,
    run_starts: Array,
    line: int,
    run_unit: int,
    shift: int,
    *,
    is_keyed: bool,
) -> None:
    slots, mask = columns.shape[1], (1 << shift) - 1
    for piece in team_items():
        node = owners[piece]
        begin, stop = begins[node], edges[piece + 1] - node_starts[node]
        for first in range(edges[piece] - node_starts[node], stop, _ROWS_IN_CACHE):
            last = min(first + _ROWS_IN_CACHE, stop)
            if lanes() == 1 and last < stop:
                _fetch(
                    table,
                    rows,
                    begin + last,
                    begin + min(last + _ROWS_IN_CACHE, stop),
                    columns,
                    node,
                    line,
                )
            elif lanes() == 1 and node + 1 < columns.shape[0]:
                size = min(node_starts[node + 2] - node_starts[node + 1], _ROWS_IN_CACHE)
                _fetch(
                    table, rows, begins[node + 1], begins[node + 1] + size, columns, node + 1, line
                )
            for slot in range(slots):
                column, run = columns[node, slot], node * slots + slot
                if column >= 0:
                    start, prefix = run_starts[run], run * run_unit
                    for place in across(first, last):
                        entry = table[rows[begin + place], column]
                        if is_keyed:
                            keys[start + place] = (
                                prefix | like(entry, shift) << shift | place & mask
                            )
                        else:
                            keys[start + place] = entry


def gather(
    keys: Array,
    table: Array,
    nodes: Segments,
    begins: Array,
    rows: Array,
    columns: Array,
    runs: Segments,
    layout: tuple[int, int] | None = None,
) -> None:
    """Fill the runs from a table, with a kernel. ``layout`` makes keys of the entries: it is the
    unit of a run's number, and the bits below an entry that hold its sample's place."""
    pieces = nodes.pieces
    inputs = (
        table,
        rows,
        columns,
        begins,
        nodes.starts,
        *pieces[:2],
        runs.starts,
        _CACHE_LINE // table.itemsize,
    )
    _gather.launch(pieces.size, keys, *inputs, *(layout or (0, 0)), is_keyed=layout is not None)


@formula
def _radix_sort(
    keys: Array, raw: Array, spare: Array, start: int, size: int, given: int, shift: int, run: int
) -> None:
    """One lane sorts by the fewest digits that cover the run's ranks, lowest digit first."""
    counts = shared(np.int32, _MOST_DIGITS)
    low, high = raw[0, start], raw[0, start]
    for at in range(start, start + size):
        low, high = min(low, raw[0, at]), max(high, raw[0, at])
    least, bits, widest = like(low, size) >> given, 0, 0
    while (high >> given) - least >> bits:
        bits += 1
    while size >> widest and widest < _MOST_DIGIT_BITS:
        widest += 1
    passes = max((bits + widest - 1) // widest, 1)
    width = (bits + passes - 1) // passes
    mask, base = (1 << width) - 1, run + (least << shift)
    # Passes go to and fro between the keys and the spare room after them, and end in the keys.
    source, target = (spare, start) if passes & 1 else (start, spare)
    for done in range(passes):
        down = done * width
        for digit in range(mask + 1):
            counts[digit] = 0
        for at in range(start, start + size):
            counts[(raw[0, at] >> given) - least >> down & mask] += 1
        total = 0
        for digit in range(mask + 1):
            total, counts[digit] = total + counts[digit], total
        for place in range(size):
            if done:
                key = keys[source + place]
            else:
                key = run | raw[0, start + place] >> given << shift | place
            digit = key - base >> shift + down & mask
            keys[target + counts[digit]] = key
            counts[digit] += 1
        source, target = target, source


@kernel()
def _sort_runs(
    keys: Array,
    raw: Array,
    starts: Array,
    spare: int,
    given: int,
    shift: int,
    run_unit: int,
    *,
    has_long: bool,
) -> None:
    """``raw`` has ranks above ``given`` bits of places, which break a short run's ties."""
    for run in team_items():
        start, size = starts[run], starts[run + 1] - starts[run]
        if size <= 1 << given:
            whole = start + (max(size - 1, 0) & -PACK)
            tail, present = load(raw, 0, whole), (1 << start + size - whole) - 1
            for place in range(size):
                own = raw[0, start + place]
                lower = count_bits(ballot(tail < own) & present)
                for at in range(start, whole, PACK):
                    lower += count_bits(ballot(load(raw, 0, at) < own))
                if lane() == 0:
                    keys[start + lower] = run * run_unit | like(own, run) >> given << shift | place
        elif has_long:
            _radix_sort(keys, raw, spare, start, size, given, shift, run * run_unit)


@sorted_runs.fast
def _sorted_runs_fast(
    nodes: Segments, begins: Array, rows: Array, ranks: Ranks, columns: Array
) -> Runs:
    device = nodes.held_by
    xp, is_serial = device.xp, not device.piece_length
    runs, shift = laid_out(nodes, columns), (nodes.longest - 1).bit_length()
    run_unit = 1 << min(ranks.bits + shift, 62)
    given = _SHORT_BITS if ranks.bits + _SHORT_BITS < 32 else 0
    inputs = (ranks.table, nodes, begins, rows, columns, runs)
    if not is_serial and nodes.longest > 1 << given:  # a GPU sorts long runs best all together
        keys = device.empty(runs.total, xp.int64)
        gather(keys, *inputs, (run_unit, shift))
        return Runs(xp.sort(keys, stable=False), runs, shift)
    raw = device.empty(runs.total + PACK, xp.int32)
    keys = device.empty(runs.total + nodes.longest, xp.int64)
    gather(raw, *inputs, (0, given))
    layout = (runs.starts, runs.total, given, shift, run_unit)
    _sort_runs.launch(runs.count, keys, raw[None, :], *layout, has_long=is_serial)
    return Runs(keys[: runs.total], runs, shift)
