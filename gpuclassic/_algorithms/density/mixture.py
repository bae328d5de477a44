"""The estimate ``f(x) = Σ wᵢ k(‖x - xᵢ‖ / h) / (Σ wᵢ ∫k)``, in logarithms."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuclassic._algorithms.density.kernels import Kernel
from gpuclassic._algorithms.metrics import MARGIN
from gpuclassic._backend.blocks import fill_rows, row_blocks
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import PACK, widen
from gpuclassic._ops.kernel_sums import in_packs, log_kernel_sums, query_bytes
from gpuclassic._ops.ladder_sums import ladder_sums
from gpuclassic._ops.profiles import Profile

_FLOAT32_BANDWIDTHS = (1e-12, 1e15)  # beyond these, squares of that size leave its range
_LEAST_SORTED = 1024  # rows, below which sorting costs more than it saves


class _Line(NamedTuple):
    """Rows in the order of one column. ``ranks`` undoes ``order``."""

    column: int
    values: Array
    order: Array
    ranks: Array

    @classmethod
    def along(cls, rows: Array, column: int) -> "_Line":
        xp, values = device_of(rows).xp, widen(rows[:, column])
        order = xp.argsort(values, stable=False)
        return cls(column, xp.take(values, order), order, xp.argsort(order, stable=False))


class Mixture:
    """The rows that have weight, on one device. The largest weight is 1."""

    def __init__(self, rows: Array, weights: Array | None) -> None:
        self.device = device_of(rows)
        xp = self.device.xp
        if weights is None:
            weights = self.device.full(rows.shape[0], 1.0, xp.float64)
            self.total = float(rows.shape[0])
        else:
            weights = weights / xp.max(weights)
            kept = xp.nonzero(weights)[0]
            if kept.shape[0] < rows.shape[0]:
                rows, weights = xp.take(rows, kept, axis=0), xp.take(weights, kept)
            self.total = float(xp.sum(weights))
        self.rows, self.weights = rows, weights
        self.count, self.columns = rows.shape
        self._packs: dict[tuple[Any, bool, bool], Array] = {}

    @functools.cached_property
    def _line(self) -> _Line:
        xp = self.device.xp
        sample = xp.sort(self.rows[:: -(-self.count // 256), :], axis=0, stable=False)
        tail = sample.shape[0] // 10
        column = int(xp.argmax(sample[-1 - tail, :] - sample[tail, :]))
        return _Line.along(self.rows, column)

    def _packed(self, dtype: Any, decays: bool, is_sorted: bool) -> Array:
        if (packs := self._packs.get(key := (dtype, decays, is_sorted))) is None:
            self._packs = {}  # one at a time, to bound the memory
            rows, weights, take = self.rows, self.weights, self.device.xp.take
            if is_sorted:
                rows, weights = (
                    take(rows, self._line.order, axis=0),
                    take(weights, self._line.order),
                )
            packs = self._packs[key] = in_packs(rows, weights, dtype, decays)
        return packs

    def _summed(
        self, queries: Array | None, profile: Profile, dtype: Any, radius: float | None = None
    ) -> Array:
        """Rows beyond ``radius`` may be skipped. In sorted order, the others lie in a window."""
        device, xp, rows = self.device, self.device.xp, self.rows if queries is None else queries
        line = windows = None
        if radius is not None and self.count >= _LEAST_SORTED:
            line = self._line if queries is None else _Line.along(queries, self._line.column)
            firsts = xp.searchsorted(self._line.values, line.values - radius * MARGIN)
            lasts = xp.searchsorted(self._line.values, line.values + radius * MARGIN, side="right")
            windows = xp.stack([firsts, lasts], axis=1)
        packs = self._packed(dtype, profile.height is None, line is not None)

        def of_block(block: slice) -> Array:
            part = rows[block, :] if line is None else xp.take(rows, line.order[block], axis=0)
            own = block.start if queries is None else None
            near = None if windows is None else windows[block, :]
            return log_kernel_sums(xp.astype(part, dtype, copy=False), packs, profile, own, near)

        cost = rows.shape[0] * self.count * (self.columns + 6) / 8
        blocks = row_blocks(device, rows.shape[0], query_bytes(packs) + 16 * self.columns, cost)
        sums = fill_rows(device, of_block, blocks, (), xp.float64)
        return sums if line is None else xp.take(sums, line.ranks)

    def log_sums(self, kernel: Kernel, queries: Array | None, radius: float | None = None) -> Array:
        """``log Σ wᵢ k(‖x - xᵢ‖ / h)``. With no queries, at each row and without its own term.

        With a ``radius``, the sums are taken in float64 and may omit the rows beyond it. A kernel
        with an edge always has one, and its value there is a difference of near equals.
        """
        xp, profile = self.device.xp, kernel.profile(self.columns)
        radius = radius if profile.height is None else kernel.bandwidth
        if (
            radius is None
            and self.rows.dtype == xp.float32
            and (queries is None or queries.dtype == xp.float32)
            and _FLOAT32_BANDWIDTHS[0] <= kernel.bandwidth <= _FLOAT32_BANDWIDTHS[1]
        ):
            sums = self._summed(queries, profile, xp.float32)
            if float(xp.min(sums)) > -math.inf:  # or else an exponent overflowed
                return sums
        return self._summed(queries, profile, xp.float64, radius)

    def ladder(self, factors: Array) -> Callable[[float, int, float], Array]:
        """``ladder_sums`` by widest bandwidth, rungs and radius. ``factors`` has two rows."""
        xp, line = self.device.xp, self._line
        rows = widen(xp.take(self.rows, line.order, axis=0))
        packs = self._packed(xp.float64, decays=False, is_sorted=True)
        padded = self.device.zeros((2, packs.shape[0] * PACK), xp.float64)
        padded[:, : self.count] = xp.take(factors, line.order, axis=1)

        def sums(bandwidth: float, rungs: int, radius: float) -> Array:
            rate = 1 / Kernel("gaussian", "euclidean", bandwidth).profile(self.columns).reach
            ends = xp.searchsorted(line.values, line.values + radius, side="right")
            return ladder_sums(rows, packs, padded, rate, rungs, ends)

        return sums

    @functools.cached_property
    def log_others(self) -> Array:
        """For each row, the logarithm of the weight of all the others."""
        xp, weights = self.device.xp, self.weights
        # Subtracting a weight that dwarfs the rest would leave only rounding error.
        is_heaviest = self.device.arange(self.count) == xp.argmax(weights)
        rest = xp.sum(xp.where(is_heaviest, 0.0, weights))
        return xp.log(xp.where(is_heaviest, rest, self.total - weights))

    def log_density(self, kernel: Kernel, queries: Array) -> Array:
        scale = math.log(self.total) + kernel.log_integral(self.columns)
        return self.log_sums(kernel, queries) - scale

    def left_out_log_density(self, kernel: Kernel) -> Array:
        """At each row, the estimate that the other rows make."""
        return self.log_sums(kernel, None) - self.log_others - kernel.log_integral(self.columns)

    def sample(self, kernel: Kernel, count: int, generator: np.random.RandomState) -> Array:
        edges = np.cumsum(to_host(self.weights))
        chosen = np.searchsorted(edges[:-1], generator.uniform(size=count) * edges[-1], "right")
        centres = self.device.xp.take(self.rows, self.device.put(chosen), axis=0)
        return widen(centres) + self.device.put(kernel.draws(generator, count, self.columns))
