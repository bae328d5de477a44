"""The arguments and options that several commands share."""

import codecs
import os
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


@dataclass(frozen=True)
class Format:
    """What the user says of a file, where the file itself does not tell."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip: int | None = None
    header: bool | None = None
    missing: list[str] | None = None
    date_format: str | None = None


def _device(value: str) -> str:
    named = os.environ.get("GPUCLASSIC_DEVICE") if value == "auto" else None
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", named or value):
        given = f"GPUCLASSIC_DEVICE={named!r}" if named else repr(value)
        raise typer.BadParameter(f"{given} is not auto, cpu, cuda or cuda:N.")
    return value


def _separator(value: str | None) -> str | None:
    value = "\t" if value in ("tab", r"\t") else value
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise typer.BadParameter("give one character, or tab.")
    return value


def _decimal(value: str | None) -> str | None:
    if value not in (None, ".", ","):
        raise typer.BadParameter("give . or ,")
    return value


def _encoding(value: str) -> str:
    try:
        "a".encode(value)
    except (LookupError, UnicodeError):
        raise typer.BadParameter("give an encoding, such as utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(value).name.removesuffix("-sig")


def _columns(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COL", help=f"{description} Repeat it for several.")


DATA_HELP = "A CSV or TSV file (also gzipped), Parquet or .npy."
Data = Annotated[Path, typer.Argument(metavar="DATA", help=DATA_HELP)]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Out = Annotated[
    Path,
    typer.Option(
        "-o", "--output", metavar="OUT", help="A .csv, .tsv, .csv.gz or .parquet file, or -."
    ),
]
Target = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Drop = Annotated[list[str] | None, _columns("Leave a column out.")]
Categorical = Annotated[list[str] | None, _columns("Take a column's values as categories.")]
Keep = Annotated[list[str] | None, _columns("Copy a column of DATA to OUT.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.", callback=_device)]
Seed = Annotated[int, typer.Option(help="Seeds every random choice.", min=0, max=2**32 - 1)]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw the result as .png, .svg or .pdf.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

Separator = Annotated[
    str | None,
    typer.Option(metavar="CHAR", help="What separates fields, if not found.", callback=_separator),
]
Decimal = Annotated[
    str | None,
    typer.Option(metavar="MARK", help="The decimal mark, if ambiguous: . or ,", callback=_decimal),
]
Encoding = Annotated[str, typer.Option(help="Such as cp1252 or utf-16.", callback=_encoding)]
Skip = Annotated[
    int | None, typer.Option(metavar="N", min=0, max=2**31, help="Lines above the header.")
]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Without one, the columns are named 1, 2, ..."),
]
Missing = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="One more way in which gaps are written.")
]
DateFormat = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="For dates that are not ISO, as %d/%m/%Y.")
]
