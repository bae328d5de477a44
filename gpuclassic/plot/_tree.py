"""The diagram of a decision tree."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuclassic._canvas import room_in
from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import new_figure
from gpuclassic.plot._inputs import check_options
from gpuclassic.plot._models import Model
from gpuclassic.tree._export.boxes import Captions, Colours
from gpuclassic.tree._export.description import SHARED_RULES, Description
from gpuclassic.tree._export.diagram import Diagram
from gpuclassic.tree._export.notation import Digits
from gpuclassic.tree._export.picture import MARKUP, SMALLEST_FONT

#: In points: the most room that a new figure offers, and its letters at best and at worst.
_MOST_ROOM, _FONT, _SMALLEST_ON_NEW = np.array([20, 14]) * 72, 9, 7
_ROOM_FOR_ANY_DEPTH = np.array([200, 50]) * 72
_BORDER = np.array([12, 28])  # around the diagram, with a line for a note
_WHITENED = 0.35


def tree(
    model: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree, each node with its condition, impurity, samples, counts and majority class.

    Rows that meet a condition go left. A node has its majority's colour, the same as in the other
    pictures, and is paler as that majority is narrower. :func:`gpuclassic.tree.plot_tree` has
    more options.

    Parameters
    ----------
    model : fitted DecisionTreeClassifier or DecisionTreeRegressor, or a pipeline that ends in one
    max_depth : int, optional
        The depth of the deepest nodes shown, the root's being 0. By default as many levels are
        shown as stay legible. A note says if any are left out.
    feature_names, class_names : arrays, optional
        By default the names that the fit saw.
    ax : Axes, optional
        It is cleared. By default a figure is made to fit the tree, which is cut to 20 by 14
        inches unless ``max_depth`` is given.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import DecisionTreeClassifier, plot
    >>> model = DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
    >>> print(plot.tree(model, feature_names=["size"]).texts[0].get_text())
    size <= 5.0
    gini = 0.444
    samples = 3
    value = [1, 2]
    class = low
    """
    check_options("tree", locals(), **SHARED_RULES)
    fitted = Model.of("tree", model, SHARED_RULES["decision_tree"])
    about = Description(
        fitted.last,
        MARKUP,
        Digits(3, padded=False),
        unnamed="x[{}]",
        feature_names=fitted.names_out if feature_names is None else feature_names,
        class_names=class_names,
        show_missing=None,
    )
    names = getattr(fitted.last, "classes_", None)
    captions = Captions(about, names, "all", impurity=True, node_ids=False, proportion=False)
    fills = _WHITENED + (1 - _WHITENED) * style.colours_of(np.arange(about.tree.max_n_classes))
    diagram = Diagram(captions, Colours(about, fills), rounded=True)
    if max_depth is not None:
        plan = diagram.plan(int(max_depth))
    elif ax is None:
        plan = diagram.plan_to_fit(_MOST_ROOM - _BORDER, _SMALLEST_ON_NEW)
    else:
        plan = diagram.plan_to_fit(room_in(ax), SMALLEST_FONT)
    if ax is None:
        font = np.clip(plan.layout.font_size(_MOST_ROOM - _BORDER), _SMALLEST_ON_NEW, _FONT)
        room = plan.layout.size * min(font, plan.layout.font_size(_ROOM_FOR_ANY_DEPTH))
        ax = new_figure(tuple(np.maximum(room + _BORDER, (260, 0)) / 72)).add_subplot()
    diagram.draw(ax, plan, None)
    return ax
