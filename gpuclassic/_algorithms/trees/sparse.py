"""The best threshold for each node of sparse data, in time that follows its stored values.

Negative values are scanned upwards and positive ones downwards, each against the rest of the node,
so the zeros between them are never listed.
"""

from gpuclassic._algorithms.trees.level import Search, Splits, Tile, midway
from gpuclassic._algorithms.trees.ranking import RankedSparse
from gpuclassic._backend.blocks import map_blocks
from gpuclassic._ops.segments import Segments, indices_of
from gpuclassic._ops.trees.cuts import best_cuts
from gpuclassic._ops.trees.entries import drawn_entries
from gpuclassic._ops.trees.runs import Runs


def _search_tile(search: Search, tile: Tile, data: RankedSparse) -> list[Splits]:
    xp, contents, owners = search.device.xp, search.contents, tile.samples.owners
    places = tile.samples.counted_from(xp.zeros_like(tile.nodes))
    rows = search.rows[contents.begins[tile.nodes][owners] + places]
    drawn = None if search.draw_keys is None else search.features(tile)
    samples, entries = drawn_entries(rows, owners, data.X, drawn)
    shift, bits = (tile.samples.longest - 1).bit_length(), data.ranks.bits
    keys = (owners << bits + shift | places)[samples] | data.ranks.table[entries] << shift
    keys = xp.sort(keys, stable=False)
    ranks = keys >> shift & (1 << bits) - 1
    cells, values = (keys >> bits + shift) * search.width + data.features[ranks], data.values[ranks]
    found = []
    for step, scanned in ((1, indices_of(values < 0)), (-1, xp.flip(indices_of(values > 0)))):
        if scanned.shape[0] == 0:
            continue
        own_cells, own_keys = cells[scanned], keys[scanned]
        if step < 0:
            own_keys ^= (1 << 63) - (1 << shift)  # so that they rise
        runs = Segments.of_equals(own_cells)
        own_cells = own_cells[runs.begins]
        nodes, features = tile.nodes[own_cells // search.width], own_cells % search.width
        given = (contents, search.criterion, search.fewest, step < 0)
        scores, cuts = best_cuts(nodes, Runs(own_keys, runs, shift), *given)
        priorities = search.priorities(nodes, features)
        best = search.choose(scores, priorities, Segments.of_equals(nodes))
        if step < 0:
            best = xp.flip(best)  # splits are listed in the order of their nodes
        nodes, cuts, own_cells = nodes[best], cuts[best], own_cells[best]

        sizes = contents.sizes[nodes]
        inner = scanned[runs.begins[best] + xp.where(cuts > 0, cuts - 1, 0)]
        stored = xp.searchsorted(cells, own_cells + 1) - xp.searchsorted(cells, own_cells)
        is_stored = (cuts > 0) & ((cuts < runs.sizes[best]) | (stored == sizes))
        outer = xp.where(is_stored, values[xp.where(is_stored, inner + step, inner)], 0.0)
        thresholds = midway(*(values[inner], outer)[::step])
        gaps_right = 2 * (cuts if step > 0 else sizes - cuts) <= sizes
        chosen = (scores[best], priorities[best], features[best])
        found.append(Splits(nodes, *chosen, thresholds, gaps_right))
    return found


def sparse_splits(search: Search, data: RankedSparse) -> list[Splits]:
    slots, (rows, width) = search.slots.stop - search.slots.start, data.X.shape
    sample_bytes = 4 * search.sample_bytes * data.X.size / (rows * width) + 32 / slots
    node_bytes = 0 if search.draw_keys is None else 8 + width / slots
    tiles = list(search.tiles(data.ranks, sample_bytes, node_bytes, cuts_slots=False))
    found = map_blocks(search.device, lambda tile: _search_tile(search, tile, data), tiles)
    return [splits for of_tile in found for splits in of_tile]
