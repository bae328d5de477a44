"""``gpuclassic compare``"""

import contextlib
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gpuclassic
from gpuclassic.cli import options
from gpuclassic.cli.errors import DataError, UsageError
from gpuclassic.cli.messages import note, show, show_json
from gpuclassic.cli.options import Task
from gpuclassic.cli.paths import check_paths

if TYPE_CHECKING:
    from gpuclassic.cli.training import Training
    from gpuclassic.model_selection import Comparison


def _digits() -> "Training":
    import numpy as np
    from sklearn.datasets import load_digits

    from gpuclassic.cli.columns.target import Target
    from gpuclassic.cli.training import Training

    X, y = load_digits(return_X_y=True)
    return Training(X, Target("digit", Task.CLASSIFICATION, y, np.ones(len(y), bool)))


def _print(comparison: "Comparison", as_json: bool) -> None:
    if not as_json:
        return show(str(comparison))
    best = comparison.best.method if comparison.best else None
    results = [result._asdict() for result in comparison]
    return show_json(dataclasses.asdict(comparison) | {"results": results, "best": best})


def compare(
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help=f"{options.DATA_HELP} By default, bundled digits."),
    ] = None,
    target: options.Target = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="METHOD", help="Only these. Repeatable.")
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="For each method. 0 is no limit.")
    ] = 60,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Fit the best on all rows, and save it.")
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
    """Cross-validate every classifier on the same folds."""
    given = options.Format(separator, decimal, encoding, skip, header, missing, date_format)
    if data and target is None:
        raise UsageError("DATA needs --target, the column to predict.")
    if not data and (target or drop or categorical or given != options.Format()):
        raise UsageError("Options about columns and files need DATA.")
    check_paths([data], [save, plot])

    from gpuclassic.cli import models, pictures
    from gpuclassic.cli.settings import build_model
    from gpuclassic.cli.training import Roles, read_training

    if plot:
        pictures.format_of(plot)
    roles = Roles(target, drop, categorical, [Task.CLASSIFICATION])
    training = read_training(data, roles, given) if data else _digits()
    assert training.target
    note(f"Comparing classifiers on {data or 'digits'}. A first run also compiles kernels.")
    comparison = gpuclassic.compare(
        training.X,
        training.target.values,
        methods=methods or None,
        time_limit=time_limit or None,
        device=device,
        random_state=seed,
        verbose=True,
    )
    _print(comparison, as_json)
    if comparison.best is None:
        raise DataError("No method finished.")
    with contextlib.ExitStack() as outputs:  # the picture appears only if the model does
        if plot:
            save_picture = outputs.enter_context(pictures.pending(plot))
            save_picture(pictures.of_comparison(comparison))
        if save:
            best = comparison.best.method
            model = build_model(best, Task.CLASSIFICATION, [], seed, device)
            models.fit_model(model, training, is_supervised=True)
            models.save_model(model, save, best, training, given)
            note(f"Saved {best}, fitted on all the rows, to {save}.")
