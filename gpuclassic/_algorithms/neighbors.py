"""Exact nearest neighbours, and all neighbours within a radius.

References are taken in panels that double in length. A screen rules out the pairs that cannot
beat a query's k-th best so far, and canonical scores settle the rest. As the references are
shuffled, each panel leaves about k pairs a query to settle, however long it is.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuclassic._algorithms.metrics import MARGIN, Points
from gpuclassic._algorithms.references import References
from gpuclassic._algorithms.screens import Screen
from gpuclassic._backend.blocks import map_blocks, row_blocks, tiles
from gpuclassic._backend.devices import Array, namespace
from gpuclassic._backend.kernels.language import PACK, widen
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops.pairs import Pairs
from gpuclassic._ops.selection import Best, best_first, keep_best
from gpuclassic._ops.tree_search import nearest_in_tree, within_in_tree

_LISTED_PAIR_BYTES = 64
_CACHED_QUERIES = 1024


class Neighbours(NamedTuple):
    distances: Array
    indices: Array


class Neighbourhoods(NamedTuple):
    """Lists of different lengths, end to end. That of query ``i`` begins at ``starts[i]``."""

    distances: Array
    indices: Array
    starts: Array


def _whole_packs(count: float) -> int:
    return -(-max(int(count), 1) // PACK) * PACK


def _pair_cost(references: References) -> float:
    """The cost of one canonical score, in multiply-adds of a matrix product."""
    terms = (
        8 * references.points.rows.size / references.count
        if references.is_sparse
        else references.columns
    )
    return references.device.recheck_cost * (64 + terms * (references.metric.name != "precomputed"))


def _query_blocks(references: References, queries: Matrix, row_bytes: float) -> list[slice]:
    device = references.device
    if not references.is_sparse or not isinstance(queries, Csr):
        row_bytes += 24 * queries.shape[1] * (references.metric.name != "precomputed")
    if device.is_threaded:  # each panel passes over the block, which should stay in the cache
        row_bytes = max(
            row_bytes, device.budget() / max(_CACHED_QUERIES, 2**16 // references.count)
        )
    cost = queries.shape[0] * (references.count + 2048) * _pair_cost(references) / 128
    return row_blocks(device, queries.shape[0], row_bytes, cost)


def _contenders(
    references: References,
    screen: Screen,
    queries: Points,
    start: int,
    k: int,
    worst: Callable[[], Array],
) -> Iterator[Pairs]:
    """The pairs that pass the screen, a panel at a time, from position ``start`` of the order.

    ``k`` is 0 if the scores to beat never change, and then there is no reason to start small.
    """
    device, count = references.device, queries.rows.shape[0]
    most = max(device.budget() // _LISTED_PAIR_BYTES, count * PACK)
    pair_cost, precise_cost = _pair_cost(references), 2 * (references.columns + 16)
    growth = max(device.call_cost / (count * k * pair_cost), 1) if k else 0
    is_precise, passing = not references.is_embedded, screen.open(queries)
    while start < references.count:
        width = device.panel_bytes() / (count * screen.pair_bytes)
        if references.is_embedded and (count >= 64 or is_precise):  # the panel's rows are reread
            width = min(width, device.panel_bytes() / (4 * references.columns))
        width = _whole_packs(min(width, start * growth) if k else width)
        while (
            pairs := passing(
                panel := slice(start, min(start + width, references.count)), worst(), most
            )
        ) is None:
            width = _whole_packs(min(width, references.count - start) // 2)
        yield pairs
        share = pairs.queries.shape[0] / (count * (panel.stop - start))
        if (
            not is_precise
            and start >= 128 * k
            and share * pair_cost > 2 * precise_cost
            and count >= 16
        ):
            is_precise, screen = True, references.precise_screen
            passing = screen.open(queries)
        start = panel.stop


def _nearest_by_panels(references: References, queries: Matrix, k: int) -> Best:
    device, metric = references.device, references.metric
    xp = device.xp
    # No screen can help until k references have been scored, and a small job needs none.
    affordable = min(
        device.call_cost / _pair_cost(references), device.budget() / _LISTED_PAIR_BYTES
    )
    first = min(_whole_packs(max(k, affordable / queries.shape[0])), references.count)
    screen = references.screen(queries) if first < references.count else None

    def search(block: slice) -> Best:
        count, points = (
            block.stop - block.start,
            metric.points(references.comparable(queries[block, :])),
        )
        best = Best.empty(device, count, k)
        each = device.arange(count * first)
        pairs = Pairs(
            device.arange(count + 1) * first,
            each // first,
            xp.tile(references.order[:first], (count,)),
        )
        best = keep_best(metric.scores(points, references.points, *pairs[1:]), pairs, best)
        if screen is not None:
            for pairs in _contenders(
                references, screen, points, first, k, lambda: best.scores[:, 0]
            ):  # noqa: B023
                best = keep_best(metric.scores(points, references.points, *pairs[1:]), pairs, best)
        return best_first(*best)

    row_bytes = first * _LISTED_PAIR_BYTES + (screen.query_bytes if screen else 0)
    return _joined(map_blocks(device, search, _query_blocks(references, queries, row_bytes)))


def _joined(blocks: list[Best]) -> Best:
    if len(blocks) == 1:
        return blocks[0]
    return Best(*(namespace(parts[0]).concat(parts) for parts in zip(*blocks, strict=True)))


def _within_tree(
    references: References, queries: Array, limits: Array
) -> Iterator[tuple[slice, Pairs, Array]]:
    """Runs of queries with their pairs and scores: at least those within the limits."""
    assert references.tree is not None
    most = references.device.budget() // _LISTED_PAIR_BYTES
    waiting = [slice(0, queries.shape[0])]
    while waiting:
        run = waiting.pop()
        found = within_in_tree(
            queries[run, :], references.tree, limits[run], references.tree_fold, most
        )
        if found is None:
            middle = (run.start + run.stop) // 2
            waiting += [slice(middle, run.stop), slice(run.start, middle)]
            continue
        pairs, scores = found
        if references.metric.name == "minkowski":
            scores = references.metric.scores(
                Points(queries[run, :]), references.points, *pairs[1:]
            )
        yield run, pairs, scores


def _nearest_by_tree(references: References, queries: Matrix, k: int) -> Best:
    assert references.tree is not None
    device, metric = references.device, references.metric
    xp, queries = device.xp, references.comparable(queries)  # a few columns may be made dense
    best = nearest_in_tree(queries, references.tree, k, references.tree_fold)[0]
    if metric.name != "minkowski":
        return best

    def refine(block: slice) -> Best:
        """The k nearest by largest difference give a box that holds the true k nearest."""
        rows, count = queries[block, :], block.stop - block.start
        pairs = (device.arange(count * k) // k, xp.reshape(best.indices[block, :], (-1,)))
        scores = xp.reshape(metric.scores(Points(rows), references.points, *pairs), (count, k))
        runs = _within_tree(references, rows, xp.max(scores, axis=1) * MARGIN)
        return _joined(
            [
                best_first(*keep_best(s, p, Best.empty(device, r.stop - r.start, k)))
                for r, p, s in runs
            ]
        )

    return _joined(
        map_blocks(device, refine, _query_blocks(references, queries, k * _LISTED_PAIR_BYTES))
    )


def _nearest_in_graph(graph: Csr, k: int) -> Best:
    pairs = Pairs(graph.starts, graph.rows, graph.columns)
    return best_first(
        *keep_best(widen(graph.data), pairs, Best.empty(graph.held_by, graph.shape[0], k))
    )


def nearest(references: References, queries: Matrix | None, k: int) -> Neighbours:
    """The ``k`` nearest references of each query, nearest first, and by index among equals.

    With no queries, each reference is a query and is left out of its own answer.
    """
    device = references.device
    if queries is None:
        xp, found = device.xp, nearest(references, references.points.rows, k + 1)
        is_self = xp.astype(
            found.indices[:, :k] == device.arange(references.count)[:, None], xp.int8
        )
        past_self = xp.cumulative_sum(is_self, axis=1, dtype=xp.int8) > 0
        return Neighbours(*(xp.where(past_self, part[:, 1:], part[:, :-1]) for part in found))
    if references.metric.name == "precomputed" and isinstance(queries, Csr):
        best = _nearest_in_graph(queries, k)
    elif references.tree is not None and 16 * k < references.count:
        best = _nearest_by_tree(references, queries, k)
    else:
        best = _nearest_by_panels(references, queries, k)

    def convert(tile: slice) -> None:
        best.scores[tile, :] = references.metric.distances(best.scores[tile, :])

    map_blocks(device, convert, tiles(device, queries.shape[0], 32 * k))
    return Neighbours(*best)


def within(
    references: References, queries: Matrix | None, radius: float, by_distance: bool
) -> Neighbourhoods:
    """The references within ``radius`` of each query, in order of index or ``by_distance``.

    With no queries, each reference is a query and is left out of its own answer.
    """
    device, metric = references.device, references.metric
    xp, leaves_self_out = device.xp, queries is None
    rows = references.points.rows if queries is None else queries
    is_graph = metric.name == "precomputed" and isinstance(rows, Csr)
    screen = None if is_graph or references.tree is not None else references.screen(rows)

    def candidates(block: Matrix) -> Iterator[tuple[Array, Array, Array]]:
        limits = device.full(block.shape[0], metric.score_beyond(radius), xp.float64)
        if is_graph:
            yield block.rows, block.columns, widen(block.data)
        elif screen is None:
            for run, pairs, scores in _within_tree(references, block, limits):
                yield pairs.queries + run.start, pairs.references, scores
        else:
            points = metric.points(block)
            for _, i, j in _contenders(references, screen, points, 0, 0, lambda: limits):
                yield i, j, metric.scores(points, references.points, i, j)

    def search(block: slice) -> tuple[Array, Array, Array]:
        found = []
        for i, j, scores in candidates(references.comparable(rows[block, :])):
            distances = metric.distances(scores)
            inside = distances <= radius
            if leaves_self_out:
                inside &= i + block.start != j
            kept = xp.nonzero(inside)[0]
            found.append([xp.take(part, kept) for part in (i, j, distances)])
        i, j, distances = (xp.concat(parts) for parts in zip(*found, strict=True))
        order = xp.argsort(i * references.count + j, stable=False)
        for key in (distances, i) if by_distance else ():
            order = xp.take(order, xp.argsort(xp.take(key, order), stable=True))
        edges = xp.searchsorted(xp.take(i, order), device.arange(block.stop - block.start + 1))
        return xp.take(distances, order), xp.take(j, order), edges[1:] - edges[:-1]

    row_bytes = PACK * _LISTED_PAIR_BYTES + (screen.query_bytes if screen else 0)
    blocks = map_blocks(device, search, _query_blocks(references, rows, row_bytes))
    distances, indices, counts = (xp.concat(parts) for parts in zip(*blocks, strict=True))
    return Neighbourhoods(distances, indices, xp.cumulative_sum(counts, include_initial=True))
