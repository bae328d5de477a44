import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import sklearn.svm
from matplotlib import pyplot, rc_context
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from gpuclassic import (
    SVC,
    DecisionTreeClassifier,
    GaussianNB,
    KernelDensity,
    KMeans,
    KNeighborsClassifier,
    plot,
)
from tests.plot.calls import CALLS, PLANES, QUERY, X, assert_same, boosted, draw, y
from tests.plot.drawn import AWKWARD, axes, legend, markers, places


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("library", ["strict", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_device_arrays_give_the_picture_of_lists(name, library, request):
    device = request.getfixturevalue(library)
    assert_same(draw(name, device.put(X), device.put(y)), draw(name, X.tolist(), y.tolist()))


@pytest.mark.parametrize("name", ["svm", "neighbors", "clusters"])
def test_sparse_rows_give_the_same_markers(name):
    sparse, dense = (markers(draw(name, rows, y))[0] for rows in (scipy.sparse.csr_array(X), X))
    assert_allclose(places(sparse), places(dense))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", PLANES)
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_name_the_axes_without_a_warning(name, library):
    frames = pytest.importorskip(library)
    table = frames.DataFrame({"width": X[:, 0], "height": X[:, 1]})
    ax = draw(name, table, frames.Series(np.array(["a", "b", "c"])[y].tolist()), legend=False)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_legend()) == ("width", "height", None)


@pytest.mark.parametrize("name", ["centroids", "embedding", "tree"])
def test_text_is_shown_as_it_is_typed(name):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(X, columns=["$a$", r"$\b$"])
    ax = draw(name, table, pandas.Series(np.array(AWKWARD)[y], name="$k$"))
    file = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    for text in [*AWKWARD, "$a$"]:
        assert f"{text}</text>" in file.getvalue() or f">{text} &lt;=" in file.getvalue()
    assert name == "tree" or legend(ax)[:3] == AWKWARD


def _classifier(X=X):
    return GaussianNB().fit(X, y)


WIDE, GAPPY = np.c_[X, X], np.where(X[0, 0] == X, np.nan, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.decision_regions(_classifier(WIDE), WIDE, y), "2 columns, but X has 4"),
        (lambda: plot.decision_regions(_classifier(WIDE), X, y), "fitted on 4"),
        (lambda: plot.decision_regions(_classifier(), X, y[1:]), "30 rows, but y has 29"),
        (lambda: plot.decision_regions(_classifier(), X, y + 1), "label 3, which is not among"),
        (lambda: plot.decision_regions(_classifier(), GAPPY, y), "X contains NaN"),
        (lambda: plot.decision_regions(KMeans(2).fit(X), X, y), "needs a classifier.*KMeans"),
        (lambda: plot.decision_regions(X, y, _classifier()), "needs a classifier.*ndarray"),
        (lambda: plot.decision_regions(_classifier(), X, y, resolution=1), "'resolution'"),
        (lambda: plot.decision_regions(_classifier(), X, y, limits=(0, 1)), "each of the 2"),
        (lambda: plot.decision_regions(_classifier(), X, y, ax=[axes()]), "one 2-D Matplotlib"),
        (lambda: plot.svm(sklearn.svm.SVC().fit(X, y), X, y), "Got sklearn's SVC"),
        (lambda: plot.neighbors(KNeighborsClassifier().fit(WIDE, y), QUERY), "data has 4"),
        (lambda: plot.neighbors(KNeighborsClassifier().fit(X, y), X), "one row, but has 30"),
        (lambda: plot.neighbors(KNeighborsClassifier().fit(X, y), [1]), "query has 1 col"),
        (lambda: plot.neighbors(KNeighborsClassifier().fit(X, np.c_[y, y]), QUERY), "one output"),
        (lambda: plot.boosting_errors(boosted(X, y), X), "both X and y"),
        (lambda: plot.boosting_errors(boosted(X, y), X, y + 1), "label 3, which is not among"),
        (lambda: plot.density(KernelDensity().fit(WIDE)), "1 or 2 columns"),
        (lambda: plot.embedding(WIDE), "2 or 3 columns, but X has 4"),
        (lambda: plot.embedding(X, X[:, 0]), "continuous numbers as values"),
        (lambda: plot.embedding(X, values=GAPPY[:, 0]), "values contains NaN"),
        (lambda: plot.embedding(X, values=["a"] * 30), "Pass classes as y"),
        (lambda: plot.embedding(X, y, values=y), "got both"),
    ],
)
def test_wrong_input_is_named_and_leaves_no_figure(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not pyplot.get_fignums()


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.svm(SVC(), X, y)


def test_columns_must_be_the_model_s_and_be_numbers():
    table = pytest.importorskip("pandas").DataFrame({"a": X[:, 0], "b": y})
    with pytest.raises(ValueError, match=r"fitted on the columns \['a', 'b'\]"):
        plot.decision_regions(_classifier(table), table[["b", "a"]], y)
    with pytest.raises(ValueError, match="has categorical columns"):
        plot.decision_regions(
            DecisionTreeClassifier(categorical_features=[1]).fit(table, y), table, y
        )
    with pytest.raises(ValueError, match="column 'b' of X holds String"):
        plot.embedding(table.assign(b="text"))


def test_every_picture_has_an_example():
    assert all(">>>" in getattr(plot, name).__doc__ for name in plot.__all__)


def test_a_missing_matplotlib_names_the_extra():
    program = """
import sys, gpuclassic
sys.modules["matplotlib"] = None
for attempt in (lambda: gpuclassic.plot, lambda: gpuclassic.tree.plot_tree(None)):
    try:
        attempt()
    except ImportError as error:
        print(error)
"""
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=root)
    assert output.count("pip install 'gpuclassic[plot]'") == 2
