"""Centroids of groups of rows, and their shrinkage towards the overall mean.

Shrinkage follows Tibshirani, Hastie, Narasimhan and Chu. With ``s`` the pooled standard deviation
of a column, a group's deviation is ``(centroid - mean) / (m (s + median(s)))``, where
``m² = 1/n_group - 1/n``. Soft-thresholding it moves the centroid.
"""

from dataclasses import dataclass

import numpy as np

from gpuclassic._algorithms.centre_distances import assignment_blocks, precise_rows_to, score_tiles
from gpuclassic._algorithms.kmeans import Lloyd
from gpuclassic._algorithms.metrics import pair_scores
from gpuclassic._algorithms.seeding import kmeans_plusplus
from gpuclassic._backend.blocks import fill_rows, fixed_blocks, sum_blocks
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import maximum, widen
from gpuclassic._backend.progress import silent
from gpuclassic._backend.sparse import Csr, Matrix, dense, take_rows
from gpuclassic._ops import folds
from gpuclassic._ops.sums import FixedPoint, group_sums


@dataclass(frozen=True)
class Centroids:
    centres: Array
    spread: Array  # the pooled standard deviation of each column
    deviations: Array


def group_totals(X: Matrix, groups: Array, count: int) -> tuple[Array, Array]:
    """The float64 sum of each group's rows, and their number."""
    device, form = device_of(X), FixedPoint.holding(X, None)

    def sums(block: slice) -> Array:
        size = block.stop - block.start
        ones, nowhere = (
            device.full(size, 1.0, device.xp.float64),
            device.full(size, -1, groups.dtype),
        )
        return group_sums(X[block, :], ones, groups[block], nowhere, count, form)

    return form.totals(sum_blocks(device, sums, assignment_blocks(X, 1)))


def scatter(X: Matrix, groups: Array, centres: Array, sizes: Array) -> Array:
    """Each column's sum of squared differences from the centres of the rows' groups."""
    device, count = device_of(X), centres.shape[0]
    xp = device.xp
    if isinstance(X, Csr):
        gaps = to_host(widen(X.data) - centres[xp.take(groups, X.rows), X.columns])
        at_stored = group_totals(X.with_values(gaps * gaps), groups, count)[0]
        stored = group_totals(X.with_values(np.ones(X.size, np.float32)), groups, count)[0]
        return xp.sum(at_stored + (sizes[:, None] - stored) * centres * centres, axis=0)

    def squares(block: slice) -> Array:
        gaps = xp.take(centres, groups[block], axis=0)
        gaps -= X[block, :]
        gaps *= gaps
        return device.full(gaps.shape[0], 1.0, xp.float64) @ gaps

    size = max(device.fixed_block_bytes // (16 * X.shape[1]), 1)
    return sum_blocks(device, squares, fixed_blocks(X.shape[0], size))


def _median(rows: Array) -> Array:
    ordered, count = namespace(rows).sort(rows, axis=0, stable=False), rows.shape[0]
    return (widen(ordered[(count - 1) // 2, ...]) + widen(ordered[count // 2, ...])) / 2


def _members(groups: Array) -> list[Array]:
    """The row numbers of each group."""
    order = namespace(groups).argsort(groups, stable=True)
    edges = np.concatenate([[0], np.bincount(to_host(groups)).cumsum()]).tolist()
    return [order[start:stop] for start, stop in zip(edges, edges[1:], strict=False)]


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
    X: Matrix, groups: Array, count: int, by_median: bool, threshold: float | None
) -> Centroids:
    xp, rows = namespace(X), X.shape[0]
    totals, sizes = group_totals(X, groups, count)
    mean = xp.sum(totals, axis=0) / rows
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
    return Centroids(
        centres, spread, xp.where(unit > 0, gaps / xp.where(unit > 0, unit, 1.0), endless)
    )


def split_classes(
    X: Matrix, classes: Array, most: int, generator: np.random.RandomState
) -> tuple[Array, np.ndarray]:
    """Split each class into at most ``most`` lumps by k-means: each row's lump, each lump's class."""
    device = device_of(X)
    lumps, owners = np.empty(X.shape[0], np.int64), []
    for owner, members in enumerate(_members(classes)):
        lloyd = Lloyd(take_rows(X, members), None, tolerance=1e-4)
        starts = kmeans_plusplus(
            lloyd.X, lloyd.weights, min(most, members.shape[0]), generator, silent
        )
        used, labels = np.unique(
            to_host(lloyd.run(starts, 300, silent, "").labels), return_inverse=True
        )
        lumps[to_host(members)] = labels + len(owners)
        owners += [owner] * len(used)
    return device.put(lumps), np.array(owners, np.int64)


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
        every = to.all_scores(rows) if by_squares else manhattan_distances(rows, centres) ** 2
        return xp.min(xp.stack([xp.take(every, columns, axis=1) for columns in choices]), axis=0)

    return fill_rows(device, scores, score_tiles(X, centres.shape[0]), (len(sizes),), xp.float64)


def manhattan_distances(rows: Matrix, centres: Array) -> Array:
    """The canonical distance of each of a block's rows to every centre."""
    device, k = device_of(rows), centres.shape[0]
    pairs = device.arange(rows.shape[0] * k)
    others = Csr.from_dense(centres) if isinstance(rows, Csr) else centres
    return device.xp.reshape(
        pair_scores(rows, others, pairs // k, pairs % k, folds.absolutes), (-1, k)
    )
