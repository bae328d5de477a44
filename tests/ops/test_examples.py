import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclassic._backend.devices import CPU, to_host
from gpuclassic._backend.settings import using_kernels
from gpuclassic._ops.examples import EXAMPLES


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_form_of_an_op_gives_the_same_bits(name, dtype, device):
    with device.active():
        results = [to_host(result) for result in EXAMPLES[name](device, dtype)]
    with using_kernels(False), CPU.active():
        expected = EXAMPLES[name](CPU, dtype)
    assert any(np.any(result) for result in expected)
    for result, wanted in zip(results, expected, strict=True):
        assert_array_equal(result, wanted, strict=True)
