import functools
import html
import inspect
import io
import re
import sys
import xml.etree.ElementTree as ElementTree
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import NotFittedError

from gpuclassic import (
    AdaBoostClassifier,
    BaggingClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    export_graphviz,
    export_text,
)
from gpuclassic._estimator.parameters import InvalidParameterError

EXPORTS = pytest.mark.parametrize("export", [export_text, export_graphviz])
NAMES = ["length", "R&D (cm)", "größe", "d", "e", "f"]
KINDS = ["classes", "entropy", "weighted", "many classes", "regression"]
AWKWARD = [
    'say "hi"',
    "ends in \\",
    '\\"] ; 9 [label="',
    "\\N \\G \\l",
    "<b>x</b> >",
    "R&D &amp; &#35;",
    "{0} {} %s",
]


@functools.cache
def twins(kind):
    """Our tree and scikit-learn's, with leaves large enough that no two splits tie."""
    classes = 30 if kind == "many classes" else 3
    X, y = make_classification(
        3000, 6, n_informative=6, n_redundant=0, n_classes=classes, random_state=0
    )
    X, rng = (10 * X).astype(np.float32), np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, len(y)) if kind == "weighted" else None
    name, settings = "DecisionTreeClassifier", {"max_depth": 4, "min_samples_leaf": 150}
    if kind == "regression":
        name, y = "DecisionTreeRegressor", X[:, 0] * X[:, 1] + rng.normal(size=len(y))
    elif kind == "entropy":
        settings["criterion"] = "entropy"
    ours = DecisionTreeRegressor if kind == "regression" else DecisionTreeClassifier
    return [k(**settings).fit(X, y, weights) for k in (ours, getattr(sklearn.tree, name))]


def with_class_names(options, tree):
    if options.get("class_names") != "given":
        return options
    return options | {"class_names": [f"kind {c}" for c in range(tree.tree_.max_n_classes)]}


def their_graph(tree, **options):
    """With counts restored to whole numbers: scikit-learn shows 1 / 49 * 49 as 1.0."""
    arrays = tree.tree_
    fields = "children_left children_right feature threshold impurity n_node_samples n_classes"
    same = {name: getattr(arrays, name) for name in fields.split()}

    class Total(float):
        __array_ufunc__ = None

        def __rmul__(self, shares):
            return np.round(shares * float(self), 9)

    totals = [Total(total) for total in arrays.weighted_n_node_samples]
    stand_in = type(tree)(criterion=tree.criterion)
    stand_in.n_features_in_ = tree.n_features_in_
    stand_in.tree_ = SimpleNamespace(
        **same, n_outputs=1, value=arrays.value, weighted_n_node_samples=totals
    )
    return sklearn.tree.export_graphviz(stand_in, **options)


def drawn(graph):
    """Each node's lines as dot would draw them. Every statement must be well formed."""
    first, *statements, last = graph.split("\n")
    assert (first, last) == ("digraph Tree {", "}")
    quoted, nodes = r'"((?:[^"\\]|\\.)*)"', {}
    for statement in statements:
        if not (node := re.fullmatch(rf"(\d+) \[label=(?:{quoted}|<(.*)>)\] ;", statement)):
            edge = r'\d+ -> \d+( \[[\w=., -]*"(True|False)"\])?'
            font = rf"(node|edge) \[(shape=box, )?fontname={quoted}\]"
            assert re.fullmatch(f"({edge}|{font}) ;", statement), statement
            continue
        if node[2] is not None:
            text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), node[2])
        else:
            assert node[3].count("<") == node[3].count(">")
            markup = node[3].replace("&le;", "&lt;=").replace("<br/>", "\n")
            text = "".join(ElementTree.fromstring(f"<label>{markup}</label>").itertext())
        escapes = {"n": "\n", "\\": "\\", '"': '"'}
        nodes[int(node[1])] = re.sub(r"\\(.)", lambda m, e=escapes: e[m[1]], text).split("\n")
    return nodes


def stump(column, y, **settings):
    return DecisionTreeClassifier(max_depth=1, **settings).fit([[value] for value in column], y)


def conditions(tree, **options):
    """Of the root: the left one, the right one, and the one in its picture."""
    lines = export_text(tree, feature_names=["a"], **options).splitlines()
    pictured = drawn(export_graphviz(tree, feature_names=["a"], **options))[0][0]
    return *(line[5:] for line in lines if line.startswith("|---")), pictured


@EXPORTS
def test_the_parameters_and_defaults_are_scikit_learns(export):
    ours = inspect.signature(export).parameters
    for name, theirs in inspect.signature(
        getattr(sklearn.tree, export.__name__)
    ).parameters.items():
        assert (ours[name].default, ours[name].kind) == (theirs.default, theirs.kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 0},
        {"max_depth": 1, "spacing": 1, "decimals": 4, "show_weights": True},
        {"feature_names": NAMES, "class_names": "given", "decimals": 1},
    ],
    ids=str,
)
def test_text_equals_scikit_learns(kind, options):
    ours, theirs = twins(kind)
    options = with_class_names(options, ours)
    assert export_text(ours, **options) == sklearn.tree.export_text(theirs, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"feature_names": NAMES, "class_names": "given", "filled": True},
        {"class_names": True, "special_characters": True, "node_ids": True, "rounded": True},
        {"label": "root", "proportion": True, "rotate": True, "node_ids": True, "precision": 4},
        {"label": "none", "impurity": False, "fontname": "Times New Roman", "precision": 1},
        {"max_depth": 0, "filled": True, "rounded": True},
        {"max_depth": 2, "leaves_parallel": True, "class_names": True},
    ],
    ids=str,
)
def test_the_graph_equals_scikit_learns(kind, options):
    ours, theirs = twins(kind)
    options = with_class_names(options, ours)
    assert export_graphviz(ours, **options) == their_graph(theirs, **options)


def test_a_node_has_five_lines_and_whole_counts():
    iris = load_iris()
    tree = DecisionTreeClassifier().fit(iris.data, iris.target)
    names = {"feature_names": iris.feature_names, "class_names": iris.target_names}
    nodes = drawn(export_graphviz(tree, **names))
    assert nodes[0] == [
        "petal length (cm) <= 2.45",
        "gini = 0.667",
        "samples = 150",
        "value = [50, 50, 50]",
        "class = setosa",
    ]
    assert len(nodes) == 17
    assert "value = [1, 48]" in export_graphviz(stump([0] * 49, [0] + [1] * 48))


def test_a_tree_without_splits_names_its_only_class():
    tree = stump([1, 2], ["only", "only"])
    assert export_text(tree) == "|--- class: only\n"
    assert 'value = [2]\\nclass = only", fillcolor="#e58139"' in export_graphviz(
        tree, class_names=tree.classes_, filled=True
    )
    flat = DecisionTreeRegressor().fit([[1], [2]], [5, 5])
    assert 'value = 5.0", fillcolor="#ffffff"' in export_graphviz(flat, filled=True)


@EXPORTS
def test_column_names_are_used_unless_others_are_given(export):
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"age": [1, 3]}), [0, 1])
    assert "age <= 2.0" in export(tree)
    assert "years <= 2.0" in export(tree, feature_names=pd.Series(["years"], index=[7]))


@pytest.mark.parametrize(
    "kind", [RandomForestClassifier, RandomForestRegressor, AdaBoostClassifier, BaggingClassifier]
)
def test_a_member_of_an_ensemble_shows_its_categories(kind):
    frame = pd.DataFrame({"sky": ["rain", "sun", "snow", "fog"] * 20})
    member = kind(n_estimators=2, random_state=0).fit(frame, [0, 1, 0, 1] * 20).estimators_[0]
    for export in export_text, export_graphviz:
        assert re.search(r"sky (not )?in \{(rain, snow|fog, sun)\}", export(member))


def test_a_tree_fitted_on_another_device_names_its_classes(strict):
    tree = DecisionTreeClassifier().fit(strict.put(np.eye(2)), strict.put(np.array([7, 9])))
    assert re.findall(r"class: (.*)", export_text(tree)) == ["9", "7"]
    assert "class = 9" in export_graphviz(tree, class_names=tree.classes_)


@pytest.mark.parametrize(
    ("column", "y", "expected"),
    [
        (
            [1, None, 3, 4, 5],
            [0, 0, 1, 1, 1],
            ("a <= 2.00 or missing", "a >  2.00", "a <= 2.0 or missing"),
        ),
        (
            [1, 2, 3, 5, None],
            [0, 0, 0, 1, 1],
            ("a <= 4.00", "a >  4.00 or missing", "a <= 4.0 and not missing"),
        ),
        (
            [1, 2, None, None],
            [0, 0, 1, 1],
            ("a is not missing", "a is missing", "a is not missing"),
        ),
    ],
)
def test_a_learned_way_for_missing_values_is_shown(column, y, expected):
    assert conditions(stump(column, y)) == expected


def test_the_way_for_missing_values_can_be_shown_or_hidden():
    plain, gappy = stump([1, 2, 4], [0, 0, 1]), stump([1, None, 3, 4, 5], [0, 0, 1, 1, 1])
    assert conditions(plain, show_missing=True)[:2] == ("a <= 3.00 or missing", "a >  3.00")
    assert "missing" not in "".join(conditions(plain) + conditions(gappy, show_missing=False))


def test_categories_can_set_missing_values_apart():
    tree = stump(["p", "q", None, None], [0, 0, 1, 1])
    assert set(conditions(tree)) == {"a is missing", "a is not missing"}


def holds(condition, row):
    name, test = condition.split(" ", 1)
    value = row[name]
    if pd.isna(value) or value == "unseen":
        return test.endswith((" or missing", "is missing"))
    if listed := re.match(r"(not )?in \{(.*)\}", test):
        return (value in listed[2].split(", ")) != bool(listed[1])
    if test.startswith("is"):
        return test == "is not missing"
    return (value <= float(test.split()[1])) == test.startswith("<=")


def test_following_the_text_gives_the_trees_predictions(rng):
    def table(words):
        columns = {"word": rng.choice(words, 300), "a": rng.integers(9, size=300) / 2}
        return pd.DataFrame(columns).mask(rng.random((300, 2)) < 0.2)

    tree = DecisionTreeClassifier().fit(table(list("pqrstu")), rng.integers(3, size=300))
    lines = re.findall(r"(.*)\|--- (.*)", export_text(tree, max_depth=None))

    def follow(row):
        depth = 0
        for indent, text in lines:
            if len(indent) == 4 * depth and text.startswith("class: "):
                return int(text[7:])
            depth += len(indent) == 4 * depth and holds(text, row)

    queries = table([*"pqrstu", "unseen"])
    assert [follow(row) for row in queries.to_dict("records")] == tree.predict(queries).tolist()


def test_hundreds_of_long_categories_make_a_short_line():
    words = [f"{number:03} {'long' * 50}" for number in range(400)]
    for condition in conditions(stump(words, np.arange(400) % 2)):
        assert re.search(r"\{00[01] long\w+\.\.\., .*\.\.\. 19\d more\}", condition)
        assert len(condition) < 240


def test_categories_cannot_be_mistaken_for_each_other():
    tree = stump(["p, q", "", "r", "r", "r"], [0, 0, 1, 1, 1])
    assert "a in {'', 'p, q'}" in conditions(tree)
    numbered = stump([1.0, 2.5, 3, 3, 3], [0, 0, 1, 1, 1], categorical_features=[0])
    assert "a in {1, 2.5}" in conditions(numbered)


def test_tiny_units_keep_their_digits_and_other_features_their_decimals():
    X = [[1e-9, 0], [2e-9, 0], [1e-9, 1], [1e-9, 1]]
    tree = DecisionTreeRegressor().fit(X, [1e-7, 2e-7, 9e-7, 9e-7])
    text, nodes = export_text(tree), drawn(export_graphviz(tree))
    assert re.findall(r"<= (.*)", text) == ["0.50", "1.5e-09"]
    assert re.findall(r"value: \[(.*)\]", text) == ["1e-07", "2e-07", "9e-07"]
    assert nodes[1] == [
        "x[0] <= 1.5e-09",
        "squared_error = 2.5e-15",
        "samples = 2",
        "value = 1.5e-07",
    ]


def test_tiny_weights_and_huge_thresholds_are_shown():
    tree = DecisionTreeClassifier().fit([[1e306], [3e306]], [0, 1], [1e-8, 3e-8])
    lines = drawn(export_graphviz(tree))[0]
    assert (lines[0], lines[3]) == ("x[0] <= 2e+306", "value = [1e-08, 3e-08]")


def test_a_tree_deeper_than_the_recursion_limit_is_exported():
    rows = sys.getrecursionlimit() + 200
    tree = DecisionTreeClassifier().fit(np.arange(rows)[:, None], np.arange(rows) % 2)
    assert tree.get_depth() == rows - 1
    assert export_text(tree, max_depth=None).count("class:") == rows
    assert f"truncated branch of depth {rows - 11}" in export_text(tree)
    assert export_graphviz(tree, filled=True, leaves_parallel=True).count("->") == 2 * rows - 2


@pytest.mark.parametrize("special_characters", [False, True])
@pytest.mark.parametrize("name", AWKWARD)
def test_names_are_drawn_as_they_are_spelt(name, special_characters):
    tree = stump([name, "other", "other"], [1, 0, 0])
    options = {"feature_names": [name], "class_names": [name, name], "fontname": name}
    nodes = drawn(export_graphviz(tree, special_characters=special_characters, **options))
    assert len(nodes) == 3
    assert re.match(rf"{re.escape(name)} (not )?in \{{'?{re.escape(name)}'?\}}", nodes[0][0])
    assert nodes[0][4] == f"class = {name}"


@pytest.mark.parametrize("special_characters", [False, True])
def test_a_newline_breaks_a_label_and_other_controls_are_spelt_out(special_characters):
    options = {"feature_names": ["two\nlines\0\r\ud800"], "fontname": "a\nb"}
    graph = export_graphviz(stump([1, 3], [0, 1]), special_characters=special_characters, **options)
    assert drawn(graph)[0][:2] == ["two", r"lines\x00\r\ud800 <= 2.0"]


def test_a_font_name_carries_no_markup_into_the_drawing():
    graph = export_graphviz(stump([1, 3], [0, 1]), fontname='Sans"><b>&\\')
    assert re.findall(r"fontname=(.*)\]", graph) == ['"Sansb"'] * 2


def test_control_characters_do_not_reach_a_terminal():
    name, spelt = "é\x1b[2J\n\r\x9b\u202e\u2028", r"é\x1b[2J\n\r\x9b\u202e\u2028!"
    tree = stump([f"{name}!", "other", "other"], [f"{name}!", "b", "b"])
    text = export_text(tree, feature_names=[f"{name}!"])
    assert text.count(spelt) == 5
    assert [line.isprintable() for line in text.split("\n")] == [True] * 5


def test_colours_can_be_chosen_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.colors", None)
    fill = functools.partial(export_graphviz, stump([1, 2], [0, 1]), filled=True)
    graph = fill(fill_colors=["#12AB34", (1, 0.5, 0)])
    assert re.findall(r'fillcolor="(.*)"', graph) == ["#ffffff", "#12ab34", "#ff7f00"]
    with pytest.raises(ImportError, match="Without Matplotlib"):
        fill(fill_colors=["red", "blue"])
    monkeypatch.setitem(
        sys.modules, "matplotlib.colors", SimpleNamespace(to_rgb=lambda _: (0, 0, 1))
    )
    assert "#0000ff" in fill(fill_colors=["blue", "blue"])


def test_the_graph_goes_to_a_path_or_a_file_and_a_mistake_spoils_neither(tmp_path):
    export = functools.partial(export_graphviz, stump([1, 2], [0, 1]), feature_names=["größe"])
    path, named, file = tmp_path / "a.dot", tmp_path / "b.dot", io.StringIO()
    assert [export(target) for target in (path, str(named), file)] == [None] * 3
    with pytest.raises(ValueError, match="class_names"):
        export(path, class_names=["one"])
    assert path.read_text("utf-8") == named.read_text("utf-8") == file.getvalue() == export()


@pytest.mark.parametrize(
    ("export", "name", "value"),
    [
        (export_text, "decision_tree", RandomForestClassifier()),
        (export_text, "feature_names", "a"),
        (export_text, "class_names", True),
        (export_text, "max_depth", -1),
        (export_text, "spacing", 0),
        (export_text, "decimals", 1.5),
        (export_text, "show_missing", "yes"),
        (export_graphviz, "decision_tree", sklearn.tree.DecisionTreeClassifier()),
        (export_graphviz, "out_file", 3),
        (export_graphviz, "label", "some"),
        (export_graphviz, "filled", "no"),
        (export_graphviz, "precision", -1),
        (export_graphviz, "fontname", None),
    ],
)
def test_a_bad_parameter_is_named(export, name, value):
    with pytest.raises(InvalidParameterError, match=f"'{name}' parameter of {export.__name__}"):
        export(**{"decision_tree": stump([1, 2], [0, 1]), name: value})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_names": ["a", "b"]}, "2 names, but the tree was fitted with 1 features"),
        ({"class_names": ["a"]}, "1 names, but the tree was fitted with 2 classes"),
        ({"class_names": np.eye(2)}, "one dimension"),
        ({"fill_colors": ["#000000"]}, "1 colours; the tree needs 2"),
        ({"fill_colors": [(255, 0, 0)] * 2}, "not from 0 to 1"),
    ],
)
def test_lists_that_do_not_suit_the_tree_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        export_graphviz(stump([1, 2], [0, 1]), filled=True, **options)


@EXPORTS
def test_an_unfitted_tree_is_refused(export):
    with pytest.raises(NotFittedError):
        export(DecisionTreeClassifier())
