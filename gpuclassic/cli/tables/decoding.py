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


def checked_for_quotes(path: Path) -> bool:
    """Whether the file has a quotation mark.

    A compressed file's checksum is at its end, so this also checks it before a row is used.
    """
    compression, has_quotes = compression_of(path), False
    with path.open("rb") as file:
        try:
            with pa.input_stream(file, compression) as stream:
                while chunk := stream.read(1 << 20):
                    has_quotes = has_quotes or b'"' in chunk
        except OSError as error:
            kind = compression or "text"
            raise DataError(f"{path} is not a sound {kind} file: {error}") from error
    return has_quotes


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
