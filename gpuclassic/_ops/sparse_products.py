"""Products with a sparse matrix, in float64 and in the order of its columns."""

from gpuclassic._backend.blocks import fixed_blocks
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Formula,
    Value,
    absolute,
    across,
    barrier,
    formula,
    lane,
    lane_items,
    load_rest,
    multiply,
    pick,
    prefetch,
    spread,
    team_items,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.sparse import Csr, dense

_AHEAD = 24  # entries, whose rows are on their way from memory


@op
def sparse_product(A: Csr, B: Array) -> Array:
    """``A @ B`` for a dense float64 ``B``. It has the same bits on every device."""
    xp = A.held_by.xp
    starts, stops = A.starts[:-1], A.starts[1:]
    product = A.held_by.zeros((A.shape[0], B.shape[1]), xp.float64)
    for step in range(A.longest_row):
        present = starts + step < stops
        at = xp.where(present, starts + step, 0)
        values = xp.where(present, widen(xp.take(A.data, at)), 0.0)
        product += values[:, None] * xp.take(B, xp.take(A.columns, at), axis=0)
    return product


@kernel()
def _sparse_times_matrix(
    product: Array, values: Array, columns: Array, starts: Array, B: Array
) -> None:
    for i in team_items():
        for at in range(starts[i], starts[i + 1]):
            value, row = widen(values[at]), columns[at]
            for c in across(0, B.shape[1]):
                product[i, c] += multiply(value, B[row, c])


@kernel()
def _sparse_times_narrow(
    product: Array, values: Array, columns: Array, starts: Array, B: Array
) -> None:
    """A row of the product fits in a pack, and so stays in registers."""
    width, last = B.shape[1], columns.shape[0] - 1
    for i in team_items():
        totals = spread(0.0)
        for at in range(starts[i], starts[i + 1]):
            ahead = width * columns[min(at + _AHEAD, last)]
            prefetch(B, ahead)
            prefetch(B, ahead + width - 1)
            totals = totals + multiply(spread(widen(values[at])), load_rest(B, columns[at], 0))
        for c in range(width):
            total = pick(totals, c)
            if lane() == 0:
                product[i, c] = total


@kernel(lanes=128)
def _sparse_times_vector(
    product: Array, values: Array, columns: Array, starts: Array, B: Array
) -> None:
    for i in lane_items():
        total = 0.0
        for at in range(starts[i], starts[i + 1]):
            total += multiply(widen(values[at]), B[columns[at], 0])
        product[i, 0] = total


@sparse_product.fast
def _sparse_product_fast(A: Csr, B: Array) -> Array:
    device, width = A.held_by, B.shape[1]
    product = device.zeros((A.shape[0], width), device.xp.float64)
    body = _sparse_times_narrow if width < PACK else _sparse_times_matrix
    body = _sparse_times_vector if width == 1 else body
    arguments = (product, A.data, A.indices, A.starts, device.put(B))
    body.launch(A.shape[0], *arguments, cost=A.size * (width + 4))
    return product


@formula
def squares_overlap(x: Value, y: Value) -> Value:
    """``(x - y)² - x² - y²``"""
    return -2.0 * x * y


@formula
def absolutes_overlap(x: Value, y: Value) -> Value:
    """``|x - y| - |x| - |y|``"""
    return absolute(x - y) - absolute(x) - absolute(y)


@op
def sparse_overlap(queries: Csr, postings: Csr, term: Formula) -> Array:
    """``Σ_c term(queries[i, c], postings[c, j])``, for a term that is zero if either value is."""
    device, count = queries.held_by, queries.shape[0]
    totals = device.zeros((count, postings.shape[1]), device.xp.float64)
    for columns in fixed_blocks(queries.shape[1], max(device.tile_bytes() // (8 * totals.size), 1)):
        x, y = (widen(dense(matrix[columns, :])) for matrix in (queries.T, postings))
        totals += device.xp.sum(term(x[:, :, None], y[:, None, :]), axis=0)
    return totals


@kernel(lanes=128)
def _sparse_overlap(
    totals: Array,
    values: Array,
    columns: Array,
    starts: Array,
    posted_values: Array,
    posted_rows: Array,
    posted_starts: Array,
    *,
    term: Formula,
) -> None:
    for i in team_items():
        for at in range(starts[i], starts[i + 1]):
            value = widen(values[at])
            for post in across(posted_starts[columns[at]], posted_starts[columns[at] + 1]):
                totals[i, posted_rows[post]] += term(value, widen(posted_values[post]))
            barrier()  # the next column may reach the same cell from another lane


@sparse_overlap.fast
def _sparse_overlap_fast(queries: Csr, postings: Csr, term: Formula) -> Array:
    device = queries.held_by
    totals = device.zeros((queries.shape[0], postings.shape[1]), device.xp.float64)
    _sparse_overlap.launch(
        queries.shape[0],
        *(totals, queries.data, queries.columns, queries.starts),
        *(postings.data, postings.columns, postings.starts),
        cost=8 * totals.size,
        term=term,
    )
    return totals
