"""Who did a job equally well, and how gpuclassic stands among them."""

import math
from dataclasses import dataclass, field

from benchmarks.contenders import OURS
from benchmarks.tasks.base import Score
from benchmarks.worker import Timing


@dataclass(frozen=True)
class Result:
    contender: str
    timing: Timing | None = None
    #: The share of the job that was run and judged.
    share: float = 1.0
    scores: list[Score] = field(default_factory=list)
    #: Why there is no timing.
    problem: str = ""

    @property
    def seconds(self) -> float:
        """The time for the whole job."""
        return self.timing.seconds / self.share if self.timing else math.inf


@dataclass
class Comparison:
    job: str
    description: str
    target_ratio: float | None = None
    target_ms: float | None = None
    target_memory: float | None = None
    #: The size of the training data, in a job about memory.
    data_bytes: int | None = None
    results: list[Result] = field(default_factory=list)

    def _falls_short(self, result: Result, score: Score) -> bool:
        if score.ideal is not None:
            standards = [score.ideal]
        else:  # scores from different rows say nothing about each other
            rivals = [r for r in self.results if score.any_share or r.share == result.share]
            standards = [s.value for other in rivals for s in other.scores if s.name == score.name]
        sign = 1 if score.higher_is_better else -1
        return not math.isfinite(score.value) or any(
            sign * (standard - score.value) > score.tolerance for standard in standards
        )

    def is_good(self, result: Result) -> bool:
        """Whether it finished, with every score as good as the best within its tolerance."""
        return not result.problem and not any(self._falls_short(result, s) for s in result.scores)

    @property
    def ours(self) -> Result | None:
        return next((result for result in self.results if result.contender == OURS.name), None)

    @property
    def best_peer(self) -> Result | None:
        peers = [r for r in self.results if r is not self.ours and self.is_good(r)]
        return min(peers, key=lambda result: result.seconds, default=None)

    @property
    def failed(self) -> bool:
        """Whether gpuclassic gave no answer or a worse one. Being slow is not a failure."""
        return self.ours is not None and not self.is_good(self.ours)

    @property
    def ratio(self) -> float | None:
        if self.ours is None or self.best_peer is None or self.failed:
            return None
        return self.best_peer.seconds / self.ours.seconds

    def memory_multiple(self, result: Result) -> float | None:
        """The peak beyond what the model keeps, in units of the training data."""
        timing = result.timing
        if (
            not (self.data_bytes and timing)
            or timing.peak_bytes is None
            or timing.kept_bytes is None
        ):
            return None
        return (timing.peak_bytes - timing.kept_bytes) / self.data_bytes

    @property
    def verdict(self) -> str:
        if self.ours is None:
            return ""
        if self.failed:
            return "FAILED" if self.ours.problem else "LOWER QUALITY"
        multiple = self.memory_multiple(self.ours)
        if self.target_memory is not None and multiple is not None:
            return "met" if multiple <= self.target_memory else "missed"
        if self.target_ms is not None:
            return "met" if 1000 * self.ours.seconds <= self.target_ms else "missed"
        if self.target_ratio is not None and self.ratio is not None:
            return "met" if self.ratio >= self.target_ratio else "missed"
        return ""
