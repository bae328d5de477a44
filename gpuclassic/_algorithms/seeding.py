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


def _gain(masses: Array) -> Array:
    """A factor that turns masses into integers, whose sums are the same on every device."""
    largest = namespace(masses).max(masses)
    return 2.0 ** (62 - masses.shape[0].bit_length()) / (largest + 1e-280)  # all may be zero


def _draw(counts: Array, fractions: np.ndarray) -> Array:
    """The rows found at the given fractions of the total of integer masses."""
    device = device_of(counts)
    xp = device.xp
    running = xp.cumulative_sum(counts)
    total = running[-1]
    targets = xp.astype(device.put(fractions) * widen(total), xp.int64)
    return xp.searchsorted(running, xp.minimum(targets, total - 1), side="right")


def _draw_by_mass(masses: Array, fractions: np.ndarray) -> Array:
    xp = namespace(masses)
    return _draw(xp.astype(masses * _gain(masses), xp.int64), fractions)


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
    first_total = None
    while len(chosen) < steps:
        masses = weights * closest
        gain = _gain(masses)
        counts = xp.astype(masses * gain, xp.int64)
        if is_sample:
            total = float(widen(xp.sum(counts)) / gain)
            first_total = first_total or total
            if total < _OUT_OF_DATE * first_total:
                break
        candidates = _draw(counts, generator.uniform(size=trials))
        options = _closer(pool, candidates, closest)
        totals = xp.sum(xp.astype(options * weights * gain, xp.int64), axis=1)
        best = xp.argmin(totals, keepdims=True)
        chosen.append(xp.take(candidates, best))
        closest = xp.take(options, best, axis=0)[0, :]
        advance(len(chosen))
    return xp.concat(chosen)


def kmeans_plusplus(
    X: Matrix, weights: Array, k: int, generator: np.random.RandomState, report: Report
) -> Array:
    device, count = device_of(X), X.shape[0]
    xp, trials = device.xp, 2 + int(math.log(k))
    size = max(_LEAST_POOL, _POOL_PER_CENTRE * k)
    centres = [dense(take_rows(X, _draw_by_mass(weights, generator.uniform(size=1))))]
    closest, found = device.full(count, xp.inf, xp.float64), 1
    while found < k:
        closest = xp.minimum(closest, nearest_scores(X, centres[-1]))
        pool = (X, weights, closest)
        if count > 1.5 * size:
            rows = _draw_by_mass(weights * closest, (np.arange(size) + generator.uniform()) / size)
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
