"""The rows of a CSV or TSV file, as DuckDB splits them into fields of text.

Only the separator is taken from its sniffer. Its types rest on a sample, and its other guesses lose
rows without a word: those above a ragged one, those that start with ``#``, and those between two
apostrophes.
"""

import contextlib
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables.database import connected, gist, local_name

HEAD_ROWS, _TITLE_LINES, _MOST_COLUMNS = 50, 10, 20_000
_WIDTHS = (32, 128, 512, 2048, 8192, _MOST_COLUMNS + 1)
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
# No unquoted field is a line break, so a null is a field that its row lacks, not an empty one.
_COMMON = """$name, compression = $compression, encoding = $encoding, skip = $skip, header = false,
    quote = '"', escape = '"', comment = '', nullstr = chr(10), allow_quoted_nulls = false,
    max_line_size = 2000000, buffer_size = 4194304"""
_SEPARATOR = f"""SELECT Delimiter, len(Columns) FROM sniff_csv({_COMMON}, all_varchar = true,
    sample_size = {HEAD_ROWS}, ignore_errors = true, strict_mode = false)"""
_SPLIT = f"""{_COMMON}, delim = $separator, columns = $columns, auto_detect = false,
    hive_partitioning = false"""
_LENIENT = f"FROM read_csv({_SPLIT}, strict_mode = false, null_padding = true, parallel = $pieces)"
# With parallel = false, DuckDB does not notice a quote that is still open at the end.
_STRICT = f"FROM read_csv({_SPLIT}, strict_mode = true, store_rejects = true)"
_BAD_QUOTE = """SELECT min(line) FROM reject_errors
    WHERE error_type IN ('UNQUOTED VALUE', 'INVALID STATE')"""
_OPEN_QUOTE = "a quote is not closed, or text follows its closing quote"
_CAUSES = {
    "Invalid unicode|not utf-|not latin-1|encoded": (
        "it is not {encoding} text. Save it as UTF-8, or pass --encoding latin-1 or utf-16"
    ),
    "unterminated quote": _OPEN_QUOTE,
    "Maximum line size": "it is over 2 MB long, or a quote is not closed",
    "invalid state": "it has line breaks inside quotes, and a stray quote or two kinds of line end",
}


class _QuotedBreak(Exception):
    pass


def holds_any(text: pa.Array, *marks: bytes) -> bool:
    """A quick look at the bytes of some cells, and perhaps of their neighbours."""
    stored = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    return any(mark in stored for mark in marks)


def _text(width: int) -> dict[str, str]:
    return {f"c{j}": "VARCHAR" for j in range(width)}


class Fields:
    def __init__(self, path: Path, given: Format) -> None:
        self._path, self._given = path, given
        self.separator = given.separator or self._sniffed()

    @contextlib.contextmanager
    def _query(
        self, text: str, megabytes: int | None = None, **more: Any
    ) -> Iterator[tuple[duckdb.DuckDBPyRelation, Any]]:
        """A query on the file, and a function that runs another on the same connection."""
        settings = {
            "compression": _COMPRESSIONS.get(self._path.suffix.lower(), "none"),
            "encoding": self._given.encoding,
            "skip": self._given.skip or 0,
        }
        with connected(megabytes) as connection, local_name(self._path) as name:
            try:
                yield connection.sql(text, params=settings | more | {"name": name}), connection.sql
            except (duckdb.Error, OSError) as error:  # Arrow passes DuckDB's on as the second
                raise self._explained(error, name) from error

    def _explained(self, error: Exception, name: str) -> Exception:
        text = str(error).partition("Possible")[0]
        if text.startswith("Out of Memory"):
            return MemoryError(gist(error))
        if "quoted new lines" in text:
            return _QuotedBreak()
        line = re.search(r"Error on Line: (\d+)", text)
        known = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, text))
        cause = next(known, "").format(encoding=self._given.encoding.upper())
        cause = cause or gist(error).replace(name, str(self._path)).rstrip(".")
        return DataError(
            f"Cannot read {f'line {line[1]} of ' if line else ''}{self._path}: {cause}."
        )

    def _sniffed(self) -> str:
        """The separator of the first line that has one. A title has none."""
        first = self._given.skip or 0
        for skip in range(first, first + _TITLE_LINES):
            with self._query(_SEPARATOR, skip=skip) as (found, _):
                separator, width = found.fetchall()[0]
            if width > 1:
                return separator
        return "\t" if ".tsv" in self._path.name.lower() else ","

    def _rows(self, width: int, *, whole: bool) -> Any:
        # Under a limit, DuckDB lets go of what it has read of a whole file, if it can seek in it.
        is_limited = whole and self._path.suffix.lower() not in _COMPRESSIONS
        limit = 128 + width // 4 if is_limited else None
        return self._query(
            _LENIENT, limit, separator=self.separator, columns=_text(width), pieces=not whole
        )

    def head(self) -> list[list[str]]:
        for width in _WIDTHS:
            whole = {"separator": self.separator, "columns": _text(width), "pieces": False}
            with self._query(_LENIENT, None, **whole) as (rows, _):
                head = rows.limit(HEAD_ROWS).fetchall()
            if all(row[-1] is None for row in head):
                return [list(row[: row.index(None)]) for row in head]
        raise DataError(f"{self._path} has over {_MOST_COLUMNS:,} columns. Save it as .npy.")

    def _check_quotes(self, width: int) -> None:
        with self._query(_STRICT, separator=self.separator, columns=_text(width)) as (rows, ask):
            rows.count("c0").fetchall()
            ((line,),) = ask(_BAD_QUOTE).fetchall()
        if line is not None:
            raise DataError(f"Cannot read line {line} of {self._path}: {_OPEN_QUOTE}.")

    def _split(self, width: int, size: int, *, whole: bool) -> Generator[pa.RecordBatch]:
        with self._rows(width, whole=whole) as (rows, _):
            yield from rows.to_arrow_reader(size)

    def batches(self, named: int, width: int, size: int) -> Generator[pa.RecordBatch]:
        """Each row's first ``width`` fields, of which most rows have ``named``.

        DuckDB frees its buffers only if it reads the file in pieces, which it cannot do past a line
        break inside quotes. Such a break may also be a stray quote that swallows rows, so the
        strict parser must take the file before the lenient one, which takes any line ends, goes on.
        """
        done = 0
        with (
            contextlib.suppress(_QuotedBreak),
            contextlib.closing(self._split(width, size, whole=False)) as batches,
        ):
            for batch in batches:
                if any(holds_any(cells, b"\n", b"\r") for cells in batch.columns):
                    break
                yield batch
                done += len(batch)
            else:
                return
        self._check_quotes(named)
        with contextlib.closing(self._split(width, size, whole=True)) as batches:
            for batch in batches:
                if done < len(batch):
                    yield batch.slice(done)
                done = max(done - len(batch), 0)
