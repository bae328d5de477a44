"""Gaussian sums over all pairs of rows, at a ladder of bandwidths, in one pass.

Squaring a term divides its bandwidth by √2, so one exponential serves every rung. Each squaring
doubles the relative error, which is why ladders are short and float64.
"""

from gpuclassic._backend.blocks import sum_blocks, tiles
from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Formula,
    Value,
    exp2,
    formula,
    load,
    multiply,
    multiply_add,
    store,
    team_items,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops import folds, profiles
from gpuclassic._ops.kernel_sums import four_distances, scores_with_packs

#: Terms stop falling here, since subnormal numbers are slow on many processors.
FLOOR = 1e-150


@formula
def _narrowed(term: Value) -> Value:
    return multiply_add(term, term, FLOOR)


@op
def ladder_sums(
    rows: Array, packs: Array, factors: Array, rate: float, rungs: int, ends: Array
) -> Array:
    """``Σ factors[f, i] * factors[0, j] * 2 ** (-rate * 2**k * |xᵢ - xⱼ|²)`` over i ≠ j, at [k, f].

    ``packs`` are the rows from ``in_packs``, and the two rows of ``factors`` are padded with zeros
    to their length. Pairs with ``j >= ends[i]``, which never falls, may be skipped.
    """
    device = device_of(rows)
    xp, size = device.xp, factors.shape[1]

    def sums(tile: slice) -> Array:
        terms = exp2(
            -rate * scores_with_packs(rows[tile, :], packs, folds.quick_squares, tile.start)
        )
        found = []
        for _ in range(rungs):
            found.append(factors[:, tile] @ (terms @ factors[0, :]))
            terms = _narrowed(terms)
        return xp.stack(found)

    return sum_blocks(device, sums, tiles(device, rows.shape[0], 48 * size))


@formula
def _weighted(factors: Array, f: int, i: int, a: Value, b: Value, c: Value, d: Value) -> Value:
    total = multiply_add(b, factors[f, i + 1], multiply(a, factors[f, i]))
    return multiply_add(d, factors[f, i + 3], multiply_add(c, factors[f, i + 2], total))


@kernel()
def _ladder_sums(
    rows: Array,
    packs: Array,
    factors: Array,
    positions: Array,
    ends: Array,
    rate: float,
    totals: Array,
    *,
    fold: Formula,
    convert: Formula,
    width: int,
    leaves_out: bool,
) -> None:
    """An item takes rows in fours, each with its own pack and the later ones."""
    count = rows.shape[0]
    for item in team_items():
        for i in range(4 * item, count, 4 * totals.shape[0]):
            for word in range(i // PACK, (ends[min(i + 3, count - 1)] + PACK - 1) // PACK):
                a, b, c, d = four_distances(
                    rows,
                    i,
                    packs,
                    word,
                    0,
                    positions,
                    fold=fold,
                    convert=convert,
                    width=width,
                    leaves_out=leaves_out,
                )
                a, b, c, d = exp2(a * -rate), exp2(b * -rate), exp2(c * -rate), exp2(d * -rate)
                share = 0.5 if word == i // PACK else 1.0  # pairs within a pack are met twice
                first = multiply(load(factors, 0, word * PACK), share)
                second = multiply(load(factors, 1, word * PACK), share)
                for at in range(0, totals.shape[1], 2 * PACK):
                    by_first = _weighted(factors, 0, i, a, b, c, d)
                    by_second = _weighted(factors, 1, i, a, b, c, d)
                    store(
                        totals,
                        item,
                        at,
                        multiply_add(by_first, first + first, load(totals, item, at)),
                    )
                    crossed = multiply_add(by_first, second, load(totals, item, at + PACK))
                    store(totals, item, at + PACK, multiply_add(by_second, first, crossed))
                    a, b, c, d = _narrowed(a), _narrowed(b), _narrowed(c), _narrowed(d)


@ladder_sums.fast
def _ladder_sums_fast(
    rows: Array, packs: Array, factors: Array, rate: float, rungs: int, ends: Array
) -> Array:
    device, (count, columns) = device_of(rows), rows.shape
    xp = device.xp
    items = min(-(-count // 4), max(device.fixed_block_bytes // (256 * PACK), 1))
    totals = device.zeros((items, rungs * 2 * PACK), xp.float64)
    positions = xp.astype(device.arange(PACK), xp.float64)[None, :]
    _ladder_sums.launch(
        items,
        *(rows, packs, factors, positions, ends, rate, totals),
        cost=count * count * (columns + 6 + 2 * rungs) / 8,
        fold=folds.quick_squares,
        convert=profiles.same,
        width=0,
        leaves_out=True,
    )
    return totals.sum(axis=0).reshape(rungs, 2, PACK).sum(axis=2)
