"""Screens: quick lower bounds that rule out most pairs before any canonical score is taken.

A screen is built on the references, in a shuffled order. Opened on a block of queries, it is a
function from a panel of that order, and the score that each query must beat, to the pairs that
might beat it. Which screen is used changes the speed and never the result.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from gpuclassic._algorithms.embedding import Embedding
from gpuclassic._algorithms.metrics import MARGIN, Metric, Points, row_lengths
from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import PACK, maximum, minimum, widen
from gpuclassic._backend.sparse import Csr, take_rows
from gpuclassic._ops import folds
from gpuclassic._ops.lifting import Frame, Lifted
from gpuclassic._ops.pairs import Pairs
from gpuclassic._ops.screening import screen_direct, screen_scores
from gpuclassic._ops.sparse_products import absolutes_overlap, sparse_overlap, squares_overlap

#: (panel, scores to beat, the most pairs to list). A panel starts at a multiple of PACK.
OpenScreen: TypeAlias = Callable[[slice, Array, int], Pairs | None]

_FLAG_BYTES = 0.25


class Screen(Protocol):
    #: Working memory for each pair of a panel, and for each query of a block.
    pair_bytes: float
    query_bytes: float

    def open(self, queries: Points) -> OpenScreen: ...


def _in_packs(
    order: Array, row_bytes: int, encode: Callable[[Array], tuple[Array, Array]]
) -> tuple[Array, Array]:
    """The encoded references and their offsets, laid out for ``screen_direct``."""
    device = device_of(order)
    xp, words = device.xp, -(-order.shape[0] // PACK)
    padded = xp.concat([order, device.zeros(words * PACK - order.shape[0], xp.int64)])
    first, offset = encode(padded[:1])
    packs = device.empty((words, first.shape[1], PACK), first.dtype)
    offsets = device.empty((words, PACK), offset.dtype)

    def fill(tile: slice) -> None:
        rows, row_offsets = encode(padded[tile.start * PACK : tile.stop * PACK])
        packs[tile, ...] = xp.reshape(rows, (-1, PACK, rows.shape[1])).mT
        offsets[tile, ...] = xp.reshape(row_offsets, (-1, PACK))

    map_blocks(device, fill, tiles(device, words, PACK * row_bytes))
    return xp.reshape(packs, (-1, PACK)), offsets


def _panel_of(packs: Array, offsets: Array, panel: slice) -> tuple[Array, Array]:
    columns = packs.shape[0] // offsets.shape[0]
    first, last = panel.start // PACK, -(-panel.stop // PACK)
    return packs[first * columns : last * columns, :], offsets[first:last, :]


class ProductScreen:
    """Euclidean bounds from a matrix product. Unless ``kept``, panels are embedded on demand."""

    def __init__(self, references: Points, order: Array, embedding: Embedding, kept: bool) -> None:
        self.references, self.order, self.embedding = references, order, embedding
        device, dtype = device_of(order), embedding.frame.dtype
        self.pair_bytes: float = device.xp.finfo(dtype).bits // 8 + (
            1 if device.runs_kernels else 6
        )
        self.query_bytes = 0.0
        self.kept = self._embed_all() if kept else None

    def _embed_all(self) -> Lifted:
        device, count = device_of(self.order), self.order.shape[0]
        width, dtype = self.embedding.width, self.embedding.frame.dtype
        rows, lengths = device.empty((count, width), dtype), device.empty(count, dtype)

        def fill(tile: slice) -> None:
            rows[tile, :], lengths[tile] = self.embedding(self.references, self.order[tile])

        map_blocks(device, fill, tiles(device, count, 16 * self.references.rows.shape[1]))
        return Lifted(rows, lengths)

    def open(self, queries: Points) -> OpenScreen:
        device, frame = device_of(self.order), self.embedding.frame
        relative, floor = self.embedding.error()
        own = self.embedding(queries, device.arange(queries.rows.shape[0]))
        doubled, allowance = -2 * own.rows, floor - (1 - relative) * widen(own.lengths)

        def contenders(panel: slice, worst: Array, most: int) -> Pairs | None:
            if self.kept is None:
                rows, lengths = self.embedding(self.references, self.order[panel])
            else:
                rows, lengths = self.kept.rows[panel, :], self.kept.lengths[panel]
            limits = worst * (frame.scale**2 * (1 + relative) * MARGIN) + allowance
            limits, offsets = device.xp.astype(limits, frame.dtype), (1 - relative) * lengths
            scores = device.put(doubled @ rows.T)
            return screen_scores(scores, 0, offsets[None, :], limits, self.order[panel], most)

        return contenders


class IntegerScreen:
    """Euclidean bounds from coordinates rounded to int16, whose products are exact.

    Rows outside the unit ball are pulled in to it, which only shortens their distances. Rounding
    then moves a row by at most half a step in each column.
    """

    pair_bytes: float = _FLAG_BYTES
    query_bytes: float = 0
    _STEPS = 32000.0  # to the radius of the ball; every sum then fits in int32

    def __init__(self, references: Points, order: Array, embedding: Embedding) -> None:
        self.order, self.embedding = order, embedding
        self.relative = 2 * embedding.error()[0]

        def encode(rows: Array) -> tuple[Array, Array]:
            twins, lengths = self._rounded(references, rows, self._STEPS)
            return twins, (lengths / 2).astype(np.int32)

        self.packs = _in_packs(order, 4 * references.rows.shape[1], encode)

    def _rounded(self, points: Points, rows: Array, steps: float) -> tuple[Array, Array]:
        """Columns in twos as int32, and squared lengths less their share of the error."""
        xp = namespace(rows)
        z, lengths = self.embedding(points, rows)
        z *= (steps / xp.sqrt(maximum(lengths, 1.0)))[:, None]
        z = xp.round(z)
        halves = device_of(rows).zeros((z.shape[0], z.shape[1] + z.shape[1] % 2), xp.int16)
        halves[:, : z.shape[1]] = z
        return halves.view(xp.int32), (1 - self.relative) * widen(xp.vecdot(z, z))

    def open(self, queries: Points) -> OpenScreen:
        device, steps = device_of(self.order), self._STEPS
        twins, lengths = self._rounded(queries, device.arange(queries.rows.shape[0]), -steps)
        moved = 1.02 * math.sqrt(self.embedding.width)  # by both rows of a pair together
        gain = (self.embedding.frame.scale * steps) ** 2 * MARGIN
        floor = self.embedding.error()[1] * steps**2
        slack = floor + 3 * self.relative * steps**2
        allowance = floor + moved * (moved + 3 * self.relative * steps) + 2 - lengths

        def contenders(panel: slice, worst: Array, most: int) -> Pairs | None:
            reach = worst * gain
            limits = (reach + 2 * moved * device.xp.sqrt(reach + slack) + allowance) / 2
            limits = minimum(limits, 2.0**31 - 1).astype(np.int32)
            packs = _panel_of(*self.packs, panel)
            return screen_direct(
                twins, *packs, limits, self.order[panel], most, folds.twin_products
            )

        return contenders


class DirectScreen:
    """The metric itself, column by column, in the data's own precision."""

    query_bytes: float = 0

    def __init__(self, references: Points, order: Array, metric: Metric, dtype: Any) -> None:
        device = device_of(order)
        xp = device.xp
        self.order, self.dtype, self.scale, self.exponent = order, dtype, 1.0, 1.0
        self.fold = folds.quick_squares if metric.fold is folds.squares else metric.fold
        self.pair_bytes = _FLAG_BYTES if device.runs_kernels else 48
        if metric.name == "minkowski":
            # A higher exponent gives a shorter distance, and one with few digits few roots.
            self.dtype, self.exponent = xp.float64, math.ceil(metric.p * 64) / 64
            sample = take_rows(references.rows, order[: min(512, order.shape[0])])
            self.scale = Frame.around(sample, xp.float64).scale

        def encode(rows: Array) -> tuple[Array, Array]:
            offsets = device.zeros(rows.shape, self.dtype)
            return self._scaled(take_rows(references.rows, rows)), offsets

        self.packs = _in_packs(order, 8 * references.rows.shape[1], encode)

    def _scaled(self, rows: Array) -> Array:
        return namespace(rows).astype(rows, self.dtype, copy=False) * self.scale

    def open(self, queries: Points) -> OpenScreen:
        xp, rows = namespace(self.order), self._scaled(queries.rows)
        precision, terms = xp.finfo(self.dtype), rows.shape[1] + 16
        relative = 1 + 2 * terms * float(precision.eps)

        def contenders(panel: slice, worst: Array, most: int) -> Pairs | None:
            limits = (worst * (self.scale * MARGIN)) ** self.exponent * (relative * MARGIN)
            limits = xp.astype(limits + 4 * terms * float(precision.smallest_normal), self.dtype)
            packs = _panel_of(*self.packs, panel)
            names = self.order[panel]
            return screen_direct(rows, *packs, limits, names, most, self.fold, self.exponent)

        return contenders


class SparseScreen:
    """Each row's own length, corrected on the columns that both rows store."""

    pair_bytes: float = 1

    def __init__(self, references: Points, order: Array, metric: Metric) -> None:
        self.order, self.is_manhattan = order, metric.name == "manhattan"
        self.query_bytes = 32.0 * order.shape[0]  # its scores take a quarter of the budget
        rows = take_rows(self._unit(references), order)
        self.offsets, self.postings = self._lengths(rows)[None, :], rows.T

    @staticmethod
    def _unit(points: Points) -> Csr:
        if points.inverse_lengths is None:
            return points.rows
        host = points.rows.host
        factors = np.repeat(to_host(points.inverse_lengths), np.diff(host.indptr))
        return points.rows.with_values(host.data * factors)

    def _lengths(self, rows: Csr) -> Array:
        lengths = row_lengths(rows, folds.absolutes if self.is_manhattan else folds.squares)
        return lengths * (1 - (rows.longest_row + 16) * 2.0**-49)

    def open(self, queries: Points) -> OpenScreen:
        rows = self._unit(queries)
        term = absolutes_overlap if self.is_manhattan else squares_overlap
        scores, own = sparse_overlap(rows, self.postings, term), self._lengths(rows)

        def contenders(panel: slice, worst: Array, most: int) -> Pairs | None:
            offsets = rows.held_by.put(self.offsets[:, panel])
            limits = worst * MARGIN - own
            return screen_scores(scores, panel.start, offsets, limits, self.order[panel], most)

        return contenders


class GivenScreen:
    """Precomputed distances are their own bound."""

    pair_bytes: float = 1
    query_bytes: float = 0

    def __init__(self, order: Array) -> None:
        self.order = order

    def open(self, queries: Points) -> OpenScreen:
        device, given = device_of(self.order), queries.rows

        def contenders(panel: slice, worst: Array, most: int) -> Pairs | None:
            offsets = device.zeros((1, panel.stop - panel.start), given.dtype)
            limits = device.xp.astype(worst, given.dtype)
            return screen_scores(given, panel.start, offsets, limits, self.order[panel], most)

        return contenders
