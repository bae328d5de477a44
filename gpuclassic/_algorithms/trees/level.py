"""What the searches of a level share: its tiles, its features and its rule for ties."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from gpuclassic._backend import threads
from gpuclassic._backend.devices import Array, Device, namespace
from gpuclassic._ops.segments import Segments, first_best, order_by
from gpuclassic._ops.trees.cuts import NO_SPLIT, Contents
from gpuclassic._ops.trees.draws import draw_features, tie_priorities
from gpuclassic._ops.trees.impurity import Criterion
from gpuclassic._ops.trees.runs import Ranks, Runs, most_runs

_LEAST_SLOTS = 8  # a row of ranks is read for several features at once

#: The runs of one root, by their columns, for later trees that have the same rows.
SortedRoots: TypeAlias = dict[tuple[int, ...], Runs]


class Splits(NamedTuple):
    """Splits of some nodes. A categorical one has a NaN threshold."""

    nodes: Array
    scores: Array
    priorities: Array
    features: Array
    thresholds: Array
    gaps_right: Array


class Listed(NamedTuple):
    """The categories that go the other way than gaps, in the categorical splits of some nodes."""

    nodes: Array
    features: Array
    codes: Array


class Tile(NamedTuple):
    """Some nodes, and the places in their orders of features that are searched together."""

    nodes: Array
    samples: Segments
    slots: slice


@dataclass(frozen=True)
class Search:
    """One round of the search for a level's splits."""

    device: Device
    rows: Array  # of each sample
    contents: Contents
    criterion: Criterion
    fewest: int  # samples in a leaf
    width: int  # the number of features
    draw_keys: Array | None  # by node; None if every feature is searched
    tie_keys: Array | None  # by node; None if ties go to the lowest feature
    nodes: np.ndarray  # the ones to search
    sizes: np.ndarray  # of those
    slots: slice
    sure: Array  # by node: a weight with which a side is allowed for certain, or 0 if any is
    sorted_roots: SortedRoots | None

    def only(self, chosen: np.ndarray) -> "Search":
        return replace(self, nodes=self.nodes[chosen], sizes=self.sizes[chosen])

    def features(self, tile: Tile) -> Array:
        if self.draw_keys is not None:
            return draw_features(self.draw_keys[tile.nodes], tile.slots, self.width)
        each = self.device.arange(tile.slots.start, tile.slots.stop)
        return each + self.device.zeros((tile.samples.count, 1), each.dtype)

    def priorities(self, nodes: Array, features: Array) -> Array:
        return features if self.tie_keys is None else tie_priorities(self.tie_keys, nodes, features)

    def choose(self, scores: Array, priorities: Array, nodes: Segments) -> Array:
        """The place of each node's best candidate.

        A node whose drawn features gave no split goes on to others, and takes the best split of
        one of those that have any, chosen at random.
        """
        xp = self.device.xp
        if not self.is_first_round:
            valid = xp.where(scores > NO_SPLIT, xp.zeros_like(scores), NO_SPLIT)
            chosen = priorities[first_best(valid, priorities, nodes)]
            scores = xp.where(priorities == chosen[nodes.owners], scores, NO_SPLIT)
        return first_best(scores, priorities, nodes)

    def choose_among(self, nodes: Array, scores: Array, priorities: Array) -> Array:
        """As ``choose``, for candidates in any order. The results are in the order of the nodes."""
        order = order_by(nodes)
        return order[
            self.choose(scores[order], priorities[order], Segments.of_equals(nodes[order]))
        ]

    @property
    def is_first_round(self) -> bool:
        return self.slots.start == 0

    @property
    def sample_bytes(self) -> int:
        """The working memory of a sample in a run."""
        return (24 if self.device.piece_length else 12) if self.device.runs_kernels else 200

    def tiles(
        self,
        ranks: Ranks,
        sample_bytes: float,
        node_bytes: float,
        cuts_slots: bool = True,
        is_worst_case: bool = False,
    ) -> Iterator[Tile]:
        """Cut up the search, given the working memory of a sample and of a node in one slot."""
        device, slots = self.device, self.slots.stop - self.slots.start
        costs = np.cumsum((self.sizes * sample_bytes + node_bytes) * slots)
        share: float = device.budget() if is_worst_case else device.panel_bytes()
        if device.is_threaded:
            share = min(
                share,
                costs[-1] / threads.worthwhile_parts(costs[-1] / (32 if is_worst_case else 2)) + 1,
            )
        edges = {0, len(costs)}
        if costs[-1] > share:
            crossing = np.searchsorted(costs, np.arange(share, costs[-1], share))
            is_large = np.diff(costs, prepend=0)[crossing] > share
            edges.update(crossing.tolist(), (crossing[is_large] + 1).tolist())
        most = most_runs(ranks, int(self.sizes.max()))
        edges.update(range(0, len(costs), max(most // slots, 1)))
        for first, last in pairwise(sorted(edges)):
            samples = Segments.from_host(device, self.sizes[first:last])
            cost, parts = costs[last - 1] - (first and costs[first - 1]), 1
            if cuts_slots and last == first + 1:
                wanted = min(round(cost / share), -(-slots // _LEAST_SLOTS))
                parts = max(wanted, int(cost // device.budget()) + 1, -(-slots // most))
                if parts > 1 and device.is_threaded:
                    parts += -parts % threads.count()
            nodes, start = device.put(self.nodes[first:last]), self.slots.start
            for part in threads.evenly(slots, parts):
                yield Tile(nodes, samples, slice(start + part.start, start + part.stop))


def midway(low: Array, high: Array) -> Array:
    """A threshold from ``low`` up to, but never at, ``high``."""
    middle = low / 2 + high / 2
    return namespace(low).where((low <= middle) & (middle < high), middle, low)
