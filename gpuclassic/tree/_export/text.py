"""A tree as indented rules."""

from collections.abc import Iterator
from typing import Any

from gpuclassic._estimator import parameters as rules
from gpuclassic.tree._classes import DecisionTree
from gpuclassic.tree._export.description import SHARED_RULES, Description
from gpuclassic.tree._export.notation import Digits, Markup

_RULES = {
    **SHARED_RULES,
    "spacing": rules.integer(1),
    "decimals": rules.integer(0),
    "show_weights": rules.BOOLEAN,
}


def _answer(description: Description, leaf: int, show_weights: bool) -> str:
    if not description.is_classifier:
        return f"value: [{description.mean(leaf)}]"
    weights = f"weights: [{', '.join(description.spelt_weights(leaf))}] " if show_weights else ""
    return f"{weights}class: {description.class_name(leaf)}"


def _lines(
    description: Description, deepest: int | None, show_weights: bool
) -> Iterator[tuple[int, str]]:
    """Each with its depth. A split has two, one above each of its branches."""
    for node, depth, parent, is_right in description.walk(deepest=deepest):
        if parent is not None:
            yield depth - 1, description.condition(parent, is_right)
        if description.is_leaf(node):
            yield depth, _answer(description, node, show_weights)
        elif depth == deepest:
            levels = 1 + max(visit.depth for visit in description.walk(node))
            yield depth, f"truncated branch of depth {levels}"


def export_text(
    decision_tree: DecisionTree,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
    show_missing: bool | None = None,
) -> str:
    """Write a tree's rules as text, in scikit-learn's layout.

    A long set of categories is cut short; ``tree_.left_categories`` has them all. Control
    characters in names are spelt out as escapes.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        Fitted alone or as a member of an ensemble.
    feature_names : array of shape (n_features,), optional
        By default the tree's ``feature_names_in_``, or else ``feature_0`` and so on.
    class_names : array of shape (n_classes,), optional
        In the order of ``classes_``, which are the default.
    max_depth : int or None, default=10
        The depth of the deepest splits shown, the root's being 0. None shows all.
    spacing : int, default=3
        The spaces between one level's bar and the next.
    decimals : int, default=2
        If all of a feature's thresholds are too small for these, they get ``decimals + 1``
        significant digits instead. So do the means and the weights.
    show_weights : bool, default=False
        Whether a leaf lists each class's weight.
    show_missing : bool or None, default=None
        Whether "or missing" marks the branch that missing values take. None marks categorical
        splits, and all splits of a feature whose missing values anywhere do other than follow
        the child with more samples (the right one in a tie).

    Returns
    -------
    str

    Examples
    --------
    >>> from gpuclassic import DecisionTreeClassifier, export_text
    >>> X = [["rain", 20], ["rain", 26], ["snow", 22], ["sun", 3], ["sun", 21], ["sun", 23]]
    >>> tree = DecisionTreeClassifier().fit(X, ["in"] * 4 + ["out"] * 2)
    >>> print(export_text(tree, feature_names=["sky", "warmth"]), end="")
    |--- sky in {rain, snow}
    |   |--- class: in
    |--- sky not in {rain, snow} or missing
    |   |--- warmth <= 12.00
    |   |   |--- class: in
    |   |--- warmth >  12.00
    |   |   |--- class: out
    """
    arguments = locals()
    for name, rule in _RULES.items():
        rules.check("export_text", name, arguments[name], rule)
    description = Description(
        decision_tree,
        Markup(set_width=200),
        Digits(int(decimals), padded=True),
        unnamed="feature_{}",
        feature_names=feature_names,
        class_names=class_names,
        show_missing=show_missing,
    )
    bar, branch = "|" + " " * spacing, "|" + "-" * spacing
    deepest = None if max_depth is None else int(max_depth) + 1
    lines = _lines(description, deepest, show_weights)
    return "".join(f"{bar * depth}{branch} {text}\n" for depth, text in lines)
