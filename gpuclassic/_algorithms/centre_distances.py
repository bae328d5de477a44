"""Distances from rows, dense or sparse, to a few dense centres."""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary

from gpuclassic._algorithms.metrics import pair_scores, row_lengths
from gpuclassic._backend.blocks import fill_rows, row_blocks, tiles
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops.assignment import Bounds, Centres, nearest_centres
from gpuclassic._ops.lifting import Frame, lift
from gpuclassic._ops.sparse_products import sparse_product

# Below this share of |x|² + |c|², a score made from a float64 product has lost too many digits.
_CANCELLED = 2.0**-16
# Every iteration asks for the same blocks' lengths.
_sparse_lengths: WeakKeyDictionary[Csr, Array] = WeakKeyDictionary()


def _mended(scores: Array, lengths: Array, X: Matrix, centres: Callable[[], Matrix]) -> Array:
    """Take the scores that cancellation spoiled again, by direct differences."""
    device, spoiled = device_of(scores), scores < _CANCELLED * lengths
    i, j = device.xp.nonzero(spoiled)
    if i.shape[0]:
        scores[spoiled] = pair_scores(X, centres(), device.put(i), device.put(j))
    return scores


class DenseRowsTo:
    """Squared distances from blocks of dense rows to ``centres``."""

    def __init__(self, centres: Array, frame: Frame, squared_moves: Array | None) -> None:
        self.centres = Centres.of(centres, frame, squared_moves)

    def labels(self, block: Array, bounds: Bounds | None = None) -> Array:
        return nearest_centres(block, self.centres, bounds)

    def all_scores(self, block: Array) -> Array:
        """Right to ten digits in a float64 frame, though not canonical."""
        rows, lengths = lift(block, device_of(block).arange(block.shape[0]), self.centres.frame)
        xp, scale = namespace(block), self.centres.frame.scale
        lengths = lengths[:, None] + self.centres.lengths
        scores = (rows @ self.centres.doubled.T + lengths) / scale / scale
        unclipped = xp.where(lengths < 2.0**79, lengths / scale / scale, xp.inf)
        return _mended(scores, unclipped, block, lambda: self.centres.values)


class SparseRowsTo:
    """The same for sparse rows. Their product has a fixed order, so its scores are canonical."""

    def __init__(self, centres: Array) -> None:
        self.lengths = row_lengths(centres)
        self.centres = functools.cache(lambda: Csr.from_dense(centres))
        self.doubled = device_of(centres).put(-2 * widen(centres).T)

    def labels(self, block: Csr, bounds: Bounds | None = None) -> Array:
        return namespace(block).argmin(self.all_scores(block), axis=1)

    def all_scores(self, block: Csr) -> Array:
        if block not in _sparse_lengths:
            _sparse_lengths[block] = row_lengths(block)
        lengths = _sparse_lengths[block][:, None] + self.lengths
        return _mended(sparse_product(block, self.doubled) + lengths, lengths, block, self.centres)


def frame_for(X: Matrix, sample: Array) -> Frame | None:
    """The frame in which to compare ``X`` with centres like ``sample``. Sparse rows need none."""
    if isinstance(X, Csr):
        return None
    return Frame.around(sample, device_of(X).product_dtype, X.dtype)


def rows_to(
    centres: Array, frame: Frame | None, squared_moves: Array | None = None
) -> DenseRowsTo | SparseRowsTo:
    return SparseRowsTo(centres) if frame is None else DenseRowsTo(centres, frame, squared_moves)


def assignment_blocks(X: Matrix, k: int) -> list[slice]:
    """Blocks of rows for comparing with ``k`` centres. Dense ones are cut into tiles later."""
    row_bytes = 32 * k if isinstance(X, Csr) else 64
    return row_blocks(
        device_of(X), X.shape[0], row_bytes, cost=(X.size + 8 * X.shape[0]) * (1 + k / 16)
    )


def assign(X: Matrix, centres: Array) -> Array:
    """The index of each row's nearest centre."""
    device, to = device_of(X), rows_to(centres, frame_for(X, centres))
    blocks = assignment_blocks(X, centres.shape[0])
    return fill_rows(device, lambda block: to.labels(X[block, :]), blocks, (), device.xp.int64)


def nearest_scores(X: Matrix, centres: Array, labels: Array | None = None) -> Array:
    """The canonical squared distance of each row to its nearest centre, or to that of its label."""
    device, (count, k) = device_of(X), (X.shape[0], centres.shape[0])
    if labels is None:
        labels = assign(X, centres) if k > 1 else device.zeros(count, device.xp.int64)
    if not isinstance(X, Csr):
        return pair_scores(X, centres, device.arange(count), labels)
    to = SparseRowsTo(centres)

    def scores(block: slice) -> Array:
        return to.all_scores(X[block, :])[device.arange(block.stop - block.start), labels[block]]

    return fill_rows(device, scores, assignment_blocks(X, k), (), device.xp.float64)


def precise_rows_to(X: Matrix, centres: Array) -> DenseRowsTo | SparseRowsTo:
    """For ``all_scores``."""
    if isinstance(X, Csr):
        return SparseRowsTo(centres)
    return DenseRowsTo(centres, Frame.around(centres, namespace(X).float64), None)


def score_tiles(X: Matrix, k: int) -> list[slice]:
    return tiles(device_of(X), X.shape[0], 8 * (X.size / X.shape[0] + 4 * k))


def all_distances(X: Matrix, centres: Array) -> Array:
    """The Euclidean distance of every row to every centre, in the dtype of ``X``."""
    device, to, k = device_of(X), precise_rows_to(X, centres), centres.shape[0]
    return fill_rows(
        device,
        lambda tile: device.xp.sqrt(to.all_scores(X[tile, :])),
        score_tiles(X, k),
        (k,),
        X.dtype,
    )
