"""Limits that depend on the gains of splits, which are known only once their children are."""

import heapq
from typing import NamedTuple

import numpy as np
import scipy.sparse

from gpuclassic._algorithms.trees.model import Tree

_ROUNDING = 1e-12  # of a gain, as a share of its node's cost


class Pruning(NamedTuple):
    least_gain: float = 0.0
    most_leaves: int | None = None
    alpha: float = 0.0  # the price of a leaf, in cost-complexity pruning


def collapse(tree: Tree, kept: np.ndarray) -> Tree:
    """The tree in which every split that is not ``kept`` is a leaf."""
    if kept.all():
        return tree
    homes, kept = np.arange(tree.node_count), kept.copy()  # a lost node's home is a new leaf
    for splits, lefts, rights in tree.levels:
        parents = tree.splits[splits]
        kept[splits] &= homes[parents] == parents
        for children in (lefts, rights):
            homes[children] = np.where(kept[splits], homes[children], homes[parents])
    stays = homes == np.arange(tree.node_count)
    numbers, homes = np.cumsum(stays) - 1, homes[tree.leaves]
    is_old = homes == tree.leaves  # such a leaf keeps the bits of its shares
    parts = np.where(is_old, tree.shares, tree.amounts)
    merged = scipy.sparse.coo_array((parts, (homes, tree.columns)))
    merged.sum_duplicates()
    leaves, columns = merged.coords
    divisors = np.ones(tree.node_count)
    divisors[tree.splits] = tree.weights[tree.splits]
    listed = tree.listed[np.isin(tree.listed >> 32, tree.splits[kept])]
    return Tree(
        width=tree.width,
        sizes=tree.sizes[stays],
        weights=tree.weights[stays],
        impurities=tree.impurities[stays],
        splits=numbers[tree.splits[kept]].astype(np.int32),
        features=tree.features[kept],
        thresholds=tree.thresholds[kept],
        gaps_right=tree.gaps_right[kept],
        listed=numbers[listed >> 32] << 32 | listed & 0xFFFFFFFF,
        leaves=numbers[leaves].astype(np.int32),
        columns=columns.astype(np.int32),
        shares=merged.data / divisors[leaves],
    )


def _split_of_each_node(tree: Tree) -> list[int]:
    found = np.full(tree.node_count, -1)
    found[tree.splits] = np.arange(len(tree.splits))
    return found.tolist()


def _best_first(tree: Tree, most_leaves: int) -> np.ndarray:
    """The splits that are made if the leaf with the best gain is always split next."""
    kept = np.zeros(len(tree.splits), bool)
    gains, split_of = tree.gains.tolist(), _split_of_each_node(tree)
    waiting = [(0.0, 0)]
    for _ in range(min(most_leaves - 1, len(gains))):
        split = heapq.heappop(waiting)[1]
        kept[split] = True
        for child in split_of[2 * split + 1 : 2 * split + 3]:
            if child >= 0:
                heapq.heappush(waiting, (-gains[child], child))
    return kept


def _worth_their_leaves(tree: Tree, alpha: float) -> np.ndarray:
    """The splits of the smallest subtree that minimises its cost + alpha × its leaves."""
    profits, own, slack = np.zeros(tree.node_count), tree.gains - alpha, _ROUNDING * tree.costs
    for splits, lefts, rights in reversed(tree.levels):
        nodes, profit = tree.splits[splits], own[splits] + profits[lefts] + profits[rights]
        profits[nodes] = np.where(profit > slack[nodes], profit, 0)
    return profits[tree.splits] > 0


def prune(tree: Tree, limits: Pruning) -> Tree:
    if limits.least_gain:
        gains = tree.gains + _ROUNDING * tree.costs[tree.splits]
        tree = collapse(tree, gains >= limits.least_gain)
    if limits.most_leaves:
        tree = collapse(tree, _best_first(tree, limits.most_leaves))
    return collapse(tree, _worth_their_leaves(tree, limits.alpha)) if limits.alpha else tree


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """The alpha at which each weakest link is cut, from 0 up, and the leaves' cost after it.

    A subtree's links are a heap with the strongest on top. A split takes with it every link below
    it that is stronger than they are together.
    """
    gains, split_of = tree.gains.tolist(), _split_of_each_node(tree)
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    for split in reversed(range(len(gains))):
        below = (heaps.pop(child, []) for child in split_of[2 * split + 1 : 2 * split + 3])
        fewer, links = sorted(below, key=len)
        for link in fewer:
            heapq.heappush(links, link)
        gain, count = gains[split], 1
        while links and -links[0][0] >= gain / count:
            _, own_gain, own_count = heapq.heappop(links)
            gain, count = gain + own_gain, count + own_count
        heapq.heappush(links, (-gain / count, gain, count))
        heaps[split] = links
    cut = np.array([(0.0, 0.0, 0), *sorted(heaps.get(0, []), reverse=True)])
    return np.abs(cut[:, 0]), np.delete(tree.costs, tree.splits).sum() + np.cumsum(cut[:, 1])


class Prospects:
    """Spares the growing of nodes that pruning would remove.

    A node's *reach* is the least gain on the way to it. Best-first growth makes every split of a
    higher reach before any of a lower one.
    """

    def __init__(self, limits: Pruning, root_weights: np.ndarray, impurities: np.ndarray) -> None:
        self._limits, self._root_weights = limits, root_weights
        self._costs, self._reaches = impurities, np.full(len(impurities), np.inf)
        self._best = [np.empty(0)] * len(impurities)

    def hopeful(
        self, parents: np.ndarray, trees: np.ndarray, weights: np.ndarray, impurities: np.ndarray
    ) -> np.ndarray:
        """Which nodes of the next level are worth a search. ``parents`` are in the last one."""
        costs, above = weights / self._root_weights[trees] * impurities, self._costs[parents]
        gains = np.maximum(above - (costs[::2] + costs[1::2]), 0)
        reaches = np.minimum(self._reaches[parents], gains)
        bars = np.full(len(self._best), self._limits.least_gain)
        if most := self._limits.most_leaves:
            edges = np.searchsorted(trees[::2], np.arange(1, len(bars)))
            for tree, own in enumerate(np.split(reaches, edges)):
                self._best[tree] = best = np.sort(np.append(self._best[tree], own))[1 - most :]
                bars[tree] = max(bars[tree], best[0] if len(best) == most - 1 else 0)
        self._costs, self._reaches = costs, np.repeat(reaches, 2)
        return np.repeat(gains + _ROUNDING * above >= bars[trees[::2]], 2)
