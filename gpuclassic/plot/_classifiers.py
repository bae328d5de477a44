"""What a classifier says about each place in a plane."""

import copy
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator, is_classifier

from gpuclassic._backend.devices import to_host
from gpuclassic._estimator import parameters as rules
from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import axes_or_new, bounds_of, frame, grid_over
from gpuclassic.plot._inputs import check_options, dense_on_host, name_of
from gpuclassic.plot._legend import add_legend, line_entry
from gpuclassic.plot._models import Model, View
from gpuclassic.plot._points import draw_classes, draw_rings, marker_area
from gpuclassic.plot._regions import RESOLUTION, draw_regions, level_line, predicted, tint
from gpuclassic.svm import SVC

_CLASSIFIER = (
    rules.Alternative("a classifier", lambda v: isinstance(v, BaseEstimator) and is_classifier(v)),
)


def decision_regions(
    model: Any,
    X: Any,
    y: Any,
    *,
    resolution: int = RESOLUTION,
    limits: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Tint the plane by the predicted class, and mark each row by its true one.

    Parameters
    ----------
    model : fitted classifier or pipeline
        gpuclassic's or scikit-learn's.
    X : array of shape (n_samples, 2)
        It may have more columns if a pipeline reduces them to two, which are then drawn.
    y : array of shape (n_samples,)
    resolution : int, default=400
        The number of predictions along each axis.
    limits : "all", or a (low, high) for each column, optional
        By default the picture holds all the rows but a few very far ones, and counts those.
    legend : bool, default=True
    ax : Axes, optional
        By default, that of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import GaussianNB, plot
    >>> X, y = [[0, 0], [1, 1], [4, 3], [5, 5]], ["low", "low", "high", "high"]
    >>> ax = plot.decision_regions(GaussianNB().fit(X, y), X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['high', 'low']
    """
    check_options("decision_regions", locals())
    fitted = Model.of("decision_regions", model, _CLASSIFIER)
    view, classes = fitted.outer(X), fitted.classes
    codes, bounds = classes.codes(y, len(view.points)), bounds_of(view.points, limits)
    regions = predicted(view, fitted.last.predict, classes, bounds, resolution)
    ax = axes_or_new(ax)
    draw_regions(ax, regions, bounds)
    entries = draw_classes(ax, view.points, codes, classes, also=regions)
    frame(ax, bounds, view.points, view.names)
    if legend:
        add_legend(ax, list(entries.values()), name_of(y))
    return ax


def _support_vectors(view: View) -> np.ndarray:
    machine = view.model.last
    vectors = dense_on_host(machine.support_vectors_)
    if not view.model.front:
        return vectors
    if len(view.points) == machine.shape_fit_[0]:
        rows = view.points[to_host(machine.support_)]
        seen = view.ask(dense_on_host, rows)
        if np.allclose(seen, vectors, rtol=1e-3, atol=1e-3 * abs(vectors).max()):
            return rows
    raise ValueError(
        "svm finds a pipeline's support vectors among the rows of X, so X must be its training "
        "data, in the same order."
    )


def _leads(view: View, count: int, grid: np.ndarray) -> np.ndarray:
    """Each class's least decision against any other. Its margin is where that is 1."""
    machine = copy.copy(view.model.last).set_params(decision_function_shape="ovo")
    first, second = np.triu_indices(count, 1)

    def least(rows: Any) -> np.ndarray:
        pairs = to_host(machine.decision_function(rows))
        if count == 2:
            return np.stack([-pairs, pairs], axis=1)
        own = (np.hstack([pairs[:, first == c], -pairs[:, second == c]]) for c in range(count))
        return np.stack([decisions.min(axis=1) for decisions in own], axis=1)

    return view.over(least, grid)


def svm(
    model: Any,
    X: Any,
    y: Any,
    *,
    resolution: int = RESOLUTION,
    limits: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the boundary of an SVM, its margins as dashed lines, and rings on its support vectors.

    With several classes, a class's boundary encloses the places where it beats every other class,
    and its margin those where it does so by a decision of 1 or more.

    Parameters
    ----------
    model : fitted SVC, or a pipeline that ends in one
    X : array of shape (n_samples, 2)
        For a pipeline, the training rows. They may have more columns if it reduces them to two.
    y : array of shape (n_samples,)
    resolution, limits, legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import SVC, plot
    >>> X, y = [[0, 0], [1, 1], [4, 3], [5, 5]], [0, 0, 1, 1]
    >>> ax = plot.svm(SVC(kernel="linear").fit(X, y), X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['0', '1', 'boundary', 'margin', 'support vectors (2)']
    """
    check_options("svm", locals())
    fitted = Model.of("svm", model, rules.instance("gpuclassic's SVC", SVC))
    view, classes = fitted.outer(X), fitted.classes
    codes, vectors = classes.codes(y, len(view.points)), _support_vectors(view)
    bounds = bounds_of(view.points, limits)
    grid = grid_over(bounds, resolution)
    leads, is_binary = _leads(view, len(classes), grid), len(classes) == 2
    if is_binary:
        regions = leads.argmax(axis=2)
    else:
        regions = predicted(view, fitted.last.predict, classes, bounds, resolution)

    ax = axes_or_new(ax)
    boundary: dict[str, Any] = {"color": style.ink(), "linewidth": 1.3 if is_binary else 1.0}
    margin: dict[str, Any] = {"color": style.ink(), "linewidth": 0.8, "linestyle": "dashed"}
    (tint if is_binary else draw_regions)(ax, regions, bounds)
    for code in range(len(classes)):
        level_line(ax, grid, leads[..., code], 1, **margin)
        if code or not is_binary:  # two classes share one boundary
            level_line(ax, grid, leads[..., code], 0, **boundary)
    entries = draw_classes(ax, view.points, codes, classes, also=regions)
    area = marker_area(ax, len(view.points))
    rings = draw_rings(ax, vectors, area, "support vectors")
    frame(ax, bounds, view.points, view.names)
    if legend:
        lines = [line_entry("boundary", **boundary), line_entry("margin", **margin)]
        add_legend(ax, [*entries.values(), *lines, rings], name_of(y))
    return ax
