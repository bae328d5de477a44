"""Judge every node of a fitted tree against a float64 search of all its possible splits."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from tests.scenarios import CONTENTS, STRUCTURE


def _summands(model, y, weights):
    """What each row adds to a side. Column 0 is its count, and column 1 its weight."""
    if is_classifier(model):
        amounts = y[:, None] == model.classes_
    else:
        amounts = (y - np.average(y, weights=weights))[:, None] ** [1, 2]
    return np.column_stack([np.ones(len(y)), weights, weights[:, None] * amounts])


def _cost(model, sums):
    """Weight times impurity, for each row of added ``_summands``."""
    weight, amounts = sums[:, 1], sums[:, 2:]
    if not is_classifier(model):
        return amounts[:, 1] - amounts[:, 0] ** 2 / weight
    shares = amounts / weight[:, None]
    if model.criterion == "gini":
        return weight * (1 - (shares**2).sum(axis=1))
    return -(amounts * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)


def _sides(values, summands, is_categorical):
    """The sums on the left and on the right of every split of a column, lowest threshold first."""
    distinct, groups = np.unique(values, return_inverse=True)  # the gaps are one group, the last
    sums = np.zeros((len(distinct), summands.shape[1]))
    np.add.at(sums, groups, summands)
    if is_categorical:
        subsets = np.arange(1, 1 << len(distinct) - 1)[:, None] >> np.arange(len(distinct)) & 1
        return subsets @ sums, (1 - subsets) @ sums
    orders = [sums, np.roll(sums, 1, axis=0)] if np.isnan(distinct[-1]) else [sums]
    left = [np.cumsum(order, axis=0)[:-1] for order in orders]
    right = [np.cumsum(order[::-1], axis=0)[-2::-1][: len(order) - 1] for order in orders]
    return np.concatenate(left), np.concatenate(right)


def goes_left(tree, node, values):
    if np.isnan(tree.threshold[node]):
        left = np.isin(values, tree.left_categories(node))
    else:
        left = values <= tree.threshold[node]
    return np.where(np.isnan(values), tree.missing_go_to_left[node] == 1, left)


def nodes_of(tree, X, rows):
    """Each node, with its depth and those of ``rows`` that reach it."""
    waiting = [(0, 0, rows)]
    while waiting:
        node, depth, rows = waiting.pop()
        yield node, depth, rows
        if tree.children_left[node] >= 0:
            left = goes_left(tree, node, X[rows, tree.feature[node]])
            waiting.append((tree.children_right[node], depth + 1, rows[~left]))
            waiting.append((tree.children_left[node], depth + 1, rows[left]))


def assert_contents(model, X, y, weights=None):
    """Every node describes the rows that reach it, and ``apply`` takes them to their leaves."""
    tree, leaves, X = model.tree_, model.apply(X), np.asarray(X, np.float64)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, np.float64)
    found = []
    for place, (node, _, rows) in enumerate(nodes_of(tree, X, np.flatnonzero(weights))):
        assert node == place
        sums = _summands(model, y[rows], weights[rows]).sum(axis=0, keepdims=True)
        mean = np.average(y[rows], weights=weights[rows]) if not is_classifier(model) else None
        value = sums[0, 2:] / sums[0, 1] if mean is None else [mean]
        found.append([*sums[0, :2], _cost(model, sums)[0] / sums[0, 1], *value])
        assert tree.children_left[node] >= 0 or (leaves[rows] == node).all()
    found, unit = np.array(found), 1 if is_classifier(model) else np.ptp(y)
    assert_array_equal(tree.n_node_samples, found[:, 0])
    assert_allclose(tree.weighted_n_node_samples, found[:, 1], rtol=1e-11)
    assert_allclose(tree.impurity, found[:, 2], rtol=1e-9, atol=1e-11 * unit**2)
    assert_allclose(tree.value[:, 0], found[:, 3:], rtol=1e-12, atol=1e-11 * unit)


def assert_best(model, X, y, weights=None, *, slack=1e-11, first_of_ties=False):
    """No allowed split beats a node's own by ``slack``, and no leaf could have been split.

    A tree that draws features is only held to the best split of the feature that it took.
    """
    assert_contents(model, X, y, weights)
    tree, X = model.tree_, np.asarray(X, np.float64)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, np.float64)
    fewest, lightest = model.min_samples_leaf, model.min_weight_fraction_leaf * weights.sum()
    is_categorical = [own is not None for own in tree.categories]

    def allowed(side):
        return (side[:, 0] >= fewest) & (side[:, 1] >= lightest)

    for node, depth, rows in nodes_of(tree, X, np.flatnonzero(weights)):
        feature, threshold = tree.feature[node], tree.threshold[node]
        may_split = len(rows) >= model.min_samples_split and depth != model.max_depth
        if not may_split or len(set(y[rows])) == 1:
            assert feature < 0, f"node {node} may not split"
            continue
        summands, costs = _summands(model, y[rows], weights[rows]), {}
        draws = feature >= 0 and model.max_features_ < X.shape[1]
        for column in [feature] if draws else range(X.shape[1]):
            left, right = _sides(X[rows, column], summands, is_categorical[column])
            both = _cost(model, left) + _cost(model, right)
            costs[column] = np.where(allowed(left) & allowed(right), both, np.inf)
        best = min(own.min(initial=np.inf) for own in costs.values())
        if feature < 0:
            assert best == np.inf, f"leaf {node} could have been split"
            continue
        values = X[rows, feature]
        left = goes_left(tree, node, values)
        sides = np.stack([summands[left].sum(axis=0), summands[~left].sum(axis=0)])
        whole = sides.sum(axis=0)
        bar = best + slack * (whole[1] if is_classifier(model) else whole[3])
        assert allowed(sides).all(), f"node {node} has too small a child"
        assert _cost(model, sides).sum() <= bar, f"node {node} has a better split"
        if not np.isnan(values).any():
            assert tree.missing_go_to_left[node] == (2 * left.sum() > len(rows))
        if np.isfinite(threshold):
            low, high = values[values <= threshold].max(), values[values > threshold].min()
            assert threshold == low / 2 + high / 2 or threshold == low == np.nextafter(high, low)
        if first_of_ties:
            assert feature == next(j for j, own in costs.items() if (own <= bar).any())
            assert len(set(values[left])) - 1 == np.argmax(costs[feature] <= bar)


def assert_same_tree(one, other, names=(*STRUCTURE, *CONTENTS)):
    """Two models' ``tree_`` have the same bits."""
    for name in names:
        assert_array_equal(getattr(one.tree_, name), getattr(other.tree_, name), err_msg=name)
    for node in np.flatnonzero(np.isnan(one.tree_.threshold)):
        assert one.tree_.left_categories(node) == other.tree_.left_categories(node)
