"""The CUDA target: check the arguments, compile for their types, size the grid and launch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from gpuclassic._backend import clock
from gpuclassic._backend.kernels.launch import KernelCompileError, Launch, Variant

if TYPE_CHECKING:
    from gpuclassic._backend.kernels.transpiler import Program

Signature: TypeAlias = tuple[tuple[np.dtype[Any], int], ...]
Loaded: TypeAlias = Callable[[int, int, Sequence[Any]], None]

# Bodies stride over their items, so a grid need only be large enough to fill any card.
MOST_TEAMS = 1 << 16

_SCALARS: dict[type, Any] = {bool: np.bool_, int: np.int64, float: np.float64}


class CudaTarget:
    """The kernels of one card, whose arrays are of type ``array_type``.

    The transpiler is imported only while compiling. It uses CuPy's private names, so a release
    that moves one must cost speed, like any other failure to compile, and not the result.
    """

    def __init__(self, array_type: type[Any]) -> None:
        self.array_type = array_type

    def program(self, variant: Variant, signature: Signature) -> "Program":
        from gpuclassic._backend.kernels import cuda_intrinsics, transpiler

        intrinsics = cuda_intrinsics.intrinsics(variant.lanes)
        return transpiler.transpile(variant.source, intrinsics, signature, variant.lanes)

    def load(self, program: "Program") -> Loaded:
        """Compile a program into a function of grid size, block size and arguments."""
        from gpuclassic._backend.kernels import transpiler

        return transpiler.load(program)

    def _checked(self, argument: Any) -> Any:
        if isinstance(argument, self.array_type):
            if argument.ndim == 0 or not argument.flags.c_contiguous:
                raise ValueError("a kernel's arrays must be C-contiguous, with a dimension or more")
            return argument
        if isinstance(argument, np.generic):
            return argument
        if type(argument) in _SCALARS:
            return _SCALARS[type(argument)](argument)
        kind = type(argument)
        raise TypeError(f"a CUDA kernel cannot take a {kind.__module__}.{kind.__name__}")

    def build(self, variant: Variant) -> Launch:
        loaded: dict[Signature, Loaded] = {}

        def launch(items: int, cost: float, arguments: Sequence[Any]) -> None:
            arguments = [self._checked(argument) for argument in (0, items, *arguments)]
            signature = tuple((argument.dtype, argument.ndim) for argument in arguments)
            if signature not in loaded:
                try:
                    with clock.paused():
                        loaded[signature] = self.load(self.program(variant, signature))
                except Exception as error:
                    raise KernelCompileError(f"{variant.name} did not compile: {error}") from error
            grid = min(-(-items // variant.items_per_team), MOST_TEAMS)
            loaded[signature](grid, variant.lanes, arguments)

        return launch
