import json

import pytest

from gpuclassic import diagnostics
from gpuclassic._backend import cuda


def test_compare_without_data_cross_validates_on_digits(run):
    lines = run("compare --device cpu --method knn --method tree").stdout.splitlines()
    rows = [line.split() for line in lines[2:]]
    assert {row[-1] for row in rows} == {"cpu"}
    wanted = {"knn": 0.99, "tree": 0.85, "majority": 0.1}
    assert {row[0]: float(row[1]) for row in rows} == pytest.approx(wanted, abs=0.015)


@pytest.mark.parametrize(
    ("device", "code", "message"), [("cuda", 4, "no card"), ("tpu", 2, "'tpu'")]
)
def test_a_bad_device_gets_a_message_and_no_traceback(run, device, code, message, monkeypatch):
    monkeypatch.setattr(cuda, "problem", lambda index: "no card")
    run(f"compare --device {device}", message, code=code)


@pytest.mark.parametrize(
    ("fault", "code", "line"), [(None, 0, "match their"), ("wrong", 1, "FAILED: wrong")]
)
def test_doctor_fails_for_a_wrong_kernel_and_not_for_a_missing_gpu(
    run, fault, code, line, monkeypatch
):
    monkeypatch.setattr(cuda, "problem", lambda index: "no card")
    monkeypatch.setattr(diagnostics, "_problem", lambda name, device: fault)
    result = run("doctor", code=code)
    assert all(text in result.stdout for text in ("numba", "unusable: no card", line))
    assert json.loads(run("doctor --json", code=code).stdout)["ok"] is (fault is None)
