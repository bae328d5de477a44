"""Read a whole table to learn from, and say what was found in it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import Cells, as_categories, is_gap
from gpuclassic.cli.columns.dates import as_days
from gpuclassic.cli.columns.hints import point_out
from gpuclassic.cli.columns.kinds import ADVICE, Kind, kind_of
from gpuclassic.cli.columns.numbers import Numbers
from gpuclassic.cli.columns.target import Target, as_target, check_classes
from gpuclassic.cli.errors import DataError, UsageError
from gpuclassic.cli.messages import counted, listed, note, quoted
from gpuclassic.cli.options import Format, Task
from gpuclassic.cli.tables.binary import Matrix
from gpuclassic.cli.tables.reading import open_table
from gpuclassic.cli.tables.source import Source


@dataclass(frozen=True)
class Roles:
    """What the user says of the columns. With no ``tasks``, a target is only set aside."""

    target: str | None
    drop: list[str] | None
    categorical: list[str] | None
    tasks: Collection[Task]
    has_classes: bool = False  # whatever the target looks like


@dataclass(frozen=True)
class Training:
    X: Any  # an Arrow table of floats and dictionaries, or a matrix
    target: Target | None = None
    gaps: int = 0
    dates: list[str] = field(default_factory=list)


def _whole_columns(source: Source, positions: list[int]) -> dict[int, Cells]:
    parts = [batch.columns for batch in source.batches(positions)]
    return {
        j: Cells(source.names[j], 0, pa.concat_arrays([part.pop(j) for part in parts]))
        for j in positions
    }


def _features(source: Source, aside: set[int | None]) -> list[int]:
    positions = [j for j in range(len(source.names)) if j not in aside]
    if unnamed := [str(j + 1) for j in positions if not source.names[j]]:
        note(f"Left out for having no name: column {', '.join(unnamed)}.")
    positions = [j for j in positions if source.names[j]]
    if len({source.names[j] for j in positions}) < len(positions):
        for j in positions:
            source.find(source.names[j])  # for its error
    return positions


def _converted(
    columns: dict[int, Cells], kinds: dict[int, Kind], source: Source, given: Format
) -> dict[int, pa.Array]:
    missing = given.missing or ()
    numeric = [j for j in columns if kinds[j] is Kind.NUMBER]
    numbers = Numbers(given.decimal, source.separator, missing)
    values = dict(zip(numeric, numbers.read([columns[j] for j in numeric], ADVICE), strict=True))
    for j, cells in columns.items():
        if kinds[j] is Kind.DATE:
            values[j] = as_days(cells, missing, given.date_format)
        elif kinds[j] is Kind.CATEGORY:
            values[j] = as_categories(cells, missing)
    return values


def _target_kind(cells: Cells, tasks: Collection[Task], given: Format) -> Kind:
    if set(tasks) == {Task.REGRESSION}:
        return Kind.NUMBER
    if pa.types.is_boolean(cells.values.type):
        return Kind.CATEGORY
    if cells.is_text:  # labels come back as they were written
        words = pc.match_substring_regex(
            cells.values.unique(), r"(?i)^\s*(true|false|0[0-9]+|[0-9]{16,})\s*$"
        )
        if words.true_count:
            return Kind.CATEGORY
    return Kind.NUMBER if kind_of(cells, given) is Kind.NUMBER else Kind.CATEGORY


def _labelled(X: pa.Table, cells: Cells, target: Target) -> pa.Table:
    if target.task is Task.CLASSIFICATION:
        check_classes(target)
    if lost := len(X) - len(target.values):
        first = cells.first(pa.array(~target.is_known))
        note(f"Left out {counted(lost, 'row')} whose target is a gap: {first} is the first.")
    return X.filter(target.is_known) if lost else X


def _read(source: Source, roles: Roles, given: Format) -> Training:
    goal = None if roles.target is None else source.position(roles.target, "--target")
    dropped = {source.position(name, "--drop") for name in roles.drop or ()}
    declared = {source.position(name, "--categorical") for name in roles.categorical or ()}
    if goal in dropped or (goal in declared and set(roles.tasks) == {Task.REGRESSION}):
        option = "--drop" if goal in dropped else "--categorical, for regression"
        raise UsageError(f"The target {quoted(roles.target)} cannot also be in {option}.")
    features = _features(source, {goal, *dropped})
    if not features:
        raise DataError(f"No column of {source.path} is left to learn from.")
    columns = _whole_columns(source, features if goal is None else [*features, goal])
    if not (rows := len(columns[features[0]].values)):
        raise DataError(f"{source.path} has no rows of data.")

    kinds = dict.fromkeys(declared, Kind.CATEGORY)
    if goal is not None and goal not in declared:
        kinds[goal] = _target_kind(columns[goal], roles.tasks, given)
    kinds |= {j: kind_of(columns[j], given) for j in features if j not in declared}
    values = _converted(columns, kinds, source, given)
    if empty := [j for j in features if is_gap(values[j]).true_count == rows]:
        if not (features := sorted(set(features) - set(empty))):
            raise DataError(f"No column of {source.path} has values to learn from.")
        note(f"Left out for having no values: {listed(source.names[j] for j in empty)}.")
    for j in features:
        if kinds[j] is not Kind.DATE:
            point_out(columns[j], values[j])

    X = pa.table([values[j] for j in features], [source.names[j] for j in features])
    gaps = sum(is_gap(values[j]).true_count for j in features)
    tally = [(kind, sum(kinds[j] is kind for j in features)) for kind in Kind]
    note(
        f"Read {counted(rows, 'row')} and {counted(len(features), 'feature')} "
        f"({', '.join(f'{count} {kind}' for kind, count in tally if count)}), "
        f"with {counted(gaps, 'gap')}."
    )
    target = (
        None
        if goal is None
        else as_target(columns[goal], values[goal], roles.tasks, roles.has_classes)
    )
    if goal is not None and target is not None and roles.tasks:
        X = _labelled(X, columns[goal], target)
    return Training(X, target, gaps, [source.names[j] for j in features if kinds[j] is Kind.DATE])


def read_training(path: Path, roles: Roles, given: Format) -> Training:
    source = open_table(path, given, [roles.target])
    names_columns = roles.target is not None or roles.drop or roles.categorical
    if isinstance(source, Matrix) and source.rows and not (names_columns or given.missing):
        X = source.block(0, source.rows)
        gaps = int((X != X).sum())
        note(
            f"Read {counted(len(X), 'row')} and {counted(X.shape[1], 'feature')}, with "
            f"{counted(gaps, 'gap')}."
        )
        return Training(X, gaps=gaps)
    return _read(source, roles, given)


def read_colours(cells: Cells, source: Source, given: Format) -> Target:
    """A column that only colours a picture."""
    values = _converted({0: cells}, {0: _target_kind(cells, (), given)}, source, given)[0]
    return as_target(cells, values, (), has_classes=False)
