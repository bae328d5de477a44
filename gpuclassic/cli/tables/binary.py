"""Parquet and ``.npy`` files, whose columns have types."""

import contextlib
import re
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.tables.database import connected, gist, local_name
from gpuclassic.cli.tables.source import Batch, Source, numbered

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # as pandas saves it


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened("*"), path.open("rb") as file:  # DuckDB would rename A beside a
            names = parquet.read_schema(file).names
        self.names = ["" if _UNNAMED_INDEX.fullmatch(name) else name.strip() for name in names]

    @contextlib.contextmanager
    def _opened(self, columns: str) -> Iterator[duckdb.DuckDBPyRelation]:
        query = f"SELECT {columns} FROM read_parquet(?, hive_partitioning = false)"
        try:
            with connected() as connection, local_name(self.path) as name:
                yield connection.sql(query, params=[name])
        except (duckdb.Error, OSError, pa.ArrowInvalid) as error:
            cause = gist(error).replace(name, str(self.path))
            raise DataError(f"{self.path} is not a sound Parquet file: {cause}") from error

    def batches(self, positions: Sequence[int]) -> Generator[Batch]:
        with self._opened(", ".join(f"#{j + 1} AS c{j}" for j in positions)) as table:
            reader, start = table.to_arrow_reader(self.batch_rows), 0
            for batch in reader:
                yield Batch(start, len(batch), dict(zip(positions, batch.columns, strict=True)))
                start += len(batch)
            if start == 0:
                empty = [pa.nulls(0, kind) for kind in reader.schema.types]
                yield Batch(0, 0, dict(zip(positions, empty, strict=True)))


class Matrix(Source):
    has_header = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows, width = self._mapped().shape
        self.names = numbered(width)

    def _mapped(self) -> np.ndarray:
        try:
            array = np.lib.format.open_memmap(self.path, "r")  # it never unpickles
        except (ValueError, EOFError, SyntaxError) as error:
            raise DataError(f"{self.path} is not a sound .npy file of numbers: {error}") from error
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or 0 in array.shape[1:]:
            raise DataError(
                f"{self.path} must hold rows and columns of real numbers, but has shape "
                f"{array.shape} and dtype {array.dtype}."
            )
        return array[:, None] if array.ndim == 1 else array

    def block(self, start: int, rows: int) -> np.ndarray:
        """A copy of some rows. The file is mapped anew, so the pages read so far are let go."""
        part = self._mapped()[start : start + rows]
        if part.dtype.kind == "f":
            return np.array(part, np.float32 if part.itemsize <= 4 else np.float64, order="C")
        return np.array(part, part.dtype.newbyteorder("="), order="C")

    def batches(self, positions: Sequence[int]) -> Generator[Batch]:
        for start in range(0, max(self.rows, 1), self.batch_rows):
            rows = min(self.batch_rows, self.rows - start)
            columns = self.block(start, rows).T[list(positions)] if positions else ()
            yield Batch(start, rows, dict(zip(positions, map(pa.array, columns), strict=True)))
