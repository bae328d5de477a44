"""Rows in two or three dimensions, coloured by class, value or cluster."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuclassic._backend.devices import to_host
from gpuclassic._canvas import AXES, AXES_3D
from gpuclassic._estimator import parameters as rules
from gpuclassic.cluster import KMeans
from gpuclassic.decomposition import PCA
from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import axes_or_new, bounds_of, frame
from gpuclassic.plot._inputs import (
    Classes,
    Labelling,
    as_matrix,
    as_points,
    as_values,
    check_options,
    column_names,
    name_of,
)
from gpuclassic.plot._legend import add_legend
from gpuclassic.plot._models import Model, width_of, without_name_warnings
from gpuclassic.plot._points import (
    colour_bar,
    draw_centres,
    draw_classes,
    draw_points,
    draw_values,
)
from gpuclassic.plot._regions import RESOLUTION, draw_regions, predicted


def _labelling(y: Any, rows: int) -> Labelling:
    try:
        return Labelling.of(y, rows)
    except ValueError as error:
        if "continuous" not in str(error):
            raise
        raise ValueError("y holds classes. Pass continuous numbers as values=.") from error


def embedding(
    X: Any,
    y: Any = None,
    *,
    values: Any = None,
    tags: bool | None = None,
    limits: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a map in two or three dimensions, such as the output of PCA or UMAP.

    The rows are drawn in a shuffled order, so no class hides the others. Over 20,000 become one
    image, which is stronger where they are denser, and is made again for each zoom and rotation.

    Parameters
    ----------
    X : array of shape (n_samples, 2 or 3)
    y : array of shape (n_samples,), optional
        Classes.
    values : array of shape (n_samples,), optional
        Numbers to show on a scale of colours, instead of classes.
    tags : bool, optional
        Whether to name the classes in the map, where they lie. By default over ten are named,
        since colours cannot tell so many apart.
    limits : "all", or a (low, high) for each column, optional
        As in :func:`decision_regions`.
    legend : bool, default=True
        Whether to draw the legend or the colour bar.
    ax : Axes, optional
        For three columns, one with ``projection="3d"``.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gpuclassic import PCA, plot
    >>> X, y = load_iris(return_X_y=True)
    >>> plot.embedding(PCA(3).fit_transform(X), y).name
    '3d'
    """
    arguments = dict(locals())
    points = as_points("embedding", X, [2, 3])
    rows, columns = points.shape
    kind = AXES_3D if columns == 3 else AXES
    check_options("embedding", arguments, ax=kind, tags=rules.BOOLEAN + rules.NONE)
    if tags and y is None:
        raise ValueError("tags=True names the classes in y, but there is no y.")
    if y is not None and values is not None:
        raise ValueError("embedding colours the rows by y or by values, but got both.")
    labelling = None if y is None else _labelling(y, rows)
    numbers = None if values is None else as_values(values, rows)
    bounds = bounds_of(points, limits, to_scale=True, ax=ax)

    ax, entries = axes_or_new(ax, columns), {}
    if labelling is not None:
        entries = draw_classes(ax, points, labelling.codes, labelling.classes, tagged=tags)
    elif numbers is not None:
        scale, beyond = draw_values(ax, points, numbers)
        if legend:
            colour_bar(ax, scale, name_of(values), extend=beyond)
    else:
        draw_points(ax, points, style.BLUE)
    frame(ax, bounds, points, column_names(X), to_scale=True)
    if legend:
        add_legend(ax, list(entries.values()), name_of(y))
    return ax


def _projected(rows: Any, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The rows and the centres on the rows' first two principal components, and their names."""
    matrix = as_matrix("clusters", rows)
    pca = PCA(2, random_state=0)
    points = to_host(pca.fit_transform(getattr(matrix, "host", matrix))).astype(np.float64)
    shares = enumerate(to_host(pca.explained_variance_ratio_), 1)
    names = [f"principal component {j} ({share:.0%} of the variance)" for j, share in shares]
    return points, pca.transform(centres), names


def _means(points: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each cluster that has rows, and which those are."""
    sizes = np.bincount(codes)
    sums = np.stack([np.bincount(codes, column) for column in points.T], axis=1)
    return sums[sizes > 0] / sizes[sizes > 0, None], np.flatnonzero(sizes)


def clusters(
    model: Any,
    X: Any,
    *,
    resolution: int = RESOLUTION,
    limits: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows by their k-means cluster, with the centres and, in a plane, their regions.

    Parameters
    ----------
    model : fitted KMeans, or a pipeline that ends in one
        A pipeline is drawn in the columns of X if they are two, with each cluster's mean for its
        centre, and otherwise in those of its last step.
    X : array of shape (n_samples, n_features)
        Over two columns are shown on their first two principal components, without regions.
    resolution, limits, legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gpuclassic import KMeans, plot
    >>> X = load_iris().data
    >>> plot.clusters(KMeans(3, random_state=0).fit(X), X).get_xlabel()
    'principal component 1 (92% of the variance)'
    """
    check_options("clusters", locals())
    fitted = Model.of("clusters", model, rules.instance("gpuclassic's KMeans", KMeans))
    kmeans, rows = fitted.last, fitted.transformed(X)
    with without_name_warnings():
        codes = to_host(kmeans.predict(rows))
    centres, view, marked = to_host(kmeans.cluster_centers_), None, "centre"
    owners = np.arange(len(centres))
    classes, names = Classes(owners), None
    if width_of(X) == 2 or centres.shape[1] <= 2:
        view = fitted.outer(X)
        points, names = view.points, view.names
        if view.model.front:
            (centres, owners), marked = _means(points, codes), "mean"
    else:
        points, centres, names = _projected(rows, centres)
    bounds = bounds_of(points, limits, to_scale=True, ax=ax)
    regions = predicted(view, kmeans.predict, classes, bounds, resolution) if view else None

    ax = axes_or_new(ax)
    if regions is not None:
        draw_regions(ax, regions, bounds)
    entries = list(draw_classes(ax, points, codes, classes, also=regions).values())
    entries.append(draw_centres(ax, centres, owners, marked, numbered=True))
    frame(ax, bounds, points, names, to_scale=True)
    if legend:
        add_legend(ax, entries, "cluster")
    return ax
