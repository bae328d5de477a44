"""Grow many trees together, a level at a time.

Each level summarises its nodes, finds the best split of those that may split, and sorts their
samples into the children. The number of array calls follows the depth, not the nodes or the trees.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuclassic._algorithms.trees.assembly import Record
from gpuclassic._algorithms.trees.level import Search, SortedRoots
from gpuclassic._algorithms.trees.model import Tree
from gpuclassic._algorithms.trees.pruning import Prospects, Pruning, prune
from gpuclassic._algorithms.trees.ranking import Ranked
from gpuclassic._algorithms.trees.scoring import Scorer
from gpuclassic._algorithms.trees.splitting import best_splits
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.random import hashed
from gpuclassic._ops.segments import Segments
from gpuclassic._ops.trees.routing import Tests, partition
from gpuclassic._ops.trees.summaries import Samples


@dataclass(frozen=True)
class Limits:
    features: int  # drawn for each node
    depth: int | None = None
    fewest_to_split: int = 2
    fewest_in_leaf: int = 1
    lightest_leaf: float = 0.0  # as a share of the tree's weight
    pruning: Pruning = Pruning()  # noqa: RUF009
    #: Whether a tree draws its features once, for all its nodes.
    draws_by_tree: bool = False
    #: Whether equally good features are chosen between at random, rather than by their numbers.
    shuffles_ties: bool = False


class Roots(NamedTuple):
    """The samples of each tree, and the uint64 key that all its draws come from."""

    nodes: Segments
    samples: Samples
    keys: Array


def _twice(values: Array) -> Array:
    xp = device_of(values).xp
    return xp.reshape(xp.stack([values, values], axis=1), (-1,))


def grow(
    data: Ranked, scorer: Scorer, limits: Limits, roots: Roots, sorted_roots: SortedRoots | None
) -> list[Tree]:
    device, width = scorer.device, data.X.shape[1]
    xp, (nodes, samples, keys), count = device.xp, roots, roots.nodes.count
    trees, sides = device.arange(count), xp.astype(device.arange(2), xp.uint64)
    record, root_keys, depth = Record(device), keys, 0
    draws, pruning, parents = limits.features < width, limits.pruning, np.empty(0, int)
    del roots  # so that the first level's samples can go
    samples = scorer.prepared(samples)
    while True:
        summary = scorer.summarise(nodes, samples)
        contents, may_split = summary.contents, summary.is_mixed
        if depth == 0:
            root_weights = summary.weights
        if limits.lightest_leaf:
            lightest = limits.lightest_leaf * root_weights[trees]
            contents = summary.with_lightest(lightest)
            may_split &= summary.weights >= 2 * lightest
        sizes = to_host(xp.where(may_split, nodes.sizes, 0))
        is_open = sizes >= max(limits.fewest_to_split, 2 * limits.fewest_in_leaf)
        if pruning.least_gain or pruning.most_leaves:
            found = to_host(summary.weights), to_host(summary.impurities)
            if depth == 0:
                prospects = Prospects(pruning, *found)
            else:
                is_open &= prospects.hopeful(parents, to_host(trees), *found)
        searched, best = np.flatnonzero(is_open), None
        if len(searched) and depth != limits.depth:
            search = Search(
                *(device, samples.rows, contents, scorer.criterion, limits.fewest_in_leaf, width),
                draw_keys=(root_keys[trees] if limits.draws_by_tree else keys) if draws else None,
                tie_keys=keys if limits.shuffles_ties or draws else None,
                nodes=searched,
                sizes=sizes[searched],
                slots=slice(0, limits.features),
                sorted_roots=None if depth or draws else sorted_roots,
                sure=scorer.surely_allowed(
                    nodes, samples, summary.gains, contents, limits.fewest_in_leaf
                ),
            )
            best = best_splits(search, data, widens=not limits.draws_by_tree)
        if best is None:
            record.add_level(trees, summary, device.arange(nodes.count))
            break
        splits, listed = best
        parents, is_leaf = to_host(splits.nodes), np.ones(nodes.count, bool)
        is_leaf[parents] = False
        record.add_splits(splits, listed)
        record.add_level(trees, summary, device.put(np.flatnonzero(is_leaf)))

        divided = Segments.from_host(device, sizes[parents])
        tests = Tests.of(
            splits.nodes, splits.features, splits.thresholds, splits.gaps_right, listed
        )
        begins = nodes.begins[splits.nodes]
        samples, lefts = partition(
            divided, begins, samples, data.X, tests, data.has_gaps, data.bins
        )
        starts = xp.reshape(xp.stack([divided.begins, divided.begins + lefts], axis=1), (-1,))
        nodes = Segments(xp.concat([starts, divided.starts[-1:]]), divided.total, divided.longest)
        trees, depth = _twice(trees[splits.nodes]), depth + 1
        if draws or limits.shuffles_ties:
            keys = xp.reshape(hashed(keys[splits.nodes][:, None], sides), (-1,))
    return [prune(tree, pruning) for tree in record.trees(count, scorer.width)]
