"""The CUDA target: check the arguments, compile for their types, size the grid and launch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuclassic._backend.kernels import cuda_intrinsics, transpiler
from gpuclassic._backend.kernels.launch import KernelCompileError, Launch, Variant
from gpuclassic._backend.kernels.transpiler import Parameter, Program

# Bodies stride over their items, so a grid need only be large enough to fill any card.
MOST_TEAMS = 1 << 16

_SCALARS: dict[type, Any] = {bool: np.bool_, int: np.int64, float: np.float64}


class CudaTarget:
    """The kernels of one card, whose arrays are of type ``array_type``."""

    def __init__(self, array_type: type) -> None:
        self.array_type = array_type

    def load(self, program: Program) -> Callable[[int, int, Sequence[Any]], None]:
        """Compile a program into a function of grid size, block size and arguments."""
        return transpiler.load(program)

    def _checked(self, argument: Any) -> Any:
        if isinstance(argument, self.array_type):
            if argument.ndim == 0 or not argument.flags.c_contiguous:  # type: ignore[attr-defined]
                raise ValueError("a kernel's arrays must be C-contiguous, with a dimension or more")
            return argument
        if isinstance(argument, np.generic):
            return argument
        if type(argument) in _SCALARS:
            return _SCALARS[type(argument)](argument)
        raise TypeError(f"a CUDA kernel cannot take a {type(argument).__name__}")

    def build(self, variant: Variant) -> Launch:
        loaded: dict[tuple[Parameter, ...], Callable[[int, int, Sequence[Any]], None]] = {}

        def launch(items: int, cost: float, arguments: Sequence[Any]) -> None:
            arguments = [self._checked(argument) for argument in (0, items, *arguments)]
            signature = tuple(Parameter(argument.dtype, argument.ndim) for argument in arguments)
            if signature not in loaded:
                try:
                    table = cuda_intrinsics.intrinsics()
                    program = transpiler.transpile(variant.source, table, signature)
                    loaded[signature] = self.load(program)
                except Exception as error:
                    raise KernelCompileError(f"{variant.name} did not compile: {error}") from error
            grid = min(-(-items // variant.items_per_team), MOST_TEAMS)
            loaded[signature](grid, variant.lanes, arguments)

        return launch
