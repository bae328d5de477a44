"""Where the descent starts."""

import math

import numpy as np

from gpuclassic._algorithms import pca
from gpuclassic._algorithms.centring import Centred
from gpuclassic._algorithms.umap.components import component_labels
from gpuclassic._algorithms.umap.graph import Graph
from gpuclassic._algorithms.umap.spectral import eigenmap, rough_eigenmaps
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.kernels.language import maximum, minimum
from gpuclassic._backend.sparse import Csr, Matrix, take_rows, without_empty_columns
from gpuclassic._ops.segments import Segments, indices_of, order_by

SIDE = 10.0  # of the cube in which every start lies
_JITTER = 1e-4
_MOST_EIGENMAPS = 8  # that are found one at a time, as each makes a GPU wait
_TANGLED = 100  # rows, from which the descent cannot untangle a random start unaided
_ROUGH_DIMENSIONS = 3  # in more, there is room to untangle
_FAINT = 1 / 500  # of the strongest edge: what acts about once in a whole descent
_FILLED = 0.8  # of the side of a component's cell


def _in_unit_cube(positions: Array) -> Array:
    xp = namespace(positions)
    lowest = xp.min(positions, axis=0)
    span = xp.max(positions, axis=0) - lowest
    return (positions - lowest) / xp.where(span > 0, span, 1.0)


def standardised(positions: Array, generator: np.random.RandomState) -> Array:
    """Fill the cube, and part the points that coincide, which no force could do."""
    noise = generator.uniform(-_JITTER, _JITTER, positions.shape)
    return SIDE * _in_unit_cube(positions) + device_of(positions).put(noise)


def random_start(
    like: Matrix, count: int, dimensions: int, generator: np.random.RandomState
) -> Array:
    return device_of(like).put(generator.uniform(size=(count, dimensions)))


def principal_start(X: Matrix, dimensions: int, generator: np.random.RandomState) -> Array:
    """The principal components, and zeros for the dimensions in which the rows do not vary."""
    X = without_empty_columns(X) if isinstance(X, Csr) else X
    device, kept = device_of(X), min(dimensions, X.shape[0] - 1, X.shape[1])
    xp, data = device.xp, Centred.about_its_mean(X, device.xp.float64)
    found = pca.randomised_components(data, kept, 10, 4, generator)
    kept = int((found.energies > pca.NEGLIGIBLE * found.energies[0]).sum())
    scores = data.times(pca.with_fixed_signs(found.directions), xp.float64)[:, :kept]
    return xp.concat([scores, device.zeros((X.shape[0], dimensions - kept), xp.float64)], axis=1)


def _cells(sizes: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners and sides of cells that tile the unit cube, with volumes in proportion to sizes.

    The cube is cut into strips by the first coordinate of ``places``, and those by the second.
    """
    corners, sides = np.zeros(places.shape), np.ones(places.shape)
    order, shares = np.argsort(places[:, 0], kind="stable"), sizes / sizes.sum()
    strips = np.empty(len(sizes), np.int64)
    strips[order] = np.arange(len(sizes))
    if places.shape[1] > 1:
        middles = np.cumsum(shares[order]) - shares[order] / 2
        strips[order] = middles * math.ceil(math.sqrt(len(sizes)))
    widths = np.bincount(strips, shares)
    corners[:, 0], sides[:, 0] = (np.cumsum(widths) - widths)[strips], widths[strips]
    if places.shape[1] > 1:
        order = np.lexsort((places[:, 1], strips))
        before = np.cumsum(shares[order]) - shares[order]
        corners[order, 1] = (before - corners[order, 0]) / sides[order, 0]
        sides[:, 1] = shares / sides[:, 0]
        sides[:, 2:] = np.sqrt(shares)[:, None]
        corners[:, 2:] = _in_unit_cube(places[:, 2:]) * (1 - sides[:, 2:])
    return corners + (1 - _FILLED) / 2 * sides, _FILLED * sides


def _connected_start(graph: Graph, dimensions: int, generator: np.random.RandomState) -> Array:
    found = min(dimensions, graph.count - 1)
    rest = random_start(graph, graph.count, dimensions - found, generator)
    return graph.held_by.xp.concat([_in_unit_cube(eigenmap(graph, found, generator)), rest], axis=1)


def _rough_starts(
    graph: Graph,
    is_chosen: Array,
    sizes: np.ndarray,
    dimensions: int,
    generator: np.random.RandomState,
) -> Array:
    """A start in the unit cube for the chosen vertices, which are components of these sizes."""
    device, chosen = graph.held_by, indices_of(is_chosen)
    xp, edges = device.xp, graph.only(is_chosen[graph.rows])
    starts = xp.concat([edges.starts[chosen], edges.starts[-1:]])
    part = Graph(starts, xp.searchsorted(chosen, edges.columns), edges.data)
    found = min(dimensions, _ROUGH_DIMENSIONS)
    maps = rough_eigenmaps(part, Segments.from_host(device, sizes), found, generator)
    rest = random_start(graph, part.count, dimensions - found, generator)
    return xp.concat([minimum(maximum(0.5 + maps / 4, 0.0), 1.0), rest], axis=1)


def spectral_start(
    graph: Graph, X: Matrix, dimensions: int, generator: np.random.RandomState
) -> Array:
    """The eigenmap of each component, in a cell of its own that lies as the component does in X.

    Small components, which the descent untangles unaided, start at random within their cells.
    Faint edges do not count: a clump that hung by them would take a whole dimension of the eigenmap
    for itself, and all other rows would start at one point.
    """
    device, xp = graph.held_by, graph.held_by.xp
    if graph.size:
        graph = graph.only(graph.data >= _FAINT * xp.max(graph.data))
    labels = component_labels(graph)
    if not xp.any(labels > 0):
        return _connected_start(graph, dimensions, generator)
    order = order_by(labels, -graph.segments.sizes)  # each component begins with a central row
    groups, graph = Segments.of_equals(labels[order]), graph.renumbered(order)
    starts, edges = to_host(groups.starts), to_host(graph.starts[groups.starts])
    sizes = np.diff(starts)
    positions = random_start(graph, graph.count, dimensions, generator)
    is_large = sizes >= max(graph.count / _MOST_EIGENMAPS, 2)
    if (is_medium := ~is_large & (sizes >= _TANGLED)).any():
        is_chosen = device.put(is_medium)[groups.owners]
        positions[is_chosen] = _rough_starts(
            graph, is_chosen, sizes[is_medium], dimensions, generator
        )
    for group in np.flatnonzero(is_large).tolist():
        (first, last), own = (
            starts[group : group + 2].tolist(),
            slice(*edges[group : group + 2].tolist()),
        )
        part = Graph(
            graph.starts[first : last + 1] - own.start, graph.columns[own] - first, graph.data[own]
        )
        positions[first:last, :] = _connected_start(part, dimensions, generator)
    places = to_host(principal_start(take_rows(X, order[groups.begins]), dimensions, generator))
    corners, sides = (xp.take(device.put(a), groups.owners, axis=0) for a in _cells(sizes, places))
    return xp.take(corners + sides * positions, xp.argsort(order, stable=False), axis=0)
