"""A tree in Graphviz's DOT language."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

from gpuclassic._estimator import parameters as rules
from gpuclassic.tree._classes import DecisionTree
from gpuclassic.tree._export.boxes import BOX_RULES, Captions, Colours
from gpuclassic.tree._export.description import Description, Visit
from gpuclassic.tree._export.notation import Markup, printable

_WRITABLE = (rules.Alternative("a text file", lambda value: hasattr(value, "write")),)
_RULES = {
    **BOX_RULES,
    **dict.fromkeys(("leaves_parallel", "rotate", "special_characters"), rules.BOOLEAN),
    "out_file": rules.instance("a path", str, os.PathLike) + _WRITABLE + rules.NONE,
    "fontname": rules.instance("a str", str),
}


def _in_quotes(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"')
    return re.sub(r"&(?=#?\w*;)", "&amp;", escaped)  # dot reads entities even here


def _in_html(text: str) -> str:
    # dot expands \N and its kin even here, and loses a ] that is alone on its line.
    escaped = html.escape(printable(text).replace("\\", "\\\\"), quote=False)
    return "&#93;" if escaped == "]" else escaped


class _Style(NamedTuple):
    enclosed: str
    line_break: str
    markup: Markup

    @classmethod
    def of(cls, enclosed: str, line_break: str, escape: Callable[[str], str], **signs: Any) -> Self:
        def by_line(text: str) -> str:
            return line_break.join(map(escape, text.split("\n")))

        return cls(enclosed, line_break, Markup(by_line, **signs))

    def label(self, lines: Iterable[str]) -> str:
        return self.enclosed.format(self.line_break.join(lines))


_QUOTED = _Style.of('"{}"', "\\n", _in_quotes)
_HTML = _Style.of(
    "<{}>",
    "<br/>",
    _in_html,
    indexed="{}<SUB>{}</SUB>",
    at_most="&le;",
    above="&gt;",
    number_sign="&#35;",
)


def _settings(
    fontname: str, *, filled: bool, rounded: bool, leaves_parallel: bool, rotate: bool
) -> Iterator[str]:
    # dot copies the name into SVG without escaping it, and no font is named with these signs.
    family = re.sub(r'["<>&\\]', "", printable(fontname))
    font = f'fontname="{family}"'
    styles = ", ".join(name for name, on in (("filled", filled), ("rounded", rounded)) if on)
    look = f'style="{styles}", color="black", ' if styles else ""
    yield f"node [shape=box, {look}{font}]"
    if leaves_parallel:
        yield "graph [ranksep=equally, splines=polyline]"
    yield f"edge [{font}]"
    if rotate:
        yield "rankdir=LR"


def _edge(visit: Visit, rotate: bool) -> str:
    edge = f"{visit.parent} -> {visit.node}"
    if visit.parent != 0:
        return edge
    angle, answer = 45 if visit.is_right == rotate else -45, not visit.is_right
    return f'{edge} [labeldistance=2.5, labelangle={angle}, headlabel="{answer}"]'


def _nodes_and_edges(
    captions: Captions, colours: Colours | None, style: _Style, cut: int | None, rotate: bool
) -> Iterator[str]:
    """Nodes at the depth ``cut`` are placeholders."""
    for visit in captions.description.walk(deepest=cut):
        node = visit.node
        if visit.depth == cut:
            fill = ', fillcolor="#C0C0C0"' if colours else ""
            yield f'{node} [label="(...)"{fill}]'
            yield f"{visit.parent} -> {node}"
            continue
        fill = f', fillcolor="{colours.of(node)}"' if colours else ""
        yield f"{node} [label={style.label(captions.lines(node))}{fill}]"
        if visit.parent is not None:
            yield _edge(visit, rotate)


def _ranks(description: Description, cut: int | None) -> Iterator[str]:
    ranks = defaultdict(list)
    for node, depth, _, _ in description.walk(deepest=cut):
        ranks["leaves" if depth == cut or description.is_leaf(node) else str(depth)].append(node)
    for _, nodes in sorted(ranks.items()):
        yield f"{{rank=same ; {'; '.join(map(str, nodes))}}}"


def export_graphviz(
    decision_tree: DecisionTree,
    out_file: str | os.PathLike[str] | TextIO | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Any = None,
    show_missing: bool | None = None,
) -> str | None:
    r"""Write a tree in Graphviz's DOT language, in scikit-learn's layout.

    A node shows its condition, impurity, samples, each class's weight (or the mean target) and,
    with ``class_names``, its majority. Rows that meet the condition go left. Names are drawn as
    they are spelt, never read as markup; a newline in one breaks the line.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        Fitted alone or as a member of an ensemble.
    out_file : path, text file or None, default=None
    max_depth : int, optional
        The depth of the deepest nodes shown, the root's being 0.
    feature_names : array of shape (n_features,), optional
        By default the tree's ``feature_names_in_``, or else ``x[0]`` and so on.
    class_names : array of shape (n_classes,) or bool, optional
        In the order of ``classes_``. True stands for ``y[0]`` and so on.
    label : {"all", "root", "none"}, default="all"
        The nodes whose numbers have captions, such as "samples =".
    filled : bool, default=False
        Whether to colour nodes by their majority and its lead, or by their mean.
    leaves_parallel : bool, default=False
        Whether to line the leaves up.
    impurity : bool, default=True
    node_ids : bool, default=False
        Whether to show each node's number in ``tree_``.
    proportion : bool, default=False
        Whether to show shares instead of samples and weights.
    rotate : bool, default=False
        Whether the tree grows from left to right.
    rounded : bool, default=False
        Whether boxes have round corners.
    special_characters : bool, default=False
        Whether to use subscripts and ≤.
    precision : int, default=3
        The most decimals. If all of a feature's thresholds are too small for these, they get
        ``precision + 1`` significant digits instead. So do the impurities, means and weights.
    fontname : str, default="helvetica"
        Quotes, backslashes, <, > and & are left out of it.
    fill_colors : array, optional
        With ``filled``, a colour for each class, or one for regression: "#rrggbb", three numbers
        from 0 to 1, or anything that Matplotlib knows if it is installed.
    show_missing : bool or None, default=None
        Whether a condition ends in "or missing" or "and not missing". See :func:`export_text`.

    Returns
    -------
    str or None
        The graph, unless there is an ``out_file``. ``dot -Tsvg tree.dot -o tree.svg`` draws it.

    Examples
    --------
    >>> from gpuclassic import DecisionTreeClassifier, export_graphviz
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
    >>> print(export_graphviz(tree, class_names=tree.classes_).splitlines()[3])
    0 [label="x[0] <= 5.0\ngini = 0.444\nsamples = 3\nvalue = [1, 2]\nclass = low"] ;
    """
    arguments = locals()
    for name, rule in _RULES.items():
        rules.check("export_graphviz", name, arguments[name], rule)
    style = _HTML if special_characters else _QUOTED
    captions = Captions.of(arguments, style.markup)
    description = captions.description
    colours = Colours(description, fill_colors) if filled else None
    cut = None if max_depth is None else int(max_depth) + 1
    statements = [
        *_settings(
            fontname, filled=filled, rounded=rounded, leaves_parallel=leaves_parallel, rotate=rotate
        ),
        *_nodes_and_edges(captions, colours, style, cut, rotate),
        *(_ranks(description, cut) if leaves_parallel else ()),
    ]
    graph = "digraph Tree {\n" + "".join(f"{statement} ;\n" for statement in statements) + "}"
    if out_file is None:
        return graph
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(graph, encoding="utf-8")
    else:
        out_file.write(graph)
    return None
