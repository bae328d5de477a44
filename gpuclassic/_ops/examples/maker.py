"""The register of examples, and their seeded inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from gpuclassic._backend.devices import Array, Device
from gpuclassic._backend.sparse import Csr

#: By op. Each takes a device and a NumPy float dtype.
EXAMPLES: dict[str, Callable[[Device, Any], tuple[Array, ...]]] = {}


class Maker:
    def __init__(self, device: Device, dtype: Any) -> None:
        self.device, self.xp, self.dtype = device, device.xp, dtype
        self.generator = np.random.default_rng(0)

    def reals(self, *shape: int) -> Array:
        return self.device.put(self.generator.normal(size=shape).astype(self.dtype))

    def grid(self, *shape: int, dtype: Any = None) -> Array:
        """Small whole numbers, whose arithmetic is exact whether fused or not."""
        return self.device.put(self.generator.integers(-3, 4, shape).astype(dtype or self.dtype))

    def indices(self, limit: int, *shape: int) -> Array:
        return self.device.put(self.generator.integers(limit, size=shape))

    def sparse(self, rows: int, columns: int, whole: bool = False) -> Csr:
        values = self.generator.normal(size=(rows, columns)) * 3
        values *= self.generator.random((rows, columns)) < np.linspace(0, 0.6, rows)[:, None]
        values = values.round() if whole else values
        return Csr(scipy.sparse.csr_array(values.astype(self.dtype)), self.device)


def example(function: Callable[[Maker], Any]) -> None:
    name = function.__name__.lstrip("_")
    EXAMPLES[name] = lambda device, dtype: tuple(function(Maker(device, dtype)))
