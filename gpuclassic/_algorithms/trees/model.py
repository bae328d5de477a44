"""A grown tree. It lives on the host, and holds nothing of how it was grown."""

import functools
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes are numbered a level at a time, so split ``j`` has the children 2j + 1 and 2j + 2."""

    width: int  # the number of classes, or 1 for regression
    # By node
    sizes: np.ndarray
    weights: np.ndarray
    impurities: np.ndarray
    # By split
    splits: np.ndarray  # its node, in rising order
    features: np.ndarray
    thresholds: np.ndarray  # NaN for a categorical feature
    gaps_right: np.ndarray
    #: The categories that go the other way than gaps, as sorted ``node << 32 | category``.
    listed: np.ndarray
    # What the leaves predict, in the order of the leaves: their classes' shares, or their means.
    leaves: np.ndarray
    columns: np.ndarray
    shares: np.ndarray

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def node_count(self) -> int:
        return len(self.sizes)

    @functools.cached_property
    def levels(self) -> list[tuple[slice, slice, slice]]:
        """For each depth that has splits: those, their left children and their right children."""
        edges = [0]
        while edges[-1] < len(self.splits):
            edges.append(int(self.splits.searchsorted(np.int32(2 * edges[-1] + 1))))
        return [
            (slice(a, b), slice(2 * a + 1, 2 * b + 1, 2), slice(2 * a + 2, 2 * b + 1, 2))
            for a, b in pairwise(edges)
        ]

    @property
    def costs(self) -> np.ndarray:
        """Each node's impurity, times its share of the whole weight."""
        return self.weights / self.weights[0] * self.impurities

    @property
    def gains(self) -> np.ndarray:
        """By how much each split lowers the cost."""
        costs = self.costs
        return np.maximum(costs[self.splits] - (costs[1::2] + costs[2::2]), 0)

    @property
    def amounts(self) -> np.ndarray:
        """``shares`` times their leaves' weights. Counts come out whole, so that their sums tie."""
        amounts = self.shares * self.weights[self.leaves]
        whole = np.rint(amounts)
        return np.where(np.abs(amounts - whole) <= 2.0**-51 * np.abs(whole), whole, amounts)

    def summed_upwards(self, values: np.ndarray) -> np.ndarray:
        """Add each node's row of ``values`` to all its ancestors', in place."""
        for splits, lefts, rights in reversed(self.levels):
            values[self.splits[splits]] += values[lefts] + values[rights]
        return values

    def values(self) -> np.ndarray:
        """What every node would predict as a leaf, as (nodes, width)."""
        values = np.zeros((self.node_count, self.width))
        values[self.leaves, self.columns] = self.amounts
        values = self.summed_upwards(values) / self.weights[:, None]
        values[self.leaves, self.columns] = self.shares
        return values

    @functools.cached_property
    def preorder(self) -> np.ndarray:
        """Each node's number in a depth-first walk that goes left first."""
        below = self.summed_upwards(np.ones(self.node_count, np.intp))
        numbers = np.zeros(self.node_count, np.intp)
        for splits, lefts, rights in self.levels:
            numbers[lefts] = numbers[self.splits[splits]] + 1
            numbers[rights] = numbers[lefts] + below[lefts]
        return numbers

    def voting(self, weight: float) -> "Tree":
        """The tree whose leaves each give ``weight`` to their first most likely class."""
        order = np.lexsort((self.columns, -self.shares, self.leaves))
        best = order[np.flatnonzero(np.diff(self.leaves, prepend=-1))]
        shares = np.full(len(best), weight)
        return replace(self, leaves=self.leaves[best], columns=self.columns[best], shares=shares)

    def depths(self) -> np.ndarray:
        depths = np.zeros(self.node_count, np.intp)
        for depth, (_, lefts, rights) in enumerate(self.levels, start=1):
            depths[lefts] = depths[rights] = depth
        return depths

    def paths(self, leaves: np.ndarray) -> Any:
        """A CSR matrix of the nodes, in ``preorder``, on the way to each of ``leaves``."""
        starts = np.concatenate([[0], np.cumsum(self.depths()[leaves] + 1)])
        passed, at, nodes = np.zeros(starts[-1], np.intp), starts[1:] - 1, leaves
        while len(nodes := nodes[(below_root := nodes > 0)]):
            at = at[below_root]
            passed[at] = self.preorder[nodes]
            at, nodes = at - 1, self.splits[nodes - 1 >> 1]
        parts = (np.ones(len(passed), np.intp), passed, starts)
        return scipy.sparse.csr_matrix(parts, shape=(len(leaves), self.node_count))
