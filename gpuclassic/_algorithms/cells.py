"""Nearly all the nearest neighbours of every row, in less than quadratic time.

k-means cuts the rows into cells, and a row searches only the cells with the nearest centres. A
pilot sample, searched exactly, says how many of those it takes to find nearly all true neighbours.
Every step is canonical, so every device misses the same ones.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from gpuclassic._algorithms.kmeans import Lloyd
from gpuclassic._algorithms.neighbors import Neighbours, by_panels, nearest, without_self
from gpuclassic._algorithms.panels import LISTED_PAIR_BYTES, Scan
from gpuclassic._algorithms.references import ALWAYS_TREE_COLUMNS, References
from gpuclassic._backend.blocks import fill_rows, fixed_blocks, map_blocks, row_blocks
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import silent
from gpuclassic._ops.pairs import Pairs
from gpuclassic._ops.selection import NOBODY, Best, best_first, keep_best

_MOST_EXACT_ROWS = 16_000
_PILOT = 500
_RECALL = 0.975  # in the pilot, which leaves 0.95 several standard errors below
_MOST_PROBED = 0.35  # of the cells; beyond it, the exact search is as quick
_SAMPLE_PER_CELL = 48
_ITERATIONS = 6


def _centres(references: References, generator: np.random.RandomState) -> References:
    device, count, points = references.device, references.count, references.points
    xp, cells = device.xp, math.ceil(math.sqrt(count) / 3)
    drawn = device.put(generator.permutation(count)[: _SAMPLE_PER_CELL * cells].astype(np.int64))
    sample = xp.take(points.rows, drawn, axis=0)
    if points.inverse_lengths is not None:
        sample = xp.astype(widen(sample) * points.inverse_lengths[drawn][:, None], sample.dtype)
    found = Lloyd(sample, None, 0.0).run(sample[:cells, :], _ITERATIONS, silent, "")
    return References(found.centres, references.metric)


def _probes_needed(
    references: References, centres: References, k: int, generator: np.random.RandomState
) -> int:
    device, X = references.device, references.points.rows
    xp, drawn = device.xp, generator.permutation(references.count)[:_PILOT].astype(np.int64)
    pilot = xp.take(X, device.put(drawn), axis=0)
    true = nearest(references, pilot, k + 1).indices[:, 1:]
    listed = xp.reshape(true, (-1,))

    def home(block: slice) -> Array:
        return nearest(centres, xp.take(X, listed[block], axis=0), 1).indices

    blocks = row_blocks(device, listed.shape[0], 8 * X.shape[1])
    homes = fill_rows(device, home, blocks, (1,), xp.int64)
    ranks = xp.argsort(nearest(centres, pilot, centres.count).indices, axis=1, stable=False)
    needed = np.sort(
        to_host(xp.take_along_axis(ranks, xp.reshape(homes, true.shape), axis=1)), None
    )
    return int(needed[int(_RECALL * len(needed))]) + 1


def _by_value(values: Array, count: int) -> tuple[Array, Array]:
    """The stable order of integers below ``count``, and where in it each value starts."""
    device, bits = device_of(values), values.shape[0].bit_length()
    xp, places = device.xp, device.arange(values.shape[0])
    keys = xp.sort(xp.astype(values, xp.int64) << bits | places, stable=False)
    return keys & (1 << bits) - 1, xp.searchsorted(keys, device.arange(count + 1) << bits)


def _grouped(cells: Array, count: int) -> tuple[Array, list[slice]]:
    """The places of a vector's entries in order of their cell, and each cell's part of those."""
    order, starts = _by_value(cells, count)
    return order, [slice(*ends) for ends in itertools.pairwise(to_host(starts).tolist())]


def _merged(best: Best, found: list[tuple[Array, Array, Array]]) -> Best:
    """``found`` holds scores, with their queries and references."""
    if not found:
        return best
    xp = namespace(best.scores)
    scores, queries, others = (xp.concat(part) for part in zip(*found, strict=True))
    order, starts = _by_value(queries, best.scores.shape[0])
    return keep_best(scores[order], Pairs(starts, queries[order], others[order]), best)


def _always(limits: Array) -> Callable[[], Array]:
    return lambda: limits


def _improved(cells: list[References], rows: Array, probes: Array, best: Best) -> Best:
    """What ``rows`` find in the cells of ``probes``, beside the ``best`` of their own cells."""
    device, X = cells[0].device, cells[0].points.rows
    xp = device.xp
    best = Best(*(device.put(xp.flip(part, axis=1)) for part in best))  # descending is a heap
    places, parts = _grouped(xp.reshape(probes, (-1,)), len(cells))
    found, listed = [], 0
    most_queries = max(device.panel_bytes() // (8 * X.shape[1]), 1)
    for cell, part in zip(cells, parts, strict=True):
        visitors = places[part] // probes.shape[1]
        for tile in fixed_blocks(visitors.shape[0] if cell.count else 0, most_queries):
            own = visitors[tile]
            scan, worst = Scan(cell, xp.take(X, rows[own], axis=0)), best.scores[:, 0][own]
            screen = cell.screen(X[:0, :])  # visitors are not counted towards a projection
            for scores, pairs in scan.screened(screen, _always(worst)):
                found.append((scores, own[pairs.queries], pairs.references))
                listed += scores.shape[0]
                if listed * LISTED_PAIR_BYTES > device.budget() / 2:
                    best, found, listed = _merged(best, found), [], 0
    return best_first(*_merged(best, found))


def _through_cells(references: References, centres: References, probed: int, k: int) -> Best:
    """The best scores of every reference, itself among them."""
    device, X, count = references.device, references.points.rows, references.count
    xp, blocks = device.xp, row_blocks(device, count, 32 * probed, count * centres.count)
    probes = fill_rows(
        device, lambda b: nearest(centres, X[b, :], probed).indices, blocks, (probed,), xp.int16
    )
    places, parts = _grouped(probes[:, 0][references.order], centres.count)
    order = references.order[places]  # by cell, and shuffled within each
    cells = [references.among(order[part]) for part in parts]
    best = Best.empty(device, count, k)

    def search_within(place: int) -> None:
        if (cell := cells[place]).count:
            found = by_panels(cell, xp.take(X, cell.order, axis=0), k)
            best.scores[parts[place], :], best.indices[parts[place], :] = found

    def search_around(block: slice) -> None:
        others = xp.take(probes, order[block], axis=0)[:, 1:]
        so_far = Best(best.scores[block, :], best.indices[block, :])
        best.scores[block, :], best.indices[block, :] = _improved(
            cells, order[block], others, so_far
        )

    map_blocks(device, search_within, range(len(cells)))
    if probed > 1:
        cost = count * probed * count / centres.count
        map_blocks(device, search_around, row_blocks(device, count, 32 * (probed + k), cost))
    places = xp.argsort(order, stable=False)
    return Best(*(xp.take(part, places, axis=0) for part in best))


def nearest_others(
    references: References, k: int, generator: np.random.RandomState, at_any_size: bool = False
) -> Neighbours:
    """``k`` neighbours of each reference among the others. Of the true ones, 95% or more.

    The choice of an exact search rests on shapes and on the pilot, never on the device.
    """
    is_large = at_any_size or references.count > _MOST_EXACT_ROWS
    has_cells = not references.is_sparse and references.metric.name != "precomputed"
    if not (is_large and has_cells and references.columns > ALWAYS_TREE_COLUMNS):
        return nearest(references, None, k)
    centres = _centres(references, generator)
    probed = _probes_needed(references, centres, k, generator)
    if probed > _MOST_PROBED * centres.count:
        return nearest(references, None, k)
    X, xp = references.points.rows, namespace(references.order)
    scores, indices = _through_cells(references, centres, probed, k + 1)
    found = Neighbours(references.metric.distances(scores), indices)
    is_short = indices[:, -1] == NOBODY  # its cells held too few rows
    if xp.any(is_short):
        found.distances[is_short], found.indices[is_short] = nearest(references, X[is_short], k + 1)
    return without_self(found)
