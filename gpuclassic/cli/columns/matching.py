"""Read a table as a model's columns, with the model's types, whatever the table looks like."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpuclassic.cli.columns.categories import Categories
from gpuclassic.cli.columns.cells import Cells
from gpuclassic.cli.columns.dates import as_days
from gpuclassic.cli.columns.gaps import Gaps
from gpuclassic.cli.columns.numbers import Numbers
from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import counted, listed, note
from gpuclassic.cli.metadata import Metadata
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables.binary import Matrix
from gpuclassic.cli.tables.source import Batch, Source


def _by_order(source: Source, width: int, kept: Collection[int]) -> list[int]:
    positions = list(range(len(source.names)))
    if len(positions) > width:
        positions = [j for j in positions if j not in kept and source.names[j]]
    if len(positions) != width:
        raise DataError(
            f"Without names to match, columns are taken in order. The model needs {width:,}, but "
            f"{source.path} has {len(positions):,} beside any in --keep."
        )
    return positions


def _by_name(source: Source, names: Sequence[str]) -> list[int | None]:
    """Of two names that differ only in case, the one that the table spells gets its column."""
    found = [source.find(name) for name in names]
    owners: dict[int | None, str] = {}
    for name, j in zip(names, found, strict=True):
        if j is not None and (j not in owners or source.names[j] == name):
            owners[j] = name
    return [j if owners.get(j) == name else None for name, j in zip(names, found, strict=True)]


def _positions(source: Source, names: list[Any], kept: Collection[int]) -> list[int]:
    if None in names:
        return _by_order(source, len(names), kept)
    found = _by_name(source, names)
    if not (absent := [name for name, j in zip(names, found, strict=True) if j is None]):
        return [j for j in found if j is not None]
    if source.has_header:
        is_lost = source.separator and len(absent) == len(names)
        advice = (
            " If that is no header, pass --no-header, --skip or --separator." if is_lost else ""
        )
        raise DataError(
            f"{source.path} lacks {counted(len(absent), 'column')} of the model: "
            f"{listed(absent, 50)}. It has {listed(source.names)}.{advice}"
        )
    positions = _by_order(source, len(names), kept)
    note(f"{source.path} has no names, so its columns are taken to be {listed(names)}.")
    return positions


class Features:
    """Turns each batch of a table into what a model takes."""

    def __init__(
        self,
        source: Source,
        columns: Sequence[Any],
        metadata: Metadata,
        given: Format,
        kept: Collection[int],
    ) -> None:
        self._source, self._date_format = source, given.date_format
        self._names = [column.name for column in columns]
        self._positions = _positions(source, self._names, kept)
        self._missing = [*metadata.missing, *(given.missing or ())]
        self._numbers = Numbers(given.decimal, source.separator, self._missing)
        placed = list(zip(self._positions, columns, strict=True))
        self._dates = [j for j, column in placed if column.name in metadata.dates]
        self.categories = {
            j: Categories(source.names[j], column, self._missing)
            for j, column in placed
            if column.categories is not None
        }
        others = {*self._dates, *self.categories}
        self._numeric = [j for j in self._positions if j not in others]
        is_plain = None in self._names and not others and not self._missing
        self._matrix = source if isinstance(source, Matrix) and is_plain else None
        #: The positions that a batch must have.
        self.needed = [] if self._matrix else self._positions
        self._gaps = Gaps(source.names)

    def of(self, batch: Batch) -> Any:
        if self._matrix:
            return self._matrix.block(batch.start, batch.rows).take(self._positions, axis=1)
        cells = {
            j: Cells(self._source.names[j], batch.start, batch.columns[j]) for j in self.needed
        }
        numbers = self._numbers.read([cells[j] for j in self._numeric])
        values = dict(zip(self._numeric, numbers, strict=True))
        values |= {j: as_days(cells[j], self._missing, self._date_format) for j in self._dates}
        values |= {j: categories.read(cells[j]) for j, categories in self.categories.items()}
        self._gaps.count(values, batch.start)
        ordered = [values[j] for j in self._positions]
        if None not in self._names:
            return pa.table(ordered, self._names)
        plain = [v.dictionary_decode() if pa.types.is_dictionary(v.type) else v for v in ordered]
        return np.stack([column.to_numpy(zero_copy_only=False) for column in plain], axis=1)

    def report(self) -> None:
        """What the user should know of the rows so far."""
        self._gaps.report()
        for categories in self.categories.values():
            categories.report()
