"""The container: an uncompressed zip of ``model.json`` and ``.npy`` files.

Nothing is compressed and no byte belongs to two entries, so the arrays fit in the file's own size.
"""

import contextlib
import io
import json
import math
import os
import reprlib
import struct
import sys
import tokenize
import zipfile
from collections.abc import Iterator
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.lib import format as npy

from gpuclassic.storage._errors import ModelFileError, require, within

FORMAT, VERSION = "gpuclassic-model", 1
MANIFEST = "model.json"
MOST_MANIFEST_BYTES = 64 << 20
MOST_DEPTH = 100
MOST_COLUMNS = 1 << 26
ARRAY_KINDS = "biufUMm"

_CHUNK = 1 << 18  # bytes, which stay in the cache between being read, summed and copied
_ENCRYPTED = 1

#: By entry. A list of vectors is written as one, without being joined in memory first.
Arrays: TypeAlias = dict[str, np.ndarray | list[np.ndarray]]


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _write_entry(archive: zipfile.ZipFile, name: str, pieces: list[bytes | memoryview]) -> None:
    entry = zipfile.ZipInfo(name)  # dated 1980, so that a model always gives the same bytes
    entry.create_system, entry.external_attr = 3, 0o100644 << 16
    entry.file_size = sum(map(len, pieces))
    with archive.open(entry, "w") as stream:
        for piece in pieces:
            stream.write(piece)


def write(file: IO[bytes], manifest: bytes, arrays: Arrays) -> None:
    """The arrays are C-ordered."""
    with zipfile.ZipFile(file, "w") as archive:
        _write_entry(archive, MANIFEST, [manifest])
        for name, value in arrays.items():
            parts = value if isinstance(value, list) else [value]
            shape = (sum(map(len, parts)),) if isinstance(value, list) else value.shape
            header, layout = io.BytesIO(), {"fortran_order": False, "shape": shape}
            npy.write_array_header_1_0(header, {"descr": parts[0].dtype.str, **layout})
            _write_entry(archive, name, [header.getvalue(), *map(_bytes_of, parts)])


def _check_size(size: int) -> None:
    limit = MOST_MANIFEST_BYTES >> 20
    require(size <= MOST_MANIFEST_BYTES, f"names, categories and metadata exceed {limit} MiB")


def _not_a_number(word: str) -> None:
    raise ModelFileError(f"{word} is not JSON")


def parse(manifest: bytes) -> dict[str, Any]:
    """The contents of a ``model.json`` of a version that this release reads."""
    _check_size(len(manifest))
    with within(MANIFEST):
        document = json.loads(manifest, parse_constant=_not_a_number)
    require(type(document) is dict and document.get("format") == FORMAT, "it is not a model file")
    version = document.get("format_version")
    require(type(version) is int and version >= 1, "it has no valid format_version")
    require(
        version <= VERSION,
        f"it has format version {version}, from gpuclassic "
        f"{reprlib.repr(document.get('library_version'))}, but this release reads up to version "
        f"{VERSION}. Upgrade gpuclassic",
    )
    level = [document]
    for _ in range(MOST_DEPTH):
        children = (own.values() if type(own) is dict else own for own in level)
        level = [child for own in children for child in own if type(child) in (dict, list)]
    require(not level, f"it is nested too deeply: the most is {MOST_DEPTH} levels of JSON")
    return document


def _read_array(stream: IO[bytes], size: int) -> np.ndarray:
    try:
        require(npy.read_magic(stream) == (1, 0), "it is not version 1.0 of .npy")
        shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    except (SyntaxError, tokenize.TokenError, IndexError, MemoryError) as error:
        raise ModelFileError("its header is damaged") from error
    require(dtype.kind in ARRAY_KINDS and dtype.itemsize, f"the dtype {dtype} is not allowed")
    require(not is_fortran, "it is not in C order")
    held = size - stream.tell()
    is_sound = all(side >= 0 for side in shape) and math.prod(shape) * dtype.itemsize == held
    require(
        is_sound and (held or math.prod(filter(None, shape)) <= MOST_COLUMNS),
        f"it declares {dtype} of shape {shape}, but holds {held} bytes",
    )
    array = np.empty(shape, dtype)
    target = _bytes_of(array)
    for start in range(0, held, _CHUNK):  # reaching the end checks the entry's CRC
        target[start : start + _CHUNK] = stream.read(_CHUNK)
    array = array.astype(dtype.newbyteorder("="), copy=False)
    if dtype.kind in "bU":  # not every pattern of bits is one of these
        cell, most = (np.uint8, 1) if dtype.kind == "b" else (np.uint32, sys.maxunicode)
        require(
            int(array.reshape(-1).view(cell).max(initial=0)) <= most, f"it is not valid {dtype}"
        )
    return array


def _check_entries(entries: list[zipfile.ZipInfo], size: int) -> None:
    names = {entry.filename for entry in entries}
    require(MANIFEST in names, f"it is a zip without {MANIFEST}, and so not a model file")
    require(len(names) == len(entries), "two of its entries have one name")
    end = 0
    for entry in sorted(entries, key=lambda entry: entry.header_offset):
        is_plain = entry.compress_type == zipfile.ZIP_STORED and not entry.flag_bits & _ENCRYPTED
        require(is_plain, f"{entry.filename!r} is compressed or encrypted, as no model file is")
        start = entry.header_offset
        require(
            end <= start <= size - entry.file_size and entry.compress_size == entry.file_size,
            f"it is damaged: {entry.filename!r} does not fit in its place",
        )
        end = start + entry.file_size


@contextlib.contextmanager
def _opened(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    require(file.read(2) == b"PK", "it is not a model file, which is a zip")
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, NotImplementedError, EOFError, struct.error) as error:
        raise ModelFileError(f"it is truncated or damaged ({error})") from error


def read(file: IO[bytes]) -> tuple[dict[str, Any], Arrays]:
    arrays: Arrays = {}
    with _opened(file) as archive:
        _check_entries(archive.infolist(), file.seek(0, os.SEEK_END))
        _check_size(archive.getinfo(MANIFEST).file_size)
        document = parse(archive.read(MANIFEST))
        for entry in archive.infolist():
            if entry.filename != MANIFEST:
                with within(repr(entry.filename)), archive.open(entry) as stream:
                    arrays[entry.filename] = _read_array(stream, entry.file_size)
    return document, arrays
