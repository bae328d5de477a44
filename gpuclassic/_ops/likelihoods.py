"""Sums over a row's columns of what each says about each class, in float64."""

from gpuclassic._backend.blocks import fill_rows, tiles
from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Value,
    formula,
    lane,
    lane_items,
    load,
    load_rest,
    minimum,
    multiply,
    multiply_add,
    pack_sum,
    spread,
    team_items,
    truncate,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op

#: Distances stop here, so that differences between them are never NaN.
_FARTHEST = 1e300
#: The columns of a table of ``looked_up_sums`` come in groups of this many.
GROUP = 4


@formula
def _add_square(total: Value, x: Value, mean: Value, scale: Value) -> Value:
    z = multiply(x - mean, scale)
    return multiply_add(z, z, total)


@formula
def _part(table: Array, row: int, at: int) -> Value:
    return widen(load(table, row, at) if at + PACK <= table.shape[1] else load_rest(table, row, at))


@op
def gaussian_scores(
    X: Array, means: Array, scales: Array, bases: Array, logs: Array, has_gaps: bool
) -> Array:
    """``bases[c] - Σ_j ((X[i, j] - means[c, j]) * scales[c, j])²``, by direct differences.

    With ``has_gaps``, a NaN has no term, and the term of any other value includes ``logs[c, j]``.
    """
    device = device_of(X)
    xp = device.xp

    def of_tile(tile: slice) -> Array:
        x = widen(X[tile, :])[:, None, :]
        terms = _add_square(logs if has_gaps else 0.0, x, means, scales)
        terms = xp.where(x == x, terms, 0.0) if has_gaps else terms
        return bases - minimum(xp.sum(terms, axis=2), _FARTHEST)

    blocks = tiles(device, X.shape[0], 32 * means.size)
    return fill_rows(device, of_tile, blocks, (means.shape[0],), xp.float64)


@kernel()
def _gaussian_scores(
    scores: Array,
    X: Array,
    means: Array,
    scales: Array,
    bases: Array,
    logs: Array,
    *,
    has_gaps: bool,
) -> None:
    for i in team_items():
        for c in range(means.shape[0]):
            totals = spread(0.0)
            for at in range(0, X.shape[1], PACK):
                x = _part(X, i, at)
                added = _add_square(totals, x, _part(means, c, at), _part(scales, c, at))
                totals = where(x <= x, added + _part(logs, c, at), totals) if has_gaps else added
            total = pack_sum(totals)
            if lane() == 0:
                scores[i, c] = bases[c] - minimum(total, _FARTHEST)


@gaussian_scores.fast
def _gaussian_scores_fast(
    X: Array, means: Array, scales: Array, bases: Array, logs: Array, has_gaps: bool
) -> Array:
    device = device_of(X)
    scores = device.empty((X.shape[0], means.shape[0]), device.xp.float64)
    arguments = (scores, X, means, scales, bases, logs)
    _gaussian_scores.launch(X.shape[0], *arguments, cost=X.shape[0] * means.size, has_gaps=has_gaps)
    return scores


@op
def looked_up_sums(X: Array, columns: Array, starts: Array, table: Array) -> Array:
    """``Σ_j table[starts[j] + int(X[i, columns[j]])]``, in the order of the columns.

    A NaN has no term. A value beyond its column's rows of the table takes the last of them.
    """
    device = device_of(X)
    xp = device.xp
    sums = device.zeros((X.shape[0], table.shape[1]), xp.float64)
    values, lasts = xp.take(X, columns, axis=1), widen(starts[1:] - starts[:-1] - 1)
    for j in range(columns.shape[0]):
        x = widen(values[:, j])
        found = xp.take(table, starts[j] + truncate(minimum(x, lasts[j])), axis=0)
        sums += xp.where((x == x)[:, None], found, 0.0)
    return sums


@kernel(lanes=128)
def _looked_up_sums(sums: Array, X: Array, columns: Array, starts: Array, table: Array) -> None:
    groups = table.shape[1] // GROUP
    for item in lane_items():
        i = item // groups
        c = (item - i * groups) * GROUP
        first, second, third, fourth = 0.0, 0.0, 0.0, 0.0
        for j in range(columns.shape[0]):
            x = widen(X[i, columns[j]])
            if x == x:
                row = starts[j] + truncate(minimum(x, widen(starts[j + 1] - starts[j] - 1)))
                first += table[row, c]
                second += table[row, c + 1]
                third += table[row, c + 2]
                fourth += table[row, c + 3]
        sums[i, c] = first
        sums[i, c + 1] = second
        sums[i, c + 2] = third
        sums[i, c + 3] = fourth


@looked_up_sums.fast
def _looked_up_sums_fast(X: Array, columns: Array, starts: Array, table: Array) -> Array:
    device = device_of(X)
    sums = device.empty((X.shape[0], table.shape[1]), device.xp.float64)
    cost = 2 * sums.size * columns.shape[0]
    _looked_up_sums.launch(sums.size // GROUP, sums, X, columns, starts, table, cost=cost)
    return sums
