"""The dual problem for the kernel ΦΦᵀ, by Newton's method on an augmented Lagrangian.

SMO slows down without limit as a problem's condition worsens, as with columns in large units or a
large C. Newton's method does not depend on the units. A *level* minimises over the plane (w, b)

    ½|w|² + Σ h(y − Φw − b),    where h′(r) = β = clip(β₀ + σr)

is the hinge with its corner rounded. The next level has this β as its β₀, and a sharper corner.
Only the rows on the corner, the *band*, enter the Hessian.
"""

from typing import NamedTuple

from gpuclassic._algorithms.svm.optimality import Box
from gpuclassic._backend import threads
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.segments import indices_of

_SHARPENING = 4.0
_MOST_STEPS, _MOST_LEVELS, _MOST_TRIALS = 2000, 60, 60
# Steps this small that so often fail to shrink are only rounding error.
_ROUNDING, _MOST_IDLE_STEPS = 1e-4, 20
_MOST_SHORT_STEPS = 5  # in a level, before its Hessian takes the whole band
_ROUGH_LEVELS = 3  # whose bands are so wide that a sample gives the Hessian


class Plane(NamedTuple):
    betas: Array
    normal: Array
    intercept: float
    steps: int
    is_optimal: bool


def _clipped(values: Array, box: Box) -> Array:
    xp = namespace(values)
    return xp.minimum(xp.maximum(values, box.lows), box.highs)


def _direction(
    features: Array, band: Array, rates: Array, pull: Array, excess: Array, most_rows: int
) -> tuple[Array, Array]:
    """Newton's step for w and b, where minus the gradient is ``pull`` and ``excess``."""
    device, width = device_of(features), features.shape[1]
    xp = device.xp
    if band.shape[0] == 0:
        return pull, excess / xp.max(rates)
    stride = -(-band.shape[0] // most_rows)
    rows, rates = xp.take(features, band[::stride], axis=0), rates[band[::stride]] * stride
    # About the band's own mean, b drops out of the equations.
    mean = rates @ rows / xp.sum(rates)
    rows -= mean
    rows *= xp.sqrt(rates)[:, None]
    hessian = rows.T @ rows
    units = xp.sqrt(xp.linalg.diagonal(hessian) + 1)
    ridge = xp.eye(width, dtype=xp.float64, device=device.handle) * (units**-2 + 1e-14)
    scaled = xp.linalg.solve(
        hessian / units / units[:, None] + ridge, ((pull - excess * mean) / units)[:, None]
    )
    step = scaled[:, 0] / units
    return step, excess / xp.sum(rates) - mean @ step


def _best_length(
    raw: Array, rates: Array, box: Box, change: Array, along: Array, square: Array
) -> float:
    """Where the slope along a step is zero. It rises, and is linear in pieces."""
    xp, speeds = namespace(raw), rates * change
    length, short, long = 1.0, 0.0, float("inf")
    first = float(along - change @ _clipped(raw, box))
    for _ in range(_MOST_TRIALS if first < 0 else 0):
        trial = raw - length * speeds
        slope = along + length * square - change @ _clipped(trial, box)
        bend = square + (change * speeds) @ widen(box.is_free(trial))
        slope, bend = to_host(xp.stack([slope, bend])).tolist()
        if abs(slope) <= -1e-3 * first:
            return length
        short, long = (length, long) if slope < 0 else (short, length)
        length -= slope / (bend or 1e-300)
        if not short < length < min(long, 1e3 * (short or 1)):
            length = min((short + long) / 2, 1e3 * (short or 1)) if short else long / 8
    return short


def solve_plane(
    features: Array, targets: Array, box: Box, tol: float, most_steps: int | None
) -> Plane:
    """``features`` are float64 and centred, ``targets`` stand for y, and the box holds zero."""
    device, (count, width) = device_of(features), features.shape
    xp, most_steps = device.xp, min(most_steps or _MOST_STEPS, _MOST_STEPS)
    spread = float(xp.mean(xp.vecdot(features, features)))
    rates = xp.minimum(box.highs - box.lows, 1e3 / (spread or 1))
    normal, intercept = device.zeros(width, xp.float64), 0.0
    betas, combined, residuals, steps = xp.zeros_like(targets), xp.zeros_like(normal), targets, 0
    for level in range(_MOST_LEVELS):
        anchors, is_rough, precision = betas, level < _ROUGH_LEVELS, 0.03 * _SHARPENING**-level
        most_rows = max(4 * width, 8 * count // width) if is_rough else count
        is_settled = is_exact = is_shifted = False
        size, idle_steps, short_steps = float("inf"), 0, 0
        while True:
            threads.checkpoint()
            raw = anchors + rates * (residuals - intercept)
            betas, before = _clipped(raw, box), betas
            if 4 * (moved := indices_of(betas != before)).shape[0] < count:
                combined = combined + (betas - before)[moved] @ xp.take(features, moved, axis=0)
            else:
                combined = betas @ features
            top, bottom = box.ends(betas, residuals)
            is_close = float(top - bottom) <= tol
            if is_exact or steps >= most_steps or (is_settled and not is_close):
                break
            pull, band = combined - normal, indices_of(box.is_free(raw))
            # Without a band, nothing gives b's step a scale beside w's, so b first moves alone.
            if is_shifted := band.shape[0] == 0 and not is_shifted:
                shift = xp.sum(betas) / xp.sum(rates)
                length = _best_length(raw, rates, box, xp.ones_like(raw) * shift, 0.0, 0.0)
                intercept += length * float(shift)
                continue
            step, shift = _direction(features, band, rates, pull, xp.sum(betas), most_rows)
            change = features @ step
            length = _best_length(raw, rates, box, change + shift, normal @ step, step @ step)
            short_steps += length < 0.1
            if short_steps > _MOST_SHORT_STEPS:
                most_rows = count  # the sample misses the few rows that use some column
            normal, intercept = normal + length * step, intercept + length * float(shift)
            residuals, steps = residuals - length * change, steps + 1
            size, last_size = float(xp.max(xp.abs(change + shift))), size
            is_settled = size < precision or (is_rough and size < 10 * precision)
            is_exact = size < 1e-6 * min(tol, precision) or size * length < 1e-13
            idle_steps += last_size <= size < _ROUNDING
            is_exact |= idle_steps > _MOST_IDLE_STEPS
        if is_close or steps >= most_steps:
            break
        rates = rates * _SHARPENING
    return Plane(
        betas, normal, float(box.intercepts(betas, residuals)), steps, is_close and is_exact
    )
