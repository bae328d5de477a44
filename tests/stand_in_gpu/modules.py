"""Modules that take the place of ``cupy`` and ``cupyx``.

They hold only names whose CuPy source has been compared with NumPy's behaviour. Before adding one,
read its source for the result's dtype and order and for host waits, and tell ``arrays`` of these.
"""

import contextlib
import contextvars
import functools
import operator
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.sparse

from tests.stand_in_gpu.arrays import Device, call, count, current_card, ndarray
from tests.stand_in_gpu.real_cupy import check_call

_ON_THE_HOST = """
    bool_ int8 int16 int32 int64 intp uint8 uint16 uint32 uint64 float16 float32 float64 complex64
    complex128 integer floating complexfloating dtype inf nan finfo iinfo isdtype issubdtype
    result_type
"""
_ON_THE_CARD = """
    abs add all any arange argmax argmin argpartition argsort bincount broadcast_arrays ceil
    concatenate conj count_nonzero cumsum diagonal empty empty_like exp eye flip full full_like
    isfinite isinf isnan log log2 max maximum mean min minimum moveaxis nonzero ones ones_like pad
    reshape round searchsorted sign sort sqrt stack sum take take_along_axis tanh tile trace unique
    where zeros zeros_like
"""
# array-api-compat looks these up as it is imported.
_NEVER_CALLED = """
    arccos arccosh arcsin arcsinh arctan arctan2 arctanh invert left_shift power right_shift
"""

_checks_solvers = contextvars.ContextVar("checks_solvers", default=False)


def _empty(shape, dtype=float):
    """Memory from a pool holds old values, where fresh pages would hold zeros."""
    values = np.empty(shape, dtype)
    values.reshape(-1).view(np.uint8)[:] = 0x7F
    return values


def _function(path):
    dirty = {"empty": _empty, "empty_like": lambda a, dtype=None: _empty(a.shape, dtype or a.dtype)}
    function = dirty.get(path) or operator.attrgetter(path)(np)
    return functools.wraps(function)(lambda *a, **keywords: call(path, function, *a, **keywords))


def _solver(path):
    def solve(*args, **kwargs):
        if not _checks_solvers.get():
            raise RuntimeError(f"a failure of cupy.{path} would be ignored outside cupyx.errstate")
        return _function(path)(*args, **kwargs)

    return solve


@contextlib.contextmanager
def _errstate(*, linalg):
    token = _checks_solvers.set(linalg == "raise")
    try:
        yield
    finally:
        _checks_solvers.reset(token)


def _asarray(a, dtype=None, order=None):
    if not isinstance(a, ndarray):
        count("uploads", "asarray")
        return ndarray(np.array(a, dtype, order=order or "K"), current_card.get())
    values = np.asarray(a._values, dtype, order)
    if values is a._values and a._card == current_card.get():
        return a
    count("calls", "asarray")
    return ndarray(values.copy("K"), current_card.get())


class csr_matrix:
    __module__ = "cupyx.scipy.sparse._csr"

    def __init__(self, host):
        self.shape = host.shape
        self.data, self.indices, self.indptr = map(_asarray, (host.data, host.indices, host.indptr))

    def get(self):
        parts = (self.data.get(), self.indices.get(), self.indptr.get())
        return scipy.sparse.csr_matrix(parts, self.shape)


def _cuda():
    card = {"name": b"Stand-in", "totalGlobalMem": Device.mem_info[1], "major": 9, "minor": 0}
    runtime = {
        "getDevice": current_card.get,
        "getDeviceCount": lambda: Device.CARDS,
        "getDeviceProperties": lambda index: card,
        "driverGetVersion": lambda: 13000,
    }
    for path in (*(f"cuda.runtime.{name}" for name in runtime), "cuda.Device.mem_info"):
        check_call(path)
    return {"Device": Device, "runtime": SimpleNamespace(**runtime)}


def build():
    """The modules, by name."""
    pool = SimpleNamespace(free_bytes=lambda: 0, used_bytes=lambda: 0, get_limit=lambda: 0)
    cupy = {name: getattr(np, name) for name in _ON_THE_HOST.split()}
    cupy |= {name: _function(name) for name in _ON_THE_CARD.split()}
    cupy |= dict.fromkeys(_NEVER_CALLED.split())
    cupy |= {"ndarray": ndarray, "asarray": _asarray, "get_default_memory_pool": lambda: pool}
    for path in (*cupy, *(f"cuda.MemoryPool.{name}" for name in vars(pool))):
        check_call(path)
    contents = {
        "cupy": cupy,
        "cupy.cuda": _cuda(),
        "cupy.cuda.device": {"Device": Device},
        "cupy.fft": {},
        "cupy.linalg": {name: _solver(f"linalg.{name}") for name in ("eigh", "qr", "solve")}
        | {"lstsq": None},
        "cupyx": {"errstate": _errstate},
        "cupyx.scipy": {},
        "cupyx.scipy.sparse": {"csr_matrix": csr_matrix},
    }
    modules = {}
    for name, members in contents.items():
        module = modules[name] = ModuleType(name)
        vars(module).update(members, __spec__=ModuleSpec(name, None), __path__=[])
        if "." in name:
            parent, _, child = name.rpartition(".")
            setattr(modules[parent], child, module)
    return modules
