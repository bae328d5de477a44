"""The report, as Markdown for people and JSON for programs."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.comparison import Comparison, Result
from benchmarks.machine import Finished

_LEGEND = (
    "Times are the fastest of the warm runs. The ratio is the time of the fastest peer of equal "
    "quality over gpuclassic's. ≈ marks a time extrapolated from fewer rows or members. "
    "Memory is the peak on the host above the loaded inputs, the outputs included."
)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '/') for c in line)} |" for line in lines)


def _time(result: Result | None) -> str:
    if result is None or result.timing is None:
        return ""
    seconds = result.seconds
    text = f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"
    return text if result.share == 1 else f"≈ {text}"


def _memory(comparison: Comparison, result: Result | None) -> str:
    if result is None or result.timing is None or result.timing.peak_bytes is None:
        return ""
    peak = f"{result.timing.peak_bytes / 2**20:,.0f} MiB"
    if (multiple := comparison.memory_multiple(result)) is None:
        return peak
    return f"{peak}: model {result.timing.kept_bytes / 2**20:,.0f} MiB + {multiple:.1f}x the data"


def _target(comparison: Comparison) -> str:
    if comparison.target_memory:
        return f"model + {comparison.target_memory:g}x the data"
    if comparison.target_ms:
        return f"{comparison.target_ms:g} ms on an H100"
    return f"{comparison.target_ratio:g}x" if comparison.target_ratio else ""


def _summary(comparison: Comparison) -> list[str]:
    peer, ratio = comparison.best_peer, comparison.ratio
    return [
        comparison.job,
        _time(comparison.ours),
        f"{_time(peer)}, {peer.contender}" if peer else "",
        f"{ratio:.2f}x" if ratio else "",
        _target(comparison),
        comparison.verdict,
        _memory(comparison, comparison.ours),
    ]


def _details(comparison: Comparison, result: Result) -> list[str]:
    if result.timing is None:
        return [result.contender, "", "", "", "", result.problem]
    notes = [] if comparison.is_good(result) else ["lower quality"]
    if result.share != 1:
        notes.append(f"run and judged on {100 * result.share:.3g}% of the job; time extrapolated")
    return [
        result.contender,
        _time(result),
        str(result.timing.runs),
        _memory(comparison, result),
        ", ".join(f"{score.name} {score.value:.6g}" for score in result.scores),
        "; ".join(notes),
    ]


@dataclass
class Report:
    """Saved at every addition, so that a killed run leaves what it had."""

    title: str
    path: Path
    facts: dict[str, str]
    checks: dict[str, Finished] = field(default_factory=dict)
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    finished: bool = False

    @property
    def failures(self) -> list[str]:
        checks = [name for name, check in self.checks.items() if check.problem]
        return checks + [name for name, job in self.comparisons.items() if job.failed]

    @property
    def status(self) -> str:
        failed = f"FAILED: {', '.join(self.failures)}" if self.failures else "no failures"
        return failed if self.finished else f"UNFINISHED; so far {failed}"

    def add_check(self, name: str, check: Finished) -> None:
        self.checks[name] = check
        print(f"{name}: {check.problem or 'passed'}", file=sys.stderr)
        self.save()

    def add_result(self, comparison: Comparison) -> None:
        """Take note of a comparison's latest result."""
        self.comparisons[comparison.job] = comparison
        latest = comparison.results[-1]
        outcome = latest.problem or _time(latest)
        print(f"{comparison.job}: {latest.contender}: {outcome}", file=sys.stderr)
        self.save()

    def finish(self) -> int:
        """Save and print the report, and return the exit status."""
        self.finished = True
        self.save()
        encoding = sys.stdout.encoding or "utf-8"
        print(self.markdown().encode(encoding, "replace").decode(encoding))
        print(f"Saved as {self.path.with_suffix('.md')} and .json", file=sys.stderr)
        return 1 if self.failures else 0

    def markdown(self) -> str:
        facts = {"Status": self.status} | self.facts
        parts = [
            f"# {self.title}",
            "\n".join(f"- {name}: {value}" for name, value in facts.items()),
            _table(
                ["Job", "gpuclassic", "Best peer", "Ratio", "Target", "Verdict", "Memory"],
                map(_summary, self.comparisons.values()),
            ),
            _LEGEND,
        ]
        for name, check in self.checks.items():
            parts += [f"## {name}", check.problem or "passed", f"```\n{check.output}\n```"]
        for name, job in self.comparisons.items():
            header = ["Contender", "Time", "Runs", "Memory", "Quality", "Notes"]
            rows = [_details(job, result) for result in job.results]
            parts += [f"## {name}", job.description, _table(header, rows)]
        return "\n\n".join(parts) + "\n"

    def json(self) -> str:
        content = {
            "status": self.status,
            "facts": self.facts,
            "checks": {name: check._asdict() for name, check in self.checks.items()},
            "jobs": [
                asdict(job) | {"ratio": job.ratio, "verdict": job.verdict}
                for job in self.comparisons.values()
            ],
        }
        # JSON has no infinity or NaN, so they become null.
        return json.dumps(json.loads(json.dumps(content), parse_constant=lambda _: None), indent=1)

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.with_suffix(".md").write_text(self.markdown(), encoding="utf-8")
        self.path.with_suffix(".json").write_text(self.json(), encoding="utf-8")
