"""Greedy k-means++: draw a few rows in proportion to their squared distance from the centres so
far, and keep the one that lowers the total most.

On large data a step looks only at a *pool* of rows, itself drawn in proportion to those squared
distances and weighted to undo that. Unlike a plain sample, the pool holds every far cluster that
k-means++ would be likely to find, however small. It is drawn afresh from all the rows whenever the
total has fallen enough for it to be out of date.
"""

import math
from collections.abc import Iterator

import numpy as np

from gpuclassic._algorithms.centre_distances import SparseRowsTo, nearest_scores
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import Report
from gpuclassic._backend.sparse import Csr, Matrix, dense, take_rows
from gpuclassic._ops.pairs import closer_scores

_LEAST_POOL = 4096
_POOL_PER_CENTRE = 16
_OUT_OF_DATE = 1 / 3


def _gain(masses: Array) -> Array:
    """A factor that turns masses into integers, whose sums are the same on every device."""
    largest = namespace(masses).max(masses)
    return 2.0 ** (62 - masses.shape[0].bit_length()) / (largest + 1e-280)  # all may be zero


def _draw(counts: Array, fractions: Array) -> Array:
    """The rows found at the given fractions of the total of integer masses."""
    xp = namespace(counts)
    running = xp.cumulative_sum(counts)
    total = running[-1]
    targets = xp.astype(fractions * widen(total), xp.int64)
    return xp.searchsorted(running, xp.minimum(targets, total - 1), side="right")


def _draw_by_mass(masses: Array, fractions: np.ndarray) -> Array:
    xp = namespace(masses)
    return _draw(xp.astype(masses * _gain(masses), xp.int64), device_of(masses).put(fractions))


def _closer(pool: Matrix, trials: Array, closest: Array) -> Array:
    """What each row's closest score would be with each trial row as a further centre."""
    if not isinstance(pool, Csr):
        return closer_scores(pool, trials, closest)
    scores = SparseRowsTo(dense(take_rows(pool, trials))).all_scores(pool)
    return namespace(pool).minimum(scores.T, closest)


def _greedy_steps(
    pool: Matrix, weights: Array, closest: Array, fractions: Array, is_sample: bool
) -> Iterator[Array]:
    """Choose a row of the pool for each row of ``fractions``, which draws that step's trials.

    A pool that is a sample stops early, once it is out of date.
    """
    xp, first_total = namespace(pool), None
    for step in range(fractions.shape[0]):
        masses = weights * closest
        gain = _gain(masses)
        counts = xp.astype(masses * gain, xp.int64)
        if is_sample:
            total = float(widen(xp.sum(counts)) / gain)
            first_total = first_total or total
            if total < _OUT_OF_DATE * first_total:
                return
        trials = _draw(counts, fractions[step, :])
        options = _closer(pool, trials, closest)
        totals = xp.sum(xp.astype(options * weights * gain, xp.int64), axis=1)
        best = xp.argmin(totals, keepdims=True)
        closest = xp.take(options, best, axis=0)[0, :]
        yield xp.take(trials, best)


def kmeans_plusplus(
    X: Matrix, weights: Array, k: int, generator: np.random.RandomState, report: Report
) -> Array:
    device, count = device_of(X), X.shape[0]
    xp, size = device.xp, max(_LEAST_POOL, _POOL_PER_CENTRE * k)
    centres = [dense(take_rows(X, _draw_by_mass(weights, generator.uniform(size=1))))]
    fractions = device.put(generator.uniform(size=(k - 1, 2 + int(math.log(k)))))
    closest, found = device.full(count, xp.inf, xp.float64), 1
    while found < k:
        closest = xp.minimum(closest, nearest_scores(X, centres[-1]))
        pool, pool_weights, pool_closest = X, weights, closest
        if count > 1.5 * size:
            rows = _draw_by_mass(weights * closest, (np.arange(size) + generator.uniform()) / size)
            pool, pool_closest = take_rows(X, rows), xp.take(closest, rows)
            pool_weights = 1 / xp.where(pool_closest > 0, pool_closest, 1.0)
        chosen, waiting = [], fractions[found - 1 :, :]
        for row in _greedy_steps(pool, pool_weights, pool_closest, waiting, pool is not X):
            chosen.append(row)
            found += 1
            report("choosing starts", found, k)
        centres.append(dense(take_rows(pool, xp.concat(chosen))))
    return xp.concat(centres)


def random_rows(X: Matrix, weights: Array, k: int, generator: np.random.RandomState) -> Array:
    """``k`` different rows, drawn in proportion to their weights."""
    host = to_host(weights)
    rows = generator.choice(
        X.shape[0], size=k, replace=bool(np.count_nonzero(host) < k), p=host / host.sum()
    )
    return dense(take_rows(X, device_of(X).put(rows.astype(np.int64))))
