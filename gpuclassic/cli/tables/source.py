"""What every kind of table offers."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from gpuclassic.cli.errors import DataError, UsageError
from gpuclassic.cli.messages import listed, quoted

_CELLS_IN_A_BATCH, _FEWEST_ROWS, _MOST_ROWS = 1 << 20, 1 << 10, 1 << 16


class Batch(NamedTuple):
    start: int  # the number of rows before it
    rows: int
    columns: dict[int, pa.Array]  # by their position in the table


def folded(text: str) -> str:
    """What is left of a name when case, padding and the form of its letters do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [str(j + 1) for j in range(width)]


class Source(ABC):
    """A table that is read in batches, in order. There is always one, if only of no rows."""

    path: Path
    names: list[str]
    has_header = True
    separator: str | None = None

    @abstractmethod
    def batches(self, positions: Sequence[int]) -> Generator[Batch]: ...

    def original(self, position: int, cells: pa.Array) -> pa.Array:
        """The cells of a column as their author meant them, for copying to an output."""
        return cells

    @property
    def batch_rows(self) -> int:
        return min(max(_CELLS_IN_A_BATCH // len(self.names), _FEWEST_ROWS), _MOST_ROWS)

    def find(self, name: str) -> int | None:
        """The position of the column with this name, or else with one that folds to the same."""
        found = [j for j, own in enumerate(self.names) if own == name]
        if not found:
            wanted = folded(name)
            found = [j for j, own in enumerate(self.names) if folded(own) == wanted]
        if len(found) > 1:
            raise DataError(
                f"Columns {found[0] + 1} and {found[1] + 1} of {self.path} are both named "
                f"{quoted(name)}. Rename one."
            )
        return found[0] if found else None

    def position(self, name: str, option: str) -> int:
        """Of a column that the user named."""
        if (found := self.find(name)) is None:
            raise UsageError(
                f"{option} {quoted(name)}: {self.path} has no such column. "
                f"It has {listed(self.names, 50)}."
            )
        return found
