"""A fitted tree in scikit-learn's layout."""

import functools
from typing import Any

import numpy as np

from gpuclassic._algorithms.trees.model import Tree
from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._backend.devices import CPU, to_host
from gpuclassic._estimator.given import Categories, Given
from gpuclassic._estimator.tables import read_table

LEAF, UNDEFINED = -1, -2


class TreeArrays:
    """The ``tree_`` of a fitted tree: read-only NumPy arrays by node, numbered depth first.

    A leaf has the children -1, and the feature and threshold -2. A row goes left if its value is
    at most the threshold, or if its category is in ``left_categories``.
    """

    n_outputs = 1

    def __init__(self, tree: Tree, categories: Categories, gappy: tuple[int, ...]) -> None:
        self.features_with_gaps = gappy
        self.grown, self.categories = tree, categories
        self.n_features = len(categories)
        self.node_count = self.capacity = tree.node_count
        self.n_leaves = len(tree.splits) + 1
        self.max_n_classes = tree.width

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeArrays, (self.grown, self.categories, self.features_with_gaps)

    @functools.cached_property
    def packed(self) -> Packed:
        return Packed([self.grown])

    def _by_node(self, values: np.ndarray, dtype: Any = None) -> np.ndarray:
        ordered = np.empty_like(values, dtype)
        ordered[self.grown.preorder] = values
        ordered.flags.writeable = False  # predictions would not follow a change
        return ordered

    def _by_split(self, values: np.ndarray, at_leaves: int, dtype: Any) -> np.ndarray:
        by_node = np.full(self.node_count, at_leaves, dtype)
        by_node[self.grown.splits] = values
        return self._by_node(by_node)

    @property
    def n_classes(self) -> np.ndarray:
        return np.array([self.max_n_classes])

    @property
    def max_depth(self) -> int:
        return len(self.grown.levels)

    @functools.cached_property
    def children_left(self) -> np.ndarray:
        return self._by_split(self.grown.preorder[1::2], LEAF, np.intp)

    @functools.cached_property
    def children_right(self) -> np.ndarray:
        return self._by_split(self.grown.preorder[2::2], LEAF, np.intp)

    @functools.cached_property
    def feature(self) -> np.ndarray:
        return self._by_split(self.grown.features, UNDEFINED, np.intp)

    @functools.cached_property
    def threshold(self) -> np.ndarray:
        """NaN for a categorical split, and infinite for one that only sets the gaps apart."""
        return self._by_split(self.grown.thresholds, UNDEFINED, np.float64)

    @functools.cached_property
    def missing_go_to_left(self) -> np.ndarray:
        return self._by_split(~self.grown.gaps_right, 0, np.uint8)

    @functools.cached_property
    def impurity(self) -> np.ndarray:
        return self._by_node(self.grown.impurities)

    @functools.cached_property
    def n_node_samples(self) -> np.ndarray:
        return self._by_node(self.grown.sizes, np.intp)

    @functools.cached_property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self._by_node(self.grown.weights)

    @functools.cached_property
    def value(self) -> np.ndarray:
        """The classes' shares or the mean target, with the shape (nodes, 1, classes or 1)."""
        return self._by_node(self.grown.values()[:, None, :])

    @functools.cached_property
    def _listed_codes(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        nodes, codes = self.grown.preorder[self.grown.listed >> 32], self.grown.listed & 0xFFFFFFFF
        for node, code in zip(nodes.tolist(), codes.tolist(), strict=True):
            found.setdefault(node, []).append(code)
        return found

    def listed_categories(self, node: int) -> list[Any]:
        """The categories that go the other way than gaps, and than all others, at a node."""
        known = self.categories[self.feature[node]] if self.feature[node] >= 0 else None
        return [known[code] for code in self._listed_codes.get(node, ())] if known else []

    def left_categories(self, node: int) -> list[Any]:
        """The categories of the fit that go left at a node. Only a categorical split has any."""
        listed = self.listed_categories(node)
        if not (listed and self.missing_go_to_left[node]):
            return listed
        right = set(listed)
        return [value for value in self.categories[self.feature[node]] or () if value not in right]

    def compute_node_depths(self) -> np.ndarray:
        """The root's is 1."""
        return self._by_node(self.grown.depths() + 1)

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        totals = np.bincount(self.grown.features, self.grown.gains, self.n_features)
        return totals / ((normalize and totals.sum()) or 1)

    def _leaves(self, X: Any) -> np.ndarray:
        with CPU.active():
            X, has_gaps, _ = read_table(Given.of(X, "cpu", None), "tree_", None, self.categories)
            return to_host(self.packed.leaves(X, has_gaps))[:, 0]

    def apply(self, X: Any) -> np.ndarray:
        return self.grown.preorder[self._leaves(X)]

    def decision_path(self, X: Any) -> Any:
        return self.grown.paths(self._leaves(X))

    def predict(self, X: Any) -> np.ndarray:
        return self.value[self.apply(X), 0]
