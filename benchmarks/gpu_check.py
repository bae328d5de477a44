"""Check gpuclassic on a real GPU: diagnosis, the parity suite and benchmarks, in 8 minutes.

Runs offline from a bare checkout, and goes on past any failure. The pure-Python dependencies
(array-api-compat, array-api-extra and narwhals) can be brought along in a folder on PYTHONPATH.
The exit status is 1 if a check fails or times out, or if gpuclassic gives no answer or a worse one.
A missed target or a broken peer is only reported.
"""

import sys
import time
from collections.abc import Sequence

from benchmarks import machine, options
from benchmarks.contenders import OURS_ON_GPU
from benchmarks.jobs import GPU_JOBS
from benchmarks.report import Report
from benchmarks.runner import run_job

#: Half a minute is left over for making and judging the last job's data, which is not cut short.
_SECONDS = 450
_DIAGNOSE = """
import gpuclassic
print(found := gpuclassic.diagnose())
raise SystemExit(not found.ok or found.cuda_problem)
"""
_PARITY = "tests/test_parity.py tests/backend/test_kernels.py -m gpu --require-gpu"


def checks(families: Sequence[str] | None) -> dict[str, tuple[float, list[str]]]:
    """For each check, the largest share of the time that it may take and Python's arguments."""
    # Verbose, so that the output of a suite that times out still says which tests failed.
    pytest = ["-m", "pytest", *_PARITY.split(), "-v", "--tb=short", "-p", "no:cacheprovider"]
    narrowing = ["-k", " or ".join(families)] if families else []
    return {
        # Families load lazily, so only this names a dependency that the machine lacks.
        "Imports": (0.1, ["-c", "from gpuclassic import *"]),
        "Diagnosis": (0.25, ["-c", _DIAGNOSE]),
        "Parity": (0.4, pytest + narrowing),
    }


def main(arguments: Sequence[str] | None = None) -> int:
    start = time.monotonic()
    parser = options.make_parser("benchmarks.gpu_check", __doc__, GPU_JOBS)
    parser.add_argument("--limit", type=float, default=_SECONDS, help="seconds for the whole run")
    given = parser.parse_args(arguments)
    jobs = options.chosen_jobs(parser, given, OURS_ON_GPU, GPU_JOBS)

    path = given.output or machine.ROOT / "reports" / "gpu-check"
    report = Report("GPU check", path, {"Card": machine.card()} | options.facts(given))
    report.save()
    for name, (share, python) in checks(given.family).items():
        report.add_check(name, machine.execute(sys.executable, *python, limit=share * given.limit))
    for done, job in enumerate(jobs):
        now = time.monotonic()
        # Early jobs compile kernels that later ones reuse, so each may take twice its fair share.
        allowed = (start + given.limit - now) * 2 / (len(jobs) - done + 1)
        run_job(
            job,
            options.chosen_contenders(given, OURS_ON_GPU, job),
            options.datasets(given),
            seconds=given.seconds,
            limit=given.limit,
            deadline=now + allowed,
            on_result=report.add_result,
        )
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
