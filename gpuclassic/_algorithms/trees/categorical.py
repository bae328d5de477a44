"""The best subset of categories for each node.

A *walk* moves categories from the right side to the left, or back, one at a time, and every step
is a candidate. With two classes or a regression target, a walk in the order of the categories'
means passes the best subset (Breiman et al., 1984). There is no such order with more classes, or
with a least size of leaf: then a Gray code walks through every subset of a few categories, and more
are walked in one order or several.
"""

from typing import NamedTuple

import numpy as np

from gpuclassic._algorithms.trees.level import Listed, Search, Splits, Tile
from gpuclassic._algorithms.trees.numeric import runs_of
from gpuclassic._algorithms.trees.ranking import RankedDense
from gpuclassic._backend.blocks import map_blocks
from gpuclassic._backend.devices import Array, namespace
from gpuclassic._backend.kernels.language import truncate, widen
from gpuclassic._ops.segments import Segments, indices_of, order_by, running
from gpuclassic._ops.trees.cuts import best_cuts
from gpuclassic._ops.trees.runs import Runs
from gpuclassic._ops.trees.summaries import term_totals

#: Up to this many categories in a node, every subset is tried.
EXHAUSTIVE = 8
#: Beyond it, categories are ordered by their share of each of the node's heaviest classes.
_ORDERS = 8

_STEPS = np.arange(1, 1 << EXHAUSTIVE - 1)
_GRAY_MOVES = np.log2(_STEPS & -_STEPS).astype(np.int64)
_GRAY_RETURNS = _STEPS >> _GRAY_MOVES + 1 & 1


class _Groups(NamedTuple):
    """A group is the samples of one category, or the gaps, in one run."""

    sizes: Array
    totals: Array
    codes: Array
    runs: Segments  # the groups of each run that has any
    nodes: Array  # of those runs
    features: Array


class _Walks(NamedTuple):
    runs: Array  # of each walk
    lengths: Array
    groups: Array  # of each step
    returns: Array  # 1 if the step goes back to the right


def _gray_walks(groups: _Groups, runs: Array) -> _Walks:
    """The last group stays on the right, since a subset and its complement are one split."""
    device = groups.runs.held_by
    ones = device.xp.ones_like(runs)
    steps = Segments.sized(device.xp.maximum((ones << groups.runs.sizes[runs] - 1) - 1, ones))
    numbers = steps.counted_from(ones - 1)
    moved = groups.runs.begins[runs][steps.owners] + device.put(_GRAY_MOVES)[numbers]
    return _Walks(runs, steps.sizes, moved, device.put(_GRAY_RETURNS)[numbers])


def _ordered_walks(groups: _Groups, runs: Array, keys: Array, columns: Array) -> _Walks:
    """Walk ``i`` takes the groups of ``runs[i]`` in the order of ``keys[:, columns[i]]``."""
    steps = Segments.sized(groups.runs.sizes[runs])
    members = steps.counted_from(groups.runs.begins[runs])
    members = members[order_by(steps.owners, keys[members, columns[steps.owners]])]
    return _Walks(runs, steps.sizes, members, namespace(runs).zeros_like(members))


def _walks(search: Search, groups: _Groups) -> _Walks:
    device, totals = search.device, widen(groups.totals)
    xp, classes = device.xp, search.criterion.labelled * totals.shape[1]
    weights = widen(xp.sum(groups.totals, axis=1)) if classes else totals[:, 0]
    means = totals / weights[:, None]
    if classes <= 2 and search.fewest == 1 and not xp.any(search.contents.lightest > 1):
        every = device.arange(groups.runs.count)
        return _ordered_walks(groups, every, means, xp.ones_like(every))
    is_few, walks = groups.runs.sizes <= EXHAUSTIVE, []
    if (few := indices_of(is_few)).shape[0]:
        walks.append(_gray_walks(groups, few))
    many = indices_of(~is_few)
    if many.shape[0] and classes <= 2:
        walks.append(_ordered_walks(groups, many, means, xp.ones_like(many)))
    elif many.shape[0]:
        # A last order keeps together the categories that have the same majority class.
        majority = widen(xp.argmax(totals, axis=1, keepdims=True))
        keys = xp.concat([means, majority], axis=1)
        of_nodes = xp.take(search.contents.totals, groups.nodes[many], axis=0)
        heaviest = xp.argsort(-of_nodes, axis=1, stable=True)[:, : min(_ORDERS, classes)]
        columns = xp.concat([heaviest, xp.full_like(heaviest[:, :1], classes)], axis=1)
        runs = many[:, None] + xp.zeros_like(columns)
        walks.append(
            _ordered_walks(groups, xp.reshape(runs, (-1,)), keys, xp.reshape(columns, (-1,)))
        )
    return _Walks(*(xp.concat(parts) for parts in zip(*walks, strict=True)))


def _cells(groups: _Groups, labelled: bool) -> tuple[Array, Array]:
    """Terms that stand for whole groups, one for each class in one, and each group's first.

    The same terms follow with negative weights, for the steps that go back.
    """
    device, (count, classes) = groups.runs.held_by, groups.totals.shape
    xp, each = device.xp, device.arange(count + 1)
    if not labelled:
        return xp.concat([groups.totals[:, :2], -groups.totals[:, :2]]), each
    totals = xp.reshape(groups.totals, (-1,))
    cells = indices_of(totals > 0)
    there, back = (xp.stack([s * totals[cells], cells % classes], axis=1) for s in (1, -1))
    return xp.concat([there, back]), xp.searchsorted(cells, each * classes)


def _best_steps(
    search: Search, groups: _Groups, walks: _Walks, steps: Segments
) -> tuple[Array, Array]:
    """Each walk's best score, and the number of steps that reach it."""
    xp, contents, nodes = search.device.xp, search.contents, groups.nodes[walks.runs]
    on_left = steps.sums_so_far(groups.sizes[walks.groups] * (1 - 2 * walks.returns))
    on_right = contents.sizes[nodes][steps.owners] - on_left
    ranks = running(xp.minimum(on_left, on_right) >= search.fewest)
    terms, firsts = _cells(groups, search.criterion.labelled)
    cells = Segments.sized(firsts[walks.groups + 1] - firsts[walks.groups])
    places = cells.counted_from(firsts[walks.groups] + walks.returns * firsts[-1])
    shift, starts = terms.shape[0].bit_length(), cells.starts[steps.starts]
    keys = xp.concat([ranks[cells.owners] << shift | places, ranks[-1:] << shift])
    runs = Runs(keys, Segments(starts, cells.total, steps.longest * cells.longest), shift)
    anywhere = {"begins": xp.zeros_like(contents.sizes), "sizes": contents.sizes + cells.total}
    given = contents._replace(terms=terms, **anywhere)
    scores, cuts = best_cuts(nodes, runs, given, search.criterion, 1, False)
    return scores, xp.searchsorted(cells.starts, starts[:-1] + cuts) - steps.begins


def _grouped(search: Search, tile: Tile, data: RankedDense) -> _Groups | None:
    xp, features, contents = search.device.xp, search.features(tile), search.contents
    keys, segments, shift = runs_of(search, tile, data, data.categorical, features)
    if segments.total == 0:
        return None
    groups = Segments.of_equals(keys >> shift)
    runs = keys[groups.begins] >> shift + data.ranks.bits
    nodes, features = tile.nodes[runs // features.shape[1]], xp.reshape(features, (-1,))[runs]
    samples = contents.begins[nodes][groups.owners] + (keys & (1 << shift) - 1)
    classes = search.criterion.labelled * contents.totals.shape[1]
    totals = term_totals(xp.take(contents.terms, samples, axis=0), groups, classes)
    codes, runs = data.X[search.rows[samples[groups.begins]], features], Segments.of_equals(runs)
    return _Groups(groups.sizes, totals, codes, runs, nodes[runs.begins], features[runs.begins])


def _search_tile(search: Search, tile: Tile, data: RankedDense) -> tuple[Splits, Listed] | None:
    if (groups := _grouped(search, tile, data)) is None:
        return None
    xp, walks = search.device.xp, _walks(search, groups)
    steps = Segments.sized(walks.lengths)
    scores, taken = _best_steps(search, groups, walks, steps)
    nodes, features = groups.nodes[walks.runs], groups.features[walks.runs]
    priorities = search.priorities(nodes, features)
    best = search.choose_among(nodes, scores, priorities)
    nodes, features, runs = nodes[best], features[best], walks.runs[best]

    # A group is on the left if it moved an odd number of times.
    moved = xp.sort(walks.groups[Segments.sized(taken[best]).counted_from(steps.begins[best])])
    own = Segments.sized(groups.runs.sizes[runs])
    members = own.counted_from(groups.runs.begins[runs])
    on_left = xp.searchsorted(moved, members + 1) - xp.searchsorted(moved, members) & 1
    is_gap, last = xp.isnan(groups.codes[members]), own.starts[1:] - 1
    right_is_larger = 2 * own.sums(on_left * groups.sizes[members]) <= search.contents.sizes[nodes]
    gaps_right = xp.where(is_gap[last], on_left[last] == 0, right_is_larger)
    listed = indices_of((on_left == 1) == gaps_right[own.owners])
    owners, codes = own.owners[listed], truncate(groups.codes[members[listed]])
    thresholds = xp.full_like(scores[best], xp.nan)
    splits = Splits(nodes, scores[best], priorities[best], features, thresholds, gaps_right)
    return splits, Listed(nodes[owners], features[owners], codes)


def categorical_splits(search: Search, data: RankedDense) -> list[tuple[Splits, Listed]]:
    classes = search.contents.totals.shape[1]
    tiles = list(search.tiles(data.ranks, search.sample_bytes + 2 * classes, 64))
    found = map_blocks(search.device, lambda tile: _search_tile(search, tile, data), tiles)
    return [pair for pair in found if pair is not None]
