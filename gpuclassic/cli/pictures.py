"""The pictures that ``--plot`` draws."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

import gpuclassic
from gpuclassic.cli.columns.target import Target
from gpuclassic.cli.errors import UsageError
from gpuclassic.cli.models import last_step
from gpuclassic.cli.options import Task
from gpuclassic.cli.paths import naming
from gpuclassic.cli.training import Training
from gpuclassic.storage import atomic_output

if TYPE_CHECKING:
    from gpuclassic.model_selection import Comparison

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


def check_components(names: list[str]) -> None:
    if len(names) < 2:
        raise UsageError("--plot needs a map of at least two components.")


def of_points(points: pa.Table, target: Target | None) -> Any:
    if target is None:
        return gpuclassic.plot.embedding(points)
    if target.task is Task.REGRESSION:
        return gpuclassic.plot.embedding(points.filter(target.is_known), values=target.values)
    labels = target.values
    if not target.is_known.all():
        labels = np.full(len(points), "(gap)", object)
        labels[target.is_known] = target.values.astype(str)
    return gpuclassic.plot.embedding(points, labels)


def of_model(method: str, model: Any, training: Training) -> Any:
    plot, X = gpuclassic.plot, training.X
    if method in ("pca", "umap"):
        check_components(names := model.get_feature_names_out().tolist())
        points = getattr(last_step(model), "embedding_", None)
        points = model.transform(X) if points is None else points
        return of_points(pa.table(list(points[:, :2].T), names[:2]), training.target)
    if method == "tree":
        return plot.tree(model)
    if method == "kmeans":
        return plot.clusters(model, X)
    if method == "density" or training.target is None:
        return plot.density(model, X)
    name = "boosting_errors" if method == "adaboost" else _IN_A_PLANE.get(method)
    return getattr(plot, name or "decision_regions")(model, X, training.target.values)


def of_comparison(comparison: "Comparison") -> Any:
    from matplotlib import pyplot

    results, (_, ax) = comparison.results, pyplot.subplots(layout="constrained")
    places = np.arange(len(results))
    means, spreads, balanced = np.array(
        [(r.accuracy, r.accuracy_std, r.balanced_accuracy) for r in results]
    ).T
    ax.errorbar(means, places - 0.1, xerr=spreads, fmt="o", label="accuracy ± std of the folds")
    ax.plot(balanced, places + 0.1, "s", label="balanced accuracy")
    notes = [f"{r.seconds:.2f} s" if r.status == "ok" else r.status for r in results]
    ax.set_yticks(places, [f"{r.method} ({own})" for r, own in zip(results, notes, strict=True)])
    ax.set_ylim(len(results) - 0.5, -0.5)
    ax.set_title(f"{comparison.rows:,} rows in {comparison.folds} folds")
    ax.grid(axis="x", alpha=0.3)
    ax.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return ax


@contextlib.contextmanager
def pending(path: Path) -> Iterator[Callable[[Any], None]]:
    """Saves the figure of some axes. The picture appears only if the whole block succeeds."""
    from matplotlib import pyplot

    def save(ax: Any) -> None:
        try:
            with naming(path):
                ax.figure.savefig(temporary, format=format_of(path), dpi=150)
        finally:
            pyplot.close(ax.figure)

    with atomic_output(path) as temporary:
        yield save
