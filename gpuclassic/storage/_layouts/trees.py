"""Trees. The members that one fit grew differ only in seed and tree, and so share a record."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuclassic._algorithms.trees.model import Tree
from gpuclassic._estimator import parameters as rules
from gpuclassic.storage._errors import require, within
from gpuclassic.storage._fields import Field, Part, State
from gpuclassic.storage._kinds import (
    ANY_FLOAT,
    FINITE,
    NOT_NEGATIVE,
    Array,
    Custom,
    Each,
    Range,
    index_of,
)
from gpuclassic.storage._values import is_rising
from gpuclassic.tree import DecisionTreeClassifier, DecisionTreeRegressor

_OWN = {"random_state", "tree_", "_sample"}
_PLAIN = (int, float, str)


def _are_siblings(first: Any, other: Any) -> bool:
    is_tree = type(first) in (DecisionTreeClassifier, DecisionTreeRegressor)
    if not (is_tree and type(other) is type(first) and vars(first).keys() == vars(other).keys()):
        return False
    pairs = ((ours, vars(other)[name]) for name, ours in vars(first).items() if name not in _OWN)
    return all(a is b or (type(a) is type(b) and type(a) in _PLAIN and a == b) for a, b in pairs)


def runs_of_siblings(models: Sequence[Any]) -> list[list[Any]]:
    runs: list[list[Any]] = []
    for model in models:
        if runs and _are_siblings(runs[-1][0], model):
            runs[-1].append(model)
        else:
            runs.append([model])
    return runs


def _check_splits(tree: Tree, widths: np.ndarray) -> None:
    """``widths`` are the columns' numbers of categories, or -1 for numbers."""
    splits = tree.splits
    require(tree.node_count == 2 * len(splits) + 1, "a split does not have two children")
    is_downward = is_rising(splits) and (splits < np.arange(1, tree.node_count, 2)).all()
    require(is_downward, "a split does not come before its children, so it may be in a cycle")
    by_split = widths[tree.features]
    is_fitting = np.array_equal(np.isnan(tree.thresholds), by_split >= 0)
    require(is_fitting, "a threshold must be NaN just where its column is categorical")
    if len(tree.listed):
        by_node = np.zeros(tree.node_count, np.int64)
        by_node[splits] = by_split
        is_known = (tree.listed & 0xFFFFFFFF < by_node[tree.listed >> 32]).all()
        require(is_known and is_rising(tree.listed), "a listed category is unknown or out of order")


def _check_answers(tree: Tree, classifies: bool) -> None:
    require(tree.columns.max() < tree.width, "a leaf's class is out of range")
    is_ordered = is_rising(tree.leaves.astype(np.int64) << 32 | tree.columns)
    require(is_ordered, "the leaves' answers are out of order")
    is_leaf = np.zeros(tree.node_count, bool)
    is_leaf[tree.leaves] = True
    is_whole = np.count_nonzero(is_leaf) == len(tree.splits) + 1 and not is_leaf[tree.splits].any()
    require(is_whole, "the answers are not those of just the leaves")
    require(tree.weights[0] > 0, "it has no weight")
    if classifies:
        require(
            0 <= tree.shares.min() <= tree.shares.max() < 1 + 1e-6, "a share is not from 0 to 1"
        )


def _restore(model: Any, state: State) -> list[Any]:
    model._describe_input()
    model._gappy = tuple(state["features_with_gaps"].tolist())
    classifies = hasattr(model, "classes_")
    widths = np.array([-1 if own is None else len(own) for own in model._categories], np.int32)
    members = []
    for index, seed in enumerate(state["seeds"]):
        own = {field.name: state[field.name][index] for field in TREES.fields}
        tree = Tree(
            width=len(model.classes_) if classifies else 1,
            sizes=own["node_rows"],
            weights=own["node_weights"],
            impurities=own["node_impurities"],
            splits=own["split_nodes"],
            features=own["split_features"],
            thresholds=own["split_thresholds"],
            gaps_right=own["split_gaps_right"],
            listed=own["listed_nodes"].astype(np.int64) << 32 | own["listed_codes"],
            leaves=own["answer_nodes"],
            columns=own["answer_classes"],
            shares=own["answer_values"],
        )
        with within(f"tree {index}"):
            _check_splits(tree, widths)
            _check_answers(tree, classifies)
        members.append(model._sibling(tree, seed))
    return members


def _by_tree(
    name: str, dtype: str, size: str, limits: Range, meaning: str, source: Any = None
) -> Field:
    source = f"tree_.grown.{source}" if isinstance(source, str) else source
    return Field(name, Each("trees", Array(dtype, size, limits)), meaning, source)


_NODE, _FEATURE = index_of("nodes"), index_of("features")
_SEED = Custom("seed", lambda value: any(own.holds(value) for own in rules.RANDOM_STATE))
TREES = Part(
    "Trees",
    (
        Field("seeds", Each("trees", _SEED), "Its `random_state`", lambda m: m.random_state),
        _by_tree("node_rows", "int32", "nodes", Range(1), "The rows that reached a node", "sizes"),
        _by_tree("node_weights", "float64", "nodes", NOT_NEGATIVE, "Their weight", "weights"),
        _by_tree("node_impurities", "float64", "nodes", FINITE, "Their impurity", "impurities"),
        _by_tree(
            "split_nodes",
            "int32",
            "splits",
            _NODE,
            "The nodes that split, in rising order. Nodes are numbered breadth first, so split j "
            "has the children 2j + 1 (left) and 2j + 2 (right)",
            "splits",
        ),
        _by_tree("split_features", "int32", "splits", _FEATURE, "The column tested", "features"),
        _by_tree(
            "split_thresholds",
            "float64",
            "splits",
            ANY_FLOAT,
            "A greater value goes right. NaN for a categorical column",
            "thresholds",
        ),
        _by_tree(
            "split_gaps_right",
            "bool",
            "splits",
            FINITE,
            "Whether gaps go right, and with them the categories that are not listed",
            "gaps_right",
        ),
        _by_tree(
            "listed_nodes",
            "int32",
            "listed",
            _NODE,
            "With `listed_codes`, sorted pairs of a node and a category that goes the other way "
            "than gaps",
            lambda model: model.tree_.grown.listed >> 32,
        ),
        _by_tree(
            "listed_codes",
            "int32",
            "listed",
            NOT_NEGATIVE,
            "The category's position among its column's",
            lambda model: model.tree_.grown.listed & 0xFFFFFFFF,
        ),
        _by_tree(
            "answer_nodes",
            "int32",
            "answers",
            _NODE,
            "With `answer_classes`, sorted pairs of a leaf and a class. Every leaf has some",
            "leaves",
        ),
        _by_tree(
            "answer_classes",
            "int32",
            "answers",
            NOT_NEGATIVE,
            "The class, or 0 in regression",
            "columns",
        ),
        _by_tree(
            "answer_values",
            "float64",
            "answers",
            Range(-1e101, 1e101),
            "The class's share of the leaf, or the leaf's mean target",
            "shares",
        ),
    ),
    _restore,
    is_plural=True,
)
GAPS = Part(
    "Gaps",
    (
        Field(
            "features_with_gaps",
            Array("int64", "gappy", _FEATURE),
            "The columns that had gaps in the fit",
            lambda model: np.array(model.tree_.features_with_gaps, np.int64),
        ),
    ),
)
