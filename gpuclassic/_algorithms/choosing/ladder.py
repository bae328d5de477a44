"""k-means clusterings of the same rows for many values of k.

The rows are first cut into more clusters than any k needs. Ward's method merges those, the cheapest
pair first, and Lloyd's algorithm starts from the k that are left. A single k-means++ start now and
then puts two centres in one clear cluster, which would pass for instability; a surplus of centres
leaves no cluster without one.
"""

import numpy as np

from gpuclassic._algorithms.kmeans import Clustering, Lloyd
from gpuclassic._algorithms.metrics import pair_scores
from gpuclassic._algorithms.moments import group_totals
from gpuclassic._algorithms.seeding import kmeans_plusplus
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.progress import silent
from gpuclassic._backend.sparse import Matrix

_SURPLUS = 10
_FINE_STEPS = 3
_MOST_STEPS = 30
#: The squared moves at which to stop, as a share of a column's variance within the fine clusters.
#: The variance of all the rows would let one outlier stop every run at once.
_TOLERANCE = 0.03


def ward_groups(scores: np.ndarray, masses: np.ndarray) -> dict[int, np.ndarray]:
    """For each number of groups, the group of each cluster.

    ``scores`` are the squared distances between the centres, and ``masses`` are positive. A merger
    costs what it adds to the inertia.
    """
    count, masses = len(masses), masses.copy()
    costs = scores * (masses[:, None] * (masses / (masses[:, None] + masses)))
    np.fill_diagonal(costs, np.inf)
    groups = {count: np.arange(count)}
    heads = np.arange(count)  # the row of ``costs`` that stands for each cluster's group
    for left in range(count - 1, 0, -1):
        a, b = sorted(divmod(int(costs.argmin()), count))
        merged = (masses + masses[a]) * costs[a] + (masses + masses[b]) * costs[b]
        merged = (merged - masses * costs[a, b]) / (masses + masses[a] + masses[b])
        costs[a, :] = costs[:, a] = merged
        costs[b, :] = costs[:, b] = np.inf
        masses[a] += masses[b]
        before = groups[left + 1]
        groups[left] = np.where(heads == b, before[a], before - (before > before[b]))
        heads[heads == b] = a
    return groups


class Ladder:
    """Clusterings into at most ``most`` clusters. Weights are above 0 and at most 1."""

    def __init__(
        self, X: Matrix, weights: Array, most: int, generator: np.random.RandomState
    ) -> None:
        self._device = device = device_of(X)
        self._lloyd = Lloyd(X, weights, tolerance=0)
        count = min(most + _SURPLUS, X.shape[0])
        start = kmeans_plusplus(X, weights, count, generator, silent)
        fine = self._lloyd.run(start, _FINE_STEPS, silent, "")
        masses = to_host(group_totals(weights[:, None], fine.labels, count).by_group)[:, 0]
        self._least_shift = _TOLERANCE * fine.inertia / float(masses.sum()) / X.shape[1]

        filled = masses.nonzero()[0]
        #: The most clusters that can be made, which is fewer than asked if few rows are distinct.
        self.top = count = len(filled)
        self._centres = device.xp.take(fine.centres, device.put(filled), axis=0)
        self._masses = device.put(masses[filled] / masses.max())
        pairs = device.arange(count * count)
        scores = pair_scores(self._centres, self._centres, pairs // count, pairs % count)
        self._groups = ward_groups(to_host(scores).reshape(count, count), masses[filled])

    def clustering(self, k: int) -> Clustering:
        """It has ``top`` clusters if ``k`` is more than that."""
        device, k = self._device, min(k, self.top)
        totals = group_totals(self._centres, device.put(self._groups[k]), k, self._masses)
        start = device.xp.astype(totals.by_group / totals.sizes[:, None], self._centres.dtype)
        return self._lloyd.run(start, _MOST_STEPS, silent, "", self._least_shift)
