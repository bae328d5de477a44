"""Rows moved to a frame in which a matrix product bounds their distances.

``|x|² - 2x·y + |y|²`` has a rounding error proportional to ``|x|² + |y|²``, so rows are centred
first, and scaled by a power of two so that float32 holds them whatever their units.
"""

import math
from typing import Any, NamedTuple

from gpuclassic._backend.devices import device_of, namespace
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Value,
    across,
    formula,
    lane,
    like,
    load,
    load_rest,
    maximum,
    minimum,
    multiply_add,
    pack_sum,
    spread,
    store,
    team_items,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op

#: Coordinates are clipped here, so that no square overflows. Clipping only shortens distances.
FAR = 2.0**40
_FEW = 6  # columns that are quicker one by one than as a pack


class Frame(NamedTuple):
    """Lifted rows are ``(x - centre) * scale``, of type ``dtype``.

    A squared distance made from two lifted rows and their product is within
    ``relative * (|x|² + |y|²) + floor`` of the scaled canonical score. The product and the lengths
    each lose at most half an epsilon a column. The floor covers underflow, and subnormal inputs
    that a GPU reads as zero.
    """

    centre: Array
    scale: float
    dtype: Any
    relative: float
    floor: float

    @classmethod
    def around(cls, sample: Array, dtype: Any, rows_dtype: Any = None) -> "Frame":
        """A frame in which nearly all of ``sample`` lies within 1/2 of the origin.

        Medians and a quantile keep a few outliers from squeezing all other rows together.
        """
        xp, (count, columns) = namespace(sample), sample.shape
        working = xp.result_type(rows_dtype or sample.dtype, dtype)
        centre = xp.astype(typical_row(sample), working)
        centre = xp.where(xp.isfinite(centre), centre, 0.0)  # float64 centres for float32 rows
        gaps = widen(sample) - centre
        lengths = xp.sort(xp.vecdot(gaps, gaps), stable=False)
        radius = math.sqrt(float(lengths[count - 1 - count // 256])) or 1.0
        reach = 100 if working == xp.float32 else 500
        scale = 2.0 ** -min(max(math.frexp(radius)[1] + 1, -reach), reach)

        epsilon, tiny = float(xp.finfo(dtype).eps), float(xp.finfo(dtype).smallest_normal)
        flushed = float(xp.finfo(working).smallest_normal) * scale
        floor = 16 * columns * (tiny + flushed * flushed / epsilon)
        return cls(centre, scale, dtype, 1.5 * (columns + 16) * epsilon, floor)


def typical_row(X: Array) -> Array:
    """The medians of the columns in a few evenly spaced rows."""
    few = X[:: -(-X.shape[0] // 31), :]
    return namespace(X).sort(few, axis=0, stable=False)[few.shape[0] // 2, :]


class Lifted(NamedTuple):
    rows: Array
    lengths: Array  # squared


@formula
def _lifted(x: Value, centre: Value, scale: Value) -> Value:
    moved = (x - centre) * scale
    return minimum(maximum(moved, like(-FAR, moved)), like(FAR, moved))


@op
def lift(X: Array, rows: Array, frame: Frame) -> Lifted:
    """The lifted ``X[rows]`` and their squared lengths, to within the frame's error."""
    xp = namespace(X)
    working = xp.result_type(X.dtype, frame.centre.dtype)
    taken = xp.astype(xp.take(X, rows, axis=0), working, copy=False)
    lifted = xp.astype(_lifted(taken, frame.centre, frame.scale), frame.dtype, copy=False)
    return Lifted(lifted, xp.sum(lifted * lifted, axis=1))


@kernel()
def _lift(X: Array, rows: Array, centre: Array, scale: Value, out: Array, lengths: Array) -> None:
    columns = X.shape[1]
    packed = columns & -PACK
    for i in team_items():
        row = rows[i]
        zero = like(0, lengths[i])
        totals = spread(zero)
        for c in range(0, packed, PACK):
            pack = like(_lifted(like(load(X, row, c), scale), load(centre, 0, c), scale), zero)
            store(out, i, c, pack)
            totals = multiply_add(pack, pack, totals)
        for c in across(packed, columns):
            out[i, c] = like(_lifted(like(X[row, c], scale), centre[0, c], scale), zero)
        total = zero
        if columns < _FEW:
            for c in range(columns):
                value = like(_lifted(like(X[row, c], scale), centre[0, c], scale), zero)
                total = multiply_add(value, value, total)
        else:
            if packed < columns:
                x, origin = like(load_rest(X, row, packed), scale), load_rest(centre, 0, packed)
                pack = like(_lifted(x, origin, scale), zero)
                totals = multiply_add(pack, pack, totals)
            total = pack_sum(totals)
        if lane() == 0:
            lengths[i] = total


@lift.fast
def _lift_fast(X: Array, rows: Array, frame: Frame) -> Lifted:
    device, count = device_of(X), rows.shape[0]
    working = device.xp.result_type(X.dtype, frame.centre.dtype)
    centre = frame.centre.astype(working, copy=False)[None, :]
    lifted = Lifted(
        device.empty((count, X.shape[1]), frame.dtype), device.empty(count, frame.dtype)
    )
    _lift.launch(count, X, rows, centre, working.type(frame.scale), *lifted, cost=lifted.rows.size)
    return lifted
