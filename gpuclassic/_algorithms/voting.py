"""What the neighbours of a query say about it."""

from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.random import hashed


def inverse_distance_weights(distances: Array) -> Array:
    """``1 / distance``, except that a query's exact matches share all of its weight."""
    xp = namespace(distances)
    matched = distances[:, :1] == 0
    inverse = 1 / xp.where(matched, 1.0, distances)
    return xp.where(matched, xp.astype(distances == 0, xp.float64), inverse)


def winners(totals: Array, choices: Array, indices: Array, tie_break: str, seed: int) -> Array:
    """The class with the highest total. ``choices`` are the classes of ``indices``."""
    device = device_of(totals)
    xp = device.xp
    if tie_break == "first":
        return xp.argmax(totals, axis=1)
    is_tied = xp.take_along_axis(totals, choices, axis=1) == xp.max(totals, axis=1, keepdims=True)
    merit = xp.astype(is_tied, xp.int64)
    if tie_break == "random":
        # The key is the row's neighbours, which are the same in any batch and on any device.
        key = device.full((totals.shape[0], 1), seed, xp.uint64)
        for rank in range(indices.shape[1]):
            key = hashed(key, xp.astype(indices[:, rank : rank + 1], xp.uint64))
        merit *= xp.astype(hashed(key, xp.astype(choices, xp.uint64)) >> 2, xp.int64) + 1
    return xp.take_along_axis(choices, xp.argmax(merit, axis=1, keepdims=True), axis=1)[:, 0]
