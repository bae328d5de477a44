"""What naive Bayes keeps of the rows. Two summaries merge into that of all their rows.

The rows are read on their own device. A summary has no row in it and lives on the host, so it
pickles, and merges with one from any other device. Nothing here changes a summary in place.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpuclassic._algorithms.moments import group_totals
from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops.class_sums import category_sums, class_sums, excess, offset

#: A variance that is this small a share of the mean square has lost too many of its digits.
_CANCELLED = 2.0**-10
#: Each pass brings the origins some 50 bits nearer to the means.
_MOST_PASSES = 4


class Batch(NamedTuple):
    """Labelled rows. Their weights are ``weights * unit``, so that no sum of them overflows."""

    X: Matrix
    codes: Array
    classes: int
    weights: Array | None  # at most 1
    unit: float
    has_gaps: bool

    @classmethod
    def of(
        cls, X: Matrix, codes: Array, classes: int, weights: Array | None, has_gaps: bool = False
    ) -> "Batch":
        if weights is None:
            return cls(X, codes, classes, None, 1.0, has_gaps)
        unit = 2.0 ** math.frexp(float(device_of(weights).xp.max(weights)))[1]
        return cls(X, codes, classes, weights / unit, unit, has_gaps)

    def dense_rows(self) -> tuple[Array, Array, Array]:
        device = device_of(self.X)
        if self.weights is None:
            return self.X, self.codes, device.full(self.X.shape[0], 1.0, device.xp.float64)
        return self.X, self.codes, self.weights

    def sparse_sums(self, X: Csr) -> tuple[np.ndarray, np.ndarray]:
        """Each class's weighted sum of the rows of ``X``, and its weight."""
        totals = group_totals(X, self.codes, self.classes, self.weights)
        return to_host(totals.by_group), to_host(totals.sizes)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """``part / whole``, where a part of nothing is zero."""
    return part / np.where(whole > 0, whole, 1.0)


class Moments(NamedTuple):
    """By class and column. Where there is no weight, the mean and the variance are zero."""

    sizes: np.ndarray  # the weight of each class
    weights: np.ndarray  # of the values that are not missing
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, batch: Batch) -> "Moments":
        found = _sparse_moments(batch) if isinstance(batch.X, Csr) else _dense_moments(batch)
        return found._replace(sizes=found.sizes * batch.unit, weights=found.weights * batch.unit)

    def merged(self, other: "Moments") -> "Moments":
        weights = self.weights + other.weights
        ours, theirs = share(self.weights, weights), share(other.weights, weights)
        gap = other.means - self.means
        # A step from the heavier side leaves equal means as they are, and loses no digits.
        means = np.where(ours >= theirs, self.means + theirs * gap, other.means - ours * gap)
        variances = ours * self.variances + theirs * other.variances + ours * theirs * gap * gap
        return Moments(self.sizes + other.sizes, weights, means, variances)

    def overall(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and variance over all the classes."""
        shares = share(self.weights, self.weights.sum(axis=0))
        origin = self.means[shares.argmax(axis=0), np.arange(shares.shape[1])]
        mean = origin + (shares * (self.means - origin)).sum(axis=0)
        return mean, (shares * (self.variances + (self.means - mean) ** 2)).sum(axis=0)

    def filled(self, classes: np.ndarray | bool = True) -> "Moments":
        """Where one of these classes has no value in a column, it takes the column's moments."""
        is_filled = (self.weights == 0) & np.reshape(classes, (-1, 1))
        if not is_filled.any():
            return self
        mean, variance = self.overall()
        return self._replace(
            means=np.where(is_filled, mean, self.means),
            variances=np.where(is_filled, variance, self.variances),
        )


def _dense_moments(batch: Batch) -> Moments:
    """Sums about an origin, taken again about the means if they lie far from it."""
    device, columns, rows = device_of(batch.X), batch.X.shape[1], batch.dense_rows()
    means = np.zeros((batch.classes, columns))
    for _ in range(_MOST_PASSES):
        sums = to_host(class_sums(*rows, device.put(means), offset, True, batch.has_gaps))
        weights = sums[:, 2 * columns : -1] if batch.has_gaps else sums[:, -1:].repeat(columns, 1)
        step = share(sums[:, :columns], weights)
        squares = share(sums[:, columns : 2 * columns], weights)
        origins, means, variances = means, means + step, squares - step * step
        if np.all((variances >= _CANCELLED * squares) | (means == origins)):
            break
    return Moments(sums[:, -1], weights, means, np.maximum(variances, 0))


def _sparse_moments(batch: Batch) -> Moments:
    X = batch.X
    totals, sizes = batch.sparse_sums(X)
    weights = sizes[:, None].repeat(X.shape[1], 1)
    means = share(totals, weights)
    owners = to_host(batch.codes).repeat(np.diff(X.host.indptr))
    gaps = X.host.data - means[owners, X.host.indices]
    unit = 2.0 ** math.frexp(np.abs(gaps).max(initial=0))[1]  # keeps the squares in range
    at_stored = batch.sparse_sums(X.with_values((gaps / unit) ** 2))[0] * unit**2
    zeros = weights - batch.sparse_sums(X.with_values(np.ones(X.size, np.float32)))[0]
    variances = share(at_stored + np.maximum(zeros, 0) * means * means, weights)
    # The mean of equal values may be off in its last bits, which is no spread: they are the mean.
    is_constant = (variances <= (2.0**-50 * means) ** 2) & (means != 0)
    if is_constant.any():
        means += is_constant * share(batch.sparse_sums(X.with_values(gaps))[0], weights)
    return Moments(sizes, weights, means, variances * ~is_constant)


def above(X: Matrix, threshold: float) -> Matrix:
    """1 where a value exceeds a threshold of 0 or more, and 0 elsewhere."""
    threshold = _as_compared(threshold, X)
    if isinstance(X, Csr):
        return X.with_values((X.host.data > np.float64(threshold)).astype(np.float32))
    xp = device_of(X).xp
    return xp.astype(xp.astype(X, xp.float64, copy=False) > threshold, xp.float64)


def _as_compared(threshold: float, X: Matrix) -> float:
    """A float32 0.1 does not exceed 0.1. Yet 1, perhaps an integer once, exceeds 0.999999999."""
    rounded = float(np.float32(threshold))
    is_narrow = X.dtype == device_of(X).xp.float32
    return rounded if is_narrow and not rounded.is_integer() else threshold


class Counts(NamedTuple):
    sizes: np.ndarray  # the weight of each class
    totals: np.ndarray  # by class and column

    @classmethod
    def of(cls, batch: Batch, threshold: float | None = None) -> "Counts":
        """The sums of the values or, with a threshold, the weights of those above it."""
        X, device = batch.X, device_of(batch.X)
        if isinstance(X, Csr):
            totals, sizes = batch.sparse_sums(X if threshold is None else above(X, threshold))
        else:
            origin, term = (0, offset) if threshold is None else (threshold, excess)
            shape = (batch.classes, X.shape[1])
            origins = device.full(shape, _as_compared(float(origin), X), device.xp.float64)
            sums = to_host(class_sums(*batch.dense_rows(), origins, term))
            totals, sizes = sums[:, :-1], sums[:, -1]
        return cls(sizes * batch.unit, totals * batch.unit)

    def merged(self, other: "Counts") -> "Counts":
        return Counts(self.sizes + other.sizes, self.totals + other.totals)


def starts_of(widths: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs begins, and then where the last ends."""
    return np.concatenate([np.zeros(1, np.int64), widths.cumsum()])


def column_maxima(X: Array) -> np.ndarray:
    device = device_of(X)
    xp, blocks = device.xp, tiles(device, X.shape[0], 8 * X.shape[1])
    found = map_blocks(device, lambda tile: xp.max(X[tile, :], axis=0), blocks)
    return to_host(xp.stack(found)).max(axis=0)


class Tallies(NamedTuple):
    """The weight of each class in each category. The columns' categories lie side by side."""

    sizes: np.ndarray  # the weight of each class
    totals: np.ndarray
    widths: np.ndarray  # each column's number of categories; a column with none is not read

    @classmethod
    def of(cls, batch: Batch, widths: np.ndarray) -> "Tallies":
        """Each value is NaN, or lies from 0 to below its column's width."""
        put, columns = device_of(batch.X).put, np.flatnonzero(widths)
        layout = (put(columns), put(starts_of(widths[columns])), batch.classes, int(widths.sum()))
        sums = to_host(category_sums(*batch.dense_rows(), *layout)) * batch.unit
        return cls(sums[:, -1], sums[:, :-1], widths)

    def widened(self, widths: np.ndarray, codes: np.ndarray | None = None) -> "Tallies":
        """With room for more categories. ``codes`` renumbers the present ones in their columns."""
        if codes is None:
            codes = np.arange(self.totals.shape[1]) - starts_of(self.widths)[:-1].repeat(
                self.widths
            )
        totals = np.zeros((len(self.sizes), widths.sum()))
        totals[:, starts_of(widths)[:-1].repeat(self.widths) + codes] = self.totals
        return Tallies(self.sizes, totals, widths)

    def merged(self, other: "Tallies") -> "Tallies":
        widths = np.maximum(self.widths, other.widths)
        totals = self.widened(widths).totals + other.widened(widths).totals
        return Tallies(self.sizes + other.sizes, totals, widths)

    def by_column(self, cells: Array, columns: Iterable[int]) -> list[Array]:
        """An array that is shaped as ``totals``, cut into a view for each of the columns."""
        starts = starts_of(self.widths).tolist()
        return [cells[:, starts[j] : starts[j + 1]] for j in columns]
