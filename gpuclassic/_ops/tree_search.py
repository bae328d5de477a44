"""Exact search in a tree of boxes, for data with few columns.

A team serves one query, and scores a whole leaf as one pack. With fewer than ``NARROW`` columns
that score is the canonical one, and a box's bound, being rounded the same way, never exceeds it.
"""

from typing import NamedTuple

import numpy as np

from gpuclassic._backend.blocks import fixed_blocks
from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Formula,
    Value,
    ballot,
    barrier,
    count_bits,
    formula,
    lane,
    lane_items,
    like,
    load,
    lowest_bit,
    maximum,
    minimum,
    pack_sum,
    pick,
    spread,
    team_items,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.pairs import Pairs
from gpuclassic._ops.screening import screen_direct
from gpuclassic._ops.selection import NOBODY, Best, best_first, is_before, keep_best, replace_worst

_INFINITY = float("inf")
_ZERO, _ONE = np.float32(0), np.float32(1)


class BoxTree(NamedTuple):
    """A complete binary tree. The root is node 1, and node ``v`` has children 2v and 2v + 1."""

    packs: Array  # row leaf * columns + c holds column c of a leaf's points; gaps are infinite
    names: Array  # (leaves, PACK): each point's row number, or NOBODY
    boxes: Array  # (nodes, 2 * columns): the lowest and the highest coordinates
    first_names: Array  # the lowest row number under each node
    axes: Array
    splits: Array


def _all_within(queries: Array, tree: BoxTree, limits: Array, fold: Formula) -> tuple[Pairs, Array]:
    device = device_of(queries)
    xp, columns = device.xp, queries.shape[1]
    slots = device.arange(tree.names.size)
    offsets = device.zeros(tree.names.shape, xp.float64)
    finite = minimum(limits, float(xp.finfo(xp.float64).max))  # leaves out the gaps
    pairs = screen_direct.portable(widen(queries), tree.packs, offsets, finite, slots, NOBODY, fold)
    assert pairs is not None
    scores = device.zeros(pairs.queries.shape, xp.float64)
    leaf, position = pairs.references // PACK, pairs.references % PACK
    for c in range(columns):
        x = xp.take(widen(queries[:, c]), pairs.queries)
        scores = fold(scores, x, tree.packs[leaf * columns + c, position], None, None)
    return pairs._replace(references=tree.names[leaf, position]), scores


@op
def nearest_in_tree(queries: Array, tree: BoxTree, k: int, fold: Formula) -> tuple[Best, Array]:
    """Each query's ``k`` best points, best first, and the number of leaves opened for it."""
    device, count = device_of(queries), queries.shape[0]
    xp, found = device.xp, []
    for block in fixed_blocks(count, max(device.budget() // (64 * tree.names.size), 1)):
        size = block.stop - block.start
        anywhere = device.full(size, xp.inf, xp.float64)
        pairs, scores = _all_within(queries[block, :], tree, anywhere, fold)
        found.append(best_first(*keep_best(scores, pairs, Best.empty(device, size, k))))
    best = Best(*(xp.concat(parts) for parts in zip(*found, strict=True)))
    return best, device.full(count, tree.names.shape[0], xp.int64)


@op
def within_in_tree(
    queries: Array, tree: BoxTree, limits: Array, fold: Formula, most: int
) -> tuple[Pairs, Array] | None:
    """The pairs whose score is at most the query's limit, in any order, and their scores.

    None if that would take more memory than ``most`` pairs, unless there is only one query.
    """
    if queries.shape[0] > 1 and queries.shape[0] * tree.names.size > most:
        return None
    return _all_within(queries, tree, limits, fold)


@formula
def _near_child(queries: Array, i: int, axes: Array, splits: Array, node: int) -> int:
    return 2 * node + int(widen(queries[i, axes[node]]) >= splits[node])


@formula
def _box_bound(queries: Array, i: int, boxes: Array, node: int, *, fold: Formula) -> float:
    columns = queries.shape[1]
    bound = 0.0
    for c in range(columns):
        x = widen(queries[i, c])
        bound = fold(
            bound, x, minimum(maximum(x, boxes[node, c]), boxes[node, columns + c]), 0.0, 0.0
        )
    return bound


@kernel(lanes=128)
def _home_leaves(queries: Array, axes: Array, splits: Array, leaves: int, homes: Array) -> None:
    for i in lane_items():
        node = 1
        while node < leaves:
            node = _near_child(queries, i, axes, splits, node)
        homes[i] = node


@formula
def _take_ranked(
    found: Value, names: Array, leaf: int, scores: Array, indices: Array, i: int
) -> bool:
    """Fill an empty heap with a leaf's best points, by ranking them all at once.

    This spares most of a query's insertions. It gives up if rounded scores tie.
    """
    k = scores.shape[1]
    rough = like(found, _ONE)
    ranks = spread(_ZERO)
    for position in range(PACK):
        ranks = ranks + where(pick(rough, position) < rough, _ONE, _ZERO)
    is_kept = ranks < like(k, _ONE)
    kept = ballot(is_kept)
    rank_total = int(pack_sum(where(is_kept, ranks, _ZERO)))
    if count_bits(kept) != k or 2 * rank_total != k * (k - 1):
        return False
    while kept != 0:
        position = lowest_bit(kept)
        kept = kept & (kept - 1)
        at, score = k - 1 - int(pick(ranks, position)), pick(found, position)
        if lane() == 0:
            scores[i, at] = score
            indices[i, at] = names[leaf, position]
    return True


@kernel()
def _search_tree(
    queries: Array,
    homes: Array,
    order: Array,
    packs: Array,
    names: Array,
    boxes: Array,
    first_names: Array,
    axes: Array,
    splits: Array,
    limits: Array,
    counts: Array,
    scores: Array,
    indices: Array,
    *,
    fold: Formula,
    keeps_best: bool,
) -> None:
    """Walk out from each query's home leaf, with no stack: ``trail`` has a bit for each level whose
    other side is still to do. ``queries[item]`` is query number ``order[item]``.

    With ``keeps_best``, rows of ``scores`` and ``indices`` are heaps, and ``counts`` receives the
    leaves opened. Otherwise ``counts`` holds where each query's pairs go, and is moved on by the
    number found; if there is room, each is written as a column of both arrays.
    """
    columns = queries.shape[1]
    leaves = names.shape[0]
    for item in team_items():
        i = order[item]
        worst, worst_name, count = _INFINITY, NOBODY, 0
        if not keeps_best:
            worst, count = limits[i], counts[i]
        node, trail = homes[item], leaves - 1
        while node > 0:
            while node < leaves:
                node = _near_child(queries, item, axes, splits, node)
                trail = 2 * trail + 1
            leaf = node - leaves
            found = spread(0.0)
            for c in range(columns):
                x = widen(queries[item, c])
                found = fold(found, x, load(packs, leaf * columns + c, 0), 0.0, 0.0)
            bits = ballot(found <= worst)
            if keeps_best:
                if count == 0 and _take_ranked(found, names, leaf, scores, indices, i):
                    barrier()
                    worst, worst_name, bits = scores[i, 0], indices[i, 0], 0
                count += 1
            while bits != 0:
                position = lowest_bit(bits)
                bits = bits & (bits - 1)
                score, name = pick(found, position), names[leaf, position]
                if is_before(score, name, worst, worst_name):
                    if keeps_best:
                        barrier()
                        if lane() == 0:
                            replace_worst(scores, indices, i, scores.shape[1], score, name)
                        barrier()
                        worst, worst_name = scores[i, 0], indices[i, 0]
                    else:
                        if lane() == 0 and count < scores.shape[1]:
                            scores[0, count] = score
                            indices[0, count] = i
                            indices[1, count] = name
                        count += 1
            while node > 0:
                if trail == 0:
                    node = 0
                else:
                    up = lowest_bit(trail)
                    node, trail = (node >> up) ^ 1, (trail >> up) ^ 1
                    x = widen(queries[item, axes[node >> 1]])
                    if fold(0.0, x, splits[node >> 1], 0.0, 0.0) <= worst:  # the plane is quicker
                        bound = _box_bound(queries, item, boxes, node, fold=fold)
                        if bound <= worst and is_before(
                            bound, first_names[node], worst, worst_name
                        ):
                            break
        barrier()
        if lane() == 0:
            counts[i] = count


def _by_home(queries: Array, tree: BoxTree) -> tuple[Array, Array, Array]:
    """The queries in the order of their home leaves, those leaves, and that order.

    Queries that follow one another then open the same leaves, which are still in the cache.
    """
    device, count, leaves = device_of(queries), queries.shape[0], tree.names.shape[0]
    homes = device.empty(count, device.xp.int64)
    _home_leaves.launch(count, queries, tree.axes, tree.splits, leaves, homes, cost=64 * count)
    keys = (homes >> max(leaves.bit_length() - 17, 0)).astype("uint16")  # these sort by radix
    order = device.xp.argsort(keys, stable=True)
    return queries.take(order, axis=0), homes.take(order), order


@nearest_in_tree.fast
def _nearest_in_tree_fast(
    queries: Array, tree: BoxTree, k: int, fold: Formula
) -> tuple[Best, Array]:
    device, count = device_of(queries), queries.shape[0]
    xp = device.xp
    best, opened = Best.empty(device, count, k), device.empty(count, xp.int64)
    _search_tree.launch(
        count,
        *(*_by_home(queries, tree), *tree, device.empty(1, xp.float64), opened, *best),
        cost=count * (k + 8) * 16 << min(queries.shape[1], 10),
        fold=fold,
        keeps_best=True,
    )
    return best_first(*best), opened


@within_in_tree.fast
def _within_in_tree_fast(
    queries: Array, tree: BoxTree, limits: Array, fold: Formula, most: int
) -> tuple[Pairs, Array] | None:
    device, count = device_of(queries), queries.shape[0]
    xp, ordered = device.xp, _by_home(queries, tree)

    def search(counts: Array, room: int) -> tuple[Array, Array]:
        scores, pairs = device.empty((1, room), xp.float64), device.empty((2, room), xp.int64)
        arguments = (*ordered, *tree, limits, counts, scores, pairs)
        _search_tree.launch(count, *arguments, cost=count << 13, fold=fold, keeps_best=False)
        return scores[0], pairs

    counts = device.zeros(count, xp.int64)
    search(counts, 0)
    starts = xp.cumulative_sum(counts, include_initial=True)
    if (total := int(starts[-1])) > most and count > 1:
        return None
    scores, pairs = search(starts[:-1].copy(), total)
    return Pairs(starts, pairs[0], pairs[1]), scores
