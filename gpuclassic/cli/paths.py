"""Checks of the files that a command is given, made before any work."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from gpuclassic.cli.errors import UsageError

STDOUT = Path("-")


def is_stream(path: Path) -> bool:
    """Standard output, a pipe or a device, which is written to and never replaced."""
    return path == STDOUT or (path.exists() and not path.is_file() and not path.is_dir())


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)  # through symbolic and hard links alike
    return os.path.realpath(first) == os.path.realpath(second)


def _check_input(path: Path) -> None:
    if is_stream(path):
        raise UsageError(f"{path} is a pipe or a device. An input must be a file.")
    try:
        path.open("rb").close()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _check_output(path: Path) -> None:
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise UsageError(f"Cannot write {path}: it is a folder.")
    if not folder.is_dir():
        raise UsageError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise UsageError(f"Cannot write {path}: it is read-only, or its folder is.")


def check_paths(
    inputs: list[Path | None], outputs: list[Path | None], *, may_stream: Path | None = None
) -> None:
    read, written = [p for p in inputs if p], [p for p in outputs if p]
    for path in read:
        _check_input(path)
    for path in written:
        if not is_stream(path):
            _check_output(path)
        elif path is not may_stream:
            raise UsageError(f"Cannot write {path}: this output must be a file.")
    for output, source in itertools.product(written, read):
        if _same(output, source):
            raise UsageError(f"The output {output} would replace the input {source}.")
    for first, second in itertools.combinations(written, 2):
        if _same(first, second):
            raise UsageError(f"The outputs {first} and {second} are the same file.")


@contextlib.contextmanager
def naming(output: Path) -> Iterator[None]:
    """Have a failed write name the output, not the temporary file that stands in for it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OSError(f"Cannot write {output}: {error.strerror or error}") from error
