"""Cut each column's ranks into bins. They only guide the search, and never change its result."""

import numpy as np

from gpuclassic._backend.devices import Array, device_of
from gpuclassic._ops.segments import Segments, running
from gpuclassic._ops.trees.ranks import BINS

# Bins narrow towards both ends, where a few rows move a gain the most.
_HALF = (np.sqrt(1 + 32 * np.arange(BINS // 2 + 1) / BINS) - 1) ** 2
_QUANTILES = np.concatenate([_HALF, 2 * _HALF[-1] - _HALF[-2::-1]]) / (2 * _HALF[-1])


def quantile_rows(order: Array) -> Array:
    """For each row of ``order``: its entries where bins should begin, and its last."""
    device, length = device_of(order), order.shape[1]
    places = np.minimum((_QUANTILES * length).astype(np.int64), length - 1)
    return device.xp.take(order, device.put(places), axis=1)


def bin_edges(ranks: Array, quantiles: Array, has_gaps: Array) -> Array:
    """For each row of ranks: the first rank of every bin, and then the number of ranks."""
    device, (count, length) = device_of(ranks), ranks.shape
    xp, each = device.xp, device.arange(count)[:, None]
    edges = xp.astype(ranks[each, quantiles], xp.int64)
    ends = edges[:, -1:] + 1
    # A value that fills several bins takes the middle one, and has it to itself.
    flat = xp.reshape(edges + each * length, (-1,))
    twice_middle = xp.searchsorted(flat, flat) + xp.searchsorted(flat, flat, side="right") - 1
    edges += xp.reshape(
        xp.astype(2 * device.arange(flat.shape[0]) > twice_middle, xp.int64), edges.shape
    )
    gaps = ends - xp.astype(has_gaps[:, None], xp.int64)
    return xp.concat([xp.minimum(edges[:, : BINS - 1], gaps), gaps, ends], axis=1)


def bins_of_ranks(edges: Array, length: int) -> tuple[Array, Array]:
    """The int8 bin of every rank, for one row of edges after another; and each row's first."""
    xp, firsts = device_of(edges).xp, running(edges[:, -1])
    starts = xp.concat([xp.reshape(edges[:, :-1] + firsts[:-1][:, None], (-1,)), firsts[-1:]])
    owners = Segments(starts, int(firsts[-1]), length).owners
    return xp.astype(xp.astype(owners, xp.uint8) ^ BINS // 2, xp.int8), firsts[:-1]


def singles(edges: Array) -> Array:
    """The rows of ``Bins.singles``. The first 32 places are not used."""
    xp = device_of(edges).xp
    found = [edges[:, step::step] - edges[:, :-1:step] <= 1 for step in (8, 8, 4, 2, 1)]
    return xp.astype(xp.concat(found, axis=1), xp.int8)
