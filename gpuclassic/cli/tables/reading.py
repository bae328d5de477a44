"""Open a table of any kind."""

from collections.abc import Iterable
from pathlib import Path

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables.binary import Matrix, Parquet
from gpuclassic.cli.tables.delimited import Delimited
from gpuclassic.cli.tables.source import Source

_WORKBOOKS, _ARCHIVES = {".xlsx", ".xls", ".ods"}, {".zip", ".npz", ".bz2", ".xz", ".7z", ".tar"}


def open_table(path: Path, given: Format, wanted: Iterable[str | None] = ()) -> Source:
    """The caller will look for the ``wanted`` columns, so a word among them proves a header."""
    has_names = any(character.isalpha() for name in wanted for character in name or "")
    suffix = path.suffix.lower()
    if path.stat().st_size == 0:
        raise DataError(f"{path} is empty.")
    if suffix in _WORKBOOKS:
        raise DataError(f"{path} is a workbook. Save its sheet as CSV.")
    if suffix in _ARCHIVES:
        raise DataError(f"{path} is an archive. Unpack the table from it.")
    if suffix in (".parquet", ".pq"):
        return Parquet(path)
    return Matrix(path) if suffix == ".npy" else Delimited(path, given, has_names)
