"""The parity contract, on the routes that a GPU takes."""

import functools

import numpy as np
import pytest

from gpuclassic._backend.devices import CPU, Cuda, choose_device
from gpuclassic._backend.kernels.cuda import CudaTarget
from gpuclassic._backend.kernels.launch import KERNELS, KernelFallbackWarning
from gpuclassic._backend.settings import using_kernels
from tests.scenarios import SCENARIOS
from tests.stand_in_gpu.arrays import counting
from tests.test_parity import TOLERANCE, assert_parity


@pytest.fixture
def as_on_large_data(monkeypatch):
    """Blocks, panels and bounds, which a whole card would not need for a small scenario."""
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.5")
    monkeypatch.setattr(Cuda, "call_cost", 1 << 18)
    monkeypatch.setattr(Cuda, "fixed_block_bytes", 1 << 20)


@pytest.mark.parametrize("name", SCENARIOS)
def test_small_data_keeps_to_the_contract(name, card):
    assert_parity(name, np.float32, card)


@pytest.mark.usefixtures("as_on_large_data")
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("kernels", [True, False], ids=["kernels", "portable"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_routes_of_large_data_keep_to_the_contract(name, kernels, dtype, card):
    with using_kernels(kernels), counting() as counts:
        assert_parity(name, dtype, card)
    assert counts.calls
    assert kernels or not counts.launches


@functools.cache
def kernels_of(name):
    with counting() as counts:
        assert_parity(name, np.float32, choose_device("cuda:0", CPU))
    return {variant.partition("(")[0] for variant in counts.launches}


@pytest.mark.usefixtures("as_on_large_data")
@pytest.mark.parametrize("kernel", [k.name for k in KERNELS if "gpuclassic" in k.body.__module__])
def test_a_portable_form_can_stand_among_the_other_kernels(kernel, card, monkeypatch):
    def load(target, variant):
        if variant.name.startswith(f"{kernel}("):
            raise RuntimeError("no such instruction")
        return working(target, variant)

    name = next((name for name in SCENARIOS if kernel in kernels_of(name)), None)
    assert name, "no scenario launches this kernel"
    working = CudaTarget.load
    monkeypatch.setattr(CudaTarget, "load", load)
    with pytest.warns(KernelFallbackWarning, match="no such instruction"):
        assert_parity(name, np.float32, card)
