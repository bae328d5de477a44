"""Time gpuclassic beside its peers on the CPU, and check that the answers are equally good.

The exit status is 1 if gpuclassic fails or gives a worse answer. A missed target or a broken peer
is only reported.
"""

import sys
from collections.abc import Sequence

from benchmarks import machine, options
from benchmarks.contenders import OURS
from benchmarks.jobs import CPU_JOBS, EXTRA_JOBS
from benchmarks.report import Report
from benchmarks.runner import run_job


def main(arguments: Sequence[str] | None = None) -> int:
    parser = options.make_parser("benchmarks", __doc__, CPU_JOBS + EXTRA_JOBS)
    parser.add_argument("--extra", action="store_true", help="add other shapes, types and metrics")
    parser.add_argument("--limit", type=float, default=300, help="seconds for each contender")
    given = parser.parse_args(arguments)
    offered = CPU_JOBS + EXTRA_JOBS if given.extra else CPU_JOBS
    jobs = options.chosen_jobs(parser, given, OURS, offered)

    path = given.output or machine.ROOT / "reports" / "benchmarks"
    report = Report("CPU benchmarks", path, options.facts(given))
    report.save()
    for job in jobs:
        run_job(
            job,
            options.chosen_contenders(given, OURS, job),
            options.datasets(given),
            seconds=given.seconds,
            limit=given.limit,
            on_result=report.add_result,
        )
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
