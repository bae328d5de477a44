"""The kinds of value that a field may hold. Each checks a value, and describes itself.

Sizes have names. The first field to use a name sets it, and every later one must agree.
"""

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gpuclassic._backend.devices import to_host
from gpuclassic._estimator.categories import CATEGORY_TYPES, in_order
from gpuclassic._estimator.inputs import extremes
from gpuclassic.storage._errors import ModelFileError, require
from gpuclassic.storage._values import Joined, is_rising

#: Data has squares that its dtype can sum. Centring a row may double what ``fit`` accepts.
_LARGEST_DATA = {np.dtype(np.float32): 1e16, np.dtype(np.float64): 1e101}
_MAY_BE_ZERO = {"components", "splits", "listed", "gappy", "cells", "support", "numeric"}


class Sizes(dict[str, int]):
    """The sizes of one model. Each item of a list has further sizes of its own."""

    def __init__(self, *known: Any) -> None:
        super().__init__(*known)
        self._items: dict[tuple[str, int], Sizes] = {}

    def agree(self, name: str, size: int) -> None:
        if size == 0 and name not in _MAY_BE_ZERO:
            raise ModelFileError(f"it has no {name}")
        if self.setdefault(name, size) != size:
            raise ModelFileError(f"it has {size} {name}, but other fields have {self[name]}")

    def of_item(self, name: str, index: int) -> "Sizes":
        if (name, index) not in self._items:
            self._items[name, index] = Sizes(self)
        return self._items[name, index]


class Kind:
    def stored(self, value: Any) -> Any:
        """A model's value in the form that is written."""
        return value

    def checked(self, value: Any, sizes: Sizes) -> Any:
        """A value that was read, in the form that the model holds."""
        raise NotImplementedError

    def expect(self, holds: object, value: Any) -> None:
        if not holds:
            shape = getattr(value, "shape", None)
            found = reprlib.repr(value) if shape is None else f"{value.dtype} of shape {shape}"
            raise ModelFileError(f"expected {self}, but found {found}")


def _shown(number: float) -> str:
    return f"{int(number):,}" if abs(number) < 2**64 and number % 1 == 0 else f"{number:g}"


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    below: str | None = None  # a size
    infinite: bool = False
    nan: bool = False

    def check(self, lowest: float, highest: float, sizes: Sizes) -> None:
        if lowest != lowest:
            return require(self.nan, "it holds NaN")
        require(self.infinite or -math.inf < lowest <= highest < math.inf, "it holds infinity")
        high = self.high if self.below is None else sizes[self.below] - 1
        if lowest < self.low or highest > high:
            found = lowest if lowest < self.low else highest
            raise ModelFileError(
                f"{_shown(found)} is out of the range from {_shown(self.low)} to {_shown(high)}"
            )

    def __str__(self) -> str:
        words = [f"≥ {_shown(self.low)}"] * (self.low > -math.inf)
        words += [f"≤ {_shown(self.high)}"] * (self.high < math.inf)
        words += [f"< {self.below}"] * bool(self.below)
        words += ["may be infinite"] * self.infinite + ["may be NaN"] * self.nan
        return "".join(f", {word}" for word in words)


FINITE, NOT_NEGATIVE, SHARE = Range(), Range(0), Range(0, 1)
ANY_FLOAT = Range(infinite=True, nan=True)


def index_of(size: str) -> Range:
    return Range(0, below=size)


@dataclass(frozen=True)
class Scalar(Kind):
    type: type
    range: Range = FINITE
    size: str | None = None  # that it states

    def stored(self, value: Any) -> Any:
        return self.type(value)

    def checked(self, value: Any, sizes: Sizes) -> Any:
        self.expect(type(value) is self.type, value)
        self.range.check(value, value, sizes)
        if self.size:
            sizes.agree(self.size, value)
        return value

    def __str__(self) -> str:
        return f"{self.type.__name__}{f' = {self.size}' if self.size else ''}{self.range}"


@dataclass(frozen=True)
class Text(Kind):
    options: tuple[str, ...] = ()

    def checked(self, value: Any, sizes: Sizes) -> Any:
        is_text = type(value) is str and value.isprintable()
        self.expect(is_text and (not self.options or value in self.options), value)
        return value

    def __str__(self) -> str:
        return f"one of {', '.join(self.options)}" if self.options else "text"


@dataclass(frozen=True)
class Array(Kind):
    """``dtype`` may be "float", for either width, or "data", which is also of limited magnitude.

    ``shape`` is the names of its sizes. The last may end in "?", if it may be absent.
    """

    dtype: str
    shape: str
    range: Range = FINITE
    layouts: tuple[str, ...] = ("dense",)

    @property
    def _dtypes(self) -> tuple[str, ...]:
        return ("float32", "float64") if self.dtype in ("float", "data") else (self.dtype,)

    def stored(self, value: Any) -> Any:
        if len(self._dtypes) > 1 or "sparse" in self.layouts:
            return value
        return to_host(value).astype(self.dtype, casting="same_kind", copy=False)

    def checked(self, value: Any, sizes: Sizes) -> Any:
        layout = {np.ndarray: "dense", scipy.sparse.csr_array: "sparse"}.get(type(value))
        self.expect(layout in self.layouts and value.dtype in self._dtypes, value)
        names = self.shape.removesuffix("?").split()
        self.expect(len(names) - self.shape.endswith("?") <= value.ndim <= len(names), value)
        for name, size in zip(names, value.shape, strict=False):
            sizes.agree(name, size)
        cells = value.data if layout == "sparse" else value.reshape(-1)
        if cells.size and self.dtype != "bool" and self.range != ANY_FLOAT:
            ends = (np.fmin.reduce(cells), np.fmax.reduce(cells)) if self.range.nan else None
            lowest, highest = ends or extremes(cells)
            self.range.check(lowest, highest, sizes)
            if self.dtype == "data":
                largest = _LARGEST_DATA[value.dtype]
                Range(-largest, largest).check(lowest, highest, sizes)
        return value

    def __str__(self) -> str:
        layouts = "" if self.layouts == ("dense",) else f", {' or '.join(self.layouts)}"
        return f"{self.dtype} ({', '.join(self.shape.split())}){layouts}{self.range}"


def _is_text(array: np.ndarray) -> bool:
    return all(type(item) is str for item in array.tolist())


class Labels(Kind):
    def checked(self, value: Any, sizes: Sizes) -> Any:
        self.expect(type(value) is np.ndarray and value.ndim == 1, value)
        sizes.agree("classes", len(value))
        self.expect(value.dtype != object or _is_text(value), value)
        require(value.dtype.kind != "f" or np.isfinite(value).all(), "a label is not finite")
        require(is_rising(value), "the labels are not sorted and distinct")
        return value

    def __str__(self) -> str:
        return "labels (classes)"


class Names(Kind):
    def checked(self, value: Any, sizes: Sizes) -> Any:
        self.expect(type(value) is np.ndarray and value.dtype == object and _is_text(value), value)
        sizes.agree("features", len(value))
        return value

    def __str__(self) -> str:
        return "objects (features), all text"


class Categories(Kind):
    def stored(self, value: Any) -> Any:
        return [None if own is None else list(own) for own in value]

    def checked(self, value: Any, sizes: Sizes) -> Any:
        self.expect(type(value) is list, value)
        sizes.agree("features", len(value))
        for own in value:
            if own is not None:
                is_list = type(own) is list and set(map(type, own)) <= CATEGORY_TYPES
                self.expect(is_list and all(item == item for item in own), own)
                require(in_order(set(own)) == tuple(own), "they are not sorted and distinct")
        return tuple(None if own is None else tuple(own) for own in value)

    def __str__(self) -> str:
        return "categories (features)"


@dataclass(frozen=True)
class Each(Kind):
    """A list with an item for each of ``size``. Vectors are stored end to end."""

    size: str
    item: Kind

    def stored(self, value: Any) -> Any:
        items = list(map(self.item.stored, value))
        return Joined(items) if items and isinstance(self.item, Array) else items

    def checked(self, value: Any, sizes: Sizes) -> Any:
        self.expect(type(value) is list, value)
        sizes.agree(self.size, len(value))
        return [
            self.item.checked(item, sizes.of_item(self.size, index))
            for index, item in enumerate(value)
        ]

    def __str__(self) -> str:
        return f"for each of the {self.size}: {self.item}"


@dataclass(frozen=True)
class Custom(Kind):
    description: str
    holds: Callable[[Any], object]
    wrapped: Callable[[Any], Any] = lambda value: value

    def stored(self, value: Any) -> Any:
        return self.wrapped(value)

    def checked(self, value: Any, sizes: Sizes) -> Any:
        self.expect(self.holds(value), value)
        return value

    def __str__(self) -> str:
        return self.description
