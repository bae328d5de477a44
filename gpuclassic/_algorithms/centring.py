"""Products with ``X - mean`` that never hold all of it, and never cancel against the mean."""

from typing import Any

from gpuclassic._algorithms.moments import group_totals, scatter
from gpuclassic._backend.blocks import fill_rows, fixed_blocks, sum_blocks
from gpuclassic._backend.devices import Array, device_of
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix, dense
from gpuclassic._ops.lifting import typical_row
from gpuclassic._ops.sparse_products import sparse_product

_RUN = 4096  # the most rows that are summed in the working dtype; runs add up in float64


def _blocks_of(X: Matrix) -> list[slice]:
    """Blocks that stay in the cache, or hold enough wide rows to keep a product efficient."""
    rows = device_of(X).fixed_block_bytes / (16 * X.shape[1])
    return fixed_blocks(X.shape[0], int(max(rows, min(16 * rows, 256), 1)))


class Centred:
    """``X - mean``, worked out in ``dtype``. The mean is float64."""

    def __init__(self, X: Matrix, mean: Array, dtype: Any, is_offset: bool = True) -> None:
        self.X, self.mean, self.dtype = X, mean, dtype
        self.device = device_of(X)
        self.xp = self.device.xp
        # In two parts, since float32 cannot hold the mean of data that is offset from the origin.
        self._coarse = self.xp.astype(mean, dtype)
        self._fine = None
        if is_offset and dtype != self.xp.float64:
            self._fine = self.xp.astype(mean - widen(self._coarse), dtype)

    @classmethod
    def about_its_mean(cls, X: Matrix, dtype: Any) -> "Centred":
        device, count = device_of(X), X.shape[0]
        xp = device.xp
        if isinstance(X, Csr):
            totals = group_totals(X, device.zeros(count, xp.int64), 1)
            return cls(X, totals.overall / count, xp.float64)
        # Differences from a typical row add up without loss. So do rows that are near the origin.
        typical = typical_row(X)
        reach = xp.max(xp.abs(X[:: -(-count // 31), :] - typical), axis=0)
        is_offset = bool(xp.any(xp.abs(typical) > 16 * reach))
        origin = xp.astype(typical, dtype)

        def sums(block: slice) -> Array:
            values = xp.astype(X[block, :], dtype, copy=False)
            ones = device.full(values.shape[0], 1.0, dtype)
            return widen(ones @ (values - origin if is_offset else values))

        mean = sum_blocks(device, sums, _blocks_of(X)) / count
        return cls(X, mean + widen(origin) if is_offset else mean, dtype, is_offset)

    def in_float64(self) -> "Centred":
        return Centred(self.X, self.mean, self.xp.float64)

    def blocks(self) -> list[slice]:
        return _blocks_of(self.X)

    def _less_mean(self, values: Array, columns: slice, mended: bool) -> Array:
        values = self.xp.astype(values, self.dtype, copy=False) - self._coarse[columns]
        if mended and self._fine is not None:
            values -= self._fine[columns]
        return values

    def rows(self, block: slice, mended: bool = True) -> Array:
        return self._less_mean(dense(self.X[block, :]), slice(None), mended)

    def _columns(self, block: slice) -> Array:
        values = dense(self.X.T[block, :]).T if isinstance(self.X, Csr) else self.X[:, block]
        return self._less_mean(values, block, mended=True).T

    def gram(self, of_rows: bool = False, basis: Array | None = None) -> Array:
        """The float64 products of all pairs of columns, or of rows, seen in ``basis`` if given."""
        xp = self.xp
        length, side = self.X.shape[::-1] if of_rows else self.X.shape
        runs = max(self.device.fixed_block_bytes // (8 * _RUN * side), 1)
        whole = length - length % _RUN
        blocks = fixed_blocks(whole, runs * _RUN) + [slice(whole, length)] * (whole < length)

        def products(block: slice) -> Array:
            values = self._columns(block) if of_rows else self.rows(block)
            if basis is not None:
                values = values @ xp.astype(basis, self.dtype, copy=False)
            if values.shape[0] <= _RUN or self.dtype == xp.float64:
                return widen(values.T @ values)
            stacked = xp.reshape(values, (-1, _RUN, values.shape[1]))
            return xp.sum(stacked.mT @ stacked, axis=0, dtype=xp.float64)

        return sum_blocks(self.device, products, blocks)

    def times(self, matrix: Array, dtype: Any) -> Array:
        """``(X - mean) @ matrix``, as ``dtype``."""
        xp = self.xp
        if isinstance(self.X, Csr):
            product = sparse_product(self.X, widen(matrix))
            product -= self.mean @ widen(matrix)
            return xp.astype(product, dtype, copy=False)
        factor = xp.astype(matrix, self.dtype)
        offset = None if self._fine is None else self._fine @ factor

        def product_of(block: slice) -> Array:
            product = self.rows(block, mended=False) @ factor
            if offset is not None:
                product -= offset
            return product

        return fill_rows(self.device, product_of, self.blocks(), (matrix.shape[1],), dtype)

    def transposed_times(self, matrix: Array) -> Array:
        """``(X - mean).T @ matrix``, as float64."""
        xp = self.xp
        if isinstance(self.X, Csr):
            product = sparse_product(self.X.T, widen(matrix))
            return product - self.mean[:, None] * xp.sum(widen(matrix), axis=0)
        factor, (count, columns) = xp.astype(matrix, self.dtype, copy=False), self.X.shape
        if count >= columns:
            return sum_blocks(
                self.device, lambda b: widen(self.rows(b).T @ factor[b, :]), self.blocks()
            )
        blocks = fixed_blocks(columns, max(self.device.fixed_block_bytes // (4 * count), 64))
        return fill_rows(
            self.device, lambda b: self._columns(b) @ factor, blocks, (matrix.shape[1],), xp.float64
        )

    def sum_of_squares(self) -> float:
        xp, count = self.xp, self.X.shape[0]
        groups, sizes = self.device.zeros(count, xp.int64), self.device.full(1, count, xp.float64)
        return float(xp.sum(scatter(self.X, groups, self.mean[None, :], sizes)))
