"""Point out columns that are used as they are, but may not be what their author meant."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import Cells, is_gap
from gpuclassic.cli.messages import listed, note, quoted
from gpuclassic.cli.tables.source import folded

_FEWEST_ROWS, _MOSTLY = 20, 0.9
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|key|index|no|nr|number)$|[a-z](Id|ID)$")


def _is_whole(values: pa.Array) -> bool:
    return not pc.greater(values, pc.floor(values)).true_count


def _is_identifier(name: str, values: pa.Array) -> bool:
    if len(values) < _FEWEST_ROWS:
        return False
    if pa.types.is_dictionary(values.type):
        return len(values.dictionary) > _MOSTLY * len(values)
    numbers = values.to_numpy(zero_copy_only=False)
    if not _is_whole(values) or is_gap(values).true_count:
        return False
    if np.all(numbers[1:] > numbers[:-1]):
        return True
    is_suspect = _ID_NAME.search(name) or np.ptp(numbers) == len(numbers) - 1
    return bool(is_suspect) and len(values.unique()) > _MOSTLY * len(values)


def point_out(cells: Cells, values: pa.Array) -> None:
    """``values`` are the numbers or the categories that were read from ``cells``."""
    name = quoted(cells.name)
    if _is_identifier(cells.name, values):
        note(
            f"Column {name} looks like an identifier, as nearly every row has a value of its "
            "own. Leave it out with --drop."
        )
    elif pa.types.is_dictionary(values.type):
        point_out_spellings(cells.name, values.dictionary.to_pylist())
    elif cells.is_text and _is_whole(values):
        text = pc.ascii_trim_whitespace(cells.values)
        is_padded = pc.and_(pc.starts_with(text, "0"), pc.ascii_is_decimal(text))
        is_padded = pc.and_(is_padded, pc.greater(pc.binary_length(text), 1))
        if is_padded.true_count:
            first = cells.first(is_padded)
            note(
                f"{first} has a leading zero, and is read as a number. If the "
                "column holds codes, name it in --categorical."
            )


def point_out_spellings(name: str, categories: list[str]) -> None:
    keys = [folded(category).rstrip(".") for category in categories]
    for key, count in Counter(keys).most_common(1):
        if count > 1:
            alike = sorted(c for c, own in zip(categories, keys, strict=True) if own == key)
            note(f"Column {quoted(name)} has {listed(alike)}, which count as different values.")
