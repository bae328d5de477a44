"""Sparse rows on any device. The array API has none, so SciPy rearranges them on the host."""

import functools
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

from gpuclassic._backend.devices import CPU, Array, Device, device_of, namespace, to_host


class Csr:
    """A CSR matrix with sorted, distinct columns in each row. Its arrays go over on first use.

    Sums and products, which need neither, may be given one whose entries are in any order.
    """

    def __init__(self, host: Any, device: Device) -> None:
        self.host = host
        self.held_by = device
        self.shape: tuple[int, int] = host.shape
        self.dtype = getattr(device.xp, host.dtype.name)
        self.size: int = host.nnz

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_host, (self.host,)

    @classmethod
    def from_dense(cls, matrix: Array) -> "Csr":
        return cls(scipy.sparse.csr_array(to_host(matrix)), device_of(matrix))

    @functools.cached_property
    def data(self) -> Array:
        return self.held_by.put(self.host.data)

    @functools.cached_property
    def columns(self) -> Array:
        return self.held_by.put(self.host.indices.astype(np.int64, copy=False))

    @functools.cached_property
    def indices(self) -> Array:
        """``columns`` in SciPy's own dtype, which saves a copy where a kernel only follows them."""
        return self.held_by.put(self.host.indices)

    @functools.cached_property
    def starts(self) -> Array:
        return self.held_by.put(self.host.indptr.astype(np.int64, copy=False))

    @functools.cached_property
    def rows(self) -> Array:
        """The row of each stored value."""
        return self.held_by.put(np.repeat(np.arange(self.shape[0]), np.diff(self.host.indptr)))

    @functools.cached_property
    def longest_row(self) -> int:
        return int(np.diff(self.host.indptr).max(initial=0))

    @functools.cached_property
    def T(self) -> "Csr":
        return Csr(self.host.T.tocsr(), self.held_by)

    def __getitem__(self, index: tuple[slice, Any]) -> "Csr":
        """A block of whole rows, as in ``X[block, :]``."""
        rows = index[0]
        if (rows.start, rows.stop) == (0, self.shape[0]):
            return self
        # SciPy's own slice, and its constructor, would copy the entries.
        start, stop, _ = rows.indices(self.shape[0])
        starts = self.host.indptr[start : stop + 1]
        block = scipy.sparse.csr_array((stop - start, self.shape[1]), dtype=self.host.dtype)
        own, block.indptr = slice(starts[0], starts[-1]), starts - starts[0]
        block.data, block.indices = self.host.data[own], self.host.indices[own]
        return Csr(block, self.held_by)

    def with_values(self, values: np.ndarray) -> "Csr":
        """The same pattern with other values."""
        parts = (values, self.host.indices, self.host.indptr)
        return Csr(scipy.sparse.csr_array(parts, shape=self.shape), self.held_by)


def _on_host(host: Any) -> Csr:
    return Csr(host, CPU)


Matrix: TypeAlias = Any  # a dense 2-D array or a Csr


def take_rows(matrix: Matrix, rows: Array) -> Matrix:
    if isinstance(matrix, Csr):
        return Csr(matrix.host[to_host(rows)], matrix.held_by)
    return namespace(matrix).take(matrix, rows, axis=0)


def without_empty_columns(matrix: Csr) -> Csr:
    """The columns that store a value, or one column if none does."""
    host = matrix.host
    is_used = np.bincount(host.indices, minlength=host.shape[1]) > 0
    return Csr(host[:, np.flatnonzero(is_used) if host.nnz else [0]], matrix.held_by)


def dense(matrix: Matrix) -> Array:
    """A dense array. Call this on a block, never on a whole input."""
    return matrix.held_by.put(matrix.host.toarray()) if isinstance(matrix, Csr) else matrix


def stored(matrix: Matrix) -> Array:
    """The stored values, as one dimension."""
    return matrix.data if isinstance(matrix, Csr) else namespace(matrix).reshape(matrix, (-1,))


def stored_bytes(matrix: Matrix) -> int:
    """The size of a float matrix's values."""
    return matrix.size * (4 if matrix.dtype == namespace(matrix).float32 else 8)


def moved(matrix: Matrix, device: Device) -> Matrix:
    if not isinstance(matrix, Csr):
        return device.put(matrix)
    return matrix if matrix.held_by is device else Csr(matrix.host, device)
