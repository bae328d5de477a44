"""Principal components: the leading eigenvectors of ``(X - mean)ᵀ (X - mean)``.

Its eigenvalues, the squared singular values of the centred data, are called *energies* here.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse.linalg
import scipy.special

from gpuclassic._algorithms.centring import Centred
from gpuclassic._backend.devices import Array, namespace, to_host
from gpuclassic._backend.kernels.language import widen

# An energy is trusted if it is at least this share of the scale of the arithmetic that made it.
_TRUSTED = {32: 1e-3, 64: 1e-6}
#: An energy below this share of the largest is rounding error in the data itself.
NEGLIGIBLE = 1e-28


@dataclass(frozen=True)
class Components:
    directions: Array  # orthonormal columns
    energies: np.ndarray  # largest first
    remainder: float  # the sum of the energies left out


def _descending(data: Centred, matrix: Array, count: int) -> tuple[np.ndarray, Array]:
    values, vectors = data.device.largest_eigenpairs(matrix, count)
    return np.maximum(to_host(widen(values))[::-1], 0), data.xp.flip(widen(vectors), axis=1)


def _shortcut(data: Centred, matrix: Array, kept: int) -> Components | None:
    """A few eigenpairs in the data's own precision, if all that they report can be trusted."""
    xp, side = data.xp, matrix.shape[0]
    energies, vectors = _descending(data, xp.astype(matrix, data.dtype, copy=False), kept)
    remainder = float(xp.linalg.trace(matrix)) - energies.sum()
    # The largest energy overstates that scale, as a weak direction mixes many columns.
    least = _TRUSTED[xp.finfo(data.dtype).bits] * energies[0] / 10
    return Components(vectors, energies, remainder) if remainder / (side - kept) >= least else None


def _whole_spectrum(
    data: Centred, matrix: Array, is_wide: bool, needed: Callable[[np.ndarray], int]
) -> tuple[np.ndarray, Array]:
    """All the eigenpairs. The first ``needed`` energies, and the sum of the rest, are accurate.

    Squaring the data spoils its weakest directions. If those matter, the data is passed over
    again as seen in them alone, which gives them the accuracy of an SVD.
    """
    xp, side = data.xp, matrix.shape[0]
    energies, vectors = _descending(data, matrix, side)
    diagonal = xp.linalg.diagonal(matrix)
    rank = min(data.X.shape[0] - 1, int(xp.count_nonzero(diagonal)))
    # The products err in proportion to the columns that a direction mixes, and the eigensolver in
    # proportion to the largest energy.
    mixed = to_host(diagonal @ (vectors * vectors))
    least = np.maximum(_TRUSTED[xp.finfo(data.dtype).bits] * mixed, _TRUSTED[64] * energies[0])
    while True:
        energies[rank:] = 0
        doubtful = (energies < least) & (least > NEGLIGIBLE * energies[0])
        count = min(needed(energies), rank)
        is_rest_right = energies[count:rank].sum() >= least[count:rank][doubtful[count:rank]].sum()
        if not doubtful[:count].any() and is_rest_right:
            return energies, vectors
        cut = max(int(doubtful.argmax()), 1)
        weak = vectors[:, cut:]
        matrix = data.in_float64().gram(is_wide, weak)
        weak_energies, rotation = _descending(data, matrix, side - cut)
        vectors = xp.concat([vectors[:, :cut], weak @ rotation], axis=1)
        energies[cut:] = np.minimum(weak_energies, energies[cut - 1])
        least[:cut], least[cut:] = 0, _TRUSTED[64] * energies[cut]


def exact_components(
    data: Centred, wanted: int | Callable[[np.ndarray], int], reads_all: bool = False
) -> Components:
    """From the Gram matrix of the shorter side.

    ``wanted`` may be a function of the energies, and ``reads_all`` of them rather than their sums.
    """
    xp, (count, columns) = data.xp, data.X.shape
    is_wide, side = count < columns, min(count, columns)
    matrix = data.gram(is_wide)
    choose = wanted if callable(wanted) else lambda _: wanted
    found = None
    if isinstance(wanted, int) and 0 < 6 * wanted < side:
        found = _shortcut(data, matrix, wanted)
    if found is None:
        energies, vectors = _whole_spectrum(data, matrix, is_wide, len if reads_all else choose)
        kept = choose(energies)
        found = Components(vectors[:, :kept], energies[:kept], float(energies[kept:].sum()))
    if not is_wide:
        return found
    if len(found.energies) == 0:
        return replace(found, directions=data.device.zeros((columns, 0), xp.float64))
    if found.energies[-1] < _TRUSTED[32] * found.energies[0]:
        data = data.in_float64()
    return replace(found, directions=xp.linalg.qr(data.transposed_times(found.directions))[0])


def _within(data: Centred, basis: Array, kept: int) -> Components:
    """The best ``kept`` directions in the span of orthonormal columns."""
    xp = data.xp
    seen = data.times(basis, xp.float64)
    energies, rotation = _descending(data, seen.T @ seen, basis.shape[1])
    remainder = max(data.sum_of_squares() - energies[:kept].sum(), 0.0)
    return Components(basis @ rotation[:, :kept], energies[:kept], remainder)


def randomised_components(
    data: Centred, kept: int, oversamples: int, iterations: int, generator: np.random.RandomState
) -> Components:
    """Subspace iteration from a random start, after Halko, Martinsson and Tropp."""
    xp, (count, columns) = data.xp, data.X.shape
    basis = data.device.put(
        generator.normal(size=(columns, min(kept + oversamples, count, columns)))
    )
    for step in range(iterations + 1):
        seen = data.times(basis, data.dtype)
        # One side is enough to keep the columns apart, and the shorter is cheaper.
        basis = data.transposed_times(xp.linalg.qr(widen(seen))[0] if count < columns else seen)
        if count >= columns or step == iterations:
            basis = xp.linalg.qr(basis)[0]
    return _within(data, basis, kept)


def lanczos_components(
    data: Centred, kept: int, tolerance: float, generator: np.random.RandomState
) -> Components:
    """ARPACK steers from the host, and the products with the data run on its device."""
    xp, (count, columns) = data.xp, data.X.shape
    is_wide, side = count < columns, min(count, columns)
    data, total = data.in_float64(), data.sum_of_squares()

    def product(vector: np.ndarray) -> np.ndarray:
        column = data.device.put(vector.reshape(-1, 1))
        if is_wide:
            return to_host(data.times(data.transposed_times(column), xp.float64)) / total
        return to_host(data.transposed_times(data.times(column, xp.float64))) / total

    vectors = np.eye(side, kept)
    if total > 0:
        operator = scipy.sparse.linalg.LinearOperator((side, side), product, dtype=np.float64)
        start = generator.uniform(-1, 1, side)
        vectors = scipy.sparse.linalg.eigsh(operator, kept, v0=start, tol=tolerance**2)[1]
    basis = data.device.put(vectors[:, ::-1])
    return _within(data, xp.linalg.qr(data.transposed_times(basis) if is_wide else basis)[0], kept)


def with_fixed_signs(directions: Array) -> Array:
    """Make each column's largest entry positive, or the first of several that are nearly equal."""
    xp = namespace(directions)
    if directions.shape[1] == 0:
        return directions
    sizes = xp.abs(directions)
    is_largest = xp.astype(sizes >= (1 - 1e-5) * xp.max(sizes, axis=0), xp.int8)
    deciding = xp.argmax(is_largest, axis=0, keepdims=True)
    return directions * xp.sign(xp.take_along_axis(directions, deciding, axis=0))


def count_for_fraction(energies: np.ndarray, fraction: float) -> int:
    """The fewest components that explain more than ``fraction`` of the variance."""
    running = energies.cumsum()
    if running[-1] == 0:
        return 1
    return min(
        int(np.searchsorted(running, fraction * running[-1], side="right")) + 1, len(running)
    )


def count_by_evidence(energies: np.ndarray, rows: int) -> int:
    """Minka's choice: the rank whose probabilistic PCA has the most evidence, after Laplace."""
    size = len(energies)
    if size == 1 or energies[0] == 0:
        return 1
    spectrum = np.maximum(energies / energies[0], 1e-15)
    ranks = np.arange(1, size)
    noise = spectrum[::-1].cumsum()[-2::-1] / (size - ranks)
    freedom = size * ranks - ranks * (ranks + 1) / 2

    def logs(gaps: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(gaps, 1e-300))

    halves, inverse = (size - ranks + 1) / 2, 1 / spectrum
    prior = (scipy.special.gammaln(halves) - halves * math.log(math.pi) - math.log(2)).cumsum()
    fit = -rows / 2 * (np.log(spectrum[:-1]).cumsum() + (size - ranks) * np.log(noise))
    curvature = (
        np.triu(logs(spectrum[:, None] - spectrum), 1).sum(axis=1).cumsum()[:-1]
        + np.triu(logs(inverse - inverse[:, None]), 1).sum(axis=0).cumsum()[:-1]
        + np.tril(logs(1 / noise[:, None] - inverse)).sum(axis=1) * (size - ranks)
    )
    evidence = prior + fit - curvature / 2 + (freedom + ranks) / 2 * math.log(2 * math.pi / rows)
    return int(ranks[np.argmax(np.where(spectrum[:-1] > 1e-15, evidence, -np.inf))])
