"""The kernel language on CUDA: a team is a thread block, and a pack is one value in each lane."""

import functools
from typing import Any

import numpy as np
from cupyx import jit

from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Value,
    barrier,
    intrinsic,
    lane,
    lanes,
    like,
    maximum,
    shared,
    team_scan,
)
from gpuclassic._backend.kernels.source import Source
from gpuclassic._backend.kernels.transpiler import Expression, Like, device_function

_MOST_WARPS = 32


@intrinsic
def _swap(value: Value, distance: int) -> Value:
    """The value held by the lane whose number differs in the bit ``distance``."""


@intrinsic
def _add(a: Value, b: Value) -> Value:
    """A sum that is never fused with a product that comes before it."""


def _load(matrix: Array, row: int, column: int) -> Value:
    return matrix[row, column + lane()]


def _load_rest(matrix: Array, row: int, column: int) -> Value:
    value = like(0, matrix[row, column])
    if column + lane() < matrix.shape[1]:
        value = matrix[row, column + lane()]
    return value


def _gather(matrix: Array, row: int, columns: Value) -> Value:
    return matrix[row, np.int64(columns)]


def _store(matrix: Array, row: int, column: int, pack: Value) -> None:
    matrix[row, column + lane()] = pack


def _pack_sum(pack: Value) -> Value:
    # A lane that fused its own product into the first sum would disagree with its partner.
    for step in range(5):
        pack = _add(pack, _swap(pack, 16 >> step))
    return pack


def _pack_max(pack: Value) -> Value:
    for step in range(5):
        pack = maximum(pack, _swap(pack, 16 >> step))
    return pack


def _team_scan(count: int) -> tuple[Any, Any]:
    before = np.int64(0)
    total = np.int64(count)
    for step in range(5):
        other = _swap(total, 1 << step)
        if lane() & (1 << step):
            before += other
        total += other
    if lanes() > PACK:
        warp_totals = shared(np.int64, _MOST_WARPS)
        barrier()  # the previous call may still be reading
        if lane() & 31 == 0:
            warp_totals[lane() >> 5] = total
        barrier()
        total = np.int64(0)
        for warp in range(lanes() >> 5):
            if warp < lane() >> 5:
                before += warp_totals[warp]
            total += warp_totals[warp]
    return before, total


def _team_sum(count: int) -> int:
    return team_scan(count)[1]


def _team_argmin(value: float, index: int) -> tuple[Any, Any]:
    least = np.float64(value)
    holder = np.int64(index)
    for step in range(5):
        other = _swap(least, 1 << step)
        other_holder = _swap(holder, 1 << step)
        if other < least or (other == least and other_holder < holder):
            least = other
            holder = other_holder
    if lanes() > PACK:
        values = shared(np.float64, _MOST_WARPS)
        holders = shared(np.int64, _MOST_WARPS)
        barrier()  # the previous call may still be reading
        if lane() & 31 == 0:
            values[lane() >> 5] = least
            holders[lane() >> 5] = holder
        barrier()
        for warp in range(lanes() >> 5):
            if values[warp] < least or (values[warp] == least and holders[warp] < holder):
                least = values[warp]
                holder = holders[warp]
    return least, holder


def _by_width(single: str, double: str, operands: str) -> Expression:
    return Expression({"float32": single + operands, "float64": double + operands})


@functools.cache
def intrinsics(team_size: int) -> dict[str, Any]:
    table = {
        "team": Expression("(long long)blockIdx.x", np.int64),
        "teams": Expression("(long long)gridDim.x", np.int64),
        "lane": Expression("(long long)threadIdx.x", np.int64),
        "lanes": Expression(f"{team_size}ll", np.int64),
        "barrier": jit.syncthreads,
        "shared": jit.shared_memory,
        "atomic_add": Expression(
            "atomicAdd((unsigned long long*)&{}[{}], (unsigned long long)({}))", np.uint64
        ),
        "prefetch": Expression("0", np.int64),
        "spread": Expression("{}"),
        "pick": Expression("__shfl_sync(0xffffffffu, {}, (int)({}))"),
        "_swap": Expression("__shfl_xor_sync(0xffffffffu, {}, (int)({}))"),
        "ballot": Expression("(long long)__ballot_sync(0xffffffffu, {})", np.int64),
        "lowest_bit": Expression("(long long)(__ffsll({}) - 1)", np.int64),
        "count_bits": Expression("(long long)__popcll({})", np.int64),
        "like": Like(),
        "widen": Expression("(double)({})", np.float64),
        "_add": _by_width("__fadd_rn", "__dadd_rn", "({}, {})"),
        "multiply": _by_width("__fmul_rn", "__dmul_rn", "({}, {})"),
        "multiply_add": _by_width("fmaf", "fma", "({}, {}, {})"),
        "twin_multiply_add": Expression(
            "{2} + ({0} >> 16) * ({1} >> 16) + (int)(short)({0}) * (int)(short)({1})"
        ),
        "absolute": _by_width("fabsf", "fabs", "({})"),
        "sqrt": _by_width("sqrtf", "sqrt", "({})"),
        "exp2": _by_width("exp2f", "exp2", "({})"),
        "log2": _by_width("log2f", "log2", "({})"),
        "rint": _by_width("rintf", "rint", "({})"),
        "as_integer": Expression("(long long)({})", np.int64),
        "truncate": Expression("(long long)({})", np.int64),
        "exponent": Expression("logb({})", np.float64),
        "where": Expression("{} ? {} : {}", typed_by=1),
    }
    for function in (
        _load,
        _load_rest,
        _gather,
        _store,
        _pack_sum,
        _pack_max,
        _team_scan,
        _team_sum,
        _team_argmin,
    ):
        source = Source(function, {}, is_kernel=False)
        table[function.__name__.lstrip("_")] = device_function(source, table)
    return table
