"""The names that a kernel body may use, and what they mean.

A body is written for a *team* of *lanes* that share one work item: a thread block on CUDA, a
single lane on the CPU. A *pack* is ``PACK`` values that advance together: one in each lane of a
warp on CUDA, a few SIMD registers on the CPU. Operators and the arithmetic below take scalars and
packs alike, though packs of integers can only be compared or widened. The arithmetic takes whole
arrays too, so one formula serves a kernel and its portable form.

Each target supplies its own version of every name marked ``@intrinsic``.
"""

import functools
import linecache
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from gpuclassic._backend.devices import namespace

Array: TypeAlias = Any
Value: TypeAlias = Any  # a scalar, a pack or, in a portable form, an array
Formula: TypeAlias = Callable[..., Any]
_Function = TypeVar("_Function", bound=Formula)

PACK = 32

INTRINSICS: set[Formula] = set()
FORMULAS: set[Formula] = set()


@functools.cache
def text_of(filename: str) -> list[str]:
    """A file's lines as they were at its import. An upgrade may replace it before a launch."""
    return linecache.getlines(filename)


def formula(function: _Function) -> _Function:
    """Mark a helper that is compiled along with each kernel that calls it.

    Keyword-only parameters are compile-time constants, handed down from the kernel by name.
    """
    text_of(function.__code__.co_filename)
    FORMULAS.add(function)
    return function


def intrinsic(function: _Function) -> _Function:
    INTRINSICS.add(function)
    return function


def _only_in_kernels() -> Any:
    raise RuntimeError("this name has a meaning only inside a compiled kernel")


# Loops. These stand only as the iterable of a `for`.


def team_items() -> Iterable[int]:
    """The work items of this team; all its lanes see each one."""
    return _only_in_kernels()


def lane_items() -> Iterable[int]:
    """The work items of this lane, for bodies whose lanes do not cooperate."""
    return _only_in_kernels()


def across(start: int, stop: int) -> Iterable[int]:
    """This lane's share of ``range(start, stop)``."""
    return _only_in_kernels()


# The team. Every lane must reach a barrier, a team reduction or a pack operation together.


@intrinsic
def team() -> int:
    return _only_in_kernels()


@intrinsic
def teams() -> int:
    return _only_in_kernels()


@intrinsic
def lane() -> int:
    return _only_in_kernels()


@intrinsic
def lanes() -> int:
    return _only_in_kernels()


@intrinsic
def barrier() -> None:
    """Wait for the team, and see what it wrote."""
    _only_in_kernels()


@intrinsic
def shared(dtype: Any, size: int) -> Array:
    """Uninitialised scratch that the team shares. Both arguments are constants."""
    return _only_in_kernels()


@intrinsic
def team_sum(count: int) -> int:
    return _only_in_kernels()


@intrinsic
def team_scan(count: int) -> tuple[int, int]:
    """The sum of ``count`` over the lanes before this one, and over all lanes."""
    return _only_in_kernels()


@intrinsic
def team_argmin(value: float, index: int) -> tuple[float, int]:
    """The team's smallest value, and the lowest index that came with it."""
    return _only_in_kernels()


@intrinsic
def atomic_add(totals: Array, index: int, amount: int) -> None:
    """Add to a cell of a 1-D int64 array that no other launch is writing.

    On the CPU a kernel that uses this runs on one thread, where a plain add is atomic and far
    quicker. Threads come from row blocks, each with totals of its own.
    """
    _only_in_kernels()


@intrinsic
def prefetch(array: Array, place: int) -> None:
    """Start to load the cache line at a flat position. It does nothing on CUDA, or out of range."""
    _only_in_kernels()


# Packs. A kernel that uses them has teams of exactly PACK lanes on CUDA.


@intrinsic
def load(matrix: Array, row: int, column: int) -> Value:
    """``matrix[row, column:column + PACK]``, all of which must exist."""
    return _only_in_kernels()


@intrinsic
def load_rest(matrix: Array, row: int, column: int) -> Value:
    """``matrix[row, column:]``, which is shorter than a pack, followed by zeros."""
    return _only_in_kernels()


@intrinsic
def gather(matrix: Array, row: int, columns: Value) -> Value:
    """``matrix[row, columns]``, for a pack of int32 columns."""
    return _only_in_kernels()


@intrinsic
def store(matrix: Array, row: int, column: int, pack: Value) -> None:
    _only_in_kernels()


@intrinsic
def spread(value: Value) -> Value:
    """A pack of copies of a scalar."""
    return _only_in_kernels()


@intrinsic
def pick(pack: Value, position: int) -> Value:
    """One value of a pack. All lanes ask for the same position."""
    return _only_in_kernels()


@intrinsic
def ballot(condition: Value) -> int:
    """A pack of truth values as the low bits of an integer."""
    return _only_in_kernels()


@intrinsic
def pack_sum(pack: Value) -> Value:
    """The sum in a fixed order: the upper half is added to the lower until one value is left."""
    return _only_in_kernels()


@intrinsic
def pack_max(pack: Value) -> Value:
    return _only_in_kernels()


@intrinsic
def lowest_bit(bits: int) -> int:
    """The position of the lowest set bit."""
    return _only_in_kernels()


@intrinsic
def count_bits(bits: int) -> int:
    return _only_in_kernels()


# Arithmetic. Operands share one dtype, and none is NaN.


@intrinsic
def like(value: Value, model: Value) -> Value:
    """``value`` in the dtype of ``model``. A bare constant would widen float32 to float64."""
    return value


@intrinsic
def widen(value: Value) -> Value:
    """``value`` as float64."""
    xp = namespace(value)
    return xp.astype(value, xp.float64, copy=False)


@intrinsic
def multiply(a: Value, b: Value) -> Value:
    """A product that is rounded by itself. CUDA may fuse ``a * b`` with the sum that follows."""
    return a * b


@intrinsic
def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """``a * b + c``, fused where that is quicker, so never part of a canonical score."""
    return a * b + c


@intrinsic
def twin_multiply_add(a: Value, b: Value, c: Value) -> Value:
    """``c`` plus the dot product of the two int16 halves of ``a`` with those of ``b``.

    All are int32, and ``c`` is a pack. A CPU does twice as many of these as of float32 products.
    """
    return c + (a >> 16) * (b >> 16) + (a << 16 >> 16) * (b << 16 >> 16)


@intrinsic
def absolute(value: Value) -> Value:
    return abs(value)


@intrinsic
def sqrt(value: Value) -> Value:
    return namespace(value).sqrt(value)


@intrinsic
def exp2(power: Value) -> Value:
    """``2 ** power``, whose last bits differ by device, so never part of a canonical score.

    A subnormal result may be zero, and one within √2 of overflow may be infinite.
    """
    return namespace(power).exp(power * math.log(2))


@intrinsic
def log2(value: Value) -> Value:
    """The base-2 logarithm of a positive, normal value. Its last bits differ by device."""
    return namespace(value).log2(value)


@intrinsic
def rint(value: Value) -> Value:
    """The nearest whole number, and the even one of two."""
    return namespace(value).round(value)


@intrinsic
def as_integer(value: Value) -> Value:
    """A whole float64 scalar below 2⁵¹ in size, as int64. Unlike ``int``, it keeps a loop SIMD."""
    xp = namespace(value)
    return xp.astype(value, xp.int64)


@intrinsic
def truncate(value: Value) -> Value:
    """The whole part of a float64 scalar below 2⁶³ in size, as int64."""
    xp = namespace(value)
    return xp.astype(value, xp.int64)


@intrinsic
def exponent(power: Value) -> Value:
    """The base-2 logarithm of a float64 scalar that is a normal power of two."""
    xp = namespace(power)
    return xp.round(xp.log2(power))


@intrinsic
def where(condition: Value, a: Value, b: Value) -> Value:
    return namespace(condition).where(condition, a, b)


@formula
def minimum(a: Value, b: Value) -> Value:
    return where(a < b, a, b)


@formula
def maximum(a: Value, b: Value) -> Value:
    return where(a > b, a, b)
