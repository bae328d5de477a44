"""The gap statistic: how much tighter k clusters are than those of structureless data.

The structureless data stands in for a coarser clustering, which may be a single cluster. Each of
its clusters becomes a uniform box with the same rows' weights and the same variance along each
principal axis. k-means is blind to rotation, so the axes themselves are not needed.
"""

from typing import NamedTuple

import numpy as np

from gpuclassic._algorithms.centre_distances import nearest_scores
from gpuclassic._algorithms.centring import Centred
from gpuclassic._algorithms.choosing.ladder import Ladder
from gpuclassic._algorithms.choosing.sample import Sample
from gpuclassic._algorithms.kmeans import Clustering
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.sums import ordered_sum

_REFERENCES = 6
_AXES = 24  # beyond these, variance counts as noise that no centre takes up
_POWER_STEPS = 3
#: Shares of the variance are rounded to this, which drops the bits in which devices differ. No
#: simple fraction lies midway between two of its multiples.
_GRAIN = 2.0**-20 * 2**0.5
_APART = 8.0  # between boxes, in standard deviations of the longest side


class Gap(NamedTuple):
    """``mean(log(structureless inertia)) - log(inertia)``, and its standard error under no gap."""

    size: float
    error: float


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
    return to_host(xp.linalg.eigvalsh(seen.T @ (seen * weights)))[::-1]


def _unit_box(weights: np.ndarray, columns: int, generator: np.random.RandomState) -> np.ndarray:
    """Uniform rows whose columns have a weighted mean of exactly 0 and a variance of exactly 1."""
    rows, shares = generator.uniform(size=(len(weights), columns)), weights[:, None] / weights.sum()
    rows -= (rows * shares).sum(axis=0)
    deviations = np.sqrt((rows * rows * shares).sum(axis=0))
    return rows / np.where(deviations > 0, deviations, 1)


class Structureless:
    """Data like ``sample``, with no more structure than ``coarse`` has found in it."""

    def __init__(
        self, sample: Sample, coarse: Clustering, most: int, generator: np.random.RandomState
    ) -> None:
        device, (count, columns) = device_of(sample.weights), sample.rows.shape
        xp, axes = device.xp, min(columns, _AXES)
        scores = nearest_scores(sample.rows, coarse.centres, coarse.labels) * sample.weights
        weights, variances, self._noise = [], [], 0.0
        for label in range(coarse.centres.shape[0]):
            members = xp.nonzero(coarse.labels == label)[0]
            if not members.shape[0]:
                continue
            cluster, total = sample.take(members), float(ordered_sum(xp.take(scores, members)))
            shares = _axis_scatters(cluster, coarse.centres[label, :], generator) / (total or 1)
            self._noise += total * _GRAIN * max(round((1 - shares.sum()) / _GRAIN), 0)
            weights.append(to_host(cluster.weights))
            shares = _GRAIN * np.maximum(np.rint(shares / _GRAIN), 0)
            variances.append(shares * (total / weights[-1].sum()))
        self._unit = float(np.max(variances)) or 1.0
        self._rows, self._boxes = count, len(weights)

        def reference() -> Ladder:
            boxes = [
                _unit_box(own, axes, generator) * np.sqrt(variance / self._unit)
                for own, variance in zip(weights, variances, strict=True)
            ]
            for place, box in enumerate(boxes):
                box[:, 0] += place * _APART
            rows = xp.astype(device.put(np.concatenate(boxes)), sample.rows.dtype)
            return Ladder(rows, device.put(np.concatenate(weights)), most, generator)

        self._references = [reference() for _ in range(_REFERENCES)]

    def gap(self, fit: Clustering) -> Gap:
        """``fit`` has more clusters than the coarse clustering."""
        k = fit.centres.shape[0]
        noise = self._noise * (self._rows - k) / (self._rows - self._boxes)
        inertias = np.array([each.clustering(k).inertia for each in self._references])
        inertias = inertias * self._unit + noise
        if k == self._rows or not inertias.all():
            return Gap(0.0, 0.0)
        if fit.inertia == 0:
            return Gap(np.inf, 0.0)
        logs = np.log(inertias / fit.inertia)
        return Gap(float(logs.mean()), float(logs.std(ddof=1)) * (1 + 1 / len(logs)) ** 0.5)
