"""Import CuPy, and find out whether a card really works."""

import functools
import importlib.util
import os
from typing import Any

_INSTALL = (
    "reinstall gpuclassic with the extra that matches the CUDA version shown by nvidia-smi: "
    'pip install ".[cuda13]" or ".[cuda12]" in a checkout'
)


class CudaUnavailableError(RuntimeError):
    """A CUDA device was asked for and cannot be used. The message says what is missing.

    Examples
    --------
    >>> from gpuclassic import CudaUnavailableError, KMeans
    >>> try:
    ...     model = KMeans(2, device="cuda").fit([[0.0], [1.0]])
    ... except CudaUnavailableError:
    ...     model = KMeans(2, device="cpu").fit([[0.0], [1.0]])
    """


def is_installed() -> bool:
    return importlib.util.find_spec("cupy") is not None


def cupy() -> Any:
    """The CuPy module. In a job with no home, it keeps its compiled kernels in memory."""
    if "CUPY_CACHE_DIR" not in os.environ and not os.access(os.path.expanduser("~"), os.W_OK):
        # CuPy cannot be imported unless this folder exists, though it then never opens it.
        os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR=os.path.dirname(__file__))
    import cupy

    return cupy


@functools.cache
def problem(index: int | None = None) -> str | None:
    """Why a card (by default the current one) cannot be used, or None if it can."""
    if not is_installed():
        return f"CuPy is not installed; {_INSTALL}"
    try:
        module = cupy()
    except Exception as error:
        return f"CuPy cannot be imported ({str(error).strip()}); {_INSTALL}"
    try:
        cards = module.cuda.runtime.getDeviceCount()
    except Exception as error:
        return (
            f"no usable NVIDIA driver or GPU was found ({error}); check that nvidia-smi works, "
            "that the driver supports CuPy's CUDA version and that a container was given the GPU"
        )
    if (index or 0) >= cards:
        return f"there is no cuda:{index or 0}: {cards} GPU(s) are visible"
    try:
        with module.cuda.Device(index):  # counting cards loads neither NVRTC nor cuBLAS
            square = module.ones((2, 2), dtype=module.float32)
            float((square @ square + 1).sum())
    except Exception as error:
        return f"a test kernel failed on the GPU ({str(error).strip()}); {_INSTALL}"
    return None


def describe_cards() -> dict[str, str]:
    """The model and memory of each visible card, by device name."""
    runtime = cupy().cuda.runtime
    cards = {f"cuda:{i}": runtime.getDeviceProperties(i) for i in range(runtime.getDeviceCount())}
    driver = runtime.driverGetVersion()
    return {
        name: f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB, "
        f"sm_{card['major']}{card['minor']}, driver for CUDA {driver // 1000}.{driver % 1000 // 10}"
        for name, card in cards.items()
    }
