"""The progress bar of a long fit."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeAlias

#: Called with what is being done, the steps finished, and the most steps that there can be.
Report: TypeAlias = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""


@contextlib.contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Report]:
    """Draw a bar on standard error. A log file gets its last state only."""
    if not shown:
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda stage, done, total: bar.update(
            task, description=f"{title}: {stage}", completed=done, total=total
        )
