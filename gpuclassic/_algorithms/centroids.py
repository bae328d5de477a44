"""Centroids of groups of rows, and their shrinkage towards the overall mean.

Shrinkage follows Tibshirani, Hastie, Narasimhan and Chu. With ``s`` the pooled standard deviation
of a column, a group's deviation is ``(centroid - mean) / (m (s + median(s)))``, where
``m² = 1/n_group - 1/n``. Soft-thresholding it moves the centroid.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpuclassic._algorithms.centre_distances import precise_rows_to, score_tiles
from gpuclassic._algorithms.kmeans import Lloyd
from gpuclassic._algorithms.metrics import pair_scores
from gpuclassic._algorithms.moments import group_totals, scatter
from gpuclassic._algorithms.seeding import kmeans_plusplus
from gpuclassic._backend.blocks import fill_rows
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import maximum, widen
from gpuclassic._backend.progress import silent
from gpuclassic._backend.sparse import Csr, Matrix, dense, take_rows
from gpuclassic._ops import folds


@dataclass(frozen=True)
class Centroids:
    centres: Array
    spread: Array  # the pooled standard deviation of each column
    deviations: Array


def _median(rows: Array) -> Array:
    ordered, count = namespace(rows).sort(rows, axis=0, stable=False), rows.shape[0]
    return (widen(ordered[(count - 1) // 2, ...]) + widen(ordered[count // 2, ...])) / 2


def _members(groups: Array) -> list[Array]:
    """The row numbers of each group."""
    order = namespace(groups).argsort(groups, stable=True)
    edges = np.concatenate([[0], np.bincount(to_host(groups)).cumsum()]).tolist()
    return [order[start:stop] for start, stop in pairwise(edges)]


def _column_medians(rows: Matrix) -> Array:
    if not isinstance(rows, Csr):
        return _median(rows)
    # Only a column that is at least half full can have a median other than zero.
    device, (count, columns) = rows.held_by, rows.shape
    full = np.flatnonzero(2 * np.bincount(rows.host.indices, minlength=columns) >= count)
    medians = np.zeros(columns)
    medians[full] = to_host(_median(dense(Csr(rows.host[:, full], device))))
    return device.put(medians)


def fit_centroids(
    X: Matrix, groups: Array, count: int, by_median: bool, threshold: float
) -> Centroids:
    xp, rows = namespace(X), X.shape[0]
    totals, sizes, overall = group_totals(X, groups, count)
    mean = overall / rows
    if by_median:
        centres = xp.stack([_column_medians(take_rows(X, members)) for members in _members(groups)])
    else:
        centres = totals / sizes[:, None]
    spread = xp.sqrt(scatter(X, groups, centres, sizes) / max(rows - count, 1))
    # The mean of equal values may be off in its last bit, which is no spread.
    spread = xp.where(spread > 2.0**-50 * xp.max(xp.abs(centres), axis=0), spread, 0.0)
    unit = xp.sqrt(1 / sizes - 1 / rows)[:, None] * (spread + _median(spread))
    gaps = centres - mean
    gaps = xp.where(xp.abs(gaps) > 2.0**-48 * xp.abs(mean), gaps, 0.0)
    if threshold:
        gaps = xp.sign(gaps) * maximum(xp.abs(gaps) - threshold * unit, 0.0)
        centres = mean + gaps
    # A column without spread is not shrunk: any gap in it separates the groups perfectly.
    endless = xp.where(gaps > 0, xp.inf, xp.where(gaps < 0, -xp.inf, gaps))
    deviations = xp.where(unit > 0, gaps / xp.where(unit > 0, unit, 1.0), endless)
    return Centroids(centres, spread, deviations)


def split_classes(
    X: Matrix, classes: Array, most: int, generator: np.random.RandomState
) -> tuple[Array, np.ndarray]:
    """Each row's lump and each lump's class, when k-means cuts each class into up to ``most``."""
    lumps = np.empty(X.shape[0], np.int64)
    owners: list[int] = []
    for owner, members in enumerate(_members(classes)):
        lloyd, k = Lloyd(take_rows(X, members), None, tolerance=1e-4), min(most, members.shape[0])
        starts = kmeans_plusplus(lloyd.X, lloyd.weights, k, generator, silent)
        clustering = lloyd.run(starts, max_iter=300, report=silent, stage="")
        used, labels = np.unique(to_host(clustering.labels), return_inverse=True)
        lumps[to_host(members)] = labels + len(owners)
        owners += [owner] * len(used)
    return device_of(X).put(lumps), np.array(owners, np.int64)


def standardised_scores(
    X: Matrix, centres: Array, spread: Array, owners: np.ndarray, by_squares: bool
) -> Array:
    """Each row's squared distance to each class's nearest centre, in units of ``spread``."""
    device = device_of(X)
    xp, unit = device.xp, device.xp.where(spread > 0, spread, 1.0)
    centres, host_unit = centres / unit, to_host(unit)
    to = precise_rows_to(X, centres)
    firsts, sizes = np.unique(owners, return_index=True, return_counts=True)[1:]
    choices = [device.put(firsts + np.minimum(lump, sizes - 1)) for lump in range(sizes.max())]

    def scores(tile: slice) -> Array:
        rows = X[tile, :]
        if isinstance(rows, Csr):
            rows = rows.with_values(rows.host.data / host_unit[rows.host.indices])
        else:
            rows = widen(rows) / unit
        every = to.all_scores(rows) if by_squares else _manhattan_distances(rows, centres) ** 2
        return xp.min(xp.stack([xp.take(every, columns, axis=1) for columns in choices]), axis=0)

    return fill_rows(device, scores, score_tiles(X, centres.shape[0]), (len(sizes),), xp.float64)


def _manhattan_distances(rows: Matrix, centres: Array) -> Array:
    """The canonical distance of each of a block's rows to every centre."""
    device, k = device_of(rows), centres.shape[0]
    pairs = device.arange(rows.shape[0] * k)
    others = Csr.from_dense(centres) if isinstance(rows, Csr) else centres
    distances = pair_scores(rows, others, pairs // k, pairs % k, folds.absolutes)
    return device.xp.reshape(distances, (-1, k))
