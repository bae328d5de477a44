"""Choose a bandwidth: by a rule of thumb, or by leave-one-out search."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclassic._algorithms.density.kernels import NARROWEST, Kernel
from gpuclassic._algorithms.density.mixture import Mixture
from gpuclassic._backend.blocks import fixed_blocks, sum_blocks
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.kernel_sums import log_sum_exp2
from gpuclassic._ops.ladder_sums import FLOOR

_STEPS = 4  # of the grid, to a halving, so that a ladder's rungs are two places apart
_RUNGS = 16
_LADDER_COLUMNS = 512  # with more, terms as small as a ladder's floor can matter
_DOMINANT = -1e-9  # log Σ p², above which one row has nearly all the weight
_NEGLIGIBLE = 38  # nats
_PAST_MINIMUM = 4  # grid steps, which show the shape of the curve
_FINE_STEP, _FINEST_STEP, _FLAT = 1 / 16, 2.0**-20, 1e-3


def _require_spread(mixture: Mixture, spread: float, name: str) -> None:
    if spread < 1e6 * NARROWEST:
        cause = "there is only 1 sample" if mixture.count == 1 else "all the rows are equal"
        raise ValueError(
            f"bandwidth={name!r} needs rows that differ, but {cause}. Give a number instead."
        )


def rule_of_thumb(mixture: Mixture, name: str) -> float:
    """Scott's or Silverman's factor, times the root of the mean column variance.

    Weighted rows count as ``(Σ w)² / Σ w²``, so the scale of the weights does not matter.
    """
    device, rows, weights, d = mixture.device, mixture.rows, mixture.weights, mixture.columns
    blocks = fixed_blocks(mixture.count, max(device.fixed_block_bytes // (16 * d), 1))

    def moment(centre: Array, squared: bool) -> Array:
        def of_block(block: slice) -> Array:
            gaps = widen(rows[block, :]) - centre
            return weights[block] @ (gaps * gaps if squared else gaps)

        return sum_blocks(device, of_block, blocks) / mixture.total

    first = widen(rows[0, :])
    spread = math.sqrt(float(device.xp.sum(moment(first + moment(first, False), True))) / d)
    _require_spread(mixture, spread, name)
    size = mixture.total**2 / float(weights @ weights)
    return spread * (size if name == "scott" else size * (d + 2) / 4) ** (-1 / (d + 4))


class Search(NamedTuple):
    """The best bandwidth, and the cost at each one of the grid, in ascending order."""

    bandwidth: float
    bandwidths: np.ndarray
    costs: np.ndarray


class _Cost:
    """``∫f² - 2 Σ pᵢ f₋ᵢ(xᵢ)`` for the Gaussian kernel, where ``p`` are the shares of the weight.

    A bandwidth is given as its ``place``: the number of grid steps below the top. The terms are
    logarithms, in units of the kernel's peak, since ``h**d`` soon leaves the range of float64.
    """

    def __init__(self, mixture: Mixture, top: float) -> None:
        xp = mixture.device.xp
        self.mixture, self.top = mixture, top
        log_total = math.log(mixture.total)
        shares = xp.log(mixture.weights) - log_total
        self._factors = xp.stack([shares - log_total, shares - mixture.log_others])
        self._own = math.log(float(mixture.weights @ mixture.weights)) - 2 * log_total
        # Pairs more bandwidths apart than this add less than a rounding to the rows' own terms.
        self._reach = math.sqrt(2 * (_NEGLIGIBLE - self._own) + mixture.columns * math.log(2))
        self._sums = None
        # A dominant row's factor has no bound, and would make a ladder's floor matter.
        if mixture.columns <= _LADDER_COLUMNS and self._own < _DOMINANT:
            self._sums = mixture.ladder(xp.exp(xp.stack([shares, self._factors[1, :] + log_total])))
        # functools.cache on a bound method would be a cycle, which keeps copies of the rows alive.
        self._ladders: dict[tuple[float, int], np.ndarray] = {}
        #: The two terms as the bandwidth goes to zero, where only tied rows see each other.
        self.limits = self._terms(*self._log_pair_sums("tophat", NARROWEST))

    def bandwidth(self, place: float) -> float:
        return self.top * 2 ** (-place / _STEPS)

    def _log_pair_sums(self, shape: str, bandwidth: float) -> np.ndarray:
        kernel = Kernel(shape, "euclidean", bandwidth)
        levels = self._factors + self.mixture.log_sums(kernel, None, self._reach * bandwidth)
        return to_host(log_sum_exp2(levels / math.log(2), 1.0))

    def _climbed(self, first: float, rungs: int) -> np.ndarray:
        """The logarithms of both sums over pairs, at every second place from ``first``."""
        if self._sums is None:
            widths = (self.bandwidth(first + 2 * rung) for rung in range(rungs))
            return np.stack([self._log_pair_sums("gaussian", h) for h in widths])
        h = self.bandwidth(first)
        return np.log(np.maximum(to_host(self._sums(h, rungs, self._reach * h)), FLOOR))

    def _ladder(self, first: float, rungs: int) -> np.ndarray:
        if (first, rungs) not in self._ladders:
            self._ladders[first, rungs] = self._climbed(first, rungs)
        return self._ladders[first, rungs]

    def _terms(self, wider: float, left_out: float) -> tuple[float, float]:
        square = np.logaddexp(wider, self._own) - self.mixture.columns / 2 * math.log(2)
        return float(square), float(left_out) + math.log(2)

    def _on_grid(self, place: int) -> np.ndarray:
        rung = (place + 2) // 2 % _RUNGS
        return self._ladder(place - 2 * rung, _RUNGS)[rung]

    def terms(self, place: int) -> tuple[float, float]:
        """``∫f²`` is a sum at ``h√2``, which is two places up."""
        return self._terms(self._on_grid(place - 2)[0], self._on_grid(place)[1])

    def _signed_log(self, place: float, square: float, left_out: float) -> tuple[float, float]:
        if square == left_out:
            return 0.0, -math.inf
        size = max(square, left_out) + math.log(-math.expm1(-abs(square - left_out)))
        kernel = Kernel("gaussian", "euclidean", self.bandwidth(place))
        return math.copysign(1, square - left_out), size - kernel.log_integral(self.mixture.columns)

    def value(self, place: int) -> float:
        sign, size = self._signed_log(place, *self.terms(place))
        return sign * float(np.exp(size))

    def merit(self, place: int) -> float:
        """``log(-cost)``. The cost rises to zero as h grows, so the minima sought are negative."""
        sign, size = self._signed_log(place, *self.terms(place))
        return size if sign < 0 else -math.inf

    def fine_merit(self, place: float) -> float:
        """The same anywhere, and without the rounding of a long ladder."""
        wider, narrower = self._ladder(place - 2, 2)
        sign, size = self._signed_log(place, *self._terms(wider[0], narrower[1]))
        return size if sign < 0 else -math.inf


def _best_on_grid(cost: _Cost) -> tuple[int, int]:
    """The place of the chosen minimum, and the last place that it took to be sure of it."""
    least_square, least_left_out = cost.limits
    is_unbounded = least_left_out >= least_square
    for place in itertools.count(1):
        square, left_out = cost.terms(place)
        if is_unbounded:
            if cost.merit(place) < cost.merit(place - 1):
                return place - 1, place + _PAST_MINIMUM
            if max(square - least_square, left_out - least_left_out) < 1e-9:
                break
        elif left_out < least_square:  # both terms fall with h, so the cost stays above zero
            return max(range(place), key=cost.merit), place
        if cost.bandwidth(place) < 4 * NARROWEST:
            break
    raise ValueError(
        "bandwidth='mise' found no minimum: equal rows make the cost fall without bound as the "
        "bandwidth shrinks. Use bandwidth='scott', or drop the duplicates."
    )


def _refined(merit: Callable[[float], float], place: float) -> float:
    """Halve the bracket until a parabola fits it, and take the vertex.

    Halving to the end would let rounding choose, and devices would then disagree.
    """
    step = 1.0
    while step > _FINEST_STEP:
        step /= 2
        place = max((place, place - step, place + step), key=merit)
        before, after = merit(place) - merit(place - step), merit(place) - merit(place + step)
        if step <= _FINE_STEP and 0 < before + after < _FLAT:
            return place + step / 2 * (before - after) / (before + after)
    return place


def least_squares_search(mixture: Mixture) -> Search:
    """The Gaussian bandwidth with the lowest cost.

    Where ties leave the cost with no lower bound, it is the widest one at a local minimum.
    """
    xp, rows = mixture.device.xp, mixture.rows
    extent = float(xp.max(widen(xp.max(rows, axis=0)) - widen(xp.min(rows, axis=0))))
    _require_spread(mixture, extent, "mise")
    cost = _Cost(mixture, top=2 * extent)  # from there up, the cost only rises
    best, last = _best_on_grid(cost)
    places = range(last, -1, -1)
    return Search(
        cost.bandwidth(_refined(cost.fine_merit, best)),
        np.array([cost.bandwidth(place) for place in places]),
        np.array([cost.value(place) for place in places]),
    )
