"""DuckDB, kept to local files. Names reach it as bound values, never as SQL text."""

import contextlib
import functools
import glob
import os
from collections.abc import Iterator
from pathlib import Path

import duckdb

_DESCRIPTORS = Path("/proc/self/fd")
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,  # it would grow with the file
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,  # each stage of a command has a thread of its own, and keeps its rows in order
}


@functools.cache
def _shared() -> duckdb.DuckDBPyConnection:
    """Starting a database takes longer than reading a small file."""
    return duckdb.connect(config=_SETTINGS)


@contextlib.contextmanager
def connected(megabytes: int | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with tables of its own and, for a limit on its memory, a database too."""
    limited = _SETTINGS | {"memory_limit": f"{megabytes}MB"}
    try:
        with duckdb.connect(config=limited) if megabytes else _shared().cursor() as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise MemoryError(gist(error)) from error


@contextlib.contextmanager
def local_name(path: Path) -> Iterator[str]:
    """A name under which DuckDB finds this very file, and no pattern, home folder or URL."""
    with path.open("rb") as file:
        if _DESCRIPTORS.is_dir():
            yield str(_DESCRIPTORS / str(file.fileno()))
            return
    yield glob.escape(os.path.realpath(path))


def gist(error: Exception) -> str:
    """What DuckDB says went wrong, without its advice on options that the commands lack."""
    return str(error).partition("\n")[0].partition("Error: ")[2] or str(error)
