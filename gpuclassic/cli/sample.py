"""The rows that ``transform --plot`` draws: a fair sample, so that memory stays constant."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gpuclassic.cli import pictures
from gpuclassic.cli.columns.cells import Cells
from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import counted, note, quoted
from gpuclassic.cli.metadata import Metadata
from gpuclassic.cli.options import Format
from gpuclassic.cli.tables.source import Source
from gpuclassic.cli.training import read_colours

_MOST_ROWS = 100_000


class Sample:
    """The first two components, coloured by the model's target if the table has that column."""

    def __init__(self, source: Source, metadata: Metadata, given: Format, names: list[str]) -> None:
        pictures.check_components(names)
        self._source, self._given = source, given
        found = source.find(metadata.target) if metadata.target and source.has_header else None
        #: The positions that a batch must have between its kept columns and its answers.
        self.needed = [] if found is None else [found]

    def _axes(self, rows: pa.Table) -> Any:
        if not len(rows):
            raise DataError(f"{self._source.path} has no rows to draw.")
        target = None
        if self.needed:
            cells = Cells(rows.column_names[0], 0, rows[0].combine_chunks())
            try:
                target = read_colours(cells, self._source, self._given)
            except DataError:  # the column is no input of the model, and may well be unfilled
                note(f"The picture has no colours, as {quoted(cells.name)} cannot be read.")
        return pictures.of_points(rows.select([len(self.needed), len(self.needed) + 1]), target)

    def drawn(
        self, batches: Iterator[pa.RecordBatch], kept: int, save: Callable[[Any], None]
    ) -> Iterator[pa.RecordBatch]:
        """The batches without the needed columns. The picture is saved before they end."""
        rng, keys, parts, total = np.random.default_rng(0), np.empty(0), [], 0
        answers = kept + len(self.needed)
        for batch in batches:
            yield batch.select([*range(kept), *range(answers, batch.num_columns)])
            total += len(batch)
            keys = np.append(keys, rng.random(len(batch)))
            parts.append(pa.table(batch.select(range(kept, answers + 2))))
            if len(keys) > _MOST_ROWS:
                lowest = np.argpartition(keys, _MOST_ROWS)[:_MOST_ROWS]
                keys, parts = keys[lowest], [pa.concat_tables(parts).take(lowest)]
        save(self._axes(pa.concat_tables(parts)))
        if total > len(keys):
            note(f"The picture shows a sample of {counted(len(keys), 'row')}.")
