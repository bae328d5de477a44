"""``gpuclassic fit``"""

import contextlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpuclassic.cli import options
from gpuclassic.cli.errors import UsageError
from gpuclassic.cli.messages import counted, note, show_json
from gpuclassic.cli.options import Task
from gpuclassic.cli.paths import check_paths


class Method(StrEnum):
    CENTROID = "centroid"
    KNN = "knn"
    NAIVE_BAYES = "naive-bayes"
    TREE = "tree"
    FOREST = "forest"
    ADABOOST = "adaboost"
    BAGGING = "bagging"
    SVM = "svm"
    VOTING = "voting"
    KMEANS = "kmeans"
    PCA = "pca"
    UMAP = "umap"
    DENSITY = "density"


_UNSUPERVISED = (Method.KMEANS, Method.PCA, Method.UMAP, Method.DENSITY)
_REGRESSORS = (Method.KNN, Method.TREE, Method.FOREST)


def _tasks(method: Method, task: Task | None, target: str | None) -> list[Task]:
    """Those that the target may still choose between."""
    if method in _UNSUPERVISED:
        if task:
            raise UsageError(f"--task does not apply to {method}, which has no target.")
        return []
    if target is None:
        raise UsageError(f"{method} needs --target, the column to predict.")
    tasks = list(Task) if method in _REGRESSORS else [Task.CLASSIFICATION]
    if task and task not in tasks:
        raise UsageError(f"{method} only classifies. For regression, fit knn, tree or forest.")
    return [task] if task else tasks


def fit(
    method: Annotated[Method, typer.Argument(metavar="METHOD", help="What to fit.")],
    data: options.Data,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")
    ],
    target: options.Target = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    task: Annotated[Task | None, typer.Option(help="What a target of numbers is for.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the method. Repeatable."),
    ] = None,
    plot: options.Plot = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    as_json: options.Json = False,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    skip: options.Skip = None,
    header: options.Header = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
) -> None:
    """Fit a model to a table, and save it."""
    tasks = _tasks(method, task, target)
    check_paths([data], [output, plot])

    from gpuclassic.cli import models, pictures
    from gpuclassic.cli.settings import build_model
    from gpuclassic.cli.training import Roles, read_training

    if plot:
        pictures.format_of(plot)
    given = options.Format(separator, decimal, encoding, skip, header, missing, date_format)
    is_labelled = task is Task.CLASSIFICATION
    training = read_training(data, Roles(target, drop, categorical, tasks, is_labelled), given)
    task = training.target.task if training.target and tasks else None
    model = build_model(method.value, task or Task.CLASSIFICATION, settings or [], seed, device)
    if plot:
        pictures.check_drawable(method, training)
    seconds = models.fit_model(model, training, is_supervised=bool(tasks))

    with contextlib.ExitStack() as outputs:  # the picture appears only if the model does
        if plot:
            save_picture = outputs.enter_context(pictures.pending(plot))
            save_picture(pictures.of_model(method, model, training))
        models.save_model(model, output, method.value, training, given)

    rows, features = training.X.shape
    place = models.last_step(model).device_
    note(f"Fitted {counted(rows, 'row')} on {place} in {seconds:.1f} s, and saved {output}.")
    if as_json:
        summary = {"model": str(output), "method": method, "task": task, "rows": rows}
        summary |= {"features": features, "gaps": training.gaps}
        show_json(summary | {"device": place, "seconds": seconds})
