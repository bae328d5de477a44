"""Record the launches that a GPU would be asked for, and what the CPU build makes of each."""

import contextlib
import functools
import inspect
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from gpuclassic._backend import threads
from gpuclassic._backend.devices import CPU, Cuda
from gpuclassic._backend.kernels.cuda import CudaTarget
from gpuclassic._backend.kernels.launch import Kernel
from gpuclassic._backend.settings import using_kernels
from tests.cuda_without_gpu.memory import copied
from tests.cuda_without_gpu.requirements import require_cupy

# A longer launch would take the emulator seconds, and show no more.
_MOST_ITEMS = 5000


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

    @property
    def parameters(self):
        return inspect.getfullargspec(self.kernel.body).args

    @property
    def signature(self):
        """What CUDA compiles for, as text."""
        kinds = [f"{a.dtype}{'[]' * a.ndim}" for a in map(np.asarray, self.before)]
        kinds += [f"{k}={getattr(v, '__name__', v)}" for k, v in self.constants.items()]
        return f"{self.kernel.name}({', '.join(kinds)})"

    @property
    def bytes_changed(self):
        return sum(
            np.count_nonzero(old.view(np.uint8) != new.view(np.uint8))
            for old, new in zip(self.before, self.after, strict=True)
            if isinstance(old, np.ndarray)
        )

    def program(self):
        return program_of(self.kernel, *self.before, **self.constants)

    def replayed(self):
        """The arguments, after a launch on whichever target now serves NumPy arrays."""
        arguments = copied(self.before)
        self.kernel.launch(self.items, *arguments, **self.constants)
        return arguments


@contextlib.contextmanager
def routed_as_cuda():
    """Give the CPU the traits by which algorithms choose their route on a GPU."""
    traits = {
        name: value
        for name, value in inspect.getmembers(Cuda)
        if isinstance(value, int | float) and not name.startswith("_")
    }
    sizes = {
        name: functools.partial(getattr(Cuda, name), CPU) for name in ("tile_bytes", "panel_bytes")
    }
    with mock.patch.dict(vars(CPU), traits | sizes), using_kernels(True), threads.limited_to(1):
        yield


@contextlib.contextmanager
def recording():
    """Yield a dict that fills with launches, by kernel and signature.

    It keeps the first of each, and of those that are short enough, the one that wrote most.
    """
    kept = {}
    real_launch = Kernel.launch

    def launch(kernel, items, *arguments, cost=0, **constants):
        if items == 0:
            return
        before = copied(arguments)
        real_launch(kernel, items, *arguments, cost=cost, **constants)
        new = Launch(kernel, constants, items, before, copied(arguments))
        launches = kept.setdefault((kernel, new.signature), [new])
        if items <= _MOST_ITEMS and new.bytes_changed > launches[-1].bytes_changed:
            launches[1:] = [new]

    with mock.patch.object(Kernel, "launch", launch):
        yield kept
