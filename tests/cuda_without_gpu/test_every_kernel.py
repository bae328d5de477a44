"""Every kernel, at every signature that the ops' examples and the estimators' scenarios launch."""

import functools
import importlib
import pkgutil
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuclassic._ops
from gpuclassic._backend.devices import CPU
from gpuclassic._backend.kernels.launch import KERNELS
from gpuclassic._ops.examples import EXAMPLES
from tests.cuda_without_gpu import ptx
from tests.cuda_without_gpu.emulator import emulating
from tests.cuda_without_gpu.nvrtc import ARCHITECTURES, compile_for
from tests.cuda_without_gpu.recording import recording, routed_as_cuda
from tests.cuda_without_gpu.requirements import require_cupy, require_emulator
from tests.scenarios import SCENARIOS

#: The signatures that may use float64 on float32 data, which most cards run at 1/64 speed.
FLOAT64_ON_PURPOSE = {
    "fold_pairs|fold_sparse_pairs": "canonical scores",
    "search_tree|home_leaves": "canonical scores, and bounds that must round as they do",
    "choose_centres|closer_scores": "canonical scores, for what a float32 filter lets through",
    "class_sums|category_sums": "sums of many rows",
    "gaussian_scores|looked_up_sums": "a posterior is a small difference of large logarithms",
    "group_sums": "exact sums",
    "smo": "residuals gather thousands of steps",
    "sparse_times_|sparse_overlap": "sparse products are defined in float64",
    "choose_sides|descend": "a threshold lies between two float32 values",
    "lift.*float64": "the rows or the frame are float64",
}

#: Of those, the ones that may do so in an innermost loop that also computes in float32.
MIXED_ON_PURPOSE = {
    "lift.*float64.*float32": "rows are centred in float64, and then narrowed",
    "(class_sums|gaussian_scores).*has_gaps=True": "a gap is found in float32",
    "category_sums|looked_up_sums": "a gap is found in float32",
}

#: Outputs that only rule contenders out, with a margin for rounding. Fusing may move them.
FILTERS = {
    "choose_centres": {"scratch", "upper", "lower"},
    "sparse_overlap": {"totals"},
    "bound_runs": {"found", "bounds"},
}

#: Sums of positive terms from ``exp2``, whose last bits are each target's own, and how many
#: roundings they may differ by. Each of a ladder's squarings doubles the difference.
WITHIN_ROUNDING = {"kernel_sums": ("totals", 16), "ladder_sums": ("totals", 1 << 24)}
#: Signed sums of such terms, and the distance in a map, 10 across, by which they may differ.
WITHIN_DISTANCE = {("move_by_forces", "moved"): 1e-4, ("move_by_forces", "moves"): 1e-2}

for module in pkgutil.walk_packages(gpuclassic._ops.__path__, "gpuclassic._ops."):
    importlib.import_module(module.name)

each_kernel = pytest.mark.parametrize(
    "kernel",
    [kernel for kernel in KERNELS if kernel.body.__module__.startswith("gpuclassic.")],
    ids=lambda kernel: kernel.name,
)


@functools.cache
def recorded():
    require_cupy()
    with routed_as_cuda(), recording() as launches:
        for workload in [*EXAMPLES.values(), *SCENARIOS.values()]:
            for dtype in (np.float32, np.float64):
                workload(CPU, dtype)
    return launches


def launches_of(kernel):
    """The recorded launches of a kernel, by signature."""
    found = {signature: kept for (owner, signature), kept in recorded().items() if owner is kernel}
    assert found, f"no example or scenario launches {kernel.name}"
    return found


@functools.cache
def compiled(kernel, architecture):
    return {
        signature: compile_for(architecture, launches[0].program())
        for signature, launches in launches_of(kernel).items()
    }


def is_listed(signature, table):
    return any(re.match(pattern, signature) for pattern in table)


@each_kernel
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_it_compiles_and_stays_in_registers(kernel, architecture):
    for signature, result in compiled(kernel, architecture).items():
        assert result.local_bytes == 0, f"{signature}\n{result.report}"


@each_kernel
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_float32_data_meets_float64_only_on_purpose(kernel, architecture):
    """The tables are held exact, so that an entry cannot outlive its reason."""
    for signature, result in compiled(kernel, architecture).items():
        if "float32[" in signature:
            loops = [loop for loop in ptx.loops(result.ptx) if loop.float64]
            mixed = [loop for loop in loops if loop.is_innermost and loop.float32]
            for found, table in ((loops, FLOAT64_ON_PURPOSE), (mixed, MIXED_ON_PURPOSE)):
                operations = set().union(*(loop.float64 for loop in found))
                assert bool(operations) == is_listed(signature, table), (signature, operations)


@each_kernel
@pytest.mark.parametrize("fused", [False, True], ids=["unfused", "fused"])
def test_its_emulated_run_has_the_bits_of_the_cpu_build(kernel, fused):
    require_emulator(fused=True)  # without the instruction, the CPU's multiply_add rounds twice
    excused = FILTERS.get(kernel.name, ()) if fused else ()
    inexact, roundings = WITHIN_ROUNDING.get(kernel.name, (None, 0))
    for signature, launches in launches_of(kernel).items():
        for launch in launches:
            with emulating(fused):
                results = launch.replayed()
            for name, got, wanted in zip(launch.parameters, results, launch.after, strict=True):
                if name == inexact:
                    rtol = roundings * np.finfo(got.dtype).eps
                    assert_allclose(got, wanted, rtol, err_msg=f"{name} of {signature}")
                elif distance := WITHIN_DISTANCE.get((kernel.name, name)):
                    assert_allclose(got, wanted, 0, distance, err_msg=f"{name} of {signature}")
                elif isinstance(got, np.ndarray) and name not in excused:
                    bits = f"u{got.itemsize}"
                    assert_array_equal(got.view(bits), wanted.view(bits), f"{name} of {signature}")


@each_kernel
def test_its_recorded_launches_do_some_work(kernel):
    for signature, launches in launches_of(kernel).items():
        assert launches[-1].bytes_changed, f"{signature} is only ever compared doing nothing"
