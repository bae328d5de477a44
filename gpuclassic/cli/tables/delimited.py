"""CSV and TSV files, read as text.

Only the separator is taken from DuckDB's sniffer. Its types rest on a sample, and its other guesses
lose rows without a word: those above a ragged one, those that start with ``#``, and those between
two apostrophes. Quoting is strict, since a stray quote would otherwise swallow the rows after it.
"""

import contextlib
import functools
import re
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import counted, note, quoted
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables.database import connected, gist, local_name
from gpuclassic.cli.tables.header import Row, check_not_data, filled, header_index, names_in
from gpuclassic.cli.tables.source import Batch, Source, numbered

_HEAD_ROWS, _TITLE_LINES = 50, 10
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
# No unquoted field is a line break, so a null is a field that its row lacks, not an empty one.
_COMMON = """$name, compression = $compression, encoding = $encoding, skip = $skip, header = false,
    quote = '"', escape = '"', comment = '', nullstr = chr(10), allow_quoted_nulls = false"""
_SAMPLED = f"{_COMMON}, all_varchar = true, sample_size = {_HEAD_ROWS}, ignore_errors = true"
_SEPARATOR = f"SELECT Delimiter, len(Columns) FROM sniff_csv({_SAMPLED}, strict_mode = false)"
_WIDTH = f"""SELECT len(Columns) FROM sniff_csv({_SAMPLED}, strict_mode = false,
    delim = $separator, null_padding = true)"""
_ROWS = f"""FROM read_csv({_COMMON}, delim = $separator, columns = $columns, auto_detect = false,
    null_padding = true, parallel = false, hive_partitioning = false, buffer_size = 4194304,
    max_line_size = 2000000)"""
_CAUSES = {
    "Invalid unicode|not utf-|not latin-1|encoded": (
        "it is not {encoding} text. Save it as UTF-8, or pass --encoding latin-1 or utf-16"
    ),
    "unterminated quote": "a quote is not closed, or text follows its closing quote",
    "Expected Number of Columns": "it has more fields than the header, or an unquoted separator",
    "Maximum line size": "it is over 2 MB long, or a quote is not closed",
    "invalid state": "it mixes Windows and Unix line ends, or has a stray quote. Save it again",
}


def _is_blank(cells: pa.Array) -> pa.Array:
    return pc.fill_null(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells)), True)


class Delimited(Source):
    def __init__(self, path: Path, given: Format, has_names: bool) -> None:
        self.path, self._given = path, given
        with self._opened() as query:
            self.separator = given.separator or self._sniffed(query)
            self._width = query(_WIDTH, separator=self.separator).fetchall()[0][0]
            head = self._rows(query).limit(_HEAD_ROWS).fetchall()
        rows: list[Row] = [[cell for cell in row if cell is not None] for row in head]
        if not any(map(filled, rows)):
            raise DataError(f"{path} is empty, or its first {_HEAD_ROWS} rows are.")
        first = next(index for index, row in enumerate(rows) if filled(row))
        self.has_header = given.header is not False
        index = header_index(rows) if self.has_header and given.skip is None else first
        self.names = names_in(rows[index]) if self.has_header else numbered(len(rows[index]))
        if given.header is None and not has_names:
            check_not_data(path, self.names)
        if titles := sum(bool(filled(row)) for row in rows[:index]):
            text = quoted(next(cell for cell in rows[first] if cell.strip()))
            note(f"Skipped {counted(titles, 'line')} above the header, starting with {text}.")
        self._above = index + self.has_header
        self._needed = max(j for j, name in enumerate(self.names) if name)
        self._sample = [row for row in rows[self._above :] if filled(row)]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        """A function that runs a query on the file."""
        settings = {
            "compression": _COMPRESSIONS.get(self.path.suffix.lower(), "none"),
            "encoding": self._given.encoding,
            "skip": self._given.skip or 0,
        }
        try:
            with connected() as connection, local_name(self.path) as name:
                settings["name"] = name
                yield lambda text, **more: connection.sql(text, params=settings | more)
        except (duckdb.Error, OSError) as error:  # Arrow passes DuckDB's errors on as the second
            raise self._explained(error, name) from error

    def _explained(self, error: Exception, name: str) -> DataError:
        text = str(error).partition("Possible")[0]
        line = re.search(r"Error on Line: (\d+)", text)
        known = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, text))
        cause = next(known, "").format(encoding=self._given.encoding.upper())
        place = f"line {line[1]} of {self.path}" if line else self.path
        return DataError(
            f"Cannot read {place}: {cause or gist(error).replace(name, str(self.path))}."
        )

    def _sniffed(self, query: Any) -> str:
        """The separator of the first line that has one. A title has none."""
        first = self._given.skip or 0
        for skip in range(first, first + _TITLE_LINES):
            separator, width = query(_SEPARATOR, skip=skip).fetchall()[0]
            if width > 1:
                return separator
        return ","

    def _rows(self, query: Any) -> duckdb.DuckDBPyRelation:
        columns = {f"c{j}": "VARCHAR" for j in range(self._width)}
        return query(_ROWS, separator=self.separator, columns=columns)

    def _without_empty_rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        is_empty = _is_blank(batch.column(0))
        for cells in batch.columns[1:]:
            if not is_empty.true_count:
                break
            is_empty = pc.and_(is_empty, _is_blank(cells))
        return batch.filter(pc.invert(is_empty)) if is_empty.true_count else batch

    def _check_widths(self, batch: pa.RecordBatch, start: int) -> None:
        beyond = [pc.invert(_is_blank(cells)) for cells in batch.columns[len(self.names) :]]
        is_ragged = functools.reduce(pc.or_, beyond, batch.column(self._needed).is_null())
        if is_ragged.true_count:
            row = pc.index(is_ragged, True).as_py()
            cells = [cell.as_py() for column in batch.columns if (cell := column[row]).is_valid]
            raise DataError(
                f"Data row {start + row + 1} of {self.path} has {counted(len(cells), 'field')}, "
                f"not {len(self.names)}: {quoted(str(self.separator).join(cells))}. Mend the row. "
                f"If the header is not {quoted(str(self.separator).join(self.names))}, or the "
                f"separator not {self.separator!r}, pass --skip or --separator."
            )

    def batches(self, positions: Sequence[int]) -> Generator[Batch]:
        above, start, empty = self._above, 0, 0
        with self._opened() as query:
            for whole in self._rows(query).to_arrow_reader(self.batch_rows):
                below, above = whole.slice(min(above, len(whole))), max(above - len(whole), 0)
                batch = self._without_empty_rows(below)
                empty += len(below) - len(batch)
                self._check_widths(batch, start)
                if len(batch):
                    yield Batch(start, len(batch), {j: batch.column(j) for j in positions})
                start += len(batch)
        if start == 0:
            yield Batch(0, 0, dict.fromkeys(positions, pa.nulls(0, pa.string())))
        if empty:
            note(f"Skipped {counted(empty, 'empty row')}.")

    def original(self, position: int, cells: pa.Array) -> pa.Array:
        """An empty cell is a null, and a blank after every separator belongs to the separator."""
        fields = [cell for row in self._sample for cell in row[1:] if cell]
        if position and fields and all(cell.startswith(" ") for cell in fields):
            cells = pc.replace_substring_regex(cells, "^ ", "", max_replacements=1)
        return pc.if_else(pc.equal(cells, ""), None, cells)
