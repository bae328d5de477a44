"""Find rows that are equal to others, without comparing every pair."""

import numpy as np

from gpuclassic._algorithms.metrics import pair_scores
from gpuclassic._backend.devices import Array, device_of
from gpuclassic._backend.kernels.language import minimum, widen
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops import folds
from gpuclassic._ops.pairs import fold_pairs
from gpuclassic._ops.sparse_products import sparse_product


def projected(X: Matrix, direction: np.ndarray) -> Array:
    """``X @ direction`` in float64, with the same bits on every device and in every batch."""
    device, count = device_of(X), X.shape[0]
    if isinstance(X, Csr):
        return sparse_product(X, widen(device.put(direction[:, None])))[:, 0]
    other = device.xp.astype(device.put(direction[None, :]), X.dtype)
    firsts = device.zeros(count, device.xp.int64)
    return fold_pairs(X, other, device.arange(count), firsts, folds.products)


def _keys(X: Matrix) -> Array:
    return projected(X, np.random.RandomState(0).normal(size=X.shape[1]).astype(np.float32))


class Catalogue:
    """The rows of ``X`` in order of a random projection, which equal rows share.

    A row is only compared with the first that has its key. Unequal rows share a key only if they
    differ in digits that float64 cannot hold beside their largest value, and a copy may then be
    missed. No row is ever taken for a copy of one that it is not equal to.
    """

    def __init__(self, X: Matrix) -> None:
        self.X, self.xp, self.keys = X, device_of(X).xp, _keys(X)
        self.order = self.xp.argsort(self.keys, stable=True)
        self.sorted_keys = self.keys[self.order]

    def first_equal(self, queries: Matrix) -> Array:
        """The lowest row that is equal to each query, or -1. Both are dense, or both sparse."""
        xp, keys = self.xp, self.keys if queries is self.X else _keys(queries)
        found = self.order[minimum(xp.searchsorted(self.sorted_keys, keys), self.X.shape[0] - 1)]
        each = device_of(found).arange(found.shape[0])
        return xp.where(pair_scores(queries, self.X, each, found) == 0, found, -1)


def distinct_rows(X: Matrix, tags: Array | None) -> tuple[Array, Array]:
    """The first of each set of equal rows with equal ``tags``, and each row's place among those.

    Tags lie between -1 and the number of rows.
    """
    device, count = device_of(X), X.shape[0]
    xp, each, firsts = device.xp, device.arange(count), Catalogue(X).first_equal(X)
    firsts = xp.where(firsts < 0, each, firsts)
    if tags is not None:
        kinds = firsts * (count + 2) + tags
        order = xp.argsort(kinds, stable=True)
        firsts = order[xp.searchsorted(kinds[order], kinds)]
    kept = xp.nonzero(firsts == each)[0]
    return kept, xp.searchsorted(kept, firsts)
