"""The best split of each node in a level, among the features that it draws."""

from dataclasses import replace

import numpy as np

from gpuclassic._algorithms.trees.categorical import categorical_splits
from gpuclassic._algorithms.trees.level import Listed, Search, Splits
from gpuclassic._algorithms.trees.numeric import numeric_splits
from gpuclassic._algorithms.trees.ranking import Ranked, RankedSparse
from gpuclassic._algorithms.trees.sparse import sparse_splits
from gpuclassic._backend.devices import Array, namespace, to_host
from gpuclassic._ops.segments import indices_of, order_by
from gpuclassic._ops.trees.cuts import NO_SPLIT

_WIDENING = 8  # of the features searched, from one round to the next


def _joined(parts: list[Splits]) -> Splits:
    if len(parts) == 1:
        return parts[0]
    xp = namespace(parts[0].nodes)
    return Splits(*(xp.concat(field) for field in zip(*parts, strict=True)))


def _taken(splits: Splits, chosen: Array) -> Splits:
    return Splits(*(field[chosen] for field in splits))


def _one_round(search: Search, data: Ranked) -> tuple[Splits | None, list[Listed]]:
    listed = []
    if isinstance(data, RankedSparse):
        found = sparse_splits(search, data)
    else:
        found = numeric_splits(search, data)
        for splits, own in () if data.categorical is None else categorical_splits(search, data):
            found.append(splits)
            listed.append(own)
    if not found:
        return None, []
    splits = _joined(found)
    if len(found) > 1:
        splits = _taken(splits, search.choose_among(splits.nodes, splits.scores, splits.priorities))
    return _taken(splits, indices_of(splits.scores > NO_SPLIT)), listed


def _of_winners(listed: list[Listed], splits: Splits) -> Array:
    """The sorted ``split << 32 | category`` of the lists that belong to ``splits``."""
    xp = namespace(splits.nodes)
    if not listed:
        return splits.nodes[:0]
    nodes, features, codes = (xp.concat(field) for field in zip(*listed, strict=True))
    at = xp.searchsorted(splits.nodes[:-1], nodes)
    won = indices_of((splits.nodes[at] == nodes) & (splits.features[at] == features))
    return xp.sort(at[won] << 32 | codes[won])


def best_splits(search: Search, data: Ranked, widens: bool) -> tuple[Splits, Array] | None:
    """The splits in the order of their nodes, and their listed categories; or None for no split.

    If ``widens``, a node whose features allow no split goes on to more of them.
    """
    rounds, listed = [], []
    while True:
        splits, own = _one_round(search, data)
        listed += own
        solved = 0 if splits is None else splits.nodes.shape[0]
        if splits is not None and solved:
            rounds.append(splits)
        if solved == len(search.nodes) or not widens or search.slots.stop == search.width:
            break
        left = np.ones(len(search.nodes), bool)
        if splits is not None:
            left[np.searchsorted(search.nodes, to_host(splits.nodes))] = False
        slots = slice(search.slots.stop, min(search.slots.stop * _WIDENING, search.width))
        search = replace(search.only(left), slots=slots)
    if not rounds:
        return None
    splits = _joined(rounds)
    if len(rounds) > 1:
        splits = _taken(splits, order_by(splits.nodes))
    return splits, _of_winners(listed, splits)
