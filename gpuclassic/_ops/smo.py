"""Sequential minimal optimisation of many small dual problems at once.

Each maximises ``Σ yβ − ½ βᵀKβ`` with ``Σ β`` fixed and each β within its bounds. A row's *residual*
is ``y − Kβ``. A step moves weight from one β to another: to the highest residual that may rise,
from the partner that gains the most (Fan, Chen and Lin, 2005).

Rows compete by integer keys, a rounded merit above their place, because compilers turn the maximum
of integers into SIMD code.
"""

from typing import NamedTuple

from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    Array,
    Value,
    across,
    as_integer,
    barrier,
    formula,
    lane,
    maximum,
    minimum,
    multiply,
    rint,
    team_argmin,
    team_items,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op

_PLACE_BITS = 16
#: The most rows of a problem.
MOST_ROWS = 1 << _PLACE_BITS
_STEPS = 2.0**26  # of merit, in the last gap or in the gain of the lowest residual
_MOST_MERIT = 2.0**44
_NOBODY = -(1 << 62)


class Subproblems(NamedTuple):
    """Each array has a row for each problem. Padding has both its bounds at zero."""

    kernel: Array
    diagonal: Array
    residuals: Array
    lows: Array
    highs: Array


class Stopping(NamedTuple):
    """By problem. The *gap* is the highest residual that may rise less the lowest that may fall."""

    middles: Array  # of the gap at the start
    gaps: Array  # at the start, above zero
    tolerances: Array
    most_steps: Array


@formula
def _key(merit: Value, place: Value) -> Value:
    bound = multiply(merit, 0.0) + _MOST_MERIT
    return as_integer(rint(maximum(minimum(merit, bound), -bound))) << _PLACE_BITS | place


@formula
def _curvature(own: Value, other: Value, shared: Value) -> Value:
    """Rounding, or a kernel that is not positive definite, can leave a pair without any."""
    least = multiply(maximum(own + other, -own - other), 1e-15) + 1e-200
    return maximum(own + other - (shared + shared), least)


@formula
def _gain(gap: Value, curvature: Value) -> Value:
    return multiply(gap, gap) / curvature


@op
def smo(betas: Array, problems: Subproblems, stopping: Stopping) -> tuple[Array, Array, Array]:
    """The new betas and residuals, and each problem's number of steps."""
    device, (matrix, diagonal, residuals, lows, highs) = device_of(betas), problems
    xp, (middles, gaps, tolerances, most_steps) = device.xp, (a[:, None] for a in stopping)
    each, places = device.arange(betas.shape[0])[:, None], device.arange(betas.shape[1])
    steps, is_busy = xp.zeros_like(each), most_steps > 0

    def best(merits: Array, allowed: Array) -> tuple[Array, Array]:
        keys = xp.max(xp.where(allowed, _key(merits, places), _NOBODY), axis=1, keepdims=True)
        return keys & MOST_ROWS - 1, keys > _NOBODY

    while True:
        merits = (residuals - middles) * (_STEPS / gaps)
        (i, has_top), (m, has_bottom) = best(merits, betas < highs), best(-merits, betas > lows)
        top, gap = residuals[each, i], residuals[each, i] - residuals[each, m]
        is_busy &= has_top & has_bottom & (gap > tolerances) & (steps < most_steps)
        if not xp.any(is_busy):
            return betas, residuals, steps[:, 0]
        middles, gaps, first = top, xp.where(is_busy, gap, 1.0), widen(matrix[each, i, places])
        curvatures = _curvature(diagonal[each, i], diagonal, first)
        merits = _gain(top - residuals, curvatures) * (_STEPS / _gain(gaps, curvatures[each, m]))
        j, _ = best(xp.where(is_busy, merits, 0.0), (betas > lows) & (residuals < top))
        rise, fall = highs[each, i] - betas[each, i], betas[each, j] - lows[each, j]
        step = minimum((top - residuals[each, j]) / curvatures[each, j], minimum(rise, fall))
        step = xp.where(is_busy, step, 0.0)
        betas = xp.where(
            is_busy & (places == i), xp.where(step == rise, highs, betas + step), betas
        )
        betas = xp.where(is_busy & (places == j), xp.where(step == fall, lows, betas - step), betas)
        residuals = residuals - step * (first - widen(matrix[each, j, places]))
        steps += xp.astype(is_busy, xp.int64)


@kernel(lanes=384)
def _smo(
    betas: Array,
    residuals: Array,
    steps: Array,
    matrix: Array,
    diagonal: Array,
    lows: Array,
    highs: Array,
    middles: Array,
    gaps: Array,
    tolerances: Array,
    most_steps: Array,
) -> None:
    size = betas.shape[1]
    for p in team_items():
        top, gap, step, i, j = middles[p], gaps[p], 0.0, 0, 0
        for done in range(most_steps[p] + 1):
            highest, lowest, scale = _NOBODY, _NOBODY, _STEPS / gap
            for at in across(0, size):
                change = widen(matrix[p, i, at]) - widen(matrix[p, j, at])
                residual = residuals[p, at] - multiply(step, change)
                residuals[p, at], merit = residual, multiply(residual - top, scale)
                highest = max(highest, where(betas[p, at] < highs[p, at], _key(merit, at), _NOBODY))
                lowest = max(lowest, where(betas[p, at] > lows[p, at], _key(-merit, at), _NOBODY))
            highest, lowest = -team_argmin(0.0, -highest)[1], -team_argmin(0.0, -lowest)[1]
            barrier()
            i, m = highest & MOST_ROWS - 1, lowest & MOST_ROWS - 1
            top, gap, own = residuals[p, i], residuals[p, i] - residuals[p, m], diagonal[p, i]
            if min(highest, lowest) == _NOBODY or not gap > tolerances[p] or done == most_steps[p]:
                if lane() == 0:
                    steps[p] = done
                break
            scale = _STEPS / _gain(gap, _curvature(own, diagonal[p, m], widen(matrix[p, i, m])))
            partner = _NOBODY
            for at in across(0, size):
                curvature = _curvature(own, diagonal[p, at], widen(matrix[p, i, at]))
                merit = multiply(_gain(top - residuals[p, at], curvature), scale)
                may_fall = (betas[p, at] > lows[p, at]) & (residuals[p, at] < top)
                partner = max(partner, where(may_fall, _key(merit, at), _NOBODY))
            j = -team_argmin(0.0, -partner)[1] & MOST_ROWS - 1
            rise, fall = highs[p, i] - betas[p, i], betas[p, j] - lows[p, j]
            curvature = _curvature(own, diagonal[p, j], widen(matrix[p, i, j]))
            step = minimum((top - residuals[p, j]) / curvature, minimum(rise, fall))
            barrier()  # every lane has read what is about to change
            if lane() == 0:
                betas[p, i] = where(step == rise, highs[p, i], betas[p, i] + step)
                betas[p, j] = where(step == fall, lows[p, j], betas[p, j] - step)
            barrier()


@smo.fast
def _smo_fast(
    betas: Array, problems: Subproblems, stopping: Stopping
) -> tuple[Array, Array, Array]:
    device, (matrix, diagonal, residuals, lows, highs) = device_of(betas), problems
    found = betas.copy(), residuals.copy(), device.empty(betas.shape[0], device.xp.int64)
    given = map(device.put, (matrix, diagonal, lows, highs, *stopping))
    _smo.launch(betas.shape[0], *found, *given, cost=matrix.size)
    return found
