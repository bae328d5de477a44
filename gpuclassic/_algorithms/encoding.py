"""Scale a table's numbers, and spread its categories over indicator columns.

Every step is exact or one rounded operation, so each device gives the same bits, and the
neighbours and clusters that follow break their ties alike.
"""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpuclassic._backend import threads
from gpuclassic._backend.blocks import map_blocks, sum_blocks, tiles
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import widen

#: Columns are taken to share a unit if there are this many, and half of them span so much of the
#: widest range. Pixels and ratings do, as they reach both ends of one scale.
_MANY_COLUMNS, _NEARLY_ALL = 16, 0.9
#: Values that differ by this share are one number rounded in two ways, like 0.1 + 0.2 and 0.3.
_ROUNDING = 2.0**-51


def _some(X: Array, tile: slice, columns: Array) -> Array:
    """``columns`` ascend."""
    rows = X[tile, :]
    return rows if columns.shape[0] == X.shape[1] else device_of(X).xp.take(rows, columns, axis=1)


class Extent(NamedTuple):
    """By column, leaving gaps out. A column of gaps alone lies at zero."""

    counts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def of(cls, X: Array, columns: np.ndarray, has_gaps: bool) -> "Extent":
        device = device_of(X)
        xp, chosen = device.xp, device.put(columns)

        def of_tile(tile: slice) -> Array:
            below = above = values = _some(X, tile, chosen)
            counts = device.full(values.shape[1], values.shape[0], xp.int64)
            if has_gaps:
                is_gap = xp.isnan(values)
                below, above = xp.where(is_gap, xp.inf, values), xp.where(is_gap, -xp.inf, values)
                counts = counts - xp.count_nonzero(is_gap, axis=0)
            found = counts, xp.min(below, axis=0), xp.max(above, axis=0)
            return xp.stack([xp.astype(part, xp.float64) for part in found])

        blocks = tiles(device, X.shape[0], 16 * X.shape[1])
        found = to_host(xp.stack(map_blocks(device, of_tile, blocks)))
        counts = found[:, 0].sum(axis=0)
        ends = found[:, 1].min(axis=0), found[:, 2].max(axis=0)
        return cls(counts, *(np.where(counts > 0, end, 0.0) for end in ends))


class Spread(NamedTuple):
    """By column. Means and variances are those of the values mapped on to the unit interval."""

    lows: np.ndarray
    spans: np.ndarray
    unit_means: np.ndarray
    unit_variances: np.ndarray

    @classmethod
    def of(cls, X: Array, columns: np.ndarray, extent: Extent, has_gaps: bool) -> "Spread":
        """Terms are rounded to integers, whose sums do not depend on their order."""
        device, spans = device_of(X), extent.highs - extent.lows
        xp, chosen, lows = device.xp, device.put(columns), device.put(extent.lows)
        divisors = device.put(np.where(spans > 0, spans, 1.0))
        gain = 2.0 ** (62 - X.shape[0].bit_length())

        def mean_of(term: Callable[[Array], Array]) -> np.ndarray:
            def of_tile(tile: slice) -> Array:
                values = _some(X, tile, chosen) - lows
                values /= divisors
                terms = term(values)
                terms *= gain
                terms = xp.where(xp.isnan(terms), 0.0, terms) if has_gaps else terms
                return xp.sum(xp.astype(xp.round(terms), xp.int64), axis=0)

            sums = sum_blocks(device, of_tile, tiles(device, X.shape[0], 32 * X.shape[1]))
            return to_host(sums) / gain / np.maximum(extent.counts, 1)

        def squared_deviations(values: Array) -> Array:
            values -= centres
            values *= values
            return values

        centres = device.put(means := mean_of(lambda values: values))
        return cls(extent.lows, spans, means, mean_of(squared_deviations))

    @property
    def means(self) -> np.ndarray:
        return self.lows + self.spans * self.unit_means

    @property
    def deviations(self) -> np.ndarray:
        return self.spans * np.sqrt(self.unit_variances)

    @property
    def is_two_valued(self) -> np.ndarray:
        """Only values at the two ends reach the variance m(1 - m), by Bhatia and Davis."""
        return self.unit_variances >= self.unit_means * (1 - self.unit_means) * (1 - 1e-6)

    def shares_a_unit(self) -> bool:
        spans = self.spans[~self.is_two_valued]
        return len(spans) >= _MANY_COLUMNS and np.median(spans) >= _NEARLY_ALL * self.spans.max()

    def scales(self, rule: str, scales_flags: bool) -> np.ndarray:
        """What each column is divided by. One that does not vary keeps its unit."""
        scales = self.deviations
        if rule == "shared" or (rule == "auto" and self.shares_a_unit()):
            if (largest := scales.max(initial=0)) > 0:
                typical = largest * np.sqrt(np.mean(np.square(scales[scales > 0] / largest)))
                scales = np.full_like(scales, typical)
        elif rule == "auto" and not scales_flags:
            scales = np.where(self.is_two_valued, self.spans, scales)
        is_noise = (self.spans > 0) & (self.spans <= _ROUNDING * np.abs(self.lows))
        return np.where(is_noise, np.abs(self.lows), np.where(scales > 0, scales, 1.0))


def category_counts(codes: Array, categories: int) -> np.ndarray:
    """How often each code occurs in a column."""
    xp, counts = device_of(codes).xp, np.zeros(categories + 1, np.int64)
    present, times = xp.unique_counts(xp.astype(xp.where(xp.isnan(codes), -1.0, codes), xp.int32))
    counts[to_host(present)] = to_host(times)
    return counts[:-1]


def commonest(counts: Sequence[np.ndarray], each: int, total: int) -> list[np.ndarray]:
    """The ascending codes that each column keeps: at most ``each``, and ``total`` in all.

    Ties go to the earlier column and code. A column of more than ``each`` categories keeps none
    that occurred once, since those are as good as identifiers.
    """
    candidates = []
    for column, own in enumerate(counts):
        order = np.argsort(-own, kind="stable")[:each]
        order = order[own[order] > (len(own) > each)]
        candidates += [(-int(own[code]), column, code) for code in order.tolist()]
    kept: list[list[int]] = [[] for _ in counts]
    for _, column, code in heapq.nsmallest(total, candidates):
        kept[column].append(code)
    return [np.array(sorted(own), np.int64) for own in kept]


class Encoding(NamedTuple):
    """The output has the scaled ``numeric`` columns, and then ``X[:, sources] == codes``."""

    numeric: np.ndarray
    means: Array
    scales: Array | None  # with None, numbers are not centred either
    sources: np.ndarray
    codes: np.ndarray

    def apply(self, X: Array, has_gaps: bool) -> Array:
        device, count = device_of(X), len(self.numeric)
        xp = device.xp
        numeric, means, sources = map(device.put, (self.numeric, self.means, self.sources))
        scales = None if self.scales is None else device.put(self.scales)
        codes = xp.astype(device.put(self.codes), X.dtype)
        encoded = device.empty((X.shape[0], count + len(self.codes)), X.dtype)

        def fill(tile: slice) -> None:
            threads.checkpoint()
            if count:
                values = widen(_some(X, tile, numeric))
                values = xp.where(xp.isnan(values), means, values) if has_gaps else values
                if scales is not None:
                    values = values - means
                    values /= scales
                encoded[tile, :count] = xp.astype(values, X.dtype, copy=False)
            if len(self.codes):
                is_own = xp.take(X[tile, :], sources, axis=1) == codes
                encoded[tile, count:] = xp.astype(is_own, X.dtype)

        map_blocks(device, fill, tiles(device, X.shape[0], 24 * encoded.shape[1]))
        return encoded
