"""Write batches of rows to CSV or Parquet, in order, while the next ones are computed."""

import contextlib
import errno
import os
import queue
import re
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.errors import UsageError, stop_abruptly
from gpuclassic.cli.paths import STDOUT, is_stream, naming
from gpuclassic.cli.tables.database import connected, gist, local_name
from gpuclassic.storage import atomic_output

_PARQUET, _CSV, _TSV = "FORMAT parquet", "FORMAT csv", "FORMAT csv, DELIMITER '\t'"
_FORMATS = {".parquet": _PARQUET, ".pq": _PARQUET, ".csv": _CSV, ".tsv": _TSV}
_FORMATS |= {".csv.gz": f"{_CSV}, COMPRESSION gzip", ".tsv.gz": f"{_TSV}, COMPRESSION gzip"}
_CELLS_IN_A_ROW_GROUP = 1 << 20
_FORMULA = r"^([\t\r]|\s*[=+@-]\s*\S)"
_SIGNED_NUMBER = r"^ *[+-]([0-9.,]*[0-9][.,]?([eE][+-]?[0-9]+)?|(?i:inf|infinity)) *$"
_CONTROL_CODE = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")


def format_of(path: Path) -> str:
    """The options of DuckDB's COPY for an output."""
    for suffix, options in _FORMATS.items():
        if path.name.lower().endswith(suffix):
            return options
    if is_stream(path):
        return _CSV
    raise UsageError(f"The name of the output, {path}, must end in {', '.join(_FORMATS)}.")


def _as_text(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run. Signed numbers stay numbers."""
    if pa.types.is_binary(cells.type):
        cells = cells.cast(pa.string())
    if not pa.types.is_string(cells.type):
        return cells
    is_formula = pc.match_substring_regex(cells, _FORMULA)
    if not is_formula.true_count:
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, _SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)


def _for_spreadsheets(batch: pa.RecordBatch) -> pa.RecordBatch:
    names = _as_text(pa.array(batch.schema.names)).to_pylist()
    return pa.record_batch([_as_text(cells) for cells in batch.columns], names)


class _Stream:
    """Hides a reader's class, for which DuckDB would use Arrow's scanner and its read-ahead."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.__arrow_c_schema__ = reader.schema.__arrow_c_schema__
        self.__arrow_c_stream__ = reader.__arrow_c_stream__


def _copy(reader: pa.RecordBatchReader, name: str, options: str) -> None:
    if options == _PARQUET:
        options += f", ROW_GROUP_SIZE {max(_CELLS_IN_A_ROW_GROUP // len(reader.schema), 2048)}"
    try:
        with connected() as connection:
            connection.register("answers", _Stream(reader))
            connection.execute(f"COPY answers TO ? ({options}, USE_TMP_FILE false)", [name])
    except duckdb.IOException as error:
        codes = [code for code in errno.errorcode if os.strerror(code) in str(error)]
        if not codes:
            raise OSError(gist(error)) from error
        raise OSError(codes[0], os.strerror(codes[0])) from error  # DuckDB names a descriptor


def _relay(descriptor: int, stream: BinaryIO) -> None:
    with open(descriptor, "rb") as pipe:
        is_terminal = stream.isatty()
        while chunk := pipe.read(1 << 16):
            if is_terminal:
                chunk = _CONTROL_CODE.sub(b"?", chunk + pipe.readline())
            stream.write(chunk)
        stream.flush()


@contextlib.contextmanager
def _through_a_pipe(path: Path, pool: ThreadPoolExecutor) -> Iterator[str]:
    """DuckDB would reopen standard output by its name, and so empty a file that is appended to."""
    stop_abruptly()
    opened: Any = contextlib.nullcontext(sys.stdout.buffer) if path == STDOUT else path.open("wb")
    with opened as stream:
        source, sink = os.pipe()
        relay = pool.submit(_relay, source, stream)
        try:
            yield f"/dev/fd/{sink}"
        except BrokenPipeError:
            relay.result()  # it closed the pipe, and knows why
            raise
        finally:
            os.close(sink)
        relay.result()


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[str]:
    with atomic_output(path) as temporary, local_name(temporary, as_pattern=False) as name:
        yield name


def _hand_over(batch: Any, waiting: queue.Queue[Any], writer: Future[None]) -> None:
    while not writer.done():
        with contextlib.suppress(queue.Full):
            return waiting.put(batch, timeout=0.05)
    writer.result()


def write_table(path: Path, batches: Iterator[pa.RecordBatch]) -> None:
    """A file appears only when it is whole. There must be a batch, if only of no rows."""
    options = format_of(path)
    if options != _PARQUET:
        batches = map(_for_spreadsheets, batches)
    first = next(batches)
    waiting: queue.Queue[Any] = queue.Queue(2)
    waiting.put(first)
    reader = pa.RecordBatchReader.from_batches(first.schema, iter(waiting.get, None))
    with (
        naming(path),
        ThreadPoolExecutor(2) as pool,
        _through_a_pipe(path, pool) if is_stream(path) else _replacing(path) as name,
    ):
        writer = pool.submit(_copy, reader, name, options)
        try:
            for batch in batches:
                _hand_over(batch.cast(first.schema), waiting, writer)
        finally:
            _hand_over(None, waiting, writer)
            writer.result()
