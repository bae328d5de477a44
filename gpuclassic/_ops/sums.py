"""Sums that do not depend on the device, the threads or the order of the rows.

Group sums are fixed-point numbers of several int64 *limbs*: as many as it takes to hold the
largest value and every digit of the smallest. Integers add exactly, so summaries merge in any
order, and a row can be taken out of a sum without leaving a trace.
"""

import math
from typing import NamedTuple

from gpuclassic._backend.blocks import map_blocks, sum_blocks, tiles
from gpuclassic._backend.devices import device_of, namespace, to_host
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Value,
    absolute,
    across,
    as_integer,
    atomic_add,
    formula,
    lane,
    like,
    load,
    load_rest,
    maximum,
    minimum,
    multiply,
    pack_max,
    rint,
    spread,
    team_items,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.sparse import Csr, Matrix, stored

_INFINITY = float("inf")
_RUN = 4096  # the values of one work item
_FINEST = -600  # the exponent of the last digit kept; squares of such values are zero anyway


def ordered_sum(values: Array) -> Array:
    """The float64 sum of a vector, by halving. The library's own order differs by device."""
    device = device_of(values)
    size = 1 << max(values.shape[0] - 1, 0).bit_length()
    padding = device.zeros(size - values.shape[0], device.xp.float64)
    values = device.xp.concat([widen(values), padding])
    while size := size // 2:
        values = values[:size] + values[size:]
    return values[0]


@op
def magnitudes(values: Array) -> tuple[float, float]:
    """A vector's largest magnitude, and its smallest that is not zero (or else infinity)."""
    device = device_of(values)
    xp = device.xp

    def extremes(tile: slice) -> Array:
        sizes = xp.abs(values[tile])
        return xp.stack([xp.max(sizes), -xp.min(xp.where(sizes > 0, sizes, xp.inf))])

    found = to_host(xp.stack(map_blocks(device, extremes, tiles(device, values.shape[0], 24))))
    return float(found[:, 0].max()), -float(found[:, 1].max())


@kernel()
def _magnitudes(values: Array, found: Array) -> None:
    count = values.shape[1]
    for run in team_items():
        most = spread(like(0, values[0, 0]))
        least = spread(like(_INFINITY, most))
        for at in range(run * _RUN, min(run * _RUN + _RUN, count), PACK):
            sizes = absolute(
                load(values, 0, at) if at + PACK <= count else load_rest(values, 0, at)
            )
            most = maximum(most, sizes)
            least = minimum(least, where(sizes > like(0, most), sizes, least))
        highest, lowest = pack_max(most), pack_max(like(0, most) - least)
        if lane() == 0:
            found[run, 0] = highest
            found[run, 1] = lowest


@magnitudes.fast
def _magnitudes_fast(values: Array) -> tuple[float, float]:
    device, count = device_of(values), values.shape[0]
    found = device.empty((-(-count // _RUN), 2), values.dtype)
    _magnitudes.launch(found.shape[0], values[None, :], found, cost=count / 2)
    most, least = to_host(found.max(axis=0)).tolist()
    return most, -least


def _exponents(values: Array) -> tuple[int, int]:
    """Powers of two above the largest magnitude, and not above the smallest that is not zero."""
    most, least = magnitudes(values) if values.shape[0] else (0.0, 0.0)
    return (math.frexp(most)[1], math.frexp(least)[1] - 1) if most else (0, 0)


class FixedPoint(NamedTuple):
    """A number is ``Σ limb[i] / radix**i / gain``. Weights are summed as ``weight * unit``."""

    gain: float
    radix: float
    limbs: int
    unit: float

    @classmethod
    def holding(cls, X: Matrix, weights: Array | None, terms: int = 0) -> "FixedPoint":
        """A format for any sum of the weighted rows, or of so many ``terms``. Weights are <= 1."""
        xp = namespace(X)
        top, bottom = _exponents(stored(X))
        bottom -= 24 if X.dtype == xp.float32 else 53
        if weights is not None:
            bottom = min(bottom, top - 53) + _exponents(weights)[1]
        top, bits = max(top, _FINEST) + 1, min(62 - max(X.shape[0], terms).bit_length(), 50)
        limbs = -(-(top - max(bottom, _FINEST)) // bits)
        return cls(2.0 ** (bits - top), 2.0**bits, limbs, 2.0 ** (top - 2))

    def totals(self, sums: Array) -> tuple[Array, Array]:
        """The groups' float64 sums of rows, and of weights."""
        worth = 1 / self.gain
        total = widen(sums[0, ...]) * worth
        for limb in range(1, self.limbs):
            worth /= self.radix
            total += widen(sums[limb, ...]) * worth
        return total[:, :-1], total[:, -1] / self.unit


@formula
def _limb(value: Value, gain: float, radix: float, inverse: float) -> Value:
    """What rounding ``value * gain`` adds to rounding it ``radix`` times more coarsely.

    Every factor but the value is a power of two, so nothing else is rounded.
    """
    scaled = value * gain
    return as_integer(rint(scaled) - rint(scaled * inverse) * radix)


def _sum_by_key(values: Array, keys: Array, count: int, form: FixedPoint) -> Array:
    """The limbs of the sums of the rows of ``values`` that have each key in ``range(count)``."""
    device = device_of(values)
    xp = device.xp
    order = xp.argsort(keys)
    edges = xp.searchsorted(xp.take(keys, order), device.arange(count + 1))
    values, gain, limbs = xp.take(values, order, axis=0), form.gain, []
    for _ in range(form.limbs):
        limb = _limb(values, gain, form.radix, 1 / form.radix)
        gain *= form.radix
        running = xp.take(xp.cumulative_sum(limb, axis=0, include_initial=True), edges, axis=0)
        limbs.append(running[1:, :] - running[:-1, :])
    return xp.stack(limbs)


@op
def group_sums(
    X: Matrix, weights: Array, joined: Array, left: Array, groups: int, form: FixedPoint
) -> Array:
    """The change to each group's sum when row ``i`` leaves group ``left[i]`` for ``joined[i]``.

    -1 is no group. The result is (limbs, groups, columns + 1): the last column is the weight.
    """
    device = device_of(X)
    xp, columns = device.xp, X.shape[1]

    def change(values: Array, joined: Array, left: Array, count: int) -> Array:
        return _sum_by_key(values, joined, count, form) - _sum_by_key(values, left, count, form)

    def dense_change(tile: slice) -> Array:
        moved = xp.nonzero(joined[tile] != left[tile])[0] + tile.start
        values = widen(xp.take(X, moved, axis=0)) * xp.take(weights, moved)[:, None]
        return change(values, xp.take(joined, moved), xp.take(left, moved), groups)

    if isinstance(X, Csr):
        into, out_of = (xp.take(side, X.rows) * columns + X.columns for side in (joined, left))
        values = (widen(X.data) * xp.take(weights, X.rows))[:, None]
        sums = xp.reshape(change(values, into, out_of, groups * columns), (-1, groups, columns))
    else:
        sums = sum_blocks(device, dense_change, tiles(device, X.shape[0], 8 * columns))
    return xp.concat([sums, change(weights[:, None] * form.unit, joined, left, groups)], axis=2)


@kernel()
def _group_sums(
    sums: Array,
    X: Array,
    columns: Array,
    starts: Array,
    weights: Array,
    joined: Array,
    left: Array,
    width: int,
    plane: int,
    gain: float,
    radix: float,
    unit: float,
    *,
    is_sparse: bool,
) -> None:
    """``X`` is the stored values, of which a dense row has ``width - 1``."""
    inverse = 1 / radix
    for i in team_items():
        if joined[i] == left[i]:
            continue
        for side in range(2):
            group = left[i] if side else joined[i]
            weight = -weights[i] if side else weights[i]
            start, stop = i * (width - 1), (i + 1) * (width - 1)
            if is_sparse:
                start, stop = starts[i], starts[i + 1]
            cell, limb_gain = group * width, gain
            while group >= 0 and cell < sums.shape[0]:
                for at in across(start, stop):
                    c = at - start
                    if is_sparse:
                        c = columns[at]
                    value = multiply(widen(X[at]), weight)
                    atomic_add(sums, cell + c, _limb(value, limb_gain, radix, inverse))
                if lane() == 0:
                    share = _limb(weight * unit, limb_gain, radix, inverse)
                    atomic_add(sums, cell + width - 1, share)
                cell, limb_gain = cell + plane, limb_gain * radix


@group_sums.fast
def _group_sums_fast(
    X: Matrix, weights: Array, joined: Array, left: Array, groups: int, form: FixedPoint
) -> Array:
    device, width = device_of(X), X.shape[1] + 1
    sums = device.zeros(form.limbs * groups * width, device.xp.int64)
    pattern = (X.indices, X.starts) if isinstance(X, Csr) else (joined, joined)
    _group_sums.launch(
        X.shape[0],
        *(sums, stored(X), *pattern, weights, joined, left, width, groups * width),
        *(form.gain, form.radix, form.unit),
        is_sparse=isinstance(X, Csr),
    )
    return sums.reshape(form.limbs, groups, width)
