"""Classifiers that go by distance, and how they judge one query."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gpuclassic._backend.devices import device_of, to_host
from gpuclassic._canvas import room_in
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic.neighbors import NearestCentroid
from gpuclassic.neighbors._base import NeighborsBase
from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import axes_or_new, bounds_of, frame, suits_one_scale
from gpuclassic.plot._inputs import Classes, as_frame, as_points, check_options, name_of
from gpuclassic.plot._legend import Entry, add_legend, line_entry, marker_entry
from gpuclassic.plot._models import Model, View, like
from gpuclassic.plot._points import (
    draw_centres,
    draw_classes,
    draw_points,
    draw_rings,
    draw_values,
    marker_area,
    value_entries,
)
from gpuclassic.plot._regions import RESOLUTION, draw_regions, predicted

_MOST_DISTANCES = 5
#: In points: a line that its label would mostly hide, and half a label's size with some room.
_SHORT, _ASIDE = 70, np.array([17, 9])
_EXPONENTS = {"euclidean": 2, "sqeuclidean": 2, "manhattan": 1, "chebyshev": np.inf}
#: A neighbourhood under this share of the picture is shown close up, out to so many radii.
_SMALL, _CLOSE_UP = 1 / 6, 3.5


def _as_query(model: Model, query: Any, X: Any = None) -> np.ndarray:
    """One row in the columns of the last step, with the shape (1, 2)."""
    if as_frame(query) is None:
        home, query = device_of(query), np.atleast_2d(on_host(query))
        first = (*model.front, model.last)[0]
        if query.shape[1] != (width := getattr(first, "n_features_in_", query.shape[1])):
            raise ValueError(f"query has {query.shape[1]} columns, but the model takes {width}.")
        if model.front and query.dtype.kind in "biuf":
            query = home.put(query) if X is None else like(X, query)
    point = as_points(model.owner, model.transformed(query), [2], "query")
    if len(point) != 1:
        raise ValueError(f"query must be one row, but has {len(point)}.")
    return point


def _draw_query(ax: Any, point: np.ndarray) -> Entry:
    ax.scatter(*point.T, s=200, marker="*", c=style.ink(), ec=style.paper(), lw=0.7, zorder=7)
    return marker_entry("query", "*", color=style.ink(), ms=10, mew=0)


def _verdict(view: View, point: np.ndarray) -> str:
    [answer] = view.ask(view.model.last.predict, point).tolist()
    if hasattr(view.model.last, "classes_"):
        return f"predicted: {answer}"
    return "predicted: " + ", ".join(f"{value:.4g}" for value in np.ravel(answer))


def _label_place(path: np.ndarray, taken: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The place along a path that is the clearest of those ``taken``."""
    along = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    stops = np.linspace(0.25, 0.8, 12) * along[-1]
    places = np.stack([np.interp(stops, along, column) for column in path.T], axis=1)
    gaps = abs(places[:, None] - taken) / np.diff(bounds)[:, 0] * (1, 2)  # a label is wide
    return places[gaps.max(axis=2).min(axis=1).argmax()]


def _label_shift(ax: Axes, path: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """In points. A label stands on a long line, and beside a short one."""
    scales = room_in(ax) / np.diff(bounds)[:, 0]
    step = (path[-1] - path[0]) * (scales.min() if suits_one_scale(bounds) else scales)
    if not 0 < (length := np.hypot(*step)) < _SHORT:
        return np.zeros(2)
    across = np.array([step[1], -step[0]]) / length
    return across * (abs(across) @ _ASIDE)


def _draw_distances(
    ax: Axes, point: np.ndarray, centres: np.ndarray, metric: str, bounds: np.ndarray
) -> list[Entry]:
    distances = np.linalg.norm(centres - point, _EXPONENTS[metric], axis=1)
    nearest = np.argsort(distances, kind="stable")[:_MOST_DISTANCES]
    looks: list[dict[str, Any]] = [{"lw": 1.8}, {"lw": 0.9, "linestyle": "dashed"}]
    taken = np.vstack([point, centres])
    for rank, place in enumerate(nearest):
        corner = [(centres[place, 0], point[0, 1])] if metric == "manhattan" else []
        path = np.array([point[0], *corner, centres[place]])
        ax.plot(*path.T, color=style.ink(), zorder=4, **looks[rank > 0])
        taken = np.vstack([taken, _label_place(path, taken, bounds)])
        ax.annotate(
            f"{distances[place]:.3g}",
            tuple(taken[-1]),
            tuple(_label_shift(ax, path, bounds)),
            textcoords="offset points",
            ha="center",
            va="center",
            size=8,
            weight="normal" if rank else "bold",
            bbox={"boxstyle": "round,pad=0.2", "fc": style.paper(), "ec": "none", "alpha": 0.9},
            zorder=6 if rank else 6.5,
        )
    others = "others" if len(nearest) == len(centres) else f"next {len(nearest) - 1}"
    texts = (f"nearest: {distances[nearest[0]]:.3g}", others)
    return [line_entry(t, color=style.ink(), **look) for t, look in zip(texts, looks, strict=True)]


def centroids(
    model: Any,
    X: Any,
    y: Any,
    query: Any = None,
    *,
    resolution: int = RESOLUTION,
    limits: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each class's centroids and region, and the distances from a query to the nearest five.

    Parameters
    ----------
    model : fitted NearestCentroid, or a pipeline that ends in one
        A pipeline is drawn in the columns of its last step, where the distances are measured.
    X : array of shape (n_samples, 2)
    y : array of shape (n_samples,)
    query : one row, optional
    resolution, limits, legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import NearestCentroid, plot
    >>> X, y = [[0, 0], [0, 2], [6, 0], [6, 2]], ["left", "left", "right", "right"]
    >>> ax = plot.centroids(NearestCentroid().fit(X, y), X, y, query=[4, 4])
    >>> ax.get_legend().get_title().get_text()
    'predicted: right'
    """
    check_options("centroids", locals())
    kind = rules.instance("gpuclassic's NearestCentroid", NearestCentroid)
    fitted = Model.of("centroids", model, kind)
    view, classes = fitted.inner(X), fitted.classes
    codes, centres = classes.codes(y, len(view.points)), to_host(fitted.last.centroids_)
    point = np.empty((0, 2)) if query is None else _as_query(fitted, query, X)
    marked = np.vstack([centres, point])
    bounds = bounds_of(view.points, limits, including=marked, to_scale=True, ax=ax)
    regions = predicted(view, fitted.last.predict, classes, bounds, resolution)

    ax = axes_or_new(ax)
    draw_regions(ax, regions, bounds)
    entries = list(draw_classes(ax, view.points, codes, classes, also=regions).values())
    entries.append(draw_centres(ax, centres, to_host(fitted.last.centroid_classes_), "centroid"))
    if len(point):
        entries.append(_draw_query(ax, point))
        entries += _draw_distances(ax, point, centres, fitted.last.metric, bounds)
    frame(ax, bounds, view.points, view.names, to_scale=True)
    if legend:
        add_legend(ax, entries, _verdict(view, point) if len(point) else name_of(y))
    return ax


def _ball(model: NeighborsBase, point: np.ndarray, farthest: np.ndarray) -> np.ndarray:
    """The places as far from ``point`` as ``farthest`` is. The cosine distance has no ball."""
    metric = model._metric
    if metric.name == "cosine":
        return np.empty((0, 2))
    exponent = _EXPONENTS.get(metric.name, metric.p)

    def lengths(steps: np.ndarray) -> np.ndarray:
        unit = abs(steps).max(axis=1, keepdims=True)  # so that no power overflows
        return unit * np.linalg.norm(steps / np.where(unit, unit, 1), exponent, 1, keepdims=True)

    angles = np.linspace(0, 2 * np.pi, 241)
    ways = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return point + ways * lengths(farthest - point) / lengths(ways)


def _around(points: np.ndarray, limits: Any, point: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Bounds for all the rows, or for a close-up if the ``near`` ones would be lost in them."""
    bounds = bounds_of(points, limits, including=np.vstack([point, near]), to_scale=True)
    radius = abs(near - point).max()
    if limits is None and 0 < radius < _SMALL * np.diff(bounds).max() / 2:
        return point.T + _CLOSE_UP * radius * np.array([-1, 1])
    return bounds


def _draw_rows(
    ax: Axes, view: View, classes: Classes | None, shown: np.ndarray, chosen: np.ndarray
) -> list[Entry]:
    """The training rows, by their class and its count among the ``chosen``, or by their target."""
    model, points = view.model.last, view.points[shown]
    if classes is not None:
        codes = to_host(model._codes[0])
        votes = np.bincount(codes[chosen], minlength=len(classes))
        entries = draw_classes(ax, points, codes[shown], classes, also=codes[chosen])
        return [
            entry._replace(suffix=f" ({votes[code]} of {len(chosen)})")
            if code >= 0 and votes[code]
            else entry
            for code, entry in entries.items()
        ]
    targets = to_host(model._y).reshape(len(view.points), -1) if hasattr(model, "_y") else None
    if targets is not None and targets.shape[1] == 1:
        return value_entries(draw_values(ax, points, targets[shown, 0])[0])
    draw_points(ax, points, style.BLUE)
    return []


def neighbors(
    model: Any, query: Any, *, limits: Any = None, legend: bool = True, ax: Axes | None = None
) -> Axes:
    """Draw a query's nearest training rows, the ball that holds them, and their votes.

    Parameters
    ----------
    model : fitted KNeighborsClassifier, KNeighborsRegressor or NearestNeighbors, on two columns
        Or a pipeline that ends in one. It is drawn in the columns of that step.
    query : one row
    limits : "all", or a (low, high) for each column, optional
        By default a neighbourhood that would be too small to see is shown close up. Only the
        rows within these limits are drawn.
    legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import KNeighborsClassifier, plot
    >>> X, y = [[0, 0], [1, 1], [4, 3], [5, 5]], ["low", "low", "high", "high"]
    >>> ax = plot.neighbors(KNeighborsClassifier(3).fit(X, y), [2, 2])
    >>> [text.get_text() for text in ax.get_legend().get_texts()[:2]]
    ['high (1 of 3)', 'low (2 of 3)']
    """
    check_options("neighbors", locals())
    kind = "gpuclassic's KNeighborsClassifier, KNeighborsRegressor or NearestNeighbors"
    fitted = Model.of("neighbors", model, rules.instance(kind, NeighborsBase))
    view, search = fitted.training(), fitted.last
    classes = fitted.classes if hasattr(search, "classes_") else None
    point = _as_query(fitted, query)
    [chosen] = view.ask(lambda row: search.kneighbors(row, return_distance=False), point)
    title = _verdict(view, point) if hasattr(search, "predict") else None
    near = view.points[chosen]
    ball = _ball(search, point, near[-1:])
    bounds = _around(view.points, limits, point, np.vstack([near, ball]))
    # Only the rows in view are drawn, so that a close-up of many still has markers.
    shown = ((view.points >= bounds[:, 0]) & (view.points <= bounds[:, 1])).all(axis=1)
    shown[chosen] = True

    ax = axes_or_new(ax)
    entries = [*_draw_rows(ax, view, classes, shown, chosen), _draw_query(ax, point)]
    spokes = [(point[0], row) for row in near]
    ax.add_collection(LineCollection(spokes, colors=style.GREY, linewidths=0.7, zorder=1))
    entries.append(draw_rings(ax, near, marker_area(ax, int(shown.sum())), "neighbours"))
    ax.plot(*ball.T, color=style.ink(), linewidth=0.9, linestyle="dashed", zorder=4)
    drawn = np.where(shown[:, None], view.points, np.nan)  # the rest count as out of view
    frame(ax, bounds, drawn, view.names, to_scale=True)
    if legend:
        add_legend(ax, entries, title)
    return ax
