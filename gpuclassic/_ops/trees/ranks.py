"""Values as their places among a column's distinct values, which is all that a split looks at."""

from typing import NamedTuple

from gpuclassic._backend.devices import device_of, namespace
from gpuclassic._backend.kernels.language import (
    Array,
    across,
    lane,
    lanes,
    like,
    team_items,
    team_scan,
    where,
)
from gpuclassic._backend.kernels.launch import kernel, op

BINS = 256
#: Gaps that rank last have this bin to themselves.
GAP_BIN = BINS // 2 - 1
_CHUNK = 256


class Bins(NamedTuple):
    """Ranks cut into 256 stretches, numbered from -128."""

    table: Array  # int8, a row for each row of the data
    #: By column: whether bin ``i``, of ``n`` merged ones, holds at most one rank, at ``n + i``.
    singles: Array
    #: By column: for each bin but the gaps', a value from the earlier bins' highest to its lowest.
    marks: Array


@op
def row_order(values: Array) -> Array:
    """An order that sorts each row of a matrix that has no NaN. Ties come in any order."""
    return device_of(values).put(namespace(values).argsort(values, axis=1, stable=False))


@kernel(lanes=_CHUNK)
def _sortable(keys: Array, bits: Array) -> None:
    """A float32's bits, turned so that they rise with it, above its place."""
    chunks = (keys.shape[1] + _CHUNK - 1) // _CHUNK
    for item in team_items():
        row, first = item // chunks, item % chunks * _CHUNK
        for at in across(first, min(first + _CHUNK, keys.shape[1])):
            own = like(bits[row, at], at)
            keys[row, at] = where(own < 0, -(own & 0x7FFFFFFF), own) << 32 | at


@row_order.fast
def _row_order_fast(values: Array) -> Array:
    """Sorting keys is several times quicker than ``argsort``."""
    device = device_of(values)
    if values.dtype != device.xp.float32:
        return row_order.portable(values)
    keys = device.empty(values.shape, device.xp.int64)
    _sortable.launch(
        keys.shape[0] * -(-keys.shape[1] // _CHUNK), keys, values.view(device.xp.int32)
    )
    keys.sort(axis=1)
    keys &= 0xFFFFFFFF
    return keys


@op
def dense_ranks(values: Array, order: Array) -> Array:
    """The int32 rank of each value within its row of ``values``, which ``order`` sorts."""
    xp = namespace(values)
    ordered = xp.take_along_axis(values, order, axis=1)
    rises = xp.astype(ordered[:, 1:] != ordered[:, :-1], xp.int64)
    ranks = xp.astype(xp.cumulative_sum(rises, axis=1, include_initial=True), xp.int32)
    return xp.take_along_axis(ranks, xp.argsort(order, axis=1), axis=1)


@kernel(lanes=512)
def _dense_ranks(ranks: Array, values: Array, order: Array) -> None:
    count = values.shape[1]
    for row in team_items():
        rank = 0
        for start in range(0, count, lanes()):
            at, rises = min(start + lane(), count - 1), 0
            if start + lane() < count:
                rises += values[row, order[row, at]] != values[row, order[row, max(at - 1, 0)]]
            before, total = team_scan(rises)
            if start + lane() < count:
                ranks[row, order[row, at]] = rank + before + rises
            rank += total


@dense_ranks.fast
def _dense_ranks_fast(values: Array, order: Array) -> Array:
    device = device_of(values)
    ranks = device.empty(values.shape, device.xp.int32)
    _dense_ranks.launch(values.shape[0], ranks, values, order)
    return ranks


@op
def store_columns(
    ranks: Array, table: Array, bins: Array, first: int, of_ranks: Array, starts: Array
) -> None:
    """Make rows of ``ranks`` the columns of ``table`` from ``first`` on, and likewise their bins.

    Row ``i`` looks its bins up in ``of_ranks[starts[i]:]``.
    """
    xp, columns = namespace(ranks), slice(first, first + ranks.shape[0])
    table[:, columns] = ranks.T
    found = xp.take(of_ranks, xp.reshape(xp.astype(ranks, xp.int64) + starts[:, None], (-1,)))
    bins[:, columns] = xp.reshape(found, ranks.shape).T


@kernel(lanes=_CHUNK)
def _store_columns(
    table: Array, bins: Array, ranks: Array, first: int, of_ranks: Array, starts: Array
) -> None:
    for chunk in team_items():
        for column in range(ranks.shape[0]):
            for row in across(chunk * _CHUNK, min(chunk * _CHUNK + _CHUNK, ranks.shape[1])):
                rank = ranks[column, row]
                table[row, first + column] = rank
                bins[row, first + column] = of_ranks[starts[column] + rank]


@store_columns.fast
def _store_columns_fast(
    ranks: Array, table: Array, bins: Array, first: int, of_ranks: Array, starts: Array
) -> None:
    _store_columns.launch(-(-ranks.shape[1] // _CHUNK), table, bins, ranks, first, of_ranks, starts)
