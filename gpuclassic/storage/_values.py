"""Python values as JSON and arrays. What JSON lacks is an object with one key, its tag."""

import math
import numbers
import reprlib
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gpuclassic._backend.devices import is_cuda_sparse, to_host
from gpuclassic._backend.sparse import Csr
from gpuclassic._estimator.categories import as_category
from gpuclassic.storage._archive import ARRAY_KINDS, MOST_COLUMNS, Arrays
from gpuclassic.storage._errors import ModelFileError, require

_TWISTER_WORDS = 624
_MOST_INT_BITS = 128


class Joined(NamedTuple):
    """Vectors of one dtype, to be stored end to end."""

    parts: list[np.ndarray]


def named(value: Any) -> str:
    """A function by its own name, and anything else by its class's."""
    owner = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(owner, '__module__', 'numpy')}.{owner.__qualname__}"


def is_rising(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all())


def _plain(array: Any) -> np.ndarray:
    array = to_host(array)
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


class Encoder:
    """``other`` encodes, or refuses, whatever is no plain value."""

    def __init__(self, other: Callable[[Any], Any]) -> None:
        self.arrays: Arrays = {}
        self._other = other

    def _entry(self, value: np.ndarray | list[np.ndarray]) -> str:
        self.arrays[name := f"{len(self.arrays)}.npy"] = value
        return name

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind in "OT" and array.ndim == 1:
            return {"objects" if array.dtype.kind == "O" else "strings": self(array.tolist())}
        if array.dtype == object:  # as from a frame of nullable columns
            array = np.array(array.tolist())
        require(array.dtype.kind in ARRAY_KINDS, f"an array of {array.dtype} cannot be stored")
        return {"array": self._entry(_plain(array))}

    def _sparse(self, matrix: Any) -> Any:
        matrix = scipy.sparse.csr_array(matrix.get() if is_cuda_sparse(matrix) else matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return {"csr": self([int(matrix.shape[1]), matrix.indptr, matrix.indices, matrix.data])}

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            return list(map(self, value))
        if kind is tuple:
            return {"tuple": self(list(value))}
        if isinstance(value, dict):
            return {"dict": [[self(key), self(own)] for key, own in value.items()]}
        if kind is Joined:
            parts = list(map(_plain, value.parts))
            return {"joined": [self._entry(parts), list(map(len, parts))]}
        if kind is np.random.RandomState:
            require(value.get_state(False)["bit_generator"] == "MT19937", "it is not MT19937")
            return {"random_state": self(list(value.get_state()[1:]))}
        if isinstance(value, np.bool_ | numbers.Real | str):  # such as NumPy's scalars, and enums
            return self(as_category(value))
        if kind is Csr or scipy.sparse.issparse(value) or is_cuda_sparse(value):
            return self._sparse(value.host if kind is Csr else value)
        if hasattr(value, "shape") and not callable(value):
            return self._array(to_host(value))
        return self._other(value)


def _is_vector(value: Any, *dtypes: type) -> bool:
    return type(value) is np.ndarray and value.ndim == 1 and value.dtype in dtypes


def _csr(columns: Any, starts: Any, indices: Any, values: Any) -> Any:
    """SciPy's own checks follow ``starts`` before they have checked it."""
    require(
        _is_vector(starts, np.int32, np.int64)
        and _is_vector(indices, np.int32, np.int64)
        and type(values) is np.ndarray
        and values.dtype.kind in "biuf"
        and values.shape == indices.shape,
        "a sparse matrix needs vectors of row starts, of columns and of as many values",
    )
    require(type(columns) is int and 0 < columns <= MOST_COLUMNS, "a sparse width is out of range")
    is_whole = len(starts) and starts[0] == 0 and starts[-1] == len(values)
    require(is_whole and (starts[1:] >= starts[:-1]).all(), "sparse row starts are out of order")
    is_inside = indices.min(initial=0) >= 0 and indices.max(initial=0) < columns
    require(is_inside, "a sparse column index is out of range")
    matrix = scipy.sparse.csr_array((values, indices, starts), (len(starts) - 1, columns))
    require(matrix.has_canonical_format, "the columns of a sparse row are out of order")
    return matrix


def _generator(words: Any, position: Any, has_normal: Any, normal: Any) -> np.random.RandomState:
    """NumPy follows any position, and a state of zeros never ends a rejection loop."""
    is_whole = _is_vector(words, np.uint32) and len(words) == _TWISTER_WORDS and words[1:].any()
    is_inside = type(position) is int and 0 <= position <= _TWISTER_WORDS
    require(is_whole and is_inside, "it is no state of a RandomState")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", words, position, has_normal, normal))
    return generator


class Decoder:
    """It takes each array out of ``arrays``, so that none is used twice."""

    def __init__(self, arrays: Arrays, others: Mapping[str, Callable[[Any], Any]]) -> None:
        self._arrays = arrays
        self._tags: dict[str, Callable[[Any], Any]] = {
            "float": float,
            "tuple": lambda items: tuple(self._list(items)),
            "dict": lambda pairs: dict(self._list(pair, 2) for pair in self._items(pairs)),
            "array": self._entry,
            "joined": lambda parts: self._split(*self._list(parts, 2)),
            "objects": lambda items: np.fromiter(self._list(items), object),
            "strings": lambda items: np.array(self._list(items), np.dtypes.StringDType()),
            "csr": lambda parts: _csr(*self._list(parts, 4)),
            "random_state": lambda parts: _generator(*self._list(parts, 4)),
            **others,
        }

    def _items(self, node: Any, count: int | None = None) -> list[Any]:
        if type(node) is not list or count not in (None, len(node)):
            raise ModelFileError(f"{reprlib.repr(node)} is no list of the right length")
        return node

    def _list(self, node: Any, count: int | None = None) -> list[Any]:
        return list(map(self, self._items(node, count)))

    def _entry(self, name: Any) -> Any:
        require(name in self._arrays, f"the entry {name!r} is missing, or is used twice")
        return self._arrays.pop(name)

    def _split(self, name: Any, lengths: Any) -> list[np.ndarray]:
        if isinstance(whole := self._entry(name), list):  # it has not been written yet
            return whole
        are_counts = all(type(own) is int and own >= 0 for own in self._items(lengths))
        require(are_counts and whole.shape == (sum(lengths),), f"lengths do not add up to {name!r}")
        return [whole[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]

    def __call__(self, node: Any) -> Any:
        if type(node) is list:
            return self._list(node)
        if type(node) is int and node.bit_length() > _MOST_INT_BITS:
            raise ModelFileError(f"an integer has over {_MOST_INT_BITS} bits")
        if type(node) is not dict:
            return node
        if len(node) != 1 or (tag := next(iter(node))) not in self._tags:
            raise ModelFileError(f"{reprlib.repr(list(node))} is no tag that may appear here")
        return self._tags[tag](node[tag])
