"""One epoch of UMAP's descent: each vertex gathers its own forces, so nothing is raced for.

Two points at squared distance ``s`` in the map are similar to the degree ``1 / (1 + a·sᵇ)``. An
edge pulls a vertex up the gradient of the logarithm of that, and a few *negative samples* push it
up the gradient of the logarithm of one minus that. A vertex sees its own moves at once, and those
of the others in the next epoch.
"""

from typing import NamedTuple

import numpy as np

from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Value,
    exp2,
    formula,
    gather,
    like,
    load,
    log2,
    maximum,
    minimum,
    spread,
    store,
    team_items,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.random import hashed
from gpuclassic._ops.segments import Segments, indices_of, running

#: The rate of a slot that acts in every epoch.
ALWAYS = 1 << 16


class Bundles(NamedTuple):
    """The edges of ``PACK`` vertices side by side, so that those vertices advance in step.

    Bundle ``p`` has the slots from ``starts[p]``. A slot has one edge for each of its vertices, and
    acts in ``rates[slot]`` of every ``ALWAYS`` epochs. An edge that is not there has no strength.
    """

    starts: Array
    rates: Array
    others: Array  # int32, slots by PACK
    strengths: Array  # float32, slots by PACK


class Forces(NamedTuple):
    a: float
    b: float
    repulsion: float
    draws: int  # negative samples for each edge that acts


@formula
def _acts(rate: Value, rank: Value, epoch: Value) -> Value:
    """Evenly spaced epochs, which begin at a different one for each slot of a bundle."""
    return (epoch * rate + rank * 40503) & (ALWAYS - 1) < rate


@formula
def _drawn(key: Value, draw: Value, count: Value) -> Value:
    """One of ``range(count)``. All are uint64."""
    return (hashed(key, draw) >> like(32, key)) * count >> like(32, key)


@formula
def _growth(square: Value, a: Value, b: Value) -> Value:
    """``a·sᵇ``"""
    return a * exp2(minimum(b * log2(square), like(60, square)))


@formula
def _attraction(square: Value, a: Value, b: Value) -> Value:
    growth = _growth(square, a, b)
    return like(-2, square) * b * growth / (square + square * growth)


@formula
def _repulsion(square: Value, a: Value, b: Value, gain: Value) -> Value:
    return gain / ((like(0.001, square) + square) * (like(1, square) + _growth(square, a, b)))


@formula
def _clipped(move: Value) -> Value:
    return minimum(maximum(move, like(-4, move)), like(4, move))


#: Every squared distance starts from this, so that coincident points feel no force, and not NaN.
_TOUCHING = 1e-12


@op
def moved_by_forces(
    positions: Array,
    fixed: Array | None,
    count: int,
    bundles: Bundles,
    forces: Forces,
    epoch: int,
    step: float,
    seed: int,
) -> Array:
    """The float32 ``positions``, a row for each dimension, after one epoch.

    Edges and negative samples lead to the first ``count`` columns of ``fixed``, and every vertex
    draws the same samples, so that its fate does not depend on its company. With no ``fixed``, they
    lead to the positions themselves, and a bundle draws ``PACK`` consecutive samples. The columns
    from ``count`` on must then repeat the first ones, for a pack further, and are left unset.
    """
    device, dimensions = device_of(positions), positions.shape[0]
    xp, slots = device.xp, Segments(bundles.starts, bundles.rates.shape[0], 0)
    anchors, width = positions if fixed is None else fixed, slots.count * PACK
    ranks = device.arange(slots.total) - bundles.starts[slots.owners]
    is_acting = _acts(bundles.rates, ranks, epoch)
    acting, turns = indices_of(is_acting), running(is_acting)[bundles.starts]
    firsts, lasts = turns[:-1], turns[1:]
    own = xp.reshape(device.arange(width), (-1, 1, PACK))
    draws = xp.astype(device.arange(forces.draws), xp.uint64)[:, None]
    a, b, gain = forces.a, forces.b, 2 * forces.b * forces.repulsion
    moved = xp.reshape(positions[:, :width], (dimensions, -1, 1, PACK))

    def differences(columns: Array) -> tuple[Array, Array]:
        others = xp.take(anchors, xp.reshape(columns, (-1,)), axis=1)
        gaps = moved - xp.reshape(others, (dimensions, *columns.shape))
        return gaps, _TOUCHING + xp.sum(gaps * gaps, axis=0)

    for turn in range(int(xp.max(lasts - firsts))):
        is_due = firsts + turn < lasts
        slot = acting[xp.where(is_due, firsts + turn, 0)]
        gaps, squares = differences(xp.take(bundles.others, slot, axis=0)[:, None, :])
        moves = _clipped(_attraction(squares, a, b) * gaps)
        counter = xp.astype(slot if fixed is None else ranks[slot], xp.uint64)[:, None, None]
        keys = hashed(device.full(1, seed, xp.uint64), counter)
        drawn = xp.astype(_drawn(keys, draws, count - (fixed is None)), xp.int64)
        gaps, squares = differences((own + 1 + drawn) % count if fixed is None else drawn)
        moves += xp.sum(_clipped(_repulsion(squares, a, b, gain) * gaps), axis=2, keepdims=True)
        strengths = xp.where(is_due[:, None], xp.take(bundles.strengths, slot, axis=0), 0.0)
        moved = moved + step * strengths[:, None, :] * moves
    return device.put(
        xp.concat([xp.reshape(moved, (dimensions, -1)), positions[:, width:]], axis=1)
    )


@formula
def _sample(anchors: Array, c: int, at: int, *, is_fixed: bool) -> Value:
    return spread(anchors[c, at]) if is_fixed else load(anchors, c, at)


@kernel()
def _move_by_forces(
    moved: Array,
    moves: Array,
    positions: Array,
    anchors: Array,
    count: int,
    starts: Array,
    rates: Array,
    others: Array,
    strengths: Array,
    a: Value,
    b: Value,
    gain: Value,
    draws: int,
    epoch: int,
    step: Value,
    seed: Value,
    *,
    is_fixed: bool,
) -> None:
    dimensions = positions.shape[0]
    choices = like(count if is_fixed else count - 1, seed)
    for bundle in team_items():
        own = bundle * PACK
        for c in range(dimensions):
            store(moved, c, own, load(positions, c, own))
        for slot in range(starts[bundle], starts[bundle + 1]):
            rank = slot - starts[bundle]
            if _acts(rates[slot], rank, epoch):
                columns = load(others, slot, 0)
                squares = spread(like(_TOUCHING, a))
                for c in range(dimensions):
                    gaps = load(moved, c, own) - gather(anchors, c, columns)
                    store(moves, c, own, gaps)
                    squares = squares + gaps * gaps
                pull = _attraction(squares, a, b)
                for c in range(dimensions):
                    store(moves, c, own, _clipped(pull * load(moves, c, own)))
                key = hashed(seed, like(rank if is_fixed else slot, seed))
                for draw in range(draws):
                    at = like(_drawn(key, like(draw, seed), choices), count)
                    if not is_fixed:
                        at += own + 1  # never the bundle itself
                        at -= count * int(at >= count)
                    squares = spread(like(_TOUCHING, a))
                    for c in range(dimensions):
                        gaps = load(moved, c, own) - _sample(anchors, c, at, is_fixed=is_fixed)
                        squares = squares + gaps * gaps
                    push = _repulsion(squares, a, b, gain)
                    for c in range(dimensions):
                        gaps = load(moved, c, own) - _sample(anchors, c, at, is_fixed=is_fixed)
                        store(moves, c, own, load(moves, c, own) + _clipped(push * gaps))
                stride = step * load(strengths, slot, 0)
                for c in range(dimensions):
                    store(moved, c, own, load(moved, c, own) + stride * load(moves, c, own))


@moved_by_forces.fast
def _moved_by_forces_fast(
    positions: Array,
    fixed: Array | None,
    count: int,
    bundles: Bundles,
    forces: Forces,
    epoch: int,
    step: float,
    seed: int,
) -> Array:
    xp = device_of(positions).xp
    moved, moves = xp.empty_like(positions), xp.empty_like(positions)
    _move_by_forces.launch(
        bundles.starts.shape[0] - 1,
        *(moved, moves, positions, positions if fixed is None else fixed, count, *bundles),
        *map(np.float32, (forces.a, forces.b, 2 * forces.b * forces.repulsion)),
        *(forces.draws, epoch, np.float32(step), np.uint64(seed)),
        cost=bundles.others.size * (1 + forces.draws) * (positions.shape[0] + 2),
        is_fixed=fixed is not None,
    )
    return moved
