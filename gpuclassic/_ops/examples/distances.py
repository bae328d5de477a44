"""Examples of the ops of neighbours, k-means and PCA."""

from typing import Any

import numpy as np

from gpuclassic._backend.kernels.language import PACK, widen
from gpuclassic._ops import folds
from gpuclassic._ops.assignment import Bounds, Centres, nearest_centres
from gpuclassic._ops.box_tree import build_tree
from gpuclassic._ops.examples.maker import Maker, example
from gpuclassic._ops.lifting import Frame, lift
from gpuclassic._ops.pairs import Factors, Pairs, closer_scores, fold_pairs, fold_sparse_pairs
from gpuclassic._ops.screening import screen_direct, screen_scores
from gpuclassic._ops.selection import NOBODY, Best, best_first, keep_best
from gpuclassic._ops.sparse_products import (
    absolutes_overlap,
    sparse_overlap,
    sparse_product,
    squares_overlap,
)
from gpuclassic._ops.sums import FixedPoint, group_sums, magnitudes
from gpuclassic._ops.tree_search import nearest_in_tree, within_in_tree
from gpuclassic._ops.votes import tally


@example
def _fold_pairs(make: Maker) -> Any:
    pairs = (make.reals(9, 70), make.reals(11, 70), make.indices(9, 20), make.indices(11, 20))
    factors = abs(widen(make.reals(20))) + 1
    for fold in (folds.squares, folds.absolutes, folds.largest):
        yield fold_pairs(*pairs, fold)
    yield fold_pairs(*pairs, folds.unit_squares, Factors(factors, 1 / factors))
    yield fold_pairs(*pairs, folds.powers, Factors(factors, 2.625))


@example
def _fold_sparse_pairs(make: Maker) -> Any:
    pairs = (make.sparse(9, 30), make.sparse(11, 30), make.indices(9, 40), make.indices(11, 40))
    factors = abs(widen(make.reals(40))) + 1
    yield from (fold_sparse_pairs(*pairs, fold) for fold in (folds.squares, folds.absolutes))
    yield fold_sparse_pairs(*pairs, folds.unit_squares, Factors(factors, 1 / factors))


@example
def _screen_scores(make: Maker) -> Any:
    scores, limits = make.grid(3, 2200), make.grid(3)
    for width in (5, 64, 100, 2048, 2150):
        names = make.indices(9999, width)
        yield from screen_scores(scores, 32, make.grid(1, width), limits, names, NOBODY) or ()


@example
def _screen_direct(make: Maker) -> Any:
    names, xp = make.indices(9999, 75), make.xp
    inputs = (make.grid(67, 3), make.grid(3 * 3, PACK), make.grid(3, PACK), make.grid(67) + 6)
    for fold in (folds.quick_squares, folds.absolutes, folds.largest):
        yield from screen_direct(*inputs, names, NOBODY, fold) or ()
    wide = (widen(inputs[0]), widen(inputs[1]), widen(inputs[2]), widen(inputs[3]))
    yield from screen_direct(*wide, names, NOBODY, folds.powers, 3.0) or ()
    queries, packs, offsets, limits = (xp.astype(part, xp.int32) for part in inputs)
    twins = (queries * 65537, packs * 65535, offsets, limits)
    yield from screen_direct(*twins, names, NOBODY, folds.twin_products) or ()


@example
def _keep_best(make: Maker) -> Any:
    best, starts = Best.empty(make.device, 4, 6), make.device.put(np.array([0, 3, 3, 30, 40]))
    for first in (0, 40):
        pairs = Pairs(starts, None, make.device.arange(40) * 7 % 40 + first)
        best = keep_best(make.grid(40, dtype=np.float64), pairs, best)
    return best_first(*best)


@example
def _lift(make: Maker) -> Any:
    X = make.grid(12, 37)
    return lift(X, make.indices(12, 9), Frame.around(X, X.dtype))


@example
def _nearest_centres(make: Maker) -> Any:
    X, each = make.grid(70, 35), make.device.arange(7)
    frame, nudge = Frame.around(X, make.device.product_dtype), make.reals(7, 35) / 64
    start = make.xp.take(X, each % 6, axis=0)  # one centre twice, for ties
    moves = fold_pairs(start, start + nudge, each, each, folds.squares)
    for bounds in map(Bounds, (0, 1, 3)):
        yield nearest_centres(X, Centres.of(start, frame), bounds)
        yield nearest_centres(X, Centres.of(start + nudge, frame, moves), bounds)


@example
def _closer_scores(make: Maker) -> Any:
    yield closer_scores(make.reals(21, 35), make.indices(21, 3), 70 + 9 * widen(make.reals(21)))


@example
def _magnitudes(make: Maker) -> Any:
    for count in (5, 4200):
        yield make.device.put(np.array(magnitudes(make.reals(count) * make.grid(count))))


@example
def _group_sums(make: Maker) -> Any:
    weights = abs(make.grid(25, dtype=np.float64)) / 7
    joined, left = make.indices(4, 25), make.indices(5, 25) - 1
    for X in (make.reals(25, 35), make.sparse(25, 35)):
        yield group_sums(X, weights, joined, left, 4, FixedPoint.holding(X, weights))


@example
def _sparse_product(make: Maker) -> Any:
    for width in (1, 6, 35):
        yield sparse_product(make.sparse(9, 20), widen(make.reals(20, width)))


@example
def _sparse_overlap(make: Maker) -> Any:
    queries, postings = make.sparse(5, 12, whole=True), make.sparse(12, 150, whole=True)
    return (
        sparse_overlap(queries, postings, term) for term in (squares_overlap, absolutes_overlap)
    )


@example
def _tally(make: Maker) -> Any:
    yield tally(make.indices(4, 150, 7), widen(make.reals(150, 7)), 4)


@example
def _nearest_in_tree(make: Maker) -> Any:
    tree, queries = build_tree(make.grid(150, 3)), make.grid(9, 3) / 2
    for fold in (folds.squares, folds.absolutes, folds.largest):
        yield from nearest_in_tree(queries, tree, 5, fold)[0]
    yield from nearest_in_tree(queries, build_tree(make.reals(150, 3)), 5, folds.squares)[0]


@example
def _within_in_tree(make: Maker) -> Any:
    tree, queries = build_tree(make.grid(150, 3)), make.grid(9, 3) / 2
    limits = make.device.full(9, 2.0, make.xp.float64)
    for fold in (folds.squares, folds.absolutes, folds.largest):
        found = within_in_tree(queries, tree, limits, fold, NOBODY)
        assert found is not None
        pairs, scores = found
        keys = pairs.queries * 150 + pairs.references
        yield from (pairs.starts, make.xp.sort(keys), make.xp.take(scores, make.xp.argsort(keys)))
