"""Stream a table through a model. Reading, converting, computing and writing each have a thread."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from gpuclassic.cli import pictures
from gpuclassic.cli.answers import Answer
from gpuclassic.cli.columns.matching import Features
from gpuclassic.cli.errors import UsageError
from gpuclassic.cli.messages import counted, note, quoted, show_json
from gpuclassic.cli.models import placed, read_model
from gpuclassic.cli.options import Format
from gpuclassic.cli.paths import STDOUT, check_paths
from gpuclassic.cli.sample import Sample
from gpuclassic.cli.tables.reading import open_table
from gpuclassic.cli.tables.source import Source
from gpuclassic.cli.tables.writing import format_of, write_table

_SECONDS_BETWEEN_NOTES = 10
_CELLS_IN_AN_OUTPUT = 1 << 22
_BATCHES_AHEAD = 8  # about as many as are read while the first waits for its kernels to load

_Item = TypeVar("_Item")


class _Rows(NamedTuple):
    X: Any
    kept: list[pa.Array]


def _ahead(items: Generator[_Item], count: int) -> Generator[_Item]:
    """The same items, of which a thread makes up to ``count`` before they are asked for."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        items.close()


def _read(source: Source, features: Features, kept: list[int], most: int) -> Generator[_Rows]:
    """In runs of at most ``most`` rows, since an output can be far wider than its input."""
    batches = _ahead(source.batches(sorted({*features.needed, *kept})), _BATCHES_AHEAD)
    with contextlib.closing(batches):
        for batch in batches:
            X, copied = features.of(batch), [source.original(j, batch.columns[j]) for j in kept]
            for start in range(0, max(batch.rows, 1), most):
                run = slice(start, start + most)
                yield _Rows(X[run], [cells[run] for cells in copied])


class _Progress:
    def __init__(self) -> None:
        self.rows, self._noted = 0, time.monotonic()

    def advance(self, rows: int) -> None:
        self.rows += rows
        if time.monotonic() > self._noted + _SECONDS_BETWEEN_NOTES:
            self._noted = time.monotonic()
            note(f"{counted(self.rows, 'row')} so far.")


def _answered(
    runs: Iterator[_Rows], answers: list[Answer], copied: list[str], progress: _Progress
) -> Iterator[pa.RecordBatch]:
    names = [*copied, *(name for answer in answers for name in answer.names)]
    for X, kept in runs:
        yield pa.record_batch([*kept, *(c for answer in answers for c in answer.columns(X))], names)
        progress.advance(len(X))


def _output_names(kept: list[str], answers: list[Answer]) -> list[str]:
    own = [name for answer in answers for name in answer.names]
    for name in kept:
        if name in own:
            raise UsageError(f"--keep {quoted(name)}: the output has another column of that name.")
    return [*kept, *own]


def score_file(
    answers_of: Callable[[Any], list[Answer]],
    model: Path,
    data: Path,
    output: Path,
    keep: list[str],
    device: str,
    as_json: bool,
    given: Format,
    plot: Path | None = None,
) -> None:
    check_paths([model, data], [output, plot], may_stream=output)
    format_of(output)
    if plot:
        pictures.format_of(plot)
    if as_json and output == STDOUT:
        raise UsageError("--json and -o - cannot share standard output.")
    file, metadata = read_model(model)
    answers = answers_of(placed(file.model, device))
    source = open_table(data, given, [column.name for column in file.columns])
    kept = list(dict.fromkeys(source.position(name, "--keep") for name in keep))
    features = Features(source, file.columns, metadata, given, kept)
    names = _output_names([source.names[j] for j in kept], answers)

    progress, most = _Progress(), max(_CELLS_IN_AN_OUTPUT // len(names), 1)
    with contextlib.ExitStack() as stack:
        sample = Sample(source, metadata, given, answers[0].names) if plot else None
        copied = [*kept, *sample.needed] if sample else kept
        runs = stack.enter_context(
            contextlib.closing(_ahead(_read(source, features, copied, most), 1))
        )
        batches = _answered(runs, answers, [source.names[j] for j in copied], progress)
        if plot and sample:
            batches = sample.drawn(batches, len(kept), stack.enter_context(pictures.pending(plot)))
        write_table(output, batches)

    features.report()
    note(f"Wrote {counted(progress.rows, 'row')} to {output}.")
    if as_json:
        unseen = {
            own.name: {"rows": own.unseen_rows, "examples": list(own.unseen)}
            for own in features.categories.values()
            if own.unseen_rows
        }
        show_json(
            {"output": str(output), "rows": progress.rows, "columns": names, "unseen": unseen}
        )
