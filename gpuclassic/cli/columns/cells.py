"""What holds for cells of every type: padding, gaps, and how a bad one is pointed at."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import quoted

#: Gaps in any column. "None", "-" and "Na" can be categories, so they are not here.
GAPS = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N")
#: Gaps among numbers and dates, in lower case.
NUMBER_GAPS = (*(gap.lower() for gap in GAPS), "none", "-", "--", ".", "–", "—", "n.a.", "nat")


class Cells(NamedTuple):
    """A column of a batch."""

    name: str
    start: int  # the number of rows before it
    values: pa.Array

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.values.type)

    def first(self, mask: pa.Array) -> str:
        """The first cell in the mask, and where it is."""
        row = pc.index(mask, True).as_py()
        value = quoted(str(self.values[row].as_py()).strip())
        return f"{value} in data row {self.start + row + 1}, column {quoted(self.name)},"

    def refuse(self, mask: pa.Array, complaint: str) -> None:
        if mask.true_count:
            raise DataError(f"{self.first(mask)} {complaint}")


def is_gap(values: pa.Array) -> pa.Array:
    """Of numbers or categories that have been read."""
    return pc.is_null(values, nan_is_null=True)


def without(text: pa.Array, gaps: Sequence[str], *, any_case: bool = False) -> pa.Array:
    """The text with nulls in place of some words."""
    found = pc.is_in(pc.ascii_lower(text) if any_case else text, pa.array(gaps, pa.string()))
    return pc.if_else(found, None, text) if found.true_count else text


def trimmed(text: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Without padding, and with nulls for the user's own ways of writing a gap."""
    text = pc.utf8_trim_whitespace(text)
    return without(text, [word.strip() for word in missing]) if missing else text


def as_categories(
    cells: Cells, missing: Sequence[str], gaps: Sequence[str] = GAPS
) -> pa.DictionaryArray:
    """Each distinct value is cleaned once. Accents are composed, as macOS does not."""
    values = cells.values
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
    try:
        raw = pc.dictionary_encode(values.cast(pa.string()))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise unusable(cells) from None
    words = without(trimmed(raw.dictionary, missing), gaps)
    if pc.string_is_ascii(words).false_count:
        words = pc.utf8_normalize(words, "NFC")
    return pc.dictionary_encode(words).take(raw.indices)


def unusable(cells: Cells) -> DataError:
    return DataError(
        f"Column {quoted(cells.name)} has the type {cells.values.type}, which cannot be used here."
    )
