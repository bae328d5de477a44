"""The best threshold for each node: sort its samples by each feature, and try every cut.

A large node sorts only the windows that a histogram cannot rule out.
"""

import functools
import operator
from collections.abc import Callable

from gpuclassic._algorithms.trees.level import Search, Splits, Tile, midway
from gpuclassic._algorithms.trees.ranking import RankedDense
from gpuclassic._backend.blocks import map_blocks
from gpuclassic._backend.devices import Array, namespace
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.segments import Segments
from gpuclassic._ops.trees.cuts import NO_SPLIT, Passed, best_cuts
from gpuclassic._ops.trees.runs import Runs, sorted_runs
from gpuclassic._ops.trees.windows import Crowds, fewest_screened, windows


def runs_of(search: Search, tile: Tile, data: RankedDense, columns: Array, features: Array) -> Runs:
    """The runs of a tile, in ``columns``, which is one of the maps of ``data``."""
    kept = {} if search.sorted_roots is None else search.sorted_roots
    if (key := (id(columns), tile.slots.start, tile.slots.stop)) not in kept:
        begins = search.contents.begins[tile.nodes]
        kept[key] = sorted_runs(tile.samples, begins, search.rows, data.ranks, columns[features])
    return kept[key]


def _around_cuts(
    data: RankedDense,
    runs: Runs,
    best: Array,
    rows: Array,
    begins: Array,
    features: Array,
    cuts: Array,
) -> Array:
    """Three rows of values from some runs: before the cut, after it, and last."""
    xp, segments = namespace(cuts), runs.segments
    at = xp.where(
        cuts > 0, segments.starts[best] + xp.stack([cuts - 1, cuts, segments.sizes[best] - 1]), 0
    )
    places = xp.where(cuts > 0, runs.keys[at] & (1 << runs.shift) - 1, 0)
    return widen(data.X[rows[begins + places], features])


def _thresholds(
    data: RankedDense, columns: Array, values: Array, right_is_larger: Array, has_gaps: Array
) -> tuple[Array, Array]:
    """The thresholds between ``values``, and whether gaps go right.

    A node that has no gaps sends later ones to its larger child.
    """
    xp, thresholds = namespace(values), midway(values[0, :], values[1, :])
    if columns is data.gaps_first:
        return thresholds, xp.zeros_like(right_is_larger)
    if data.has_gaps:
        return xp.where(xp.isnan(values[1, :]), xp.inf, thresholds), right_is_larger | has_gaps
    return thresholds, right_is_larger


def _search_whole(search: Search, data: RankedDense, columns: Array, tile: Tile) -> Splits | None:
    xp, features = search.device.xp, search.features(tile)
    runs = runs_of(search, tile, data, columns, features)
    if runs.segments.total == 0:
        return None
    nodes = xp.reshape(tile.nodes[:, None] + xp.zeros_like(features), (-1,))
    slots, features = Segments.even(nodes, *features.shape), xp.reshape(features, (-1,))
    passed = (
        None
        if search.sorted_roots is None
        else Passed.nothing(nodes, search.contents, search.criterion)
    )
    scores, cuts = best_cuts(
        nodes, runs, search.contents, search.criterion, search.fewest, False, passed
    )
    priorities = search.priorities(nodes, features)
    best = search.choose(scores, priorities, slots)
    features, cuts, begins = features[best], cuts[best], search.contents.begins[tile.nodes]
    values = _around_cuts(data, runs, best, search.rows, begins, features, cuts)
    tests = _thresholds(
        data, columns, values, 2 * cuts <= tile.samples.sizes, xp.isnan(values[2, :])
    )
    return Splits(tile.nodes, scores[best], priorities[best], features, *tests)


def _search_windows(search: Search, data: RankedDense, columns: Array, tile: Tile) -> Splits | None:
    device, features, contents = search.device, search.features(tile), search.contents
    xp, crowds = device.xp, Crowds(tile.nodes, tile.samples, columns[features])
    assert data.bins is not None
    found = windows(search.rows, crowds, data.bins, contents, search.criterion, search.sure)
    if found is None or found.samples.total == 0:
        return None
    nodes, begins = tile.nodes[found.runs // features.shape[1]], found.samples.begins
    features = xp.reshape(features, (-1,))[found.runs]
    runs = sorted_runs(found.samples, begins, found.rows, data.ranks, columns[features][:, None])
    own, each = found.contents(contents, nodes), device.arange(nodes.shape[0])
    scores, cuts = best_cuts(each, runs, own, search.criterion, search.fewest, False, found.passed)
    # A cut at the end of a window cannot be the best, or the next samples would be in it too.
    scores = xp.where(cuts < found.samples.sizes, scores, NO_SPLIT)
    cuts, priorities = xp.where(scores > NO_SPLIT, cuts, 0), search.priorities(nodes, features)
    best = search.choose(scores, priorities, Segments.of_equals(nodes))
    features, cuts = features[best], cuts[best]
    values = _around_cuts(
        data, runs, best, found.rows, xp.where(cuts > 0, begins[best], 0), features, cuts
    )
    right_is_larger = 2 * (found.passed.counts[best] + cuts) <= own.sizes[best]
    tests = _thresholds(data, columns, values, right_is_larger, found.has_gaps[best])
    return Splits(nodes[best], scores[best], priorities[best], features, *tests)


def numeric_splits(search: Search, data: RankedDense) -> list[Splits]:
    """Candidates with gaps on the right, and then with gaps on the left."""
    device, criterion, classes = search.device, search.criterion, search.contents.totals.shape[1]
    is_large = search.sizes >= fewest_screened(search.contents, criterion)
    screens = device.runs_kernels and search.is_first_round and not criterion.is_entropy
    screens &= search.sorted_roots is None and data.bins is not None
    # The screen costs a round of calls, which small data does not repay.
    least_work = device.call_cost / (16 * device.recheck_cost)
    is_large &= screens and search.sizes[is_large].sum() * search.slots.stop > least_work
    steps: list[tuple[Callable[..., Splits | None], Tile]] = []
    if is_large.any():
        tiles = search.only(is_large).tiles(
            data.ranks, 20 + search.sample_bytes, 64, is_worst_case=True
        )
        steps += [(_search_windows, tile) for tile in tiles]
    if not is_large.all():
        node_bytes = 64 + 8 * classes * bool(device.piece_length and criterion.by_class)
        tiles = search.only(~is_large).tiles(data.ranks, search.sample_bytes, node_bytes)
        steps += [(_search_whole, tile) for tile in tiles]
    maps = [columns for columns in (data.numeric, data.gaps_first) if columns is not None]
    calls = [
        functools.partial(step, search, data, own, tile) for own in maps for step, tile in steps
    ]
    return [splits for splits in map_blocks(device, operator.call, calls) if splits is not None]
