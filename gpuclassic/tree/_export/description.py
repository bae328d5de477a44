"""What there is to say about each node of a tree, in any format."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic.tree._arrays import LEAF
from gpuclassic.tree._classes import DecisionTree
from gpuclassic.tree._export.notation import Digits, Markup, are_tiny, category_set

SHARED_RULES = {
    "decision_tree": rules.instance(
        "gpuclassic's DecisionTreeClassifier or DecisionTreeRegressor, such as one of a forest's "
        "estimators_",
        DecisionTree,
    ),
    "feature_names": rules.ARRAY + rules.NONE,
    "class_names": rules.ARRAY + rules.NONE,
    "max_depth": rules.integer(0) + rules.NONE,
    "show_missing": rules.BOOLEAN + rules.NONE,
}


class Visit(NamedTuple):
    node: int
    depth: int = 0
    parent: int | None = None
    is_right: bool = False


def _names(given: Any, count: int, parameter: str, things: str) -> list[str]:
    given = on_host(given)
    if len(getattr(given, "shape", ())) > 1:
        raise ValueError(f"{parameter} must have one dimension, not the shape {given.shape}.")
    if len(given) != count:
        raise ValueError(
            f"{parameter} has {len(given)} names, but the tree was fitted with {count} {things}."
        )
    return [str(name) for name in given]


class Description:
    """Every string that it returns is already in ``markup``.

    ``unnamed`` is the pattern for a feature that has no name.
    """

    def __init__(
        self,
        estimator: DecisionTree,
        markup: Markup,
        digits: Digits,
        *,
        unnamed: str,
        feature_names: Any,
        class_names: Any,
        show_missing: bool | None,
    ) -> None:
        check_is_fitted(estimator)
        self.tree = tree = estimator.tree_
        self.markup, self.digits = markup, digits
        self.criterion = markup.escape(estimator.criterion)
        self._unnamed, self._show_missing = unnamed, show_missing

        if feature_names is None:
            feature_names = getattr(estimator, "feature_names_in_", None)
        self._feature_names = None
        if feature_names is not None:
            self._feature_names = _names(
                feature_names, tree.n_features, "feature_names", "features"
            )

        self.is_classifier, self._class_names = is_classifier(estimator), []
        if self.is_classifier:
            given = estimator.classes_ if class_names is None else class_names
            self._class_names = _names(given, tree.max_n_classes, "class_names", "classes")

    def is_leaf(self, node: int) -> bool:
        return self.tree.children_left[node] == LEAF

    def walk(self, start: int = 0, deepest: int | None = None) -> Iterator[Visit]:
        """Depth first and left first, as far as ``deepest`` levels below ``start``."""
        waiting = [Visit(start)]
        while waiting:
            visit = waiting.pop()
            yield visit
            node, depth = visit.node, visit.depth
            if not self.is_leaf(node) and depth != deepest:
                waiting.append(Visit(int(self.tree.children_right[node]), depth + 1, node, True))
                waiting.append(Visit(int(self.tree.children_left[node]), depth + 1, node))

    @functools.cached_property
    def _features_in_tiny_units(self) -> set[int]:
        features, thresholds = self.tree.feature, self.tree.threshold
        return {
            feature
            for feature in np.unique(features[features >= 0]).tolist()
            if are_tiny(thresholds[features == feature], self.digits.decimals)
        }

    def condition(self, node: int, right: bool = False, alone: bool = False) -> str:
        """What holds for the rows that go one way. ``alone`` if the other way's is not shown."""
        tree, markup = self.tree, self.markup
        feature, threshold = int(tree.feature[node]), tree.threshold[node]
        names = self._feature_names
        name = self._unnamed.format(feature) if names is None else markup.escape(names[feature])
        takes_gaps = right != bool(tree.missing_go_to_left[node])

        listed = tree.listed_categories(node)
        lists_all = bool(listed) and len(listed) == len(tree.categories[feature] or ())
        if np.isinf(threshold) or lists_all:
            return f"{name} is missing" if takes_gaps else f"{name} is not missing"

        shows_gaps = self._show_missing
        if shows_gaps is None:
            shows_gaps = feature in tree.features_with_gaps
        if np.isnan(threshold):
            # Listing the side without gaps keeps the words true for unseen categories as well.
            members = markup.escape(category_set(listed, markup.set_width))
            test = f"{'not in' if takes_gaps else 'in'} {members}"
            ending = " or missing" if takes_gaps and self._show_missing in (None, True) else ""
            return f"{name} {test}{ending}"
        number = self.digits.spell(threshold, feature in self._features_in_tiny_units)
        ending = " or missing" if takes_gaps else " and not missing" if alone else ""
        sign = markup.above if right else markup.at_most
        return f"{name} {sign} {number}{ending if shows_gaps else ''}"

    @functools.cached_property
    def _is_tiny(self) -> dict[str, bool]:
        kinds = ("impurity", "value", "weighted_n_node_samples")
        return {kind: are_tiny(getattr(self.tree, kind), self.digits.decimals) for kind in kinds}

    def impurity(self, node: int) -> str:
        return self.digits.spell(self.tree.impurity[node], self._is_tiny["impurity"])

    def mean(self, node: int) -> str:
        return self.digits.spell(self.tree.value[node, 0, 0], self._is_tiny["value"])

    def class_weights(self, node: int) -> np.ndarray:
        """Exactly whole where only rounding says otherwise, so that ties between counts hold."""
        weights = self.tree.value[node, 0] * self.tree.weighted_n_node_samples[node]
        whole = np.rint(weights)
        return whole if (np.abs(weights - whole) <= 1e-11 * weights).all() else weights

    def class_shares(self, node: int) -> np.ndarray:
        return self.class_weights(node) / self.tree.weighted_n_node_samples[node]

    def spelt_weights(self, node: int) -> list[str]:
        weights, is_tiny = self.class_weights(node), self._is_tiny["weighted_n_node_samples"]
        if not self.digits.padded and not (weights % 1).any() and weights.max() < 1e16:
            return [str(int(weight)) for weight in weights.tolist()]
        return [self.digits.spell(weight, is_tiny) for weight in weights.tolist()]

    def majority(self, node: int) -> int:
        """The position of the class. A leaf's is read from the very shares that it predicts by."""
        scores = self.tree.value[node, 0] if self.is_leaf(node) else self.class_weights(node)
        return int(scores.argmax())

    def class_name(self, node: int) -> str:
        return self.markup.escape(self._class_names[self.majority(node)])
