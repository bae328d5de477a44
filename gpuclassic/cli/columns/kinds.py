"""Decide what a column of a training table holds, from all of its cells."""

from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import Cells, as_categories
from gpuclassic.cli.columns.dates import is_date, is_time
from gpuclassic.cli.columns.numbers import as_plain, is_number, is_truth, normalised
from gpuclassic.cli.messages import note, quoted
from gpuclassic.cli.options import Format

#: More distinct numbers than this are measurements, however many rows hold words instead.
_MANY = 20
_DIGITS = "[-+]?[0-9.,]*[0-9]"
_AMOUNT = rf"^(-?\p{{Sc}} ?{_DIGITS}|{_DIGITS} ?[\p{{Sc}}%-]|\(\p{{Sc}}?{_DIGITS}\))$"
_WITH_UNIT = rf"^{_DIGITS} ?[\p{{L}}°/]{{1,4}}$"
ADVICE = " If the column holds categories, name it in --categorical."


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    CATEGORY = "category"


def kind_of(cells: Cells, given: Format) -> Kind:
    """A column that is mostly numbers or dates is one of those, so its typos are errors later."""
    if not cells.is_text:
        return Kind.DATE if is_time(cells.values.type) else Kind.NUMBER
    if as_plain(cells.values, given.missing or ()) is not None:
        return Kind.NUMBER
    distinct = as_categories(cells, given.missing or ())
    text = normalised(distinct.dictionary)

    def in_rows(mask: pa.Array) -> pa.Array:
        return mask.take(distinct.indices)

    filled = in_rows(text.is_valid()).true_count
    numbers = is_number(text)
    if not filled:
        return Kind.CATEGORY if len(text) > 1 else Kind.NUMBER
    if is_truth(text).true_count == len(text):
        return Kind.NUMBER
    if 2 * in_rows(is_date(distinct.dictionary, given.date_format)).true_count > filled:
        return Kind.DATE
    numeric = pc.or_(numbers, pc.match_substring_regex(text, _AMOUNT))
    if len(text) > _MANY:
        numeric = pc.or_(numeric, pc.match_substring_regex(text, _WITH_UNIT))
    is_varied = numeric.true_count > max(_MANY, numeric.false_count)
    if is_varied or 2 * in_rows(numeric).true_count >= filled:
        return Kind.NUMBER
    if numbers.true_count:
        word = cells.first(in_rows(pc.invert(numbers)))
        note(f"Column {quoted(cells.name)} has numbers, but mostly words: {word} is the first.")
        note("It is taken as categories. If those words are gaps, name them in --missing.")
    return Kind.CATEGORY
