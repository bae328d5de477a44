import inspect
import itertools
import re

import numpy as np
import pytest
import sklearn.tree
from matplotlib import pyplot
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpuclassic import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, plot
from gpuclassic.tree import plot_tree
from tests.plot.drawn import axes, codes_of, notes, rendered


@pytest.fixture(scope="module")
def iris():
    return DecisionTreeClassifier().fit(*load_iris(return_X_y=True))


def _boxes(ax):
    return [text for text in ax.texts if text.get_bbox_patch()]


def test_plot_tree_has_scikit_learn_s_parameters():
    ours, theirs = (inspect.signature(f).parameters for f in (plot_tree, sklearn.tree.plot_tree))
    for name, own in theirs.items():
        assert (ours[name].kind, ours[name].default) == (own.kind, own.default)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "class_names": True,
            "node_ids": True,
            "proportion": True,
            "label": "root",
            "precision": 1,
        },
    ],
)
def test_boxes_say_what_graphviz_says_on_the_cleared_current_axes(iris, options):
    ax = pyplot.gca()
    ax.plot([0, 1])
    texts = [text.get_text() for text in plot_tree(iris, **options)]
    labels = re.findall(r'\[label="(.*?)"', export_graphviz(iris, **options))
    assert texts == [label.replace("\\n", "\n") for label in labels] + ["True", "False"]
    assert notes(ax) == texts
    assert not ax.lines


def test_a_node_has_five_lines_its_class_s_colour_and_its_children_below_it(iris):
    ax = plot.tree(iris, class_names=load_iris().target_names)
    boxes, tree = _boxes(ax), iris.tree_
    assert boxes[0].get_text().split("\n") == [
        "x[2] <= 2.45",
        "gini = 0.667",
        "samples = 150",
        "value = [50, 50, 50]",
        "class = setosa",
    ]
    assert len(boxes) == tree.node_count
    for node, box in enumerate(boxes):
        if (left := tree.children_left[node]) < 0:
            full = (np.array(box.get_bbox_patch().get_facecolor()) - 0.35) / 0.65
            assert codes_of(full) == tree.value[node].argmax()
        else:
            assert boxes[left].xy[0] < box.xy[0] < boxes[tree.children_right[node]].xy[0]
            assert boxes[left].xy[1] > box.xy[1]


@pytest.mark.parametrize("size", [(4, 3), (12, 5)])
def test_boxes_do_not_overlap_after_the_figure_changes_size(iris, size):
    ax = plot.tree(iris, ax=axes())
    ax.figure.set(size_inches=size, dpi=150)
    extents = [box.get_bbox_patch().get_window_extent() for box in _boxes(rendered(ax))]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))


def test_a_large_tree_is_cut_where_it_is_still_legible_and_says_so(rng):
    model = DecisionTreeRegressor().fit(rng.normal(size=(500, 3)), rng.normal(size=500))
    ax = plot.tree(model)
    texts = [box.get_text() for box in _boxes(ax)]
    hidden = [int(text.split()[1]) for text in texts if text.startswith("(...)")]
    shown = len(texts) - len(hidden)
    assert shown + sum(hidden) == model.tree_.node_count == 999
    assert notes(ax)[-1].endswith(f"of {model.get_depth()}: {shown} of 999 nodes are shown")
    assert rendered(ax).texts[0].get_fontsize() > 6.5


def test_a_given_depth_or_font_size_is_kept(iris):
    ax = axes()
    assert len(plot_tree(iris, max_depth=0, ax=ax)) == 5
    texts = plot_tree(iris, fontsize=20, ax=ax)
    assert len(texts) == iris.tree_.node_count + 2
    assert {text.get_fontsize() for text in texts} == {20}


def test_a_lone_leaf_is_drawn():
    assert len(plot_tree(DecisionTreeClassifier().fit([[0]], [1]), ax=axes())) == 1


def test_a_pipeline_s_columns_are_marked_as_transformed():
    pytest.importorskip("pandas")
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=1))
    model.fit(*load_iris(return_X_y=True, as_frame=True))
    assert notes(plot.tree(model, ax=axes()))[0].startswith(
        "petal length (cm), transformed <= -0.7"
    )
