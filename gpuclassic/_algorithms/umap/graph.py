"""Weighted graphs that live on a device, as edges in the order of their two ends."""

import functools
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

    An absent edge weighs zero. With no ``second``, it is the first with its edges reversed.
    """
    device, count = first.held_by, first.count
    xp = device.xp
    reverse = (first.columns, first.rows, first.data)
    sides = [
        (first.rows, first.columns, first.data),
        reverse if second is None else (second.rows, second.columns, second.data),
    ]
    # One sort brings an edge's two sides together. The low bits say where to find its weight.
    rank_bits = max(first.longest_row, (second or first).longest_row).bit_length()
    vertex_bits = count.bit_length()
    if 2 * vertex_bits + rank_bits > 62:
        raise ValueError(f"A graph of {count} rows with so many neighbours is too large.")
    origins = (first, second or first)
    keys = xp.concat(
        [
            ((rows << vertex_bits | columns) << 1 | side) << rank_bits
            | device.arange(graph.size) - graph.starts[graph.rows]
            for side, ((rows, columns, _), graph) in enumerate(zip(sides, origins, strict=True))
        ]
    )
    keys = xp.sort(keys, stable=False)
    blocks = tiles(device, count, 64 * keys.shape[0] / count)
    ends = device.put(np.array([0, *(block.stop for block in blocks)], np.int64))
    cuts = to_host(xp.searchsorted(keys, ends << vertex_bits + 1 + rank_bits)).tolist()

    def edges(place: int) -> tuple[Array, Array, Array]:
        own = keys[cuts[place] : cuts[place + 1]]
        pairs, ranks = own >> rank_bits + 1, own & (1 << rank_bits) - 1
        rows, columns = pairs >> vertex_bits, pairs & (1 << vertex_bits) - 1
        is_second = own >> rank_bits & 1 == 1
        if second is None:
            weights = first.data[first.starts[xp.where(is_second, columns, rows)] + ranks]
        else:
            both = xp.concat([first.data, second.data])
            weights = both[
                xp.where(is_second, first.size + second.starts[rows], first.starts[rows]) + ranks
            ]
        edge = device.zeros(min(own.shape[0], 1), xp.bool)
        is_pair = pairs[1:] == pairs[:-1]
        has_next, is_repeat = xp.concat([is_pair, edge]), xp.concat([edge, is_pair])
        following = xp.where(has_next, xp.concat([weights[1:], weights[:1]]), 0.0)
        found = rule(xp.where(is_second, 0.0, weights), xp.where(is_second, weights, following))
        kept = indices_of(~is_repeat & (found > _NEGLIGIBLE))
        return rows[kept], columns[kept], found[kept]

    parts = map_blocks(device, edges, range(len(blocks)))
    return Graph.of_edges(count, *(xp.concat(part) for part in zip(*parts, strict=True)))
