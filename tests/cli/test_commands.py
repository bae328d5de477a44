import pytest
from typer.testing import CliRunner

from gpuclassic import diagnostics
from gpuclassic._backend import cuda
from gpuclassic.cli import app


def run(*arguments):
    return CliRunner().invoke(app, arguments)


def test_compare_prints_accuracy_time_and_device_for_each_classifier():
    result = run("compare", "--device", "cpu")
    rows = [line.split() for line in result.stdout.splitlines()[2:]]
    assert result.exit_code == 0
    assert {row[-1] for row in rows} == {"cpu"}
    wanted = {"knn": 0.99, "forest": 0.98, "voting": 0.97, "bagging": 0.93, "centroid": 0.9}
    wanted |= {"svm": 0.99, "tree": 0.85, "naive-bayes": 0.84, "adaboost": 0.73}
    assert {row[0]: float(row[1]) for row in rows} == pytest.approx(wanted, abs=0.015)


@pytest.mark.parametrize(
    ("device", "code", "message"), [("cuda", 4, "no card"), ("tpu", 2, "'tpu'")]
)
def test_a_bad_device_gets_a_message_and_no_traceback(device, code, message, monkeypatch):
    monkeypatch.setattr(cuda, "problem", lambda index: "no card")
    result = run("compare", "--device", device)
    assert (result.exit_code, type(result.exception)) == (code, SystemExit)
    assert message in result.output


@pytest.mark.parametrize(
    ("fault", "code", "line"), [(None, 0, "match their"), ("wrong", 1, "FAILED: wrong")]
)
def test_doctor_fails_for_a_wrong_kernel_and_not_for_a_missing_gpu(fault, code, line, monkeypatch):
    monkeypatch.setattr(cuda, "problem", lambda index: "no card")
    monkeypatch.setattr(diagnostics, "_problem", lambda name, device: fault)
    result = run("doctor")
    assert result.exit_code == code
    assert all(text in result.stdout for text in ("numba", "unusable: no card", line))
