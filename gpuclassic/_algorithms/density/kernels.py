"""The six kernels ``k(‖x‖)``, with their integrals and random draws under each norm."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from gpuclassic._backend.kernels.language import Formula
from gpuclassic._ops import folds, profiles
from gpuclassic._ops.profiles import Profile


class _Shape(NamedTuple):
    """``k(r)`` is ``height(1 - r**power)`` or, with no height, ``exp(-r**power / power)``."""

    power: int
    height: Formula | None
    #: The logarithm of its integral in ``d`` dimensions, over the volume of the unit ball.
    log_mass: Callable[[int], float]
    #: ``n`` draws from the density that is proportional to ``k(r) * r**(d - 1)``.
    radii: Callable[[RandomState, int, int], np.ndarray]


class _Norm(NamedTuple):
    p: float
    fold: Formula
    log_volume: Callable[[int], float]  # of the unit ball
    #: Draws whose density depends on their norm alone.
    isotropic: Callable[[RandomState, tuple[int, int]], np.ndarray]


def _cosine_log_mass(d: int) -> float:
    """``Σ (-1)ᵏ (π/2)²ᵏ⁺¹ d! / (d + 2k + 1)!``, whose terms shrink from the first."""
    total, term = 0.0, math.pi / 2 / (d + 1)
    for n in range(d + 2, d + 32, 2):
        total += term
        term *= -((math.pi / 2) ** 2) / (n * (n + 1))
    return math.log(total)


def _cosine_radii(generator: RandomState, d: int, n: int) -> np.ndarray:
    """By rejection from the linear kernel, which keeps at least 2/π of the draws."""
    radii, missing = np.empty(n), np.arange(n)
    while missing.size:
        radii[missing] = generator.beta(d, 2, missing.size)
        missing = missing[generator.uniform(size=missing.size) > np.sinc((1 - radii[missing]) / 2)]
    return radii


SHAPES = {
    "gaussian": _Shape(
        2,
        None,
        lambda d: d / 2 * math.log(2) + math.lgamma(d / 2 + 1),
        lambda g, d, n: np.sqrt(g.chisquare(d, n)),
    ),
    "tophat": _Shape(2, profiles.step, lambda d: 0.0, lambda g, d, n: g.beta(d, 1, n)),
    "epanechnikov": _Shape(
        2,
        profiles.same,
        lambda d: math.log(2 / (d + 2)),
        lambda g, d, n: np.sqrt(g.beta(d / 2, 2, n)),
    ),
    "exponential": _Shape(1, None, lambda d: math.lgamma(d + 1), lambda g, d, n: g.gamma(d, 1, n)),
    "linear": _Shape(1, profiles.same, lambda d: -math.log(d + 1), lambda g, d, n: g.beta(d, 2, n)),
    "cosine": _Shape(1, profiles.quarter_sine, _cosine_log_mass, _cosine_radii),
}

NORMS = {
    "euclidean": _Norm(
        2,
        folds.squares,
        lambda d: d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1),
        lambda g, shape: g.normal(size=shape),
    ),
    "manhattan": _Norm(
        1,
        folds.absolutes,
        lambda d: d * math.log(2) - math.lgamma(d + 1),
        lambda g, shape: g.laplace(size=shape),
    ),
    "chebyshev": _Norm(
        math.inf, folds.largest, lambda d: d * math.log(2), lambda g, shape: g.uniform(-1, 1, shape)
    ),
}

#: The bandwidths whose squares float64 holds with room to spare.
NARROWEST, WIDEST = 1e-120, 1e120


class Kernel(NamedTuple):
    """``k(‖x‖ / bandwidth)``, by the names in ``SHAPES`` and ``NORMS``."""

    shape: str
    norm: str
    bandwidth: float

    def profile(self, columns: int) -> Profile:
        power, height = SHAPES[self.shape][:2]
        fold = NORMS[self.norm].fold
        if columns == 1:  # every norm is the same, so no root need be taken
            fold = folds.squares if power == 2 else folds.absolutes
        if fold is folds.squares:
            convert = profiles.same if power == 2 else profiles.root
        else:
            convert = profiles.square if power == 2 else profiles.same
        reach = self.bandwidth * self.bandwidth if power == 2 else self.bandwidth
        if height is not None:  # every device must put a pair on the same side of the edge
            return Profile(fold, convert, height, reach)
        fold = folds.quick_squares if fold is folds.squares else fold
        return Profile(fold, convert, None, reach * power * math.log(2))

    def log_integral(self, columns: int) -> float:
        at_unit_width = NORMS[self.norm].log_volume(columns) + SHAPES[self.shape].log_mass(columns)
        return at_unit_width + columns * math.log(self.bandwidth)

    def draws(self, generator: RandomState, count: int, columns: int) -> np.ndarray:
        norm = NORMS[self.norm]
        points = norm.isotropic(generator, (count, columns))
        if (self.shape, self.norm) != ("gaussian", "euclidean"):
            radii = SHAPES[self.shape].radii(generator, columns, count)
            points *= (radii / np.linalg.norm(points, norm.p, axis=1))[:, None]
        return points * self.bandwidth
