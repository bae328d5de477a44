"""Where arrays live, where a job runs, and what each place can do."""

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import array_api_compat
import numpy as np
import scipy.linalg
import scipy.sparse

from gpuclassic._backend import clock, cuda, settings, threads

Array: TypeAlias = Any

# Host data goes to a GPU when the job is worth about 10 ms of CPU time, and does enough
# arithmetic on each byte to repay its trip over the bus.
_LEAST_GPU_WORK = 1e9
_LEAST_WORK_PER_BYTE = 8


class Device:
    """A device of any array API namespace. Only portable forms run on it."""

    has_kernels = False
    is_threaded = False
    #: Whether a kernel's int16 products beat the library's float32 matrix product.
    has_quick_int16 = False
    #: Up to this many columns, a kernel's direct differences beat a matrix product.
    direct_columns = 0
    #: The cost of one term of a canonical distance, counted in a matrix product's multiply-adds.
    recheck_cost = 50
    #: The cost of a round of array calls and launches, in the same unit.
    call_cost = 1 << 32
    #: The bytes of a block whose floating-point sums must not depend on free memory.
    fixed_block_bytes = 1 << 28
    #: The most rows of a tree's node in one work item. With 0 a node is never cut, and the items
    #: of a launch run one after another, so they can share their scratch.
    piece_length = 512

    def __init__(self, xp: Any, handle: Any, name: str) -> None:
        self.xp = xp
        self.handle = handle
        self.name = name
        #: The narrowest dtype whose matrix products keep all its bits, as rounding bounds assume.
        self.product_dtype = xp.float32

    @property
    def runs_kernels(self) -> bool:
        return self.has_kernels and settings.current().kernels

    @functools.cached_property
    def target(self) -> Any:
        """The compiler of this device's kernels."""
        raise TypeError(f"kernels do not run on {self.name}")

    def _default_budget(self) -> int:
        return 1 << 28

    def budget(self) -> int:
        """The bytes of working memory that one row block may use."""
        return settings.current().block_bytes or self._default_budget()

    def tile_bytes(self) -> int:
        """The size of a block that is written and then read again at once."""
        return self.budget()

    def panel_bytes(self) -> int:
        """The size of a block that is read many times."""
        return self.budget() // 2

    def selected(self) -> contextlib.AbstractContextManager[Any]:
        """The context for a few calls on this device's arrays while another device is active."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def active(self, n_jobs: int | None = None) -> Iterator[None]:
        """The context in which all work on this device is done."""
        with settings.held(), threads.limited_to(n_jobs):
            yield

    def put(self, array: Array, dtype: Any = None) -> Array:
        """``array`` on this device, C-contiguous, without a copy if it is so already."""
        if device_of(array) is not self:
            array = np.array(to_host(array), order="C", copy=None)
        return self.xp.asarray(array, dtype=dtype, device=self.handle)

    def get(self, array: Array) -> np.ndarray:
        return np.from_dlpack(array, device="cpu")

    def put_sparse(self, matrix: Any) -> Any:
        """A SciPy CSR matrix as this namespace's own sparse type, if it has one."""
        return matrix

    def largest_eigenpairs(self, matrix: Array, count: int) -> tuple[Array, Array]:
        """Eigenvalues of a symmetric matrix in ascending order, and eigenvectors as columns."""
        values, vectors = self.xp.linalg.eigh(matrix)
        return values[-count:], vectors[:, -count:]

    def empty(self, shape: Any, dtype: Any) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.handle)

    def zeros(self, shape: Any, dtype: Any) -> Array:
        return self.xp.zeros(shape, dtype=dtype, device=self.handle)

    def full(self, shape: Any, value: float, dtype: Any) -> Array:
        return self.xp.full(shape, value, dtype=dtype, device=self.handle)

    def arange(self, *bounds: int) -> Array:
        return self.xp.arange(*bounds, dtype=self.xp.int64, device=self.handle)


class Cpu(Device):
    has_kernels = True
    is_threaded = True
    has_quick_int16 = True
    recheck_cost = 8
    call_cost = 1 << 22
    fixed_block_bytes = 1 << 21
    piece_length = 0

    @functools.cached_property
    def target(self) -> Any:
        with clock.paused():
            from gpuclassic._backend.kernels.cpu import CpuTarget

        return CpuTarget()

    def _default_budget(self) -> int:
        return 1 << 27

    def tile_bytes(self) -> int:
        return min(self.budget(), 1 << 21)  # within a core's own cache

    def panel_bytes(self) -> int:
        return min(self.budget() // 2, 1 << 23)  # within the shared cache

    def put(self, array: Array, dtype: Any = None) -> Array:
        return np.asarray(to_host(array), dtype=dtype, order="C")

    def get(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def largest_eigenpairs(self, matrix: Array, count: int) -> tuple[Array, Array]:
        size = matrix.shape[0]
        if 8 * count < size:
            few = scipy.linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
            if few[0].shape[0] == count:  # LAPACK can return too few from a cluster of equals
                return few
        return super().largest_eigenpairs(matrix, count)


class Cuda(Device):
    has_kernels = True
    direct_columns = 16

    def __init__(self, index: int) -> None:
        self._cupy = cuda.cupy()
        import array_api_compat.cupy as xp

        super().__init__(xp, self._cupy.cuda.Device(index), f"cuda:{index}")
        if os.environ.get("CUPY_TF32", "0") not in ("", "0"):
            self.product_dtype = np.float64
        self._budget = 0

    @functools.cached_property
    def target(self) -> Any:
        from gpuclassic._backend.kernels.cuda import CudaTarget

        return CudaTarget(self._cupy.ndarray)

    def _default_budget(self) -> int:
        if not self._budget:  # asking the driver is slow, so it is done once for each call of ours
            with self.selected() as card:
                pool = self._cupy.get_default_memory_pool()
                free = card.mem_info[0] + pool.free_bytes()
                if limit := pool.get_limit():
                    free = min(free, limit - pool.used_bytes())
                self._budget = max(free // 4, 1)
        return self._budget

    def selected(self) -> contextlib.AbstractContextManager[Any]:
        return self._cupy.cuda.Device(self.handle.id)  # its own, as a Device is not thread-safe

    @contextlib.contextmanager
    def active(self, n_jobs: int | None = None) -> Iterator[None]:
        import cupyx

        self._budget = 0
        with self.selected(), cupyx.errstate(linalg="raise"), super().active(n_jobs):
            yield

    def put(self, array: Array, dtype: Any = None) -> Array:
        if device_of(array) is not self:
            array = to_host(array)
        with self.selected():
            return self._cupy.asarray(array, dtype=dtype, order="C")

    def get(self, array: Array) -> np.ndarray:
        return array.get()

    def put_sparse(self, matrix: Any) -> Any:
        import cupyx.scipy.sparse

        with self.selected():
            return cupyx.scipy.sparse.csr_matrix(scipy.sparse.csr_matrix(matrix))


CPU = Cpu(np, "cpu", "cpu")  # NumPy 2 is a conforming namespace, and wrappers cost microseconds
_cuda_device = functools.cache(Cuda)


@functools.cache
def _other_device(xp: Any, handle: Any) -> Device:
    return Device(xp, handle, str(handle))


def is_cuda_sparse(value: Any) -> bool:
    return type(value).__module__.startswith("cupyx.scipy.sparse")


def device_of(value: Any) -> Device:
    """Where a value lives. Anything that is not a device array counts as host data."""
    if isinstance(value, np.ndarray):
        return CPU
    if isinstance(held_by := getattr(value, "held_by", None), Device):
        return held_by
    if array_api_compat.is_cupy_array(value):
        return _cuda_device(value.device.id)
    if is_cuda_sparse(value):
        return device_of(value.data)
    if not array_api_compat.is_array_api_obj(value) or isinstance(value, np.generic):
        return CPU
    xp = array_api_compat.array_namespace(value)
    return _other_device(xp, array_api_compat.device(value))


def namespace(value: Any) -> Any:
    return device_of(value).xp


def to_host(array: Array) -> np.ndarray:
    """A NumPy array of the same values. On a GPU this makes the host wait."""
    return device_of(array).get(array)


def _require_cuda(index: int | None) -> Device:
    if (problem := cuda.problem(index)) is not None:
        raise cuda.CudaUnavailableError(f"CUDA was asked for, but {problem}.")
    return _cuda_device(cuda.cupy().cuda.runtime.getDevice() if index is None else index)


@functools.cache
def _gpu_is_usable() -> bool:
    if not cuda.is_installed():
        return False
    if (problem := cuda.problem(None)) is not None:
        message = f"CuPy is installed but {problem}. Running on the CPU; device='cpu' hides this."
        warnings.warn(message, UserWarning, stacklevel=2)
    return problem is None


def is_device_name(name: Any) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name))


def choose_device(asked: str, home: Device, work: float = 0, size: int = 0) -> Device:
    """The device for ``work`` arithmetic operations on ``size`` bytes that now live at ``home``."""
    origin = "device"
    if asked == "auto":
        origin, asked = "GPUCLASSIC_DEVICE", os.environ.get("GPUCLASSIC_DEVICE") or "auto"
    if not is_device_name(asked):
        raise ValueError(f"{origin} must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {asked!r}")
    if asked == "cpu":
        return CPU
    if asked == "cuda":
        return home if isinstance(home, Cuda) else _require_cuda(None)
    if asked != "auto":
        return _require_cuda(int(asked.removeprefix("cuda:")))
    repays = work >= max(_LEAST_GPU_WORK, _LEAST_WORK_PER_BYTE * size)
    if home is CPU and repays and _gpu_is_usable():
        gpu = _require_cuda(None)
        with gpu.active():
            if size <= gpu._default_budget():  # the data, a copy of it and a block must all fit
                return gpu
    return home
