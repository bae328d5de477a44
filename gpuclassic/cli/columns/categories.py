"""Match the cells of a file that is scored to the categories that a model knows."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import GAPS, Cells, as_categories
from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import counted, listed, note, quoted
from gpuclassic.cli.tables.source import folded
from gpuclassic.storage import Column

_EXAMPLES = 5
_NUMBER = re.compile(r"(?![+-]?[1-9]\d{0,2},\d{3}$)[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?")


def _key(category: object) -> str | Decimal:
    """What 7, 007 and 7.0 have in common, or Yes and YES."""
    text = folded(str(category))
    text = {"true": "1", "false": "0"}.get(text, text)
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def _type_of(name: str, known: Sequence[Any]) -> pa.DataType:
    for kind, stored in ((str, pa.string()), (int, pa.int64()), (int | float, pa.float64())):
        if all(isinstance(category, kind) for category in known):
            return stored
    raise DataError(
        f"The model's column {quoted(name)} mixes text with other categories, which a file's "
        "cells cannot tell apart. Score it from Python."
    )


class Categories:
    """One column. A cell is the category that it spells, or else the only one with its key."""

    def __init__(self, name: str, column: Column, missing: Sequence[str]) -> None:
        known, self._is_complete = list(column.categories or ()), column.is_complete
        self.name, self._missing, self._type = name, missing, _type_of(name, known)
        known = [int(category) if isinstance(category, bool) else category for category in known]
        self._values = pa.array(known, self._type)
        self._spellings = pa.array([str(category) for category in known], pa.string())
        self._gaps = sorted(set(GAPS) - {str(category).strip() for category in known})
        keys = [_key(category) for category in known]
        counts = Counter(keys)
        self._by_key = {k: own for k, own in zip(keys, known, strict=True) if counts[k] == 1}
        self.unseen_rows = 0
        self.unseen: dict[str, None] = {}
        self._respelled: dict[str, Any] = {}

    def _other(self, text: str) -> Any:
        """What the model is given for a category that it has not seen."""
        if len(self.unseen) < _EXAMPLES:
            self.unseen[text] = None
        if self._type == pa.string():
            return text
        if isinstance(key := _key(text), str) or abs(key) >= 2**63:
            return None
        return float(key) if self._type == pa.float64() else int(key) if key == int(key) else None

    def read(self, cells: Cells) -> pa.Array:
        found = as_categories(cells, self._missing, self._gaps)
        values = self._values.take(pc.index_in(found.dictionary, self._spellings))
        if values.null_count:
            is_odd = values.is_null()
            texts = found.dictionary.filter(is_odd).to_pylist()
            matches = [self._by_key.get(_key(text)) for text in texts]
            pairs = list(zip(texts, matches, strict=True))
            if not self._respelled and self._type == pa.string():
                self._respelled = dict([pair for pair in pairs if pair[1] is not None][:1])
            mended = [self._other(text) if match is None else match for text, match in pairs]
            values = pc.replace_with_mask(values, is_odd, pa.array(mended, self._type))
            is_new = pc.replace_with_mask(is_odd, is_odd, pa.array([m is None for m in matches]))
            if self._is_complete or len(self._values):  # or else the model ignores the column
                self.unseen_rows += is_new.take(found.indices).true_count
        return (pc.dictionary_encode(values) if self._type == pa.string() else values).take(
            found.indices
        )

    def report(self) -> None:
        for text, category in self._respelled.items():
            note(
                f"Column {quoted(self.name)} has other spellings of the model's categories: "
                f"{quoted(text)} was read as {quoted(category)}."
            )
        if self.unseen_rows:
            doubt = "" if self._is_complete else ", or has seen only rarely,"
            note(
                f"Column {quoted(self.name)} has categories that the model has not seen{doubt} in "
                f"{counted(self.unseen_rows, 'row')}, such as {listed(self.unseen)}."
            )
