"""The k nearest neighbours, exactly."""

from collections.abc import Callable
from typing import NamedTuple

from gpuclassic._algorithms.metrics import MARGIN, Points
from gpuclassic._algorithms.panels import LISTED_PAIR_BYTES, Scan, query_blocks, unscreened_count
from gpuclassic._algorithms.radius import runs_within_tree
from gpuclassic._algorithms.references import References
from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import Array, device_of
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Matrix
from gpuclassic._ops.pairs import Pairs
from gpuclassic._ops.selection import Best, best_first, keep_best
from gpuclassic._ops.tree_search import nearest_in_tree


class Neighbours(NamedTuple):
    distances: Array
    indices: Array


def _best_of(scores: Array, pairs: Pairs, k: int) -> Best:
    empty = Best.empty(device_of(scores), pairs.starts.shape[0] - 1, k)
    return best_first(*keep_best(scores, pairs, empty))


def _by_blocks(
    references: References, search: Callable[[slice], Best], blocks: list[slice], k: int
) -> Best:
    if len(blocks) == 1:
        return search(blocks[0])
    best = Best.empty(references.device, blocks[-1].stop, k)

    def fill(block: slice) -> None:
        best.scores[block, :], best.indices[block, :] = search(block)

    map_blocks(references.device, fill, blocks)
    return best


def by_panels(references: References, queries: Matrix, k: int) -> Best:
    """Each query's ``k`` best scores in order, filled up with ``NOBODY`` if there are too few."""
    first = unscreened_count(references, queries.shape[0], k)
    screen = references.screen(queries) if first < references.count else None

    def search(block: slice) -> Best:
        scan = Scan(references, queries[block, :])
        best = keep_best(*scan.unscreened(first), Best.empty(references.device, scan.count, k))

        def worst() -> Array:
            return best.scores[:, 0]

        for scores, pairs in scan.screened(screen, worst, first, k) if screen else ():
            best = keep_best(scores, pairs, best)
        return best_first(*best)

    row_bytes = first * LISTED_PAIR_BYTES + (screen.query_bytes if screen else 0)
    return _by_blocks(references, search, query_blocks(references, queries, row_bytes), k)


def _by_tree(references: References, queries: Array, k: int) -> Best:
    device, metric, tree = references.device, references.metric, references.tree
    assert tree is not None
    xp, best = device.xp, nearest_in_tree(queries, tree, k, references.tree_fold)[0]
    if references.tree_fold is metric.fold:
        return best

    def refine(block: slice) -> None:
        """The k nearest by largest difference give a box that holds the true k nearest."""
        rows, count = queries[block, :], block.stop - block.start
        i, j = device.arange(count * k) // k, xp.reshape(best.indices[block, :], (-1,))
        scores = xp.reshape(metric.scores(Points(rows), references.points, i, j), (count, k))
        limits = xp.max(scores, axis=1) * MARGIN
        is_settled = limits == 0  # k copies of the query, of which there may be many more
        for run, scores, pairs in runs_within_tree(
            references, rows, xp.where(is_settled, -1.0, limits)
        ):
            at = slice(block.start + run.start, block.start + run.stop)
            for old, new in zip(best, _best_of(scores, pairs, k), strict=True):
                old[at, :] = xp.where(is_settled[run][:, None], old[at, :], new)

    map_blocks(device, refine, query_blocks(references, queries, k * LISTED_PAIR_BYTES))
    return best


def without_self(found: Neighbours) -> Neighbours:
    """Drop each row's own index, or its last neighbour if copies of the row crowded it out."""
    device = device_of(found.indices)
    xp, own = device.xp, device.arange(found.indices.shape[0])[:, None]
    is_self = xp.astype(found.indices[:, :-1] == own, xp.int8)
    past_self = xp.cumulative_sum(is_self, axis=1, dtype=xp.int8) > 0
    return Neighbours(*(xp.where(past_self, part[:, 1:], part[:, :-1]) for part in found))


def nearest(references: References, queries: Matrix | None, k: int) -> Neighbours:
    """The ``k`` nearest references of each query, nearest first, and by index among equals.

    With no queries, each reference is a query and is left out of its own answer.
    """
    if queries is None:
        return without_self(nearest(references, references.points.rows, k + 1))
    if references.is_graph(queries):
        best = _best_of(
            widen(queries.data), Pairs(queries.starts, queries.rows, queries.columns), k
        )
    elif 16 * k < references.count and references.tree is not None:
        best = _by_tree(references, references.comparable(queries), k)  # dense, but narrow
    else:
        best = by_panels(references, queries, k)

    def convert(tile: slice) -> None:
        best.scores[tile, :] = references.metric.distances(best.scores[tile, :])

    map_blocks(references.device, convert, tiles(references.device, queries.shape[0], 32 * k))
    return Neighbours(*best)
