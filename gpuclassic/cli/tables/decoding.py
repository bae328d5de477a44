"""Text as DuckDB needs it: it checks no checksums, and lacks the encodings of Windows."""

import io
import shutil
from pathlib import Path

import pyarrow as pa

from gpuclassic.cli.errors import DataError

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or utf-16"


def compression_of(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower())


def check_intact(path: Path) -> None:
    """A compressed file's checksum is at its end, so all of it is unpacked before a row is used."""
    if compression := compression_of(path):
        try:
            with path.open("rb") as file, pa.input_stream(file, compression) as stream:
                while stream.read_buffer(1 << 20):
                    pass
        except OSError as error:
            raise DataError(f"{path} is not a sound {compression} file: {error}") from error


def recode(path: Path, encoding: str, copy: Path) -> None:
    """Write the file's text as UTF-8."""
    with (
        path.open("rb") as file,
        io.TextIOWrapper(pa.input_stream(file, compression_of(path)), encoding, newline="") as text,
        copy.open("w", encoding="utf-8", newline="") as sink,
    ):
        try:
            shutil.copyfileobj(text, sink)
        except UnicodeError as error:
            raise DataError(f"{path} is not {encoding} text. {ENCODING_ADVICE}.") from error
