"""The column to predict: classes, or a quantity."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import Cells, is_gap
from gpuclassic.cli.columns.hints import point_out_spellings
from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import counted, listed, note, quoted
from gpuclassic.cli.options import Task

#: Whole numbers with no more distinct values than this are classes.
MOST_CLASSES = 20
_FEW_ROWS, _EXACT = 20, 2**53


class Target(NamedTuple):
    name: str
    task: Task
    values: np.ndarray  # of the rows that have one
    is_known: np.ndarray  # for every row


def _task_of(name: str, numbers: np.ndarray, tasks: Collection[Task]) -> Task:
    distinct = np.unique(numbers)
    is_whole = np.array_equal(distinct, np.round(distinct))
    if not tasks:  # it only colours a picture
        is_few = is_whole and len(distinct) <= MOST_CLASSES
        return Task.CLASSIFICATION if is_few else Task.REGRESSION
    can_regress = Task.REGRESSION in tasks
    if is_whole and (len(distinct) <= MOST_CLASSES or not can_regress):
        other = " For regression, pass --task regression." if can_regress else ""
        note(
            f"Target {name} has {counted(len(distinct), 'whole number')}, taken as classes.{other}"
        )
        return Task.CLASSIFICATION
    if not can_regress:
        raise DataError(
            f"Target {name} is a quantity, not classes. Fit knn, tree or forest for regression, or "
            "name the column in --categorical if its values are classes."
        )
    note(
        f"Target {name} has {counted(len(distinct), 'different number')}, so this is regression. "
        "For classes, pass --task classification."
    )
    return Task.REGRESSION


def _labels(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers come back as 1, not 1.0. Others are text, which no classifier refuses."""
    is_whole = np.array_equal(numbers, np.round(numbers)) and np.abs(numbers).max() <= _EXACT
    return numbers.astype(np.int64 if is_whole else str)


def check_classes(target: Target) -> None:
    classes, rows = np.unique(target.values), len(target.values)
    if len(classes) < 2:
        raise DataError(f"Target {quoted(target.name)} has only one class, {listed(classes)}.")
    if rows > _FEW_ROWS and 2 * len(classes) > rows:
        raise DataError(
            f"Target {quoted(target.name)} has {len(classes):,} different values in {rows:,} "
            "rows, like a quantity or an identifier. A classifier needs classes that repeat."
        )


def as_target(cells: Cells, values: pa.Array, tasks: Collection[Task], has_classes: bool) -> Target:
    """``values`` were read from ``cells``. With a choice of ``tasks``, they decide."""
    name, is_known = quoted(cells.name), pc.invert(is_gap(values)).to_numpy(zero_copy_only=False)
    if not is_known.any():
        raise DataError(f"Target {name} has no values.")
    values = values.filter(is_known)
    if pa.types.is_dictionary(values.type):
        classes = values.dictionary.to_pylist()
        point_out_spellings(cells.name, classes)
        labels = np.array(classes, object if max(map(len, classes)) > 32 else str)
        return Target(cells.name, Task.CLASSIFICATION, labels[values.indices.to_numpy()], is_known)
    numbers = values.to_numpy().astype(np.float64)
    is_given = has_classes or set(tasks) == {Task.REGRESSION}
    task = next(iter(tasks)) if is_given else _task_of(name, numbers, tasks)
    return Target(
        cells.name, task, numbers if task is Task.REGRESSION else _labels(numbers), is_known
    )
