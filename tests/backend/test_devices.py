import os
import pickle
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclassic import CudaUnavailableError, KMeans, KNeighborsClassifier
from gpuclassic._backend import cuda, devices
from gpuclassic._backend.devices import CPU, choose_device, device_of, to_host
from gpuclassic._backend.kernels.launch import Kernel
from tests.scenarios import build, public_estimators

X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2


@pytest.fixture
def machine(monkeypatch):
    """Pretend that CuPy is absent, or is there and cannot be imported."""

    def broken_import():
        raise ImportError("libcuda.so.1 is missing")

    def set_up(has_cupy):
        monkeypatch.setattr(cuda, "is_installed", lambda: has_cupy)
        monkeypatch.setattr(cuda, "cupy", broken_import)

    caches = (cuda.problem, devices._gpu_is_usable)
    for cache in caches:
        cache.cache_clear()
    yield set_up
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize(("has_cupy", "cause"), [(False, "not installed"), (True, "libcuda.so.1")])
@pytest.mark.parametrize("name", ["cuda", "cuda:1"])
def test_cuda_never_falls_back_and_says_what_to_install(name, has_cupy, cause, machine):
    machine(has_cupy)
    with pytest.raises(CudaUnavailableError, match=rf"{cause}.*pip install.*cuda13"):
        KMeans(device=name).fit(X)


@pytest.mark.parametrize(("has_cupy", "warnings_due"), [(False, 0), (True, 1)])
def test_auto_runs_on_the_cpu_and_warns_once_of_a_broken_cupy(has_cupy, warnings_due, machine):
    machine(has_cupy)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [choose_device("auto", CPU, work=1e12) for _ in range(2)] == [CPU, CPU]
    assert len(caught) == warnings_due


def test_the_environment_decides_what_auto_means_and_nothing_else(machine, monkeypatch):
    machine(False)
    monkeypatch.setenv("GPUCLASSIC_DEVICE", "cuda")
    assert KMeans(device="cpu").fit(X).device_ == "cpu"
    with pytest.raises(CudaUnavailableError):
        KMeans().fit(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [("GPUCLASSIC_DEVICE", "gpu"), ("GPUCLASSIC_KERNELS", "off"), ("GPUCLASSIC_BLOCK_MIB", "1G")],
)
def test_a_mistyped_setting_is_named(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=f"{name} must be .*{value}"):
        KMeans().fit(X)


@pytest.mark.parametrize("kind", public_estimators())
def test_kernels_can_be_switched_off(kind, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_KERNELS", "0")
    monkeypatch.delattr(Kernel, "launch")
    model = build(kind).fit(abs(X), y)
    methods = ("score", "score_samples", "kneighbors", "transform")
    method = next(name for name in methods if hasattr(model, name))
    assert np.isfinite(
        model.score(abs(X), y) if method == "score" else getattr(model, method)(X)
    ).all()


def test_results_follow_the_input_wherever_the_work_is_done(device):
    expected = KMeans(3, random_state=0).fit(X)
    for asked, ran_on in (("auto", device), ("cpu", CPU)):
        model = KMeans(3, random_state=0, device=asked).fit(device.put(X))
        assert model.device_ == ran_on.name
        assert device_of(model.cluster_centers_) is device
        assert_array_equal(model.predict(X), expected.labels_, strict=True)
    assert device_of(expected.predict(device.put(X))) is device


def test_classes_follow_y_and_text_stays_in_numpy(device):
    rows = device.put(X)
    assert device_of(KNeighborsClassifier().fit(X, device.put(y == 1)).classes_) is device
    numbers = KNeighborsClassifier(1).fit(rows, y)
    assert (device_of(numbers.classes_), device_of(numbers.predict(rows))) == (CPU, device)
    text = np.array(["no", "yes"])[y]
    assert_array_equal(KNeighborsClassifier(1).fit(rows, text).predict(rows), text, strict=True)


@pytest.mark.parametrize("kind", public_estimators())
def test_pickles_hold_host_arrays_only(kind, device):
    rows = abs(X)  # as some take counts
    model = build(kind)
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=3)
    model.fit(device.put(rows), device.put(y))
    methods = ("predict", "transform", "kneighbors", "score_samples")
    method = next(name for name in methods if hasattr(model, name))
    expected = getattr(model, method)(device.put(rows))
    expected = expected[1] if method == "kneighbors" else expected
    data = pickle.dumps(model)
    assert b"cupy" not in data
    assert b"array_api_strict._" not in data
    restored = getattr(pickle.loads(data), method)(rows)
    np.testing.assert_allclose(
        restored[1] if method == "kneighbors" else restored, to_host(expected), atol=1e-12
    )


def test_cupy_needs_no_writable_folder(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "cupy", object())
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)})
    cuda.cupy()
    assert "CUPY_CACHE_DIR" not in os.environ
    tmp_path.rmdir()
    cuda.cupy()
    assert os.environ["CUPY_CACHE_IN_MEMORY"] == "1"
    assert os.path.isdir(os.environ["CUPY_CACHE_DIR"])
