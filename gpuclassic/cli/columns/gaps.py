"""Count the gaps in a file that is scored. A model answers without them, so nothing else shows."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import is_gap
from gpuclassic.cli.messages import counted, listed, note


class Gaps:
    def __init__(self, names: list[str]) -> None:
        self._names, self._by_column = names, Counter[int]()
        self._rows = self._bare_rows = self._first_bare_row = 0

    def count(self, columns: dict[int, pa.Array], start: int) -> None:
        is_bare = None
        for j, values in columns.items():
            mask = is_gap(values)
            self._by_column[j] += mask.true_count
            is_bare = mask if is_bare is None else pc.and_(is_bare, mask)
        if is_bare is not None:
            self._rows += len(is_bare)
            if is_bare.true_count and not self._bare_rows:
                self._first_bare_row = start + pc.index(is_bare, True).as_py() + 1
            self._bare_rows += is_bare.true_count

    def report(self) -> None:
        if total := self._by_column.total():
            note(f"Found {counted(total, 'gap')} in the model's columns.")
            if empty := [self._names[j] for j, n in self._by_column.items() if n == self._rows]:
                note(f"There are only gaps in {listed(empty)}.")
        if self._bare_rows:
            note(
                f"There are only gaps in {counted(self._bare_rows, 'row')}, answered all the "
                f"same. The first is data row {self._first_bare_row}."
            )
