"""What each node holds, in whole numbers."""

from typing import NamedTuple

from gpuclassic._backend.devices import device_of, namespace
from gpuclassic._backend.kernels.language import (
    Array,
    Formula,
    Value,
    across,
    atomic_add,
    formula,
    lane,
    lane_items,
    maximum,
    rint,
    team_argmin,
    team_items,
    team_sum,
    truncate,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.segments import Segments, order_by
from gpuclassic._ops.trees.impurity import power_below

_INFINITY = float("inf")


class Samples(NamedTuple):
    """The rows in a level's nodes, node after node. A row is there once for each tree."""

    rows: Array  # int32
    #: float64 above zero; or, once they are known to be the same in every node, int32 terms.
    weights: Array


@op
def node_extremes(nodes: Segments, samples: Samples, targets: Array) -> Array:
    """For each node: its largest weight, its largest target, and minus its smallest target."""
    xp, own = namespace(targets), widen(targets[samples.rows])
    columns = [
        values[order_by(nodes.owners, -values)[nodes.begins]]
        for values in (samples.weights, own, -own)
    ]
    return xp.stack(columns, axis=1)


@kernel()
def _node_extremes(found: Array, rows: Array, weights: Array, targets: Array, edges: Array) -> None:
    for piece in team_items():
        weight, high, low = -_INFINITY, -_INFINITY, -_INFINITY
        for at in across(edges[piece], edges[piece + 1]):
            target = widen(targets[rows[at]])
            weight = maximum(weight, weights[at])
            high, low = maximum(high, target), maximum(low, -target)
        weight = -team_argmin(-weight, 0)[0]
        high, low = -team_argmin(-high, 0)[0], -team_argmin(-low, 0)[0]
        if lane() == 0:
            found[piece, 0], found[piece, 1], found[piece, 2] = weight, high, low


@node_extremes.fast
def _node_extremes_fast(nodes: Segments, samples: Samples, targets: Array) -> Array:
    device, pieces = nodes.held_by, nodes.pieces
    found = device.empty((pieces.size, 3), device.xp.float64)
    _node_extremes.launch(pieces.size, found, *samples, targets, pieces.edges)
    return pieces.largest(found)


@formula
def _quanta(weight: Value, gain: Value) -> Value:
    """A row too light to register still counts, so that no side of a split weighs nothing."""
    scaled = rint(weight * gain)
    return maximum(scaled, scaled * 0.0 + 1.0)


@formula
def _amount(target: Value, quanta: Value, centre: Value, gain: Value) -> Value:
    return truncate(rint((target - centre) * gain * quanta))


@op
def quantise(
    nodes: Segments, samples: Samples, targets: Array, frames: Array, labelled: bool
) -> Array:
    """Each sample's two int64 *terms*: its weight, and its class or its weighted target.

    A node's row of ``frames`` is the gain of its weights, and the centre and gain of its targets.
    """
    xp, own = namespace(targets), targets[samples.rows]
    frames = xp.take(frames, nodes.owners, axis=0)
    quanta = _quanta(samples.weights, frames[:, 0])
    second = truncate(own) if labelled else _amount(own, quanta, frames[:, 1], frames[:, 2])
    return xp.stack([truncate(quanta), second], axis=1)


@kernel()
def _quantise(
    terms: Array,
    rows: Array,
    weights: Array,
    targets: Array,
    frames: Array,
    edges: Array,
    owners: Array,
    *,
    labelled: bool,
) -> None:
    for piece in team_items():
        node = owners[piece]
        weight_gain, centre, gain = frames[node, 0], frames[node, 1], frames[node, 2]
        for at in across(edges[piece], edges[piece + 1]):
            quanta = _quanta(weights[at], weight_gain)
            terms[at, 0] = truncate(quanta)
            if labelled:
                terms[at, 1] = targets[rows[at]]
            else:
                terms[at, 1] = _amount(targets[rows[at]], quanta, centre, gain)


@quantise.fast
def _quantise_fast(
    nodes: Segments, samples: Samples, targets: Array, frames: Array, labelled: bool
) -> Array:
    device, pieces = nodes.held_by, nodes.pieces
    terms = device.empty((nodes.total, 2), device.xp.int64)
    _quantise.launch(pieces.size, terms, *samples, targets, frames, *pieces[:2], labelled=labelled)
    return terms


@formula
def _squared(weight: Value, amount: Value) -> Value:
    return truncate(widen(amount) * widen(amount) / widen(weight))


@op
def term_totals(terms: Array, segments: Segments, classes: int) -> Array:
    """Each segment's weight in each class.

    With no classes: its weight, its weighted targets and their weighted squares.
    """
    device = device_of(terms)
    xp, weights, second = device.xp, terms[:, 0], terms[:, 1]
    if not classes:
        return segments.sums(xp.stack([weights, second, _squared(weights, second)], axis=1))
    cells = segments.owners * classes + second
    order = xp.argsort(cells)
    starts = xp.searchsorted(cells[order], device.arange(segments.count * classes + 1))
    sums = Segments(starts, segments.total, segments.longest).sums(weights[order])
    return xp.reshape(sums, (-1, classes))


@kernel()
def _class_totals(totals: Array, terms: Array, edges: Array, classes: int) -> None:
    for piece in team_items():
        for at in across(edges[piece], edges[piece + 1]):
            atomic_add(totals, piece * classes + terms[at, 1], terms[at, 0])


@kernel()
def _target_totals(totals: Array, terms: Array, edges: Array) -> None:
    for piece in team_items():
        weight, amount, squares = 0, 0, 0
        for at in across(edges[piece], edges[piece + 1]):
            weight += terms[at, 0]
            amount += terms[at, 1]
            squares += _squared(terms[at, 0], terms[at, 1])
        weight, amount, squares = team_sum(weight), team_sum(amount), team_sum(squares)
        if lane() == 0:
            totals[piece, 0], totals[piece, 1], totals[piece, 2] = weight, amount, squares


@term_totals.fast
def _term_totals_fast(terms: Array, segments: Segments, classes: int) -> Array:
    device, pieces = segments.held_by, segments.pieces
    totals = device.zeros((pieces.size, classes or 3), device.xp.int64)
    if classes:
        _class_totals.launch(pieces.size, totals.reshape(-1), terms, pieces.edges, classes)
    else:
        _target_totals.launch(pieces.size, totals, terms, pieces.edges)
    return device.put(pieces.sums(totals))


@formula
def scale_of(weight: Value) -> Value:
    return 1073741824.0 / power_below(widen(weight))  # 2³⁰


@op
def class_mixtures(totals: Array, table: Array, term: Formula) -> Array:
    """Four rows: each node's weight, the sum of its classes' terms, that sum if it were of one
    class, and its number of classes."""
    xp = namespace(totals)
    weight = xp.sum(totals, axis=1)
    scale = scale_of(weight)
    purity = xp.sum(term(totals, scale[:, None], table), axis=1)
    present = xp.sum(xp.astype(totals > 0, xp.int64), axis=1)
    return xp.stack([weight, purity, term(weight, scale, table), present])


@kernel(lanes=128)
def _class_mixtures(found: Array, totals: Array, table: Array, *, term: Formula) -> None:
    for node in lane_items():
        weight, purity, present = 0, 0, 0
        for c in range(totals.shape[1]):
            weight += totals[node, c]
        scale = scale_of(weight)
        for c in range(totals.shape[1]):
            if totals[node, c] > 0:
                purity += term(totals[node, c], scale, table)
                present += 1
        found[0, node], found[1, node] = weight, purity
        found[2, node], found[3, node] = term(weight, scale, table), present


@class_mixtures.fast
def _class_mixtures_fast(totals: Array, table: Array, term: Formula) -> Array:
    device = device_of(totals)
    found = device.empty((4, totals.shape[0]), device.xp.int64)
    _class_mixtures.launch(totals.shape[0], found, totals, table, term=term)
    return found
