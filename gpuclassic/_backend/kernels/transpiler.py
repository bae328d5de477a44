"""Python to CUDA C++ to a loaded kernel. Every use of CuPy's private names is in this file."""

import hashlib
import linecache
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from cupy._core import core
from cupyx.jit import _compile, _cuda_types, _interface, _internal_types

from gpuclassic._backend.kernels.source import Source


class Parameter(NamedTuple):
    """The type of a kernel argument. A scalar has no dimensions."""

    dtype: np.dtype[Any]
    ndim: int


class Program(NamedTuple):
    """One kernel at one signature, as CUDA C++."""

    name: str
    code: str
    options: tuple[str, ...]


class Expression(_internal_types.BuiltinFunc):
    """An intrinsic that is one C++ expression.

    ``template`` is a format string, or a dict of them by the dtype of operand ``typed_by``. The
    result has that operand's dtype unless ``returns`` is given.
    """

    def __init__(
        self, template: str | Mapping[str, str], returns: Any = None, typed_by: int = 0
    ) -> None:
        self.template = template
        self.returns = returns
        self.typed_by = typed_by

    def call(self, env: Any, *operands: Any) -> Any:
        data = [_internal_types.Data.init(operand, env) for operand in operands]
        template = self.template
        if not isinstance(template, str):
            template = template[data[self.typed_by].ctype.dtype.name]
        result = _cuda_types.Scalar(self.returns or data[self.typed_by].ctype.dtype)
        return _internal_types.Data(f"({template.format(*(d.code for d in data))})", result)


class Like(_internal_types.BuiltinFunc):
    """A cast to the dtype of another value, made at compile time for a constant."""

    def call(self, env: Any, value: Any, model: Any) -> Any:
        ctype = _cuda_types.Scalar(_internal_types.Data.init(model, env).ctype.dtype)
        return _internal_types.Data.init(_compile._astype_scalar(value, ctype, "unsafe", env), env)


def _function(source: Source, intrinsics: Mapping[str, Any]) -> Callable[..., Any]:
    scope = source.globals_for(intrinsics, lambda helper: device_function(helper, intrinsics))
    # cupyx.jit reads a function's text through inspect, which looks in linecache.
    filename = f"<kernel {hashlib.sha256(source.text.encode()).hexdigest()[:16]}>"
    linecache.cache[filename] = (len(source.text), None, source.text.splitlines(True), filename)
    exec(compile(source.text, filename, "exec"), scope)
    return scope[source.function.__name__]


def device_function(source: Source, intrinsics: Mapping[str, Any]) -> Any:
    return _interface._JitRawKernel(_function(source, intrinsics), "numpy", True)


def transpile(
    source: Source, intrinsics: Mapping[str, Any], signature: Sequence[Parameter]
) -> Program:
    """Generate code for C-contiguous arrays with 64-bit indices. This needs no driver."""
    kinds = [
        _cuda_types.CArray(dtype, ndim, is_c_contiguous=True, index_32_bits=False)
        if ndim
        else _cuda_types.Scalar(dtype)
        for dtype, ndim in signature
    ]
    function = _function(source, intrinsics)
    attributes = ['extern "C"', "__global__"]
    result = _compile.transpile(function, attributes, "numpy", kinds, _cuda_types.void)
    return Program(result.func_name, result.code, result.options)


def load(program: Program) -> Callable[[int, int, Sequence[Any]], None]:
    """Compile for the current card, through CuPy's disk cache. Launches use the current stream."""
    module = core.compile_with_cache(source=program.code, options=program.options)
    function = module.get_function(program.name)
    return lambda grid, block, arguments: function((grid, 1, 1), (block, 1, 1), tuple(arguments))
