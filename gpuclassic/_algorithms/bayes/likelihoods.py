"""Each model's ``log P(x | class)``, as a sum over the columns.

Without smoothing a probability can be zero, and a row can be impossible for every class. So a
logarithm is kept as ``finite + order * log(alpha)``, its form as ``alpha`` falls to zero. Orders
add as logarithms do, and the classes of the lowest order share the posterior.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from gpuclassic._algorithms.bayes.summaries import (
    Counts,
    Moments,
    Tallies,
    above,
    share,
    starts_of,
)
from gpuclassic._backend.devices import Array, Device
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix, dense
from gpuclassic._ops.likelihoods import GROUP, gaussian_scores, looked_up_sums
from gpuclassic._ops.sparse_products import sparse_product

#: Stands for a variance of zero, as a share of the column's own.
_NARROWEST = 2.0**-104
_SMALLEST_VARIANCE = 1e-300  # its inverse is finite
#: What rounding may leave of the difference between two sums of the same weights.
_RESIDUE = 2.0**-42


class Logs(NamedTuple):
    finite: Array
    orders: Array | None = None  # None if all are zero

    @classmethod
    def of_shares(cls, parts: np.ndarray, wholes: np.ndarray, outcomes: Array) -> "Logs":
        """``log(parts / wholes)``. A whole of nothing is shared evenly among its outcomes."""
        if parts.all():
            finite = np.log(parts)
            finite -= np.log(wholes)
            return cls(finite)
        finite = np.log(np.where(parts > 0, parts, 1)) - np.log(np.where(wholes, wholes, outcomes))
        return cls(finite, ((parts == 0) & (wholes > 0)).astype(np.float64))

    def plain(self) -> np.ndarray:
        if self.orders is None:
            return self.finite
        return np.where(self.orders == 0, self.finite, np.copysign(np.inf, -self.orders))

    def stacked(self) -> np.ndarray:
        """The orders beneath the finite parts, as if they were further classes."""
        return self.finite if self.orders is None else np.concatenate([self.finite, self.orders])

    def with_orders(self) -> "Logs":
        return Logs(self.finite, np.zeros_like(self.finite)) if self.orders is None else self


Scorer: TypeAlias = Callable[[Matrix], Logs]


class Likelihood(Protocol):
    def scorer(self, device: Device, bases: np.ndarray, has_gaps: bool, is_whole: bool) -> Scorer:
        """What gives ``bases + log P(x | class)`` for a block of rows.

        Unless ``is_whole``, it may leave out terms that are the same for every class.
        """


def _unstacked(sums: Array, classes: int, has_orders: bool) -> Logs:
    return Logs(sums[:, :classes], sums[:, classes : 2 * classes] if has_orders else None)


class Gaussian(NamedTuple):
    """``-Σ_j ((x_j - mean_j)² / variance_j + log(2π variance_j)) / 2``"""

    means: np.ndarray
    scales: np.ndarray
    telling_scales: np.ndarray  # zero in the columns where the classes are all alike
    logs: np.ndarray
    log_sums: np.ndarray

    @classmethod
    def of(cls, moments: Moments, smoothing: float, is_used: np.ndarray) -> "Gaussian":
        variance, filled = moments.overall()[1], moments.filled()
        means, variances = filled.means, filled.variances + smoothing
        narrowest = np.where(variance > 0, _NARROWEST * variance, 1.0)
        variances = np.maximum(np.where(variances > 0, variances, narrowest), _SMALLEST_VARIANCE)
        is_used = is_used & moments.weights.any(axis=0)
        scales, logs = is_used * np.sqrt(0.5 / variances), is_used * np.log(2 * np.pi * variances)
        # A new value in a constant column costs every class so much that it would hide the rest.
        tells = ((means != means[0]) | (variances != variances[0])).any(axis=0)
        return cls(means, scales, scales * tells, logs / 2, logs.sum(axis=1) / 2)

    def scorer(self, device: Device, bases: np.ndarray, has_gaps: bool, is_whole: bool) -> Scorer:
        scales = self.scales if is_whole else self.telling_scales
        bases = bases if has_gaps else bases - self.log_sums
        means, scales, bases, logs = map(device.put, (self.means, scales, bases, self.logs))
        return lambda rows: Logs(gaussian_scores(dense(rows), means, scales, bases, logs, has_gaps))


@dataclass(frozen=True)
class Linear:
    """``Σ_j x_j slopes_j + intercept``. With a threshold, ``x_j`` is whether it is exceeded."""

    slopes: Logs
    intercepts: Logs | None = None
    threshold: float | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the table, which is as large as the slopes."""
        return Linear, (self.slopes, self.intercepts, self.threshold)

    @functools.cached_property
    def _table(self) -> np.ndarray:
        return np.ascontiguousarray(self.slopes.stacked().T)

    def scorer(self, device: Device, bases: np.ndarray, has_gaps: bool, is_whole: bool) -> Scorer:
        classes, has_orders = len(bases), self.slopes.orders is not None
        bases = np.concatenate([bases, np.zeros(classes)]) if has_orders else bases
        offsets = device.put(bases + self.intercepts.stacked() if self.intercepts else bases)
        table = device.put(self._table)

        def score(rows: Matrix) -> Logs:
            rows = rows if self.threshold is None else above(rows, self.threshold)
            sums = sparse_product(rows, table) if isinstance(rows, Csr) else widen(rows) @ table
            sums += offsets
            return _unstacked(sums, classes, has_orders)

        return score


def multinomial(totals: np.ndarray, alpha: Array) -> Logs:
    """``log((total_j + alpha_j) / Σ_j (total_j + alpha_j))`` for each class."""
    smoothed = totals + alpha
    return Logs.of_shares(smoothed, smoothed.sum(axis=1, keepdims=True), totals.shape[1])


def complement(totals: np.ndarray, alpha: Array, is_normed: bool) -> Logs:
    """The weights of Rennie, Shih, Teevan and Karger: how rare a word is in the other classes."""
    finite, orders = multinomial(totals.sum(axis=0) - totals, alpha)
    if not is_normed:
        return Logs(-finite, None if orders is None else -orders)
    sizes = -finite
    if orders is not None:
        sizes = np.where(orders.any(axis=1, keepdims=True), orders, sizes)
    return Logs(share(sizes, sizes.sum(axis=1, keepdims=True)))


def bernoulli(counts: Counts, alpha: Array, threshold: float | None) -> tuple[Logs, Linear]:
    """``log P(x_j = 1)``, and the model: the cost of all zeros, and of each change to a one."""
    sizes = counts.sizes[:, None]
    misses, wholes = sizes - counts.totals, sizes + 2 * alpha
    misses *= misses > _RESIDUE * sizes
    ones, zeros = (Logs.of_shares(part + alpha, wholes, 2) for part in (counts.totals, misses))
    if ones.orders is None and zeros.orders is None:
        slopes, intercepts = Logs(ones.finite - zeros.finite), Logs(zeros.finite.sum(axis=1))
    else:
        if_one, if_zero = np.array(ones.with_orders()), np.array(zeros.with_orders())
        slopes, intercepts = Logs(*(if_one - if_zero)), Logs(*if_zero.sum(axis=2))
    return ones, Linear(slopes, intercepts, threshold)


class Categorical(NamedTuple):
    """``Σ_j log((total_j[x_j] + alpha) / (Σ_v total_j[v] + alpha width_j))``

    Each column has one more row in the table, whose total is zero, for values beyond its width.
    """

    columns: np.ndarray
    starts: np.ndarray
    table: np.ndarray
    has_orders: bool

    @classmethod
    def of(
        cls, tallies: Tallies, alpha: float, skips_unseen: bool = False
    ) -> tuple[np.ndarray, "Categorical"]:
        """The logarithms of the known categories, shaped as the totals, and the model.

        With ``skips_unseen``, a category with no weight has no term, and adds nothing to a width.
        """
        columns = np.flatnonzero(tallies.widths)
        widths = tallies.widths[columns]
        starts = starts_of(widths + 1)
        totals = tallies.widened(tallies.widths + (tallies.widths > 0)).totals
        is_skipped = skips_unseen & ~totals.any(axis=0)
        outcomes = np.add.reduceat(~is_skipped, starts[:-1]) if skips_unseen else widths
        wholes = np.add.reduceat(totals, starts[:-1], axis=1) + alpha * outcomes
        parts, wholes = totals + alpha, wholes.repeat(widths + 1, axis=1)
        parts[:, is_skipped] = wholes[:, is_skipped] = 1
        logs = Logs.of_shares(parts, wholes, outcomes.repeat(widths + 1))
        stacked = logs.stacked()
        table = np.zeros((starts[-1], -(-len(stacked) // GROUP) * GROUP))
        table[:, : len(stacked)] = stacked.T
        known = np.delete(logs.plain(), starts[1:] - 1, axis=1)
        return known, cls(columns, starts, table, logs.orders is not None)

    def scorer(self, device: Device, bases: np.ndarray, has_gaps: bool, is_whole: bool) -> Scorer:
        *tables, offsets = map(device.put, (self.columns, self.starts, self.table, bases))

        def score(rows: Array) -> Logs:
            sums = _unstacked(looked_up_sums(rows, *tables), len(bases), self.has_orders)
            return Logs(sums.finite + offsets, sums.orders)

        return score


class Mixed(NamedTuple):
    numbers: Gaussian
    categories: Categorical

    def scorer(self, device: Device, bases: np.ndarray, has_gaps: bool, is_whole: bool) -> Scorer:
        of_numbers = self.numbers.scorer(device, bases, has_gaps, is_whole)
        of_categories = self.categories.scorer(device, np.zeros_like(bases), has_gaps, is_whole)

        def score(rows: Array) -> Logs:
            finite, orders = of_categories(rows)
            return Logs(finite + of_numbers(rows).finite, orders)

        return score
