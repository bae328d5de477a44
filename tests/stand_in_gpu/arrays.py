"""Arrays that NumPy computes, with CuPy's refusals, layouts and host waits."""

import contextlib
import contextvars
from collections import Counter
from typing import NamedTuple

import numpy as np

from tests.stand_in_gpu.real_cupy import check_call

#: The size of these results depends on the data, or CuPy checks the data on the host.
_WAITING = {"argpartition", "bincount", "nonzero", "unique", "eigh", "qr", "solve"}
#: CuPy's other new arrays are in C order, where NumPy's would follow their operands.
_ORDERS = dict.fromkeys(["astype", "full_like", "nonzero", "ones_like", "zeros_like"], "K")
_ORDERS |= {"eigh": "F", "qr": "F", "solve": "F"}
_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
_IN_PLACE = {f"__i{name}__" for name in _BINARY.split()}

current_card = contextvars.ContextVar("current_card", default=0)
_counts = contextvars.ContextVar("counts", default=None)


class Counts(NamedTuple):
    """Events by name. A view is no call, since it asks nothing of the card."""

    calls: Counter
    launches: Counter
    uploads: Counter
    downloads: Counter
    waits: Counter

    def totals(self):
        return {kind: events.total() for kind, events in self._asdict().items()}


@contextlib.contextmanager
def counting():
    token = _counts.set(Counts(*(Counter() for _ in Counts._fields)))
    try:
        yield _counts.get()
    finally:
        _counts.reset(token)


def count(kind, name):
    if (counts := _counts.get()) is not None:
        getattr(counts, kind)[name] += 1


class Device:
    """One of two cards, which cannot read each other's memory. Like CuPy's, it has no hash."""

    CARDS = 2
    mem_info = (80 << 30, 80 << 30)

    def __init__(self, device=None):
        self.id = current_card.get() if device is None else getattr(device, "id", device)
        self._tokens = []

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __enter__(self):
        self._tokens.append(current_card.set(self.id))
        return self

    def __exit__(self, *_):
        current_card.reset(self._tokens.pop())


def require_current(operands):
    for operand in operands:
        if operand._card != current_card.get():
            raise ValueError(f"an array on card {operand._card} is used from another card")


def unwrapped(value, operands):
    """``value`` with NumPy arrays in place of device arrays, which are added to ``operands``."""
    if isinstance(value, ndarray):
        operands.append(value)
        return value._values
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, tuple | list):
        parts = [unwrapped(part, operands) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return value


def call(path, function, *args, **kwargs):
    """Apply a NumPy function as CuPy would apply its own, which is found at ``path``."""
    check_call(path, len(args), tuple(kwargs))
    name, operands = path.rpartition(".")[2], []
    args = unwrapped(args, operands)
    result = function(*args, **{key: unwrapped(value, operands) for key, value in kwargs.items()})
    if operands and name not in _IN_PLACE and _is_view(result, operands[0]._values):
        return ndarray(result, operands[0]._card)
    require_current(operands)
    count("calls", name)
    has_mask = name in ("__getitem__", "__setitem__") and any(map(_is_mask, args[1]))
    if name in _WAITING or has_mask:
        count("waits", "mask" if has_mask else name)
    return operands[0] if name in _IN_PLACE else _wrapped(result, _ORDERS.get(name, "C"))


def _is_view(result, source):
    return result is source or (type(result) is np.ndarray and np.may_share_memory(result, source))


def _is_mask(index):
    return isinstance(index, np.ndarray) and index.dtype == bool


def _wrapped(result, order):
    if isinstance(result, tuple):
        return tuple(_wrapped(part, order) for part in result)
    return None if result is None else ndarray(np.asarray(result, order=order), current_card.get())


def _as_key(key):
    """With an ellipsis, NumPy too gives a view of an element."""
    key = key if isinstance(key, tuple) else (key,)
    return key if any(part is ... for part in key) else (*key, ...)


class ndarray:
    __module__ = "cupy"
    __array_ufunc__ = None  # so that NumPy's operators give way to these, which refuse
    __hash__ = None

    def __init__(self, values, card):
        if values.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {values.dtype}")
        self._values, self._card = values, card

    @property
    def device(self):
        return Device(self._card)

    def get(self):
        count("downloads", "get")
        count("waits", "get")
        return self._values.copy()

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    __dlpack__ = __array__

    def __reduce__(self):
        raise TypeError("a pickle of a device array could not be loaded without a GPU")

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key):
        return call("ndarray.__getitem__", np.ndarray.__getitem__, self, _as_key(key))

    def __setitem__(self, key, value):
        call("ndarray.__setitem__", np.ndarray.__setitem__, self, _as_key(key), value)


def _attribute(name):
    check_call(f"ndarray.{name}")
    return property(lambda self: getattr(self._values, name))


def _view(name):
    return property(lambda self: call(f"ndarray.{name}", lambda a: getattr(a, name), self))


def _method(name):
    return lambda *args, **kwargs: call(
        f"ndarray.{name}", getattr(np.ndarray, name), *args, **kwargs
    )


def _conversion(name):
    def convert(self):
        count("waits", name)
        return getattr(self._values, name)()

    check_call(f"ndarray.{name}")
    return convert


for _make, _names in [
    (_attribute, "dtype flags itemsize nbytes ndim shape size"),
    (_view, "T mT"),
    (_conversion, "__bool__ __float__ __int__ item tolist"),
    (_method, "all any astype copy cumsum max min nonzero reshape sort sum take view"),
    (_method, "__abs__ __invert__ __neg__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__"),
    (_method, "__matmul__ __rmatmul__"),
    *((_method, f"__{name}__ __r{name}__ __i{name}__") for name in _BINARY.split()),
]:
    for _name in _names.split():
        setattr(ndarray, _name, _make(_name))
