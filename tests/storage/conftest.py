import pytest

from gpuclassic._backend.settings import using_kernels


@pytest.fixture(autouse=True)
def _portable_forms():
    """NumPy raises on an index that a kernel would follow, and there is nothing to compile."""
    with using_kernels(False):
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gcm"
