"""Metrics, as canonical scores that order pairs the way their distances do."""

from dataclasses import dataclass
from typing import NamedTuple

from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.kernels.language import Formula, widen
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops import folds
from gpuclassic._ops.pairs import Factors, fold_pairs, fold_sparse_pairs

#: A relative allowance that covers the rounding of any canonical score.
MARGIN = 1 + 2.0**-30
_PARALLEL = 1e-30  # a cosine score below this is rounding error, and becomes zero

_FOLDS = {
    "euclidean": folds.squares,
    "sqeuclidean": folds.squares,
    "manhattan": folds.absolutes,
    "chebyshev": folds.largest,
    "minkowski": folds.powers,
    "cosine": folds.unit_squares,
}


def pair_scores(
    left: Matrix,
    right: Matrix,
    i: Array,
    j: Array,
    fold: Formula = folds.squares,
    factors: Factors | None = None,
) -> Array:
    """Canonical scores of ``left[i]`` with ``right[j]``. Both are dense, or both sparse."""
    if isinstance(left, Csr):
        return fold_sparse_pairs(left, right, i, j, fold, factors)
    return fold_pairs(left, right, i, j, fold, factors)


def row_lengths(X: Matrix, fold: Formula = folds.squares) -> Array:
    """The canonical score of each row with the origin."""
    device, count = device_of(X), X.shape[0]
    origin = device.zeros((1, X.shape[1]), X.dtype)
    if isinstance(X, Csr):
        origin = Csr.from_dense(origin)
    return pair_scores(X, origin, device.arange(count), device.zeros(count, device.xp.int64), fold)


def _snapped(scores: Array) -> Array:
    """Keep 40 bits, so that scores equal in exact arithmetic stay tied through roots."""
    spread = scores * (2.0**13 + 1)
    return spread - (spread - scores)


class Points(NamedTuple):
    """Rows, with what their metric needs to know about each."""

    rows: Matrix
    inverse_lengths: Array | None = None


@dataclass(frozen=True)
class Metric:
    """``name`` is one of those in ``_FOLDS``, or "precomputed". Only "minkowski" reads ``p``."""

    name: str
    p: float = 2.0

    @property
    def fold(self) -> Formula:
        return _FOLDS[self.name]

    def points(self, rows: Matrix) -> Points:
        if self.name != "cosine":
            return Points(rows)
        xp = namespace(rows)
        lengths = xp.sqrt(row_lengths(rows))
        return Points(rows, 1 / xp.where(lengths > 0, lengths, xp.inf))

    def scores(self, queries: Points, references: Points, i: Array, j: Array) -> Array:
        xp = namespace(i)
        pairs = (queries.rows, references.rows, i, j)
        if self.name == "precomputed":
            return widen(queries.rows[i, j])
        if self.name == "cosine":
            # |x/|x| - y/|y||² is twice the distance and, unlike 1 - cos, keeps small angles.
            a, b = xp.take(queries.inverse_lengths, i), xp.take(references.inverse_lengths, j)
            scores = _snapped(pair_scores(*pairs, self.fold, Factors(a, b)))
            scores = xp.where(scores < _PARALLEL, 0.0, scores)
            return xp.where((a > 0) & (b > 0), scores, 2.0)
        if self.name == "minkowski":
            # In units of the largest difference, no power overflows and none is lost.
            unit = pair_scores(*pairs, folds.largest)
            sums = pair_scores(*pairs, self.fold, Factors(xp.where(unit > 0, unit, 1.0), self.p))
            return xp.where(sums > 1, _snapped(unit * folds.power(sums, 1 / self.p)), unit)
        return pair_scores(*pairs, self.fold)

    def distances(self, scores: Array) -> Array:
        if self.name == "euclidean":
            return namespace(scores).sqrt(scores)
        return scores / 2 if self.name == "cosine" else scores

    def unrounded(self, scores: Array) -> Array:
        """What screens, which bound scores before they become zero, must compare with."""
        return scores + 2 * _PARALLEL if self.name == "cosine" else scores

    def score_beyond(self, distance: float) -> float:
        """A score that no pair within ``distance`` exceeds."""
        score = {"euclidean": distance * distance, "cosine": 2 * distance}.get(self.name, distance)
        return score * MARGIN
