"""The picture that ``fit --plot`` draws for each method."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import gpuclassic
from gpuclassic.cli.errors import UsageError
from gpuclassic.cli.models import last_step
from gpuclassic.cli.options import Task
from gpuclassic.cli.training import Training

_FORMATS = ("png", "svg", "pdf")
_OF_ANY_TABLE = ("tree", "adaboost", "kmeans", "pca", "umap")
_IN_A_PLANE = {"svm": "svm", "centroid": "centroids"}


def format_of(path: Path) -> str:
    """Also finds out, before any work, whether Matplotlib is there."""
    if (kind := path.suffix.lower()[1:]) not in _FORMATS:
        raise UsageError(f"The name of the picture, {path}, must end in .png, .svg or .pdf.")
    try:
        import gpuclassic.plot  # noqa: F401
    except ImportError as error:
        raise UsageError(f"--plot: {error}") from error
    import matplotlib

    matplotlib.use("agg")
    return kind


def check_drawable(method: str, training: Training) -> None:
    if method in _OF_ANY_TABLE:
        return
    X, target = training.X, training.target
    is_numeric = not isinstance(X, pa.Table) or not any(map(pa.types.is_dictionary, X.schema.types))
    widths = (1, 2) if method == "density" else (2,)
    is_regression = method != "density" and target and target.task is Task.REGRESSION
    if is_regression or not is_numeric or training.gaps or X.shape[1] not in widths:
        needs = "one or two features" if method == "density" else "classes and two features"
        raise UsageError(
            f"--plot for {method} needs {needs} of numbers, without gaps. The methods that draw "
            f"any table are {', '.join(_OF_ANY_TABLE)}."
        )


def _map(model: Any, training: Training) -> Any:
    points = getattr(last_step(model), "embedding_", None)
    points = model.transform(training.X) if points is None else points
    if points.shape[1] < 2:
        raise UsageError("--plot needs a map of at least two components.")
    points = pa.table(list(points[:, :2].T), model.get_feature_names_out()[:2].tolist())
    if (target := training.target) is None:
        return gpuclassic.plot.embedding(points)
    if target.task is Task.REGRESSION:
        return gpuclassic.plot.embedding(points.filter(target.is_known), values=target.values)
    labels = target.values
    if not target.is_known.all():
        labels = np.full(len(points), "(gap)", object)
        labels[target.is_known] = target.values.astype(str)
    return gpuclassic.plot.embedding(points, labels)


def _drawn(method: str, model: Any, training: Training) -> Any:
    plot, X = gpuclassic.plot, training.X
    if method in ("pca", "umap"):
        return _map(model, training)
    if method == "tree":
        return plot.tree(model)
    if method == "kmeans":
        return plot.clusters(model, X)
    if method == "density" or training.target is None:
        return plot.density(model, X)
    name = "boosting_errors" if method == "adaboost" else _IN_A_PLANE.get(method)
    return getattr(plot, name or "decision_regions")(model, X, training.target.values)


def draw(method: str, model: Any, training: Training, path: Path, kind: str) -> None:
    from matplotlib import pyplot

    figure = _drawn(method, model, training).figure
    try:
        figure.savefig(path, format=kind, dpi=150)
    finally:
        pyplot.close(figure)
