import importlib.util
import os
import sys

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # scikit-learn's array API checks need it
os.environ["MPLBACKEND"] = "Agg"  # no picture opens a window

import numpy as np
import pytest

from gpuclassic._backend import cuda
from gpuclassic._backend.devices import CPU, choose_device, device_of
from gpuclassic._backend.settings import using_kernels

if importlib.util.find_spec("hypothesis"):  # the parity suite also runs where it is absent
    from hypothesis import settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, max_examples=40, database=None
    )
    settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu",
        action="store_true",
        help="fail, instead of skipping, without a usable GPU or when a kernel does not compile",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: runs on a real GPU")
    if config.getoption("--require-gpu"):
        warning = "gpuclassic._backend.kernels.launch.KernelFallbackWarning"
        config.addinivalue_line("filterwarnings", f"error::{warning}")


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    for name in ("GPUCLASSIC_DEVICE", "GPUCLASSIC_KERNELS", "GPUCLASSIC_BLOCK_MIB"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def gpu(request):
    if (problem := cuda.problem(None)) is not None:
        (pytest.fail if request.config.getoption("--require-gpu") else pytest.skip)(problem)
    return choose_device("cuda", CPU)


@pytest.fixture
def strict():
    """A device that refuses host conversion and mixing with other devices."""
    xp = pytest.importorskip("array_api_strict")
    return device_of(xp.zeros(1, device=xp.Device("device1")))


@pytest.fixture(
    params=[
        "numpy",
        "numpy-portable",
        "strict",
        pytest.param("cupy", marks=pytest.mark.gpu),
        pytest.param("cupy-portable", marks=pytest.mark.gpu),
    ]
)
def device(request):
    """Each device in turn, with kernels on and off."""
    library, _, portable = request.param.partition("-")
    fixture = {"cupy": "gpu", "strict": "strict"}.get(library)
    with using_kernels(not portable):
        yield request.getfixturevalue(fixture) if fixture else CPU
