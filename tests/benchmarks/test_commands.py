import json
import sys

import pytest

from benchmarks import __main__ as cpu
from benchmarks import gpu_check, machine
from benchmarks.jobs import CPU_JOBS, GPU_JOBS
from tests.benchmarks import fakes

PASSES, FAILS, HANGS = "print('all is well')", "raise SystemExit(3)", "import time; time.sleep(20)"


@pytest.fixture
def run(tmp_path):
    def run(command, *arguments):
        status = command.main([*arguments, "--seconds=0", f"--output={tmp_path / 'report'}"])
        return status, json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))

    return run


@pytest.fixture
def rehearse(run, monkeypatch):
    """The GPU check, with stand-ins for everything that needs a GPU."""

    def rehearse(*arguments, checks, ours=None, peers=()):
        commands = {name: (share, ["-c", code]) for name, (share, code) in checks.items()}
        monkeypatch.setattr(gpu_check, "checks", lambda families: commands)
        monkeypatch.setattr(gpu_check, "OURS_ON_GPU", ours or fakes.contender("gpuclassic"))
        monkeypatch.setattr(gpu_check, "GPU_JOBS", [fakes.job("a/x", peers), fakes.job("b/x")])
        monkeypatch.setattr(machine, "card", lambda: "a stand-in")
        return run(gpu_check, *arguments)

    return rehearse


def test_the_cpu_command_times_and_judges_a_real_job(run, capsys):
    status, report = run(cpu, "--job=centroid/digits", "--contender=scikit-learn")
    ((result,),) = [job["results"] for job in report["jobs"]]
    assert (status, result["contender"]) == (0, "scikit-learn")
    assert result["scores"][0]["value"] == pytest.approx(391 / 450)
    assert "accuracy 0.868889" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--family pca", {"pca/images", "pca/digits"}),
        ("--family pca centroid --job */digits", {"pca/digits", "centroid/digits"}),
        ("--contender SciPy", {"neighbors/few-columns", "density/3-columns", "density/small"}),
        ("--extra --job pca/wide", {"pca/wide"}),
        (
            "--family tree ensemble --job */*million",
            {"tree/predict-million", "ensemble/forest-predict-million"},
        ),
    ],
)
def test_jobs_are_narrowed_by_family_name_and_contender(arguments, expected, capsys):
    with pytest.raises(SystemExit, match="0"):
        cpu.main([*arguments.split(), "--list"])
    assert {line.split()[0] for line in capsys.readouterr().out.splitlines()} == expected


@pytest.mark.parametrize(
    ("argument", "message"),
    [("--job=nothing", "no job matches"), ("--fashion=nowhere", "does not hold Fashion-MNIST")],
)
def test_a_mistaken_option_is_refused(argument, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        cpu.main([argument, "--list"])
    assert message in capsys.readouterr().err


def test_the_gpu_check_passes_despite_a_broken_peer_and_names_the_commit_and_card(rehearse):
    peers = [fakes.contender("peer", raises="broken")]
    status, report = rehearse("--family=a", "--commit=abc", checks={"A": (1, PASSES)}, peers=peers)
    assert (status, report["status"]) == (0, "no failures")
    assert (report["facts"]["Commit"], report["facts"]["Card"]) == ("abc", "a stand-in")
    assert report["checks"]["A"]["output"] == "all is well"
    assert [job["job"] for job in report["jobs"]] == ["a/x"]


def test_the_gpu_check_goes_on_past_failures_and_time_outs_and_then_fails(rehearse):
    checks = {"A": (1, FAILS), "B": (0.001, HANGS), "C": (1, PASSES)}
    status, report = rehearse(checks=checks)
    assert (status, report["status"]) == (1, "FAILED: A, B")
    assert report["checks"]["B"]["problem"].startswith("timed out")
    assert [job["results"][0]["problem"] for job in report["jobs"]] == ["", ""]


def test_jobs_that_the_time_limit_cuts_short_fail_the_gpu_check(rehearse):
    ours = fakes.contender("gpuclassic", sleeps=20)
    status, report = rehearse("--limit=1", checks={}, ours=ours)
    assert (status, report["status"]) == (1, "FAILED: a/x, b/x")


def test_the_parity_suite_demands_a_gpu_and_is_narrowed_with_the_benchmarks():
    _, arguments = gpu_check.checks(["pca", "kmeans"])["Parity"]
    assert "--require-gpu" in arguments
    assert arguments[-2:] == ["-k", "pca or kmeans"]
    assert all((machine.ROOT / name).exists() for name in arguments if name.endswith(".py"))


def test_the_gpu_check_has_jobs_for_every_family():
    assert {job.family for job in GPU_JOBS} == {job.family for job in CPU_JOBS}


def test_the_gpu_check_names_a_missing_dependency():
    _, (_, code) = gpu_check.checks(None)["Imports"]
    without = "import sys; sys.modules['narwhals'] = None;"
    assert "narwhals" in machine.execute(sys.executable, "-c", without + code, limit=60).problem


def test_the_gpu_check_starts_without_any_optional_package():
    absent = "typer rich hypothesis pandas psutil xdist faiss sklearnex cuml torch flashlib"
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}));"
        "from benchmarks import gpu_check; gpu_check.main(['--list'])"
    )
    listing = machine.execute(sys.executable, "-c", code, limit=60)
    assert not listing.problem
    assert "kmeans/full-iteration" in listing.output
