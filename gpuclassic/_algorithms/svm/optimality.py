"""The dual problem of one pair of classes, and when it is solved.

It is to maximise ``Σ yβ − ½ βᵀKβ`` with ``Σ β = 0``, where β is yα: from 0 to C for the first
class, and from −C to 0 for the second. A row's *residual* is ``y − Kβ``. At the optimum, no β that
may rise has a higher residual than one that may fall, and the intercept lies between them.
"""

from typing import NamedTuple

from gpuclassic._backend.devices import Array, namespace
from gpuclassic._backend.kernels.language import widen


class Box(NamedTuple):
    """The bounds of the betas, in the last axis. Padding has both at zero."""

    lows: Array
    highs: Array

    def ends(self, betas: Array, residuals: Array) -> tuple[Array, Array]:
        """The highest residual that may rise and the lowest that may fall: libsvm stops when the
        first is within ``tol`` of the second. If one does not exist, it is the other, or else 0."""
        xp = namespace(betas)
        top = xp.max(xp.where(betas < self.highs, residuals, -xp.inf), axis=-1)
        bottom = xp.min(xp.where(betas > self.lows, residuals, xp.inf), axis=-1)
        top = xp.where(top != -xp.inf, top, xp.where(bottom != xp.inf, bottom, 0.0))
        return top, xp.where(bottom != xp.inf, bottom, top)

    def is_free(self, betas: Array) -> Array:
        return (self.lows < betas) & (betas < self.highs)

    def intercepts(self, betas: Array, residuals: Array) -> Array:
        """The mean residual of the free support vectors, or without any, the middle of the ends."""
        xp, free = namespace(betas), widen(self.is_free(betas))
        (top, bottom), count = self.ends(betas, residuals), xp.sum(free, axis=-1)
        means = xp.sum(free * residuals, axis=-1) / xp.maximum(count, 1.0)
        return xp.where(count > 0, means, (top + bottom) / 2)
