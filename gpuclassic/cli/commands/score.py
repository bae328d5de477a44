"""``gpuclassic predict`` and ``gpuclassic transform``"""

import functools
from typing import Annotated

import typer

from gpuclassic.cli import options


def predict(
    model: options.Model,
    data: options.Data,
    output: options.Out,
    keep: options.Keep = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    score: Annotated[bool, typer.Option("--score", help="Add density's log density.")] = False,
    device: options.Device = "auto",
    as_json: options.Json = False,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    skip: options.Skip = None,
    header: options.Header = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
) -> None:
    """Write a model's prediction for each row of a table."""
    from gpuclassic.cli.answers import predictions
    from gpuclassic.cli.scoring import score_file

    given = options.Format(separator, decimal, encoding, skip, header, missing, date_format)
    answers = functools.partial(predictions, proba=proba, score=score)
    score_file(answers, model, data, output, keep or [], device, as_json, given)


def transform(
    model: options.Model,
    data: options.Data,
    output: options.Out,
    keep: options.Keep = None,
    plot: options.Plot = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    skip: options.Skip = None,
    header: options.Header = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
) -> None:
    """Write each row's coordinates under pca, umap or kmeans."""
    from gpuclassic.cli.answers import coordinates
    from gpuclassic.cli.scoring import score_file

    given = options.Format(separator, decimal, encoding, skip, header, missing, date_format)
    score_file(coordinates, model, data, output, keep or [], device, as_json, given, plot)
