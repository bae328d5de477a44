"""Weighted graphs that live on a device, as edges in the order of their two ends."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import Array, Device, device_of, namespace, to_host
from gpuclassic._backend.sparse import Csr
from gpuclassic._ops.segments import Segments, indices_of

#: Weights up to this count as zero. float32 holds all others, on a GPU too.
_NEGLIGIBLE = 1e-30


class Graph(Csr):
    """Vertex ``i`` has the edges from ``starts[i]``, to ``columns``, with the weights ``data``.

    Unlike other sparse matrices it is born on its device, and comes to the host only if asked.
    """

    def __init__(self, starts: Array, columns: Array, data: Array) -> None:
        self.starts, self.columns, self.indices, self.data = starts, columns, columns, data
        self.held_by, self.dtype = device_of(starts), data.dtype
        self.count: int = starts.shape[0] - 1
        self.shape, self.size = (self.count, self.count), columns.shape[0]

    @functools.cached_property
    def host(self) -> Any:
        parts = (to_host(self.data), to_host(self.columns), to_host(self.starts))
        return scipy.sparse.csr_matrix(parts, shape=self.shape, dtype=np.float32)

    @classmethod
    def of_edges(cls, count: int, rows: Array, columns: Array, data: Array) -> "Graph":
        """From edges that are in order of their ``rows``."""
        device = device_of(rows)
        return cls(device.xp.searchsorted(rows, device.arange(count + 1)), columns, data)

    @classmethod
    def without_edges(cls, device: Device, count: int) -> "Graph":
        none = device.zeros(0, device.xp.int64)
        return cls.of_edges(count, none, none, device.zeros(0, device.xp.float64))

    @functools.cached_property
    def longest_row(self) -> int:
        return int(self.held_by.xp.max(self.starts[1:] - self.starts[:-1]))

    @functools.cached_property
    def segments(self) -> Segments:
        return Segments(self.starts, self.size, self.longest_row)

    @functools.cached_property
    def rows(self) -> Array:
        return self.segments.owners

    def with_data(self, data: Array) -> "Graph":
        graph = Graph(self.starts, self.columns, data)
        graph.segments = self.segments
        return graph

    def only(self, is_kept: Array) -> "Graph":
        """The graph of some of the edges."""
        kept = indices_of(is_kept)
        starts = self.held_by.xp.searchsorted(kept, self.starts)
        return Graph(starts, self.columns[kept], self.data[kept])

    def renumbered(self, order: Array) -> "Graph":
        """The graph whose vertex ``i`` is ``order[i]``. A vertex's edges keep their order."""
        edges = Segments.sized(self.segments.sizes[order])
        at = edges.counted_from(self.starts[order])
        places = namespace(order).argsort(order, stable=False)
        return Graph(edges.starts, places[self.columns[at]], self.data[at])

    def with_copies(self, kept: np.ndarray, places: np.ndarray) -> Any:
        """As a SciPy matrix over more rows, of which row ``i`` is a copy of vertex ``places[i]``.

        The rows ``kept`` take the vertices' edges, and each other row is joined to its original.
        """
        if len(kept) == len(places):
            return self.host
        edges, originals = self.host.tocoo(), kept[places]
        copies = np.flatnonzero(originals != np.arange(len(places)))
        rows = np.concatenate([kept[edges.row], copies, originals[copies]])
        columns = np.concatenate([kept[edges.col], originals[copies], copies])
        weights = np.concatenate([edges.data, np.ones(2 * len(copies), np.float32)])
        return scipy.sparse.csr_matrix((weights, (rows, columns)), shape=(len(places),) * 2)


def combined(first: Graph, second: Graph | None, rule: Callable[[Array, Array], Array]) -> Graph:
    """Each edge of either graph, weighted by ``rule`` of its two weights, unless that gives zero.

    An absent edge weighs zero. With no ``second``, it is the first with its edges reversed. Neither
    may be without edges.
    """
    device, count, other = first.held_by, first.count, second or first
    xp, vertex_bits = device.xp, count.bit_length()
    rank_bits = max(first.longest_row, other.longest_row).bit_length()
    if 2 * vertex_bits + rank_bits > 62:
        raise ValueError(f"A graph of {count} rows with so many neighbours is too large.")

    def keys_of(graph: Graph, side: int) -> Array:
        """An edge's ends, which graph it is in, and its rank in its row, in that order."""
        is_reversed = side == 1 and second is None
        rows, columns = (graph.columns, graph.rows) if is_reversed else (graph.rows, graph.columns)
        ranks = graph.segments.counted_from(xp.zeros_like(graph.segments.begins))
        return ((rows << vertex_bits | columns) << 1 | side) << rank_bits | ranks

    keys = xp.sort(xp.concat([keys_of(first, 0), keys_of(other, 1)]), stable=False)
    blocks = tiles(device, count, 64 * keys.shape[0] / count)
    ends = device.put(np.array([0, *(block.stop for block in blocks)], np.int64))
    cuts = to_host(xp.searchsorted(keys, ends << vertex_bits + 1 + rank_bits)).tolist()

    def edges(part: slice) -> tuple[Array, Array, Array]:
        pairs, ranks = keys[part] >> rank_bits + 1, keys[part] & (1 << rank_bits) - 1
        rows, columns = pairs >> vertex_bits, pairs & (1 << vertex_bits) - 1
        is_other = keys[part] >> rank_bits & 1 == 1

        def weights(graph: Graph, owners: Array, is_own: Array) -> Array:
            return xp.where(
                is_own, graph.data[xp.where(is_own, graph.starts[owners] + ranks, 0)], 0.0
            )

        a, b = (
            weights(first, rows, ~is_other),
            weights(other, rows if second else columns, is_other),
        )
        # An edge that both graphs have stands twice, and the first takes over the second's weight.
        is_pair, none = pairs[1:] == pairs[:-1], xp.zeros_like(is_other[:1])
        b = xp.where(xp.concat([is_pair, none]), xp.concat([b[1:], b[:1]]), b)
        found = rule(a, b)
        kept = indices_of(~xp.concat([none, is_pair]) & (found > _NEGLIGIBLE))
        return rows[kept], columns[kept], found[kept]

    parts = map_blocks(device, edges, [slice(a, b) for a, b in itertools.pairwise(cuts) if a < b])
    return Graph.of_edges(count, *(xp.concat(part) for part in zip(*parts, strict=True)))
