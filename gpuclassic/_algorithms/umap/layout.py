"""The layout: stochastic descent on the cross-entropy between the graph and the map."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
import scipy.optimize

from gpuclassic._algorithms.neighbors import Neighbours
from gpuclassic._algorithms.umap.graph import Graph
from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import PACK, maximum, minimum
from gpuclassic._backend.progress import Report
from gpuclassic._backend.random import hashed
from gpuclassic._ops.forces import ALWAYS, Bundles, Forces, moved_by_forces
from gpuclassic._ops.segments import Segments

_KEY_BITS = 63
_MOST_MOMENTUM = 0.85
_PACE = 1.7  # the first step with its momentum, as a multiple of the learning rate
_PLAIN_PACE = 0.6  # and the most without it


class Descent(NamedTuple):
    forces: Forces
    epochs: int
    learning_rate: float
    seed: int
    #: The length in which the descent works, so that its steps suit a curve of any width.
    unit: float

    def schedule(self, momentum: float = 0) -> list[tuple[Forces, int, float, int]]:
        """The forces, number, step and seed of each epoch. The steps shrink to nothing."""
        epochs = self.epochs
        first = min(_PACE * (1 - momentum), _PLAIN_PACE) * float(self.learning_rate)
        seeds = hashed(np.full(1, self.seed, np.uint64), np.arange(epochs, dtype=np.uint64))
        forces = self.forces._replace(a=self.forces.a * self.unit ** (2 * self.forces.b))
        return [(forces, n, first * (1 - n / epochs) ** 2, int(seeds[n])) for n in range(epochs)]


@functools.lru_cache
def curve_through(min_dist: float, spread: float) -> tuple[float, float]:
    """The ``a`` and ``b`` with which ``1 / (1 + a·d²ᵇ)`` best fits a level, then falling, curve."""
    lengths = np.linspace(0, 3, 300)  # in units of the spread, in which the fit is well posed
    wanted = np.exp(-np.maximum(lengths - min_dist / spread, 0))
    (a, b), _ = scipy.optimize.curve_fit(
        lambda d, a, b: 1 / (1 + a * d ** (2 * b)), lengths, wanted
    )
    return float(a / spread ** (2 * b)), float(b)


def _padded(values: Array, length: int) -> Array:
    device = device_of(values)
    zeros = device.zeros((length - values.shape[0], *values.shape[1:]), values.dtype)
    return device.xp.concat([values, zeros])


def _bundled(graph: Graph) -> tuple[Array, Bundles]:
    """An order of the vertices, and their edges in it. An edge acts in proportion to its weight.

    Vertices of like total weight share a bundle, and edges of like rank a slot. The slot acts as
    often as its strongest edge should, and the others are weakened to make up for that.
    """
    device, count, edges = graph.held_by, graph.count, graph.segments
    xp, width = device.xp, -(-count // PACK) * PACK
    levels = xp.astype(xp.round(graph.data * (ALWAYS / xp.max(graph.data))), xp.int64)
    order = xp.argsort(-edges.sums(levels), stable=True)
    places = xp.argsort(order, stable=False)
    bits = count.bit_length()
    # Sorted, these are each vertex's edges with the strongest first. Past 8 million vertices there
    # are too few bits to number them all, so they are sorted in runs.
    run = 1 << min(_KEY_BITS - 17 - bits, bits)
    keys = ((graph.rows & run - 1) << 17 | ALWAYS - levels) << bits | places[graph.columns]
    for first, last in itertools.pairwise([*to_host(graph.starts[::run]).tolist(), graph.size]):
        keys[first:last] = xp.sort(keys[first:last], stable=False)
    firsts, sizes = (
        xp.reshape(_padded(part[order], width), (-1, PACK)) for part in (edges.begins, edges.sizes)
    )
    slots = Segments.sized(xp.max(sizes, axis=1))
    owners, ranks = slots.owners, slots.counted_from(xp.zeros_like(slots.begins))[:, None]
    shape = (slots.total, PACK)
    rates = device.empty(slots.total, xp.int64)
    others, strengths = device.empty(shape, xp.int32), device.empty(shape, xp.float32)

    def fill(tile: slice) -> None:
        is_there = ranks[tile, :] < xp.take(sizes, owners[tile], axis=0)
        at = xp.where(is_there, xp.take(firsts, owners[tile], axis=0) + ranks[tile, :], 0)
        own = xp.reshape(keys[xp.reshape(at, (-1,))], at.shape)
        levels = xp.where(is_there, ALWAYS - (own >> bits & 2 * ALWAYS - 1), 0)
        rates[tile] = xp.max(levels, axis=1)
        most = xp.astype(maximum(rates[tile], 1), xp.float32)[:, None]
        strengths[tile, :] = xp.astype(levels, xp.float32) / most
        others[tile, :] = xp.astype(own & (1 << bits) - 1, xp.int32)

    map_blocks(device, fill, tiles(device, slots.total, 64 * PACK))
    return order, Bundles(slots.starts, rates, others, strengths)


def _momentum(count: int, epochs: int) -> float:
    """A vertex that joins its neighbours undoes the pushes that it has had, so large groups move
    apart too slowly without momentum. Small ones need none, and a short descent cannot settle it.
    """
    return min(max(1 - 30 / min(math.sqrt(count), epochs), 0.0), _MOST_MOMENTUM)


def laid_out(graph: Graph, start: Array, descent: Descent, report: Report) -> Array:
    """The float32 position of each vertex."""
    device, count = graph.held_by, graph.count
    xp, start = device.xp, device.xp.astype(start, device.xp.float32)
    if graph.size == 0 or descent.epochs == 0:
        return start * descent.unit
    order, bundles = _bundled(graph)
    wrapped = device.arange(count + PACK) % count
    positions, repeated = device.put(xp.take(start, order[wrapped], axis=0).T), wrapped[count:]
    ahead = positions  # Nesterov's: forces are taken where the momentum is about to lead
    momentum = _momentum(count, descent.epochs)
    for done, epoch in enumerate(descent.schedule(momentum), 1):
        moved = moved_by_forces(ahead, None, count, bundles, *epoch)
        moved[:, count:] = xp.take(moved, repeated, axis=1)
        positions, ahead = moved, moved + momentum * (moved - positions)
        report("layout", done, descent.epochs)
    return xp.take(positions.T, xp.argsort(order, stable=False), axis=0) * descent.unit


def placed(neighbours: Neighbours, strengths: Array, fixed: Array, descent: Descent) -> Array:
    """The positions of new rows among the ``fixed`` ones, which have a row for each dimension."""
    device, (count, k) = device_of(strengths), strengths.shape
    xp, width = device.xp, -(-count // PACK) * PACK

    def in_slots(values: Array, dtype: object) -> Array:
        bundled = xp.reshape(_padded(xp.astype(values, dtype), width), (-1, PACK, k))
        return device.put(xp.reshape(bundled.mT, (-1, PACK)))

    bundles = Bundles(
        Segments.even(fixed, width // PACK, k).starts,
        device.full(width // PACK * k, ALWAYS, xp.int64),
        in_slots(neighbours.indices, xp.int32),
        in_slots(strengths, xp.float32),
    )
    nearest = xp.take(fixed, _padded(neighbours.indices[:, 0], width), axis=1)
    positions, anchors = device.put(nearest / descent.unit), fixed
    if descent.unit != 1:
        anchors = fixed / descent.unit
    for epoch in descent.schedule():
        positions = moved_by_forces(positions, anchors, fixed.shape[1], bundles, *epoch)
    # A row that is much nearer to one training row than to any other stays beside that twin.
    first, second = neighbours.distances[:, 0], neighbours.distances[:, min(1, k - 1)]
    freedom = minimum(2 * first / xp.where(second > 0, second, 1.0), 1.0)
    moves = (positions * descent.unit - nearest)[:, :count] * xp.astype(
        freedom * freedom, xp.float32
    )
    return (nearest[:, :count] + moves).T
