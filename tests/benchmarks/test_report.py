import json
import math

import pytest

from benchmarks.comparison import Comparison, Result
from benchmarks.report import Report
from benchmarks.tasks.base import Score
from benchmarks.worker import Timing


def result(name, seconds, inertia=100.0, recall=1.0, share=1.0):
    scores = [
        Score("inertia", inertia, tolerance=1),
        Score("recall", recall, tolerance=0.01, higher_is_better=True, ideal=1),
        Score("iterations", seconds),
    ]
    return Result(name, Timing(seconds, runs=1, peak_bytes=3 * 2**20), share, scores)


def compare(*results, **targets):
    return Comparison("a/job", "A job", results=list(results), **targets)


def test_the_ratio_is_to_the_fastest_peer_of_equal_quality():
    comparison = compare(
        result("gpuclassic", 2),
        result("slow", 10),
        result("close enough", 6, inertia=100.9, recall=0.995),
        result("loose", 1, inertia=102),
        result("approximate", 1, recall=0.9),
        Result("absent", problem="not installed"),
    )
    assert (comparison.best_peer.contender, comparison.ratio) == ("close enough", 3)


@pytest.mark.parametrize(
    "results",
    [
        [result("gpuclassic", 1, inertia=102), result("peer", 9)],
        [result("gpuclassic", 1, inertia=math.nan), result("peer", 9)],
        [result("gpuclassic", 1, recall=0.9)],
    ],
    ids=["worse than a peer", "not a number", "short of the ideal"],
)
def test_a_worse_answer_fails_however_fast_it_is(results):
    comparison = compare(*results, target_ratio=2)
    assert comparison.failed
    assert (comparison.verdict, comparison.ratio) == ("LOWER QUALITY", None)


def test_a_score_from_a_subsample_sets_no_standard():
    comparison = compare(result("gpuclassic", 1), result("peer", 1, inertia=50, share=0.25))
    assert comparison.ratio == 4


def test_a_score_that_everyone_earns_alike_sets_a_standard_from_any_share():
    def scoring(name, accuracy, share):
        score = Score("accuracy", accuracy, 0.01, higher_is_better=True, any_share=True)
        return Result(name, Timing(1, 1, None), share, [score])

    assert compare(scoring("gpuclassic", 0.8, 1), scoring("peer", 0.9, 0.1)).failed


@pytest.mark.parametrize(
    ("peak", "row"),
    [
        (45, "| met | 45 MiB: model 10 MiB + 3.5x the data |"),
        (55, "| missed | 55 MiB: model 10 MiB + 4.5x the data |"),
        (None, "|  |  |"),
    ],
)
def test_memory_beyond_the_model_is_counted_in_multiples_of_the_data(peak, row, tmp_path):
    ours = Result("gpuclassic", Timing(1, 1, peak and peak * 2**20, 10 * 2**20))
    report = Report("Title", tmp_path / "report", {})
    report.add_result(compare(ours, target_memory=4, data_bytes=10 * 2**20))
    assert f"| model + 4x the data {row}" in report.markdown()


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        ({"target_ratio": 2}, "met"),
        ({"target_ratio": 4}, "missed"),
        ({"target_ms": 80}, "met"),
        ({"target_ms": 9}, "missed"),
        ({}, ""),
    ],
)
def test_a_target_is_met_or_missed_without_failing_the_run(target, verdict):
    comparison = compare(result("gpuclassic", 0.05), result("peer", 0.15), **target)
    assert (comparison.verdict, comparison.failed) == (verdict, False)


def test_an_unfinished_report_is_on_disk_and_says_what_was_extrapolated(tmp_path):
    report = Report("Title", tmp_path / "new" / "report", {"Commit": "abc123"})
    ours, peer = result("gpuclassic", 0.05), result("peer", 0.2, share=0.1)
    report.add_result(compare(ours, peer, target_ms=80))

    markdown = (tmp_path / "new" / "report.md").read_text(encoding="utf-8")
    assert "- Status: UNFINISHED; so far no failures\n- Commit: abc123" in markdown
    assert "| 50 ms | ≈ 2.00 s, peer | 40.00x | 80 ms on an H100 | met | 3 MiB |" in markdown
    assert "10% of the job; time extrapolated" in markdown
    text = (tmp_path / "new" / "report.json").read_text(encoding="utf-8")
    assert json.loads(text, parse_constant=pytest.fail)["jobs"][0]["ratio"] == pytest.approx(40)
