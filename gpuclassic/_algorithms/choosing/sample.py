"""The weighted rows on which the numbers of clusters are compared."""

import math
from typing import NamedTuple

import numpy as np

from gpuclassic._algorithms.centre_distances import nearest_scores
from gpuclassic._algorithms.moments import group_totals
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.kernels.language import maximum, minimum
from gpuclassic._backend.sparse import Matrix, take_rows
from gpuclassic._ops.sums import ordered_sum

# Remoteness is a squared distance from the mean, in units of its average. No row of a uniform box
# is beyond 3.
_REMOTE = 4.0
_OUTLYING = 25.0
_TRIMS = 4
_WEIGHTLESS = 2.0**-200  # beside the heaviest row; exact sums cannot hold much smaller squares


class Sample(NamedTuple):
    rows: Matrix
    weights: Array  # above 0 and at most 1
    is_outlier: Array

    def take(self, places: Array) -> "Sample":
        xp = namespace(places)
        return Sample(
            take_rows(self.rows, places),
            xp.take(self.weights, places),
            xp.take(self.is_outlier, places),
        )


def _at_most_one(weights: Array) -> Array:
    """A power of two changes no digit."""
    largest = float(namespace(weights).max(weights))
    return weights * 2.0 ** -math.ceil(math.log2(largest))


def _remoteness(X: Matrix, weights: Array) -> Array:
    """Outliers are left out of the mean and the unit, so that the farthest hides no other."""
    device = device_of(X)
    xp, together = device.xp, device.zeros(X.shape[0], device.xp.int64)
    remoteness = xp.zeros_like(weights)
    for _ in range(_TRIMS):
        totals = group_totals(X, together, 1, weights)
        mean = xp.astype(totals.by_group / totals.sizes, X.dtype)
        scores = nearest_scores(X, mean, together)
        unit = float(ordered_sum(scores * weights) / totals.sizes[0])
        if unit == 0:
            return xp.where(scores > 0, xp.inf, remoteness)
        remoteness = scores / unit
        is_outlier = (remoteness > _OUTLYING) & (weights > 0)
        if not xp.any(is_outlier):
            break
        weights = xp.where(is_outlier, 0.0, weights)
    return remoteness


def _chances(weights: Array, remoteness: Array, count: int, size: int) -> Array:
    """Each row's chance of being drawn: by its weight, and more if it is remote.

    A plain sample would miss the small far clusters on which k-means spends centres.
    """
    plain = maximum(weights * (size / float(ordered_sum(weights))), size / count / 4)
    extra = minimum(plain * (remoteness / _REMOTE - 1), 1.0)
    extra = namespace(weights).where((weights > 0) & (extra > 0), extra, 0.0)
    return minimum(plain + extra / max(2 * float(ordered_sum(extra)) / size, 1.0), 1.0)


def draw_sample(
    X: Matrix, weights: Array | None, size: int, generator: np.random.RandomState
) -> Sample:
    """All the rows that have weight or, of more than ``size``, about that many.

    Weights are divided by the chance of being drawn, so that sums over the sample are unbiased.
    """
    device, rows = device_of(X), X.shape[0]
    xp = device.xp
    weights = device.full(rows, 1.0, xp.float64) if weights is None else _at_most_one(weights)
    remoteness, is_drawn = _remoteness(X, weights), weights > _WEIGHTLESS
    if (count := int(xp.count_nonzero(is_drawn))) > size:
        chances = _chances(weights, remoteness, count, size)
        is_drawn &= device.put(generator.uniform(size=rows)) < chances
        weights = weights / chances
    drawn = Sample(X, weights, remoteness > _OUTLYING).take(xp.nonzero(is_drawn)[0])
    return drawn._replace(weights=_at_most_one(drawn.weights))
