"""A tree drawn with Matplotlib, by scikit-learn's parameters."""

from typing import TYPE_CHECKING, Any

from gpuclassic._canvas import AXES, require_matplotlib, room_in
from gpuclassic._estimator import parameters as rules
from gpuclassic.tree._classes import DecisionTree
from gpuclassic.tree._export.boxes import BOX_RULES, Captions, Colours
from gpuclassic.tree._export.notation import Markup, printable_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_RULES = {**BOX_RULES, "ax": AXES, "fontsize": rules.POSITIVE + rules.NONE}
MARKUP = Markup(printable_lines, set_width=40)
#: In points. A tree that would need smaller letters is cut.
SMALLEST_FONT = 4.0


def plot_tree(
    decision_tree: DecisionTree,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: "Axes | None" = None,
    fontsize: float | None = None,
    fill_colors: Any = None,
    show_missing: bool | None = None,
) -> "list[Annotation]":
    """Draw a tree, with scikit-learn's parameters. It needs the ``plot`` extra.

    :func:`gpuclassic.plot.tree` draws the same diagram in colour, on a figure of the tree's size.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        Fitted alone or as a member of an ensemble.
    max_depth : int, optional
        The depth of the deepest nodes shown, the root's being 0. Without it or ``fontsize``, as
        many levels are shown as fit in letters of 4 points. A note says if any are left out.
    feature_names, class_names, label, filled, impurity, node_ids, proportion, rounded, precision
        As in :func:`export_graphviz`.
    ax : Axes, optional
        By default the current one. It is cleared.
    fontsize : float, optional
        In points. By default the text follows the size of the axes, so that no boxes overlap.
    fill_colors, show_missing
        As in :func:`export_graphviz`.

    Returns
    -------
    list of Annotation
        The boxes, depth first, and then the "True" and "False" on the root's branches.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from gpuclassic.tree import DecisionTreeClassifier, plot_tree
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
    >>> print(plot_tree(tree, ax=Figure().add_subplot())[0].get_text())
    x[0] <= 5.0
    gini = 0.444
    samples = 3
    value = [1, 2]
    """
    arguments = dict(locals())
    require_matplotlib()
    from gpuclassic.tree._export.diagram import Diagram

    for name, rule in _RULES.items():
        rules.check("plot_tree", name, arguments[name], rule)
    captions = Captions.of(arguments, MARKUP)
    colours = Colours(captions.description, fill_colors) if filled else None
    diagram = Diagram(captions, colours, rounded)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    if max_depth is None and fontsize is None:
        plan = diagram.plan_to_fit(room_in(ax), SMALLEST_FONT)
    else:
        plan = diagram.plan(decision_tree.get_depth() if max_depth is None else int(max_depth))
    return diagram.draw(ax, plan, fontsize)
