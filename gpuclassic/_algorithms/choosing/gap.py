"""The gap statistic: how much tighter k clusters are than those of structureless data.

The structureless data stands in for a coarser clustering, which may be a single cluster. Each of
its clusters becomes a uniform box with the same rows' weights and the same variance along each
principal axis. k-means is blind to rotation, so the axes themselves are not needed.
"""

import numpy as np

from gpuclassic._algorithms.centre_distances import nearest_scores
from gpuclassic._algorithms.centring import Centred
from gpuclassic._algorithms.choosing.ladder import Ladder
from gpuclassic._algorithms.choosing.sample import Sample
from gpuclassic._algorithms.kmeans import Clustering
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.sums import ordered_sum

#: A gap must exceed 0 by 4.2 standard deviations, but a few sets measure those only roughly. Each
#: round has a number of sets, and the range of deviations that it leaves to the next round.
_ROUNDS = ((6, 1.0, 15.0), (16, 2.4, 7.5), (64, 4.2, 4.2))
_AXES = 24  # beyond these, variance counts as noise that no centre takes up
_POWER_STEPS = 3
#: Shares of the variance are rounded to this, which drops the bits in which devices differ. No
#: simple fraction lies midway between two of its multiples.
_GRAIN = 2.0**-20 * 2**0.5
_APART = 8.0  # between boxes, in standard deviations of the longest side


def _rounded(shares: np.ndarray) -> np.ndarray:
    return _GRAIN * np.maximum(np.rint(shares / _GRAIN), 0)


def _axis_scatters(cluster: Sample, centre: Array, generator: np.random.RandomState) -> np.ndarray:
    """The inertia along each leading principal axis, in descending order."""
    device, columns = device_of(cluster.weights), cluster.rows.shape[1]
    xp, weights = device.xp, cluster.weights[:, None]
    centred = Centred(cluster.rows, widen(centre), xp.float64)
    is_wide = columns > _AXES
    basis = device.put(generator.normal(size=(columns, _AXES)) if is_wide else np.eye(columns))
    for _ in range(_POWER_STEPS if is_wide else 0):
        image = centred.transposed_times(centred.times(basis, xp.float64) * weights)
        basis = device.put(xp.linalg.qr(image)[0])
    seen = centred.times(basis, xp.float64)
    return to_host(device.largest_eigenpairs(seen.T @ (seen * weights), seen.shape[1])[0])[::-1]


def _unit_box(weights: np.ndarray, columns: int, generator: np.random.RandomState) -> np.ndarray:
    """Uniform rows whose columns have a weighted mean of exactly 0 and a variance of exactly 1."""
    rows, shares = generator.uniform(size=(len(weights), columns)), weights[:, None] / weights.sum()
    rows -= (rows * shares).sum(axis=0)
    deviations = np.sqrt((rows * rows * shares).sum(axis=0))
    return rows / np.where(deviations > 0, deviations, 1)


class Structureless:
    """Sets of data like ``sample``, with no more structure than ``coarse`` has found in it.

    ``rounding`` is the ``rounding_variance`` of its rows.
    """

    def __init__(
        self,
        sample: Sample,
        coarse: Clustering,
        most: int,
        rounding: float,
        generator: np.random.RandomState,
    ) -> None:
        self._sample, self._most, self._generator = sample, most, generator
        self._references: list[Ladder] = []
        self._weights: list[np.ndarray] = []
        self._noise, self._coarse_inertia = 0.0, coarse.inertia or 1.0
        self._rounding = rounding * float(ordered_sum(sample.weights))
        xp, variances = namespace(sample.weights), []
        scores = nearest_scores(sample.rows, coarse.centres, coarse.labels) * sample.weights
        for label in range(coarse.centres.shape[0]):
            members = xp.nonzero(coarse.labels == label)[0]
            if not members.shape[0]:
                continue
            cluster, total = sample.take(members), float(ordered_sum(xp.take(scores, members)))
            shares = _axis_scatters(cluster, coarse.centres[label, :], generator) / (total or 1)
            self._noise += total * float(_rounded(1 - shares.sum()))
            self._weights.append(to_host(cluster.weights))
            variances.append(_rounded(shares) * (total / self._weights[-1].sum()))
        self._unit = float(np.max(variances)) or 1.0
        self._deviations = np.sqrt(np.array(variances) / self._unit)

    def _reference(self) -> Ladder:
        device = device_of(self._sample.weights)
        boxes: list[np.ndarray] = []
        for weights, deviations in zip(self._weights, self._deviations, strict=True):
            box = _unit_box(weights, len(deviations), self._generator) * deviations
            box[:, 0] += len(boxes) * _APART
            boxes.append(box)
        rows = device.xp.astype(device.put(np.concatenate(boxes)), self._sample.rows.dtype)
        return Ladder(rows, device.put(np.concatenate(self._weights)), self._most, self._generator)

    def _gaps(self, fit: Clustering, count: int) -> np.ndarray:
        """``log(structureless inertia) - log(inertia)``, for each of ``count`` sets."""
        k, rows = fit.centres.shape[0], self._sample.rows.shape[0]
        if k == rows:
            return np.zeros(count)
        self._references += [self._reference() for _ in range(count - len(self._references))]
        inertias = np.array([each.clustering(k).inertia for each in self._references[:count]])
        inertias = inertias * self._unit + self._noise * (rows - k) / (rows - len(self._weights))
        if not inertias.all():
            return np.zeros(count)
        # Undo any rounding on both sides. The boxes stand for rows that would be wider by as much.
        inertias *= 1 + self._rounding / self._coarse_inertia
        own = fit.inertia + self._rounding
        return np.log(inertias / own) if own else np.full(count, np.inf)

    def gap(self, fit: Clustering) -> float:
        """``fit`` has more clusters than the coarse clustering."""
        return float(self._gaps(fit, _ROUNDS[0][0]).mean())

    def is_beaten_by(self, fit: Clustering) -> bool:
        """Whether the gap is more than chance. A close call is settled by more sets."""
        for count, least, most in _ROUNDS:
            gaps = np.sort(self._gaps(fit, count))
            # A set on which k-means stuck says nothing of how tight chance can make clusters.
            gaps = np.minimum(gaps, gaps[-1 - count // 8])
            if np.isinf(gaps).any() or gaps.mean() > most * gaps.std(ddof=1):
                return True
            if gaps.mean() <= least * gaps.std(ddof=1):
                break
        return False
