"""Values as their places among a column's distinct values, which is all that a split looks at."""

from gpuclassic._backend.devices import device_of, namespace
from gpuclassic._backend.kernels.language import Array, lane, lanes, team_items, team_scan
from gpuclassic._backend.kernels.launch import kernel, op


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
