import pytest

from gpuclassic import diagnose, diagnostics
from gpuclassic._backend.kernels.launch import KernelCompileError
from gpuclassic._ops import votes


def test_every_kernel_is_found_right():
    diagnosis = diagnose()
    assert [check for check in diagnosis.kernels if check.problem] == []
    assert {check.name for check in diagnosis.kernels} == set(diagnostics.EXAMPLES)


def fails_to_compile(*_):
    raise KernelCompileError("no such card")


@pytest.mark.parametrize(
    ("fast", "problem"),
    [
        (lambda *args: votes.tally.portable(*args) + 1e-12, "differ"),
        (fails_to_compile, "no such card"),
    ],
)
def test_a_wrong_or_missing_kernel_is_reported(fast, problem, monkeypatch):
    monkeypatch.setattr(diagnostics, "EXAMPLES", {"tally": diagnostics.EXAMPLES["tally"]})
    monkeypatch.setattr(votes.tally, "_fast", fast)
    monkeypatch.setattr(votes.tally, "_failed", set())
    diagnosis = diagnose()
    assert not diagnosis.ok
    assert problem in diagnosis.kernels[0].problem
