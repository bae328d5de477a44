"""Python to CUDA C++ to a loaded kernel. Every use of CuPy's private names is in this file."""

import ast
import hashlib
import linecache
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from cupy._core import core
from cupyx.jit import _compile, _cuda_types, _interface, _internal_types

from gpuclassic._backend.kernels.source import Source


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


class _Array(_cuda_types.CArray):
    """An array whose sizes are ``long long``, like every other int64.

    CuPy's are ``ptrdiff_t``, and CUDA has no ``min`` or ``max`` for one of each.
    """

    def shape(self, instance: Any) -> Any:
        sizes = ", ".join(f"(long long){instance.code}.shape()[{i}]" for i in range(self._ndim))
        maker = "make_pair" if self._ndim == 2 else "make_tuple"  # as cupyx.jit declares them
        kind = _cuda_types.Tuple([_cuda_types.Scalar(np.int64)] * self._ndim)
        return _internal_types.Data(f"STD::{maker}({sizes})", kind)


def _safely_named(text: str) -> str:
    """Respell a function's own variables, so that none is a keyword, macro or function of C++."""
    tree = ast.parse(text)
    parameters = [node for node in ast.walk(tree) if isinstance(node, ast.arg)]
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = {p.arg for p in parameters} | {n.id for n in names if isinstance(n.ctx, ast.Store)}

    def respelt(name: str) -> str:
        # cupyx.jit also finds an operator's second operand by searching its C++ for "in1".
        return name.replace("in1", "in_1") + "_" if name in own else name

    for parameter in parameters:
        parameter.arg = respelt(parameter.arg)
    for node in names:
        node.id = respelt(node.id)
    return ast.unparse(tree) + "\n"


def _function(source: Source, intrinsics: Mapping[str, Any]) -> Callable[..., Any]:
    scope = source.globals_for(intrinsics, lambda helper: device_function(helper, intrinsics))
    text = _safely_named(source.text)
    # cupyx.jit reads a function's text through inspect, which looks in linecache.
    filename = f"<kernel {hashlib.sha256(text.encode()).hexdigest()[:16]}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(True), filename)
    exec(compile(text, filename, "exec"), scope)
    return scope[source.function.__name__]


def device_function(source: Source, intrinsics: Mapping[str, Any]) -> Any:
    return _interface._JitRawKernel(_function(source, intrinsics), "numpy", True)


def transpile(
    source: Source,
    intrinsics: Mapping[str, Any],
    signature: Sequence[tuple[np.dtype[Any], int]],
    lanes: int,
) -> Program:
    """Generate code for C-contiguous arrays with 64-bit indices. This needs no driver.

    ``signature`` holds each argument's dtype and dimensions, of which a scalar has none.
    """
    kinds = [
        _Array(dtype, ndim, is_c_contiguous=True, index_32_bits=False)
        if ndim
        else _cuda_types.Scalar(dtype)
        for dtype, ndim in signature
    ]
    function = _function(source, intrinsics)
    # Without the bound, a large team can compile and then have too few registers to launch.
    attributes = ['extern "C"', "__global__", f"__launch_bounds__({lanes})"]
    result = _compile.transpile(function, attributes, "numpy", kinds, _cuda_types.void)
    return Program(result.func_name, result.code, result.options)


def load(program: Program) -> Callable[[int, int, Sequence[Any]], None]:
    """Compile for the current card, through CuPy's disk cache. Launches use the current stream."""
    module = core.compile_with_cache(source=program.code, options=program.options)
    function = module.get_function(program.name)
    return lambda grid, block, arguments: function((grid, 1, 1), (block, 1, 1), tuple(arguments))
