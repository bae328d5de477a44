"""Blocks of a kernel matrix. Only ``Tabulated`` holds all of it.

Every kernel is a function of one product. Two more columns carry the rest: the squared lengths of
the RBF kernel, or the constant of the polynomial and sigmoid ones.
"""

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from gpuclassic._backend.blocks import fill_rows, fixed_blocks, map_blocks
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix, dense, take_rows
from gpuclassic._ops import folds
from gpuclassic._ops.lifting import typical_row
from gpuclassic._ops.pairs import fold_pairs, fold_sparse_pairs
from gpuclassic._ops.sparse_products import sparse_overlap, sparse_product, squares_overlap

#: Beyond this γ|x|², even a float64 product loses the distances between near rows.
_FAR = 1e7
_CLIPPED = 1e15  # an RBF coordinate that keeps a query far from everything, and its square finite


class Form(NamedTuple):
    name: str
    gamma: float
    degree: int
    coef0: float

    def profile(self, products: Array) -> Array:
        xp = namespace(products)
        if self.name == "poly":  # by squaring, as a general power is many times slower
            power = products if self.degree else xp.ones_like(products)
            for bit in f"{self.degree:b}"[1:]:
                power = power * power
                if bit == "1":
                    power *= products
            return power
        if self.name == "rbf":
            return xp.exp(products)
        return xp.tanh(products) if self.name == "sigmoid" else products

    def sensitivity(self, reach: float) -> float:
        """A value's rounding error in epsilons, for rows whose γ|x|² is at most ``reach``."""
        size = reach + abs(self.coef0)
        if self.name == "poly":
            return (1 + self.degree) * math.exp(min(self.degree * math.log(size + 1e-300), 700))
        if self.name == "sigmoid":  # far out it is flat, and hides the product's error
            return min(size, _FAR)
        return 1 + min(reach, _FAR) if self.name == "rbf" else reach


class Kernel:
    """The kernel between the rows of ``X``, and between them and others.

    The methods take one side, and return a function of the other.
    """

    #: Whether several problems' blocks can be made in one call, and whether in float32.
    is_batched = True
    has_float32 = False

    def __init__(self, X: Matrix, form: Form) -> None:
        self.X, self.form, self.device = X, form, device_of(X)
        self.terms = 1.0  # the multiply-adds of a value
        self.sensitivity = 1.0
        self._shares: Array = None

    def _measure(self, squared_lengths: Array) -> None:
        form, reaches = self.form, self.form.gamma * squared_lengths
        self.reach = float(self.device.xp.max(reaches))
        self.sensitivity = form.sensitivity(self.reach)
        if form.name in ("linear", "poly") and (size := self.reach + abs(form.coef0)):
            self._shares = form.profile((reaches + abs(form.coef0)) / size)

    def tiles(self, rows: int, columns: int) -> list[slice]:
        """Columns of a block that stay in the cache, but are enough for an efficient product."""
        size = self.device.fixed_block_bytes // (16 * rows)
        return fixed_blocks(columns, max(size, 64 + min(int(self.terms), 448)))

    def rounding(self, dtype: Any) -> float:
        """A generous estimate of the error of a value."""
        return self.sensitivity * float(self.device.xp.finfo(dtype).eps)

    def travel(self, rows: Array, changes: Array, dtype: Any) -> Array:
        """By problem, the squared error that changes to betas add to a residual, in roundings.

        A short row's values are small, and so are their errors: one outlier does not put ``tol``
        out of reach. Float32 gets no such credit, since to leave it early costs only time.
        """
        xp, squares = self.device.xp, changes**2
        if self._shares is not None and dtype == xp.float64:
            squares *= xp.reshape(xp.take(self._shares, xp.reshape(rows, (-1,))), rows.shape)
        return xp.sum(squares, axis=1)

    def among(self, rows: Array, dtype: Any) -> Callable[[Array], Array]:
        """Rows come as (problems, count), and values as (problems, count, other count)."""
        raise NotImplementedError

    def towards(self, others: Array, dtype: Any) -> Callable[[Array], Array]:
        """As ``among``, with the second side given first."""
        return lambda rows: self.among(rows, dtype)(others)

    def against(self, queries: Matrix, dtype: Any) -> Callable[[slice], Array]:
        """Values come as (queries, rows)."""
        raise NotImplementedError


class Precomputed(Kernel):
    """In a prediction, ``X`` is the support vectors' numbers."""

    def among(self, rows: Array, dtype: Any) -> Callable[[Array], Array]:
        # Only the symmetric part counts in the objective, and the solver relies on it.
        def values(others: Array) -> Array:
            left, right = rows[:, :, None], others[:, None, :]
            return (widen(self.X[left, right]) + widen(self.X[right, left])) / 2

        return values

    def against(self, queries: Matrix, dtype: Any) -> Callable[[slice], Array]:
        return lambda rows: widen(self.device.xp.take(queries, self.X[rows], axis=1))


def _squared_lengths(X: Matrix) -> Array:
    if not isinstance(X, Csr):
        return namespace(X).vecdot(X, X)
    squares, device = X.with_values(X.host.data.astype(float) ** 2), X.held_by
    return sparse_product(squares, device.full((X.shape[1], 1), 1.0, device.xp.float64))[:, 0]


class RowByRow(Kernel):
    """Sparse rows, and rows too far apart for the product. One problem at a time, in float64."""

    is_batched = False

    def __init__(self, X: Matrix, form: Form, is_direct: bool = False) -> None:
        super().__init__(X, form)
        self.terms = 4 * X.size / X.shape[0]
        self._measure(widen(_squared_lengths(X)))
        self._is_direct = is_direct or (form.name == "rbf" and self.reach > _FAR)
        if self._is_direct:
            self.sensitivity = 1.0

    def _values(self, A: Matrix, B: Matrix) -> Array:
        form, xp = self.form, self.device.xp
        if self._is_direct:
            pairs = self.device.arange(A.shape[0] * B.shape[0])
            fold = fold_sparse_pairs if isinstance(A, Csr) else fold_pairs
            squares = fold(A, B, pairs // B.shape[0], pairs % B.shape[0], folds.squares)
            return xp.exp(-form.gamma * xp.reshape(squares, (A.shape[0], B.shape[0])))
        overlap = sparse_overlap(A, B.T, squares_overlap)
        if form.name != "rbf":
            return form.profile(overlap * (-form.gamma / 2) + form.coef0)
        overlap += _squared_lengths(A)[:, None] + _squared_lengths(B)
        return xp.exp(-form.gamma * overlap)

    def among(self, rows: Array, dtype: Any) -> Callable[[Array], Array]:
        own = take_rows(self.X, rows[0, :])
        return lambda others: self._values(own, take_rows(self.X, others[0, :]))[None, ...]

    def towards(self, others: Array, dtype: Any) -> Callable[[Array], Array]:
        right = take_rows(self.X, others[0, :])
        return lambda rows: self._values(take_rows(self.X, rows[0, :]), right)[None, ...]

    def against(self, queries: Matrix, dtype: Any) -> Callable[[slice], Array]:
        if isinstance(self.X, Csr) != isinstance(queries, Csr):
            queries = dense(queries) if isinstance(queries, Csr) else Csr.from_dense(queries)
        return lambda rows: self._values(queries, self.X[rows, :])


class Dense(Kernel):
    """The linear kernel is that of the rows less ``centre``, which shifts only the intercepts."""

    def __init__(self, X: Array, form: Form) -> None:
        super().__init__(X, form)
        xp, self.terms = self.device.xp, X.shape[1]
        self.centre = xp.zeros_like(X[0, :])
        if form.name in ("rbf", "linear"):
            self.centre = typical_row(X)
        self._copies, self._lock = dict[Any, Array](), threading.Lock()

        def squares(block: slice) -> Array:
            return _squared_lengths(widen(X[block, :]) - self.centre)

        self._blocks = fixed_blocks(
            X.shape[0], max(self.device.fixed_block_bytes // (16 * X.shape[1]), 1)
        )
        self._measure(xp.concat(map_blocks(self.device, squares, self._blocks)))
        is_in_range = 1e-12 < self.sensitivity < 1e12 and self.reach < 1e12
        self.has_float32 = is_in_range and self.device.product_dtype == xp.float32

    def _lift(self, X: Array, dtype: Any) -> Array:
        """The right factor. Columns are padded to a multiple of four, as cuBLAS prefers."""
        device, form, (count, width) = self.device, self.form, X.shape
        xp, is_rbf = device.xp, form.name == "rbf"
        moved = (widen(X) - self.centre) * math.sqrt(form.gamma * (1 + is_rbf))
        if is_rbf:
            moved = xp.minimum(xp.maximum(moved, -_CLIPPED), _CLIPPED)
        lifted = device.zeros((count, width + 2 + -(width + 2) % 4), dtype)
        lifted[:, 2 : 2 + width] = xp.astype(moved, dtype, copy=False)
        lifted[:, 0] = 1.0
        lifted[:, 1] = xp.astype(_squared_lengths(moved) / -2, dtype) if is_rbf else form.coef0 / 2
        return lifted

    def _lifted(self, dtype: Any) -> Array:
        with self._lock:  # or every thread that starts at once would make a copy of its own
            if dtype not in self._copies:
                shape = self._lift(self.X[:1, :], dtype).shape[1:]
                self._copies[dtype] = fill_rows(
                    self.device,
                    lambda b: self._lift(self.X[b, :], dtype),
                    self._blocks,
                    shape,
                    dtype,
                )
            return self._copies[dtype]

    def _rows(self, rows: Array, dtype: Any) -> Array:
        xp = self.device.xp
        taken = xp.take(self._lifted(dtype), xp.reshape(rows, (-1,)), axis=0)
        return xp.reshape(taken, (*rows.shape, -1))

    def _as_left(self, lifted: Array) -> Array:
        lifted[..., 0] = self.device.xp.astype(lifted[..., 1], lifted.dtype)
        lifted[..., 1] = 1.0
        return lifted

    def among(self, rows: Array, dtype: Any) -> Callable[[Array], Array]:
        left = self._as_left(self._rows(rows, dtype))
        return lambda others: self.form.profile(left @ self._rows(others, dtype).mT)

    def towards(self, others: Array, dtype: Any) -> Callable[[Array], Array]:
        right = self._rows(others, dtype).mT
        return lambda rows: self.form.profile(self._as_left(self._rows(rows, dtype)) @ right)

    def against(self, queries: Matrix, dtype: Any) -> Callable[[slice], Array]:
        left = self._as_left(self._lift(dense(queries), dtype))
        return lambda rows: self.form.profile(left @ self._lifted(dtype)[rows, :].T)


class Tabulated(Kernel):
    """All of a costly kernel's values among its rows, for many small pairs that share them."""

    def __init__(self, kernel: RowByRow, order: Array) -> None:
        """In ``order`` the rows of a class are together, so a pair's values are too."""
        super().__init__(kernel.X, kernel.form)
        self.sensitivity, self._shares = kernel.sensitivity, kernel._shares
        count, xp = self.X.shape[0], self.device.xp
        self._places, X = xp.argsort(order), take_rows(self.X, order)
        self._table = self.device.empty((count, count), xp.float64)

        def fill(block: slice) -> None:
            values = kernel._values(X[0 : block.stop, :], X[block, :])
            self._table[: block.stop, block], self._table[block, : block.stop] = values, values.T

        map_blocks(self.device, fill, fixed_blocks(count, self.device.fixed_block_bytes >> 13))

    def among(self, rows: Array, dtype: Any) -> Callable[[Array], Array]:
        xp, starts = self.device.xp, self._places[rows][:, :, None] * self.X.shape[0]

        def values(others: Array) -> Array:
            cells = starts + self._places[others][:, None, :]
            taken = xp.take(xp.reshape(self._table, (-1,)), xp.reshape(cells, (-1,)))
            return xp.reshape(taken, cells.shape)

        return values


def kernel_of(X: Matrix, form: Form) -> Kernel:
    if form.name == "precomputed":
        return Precomputed(X, form)
    if isinstance(X, Csr):
        return RowByRow(X, form)
    kernel = Dense(X, form)
    return (
        RowByRow(X, form, is_direct=True) if form.name == "rbf" and kernel.reach > _FAR else kernel
    )
