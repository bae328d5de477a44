"""The CPU target: Numba compiles a body, and the thread pool shares out its work items."""

import ast
import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from numba.core import event

from gpuclassic._backend import clock, threads
from gpuclassic._backend.kernels import cpu_intrinsics, language
from gpuclassic._backend.kernels.cpu_cache import keep_on_disk
from gpuclassic._backend.kernels.launch import Launch, Variant
from gpuclassic._backend.kernels.source import Source

# Kernels allocate nothing, so Numba's reference counting (_nrt) would be pure overhead.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _PausesClock(event.Listener):
    """Numba compiles within a kernel's first call, and holds its lock while it does."""

    def on_start(self, _: Any) -> None:
        clock.add_pauses(1)

    def on_end(self, _: Any) -> None:
        clock.add_pauses(-1)


event.register("numba:compiler_lock", _PausesClock())


class _UnsignedIndices(ast.NodeTransformer):
    """Negative indices do not wrap on CUDA. Here too, then: the test for one stops SIMD loops."""

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.slice, ast.Constant):
            indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            unsigned = ", ".join(f"_unsigned({ast.unparse(index)})" for index in indices)
            node.slice = ast.parse(unsigned, mode="eval").body
        return node


@functools.cache
def _compiler_digest() -> bytes:
    text = "".join(language.text_of(cpu_intrinsics.__file__) + language.text_of(__file__))
    return hashlib.sha256(text.encode()).digest()


def _digest(source: Source) -> str:
    return hashlib.sha256(_compiler_digest() + source.fingerprint().encode()).hexdigest()[:16]


def _function(source: Source) -> Callable[..., Any]:
    scope = source.globals_for(vars(cpu_intrinsics), _helper) | {"_unsigned": np.uint64}
    tree = _UnsignedIndices().visit(ast.parse(source.text))
    exec(compile(tree, inspect.getfile(source.function), "exec"), scope)
    function = scope[source.function.__name__]
    # Numba files its disk cache under this name, and would not notice a change to a formula.
    function.__qualname__ += f"_{_digest(source)}"
    return function


_helpers: dict[str, Any] = {}


def _helper(source: Source) -> Any:
    key = _digest(source)
    if key not in _helpers:
        compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
        _helpers[key] = compiler(_function(source))
    return _helpers[key]


class CpuTarget:
    def build(self, variant: Variant) -> Launch:
        compiled = numba.njit(nogil=True, **_OPTIONS)(_function(variant.source))
        keep_on_disk(compiled)
        divisible = not variant.source.uses(language.atomic_add)

        def launch(items: int, cost: float, arguments: Sequence[Any]) -> None:
            shares = threads.shares(items, cost) if divisible else [slice(0, items)]
            threads.run(lambda share: compiled(share.start, share.stop, *arguments), shares)

        return launch
