"""What every task provides."""

import abc
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

from benchmarks.contenders import Contender
from benchmarks.datasets import Data

Answer: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Score:
    """One measure of an answer's quality. Without a tolerance it is only reported."""

    name: str
    value: float
    tolerance: float = math.inf
    higher_is_better: bool = False
    #: What a perfect answer scores. Where that is unknown, the best contender sets the standard.
    ideal: float | None = None
    #: Whether it measures the same thing whatever share of the job a contender had.
    any_share: bool = False


Judge: TypeAlias = Callable[[Answer], list[Score]]


class Task(abc.ABC):
    """A frozen dataclass whose ``repr`` describes the work in reports.

    A library with an API of its own is served by a method named ``run_<its module>``.
    """

    #: The fields of the data to whose rows the time is proportional, and the fewest rows that do.
    divisible: ClassVar[tuple[str, ...]] = ("queries", "query_labels")
    least_rows = 100
    #: The share of those rows that warms up a library that compiles.
    compiling_share = 1.0

    @abc.abstractmethod
    def run(self, contender: Contender, data: Data) -> Answer:
        """Do all the work, on a fresh estimator with scikit-learn's API."""

    @abc.abstractmethod
    def judge(self, data: Data) -> Judge:
        """Work out the truth in float64, once, and return what scores an answer against it."""

    def prepare(self, contender: Contender, data: Data) -> Callable[[Data], Answer]:
        """Do what comes before the clock starts, and return what is timed."""
        return functools.partial(getattr(self, f"run_{contender.module}", self.run), contender)

    def conclude(self, contender: Contender, data: Data, answer: Answer) -> Answer:
        """Turn what was timed into arrays for the judge, after the clock has stopped."""
        return answer

    def portion(self, data: Data, share: float) -> tuple["Task", Data, float]:
        """The task and the data that make about ``share`` of the job, and the exact share."""
        return self, *self.subsample(data, share)

    def steps(self, answer: Answer) -> int:
        """The number by which the time is divided."""
        return 1

    def subsample(self, data: Data, share: float) -> tuple[Data, float]:
        """About ``share`` of the rows, and the exact share that this is."""
        rows = getattr(data, self.divisible[0]).shape[0]
        kept = max(round(share * rows), self.least_rows)
        if kept >= rows:
            return data, 1.0
        parts = {name: getattr(data, name)[:kept] for name in self.divisible}
        return replace(data, **parts), kept / rows
