"""The best threshold for each node: sort its samples by each feature, and try every cut."""

from gpuclassic._algorithms.trees.level import Search, Splits, Tile, midway
from gpuclassic._algorithms.trees.ranking import RankedDense
from gpuclassic._backend.blocks import map_blocks
from gpuclassic._backend.devices import Array
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.segments import Segments
from gpuclassic._ops.trees.cuts import best_cuts
from gpuclassic._ops.trees.runs import Runs, sorted_runs


def runs_of(search: Search, tile: Tile, data: RankedDense, columns: Array, features: Array) -> Runs:
    """The runs of a tile, in ``columns``, which is one of the maps of ``data``."""
    kept, key = search.sorted_roots, (id(columns), tile.slots.start, tile.slots.stop)
    if kept is not None and key in kept:
        return kept[key]
    begins = search.contents.begins[tile.nodes]
    runs = sorted_runs(tile.samples, begins, search.rows, data.ranks, columns[features])
    if kept is not None:
        kept[key] = runs
    return runs


def _search_tile(search: Search, tile: Tile, data: RankedDense, columns: Array) -> Splits | None:
    xp, features = search.device.xp, search.features(tile)
    runs = runs_of(search, tile, data, columns, features)
    if runs.segments.total == 0:
        return None
    nodes = xp.reshape(tile.nodes[:, None] + xp.zeros_like(features), (-1,))
    slots, features = Segments.even(nodes, *features.shape), xp.reshape(features, (-1,))
    scores, cuts = best_cuts(nodes, runs, search.contents, search.criterion, search.fewest, False)
    priorities = search.priorities(nodes, features)
    best = search.choose(scores, priorities, slots)
    features, cuts, starts = features[best], cuts[best], runs.segments.starts[best]

    # The values before and after the cut, and the last one.
    sizes, begins = tile.samples.sizes, search.contents.begins[tile.nodes]
    at = xp.where(cuts > 0, starts + xp.stack([cuts - 1, cuts, sizes - 1]), 0)
    places = xp.where(cuts > 0, runs.keys[at] & (1 << runs.shift) - 1, 0)
    values = widen(data.X[search.rows[begins + places], features])
    thresholds, gaps_right = midway(values[0, :], values[1, :]), 2 * cuts <= sizes
    if columns is data.gaps_first:
        gaps_right = xp.zeros_like(gaps_right)
    elif data.has_gaps:
        thresholds = xp.where(xp.isnan(values[1, :]), xp.inf, thresholds)
        gaps_right |= xp.isnan(values[2, :])
    return Splits(tile.nodes, scores[best], priorities[best], features, thresholds, gaps_right)


def numeric_splits(search: Search, data: RankedDense) -> list[Splits]:
    """Candidates with gaps on the right, and then with gaps on the left.

    A node that has no gaps sends later ones to its larger child.
    """
    found = []
    for columns in (data.numeric, data.gaps_first):
        if columns is not None:
            rows_of_classes = search.device.piece_length and search.criterion.by_class
            node_bytes = 64 + 8 * search.contents.totals.shape[1] * bool(rows_of_classes)
            tiles = list(search.tiles(data.ranks, search.sample_bytes, node_bytes))
            found += map_blocks(
                search.device, lambda tile, c=columns: _search_tile(search, tile, data, c), tiles
            )
    return [splits for splits in found if splits is not None]
