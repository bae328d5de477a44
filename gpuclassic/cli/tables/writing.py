"""Write batches of rows to CSV or Parquet, in order, while the next ones are computed."""

import contextlib
import gzip
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from gpuclassic.cli.errors import UsageError, stop_abruptly
from gpuclassic.cli.messages import quoted
from gpuclassic.cli.paths import STDOUT, is_stream, naming
from gpuclassic.storage import atomic_output

_PARQUET = (".parquet", ".pq")
_FORMATS = (*_PARQUET, ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_FORMULA = r"^([\t\r]|\s*[=+@-]\s*\S)"
_SIGNED_NUMBER = r"^ *[+-]([0-9.,]*[0-9][.,]?([eE][+-]?[0-9]+)?|(?i:inf|infinity)) *$"
_CONTROL_CODE = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")

_Write = Callable[[pa.RecordBatch], None]


def format_of(path: Path) -> str:
    for suffix in _FORMATS:
        if path.name.lower().endswith(suffix):
            return suffix
    if is_stream(path):
        return ".csv"
    raise UsageError(f"The name of the output, {path}, must end in {', '.join(_FORMATS)}.")


def _as_text(name: str, cells: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run. Signed numbers stay numbers."""
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise UsageError(
            f"CSV cannot hold {quoted(name)}, a {cells.type}. Write Parquet."
        ) from None
    if pa.types.is_primitive(cells.type):
        return text
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if not is_formula.true_count:
        return text
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _lines(batch: pa.RecordBatch, separator: str) -> bytes:
    """Arrow quotes all text or none, so a batch is quoted only if one of its cells needs it."""
    names = batch.schema.names
    text = pa.record_batch(list(map(_as_text, names, batch.columns)), names)

    def written(quoting: str) -> bytes:
        options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        csv.write_csv(text, sink := pa.BufferOutputStream(), options)
        return sink.getvalue().to_pybytes()

    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")


@contextlib.contextmanager
def _writer(file: Any, suffix: str, schema: pa.Schema) -> Iterator[_Write]:
    if suffix in _PARQUET:
        with parquet.ParquetWriter(file, schema) as writer:
            yield writer.write_batch
        return
    separator, is_terminal = "\t" if ".tsv" in suffix else ",", file.isatty()
    is_packed = suffix.endswith(".gz")
    with gzip.GzipFile("", "wb", 6, file, 0) if is_packed else contextlib.nullcontext(file) as sink:

        def write(batch: pa.RecordBatch) -> None:
            lines = _lines(batch, separator)
            sink.write(_CONTROL_CODE.sub(b"?", lines) if is_terminal else lines)

        write(pa.record_batch([[name] for name in schema.names], schema.names))
        yield write


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if is_stream(path):
        stop_abruptly()
    if path == STDOUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target: Any = contextlib.nullcontext(path) if is_stream(path) else atomic_output(path)
    with target as name, name.open("wb") as file:
        yield file


def write_table(path: Path, batches: Iterator[pa.RecordBatch]) -> None:
    """A file appears only when it is whole. There must be a batch, if only of no rows."""
    first = next(batches)
    with (
        naming(path),
        _opened(path) as file,
        _writer(file, format_of(path), first.schema) as write,
        ThreadPoolExecutor(1) as pool,
    ):
        written = pool.submit(write, first)
        for batch in batches:
            written.result()
            written = pool.submit(write, batch.cast(first.schema))
        written.result()
