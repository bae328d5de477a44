"""What a fitted machine says of new rows. A kernel value serves all the pairs of its class."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from gpuclassic._algorithms.svm.kernels import Form, kernel_of
from gpuclassic._algorithms.svm.pairs import Machine
from gpuclassic._backend.blocks import fill_rows, fixed_blocks
from gpuclassic._backend.devices import Array, Device, namespace
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix, moved
from gpuclassic._ops.sparse_products import sparse_overlap, sparse_product, squares_overlap

_FLOAT32_ERROR = 3e-4  # of a decision, by an estimate that is about ten times too high


class Decider:
    """A machine on one device. ``vectors`` are its support vectors, or their numbers."""

    def __init__(self, machine: Machine, vectors: Matrix, form: Form, device: Device) -> None:
        self._device, self._classes, xp = device, len(machine.counts), device.xp
        self._intercepts, self._is_linear = device.put(machine.intercepts), form.name == "linear"
        firsts, seconds = np.triu_indices(self._classes, 1)
        # The places of a pair in a table of each class against each of the others.
        places = firsts * (self._classes - 1) + seconds - 1, seconds * (self._classes - 1) + firsts
        self._places = [device.put(own) for own in places]
        pairs = np.argsort(np.concatenate(places)).reshape(self._classes, -1)
        self._pairs, self._is_first = (
            device.put(pairs.ravel() % len(firsts)),
            device.put(pairs < len(firsts)),
        )
        self._terms = 0.0
        if isinstance(machine.normals, scipy.sparse.sparray):
            self._normals: Matrix = Csr(scipy.sparse.csr_array(machine.normals.T), device)
        elif machine.normals is not None:
            self._normals = device.put(machine.normals.T)
        else:
            self._kernel = kernel_of(moved(vectors, device), form)
            self._edges, self._terms = np.cumsum([0, *machine.counts]).tolist(), self._kernel.terms
            betas = device.put(machine.betas.T)
            self._betas = {xp.float64: betas}
            size = np.sqrt(2 * np.square(machine.betas).sum(axis=1).max())
            if (
                self._kernel.has_float32
                and self._kernel.rounding(xp.float32) * size < _FLOAT32_ERROR
            ):
                self._betas[xp.float32] = xp.astype(betas, xp.float32)

    def _linear(self, X: Matrix) -> Array:
        if isinstance(self._normals, Csr):
            X = X if isinstance(X, Csr) else Csr.from_dense(X)
            return sparse_overlap(X, self._normals, squares_overlap) / -2
        return sparse_product(X, self._normals) if isinstance(X, Csr) else widen(X) @ self._normals

    def _by_kernel(self, X: Matrix) -> Array:
        device, xp = self._device, self._device.xp
        is_bounded = self._kernel.form.name == "rbf"  # the others' errors grow with a query
        dtype = (
            xp.float32
            if is_bounded and X.dtype == xp.float32 and len(self._betas) > 1
            else xp.float64
        )
        values, betas = self._kernel.against(X, dtype), self._betas[dtype]
        sums = device.zeros((X.shape[0], self._classes, self._classes - 1), xp.float64)
        own = 0
        for tile in self._kernel.tiles(X.shape[0], self._edges[-1]):
            block, start = values(tile), tile.start
            while start < tile.stop:
                while self._edges[own + 1] <= start:
                    own += 1
                stop = min(self._edges[own + 1], tile.stop)
                sums[:, own, :] += widen(
                    block[:, start - tile.start : stop - tile.start] @ betas[start:stop, :]
                )
                start = stop
        sums = xp.reshape(sums, (X.shape[0], -1))
        return xp.take(sums, self._places[0], axis=1) + xp.take(sums, self._places[1], axis=1)

    def reduced(self, X: Matrix, finish: Callable[[Array], Array]) -> Array:
        """``finish`` of each pair's decision, a block of rows at a time."""
        device, xp = self._device, self._device.xp

        def of_block(block: slice) -> Array:
            rows = X[block, :]
            decisions = (
                self._linear(rows) if self._is_linear else self._by_kernel(rows)
            ) + self._intercepts
            if not xp.all(xp.isfinite(decisions)):
                raise ValueError("The kernel's values overflow. Scale the data as in the fit.")
            return finish(decisions)

        row_bytes = 16 * self._classes**2 + 8 * max(self._terms, X.size / X.shape[0])
        size = int(
            4 * device.fixed_block_bytes // max(row_bytes, 256 if self._is_linear else 1 << 13)
        )
        blocks = fixed_blocks(X.shape[0], max(size, 1))
        if len(blocks) == 1:
            return of_block(blocks[0])
        kind = finish(self._intercepts[None, :])
        return fill_rows(device, of_block, blocks, kind.shape[1:], kind.dtype)

    def _by_class(self, decisions: Array) -> tuple[Array, Array]:
        """Each class's decisions against the others, and its wins. A zero goes to the second."""
        xp = namespace(decisions)
        own = xp.reshape(xp.take(decisions, self._pairs, axis=1), (-1, *self._is_first.shape))
        return own, xp.sum(xp.astype((own > 0) == self._is_first, xp.int64), axis=2)

    def winners(self, decisions: Array) -> Array:
        """The first class with the most wins."""
        return namespace(decisions).argmax(self._by_class(decisions)[1], axis=1)

    def clear_winners(self, decisions: Array) -> Array:
        return namespace(decisions).argmax(self.against_rest(decisions), axis=1)

    def against_rest(self, decisions: Array) -> Array:
        """Each class's wins, and its summed decisions squeezed into ±1/3 to break ties."""
        xp, (own, wins) = namespace(decisions), self._by_class(decisions)
        total = xp.sum(xp.where(self._is_first, own, -own), axis=2)
        return widen(wins) + total / (3 * (xp.abs(total) + 1))
