"""All the neighbours within a radius."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuclassic._algorithms.metrics import Points
from gpuclassic._algorithms.panels import LISTED_PAIR_BYTES, Scan, query_blocks
from gpuclassic._algorithms.references import References
from gpuclassic._algorithms.screens import Screen
from gpuclassic._backend.blocks import map_blocks
from gpuclassic._backend.devices import Array
from gpuclassic._backend.kernels.language import PACK, widen
from gpuclassic._backend.sparse import Matrix
from gpuclassic._ops.pairs import Pairs
from gpuclassic._ops.tree_search import within_in_tree


class Neighbourhoods(NamedTuple):
    """Lists of different lengths, end to end. That of query ``i`` begins at ``starts[i]``."""

    distances: Array
    indices: Array
    starts: Array


def runs_within_tree(
    references: References, queries: Array, limits: Array
) -> Iterator[tuple[slice, Array, Pairs]]:
    """Runs of queries, each with scores and pairs that include all those within its limits."""
    tree, metric = references.tree, references.metric
    assert tree is not None
    most = references.device.budget() // LISTED_PAIR_BYTES
    waiting = [slice(0, queries.shape[0])]
    while waiting:
        run = waiting.pop()
        found = within_in_tree(queries[run, :], tree, limits[run], references.tree_fold, most)
        if found is None:
            middle = (run.start + run.stop) // 2
            waiting += [slice(middle, run.stop), slice(run.start, middle)]
            continue
        pairs, scores = found
        if references.tree_fold is not metric.fold:
            points = Points(queries[run, :])
            scores = metric.scores(points, references.points, pairs.queries, pairs.references)
        yield run, scores, pairs


def _candidates(
    references: References, screen: Screen | None, queries: Matrix, radius: float
) -> Iterator[tuple[Array, Array, Array]]:
    """Query numbers, reference numbers and scores that include all the pairs within ``radius``."""
    device = references.device
    limits = device.full(
        queries.shape[0], references.metric.score_beyond(radius), device.xp.float64
    )
    if references.is_graph(queries):
        yield queries.rows, queries.columns, widen(queries.data)
    elif screen is None:
        dense_queries = references.comparable(queries)
        for run, scores, pairs in runs_within_tree(references, dense_queries, limits):
            yield pairs.queries + run.start, pairs.references, scores
    else:
        for scores, pairs in Scan(references, queries).screened(screen, lambda: limits):
            yield pairs.queries, pairs.references, scores


def within(
    references: References, queries: Matrix | None, radius: float, by_distance: bool
) -> Neighbourhoods:
    """The references within ``radius`` of each query, in order of index or ``by_distance``.

    With no queries, each reference is a query and is left out of its own answer.
    """
    device, xp = references.device, references.device.xp
    rows = references.points.rows if queries is None else queries
    needs_screen = references.tree is None and not references.is_graph(rows)
    screen = references.screen(rows) if needs_screen else None

    def search(block: slice) -> tuple[Array, Array, Array]:
        found = []
        for i, j, scores in _candidates(references, screen, rows[block, :], radius):
            distances = references.metric.distances(scores)
            inside = distances <= radius
            if queries is None:
                inside &= i + block.start != j
            kept = xp.nonzero(inside)[0]
            found.append([xp.take(part, kept) for part in (i, j, distances)])
        i, j, distances = (xp.concat(parts) for parts in zip(*found, strict=True))
        order = xp.argsort(i * references.count + j, stable=False)
        for key in (distances, i) if by_distance else ():
            order = xp.take(order, xp.argsort(xp.take(key, order), stable=True))
        edges = xp.searchsorted(xp.take(i, order), device.arange(block.stop - block.start + 1))
        return xp.take(distances, order), xp.take(j, order), edges[1:] - edges[:-1]

    row_bytes = PACK * LISTED_PAIR_BYTES + (screen.query_bytes if screen else 0)
    blocks = map_blocks(device, search, query_blocks(references, rows, row_bytes))
    distances, indices, counts = (xp.concat(parts) for parts in zip(*blocks, strict=True))
    return Neighbourhoods(distances, indices, xp.cumulative_sum(counts, include_initial=True))
