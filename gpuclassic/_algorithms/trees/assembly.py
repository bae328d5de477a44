"""Turn the levels of many trees, as they were grown on a device, into single trees on the host."""

from itertools import pairwise

import numpy as np

from gpuclassic._algorithms.trees.level import Splits
from gpuclassic._algorithms.trees.model import Tree
from gpuclassic._algorithms.trees.scoring import Summary
from gpuclassic._backend.devices import Array, Device, to_host
from gpuclassic._ops.segments import order_by


class Record:
    """The nodes so far, numbered across all the trees a level at a time."""

    def __init__(self, device: Device) -> None:
        self._device, self._count = device, 0
        xp = device.xp
        kinds = {
            "nodes": (xp.int64, xp.int32, xp.float64, xp.float64),
            "splits": (xp.int64, xp.int32, xp.float64, xp.bool),
            "listed": (xp.int64, xp.int64),
            "answers": (xp.int64, xp.int32, xp.float64),
        }
        self._tables = {
            name: [[device.empty(0, dtype)] for dtype in dtypes] for name, dtypes in kinds.items()
        }

    def _append(self, name: str, *values: Array) -> None:
        for parts, value in zip(self._tables[name], values, strict=True):
            parts.append(self._device.xp.astype(value, parts[0].dtype, copy=False))

    def add_splits(self, splits: Splits, listed: Array) -> None:
        """The splits of the level that is added next."""
        nodes = splits.nodes + self._count
        self._append("splits", nodes, splits.features, splits.thresholds, splits.gaps_right)
        if listed.shape[0]:
            self._append("listed", nodes[listed >> 32], listed & 0xFFFFFFFF)

    def add_level(self, trees: Array, summary: Summary, leaves: Array) -> None:
        nodes, columns, shares = summary.answers(leaves)
        self._append("answers", nodes + self._count, columns, shares)
        self._append("nodes", trees, summary.contents.sizes, summary.weights, summary.impurities)
        self._count += trees.shape[0]

    def trees(self, count: int, width: int) -> list[Tree]:
        """This empties the record, a field at a time, to keep the peak of memory low."""
        device = self._device
        xp = device.xp

        def joined(parts: list[Array]) -> Array:
            whole = xp.concat(parts)
            parts.clear()
            return whole

        def by_tree(values: Array, edges: list[int]) -> list[np.ndarray]:
            values = to_host(values)
            return [values[start:stop] for start, stop in pairwise(edges)]

        trees, *by_node = self._tables["nodes"]
        trees = joined(trees)
        order = order_by(trees)
        roots = xp.searchsorted(trees[order], device.arange(count + 1))
        edges, places = to_host(roots).tolist(), order_by(order)
        fields = [by_tree(joined(parts)[order], edges) for parts in by_node]
        for name in ("splits", "listed", "answers"):
            nodes, *rest = self._tables[name]
            nodes = joined(nodes)
            order = order_by(places[nodes])
            nodes = nodes[order]
            edges = to_host(xp.searchsorted(places[nodes], roots)).tolist()
            nodes = places[nodes] - roots[trees[nodes]]
            if name == "listed":
                fields.append(by_tree(nodes << 32 | joined(rest[0])[order], edges))
            else:
                fields.append(by_tree(xp.astype(nodes, xp.int32), edges))
                fields += [by_tree(joined(parts)[order], edges) for parts in rest]
        return [Tree(width, *own) for own in zip(*fields, strict=True)]
