"""Launching kernels: what is refused, what falls back, and what is cached."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import gpuclassic
from gpuclassic._backend.devices import CPU
from gpuclassic._backend.kernels import cuda
from gpuclassic._backend.kernels.language import lane_items
from gpuclassic._backend.kernels.launch import Kernel, KernelFallbackWarning, kernel, op
from gpuclassic._backend.settings import using_kernels
from tests.backend import sample_kernels as samples
from tests.cuda_without_gpu.emulator import emulating
from tests.cuda_without_gpu.requirements import require_cupy, require_nvrtc


@pytest.fixture
def cuda_target(monkeypatch):
    """The CUDA launch code, serving NumPy arrays and loading nothing."""
    target = cuda.CudaTarget(np.ndarray)
    monkeypatch.setattr(target, "load", mock.Mock())
    monkeypatch.setitem(vars(CPU), "target", target)
    return target


@pytest.mark.parametrize("lanes", [0, 1, 48, 1056])
def test_a_team_is_whole_warps(lanes):
    with pytest.raises(ValueError, match="whole warps"):
        Kernel(samples.visit_items.body, lanes)


def test_a_team_that_uses_packs_is_one_warp():
    with pytest.raises(ValueError, match="one warp"):
        Kernel(samples.sum_packs.body, 64).launch(1, np.zeros((1, 32)), np.zeros((1, 32)))


@pytest.mark.usefixtures("cuda_target")
@pytest.mark.parametrize(
    "array", [np.zeros((4, 4))[:, ::2], np.zeros((4, 4), order="F"), np.zeros(())]
)
def test_cuda_refuses_an_array_that_is_not_c_contiguous(array):
    with pytest.raises(ValueError, match="C-contiguous"):
        samples.visit_cells.launch(1, array, 0)


def test_cuda_refuses_a_host_array():
    class DeviceArray:
        pass

    launch = cuda.CudaTarget(DeviceArray).build(samples.visit_items.variant({}))
    with pytest.raises(TypeError, match=r"cannot take a numpy\.ndarray"):
        launch(1, 0, [np.zeros(1)])


@pytest.mark.parametrize(("items", "teams"), [(1, 1), (64, 1), (65, 2), (1 << 40, cuda.MOST_TEAMS)])
def test_the_grid_covers_the_items_up_to_its_limit(cuda_target, items, teams):
    require_cupy()
    samples.visit_items.launch(items, np.zeros(1))
    grid, block, (first, last, _) = cuda_target.load.return_value.call_args.args
    assert (grid, block, first, last) == (teams, 64, 0, items)
    assert last.dtype == np.int64


def test_cuda_compiles_once_for_each_signature(cuda_target):
    require_cupy()
    for array in (np.zeros(1), np.zeros(2), np.zeros(1, np.float32), np.zeros(3)):
        samples.visit_items.launch(1, array)
    assert cuda_target.load.call_count == 2


@kernel()
def _chained_comparison(flags):
    """Numba accepts this and cupyx.jit does not."""
    for item in lane_items():
        flags[item] = 0 <= item < 2


def op_launching(body):
    """An op whose result tells which of its forms ran."""
    form = op(lambda array: "portable")
    form.fast(lambda array: body.launch(1, array) or "kernel")
    return form


def test_kernels_can_be_turned_off(monkeypatch):
    form = op_launching(_chained_comparison)
    assert form(np.zeros(1)) == "kernel"
    monkeypatch.setenv("GPUCLASSIC_KERNELS", "0")
    assert form(np.zeros(1)) == "portable"
    with using_kernels(True):
        assert form(np.zeros(1)) == "kernel"


def test_a_kernel_that_does_not_compile_warns_once_and_gives_way():
    form = op_launching(_chained_comparison)
    with emulating():
        with pytest.warns(KernelFallbackWarning, match="chained_comparison.* did not compile"):
            assert form(np.zeros(1)) == "portable"
        with warnings.catch_warnings(action="error"):
            assert form(np.zeros(1)) == "portable"


def test_a_kernel_that_does_not_load_gives_way(cuda_target):
    require_cupy()
    cuda_target.load.side_effect = RuntimeError("the driver is too old")
    with pytest.warns(KernelFallbackWarning, match="the driver is too old"):
        assert op_launching(samples.visit_items)(np.zeros(1)) == "portable"


@pytest.mark.usefixtures("cuda_target")
def test_a_cupy_that_has_moved_its_private_names_costs_only_speed(monkeypatch):
    for name in ("transpiler", "cuda_intrinsics"):
        monkeypatch.delitem(sys.modules, f"gpuclassic._backend.kernels.{name}", raising=False)
        monkeypatch.delattr(gpuclassic._backend.kernels, name, raising=False)
    monkeypatch.setitem(sys.modules, "cupyx.jit", None)
    with pytest.warns(KernelFallbackWarning, match="did not compile"):
        assert op_launching(samples.visit_items)(np.zeros(1)) == "portable"


def run_python(*arguments, **environment):
    checkout = Path(gpuclassic.__file__).parents[1]
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    environment = inherited | {"PYTHONPATH": str(checkout)} | environment
    command = [sys.executable, "-B", "-W", "error", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_no_warning_from_cupy_reaches_the_user():
    require_nvrtc()  # in a new process, since some of its warnings come only once
    run_python(
        "-c",
        "import numpy as np\n"
        "from tests.backend.sample_kernels import hash_counters\n"
        "from tests.cuda_without_gpu import nvrtc, recording\n"
        "words = np.zeros(1, np.uint64)\n"
        "nvrtc.compile_for('75', recording.program_of(hash_counters, words, words[0], words))",
    )


_FORMULAS = """
from gpuclassic._backend.kernels.language import formula

AMOUNT = {amount}

@formula
def step(value):
    return value {sign} AMOUNT
"""

_SCRIPT = """
import os
from unittest import mock
import numpy as np
from formulas import step
from numba.core import event
from gpuclassic._backend.kernels.language import lane_items
from gpuclassic._backend.kernels.launch import kernel

@kernel()
def apply(values):
    for item in lane_items():
        values[item] = step(values[item])

if failing := os.environ.get("FAILS"):
    mock.patch(failing, side_effect=OSError).start()
values = np.array([10])
with event.install_recorder("numba:compile") as compilations:
    apply.launch(1, values)
print(values[0], "compiled" if compilations.buffer else "cached")
"""


class TestTheDiskCache:
    @pytest.fixture
    def run(self, tmp_path):
        """Run, in a new process, a kernel whose formula is in another file."""
        script = tmp_path / "script.py"
        script.write_text(_SCRIPT)

        def run(sign, amount, **environment):
            (tmp_path / "formulas.py").write_text(_FORMULAS.format(sign=sign, amount=amount))
            return run_python(script, **environment).strip()

        return run

    def test_it_serves_later_processes_until_a_formula_or_constant_changes(self, run):
        assert run("+", 1) == "11 compiled"
        assert run("+", 1) == "11 cached"
        assert run("-", 1) == "9 compiled"
        assert run("-", 2) == "8 compiled"

    def test_it_is_read_where_it_cannot_be_written(self, run):
        assert run("+", 1) == "11 compiled"
        assert run("+", 1, FAILS="tempfile.TemporaryFile") == "11 cached"
        assert run("+", 2, FAILS="tempfile.TemporaryFile") == "12 compiled"

    def test_a_full_disk_is_harmless(self, run):
        assert run("+", 1, FAILS="os.replace") == "11 compiled"

    @pytest.mark.skipif(sys.platform == "win32", reason="the user's cache cannot be redirected")
    def test_having_nowhere_to_write_is_harmless(self, run, tmp_path):
        # A file where a folder should be stops even root, as permissions would not.
        blocked = tmp_path / "__pycache__"
        blocked.touch()
        homeless = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
        assert run("+", 1, **homeless) == "11 compiled"
        assert run("+", 1, **homeless) == "11 compiled"
