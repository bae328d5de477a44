"""The estimate ``f(x) = Σ wᵢ k(‖x - xᵢ‖ / h) / (Σ wᵢ ∫k)``, in logarithms."""

import functools
import math
from typing import Any

import numpy as np

from gpuclassic._algorithms.density.kernels import Kernel
from gpuclassic._backend.blocks import fill_rows, row_blocks
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.kernel_sums import in_packs, log_kernel_sums, query_bytes
from gpuclassic._ops.profiles import Profile

_FLOAT32_BANDWIDTHS = (1e-12, 1e15)  # beyond these, squares of that size leave its range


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
        self._packs: dict[tuple[Any, bool], Array] = {}

    def _packed(self, dtype: Any, decays: bool) -> Array:
        if (packs := self._packs.get((dtype, decays))) is None:
            self._packs = {}  # one at a time, to bound the memory
            packs = self._packs[dtype, decays] = in_packs(self.rows, self.weights, dtype, decays)
        return packs

    def _in_dtype(self, queries: Array | None, profile: Profile, dtype: Any) -> Array:
        device, packs = self.device, self._packed(dtype, profile.height is None)
        rows = self.rows if queries is None else queries

        def of_block(block: slice) -> Array:
            own = block.start if queries is None else None
            part = device.xp.astype(rows[block, :], dtype, copy=False)
            return log_kernel_sums(part, packs, profile, own)

        cost = rows.shape[0] * self.count * (self.columns + 6) / 8
        blocks = row_blocks(device, rows.shape[0], query_bytes(packs) + 8 * self.columns, cost)
        return fill_rows(device, of_block, blocks, (), device.xp.float64)

    def log_sums(self, kernel: Kernel, queries: Array | None, in_float64: bool = False) -> Array:
        """``log Σ wᵢ k(‖x - xᵢ‖ / h)``. With no queries, at each row and without its own term.

        A kernel with an edge needs float64, as its value there is a difference of near equals.
        """
        xp, profile = self.device.xp, kernel.profile(self.columns)
        if (
            not in_float64
            and profile.height is None
            and self.rows.dtype == xp.float32
            and (queries is None or queries.dtype == xp.float32)
            and _FLOAT32_BANDWIDTHS[0] <= kernel.bandwidth <= _FLOAT32_BANDWIDTHS[1]
        ):
            sums = self._in_dtype(queries, profile, xp.float32)
            if float(xp.min(sums)) > -math.inf:  # or else an exponent overflowed
                return sums
        return self._in_dtype(queries, profile, xp.float64)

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
