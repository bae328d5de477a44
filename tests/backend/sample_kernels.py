"""Small kernels that between them use every name in the kernel language."""

import numpy as np

from gpuclassic._backend.kernels.language import (
    PACK,
    absolute,
    across,
    as_integer,
    atomic_add,
    ballot,
    barrier,
    count_bits,
    exp2,
    exponent,
    formula,
    gather,
    lane,
    lane_items,
    lanes,
    like,
    load,
    load_rest,
    log2,
    lowest_bit,
    maximum,
    minimum,
    multiply,
    multiply_add,
    pack_max,
    pack_sum,
    pick,
    prefetch,
    rint,
    shared,
    spread,
    sqrt,
    store,
    team,
    team_argmin,
    team_items,
    team_scan,
    team_sum,
    teams,
    truncate,
    twin_multiply_add,
    where,
    widen,
)
from gpuclassic._backend.kernels.launch import Kernel, kernel
from gpuclassic._backend.random import hashed

LONGEST_ROW = 200


def _for_each_team_size(body):
    """One warp reduces by shuffles alone; several need shared scratch and barriers too."""
    return {size: Kernel(body, size) for size in (PACK, 3 * PACK)}


@kernel(lanes=64)
def visit_items(visits):
    for item in lane_items():
        visits[item] += 1


@kernel(lanes=64)
def visit_cells(visits, start):
    for row in team_items():
        for column in across(start, visits.shape[1]):
            visits[row, column] += 1


@kernel(lanes=64)
def count_lanes(counted, claimed):
    for row in team_items():
        count = team_sum(1)
        if lane() == lanes() - 1 and team() < teams():
            counted[row] = count
            claimed[row] = lanes()


@kernel(lanes=64)
def reverse_rows(matrix):
    scratch = shared(np.float32, LONGEST_ROW)
    width = matrix.shape[1]
    for row in team_items():
        for column in across(0, width):
            scratch[width - 1 - column] = matrix[row, column]
        barrier()
        for column in across(0, width):
            matrix[row, column] = scratch[column]
        barrier()


@_for_each_team_size
def sum_rows(matrix, totals):
    for row in team_items():
        own = 0
        for column in across(0, matrix.shape[1]):
            own += matrix[row, column]
        total = team_sum(own)
        for column in across(0, matrix.shape[1]):
            totals[row, column] = total


@_for_each_team_size
def scan_rows(matrix, sums_before):
    width = matrix.shape[1]
    for row in team_items():
        carried = 0
        for start in range(0, width, lanes()):
            column = start + lane()
            before, total = team_scan(matrix[row, column] if column < width else 0)
            if column < width:
                sums_before[row, column] = carried + before
            carried += total


@_for_each_team_size
def argmin_rows(matrix, values, columns):
    for row in team_items():
        least = np.inf
        holder = matrix.shape[1]
        for column in across(0, matrix.shape[1]):
            if matrix[row, column] < least:
                least = matrix[row, column]
                holder = column
        least, holder = team_argmin(least, holder)
        for column in across(0, matrix.shape[1]):
            values[row, column] = least
            columns[row, column] = holder


@kernel()
def add_to_bins(bins, amounts, totals):
    for item in lane_items():
        atomic_add(totals, bins[item], amounts[item])


@kernel()
def combine_packs(a, b, results):
    for row in team_items():
        x = load(a, row, 1)
        y = load(b, row, 0)
        store(results, row, 0, -(y - x) / (x + y) * like(0.1, x))
        store(results, row, PACK, sqrt(absolute(x)))
        store(results, row, 2 * PACK, where(x <= y, minimum(x, y), maximum(x, spread(b[row, 0]))))
        store(results, row, 3 * PACK, spread(pick(x, row)))
        store(results, row, 4 * PACK, spread(pack_max(x)))


@kernel()
def pad_tails(matrix, start, results):
    for row in team_items():
        store(results, row, 0, load_rest(matrix, row, start))


@kernel()
def sum_packs(matrix, totals):
    for row in team_items():
        store(totals, row, 0, spread(pack_sum(load(matrix, row, 0))))


@kernel()
def sum_products(a, b, totals):
    for row in team_items():
        store(totals, row, 0, spread(pack_sum(load(a, row, 0) * load(b, row, 0))))


@kernel()
def find_positives(matrix, results):
    for row in team_items():
        values = load(matrix, row, 0)
        bits = ballot(values > like(0, values))
        if lane() == 0:
            results[row, 0] = bits
            results[row, 1] = lowest_bit(bits)
            results[row, 2] = count_bits(bits)


@kernel()
def convert(values, tenths, squares, narrowed):
    for item in lane_items():
        value = values[item]
        tenths[item] = value * like(0.1, value)
        squares[item] = widen(value) * widen(value)
        narrowed[item] = like(squares[item], value)


@kernel()
def multiply_then_add(a, b, c, scalars, packs):
    for row in team_items():
        for column in across(0, PACK):
            scalars[row, column] = multiply(a[row, column], b[row, column]) + c[row, column]
        store(packs, row, 0, multiply(load(a, row, 0), load(b, row, 0)) + load(c, row, 0))


@kernel()
def multiply_and_add(a, b, c, results):
    for row in team_items():
        store(results, row, 0, multiply_add(load(a, row, 0), b[row], load(c, row, 0)))


@kernel()
def multiply_twins(a, b, c, results):
    for row in team_items():
        store(results, row, 0, twin_multiply_add(load(a, row, 0), b[row], load(c, row, 0)))


@formula
def doubled(value):
    return value + value


@formula
def squared(value):
    return value * value


@formula
def _repeated(value, *, step, times):
    for _ in range(times):
        value = step(value)
    return value


@kernel()
def apply_step(values, *, step, times, negate):
    for item in lane_items():
        value = _repeated(values[item], step=step, times=times)
        if negate:
            value = -value
        values[item] = value


@kernel()
def store_scalars(integers, floats, flag, integer, double, single):
    for _ in lane_items():
        integers[0] = flag
        integers[1] = integer
        floats[0] = double
        floats[1] = single * single


@kernel()
def divide_sizes(results, cube):
    depth, height, width = cube.shape
    for item in lane_items():
        divisor = min(item + 1, width)
        results[item, 0] = max(depth, divisor)
        results[item, 1] = -height // divisor
        results[item, 2] = -height % divisor


@kernel()
def use_awkward_names(new, default):
    for this in lane_items():
        margin1 = new[this]
        fabs = margin1 - default
        new[this] = absolute(fabs)


@kernel()
def hash_counters(counters, seed, results):
    for item in lane_items():
        results[item] = hashed(seed, counters[item])


@kernel()
def round_to_integers(values, rounded):
    for i in lane_items():
        rounded[i] = as_integer(rint(values[i]))


@kernel()
def take_apart(values, wholes, powers):
    for i in lane_items():
        wholes[i] = truncate(values[i])
        powers[i] = exponent(powers[i])


@kernel()
def raise_two(powers, scalars, packs):
    for row in team_items():
        for column in across(0, PACK):
            scalars[row, column] = exp2(powers[row, column])
        store(packs, row, 0, exp2(load(powers, row, 0)))


@kernel()
def take_logarithms(values, scalars, packs):
    for row in team_items():
        for column in across(0, PACK):
            scalars[row, column] = log2(values[row, column])
        store(packs, row, 0, log2(load(values, row, 0)))


@kernel()
def gather_columns(values, columns, found):
    for row in team_items():
        store(found, row, 0, gather(values, row, load(columns, row, 0)))


@kernel()
def copy_ahead(values, distance, copies):
    for i in lane_items():
        prefetch(values, i + distance)
        copies[i] = values[i]
