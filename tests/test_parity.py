"""The parity contract: every estimator, on every device, with kernels and without."""

import functools

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic._backend.devices import CPU, device_of, is_cuda_sparse, to_host
from gpuclassic._backend.settings import using_kernels
from tests.scenarios import CASES, SCENARIOS, public_estimators

TOLERANCE = {np.float32: 1e-4, np.float64: 1e-9}
# These are made of canonical scores and exact sums alone.
SAME_BITS = ("kneighbors", "radius_neighbors", "cluster_centers_", "inertia_", "structure", "table")
# An SVM is determined only to within its solver's tolerance, in a margin of 1.
WITHIN_TOL = {"objective": {"rtol": 1e-4}, "margins": {"atol": 0.01}}
# A map, which is 10 across, is laid out in float32 whatever the data's type.
WITHIN_TOL |= {name: {"rtol": 0, "atol": 1e-3} for name in ("embedding_", "placed")}


@functools.cache
def expected(name, dtype):
    with using_kernels(False), pytest.MonkeyPatch.context() as patch:
        patch.delenv("GPUCLASSIC_BLOCK_MIB", raising=False)
        return SCENARIOS[name](CPU, dtype)


def arrays(value):
    if isinstance(value, tuple):
        return [array for part in value for array in arrays(part)]
    if is_cuda_sparse(value):
        value = value.get()
    if scipy.sparse.issparse(value):
        return [value.indptr.astype(int), value.indices.astype(int), value.data]
    return [to_host(value)]


def assert_parity(name, dtype, device):
    """Run a scenario on ``device``, and compare it with the portable forms on the CPU."""
    wanted = expected(name, dtype)
    with pytest.MonkeyPatch.context() as patch:
        if "sparse" in name:  # sparse input has no device of its own unless it is CuPy's
            patch.setattr("gpuclassic._estimator.base.choose_device", lambda *_: device)
        results = SCENARIOS[name](device, dtype)

    assert results.keys() == wanted.keys()
    for key, result in results.items():
        if hasattr(result, "__dlpack__") and "sparse" not in name:
            assert device_of(result) is device, key
        for got, want in zip(arrays(result), arrays(wanted[key]), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), key
            if want.dtype.kind != "f" or key.startswith(SAME_BITS):
                assert_array_equal(got, want, err_msg=key)
            elif key in WITHIN_TOL:
                assert_allclose(got, want, equal_nan=False, err_msg=key, **WITHIN_TOL[key])
            else:
                scale = np.abs(want[np.isfinite(want)]).max(initial=0)
                atol, has_gaps = TOLERANCE[dtype] * scale, key.startswith("oob_")
                assert_allclose(got, want, rtol=0, atol=atol, equal_nan=has_gaps, err_msg=key)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", SCENARIOS)
def test_results_keep_to_the_contract(name, dtype, device, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.5")  # the size of a block must not matter
    if dtype is np.float32:  # nor the route, and this one is that of large data
        monkeypatch.setitem(vars(device), "call_cost", 1 << 18)
    assert_parity(name, dtype, device)


def test_every_case_belongs_to_a_public_estimator():
    assert set(CASES) <= {kind.__name__ for kind in public_estimators()}
