"""The rows of a CSV or TSV file, as DuckDB splits them into fields of text.

Its sniffer is not used. It splits ``1,5;2,5`` at the commas if the header has some too, and its
other guesses lose rows without a word: those above a ragged one, those that start with ``#``, and
those between two apostrophes.
"""

import contextlib
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables.database import connected, gist, local_name
from gpuclassic.cli.tables.decoding import (
    ENCODING_ADVICE,
    checked_for_quotes,
    compression_of,
    recode,
)

HEAD_ROWS, _MOST_COLUMNS = 50, 20_000
_WIDTHS = (32, 128, 512, 2048, 8192, _MOST_COLUMNS + 1)
_SEPARATORS = "\t;,|"  # a tie goes to the first, as commas are also found in numbers and names
# No unquoted field is a line break, so a null is a field that its row lacks, not an empty one.
_SPLIT = """$name, compression = $compression, skip = $skip, header = false, delim = $separator,
    quote = '"', escape = '"', comment = '', nullstr = chr(10), allow_quoted_nulls = false,
    columns = $columns, auto_detect = false, hive_partitioning = false,
    max_line_size = 2000000, buffer_size = 4194304"""
_LENIENT = f"FROM read_csv({_SPLIT}, strict_mode = false, null_padding = true, parallel = $pieces)"
# With parallel = false, DuckDB does not notice a quote that is still open at the end.
_STRICT = f"FROM read_csv({_SPLIT}, strict_mode = true, store_rejects = true)"
_BAD_QUOTE = """SELECT min(line) FROM reject_errors
    WHERE error_type IN ('UNQUOTED VALUE', 'INVALID STATE')"""
_LINES = """FROM read_csv($name, compression = $compression, skip = $skip, header = false,
    delim = $separator, quote = '', escape = '', comment = '', columns = $columns,
    auto_detect = false, hive_partitioning = false, strict_mode = false,
    max_line_size = 2000000, buffer_size = 4194304)"""
_NO_SEPARATOR = "\x1e\x1f"
_OPEN_QUOTE = "a quote is not closed, or text follows its closing quote"
_CAUSES = {
    "Invalid unicode|not utf-|encoded": f"it is not UTF-8 text. {ENCODING_ADVICE}",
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


def usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of fields above one, if any, and how many rows have it."""
    return [*Counter(len(row) for row in rows if len(row) > 1).most_common(1), (1, 0)][0]


class Fields:
    def __init__(self, path: Path, given: Format) -> None:
        self._path, self._file, self._skip = path, path, given.skip or 0
        self._has_quotes = checked_for_quotes(path)
        if given.encoding != "utf-8":
            self._file = Path(tempfile.mkdtemp(prefix="gpuclassic-"), "utf-8.csv")
            weakref.finalize(self, shutil.rmtree, self._file.parent, ignore_errors=True)
            recode(path, given.encoding, self._file)
        usual = "\t" if ".tsv" in path.name.lower() else ","
        self.separator = given.separator or self._best_separator() or usual

    @contextlib.contextmanager
    def _query(
        self, text: str, separator: str, width: int, megabytes: int | None = None, **more: Any
    ) -> Iterator[tuple[duckdb.DuckDBPyRelation, Any]]:
        """A query on the file, and a function that runs another on the same connection."""
        settings = more | {
            "compression": compression_of(self._file) or "none",
            "skip": self._skip,
            "separator": separator,
            "columns": {f"c{j}": "VARCHAR" for j in range(width)},
        }
        with connected(megabytes) as connection, local_name(self._file) as name:
            try:
                yield connection.sql(text, params=settings | {"name": name}), connection.sql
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
        cause = next(known, "") or gist(error).replace(name, str(self._path)).rstrip(".")
        return DataError(
            f"Cannot read {f'line {line[1]} of ' if line else ''}{self._path}: {cause}."
        )

    def _best_separator(self) -> str | None:
        """The one that splits most rows alike. A few cells of a single column do not make one."""
        agreeing = {}
        for separator in _SEPARATORS:
            with contextlib.suppress(DataError):  # a wrong separator can leave a quote open
                rows = [row for row in self.head(separator) if "".join(row).strip()]
                count = usual_width(rows)[1]
                if count and (2 * count > len(rows) or len(rows[-1]) > 1):
                    agreeing[separator] = count
                if count == len(rows):
                    break
        return max(agreeing, key=agreeing.__getitem__, default=None)

    def head(self, separator: str) -> list[list[str]]:
        for width in _WIDTHS:
            with self._query(_LENIENT, separator, width, pieces=False) as (rows, _):
                head = rows.limit(HEAD_ROWS).fetchall()
            if all(row[-1] is None for row in head):
                return [list(row[: row.index(None)]) for row in head]
        raise DataError(f"{self._path} has over {_MOST_COLUMNS:,} columns. Save it as .npy.")

    def _check_quotes(self, width: int) -> None:
        with self._query(_STRICT, self.separator, width) as (rows, ask):
            rows.count("c0").fetchall()
            ((line,),) = ask(_BAD_QUOTE).fetchall()
        if line is not None:
            raise DataError(f"Cannot read line {line} of {self._path}: {_OPEN_QUOTE}.")

    def _count_lines(self, condition: str, **values: Any) -> int:
        query = f"SELECT count(*) {_LINES} WHERE {condition}"
        with self._query(query, _NO_SEPARATOR, 1, **values) as (rows, _):
            return rows.fetchall()[0][0]

    def blank_lines(self) -> int:
        """How many lines are in no batch, not even as an empty row."""
        return self._count_lines("c0 IS NULL")

    def _may_have_text_after_a_quote(self) -> bool:
        """The lenient parser would read ``"1"25`` as 12. The strict one refuses mixed line ends, so
        it is asked only about a file in which a line looks wrong."""
        mark, inside = f"\\x{{{ord(self.separator):x}}}", ' ?"([^"]|"")*"'
        field = f'({inside} *| ?([^ "{mark}][^{mark}]*)?|  [^{mark}]*)'
        stray = f'^({field}{mark})*{inside}( *[^ "{mark}]| +")'
        return self._has_quotes and self._count_lines("regexp_matches(c0, $stray)", stray=stray) > 0

    def _split(self, width: int, size: int, *, whole: bool) -> Generator[pa.RecordBatch]:
        # Under a limit, DuckDB lets go of what it has read of a whole file, if it can seek in it.
        limit = 128 + width // 4 if whole and not compression_of(self._file) else None
        with self._query(_LENIENT, self.separator, width, limit, pieces=not whole) as (rows, _):
            yield from rows.to_arrow_reader(size)

    def batches(self, named: int, width: int, size: int) -> Generator[pa.RecordBatch]:
        """Each row's first ``width`` fields, of which most rows have ``named``.

        DuckDB frees its buffers only if it reads the file in pieces, which it cannot do past a line
        break inside quotes. Such a break may also be a stray quote that swallows rows, so the
        strict parser must take the file before the lenient one, which takes any line ends, goes on.
        """
        if self._may_have_text_after_a_quote():
            self._check_quotes(named)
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
