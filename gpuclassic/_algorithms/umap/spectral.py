"""The Laplacian eigenmap of a connected graph: its smoothest coordinates that are not constant.

They are the leading eigenvectors of ``D^-½ W D^-½`` after the first, found by subspace iteration
with Chebyshev polynomials, which needs only products with the graph and tall, thin factorisations.
"""

import math

import numpy as np

from gpuclassic._algorithms.pca import with_fixed_signs
from gpuclassic._algorithms.umap.graph import Graph
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._ops.segments import Segments
from gpuclassic._ops.sparse_products import sparse_product

_SPARE_VECTORS = 4
_WHOLE_SPACE = 48  # vertices, up to which one round with every vector is exact
_GAIN = 10.0  # the natural logarithm of how much one round may amplify a vector
_TOLERANCE = 0.1  # of a vector's own eigenvalue of the Laplacian; the descent does the rest
_MOST_PRODUCTS = 1000
_GAPS = tuple(0.3 / 3**n for n in range(7))  # below 1, of the cuts of about that many products


def _normalised(graph: Graph) -> tuple[Graph, Array]:
    """``D^-½ W D^-½``, and its first eigenvector ``D^½`` as a column."""
    device = graph.held_by
    roots = device.xp.sqrt(
        sparse_product(graph, device.full((graph.count, 1), 1.0, device.xp.float64))
    )
    return graph.with_data(
        graph.data / (roots[:, 0][graph.rows] * roots[:, 0][graph.columns])
    ), roots


def _degree(cut: float) -> int:
    return math.ceil(_GAIN / math.acosh((3 - cut) / (1 + cut)))


def _filtered(matrix: Graph, basis: Array, image: Array, cut: float, degree: int) -> Array:
    """Damp the eigenvectors from -1 to ``cut``. ``image`` is the matrix times the basis."""
    middle, half = (cut - 1) / 2, (cut + 1) / 2
    before, now = basis, (image - middle * basis) / half
    for _ in range(degree - 1):
        following = sparse_product(matrix, now)
        following -= middle * now
        following *= 2 / half
        following -= before
        before, now = now, following
    return now


def eigenmap(graph: Graph, dimensions: int, generator: np.random.RandomState) -> Array:
    """A column for each of ``dimensions``, which must be fewer than the vertices."""
    device, count = graph.held_by, graph.count
    xp, (matrix, roots) = device.xp, _normalised(graph)
    width = count - 1 if count <= _WHOLE_SPACE else min(dimensions + _SPARE_VECTORS, count - 1)
    basis, products = device.put(generator.uniform(-1, 1, (count, width))), 0
    while True:
        # The first eigenvector is known, and the others are orthogonal to it.
        basis = device.put(xp.linalg.qr(xp.concat([roots, basis], axis=1))[0][:, 1:])
        image = sparse_product(matrix, basis)
        values, rotation = xp.linalg.eigh(basis.T @ image)
        values, rotation = xp.flip(values), xp.flip(rotation, axis=1)
        basis, image = basis @ rotation, image @ rotation
        errors = image[:, :dimensions] - basis[:, :dimensions] * values[:dimensions]
        summary = to_host(xp.concat([values, xp.sum(errors * errors, axis=0)]))
        values, residuals = summary[:width], np.sqrt(summary[width:])
        # The least eigenvalue may be all but zero, so the others say how exact it needs to be.
        is_found = residuals.max() <= _TOLERANCE * (1 - values[dimensions - 1])
        if is_found or products >= _MOST_PRODUCTS or width == count - 1:
            return with_fixed_signs(basis[:, :dimensions] / roots)
        cut = min(max(float(values[-1]), -0.9), 1 - 1e-9)
        degree = min(_degree(cut), _MOST_PRODUCTS - products)
        basis, products = _filtered(matrix, basis, image, cut, degree), products + degree


def rough_eigenmaps(
    graph: Graph, groups: Segments, dimensions: int, generator: np.random.RandomState
) -> Array:
    """The eigenmaps of many components at once, each up to a rotation and with unit variance.

    The vertices of each of ``groups`` are a component, and far more than ``dimensions``.
    """
    device, count = graph.held_by, graph.count
    xp, (matrix, roots) = device.xp, _normalised(graph)
    members = Graph(groups.starts, device.arange(count), device.full(count, 1.0, xp.float64))

    def sums(values: Array) -> Array:
        return xp.take(sparse_product(members, values), groups.owners, axis=0)

    volumes = sums(roots * roots)

    def orthogonal(basis: Array) -> Array:
        """Within each component, to each other and to the first eigenvector, and as long as it."""
        found = [roots]
        for _ in range(dimensions):
            basis = basis - found[-1] * (sums(found[-1] * basis) / volumes)
            first, basis = basis[:, :1], basis[:, 1:]
            found.append(first * xp.sqrt(volumes / (sums(first * first) + 1e-300)))
        return device.put(xp.concat(found[1:], axis=1))

    basis = device.put(generator.uniform(-1, 1, (count, dimensions)))
    image = sparse_product(matrix, basis)
    for gap in _GAPS:
        basis = orthogonal(_filtered(matrix, basis, image, 1 - gap, _degree(1 - gap)))
        image = sparse_product(matrix, basis)
        # Once every last vector is rougher than this, a higher cut would amplify nothing more.
        if float(xp.max(sums(basis[:, -1:] * image[:, -1:]) / volumes)) < 1 - gap / 4:
            break
    return basis / roots
