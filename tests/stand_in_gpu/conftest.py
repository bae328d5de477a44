"""Put the stand-in where CuPy would be. All of gpuclassic's own GPU code then runs unchanged."""

import functools
import importlib
import sys

import array_api_compat
import pytest

from gpuclassic._backend import cuda, devices
from gpuclassic._backend.devices import CPU, choose_device
from gpuclassic._backend.kernels.cuda import CudaTarget
from tests.stand_in_gpu import arrays, modules

_WRAPPERS = "array_api_compat.cupy"
_cpu_builds = {}


def _loaded(target, variant):
    """The CPU's build of a kernel, behind the checks of the CUDA launch code."""
    key = variant.source.fingerprint()
    if key not in _cpu_builds:
        _cpu_builds[key] = CPU.target.build(variant)

    def launch(grid, lanes, arguments):
        operands = []
        _, items, *rest = arrays.unwrapped(arguments, operands)
        arrays.require_current(operands)
        arrays.count("launches", variant.name)
        _cpu_builds[key](int(items), 0, rest)

    return launch


@pytest.fixture(scope="session")
def _modules():
    """The stand-in, and a copy of array-api-compat's wrappers that is bound to it."""
    found = modules.build()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(array_api_compat, "cupy", None, raising=False)
        for name in [name for name in sys.modules if name.startswith(_WRAPPERS)]:
            patch.delitem(sys.modules, name)
        for name, module in found.items():
            patch.setitem(sys.modules, name, module)
        importlib.import_module(_WRAPPERS)
        wrappers = [name for name in sys.modules if name.startswith(_WRAPPERS)]
        return found | {name: sys.modules.pop(name) for name in wrappers}


@pytest.fixture
def cupy(_modules, monkeypatch):
    """The stand-in, installed for one test."""
    for name, module in _modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(array_api_compat, "cupy", _modules[_WRAPPERS], raising=False)
    for owner, name in ((cuda, "problem"), (devices, "_gpu_is_usable"), (devices, "_cuda_device")):
        monkeypatch.setattr(owner, name, functools.cache(getattr(owner, name).__wrapped__))
    monkeypatch.setattr(CudaTarget, "program", lambda target, variant, signature: variant)
    monkeypatch.setattr(CudaTarget, "load", _loaded)
    monkeypatch.delenv("CUPY_TF32", raising=False)
    return _modules["cupy"]


@pytest.fixture
def card(cupy):
    """The second card. It is not the current one, so any work outside ``active()`` is refused."""
    return choose_device("cuda:1", CPU)
