"""The connected components of a symmetric graph, in a logarithmic number of rounds."""

from gpuclassic._algorithms.umap.graph import Graph
from gpuclassic._backend.devices import Array, namespace
from gpuclassic._backend.kernels.language import minimum
from gpuclassic._ops.segments import indices_of


def _roots(parents: Array) -> Array:
    xp = namespace(parents)
    while not xp.all((grandparents := parents[parents]) == parents):
        parents = grandparents
    return parents


def component_labels(graph: Graph) -> Array:
    """The lowest vertex that each vertex is connected with. A vertex's edges must be in order.

    In each round every group joins the lowest group beside it, and the edges within groups go.
    """
    xp, each = graph.held_by.xp, graph.held_by.arange(graph.count)
    labels, rows, columns = each, graph.rows, graph.columns
    while edges := rows.shape[0]:
        firsts = minimum(xp.searchsorted(rows, each), edges - 1)
        roots = _roots(xp.where(rows[firsts] == each, minimum(columns[firsts], each), each))
        labels, rows, columns = roots[labels], roots[rows], roots[columns]
        crossing = indices_of(rows != columns)
        keys = xp.sort(rows[crossing] << 32 | columns[crossing], stable=False)
        rows, columns = keys >> 32, keys & 0xFFFFFFFF
    return labels
