"""The training data, sorted once: splits are searched among ranks, for any number of trees."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpuclassic._algorithms.trees.binning import bin_edges, binned
from gpuclassic._backend.blocks import map_blocks, row_blocks
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops.segments import Segments, order_by
from gpuclassic._ops.trees.histograms import BINS, Bins
from gpuclassic._ops.trees.ranks import dense_ranks
from gpuclassic._ops.trees.runs import Ranks


@dataclass(frozen=True)
class RankedDense:
    """Gaps rank above every value.

    The last three map a feature to its column of ranks, or to -1. Each is None if it would be all
    -1. A column of one value is in none of them.
    """

    X: Array
    has_gaps: bool
    ranks: Ranks
    bins: Bins
    numeric: Array | None
    gaps_first: Array | None  # a second column for each numeric one with gaps, where they rank 0
    categorical: Array | None


@dataclass(frozen=True)
class RankedSparse:
    """Each distinct (feature, value) has a rank. No stored value is zero."""

    X: Csr
    ranks: Ranks  # of each stored value
    features: Array  # of each rank
    values: Array
    has_gaps = False


Ranked: TypeAlias = RankedDense | RankedSparse


def _rank_sparse(X: Csr) -> RankedSparse:
    device = X.held_by
    if not X.host.data.all():
        X = Csr(X.host.copy(), device)
        X.host.eliminate_zeros()
    if X.size == 0:
        return RankedSparse(X, Ranks(X.columns, 0), X.columns, X.data)
    xp, order = device.xp, order_by(X.columns, X.data)
    features, values = X.columns[order], X.data[order]
    rises = (features[1:] != features[:-1]) | (values[1:] != values[:-1])
    ranks = xp.cumulative_sum(xp.astype(rises, xp.int64), include_initial=True)
    firsts = Segments.of_equals(ranks).begins
    table = Ranks(ranks[xp.argsort(order)], firsts.shape[0].bit_length())
    return RankedSparse(X, table, features[firsts], xp.astype(values[firsts], xp.float64))


def _rank_dense(X: Array, gappy: np.ndarray, is_categorical: np.ndarray) -> RankedDense:
    device, (rows, width) = device_of(X), X.shape
    xp, twinned = device.xp, np.flatnonzero(gappy & ~is_categorical)
    shape = rows, width + len(twinned)
    table = device.empty(shape, xp.int32)
    bins = Bins(device.empty(shape, xp.int8), device.empty((shape[1], 2 * BINS), xp.int8))

    def keep(columns: slice, ranks: Array, edges: Array) -> None:
        table[:, columns] = ranks.T
        own = binned(ranks, edges)
        bins.table[:, columns], bins.singles[columns, :] = own.table.T, own.singles

    def rank(block: slice) -> Array:
        values = device.put(X[:, block].T)
        if gappy[block].any():
            values = xp.where(xp.isnan(values), xp.inf, values)
        order = device.put(xp.argsort(values, axis=1, stable=False))
        ranks = dense_ranks(values, order)
        edges = bin_edges(ranks, order, device.put(gappy[block]))
        keep(block, ranks, edges)
        first, last = np.searchsorted(twinned, [block.start, block.stop]).tolist()
        if first < last:
            own = device.put(twinned[first:last] - block.start)
            ranks, shifted = xp.take(ranks, own, axis=0) + 1, xp.take(edges, own, axis=0)
            rotated = ranks % xp.astype(shifted[:, -1:], xp.int32)
            shifted = xp.concat([shifted[:, :1], shifted[:, :-1] + 1], axis=1)
            keep(slice(width + first, width + last), rotated, shifted)
        return edges[:, -1] - 1

    blocks = row_blocks(device, width, 64 * rows, cost=40 * X.size)
    highest = to_host(xp.concat(map_blocks(device, rank, blocks)))
    bits, own = int(highest.max()).bit_length(), np.arange(width)
    twins = np.full(width, -1)
    twins[twinned] = width + np.arange(len(twinned))

    def columns(kind: np.ndarray, found: np.ndarray) -> Array | None:
        kind = kind & (highest > 0)
        return device.put(np.where(kind, found, -1)) if kind.any() else None

    maps = columns(~is_categorical, own), columns(twins >= 0, twins), columns(is_categorical, own)
    narrowed = xp.astype(table, xp.uint8) if bits <= 8 else table  # more of it stays in the cache
    return RankedDense(X, bool(gappy.any()), Ranks(narrowed, bits), bins, *maps)


def rank_columns(X: Matrix, has_gaps: bool, is_categorical: np.ndarray) -> Ranked:
    """Categories are coded 0, 1, ..., and a gap is NaN. Sparse data has neither."""
    if isinstance(X, Csr):
        return _rank_sparse(X)
    xp = device_of(X).xp
    gappy = to_host(xp.any(xp.isnan(X), axis=0)) if has_gaps else np.zeros(X.shape[1], bool)
    return _rank_dense(X, gappy, is_categorical)
