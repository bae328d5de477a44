"""Record the launches that a GPU would be asked for, and what the CPU build makes of each."""

from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from gpuclassic._backend.kernels.cuda import CudaTarget
from gpuclassic._backend.kernels.launch import Kernel
from tests.cuda_without_gpu.memory import copied
from tests.cuda_without_gpu.requirements import require_cupy


def program_of(kernel, *arguments, **constants):
    """The CUDA C++ that the real launch code generates for these arguments."""
    require_cupy()
    target = CudaTarget(np.ndarray)
    with mock.patch.object(target, "load") as load:
        target.build(kernel.variant(constants))(1, 0, arguments)
    return load.call_args.args[0]


class Launch(NamedTuple):
    """One launch, with copies of its arguments from before and after the CPU ran it."""

    kernel: Kernel
    constants: dict[str, Any]
    items: int
    before: list[Any]
    after: list[Any]

    def program(self):
        return program_of(self.kernel, *self.before, **self.constants)

    def replayed(self):
        """The arguments, after a launch on whichever target now serves NumPy arrays."""
        arguments = copied(self.before)
        self.kernel.launch(self.items, *arguments, **self.constants)
        return arguments
