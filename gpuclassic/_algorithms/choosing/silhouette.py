"""The mean silhouette, ``(b - a) / max(a, b)``.

``a`` is a row's mean distance to the others of its cluster, and ``b`` the least of its mean
distances to another cluster. A row that is alone in its cluster scores 0.
"""

from collections.abc import Sequence

import numpy as np

from gpuclassic._algorithms.kmeans import Clustering
from gpuclassic._algorithms.metrics import pair_scores
from gpuclassic._backend.blocks import fill_rows, tiles
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.sparse import Matrix
from gpuclassic._ops.sums import FixedPoint, group_sums, ordered_sum


def _scores(sums: Array, masses: Array, labels: Array, weights: Array) -> Array:
    """The silhouettes of rows whose weighted distances to each cluster add up to ``sums``."""
    xp = namespace(sums)
    is_own = device_of(sums).arange(masses.shape[0])[:, None] == labels
    others = xp.take(masses, labels) - weights
    within = xp.max(xp.where(is_own, sums, 0.0), axis=0) / xp.where(others > 0, others, 1.0)
    means = sums / xp.where(masses > 0, masses, 1.0)[:, None]
    between = xp.min(xp.where(is_own | (masses == 0)[:, None], xp.inf, means), axis=0)
    larger = xp.maximum(within, between)
    is_defined = (others > 0) & (larger > 0) & (larger < xp.inf)
    return xp.where(is_defined, between - within, 0.0) / xp.where(is_defined, larger, 1.0)


def silhouettes(
    X: Matrix, weights: Array, clusterings: Sequence[Clustering], judged: Array
) -> np.ndarray:
    """For each clustering, the mean over the ``judged`` rows, each measured against all the rows.

    One pass over the distances serves every clustering. Weights are at most 1.
    """
    device, count = device_of(X), X.shape[0]
    xp, nowhere = device.xp, device.full(count, -1, device.xp.int64)

    def of_tile(tile: slice) -> Array:
        rows = judged[tile]
        i, j = (
            xp.reshape(device.put(side), (-1,))
            for side in xp.broadcast_arrays(device.arange(count)[:, None], rows)
        )
        distances = xp.reshape(xp.sqrt(pair_scores(X, X, i, j)), (count, -1))
        form, own_weights, found = (
            FixedPoint.holding(distances, weights),
            xp.take(weights, rows),
            [],
        )
        for fit in clusterings:
            sums = group_sums(distances, weights, fit.labels, nowhere, fit.centres.shape[0], form)
            found.append(_scores(*form.totals(sums), xp.take(fit.labels, rows), own_weights))
        return xp.stack(found, axis=1)

    blocks = tiles(device, judged.shape[0], 8 * count)
    scores = fill_rows(device, of_tile, blocks, (len(clusterings),), xp.float64)
    shares = xp.take(weights, judged)
    means = [float(ordered_sum(scores[:, c] * shares)) for c in range(len(clusterings))]
    return np.array(means) / float(ordered_sum(shares))
