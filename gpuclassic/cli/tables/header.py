"""Which of a file's first rows names the columns."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import listed

Row = Sequence[str]

_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _numbers(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def header_index(rows: Sequence[Row]) -> int:
    """A title, an export's details and names of groups all fill fewer cells than the header.

    A header that leaves a column unnamed is not full either, but the next row has numbers, or
    it is the first column alone, as for the index of a frame.
    """
    counts = [filled(row) for row in rows]
    fullest = counts.index(most := max(counts))
    for index, count in enumerate(counts[:fullest]):
        is_nearly_full = count > 0 and (2 * count > most or count == most - 1)
        has_index = count == most - 1 and not rows[index][0].strip() and index + 1 == fullest
        if is_nearly_full and (has_index or _numbers(next(filter(filled, rows[index + 1 :])))):
            return index
    return fullest


def names_in(row: Row) -> list[str]:
    return [unicodedata.normalize("NFC", cell.strip()) for cell in row]


def check_not_data(path: Path, names: Row) -> None:
    """A row of data must not be lost by passing for the header."""
    given = [name for name in names if name]
    counts_columns = given == [str(j) for j in range(len(given))] and len(given) > 2  # as in pandas
    if 4 * _numbers(given) >= len(given) and not counts_columns:
        raise DataError(
            f"{path} seems to have no header: its columns would be named {listed(names)}. Pass "
            "--no-header if that is a row of data, or --header if those are names."
        )
