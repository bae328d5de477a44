"""The fuzzy graph: how strongly each row belongs with each of its neighbours.

Row i reaches its neighbour j with strength ``exp(-max(d_ij - ρ_i, 0) / σ_i)``. ρ is the distance to
the nearest neighbour, and σ makes the row's strengths add up to ``log2(n_neighbors)``.
"""

import math
from typing import NamedTuple

from gpuclassic._algorithms.neighbors import Neighbours
from gpuclassic._algorithms.umap.graph import Graph, combined
from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.kernels.language import maximum, minimum
from gpuclassic._ops.segments import Segments, first_best

_LEAST_SIGMA = 1e-3  # of a row's mean distance
_NEWTON_STEPS = 12


class Memberships(NamedTuple):
    strengths: Array
    rhos: Array
    sigmas: Array


def _rhos(distances: Array, local_connectivity: float) -> Array:
    """The distance to the neighbour of that rank, which may be a fraction. Copies do not count."""
    device, (count, k) = device_of(distances), distances.shape
    xp, (whole, fraction) = device.xp, divmod(min(local_connectivity, k), 1)
    ladder = xp.concat([device.zeros((count, 1), xp.float64), distances], axis=1)
    rank = xp.count_nonzero(distances == 0, axis=1)[:, None] + int(whole)
    below, above = (xp.take_along_axis(ladder, minimum(rank + n, k), axis=1) for n in (0, 1))
    return below + fraction * (above - below)


def _memberships(distances: Array, local_connectivity: float) -> Memberships:
    total = math.log2(distances.shape[1] + 1)
    xp, rhos = namespace(distances), _rhos(distances, local_connectivity)
    unit = xp.mean(distances, axis=1, keepdims=True)
    unit = xp.where(unit > 0, unit, 1.0)
    gaps = device_of(distances).put((maximum(distances - rhos, 0.0) / unit).T)
    # The logarithm of the sum is convex in 1/σ, so Newton's method rises to it without overshoot.
    rate = xp.zeros_like(gaps[0, :])
    for _ in range(_NEWTON_STEPS):
        terms = xp.exp(gaps * -rate)
        sums, slopes = xp.sum(terms, axis=0), xp.sum(terms * gaps, axis=0)
        step = xp.log(sums / total) * sums / (slopes + 1e-100)
        rate = minimum(maximum(rate + step, _LEAST_SIGMA), 1 / _LEAST_SIGMA)
    return Memberships(xp.exp(gaps * -rate).T, rhos[:, 0], unit[:, 0] / rate)


def memberships(distances: Array, local_connectivity: float) -> Memberships:
    """The strengths for each row's ascending ``distances`` to others."""
    device = device_of(distances)
    parts = map_blocks(
        device,
        lambda tile: _memberships(distances[tile, :], local_connectivity),
        tiles(device, distances.shape[0], 48 * distances.shape[1]),
    )
    return Memberships(*(device.xp.concat(part) for part in zip(*parts, strict=True)))


def _symmetric(graph: Graph, mix: float) -> Graph:
    """The fuzzy union ``a + b - ab`` of both directions, mixed with the intersection ``ab``."""
    return combined(graph, None, lambda a, b: mix * (a + b - a * b) + (1 - mix) * (a * b))


def fuzzy_graph(
    neighbours: Neighbours, local_connectivity: float, mix: float
) -> tuple[Graph, Array, Array]:
    """The graph, with each row's ρ and σ."""
    strengths, rhos, sigmas = memberships(neighbours.distances, local_connectivity)
    starts = Segments.even(strengths, *strengths.shape).starts
    flat = (namespace(part).reshape(part, (-1,)) for part in (neighbours.indices, strengths))
    return _symmetric(Graph(starts, *flat), mix), rhos, sigmas


def lowest_twins(neighbours: Neighbours) -> Array:
    """The first row at no distance from each row, which is usually the row itself."""
    device, nearest = device_of(neighbours.indices), neighbours.indices[:, 0]
    each = device.arange(nearest.shape[0])
    return device.xp.where(neighbours.distances[:, 0] == 0, minimum(nearest, each), each)


def _reconnected(graph: Graph) -> Graph:
    """Give each vertex an edge of full strength again, however weak its edges have become."""
    if graph.size == 0:
        return graph
    xp, rows = graph.held_by.xp, Segments.of_equals(graph.rows)
    strongest = graph.data[first_best(graph.data, xp.zeros_like(graph.columns), rows)]
    scaled = graph.data / xp.where(strongest > 0, strongest, 1.0)[rows.owners]
    return _symmetric(graph.with_data(scaled), 1.0)


def with_classes(graph: Graph, classes: Array, weight: float) -> Graph:
    """Weaken the edges between classes, and less so those of rows whose class is -1, unknown."""
    xp, own, other = namespace(classes), classes[graph.rows], classes[graph.columns]
    apart = xp.astype(own != other, xp.float64) * (2.5 / max(1 - weight, 1e-12))
    apart = xp.where((own < 0) | (other < 0), 1.0, apart)
    return _reconnected(graph.with_data(graph.data * xp.exp(-apart)))


def _target_graph(graph: Graph, near: Neighbours, values: Array) -> Graph:
    """Where more rows share a value than ``near`` can list, its choice among them is arbitrary.

    Those that ``graph`` joins are chosen instead.
    """
    xp, target = graph.held_by.xp, fuzzy_graph(near, 1.0, 1.0)[0]
    if not xp.any(is_crowded := near.distances[:, -1] == 0):
        return target

    def is_tie(edges: Graph) -> Array:
        return is_crowded[edges.rows] & (values[edges.rows] == values[edges.columns])

    ties, rest = graph.with_data(xp.astype(is_tie(graph), xp.float64)), target.only(~is_tie(target))
    return combined(ties, rest, maximum) if rest.size else ties.only(ties.data > 0)


def with_target(graph: Graph, near: Neighbours, values: Array, weight: float) -> Graph:
    """The weighted intersection with the graph of a numeric target, whose neighbours are ``near``.

    ``values`` are equal where the target is. An edge that only one graph has is taken to be very
    weak in the other.
    """
    if graph.size == 0 or (target := _target_graph(graph, near, values)).size == 0:
        return graph
    xp, heavier = graph.held_by.xp, max(weight, 1 - weight)
    least = max(float(xp.min(graph.data)) / 2, 1e-8)
    least_of_target = min(max(float(xp.min(target.data)) / 2, 1e-8), 1e-4)

    def intersection(a: Array, b: Array) -> Array:
        a, b = maximum(a, least), maximum(b, least_of_target)
        return a ** ((1 - weight) / heavier) * b ** (weight / heavier)

    return _reconnected(combined(graph, target, intersection))
