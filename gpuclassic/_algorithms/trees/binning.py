"""Cut each column's ranks into bins. They only guide the search, and never change its result."""

import numpy as np

from gpuclassic._backend.devices import Array, device_of
from gpuclassic._ops.segments import Segments, running
from gpuclassic._ops.trees.histograms import BINS, Bins


def _quantiles() -> np.ndarray:
    """Where bins begin. They narrow towards both ends, where a few rows move a gain the most."""
    half = (np.sqrt(1 + 32 * np.arange(BINS // 2) / BINS) - 1) ** 2 / 32 * (16 / (17**0.5 - 1) ** 2)
    return np.concatenate([half, [0.5], 1 - half[:0:-1]])


_QUANTILES = _quantiles()


def bin_edges(ranks: Array, order: Array, has_gaps: Array) -> Array:
    """For each row of ranks: the first rank of every bin, and then the number of ranks."""
    device, (count, length) = device_of(ranks), ranks.shape
    xp, places = device.xp, np.append((_QUANTILES * length).astype(np.int64), length - 1)
    each = device.arange(count)[:, None]
    edges = xp.astype(ranks[each, xp.take(order, device.put(places), axis=1)], xp.int64)
    ends = edges[:, -1:] + 1
    # A value that fills several bins takes the middle one, and has it to itself.
    flat = xp.reshape(edges + each * length, (-1,))
    twice_middle = xp.searchsorted(flat, flat) + xp.searchsorted(flat, flat, side="right") - 1
    edges += xp.reshape(
        xp.astype(2 * device.arange(flat.shape[0]) > twice_middle, xp.int64), edges.shape
    )
    gaps = ends - xp.astype(has_gaps[:, None], xp.int64)
    return xp.concat([xp.minimum(edges[:, : BINS - 1], gaps), gaps, ends], axis=1)


def binned(ranks: Array, edges: Array) -> Bins:
    """The bins of some rows of ranks, in the same layout."""
    device = device_of(ranks)
    xp, firsts = device.xp, running(edges[:, -1])
    starts = xp.concat([xp.reshape(edges[:, :-1] + firsts[:-1][:, None], (-1,)), firsts[-1:]])
    owners = Segments(starts, int(firsts[-1]), ranks.shape[1]).owners
    of_ranks = xp.astype(xp.astype(owners, xp.uint8) ^ BINS // 2, xp.int8)
    table = xp.take(of_ranks, xp.reshape(ranks + firsts[:-1][:, None], (-1,)))
    singles = [edges[:, step::step] - edges[:, :-1:step] <= 1 for step in (8, 8, 4, 2, 1)]
    return Bins(xp.reshape(table, ranks.shape), xp.astype(xp.concat(singles, axis=1), xp.int8))
