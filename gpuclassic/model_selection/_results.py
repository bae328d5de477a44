"""What a comparison found, and its printed table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

BASELINE = "majority"
_LONGEST_MESSAGE = 200


class Result(NamedTuple):
    """One classifier's cross-validation. Unless ``status`` is "ok", its scores are NaN."""

    method: str
    accuracy: float  # the mean over the folds
    accuracy_std: float
    seconds: float  # to encode, fit and predict all the folds, less any compiling of kernels
    device: str  # empty if no fold was finished
    balanced_accuracy: float  # the mean recall of the classes, over all the folds' test rows
    status: str = "ok"  # or "failed", or "timed out"
    message: str = ""  # why, if it is not "ok"


def trouble(result: Result) -> str:
    """The status and message on one line. A message may quote data, so it is escaped."""
    line = " ".join(result.message.split())
    line = line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "..."
    return f"{result.status}: " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _row(result: Result) -> str:
    if result.status != "ok":
        scores, ending = f"{'-':>8} {'-':>7} {'-':>8}", trouble(result)
    else:
        scores = (
            f"{result.accuracy:8.4f} {result.accuracy_std:7.4f} {result.balanced_accuracy:8.4f}"
        )
        ending = result.device
    return f"{result.method:<12} {scores} {result.seconds:8.3f}  {ending}"


@dataclass(frozen=True)
class Comparison:
    """What :func:`compare` found: most accurate first, and last the methods that did not finish.

    ``str()`` gives it as a table.
    """

    results: list[Result]
    rows: int
    columns: int
    classes: int
    folds: int

    @property
    def best(self) -> Result | None:
        """The most accurate method other than the baseline, or None if none finished."""
        return next((r for r in self if r.status == "ok" and r.method != BASELINE), None)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __str__(self) -> str:
        lines = [
            f"{self.rows:,} rows, {self.columns:,} columns, {self.classes} classes, {self.folds} "
            "folds",
            f"{'method':<12} {'accuracy':>8} {'std':>7} {'balanced':>8} {'seconds':>8}  device",
        ]
        return "\n".join([*lines, *map(_row, self)])
