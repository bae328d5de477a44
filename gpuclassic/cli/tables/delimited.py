"""A CSV or TSV file as a table: its header, and below that every row that is not empty."""

import contextlib
import functools
from collections.abc import Generator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import counted, note, quoted
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables.fields import HEAD_ROWS, Fields, usual_width
from gpuclassic.cli.tables.header import check_not_data, filled, header_index, names_in
from gpuclassic.cli.tables.source import Batch, Source, numbered


def _is_blank(cells: pa.Array) -> pa.Array:
    return pc.fill_null(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells)), True)


def _is_empty(batch: pa.RecordBatch) -> pa.Array:
    is_empty = _is_blank(batch.column(0))
    for cells in batch.columns[1:]:
        if not is_empty.true_count:
            break
        is_empty = pc.and_(is_empty, _is_blank(cells))
    return is_empty


class Delimited(Source):
    separator: str

    def __init__(self, path: Path, given: Format, has_names: bool) -> None:
        self.path, self._fields = path, Fields(path, given)
        self.separator, self.has_header = self._fields.separator, given.header is not False
        rows = self._fields.head(self.separator)
        if not any(map(filled, rows)):
            raise DataError(f"{path} is empty, or its first {HEAD_ROWS} rows are.")
        first = next(index for index, row in enumerate(rows) if filled(row))
        index = header_index(rows) if self.has_header and given.skip is None else first
        self.names = names_in(rows[index]) if self.has_header else numbered(len(rows[index]))
        if given.header is None and not has_names:
            check_not_data(path, self.names)
        if titles := sum(bool(filled(row)) for row in rows[:index]):
            text = quoted(next(cell for cell in rows[first] if cell.strip()))
            note(f"Skipped {counted(titles, 'line')} above the header, starting with {text}.")
        self._above = index + self.has_header
        data = [row for row in rows[self._above :] if filled(row)]
        width, count = usual_width(data)  # every row may end in a separator that the header lacks
        self._widest = max(len(self.names), width if count == len(data) else 0)
        self._last_named = max(j for j, name in enumerate(self.names) if name)
        later = [cell for row in rows[self._above :] for cell in row[1:] if cell]
        self._is_padded = bool(later) and all(cell.startswith(" ") for cell in later)

    def _check_widths(self, batch: pa.RecordBatch, start: int) -> None:
        """One field too many may have shifted the others, even if it is empty."""
        faults = [pc.invert(_is_blank(c)) for c in batch.columns[len(self.names) : self._widest]]
        faults += [batch.column(self._last_named).is_null(), batch.column(self._widest).is_valid()]
        is_ragged = functools.reduce(pc.or_, faults)
        if is_ragged.true_count:
            row = pc.index(is_ragged, True).as_py()
            cells = [cell.as_py() for column in batch.columns if (cell := column[row]).is_valid]
            raise DataError(
                f"Data row {start + row + 1} of {self.path} has "
                f"{'fewer' if len(cells) < len(self.names) else 'more'} fields than the header's "
                f"{len(self.names)}: {quoted(self.separator.join(cells))}. Mend the row. If the "
                f"header is not {quoted(self.separator.join(self.names))}, or the separator not "
                f"{self.separator!r}, pass --skip or --separator."
            )

    def batches(self, positions: Sequence[int]) -> Generator[Batch]:
        above, start, empty, first_empty = self._above, 0, 0, 0
        batches = self._fields.batches(self._last_named + 1, self._widest + 1, self.batch_rows)
        with contextlib.closing(batches):
            for whole in batches:
                batch, above = whole.slice(min(above, len(whole))), max(above - len(whole), 0)
                is_empty = _is_empty(batch)
                if len(self.names) == 1:  # pandas writes the gaps of a single column as ""
                    is_empty = pc.and_not_kleene(is_empty, pc.equal(batch.column(0), ""))
                if is_empty.true_count:
                    first_empty = first_empty if empty else start + pc.index(is_empty, True).as_py()
                    empty += is_empty.true_count
                    batch = batch.filter(pc.invert(is_empty))
                self._check_widths(batch, start)
                if len(batch):
                    yield Batch(start, len(batch), {j: batch.column(j) for j in positions})
                start += len(batch)
        if start == 0:
            yield Batch(0, 0, dict.fromkeys(positions, pa.nulls(0, pa.string())))
        if empty:
            note(f"Skipped {counted(empty, 'empty row')}, the first after data row {first_empty}.")
        if len(self.names) == 1 and (blank := self._fields.blank_lines()):
            note(f'Skipped {counted(blank, "blank line")}. In a single column, write a gap as "".')

    def original(self, position: int, cells: pa.Array) -> pa.Array:
        """An empty cell is a null, and a blank after every separator belongs to the separator."""
        if position and self._is_padded:
            cells = pc.replace_substring_regex(cells, "^ ", "", max_replacements=1)
        return pc.if_else(pc.equal(cells, ""), None, cells)
