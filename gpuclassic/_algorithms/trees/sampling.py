"""The rows and weights that each tree is grown on."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpuclassic._algorithms.trees.growing import Roots
from gpuclassic._backend.devices import CPU, Array, Device, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.random import hashed
from gpuclassic._ops.segments import Segments, indices_of
from gpuclassic._ops.trees.draws import draw_counts, drawn_rows
from gpuclassic._ops.trees.summaries import Samples, term_totals


def _keys(seeds: list[int], purpose: int) -> np.ndarray:
    return hashed(np.array(seeds, np.uint64), np.array([purpose], np.uint64))


def _roots(device: Device, nodes: Segments, rows: Array, weights: Array, seeds: list[int]) -> Roots:
    samples = Samples(device.xp.astype(rows, device.xp.int32), weights)
    return Roots(nodes, samples, device.put(_keys(seeds, 0)))


class EveryRow:
    """Each tree gets all the rows that weigh anything."""

    def __init__(self, device: Device, rows: int, weights: Array | None) -> None:
        self._device, xp = device, device.xp
        self.whole_total: int | None = rows
        if weights is None:
            self._rows, self._weights = device.arange(rows), device.full(rows, 1.0, xp.float64)
            return
        self._rows = indices_of(weights > 0)
        self._weights = weights[self._rows]
        is_whole = (weights == xp.round(weights)) & (weights < 2**22)
        total = float(xp.sum(xp.where(is_whole, weights, xp.inf)))
        self.whole_total = int(total) if total < np.inf else None

    def roots(self, seeds: list[int]) -> Roots:
        xp, count = self._device.xp, len(seeds)
        rows, weights = (xp.tile(each, (count,)) for each in (self._rows, self._weights))
        nodes = Segments.even(rows, count, self._rows.shape[0])
        return _roots(self._device, nodes, rows, weights, seeds)


@dataclass(frozen=True)
class Bootstrap:
    """``draws`` rows with replacement. Row ``i`` holds the tickets below ``ends[i]``."""

    rows: int
    draws: int
    ends: np.ndarray | None

    @classmethod
    def of(cls, rows: int, draws: int, weights: Array | None) -> "Bootstrap":
        """Rows are drawn in proportion to their weights."""
        if weights is None or np.ptp(weights := to_host(weights)) == 0:
            return cls(rows, draws, None)
        return cls(
            rows, draws, np.cumsum(np.rint(weights / weights.sum() * 2**50).astype(np.int64))
        )

    def _tickets(self, device: Device) -> tuple[int, int, Array | None]:
        if self.ends is None:
            return self.draws, self.rows, None
        return self.draws, int(self.ends[-1]), device.put(self.ends)

    def drawn(self, seed: int) -> np.ndarray:
        return drawn_rows(_keys([seed], 1), *self._tickets(CPU))

    def counts(self, device: Device, seeds: list[int]) -> Array:
        """How often each seed draws each row, as (seeds, rows)."""
        counts = draw_counts(device.put(_keys(seeds, 1)), *self._tickets(device))
        return device.xp.reshape(counts, (len(seeds), self.rows))


@dataclass(frozen=True)
class Subsample:
    """``draws`` rows without replacement, each in proportion to its chance."""

    rows: int
    draws: int
    chances: np.ndarray | None

    def drawn(self, seed: int) -> np.ndarray:
        if self.draws == self.rows:
            return np.arange(self.rows)
        return np.random.default_rng([seed, 1]).choice(self.rows, self.draws, False, self.chances)

    def counts(self, device: Device, seeds: list[int]) -> Array:
        counts = np.zeros((len(seeds), self.rows), np.uint8)
        for own, seed in zip(counts, seeds, strict=True):
            own[self.drawn(seed)] = 1
        return device.xp.astype(device.put(counts), device.xp.int64)


Draw: TypeAlias = Bootstrap | Subsample


class DrawnRows:
    """Each tree gets a sample of its own, in which a row's count multiplies its ``weights``.

    Given ``labels``, the classes in each sample get equal weights.
    """

    def __init__(
        self,
        device: Device,
        draw: Draw,
        weights: Array | None = None,
        labels: Array | None = None,
        classes: int = 0,
    ) -> None:
        self._device, self._draw, self._weights = device, draw, weights
        self._labels, self._classes = labels, classes
        self.whole_total = draw.draws if labels is None and weights is None else None

    def roots(self, seeds: list[int]) -> Roots:
        device, size = self._device, self._draw.rows
        xp = device.xp
        counts = xp.reshape(self._draw.counts(device, seeds), (-1,))
        is_drawn = counts > 0
        if self._weights is not None:
            is_drawn &= xp.tile(self._weights > 0, (len(seeds),))
        cells = indices_of(is_drawn)
        starts = xp.searchsorted(cells, device.arange(len(seeds) + 1) * size)
        nodes = Segments(starts, cells.shape[0], min(size, self._draw.draws))
        rows, counts = cells - nodes.owners * size, counts[cells]
        weights = widen(counts)
        if self._weights is not None:
            weights *= self._weights[rows]
            if xp.any(nodes.sizes == 0):
                raise ValueError("A sample drew only rows whose class_weight is zero.")
        if self._labels is not None:
            labels = xp.astype(self._labels[rows], xp.int64)
            totals = term_totals(xp.stack([counts, labels], axis=1), nodes, self._classes)
            present = xp.sum(xp.astype(totals > 0, xp.int64), axis=1, keepdims=True)
            weights *= self._draw.draws / widen((totals * present)[nodes.owners, labels])
        return _roots(device, nodes, rows, weights, seeds)
