"""Greedy k-means++: draw a few rows in proportion to their squared distance from the centres so
far, and keep the one that lowers the total most.

On large data a step looks only at a *pool* of rows, itself drawn in proportion to those squared
distances and weighted to undo that. Unlike a plain sample, the pool holds every far cluster that
k-means++ would be likely to find, however small. It is drawn afresh from all the rows whenever the
total has fallen enough for it to be out of date.
"""

import math
from collections.abc import Callable

import numpy as np

from gpuclassic._algorithms.centre_distances import nearest_scores
from gpuclassic._algorithms.metrics import pair_scores
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import Report
from gpuclassic._backend.sparse import Csr, Matrix, dense, take_rows
from gpuclassic._ops.pairs import closer_scores

_LEAST_POOL = 4096
_POOL_PER_CENTRE = 16
_OUT_OF_DATE = 1 / 3


def _as_counts(masses: Array, largest: Array) -> Array:
    """Masses as integers, whose sums are the same on every device."""
    xp = namespace(masses)
    top = 2.0 ** (62 - masses.shape[-1].bit_length())
    return xp.astype(masses / xp.where(largest > 0, largest, 1.0) * top, xp.int64)


def _draw(masses: Array, fractions: np.ndarray) -> Array:
    """The rows found at the given fractions of the total mass."""
    device = device_of(masses)
    xp = device.xp
    running = xp.cumulative_sum(_as_counts(masses, xp.max(masses)))
    targets = xp.astype(device.put(fractions) * widen(running[-1]), xp.int64)
    return xp.searchsorted(running, xp.minimum(targets, running[-1] - 1), side="right")


def _closer(pool: Matrix, trials: Array, closest: Array) -> Array:
    """What each row's closest score would be with each trial row as a further centre."""
    if not isinstance(pool, Csr):
        return closer_scores(pool, trials, closest)
    xp, count = namespace(pool), pool.shape[0]
    pairs = pool.held_by.arange(trials.shape[0] * count)
    scores = pair_scores(pool, pool, pairs % count, xp.take(trials, pairs // count))
    return xp.minimum(xp.reshape(scores, (-1, count)), closest)


def _greedy_steps(
    pool: Matrix,
    weights: Array,
    closest: Array,
    steps: int,
    trials: int,
    is_sample: bool,
    generator: np.random.RandomState,
    advance: Callable[[int], None],
) -> Array:
    """Choose up to ``steps`` rows of the pool; fewer if it is a sample and goes out of date."""
    xp = namespace(pool)
    chosen: list[Array] = []
    masses, enough = weights * closest, None
    while len(chosen) < steps:
        candidates = _draw(masses, generator.uniform(size=trials))
        options, largest = _closer(pool, candidates, closest), xp.max(masses)
        totals = xp.sum(_as_counts(options * weights, largest), axis=1)
        best = xp.argmin(totals, keepdims=True)
        chosen.append(xp.take(candidates, best))
        advance(len(chosen))
        if is_sample:
            if enough is None:
                enough = widen(xp.sum(_as_counts(masses, largest))) * largest * _OUT_OF_DATE
            if widen(xp.min(totals)) * largest < enough:
                break
        closest = xp.take(options, best, axis=0)[0, :]
        masses = weights * closest
    return xp.concat(chosen)


def kmeans_plusplus(
    X: Matrix, weights: Array, k: int, generator: np.random.RandomState, report: Report
) -> Array:
    device, count = device_of(X), X.shape[0]
    xp, trials = device.xp, 2 + int(math.log(k))
    size = max(_LEAST_POOL, _POOL_PER_CENTRE * k)
    centres = [dense(take_rows(X, _draw(weights, generator.uniform(size=1))))]
    closest, found = device.full(count, xp.inf, xp.float64), 1
    while found < k:
        closest = xp.minimum(closest, nearest_scores(X, centres[-1]))
        pool = (X, weights, closest)
        if count > 1.5 * size:
            rows = _draw(weights * closest, (np.arange(size) + generator.uniform()) / size)
            stale = xp.take(closest, rows)
            pool = (take_rows(X, rows), 1 / xp.where(stale > 0, stale, 1.0), stale)

        def advance(steps: int, before: int = found) -> None:
            report("choosing starts", before + steps, k)

        chosen = _greedy_steps(*pool, k - found, trials, pool[0] is not X, generator, advance)
        centres.append(dense(take_rows(pool[0], chosen)))
        found += chosen.shape[0]
    return xp.concat(centres)


def random_rows(X: Matrix, weights: Array, k: int, generator: np.random.RandomState) -> Array:
    """``k`` different rows, drawn in proportion to their weights."""
    host = to_host(weights)
    rows = generator.choice(
        X.shape[0], size=k, replace=bool(np.count_nonzero(host) < k), p=host / host.sum()
    )
    return dense(take_rows(X, device_of(X).put(rows.astype(np.int64))))
