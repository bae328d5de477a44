"""The training data, sorted once: splits are searched among ranks, for any number of trees."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuclassic._algorithms.trees import binning
from gpuclassic._backend.blocks import map_blocks, row_blocks
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops.segments import Segments, order_by
from gpuclassic._ops.trees.ranks import BINS, Bins, dense_ranks, row_order, store_columns
from gpuclassic._ops.trees.runs import Ranks


@dataclass(frozen=True)
class RankedDense:
    """Gaps rank above every value.

    The last three map a feature to its column of ranks, or to -1. Each is None if it would be all
    -1. A column of one value is in none of them.
    """

    X: Array
    gappy: tuple[int, ...]  # the features that have gaps
    ranks: Ranks
    bins: Bins | None  # None with fewer rows than bins, when they would dwarf the data
    numeric: Array | None
    gaps_first: Array | None  # a second column for each numeric one with gaps, where they rank 0
    categorical: Array | None

    @property
    def has_gaps(self) -> bool:
        return bool(self.gappy)


@dataclass(frozen=True)
class RankedSparse:
    """Each distinct (feature, value) has a rank. No stored value is zero."""

    X: Csr
    ranks: Ranks  # of each stored value
    features: Array  # of each rank
    values: Array
    gappy = ()
    has_gaps = False
    bins = None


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


class _Columns(NamedTuple):
    """Consecutive columns of ranks, each as a row."""

    first: int
    ranks: Array
    edges: Array | None  # of their bins
    counts: np.ndarray  # of the distinct values in each


def _narrowest(xp: Any, count: int) -> Any:
    """The dtype for ``count`` ranks. The narrower, the more of a table stays in the cache."""
    return xp.uint8 if count <= 1 << 8 else xp.uint16 if count <= 1 << 16 else xp.int32


def _columns(first: int, ranks: Array, edges: Array | None, counts: np.ndarray) -> _Columns:
    xp = device_of(ranks).xp
    narrow = xp.astype(ranks, _narrowest(xp, counts.max()), copy=False)
    return _Columns(first, narrow, None if edges is None else xp.astype(edges, xp.int32), counts)


def _tables(parts: list[_Columns], marks: Array | None) -> tuple[Ranks, Bins | None]:
    """Turn the columns into tables with a row for each row of the data."""
    device, rows = device_of(parts[0].ranks), parts[0].ranks.shape[1]
    xp, counts = device.xp, np.concatenate([part.counts for part in parts])
    table = device.empty((rows, len(counts)), _narrowest(xp, counts.max()))
    ranked = Ranks(table, int(counts.max() - 1).bit_length())
    if marks is None:
        for part in parts:
            table[:, part.first : part.first + len(part.counts)] = part.ranks.T
        return ranked, None
    bins = Bins(
        device.empty(table.shape, xp.int8), device.empty((len(counts), 2 * BINS), xp.int8), marks
    )

    def store(part: _Columns) -> None:
        ranks = xp.astype(part.ranks, table.dtype, copy=False)
        store_columns(
            ranks, table, bins.table, part.first, *binning.bins_of_ranks(part.edges, rows)
        )
        bins.singles[part.first : part.first + len(part.counts), :] = binning.singles(part.edges)

    map_blocks(device, store, parts)
    return ranked, bins


def _rank_dense(X: Array, gappy: np.ndarray, is_categorical: np.ndarray) -> RankedDense:
    device, (rows, width) = device_of(X), X.shape
    xp, twinned = device.xp, np.flatnonzero(gappy & ~is_categorical)
    marks = device.empty((width, BINS), xp.float64) if rows >= BINS else None

    def rank(block: slice) -> list[_Columns]:
        values = device.put(X[:, block].T)
        if gappy[block].any():
            values = xp.where(xp.isnan(values), xp.inf, values)
        order = row_order(values)
        ranks, edges = dense_ranks(values, order), None
        counts = xp.take_along_axis(ranks, order[:, -1:], axis=1) + 1
        if marks is not None:
            quantiles = binning.quantile_rows(order)
            edges = binning.bin_edges(ranks, quantiles, device.put(gappy[block]))
            marks[block, :] = widen(xp.take_along_axis(values, quantiles[:, :BINS], axis=1))
        found = [_columns(block.start, ranks, edges, to_host(counts)[:, 0])]
        first, last = np.searchsorted(twinned, [block.start, block.stop]).tolist()
        if first < last:
            own = device.put(twinned[first:last] - block.start)
            ranks, counts = xp.take(ranks, own, axis=0) + 1, xp.take(counts, own, axis=0)
            ranks %= counts
            if edges is not None:
                edges = xp.take(edges, own, axis=0)
                edges = xp.concat([edges[:, :1], edges[:, :-1] + 1], axis=1)
            found.append(_columns(width + first, ranks, edges, to_host(counts)[:, 0]))
        return found

    column_bytes = 96 * (rows if marks is None else rows + BINS)
    found = map_blocks(device, rank, row_blocks(device, width, column_bytes, cost=40 * X.size))
    parts = sorted((part for own in found for part in own), key=lambda part: part.first)
    varies, own = np.concatenate([part.counts for part in parts])[:width] > 1, np.arange(width)
    twins = np.full(width, -1)
    twins[twinned] = width + np.arange(len(twinned))

    def columns(kind: np.ndarray, found: np.ndarray) -> Array | None:
        kind = kind & varies
        return device.put(np.where(kind, found, -1)) if kind.any() else None

    maps = columns(~is_categorical, own), columns(twins >= 0, twins), columns(is_categorical, own)
    return RankedDense(X, tuple(np.flatnonzero(gappy).tolist()), *_tables(parts, marks), *maps)


def rank_columns(X: Matrix, has_gaps: bool, is_categorical: np.ndarray) -> Ranked:
    """Categories are coded 0, 1, ..., and a gap is NaN. Sparse data has neither."""
    if isinstance(X, Csr):
        return _rank_sparse(X)
    xp = device_of(X).xp
    gappy = to_host(xp.any(xp.isnan(X), axis=0)) if has_gaps else np.zeros(X.shape[1], bool)
    return _rank_dense(X, gappy, is_categorical)
