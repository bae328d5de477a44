"""Each name in the kernel language means the same on the CPU, on CUDA and in the emulator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic._backend.devices import CPU, to_host
from gpuclassic._backend.kernels import language
from gpuclassic._backend.kernels.language import PACK
from gpuclassic._backend.random import hashed
from tests.backend import sample_kernels as samples
from tests.cuda_without_gpu.emulator import emulating
from tests.cuda_without_gpu.nvrtc import ARCHITECTURES, compile_for
from tests.cuda_without_gpu.recording import program_of

ROWS = 7

each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_team_size = pytest.mark.parametrize("lanes", samples.sum_rows)


@pytest.fixture(
    params=["cpu", "emulated", "emulated-fused", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def launch(request):
    """Launch a kernel on each target in turn, and bring what it wrote back into the arguments."""
    device = request.getfixturevalue("gpu") if request.param == "cuda" else CPU

    def run(kernel, items, *arguments, **constants):
        if request.param == "emulated":  # g++ accepts some code that NVRTC does not
            compile_for(ARCHITECTURES[0], program_of(kernel, *arguments, **constants))
        placed = [device.put(a) if isinstance(a, np.ndarray) else a for a in arguments]
        kernel.launch(items, *placed, **constants)
        for argument, result in zip(arguments, placed, strict=True):
            if isinstance(argument, np.ndarray):
                argument[...] = to_host(result)

    if request.param.startswith("emulated"):
        with emulating(fused=request.param.endswith("fused")):
            yield run
    else:
        with device.active():
            yield run


def in_every_column(values, width):
    return np.repeat(values[:, None], width, axis=1)


def test_the_samples_use_every_intrinsic():
    public = {name for name, value in vars(language).items() if callable(value)}
    intrinsics = {function.__name__ for function in language.INTRINSICS} & public
    assert intrinsics <= vars(samples).keys()


@pytest.mark.parametrize("items", [0, 1, 65, 1000])
def test_lanes_visit_each_item_once(launch, items):
    visits = np.zeros(1001, np.int64)
    launch(samples.visit_items, items, visits)
    assert_array_equal(visits, np.arange(1001) < items)


@pytest.mark.parametrize("start", [0, 3, 150])
def test_teams_visit_each_cell_of_a_range_once(launch, start):
    visits = np.zeros((ROWS + 1, 150), np.int32)
    launch(samples.visit_cells, ROWS, visits, start)
    expected = np.zeros_like(visits)
    expected[:ROWS, start:] = 1
    assert_array_equal(visits, expected)


def test_a_team_has_as_many_lanes_as_it_says(launch):
    counted, claimed = np.zeros(ROWS, np.int64), np.full(ROWS, -1)
    launch(samples.count_lanes, ROWS, counted, claimed)
    assert_array_equal(counted, claimed)


def test_lanes_see_each_others_scratch_after_a_barrier(launch, rng):
    matrix = rng.random((ROWS, samples.LONGEST_ROW), np.float32)
    expected = matrix[:, ::-1].copy()
    launch(samples.reverse_rows, ROWS, matrix)
    assert_array_equal(matrix, expected)


@each_team_size
def test_every_lane_gets_the_team_sum_in_64_bits(launch, rng, lanes):
    matrix = rng.integers(-(1 << 50), 1 << 50, (ROWS, 250))
    totals = np.zeros_like(matrix)
    launch(samples.sum_rows[lanes], ROWS, matrix, totals)
    assert_array_equal(totals, in_every_column(matrix.sum(axis=1), 250))


@each_team_size
def test_a_team_scan_sums_the_lanes_before(launch, rng, lanes):
    matrix = rng.integers(-(1 << 50), 1 << 50, (ROWS, 250))
    sums_before = np.zeros_like(matrix)
    launch(samples.scan_rows[lanes], ROWS, matrix, sums_before)
    assert_array_equal(sums_before, matrix.cumsum(axis=1) - matrix)


@each_team_size
@pytest.mark.parametrize("width", [5, 250])
def test_team_argmin_gives_ties_to_the_lowest_index(launch, rng, lanes, width):
    matrix = 1 + rng.integers(0, 60, (40, width)) * 2.0**-52  # all equal in float32
    values, columns = np.zeros_like(matrix), np.zeros(matrix.shape, np.int64)
    launch(samples.argmin_rows[lanes], len(matrix), matrix, values, columns)
    assert_array_equal(values, in_every_column(matrix.min(axis=1), width))
    assert_array_equal(columns, in_every_column(matrix.argmin(axis=1), width))


def test_atomic_add_loses_no_amount_of_either_sign(launch, rng):
    bins, amounts = rng.integers(0, 3, 5000), rng.integers(-(1 << 50), 1 << 49, 5000)
    totals = np.array([5, 0, -5])
    expected = totals + [amounts[bins == number].sum() for number in range(3)]
    launch(samples.add_to_bins, len(bins), bins, amounts, totals, cost=1e12)
    assert_array_equal(totals, expected)


@each_float
def test_pack_arithmetic_is_numpys_bit_for_bit(launch, rng, dtype):
    a, y = rng.standard_normal((PACK, PACK + 1), dtype), rng.standard_normal((PACK, PACK), dtype)
    a[0] = -abs(a[0])
    x, results = a[:, 1:], np.zeros((PACK, 5 * PACK), dtype)
    launch(samples.combine_packs, PACK, a, y, results)
    expected = [
        (x - y) / (x + y) * dtype(0.1),
        np.sqrt(abs(x)),
        np.where(x <= y, x, np.maximum(x, y[:, :1])),
        in_every_column(x.diagonal(), PACK),
        in_every_column(x.max(axis=1), PACK),
    ]
    assert_array_equal(results, np.hstack(expected))


@each_float
@pytest.mark.parametrize("rest", [0, 1, PACK - 1])
def test_the_rest_of_a_row_is_followed_by_zeros(launch, rng, dtype, rest):
    matrix, results = 1 + rng.random((ROWS, 40), dtype), np.ones((ROWS, PACK), dtype)
    launch(samples.pad_tails, ROWS, matrix, 40 - rest, results)
    assert_array_equal(results, np.pad(matrix[:, 40 - rest :], [(0, 0), (0, PACK - rest)]))


def sum_by_halves(matrix):
    while matrix.shape[1] > 1:
        matrix = np.add(*np.hsplit(matrix, 2))
    return matrix[:, 0]


@each_float
def test_pack_sum_adds_the_upper_half_to_the_lower(launch, rng, dtype):
    matrix = rng.standard_normal((40, PACK), dtype)
    totals = np.zeros_like(matrix)
    launch(samples.sum_packs, len(matrix), matrix, totals)
    assert_array_equal(totals, in_every_column(sum_by_halves(matrix), PACK))


def test_lanes_agree_on_a_pack_sum_of_products(launch, rng):
    a, b = rng.standard_normal((2, 40, PACK), np.float32)
    totals = np.zeros_like(a)
    launch(samples.sum_products, len(a), a, b, totals)
    assert_array_equal(totals, in_every_column(sum_by_halves(a * b), PACK))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_ballot_has_one_bit_for_each_value_and_no_sign(launch, dtype):
    matrix = np.full((3, PACK), -1, dtype)
    matrix[0], matrix[1, 31], matrix[2, [3, 4, 20]] = 1, 1, 1
    results = np.zeros((3, 3), np.int64)
    launch(samples.find_positives, 3, matrix, results)
    assert results.tolist() == [[0xFFFFFFFF, 0, 32], [0x80000000, 31, 1], [0x100018, 3, 3]]


def test_like_keeps_float32_and_widen_leaves_it(launch, rng):
    values = rng.random(100, np.float32)
    tenths, squares, narrowed = np.zeros((3, 100))
    launch(samples.convert, 100, values, tenths, squares, narrowed)
    assert_array_equal(tenths, values * np.float32(0.1))
    assert_array_equal(squares, values.astype(np.float64) ** 2)
    assert_array_equal(narrowed, values * values)


@each_float
def test_multiply_is_never_fused_with_a_sum(launch, rng, dtype):
    a, b = rng.random((2, ROWS, PACK), dtype)
    scalars, packs = np.ones((2, ROWS, PACK), dtype)
    launch(samples.multiply_then_add, ROWS, a, b, -(a * b), scalars, packs)
    assert not scalars.any()  # fusing would leave each product's rounding error
    assert not packs.any()


@each_float
def test_multiply_add_takes_packs_and_scalars(launch, rng, dtype):
    a, c = rng.integers(-1000, 1000, (2, ROWS, PACK)).astype(dtype)
    b, results = np.arange(ROWS, dtype=dtype), np.zeros_like(a)
    launch(samples.multiply_and_add, ROWS, a, b, c, results)
    assert_array_equal(results, a * b[:, None] + c)


@pytest.fixture
def twins(rng):
    """Three int32 operands, and their twin multiply-add worked out from the int16 halves."""
    a = rng.integers(-(1 << 15), 1 << 15, (ROWS, PACK, 2), np.int16)
    b = rng.integers(-(1 << 14), 1 << 14, (ROWS, 1, 2), np.int16)
    c = rng.integers(-(1 << 29), 1 << 29, (ROWS, PACK), np.int32)
    a[0, :2] = [[-32768, 32767], [32767, -32768]]
    expected = c + (a.astype(np.int64) * b).sum(axis=2)
    return a.view(np.int32)[..., 0], b.view(np.int32)[:, 0, 0], c, expected


def test_twin_multiply_add_treats_both_halves_as_signed(launch, twins):
    a, b, c, expected = twins
    results = np.zeros_like(c)
    launch(samples.multiply_twins, ROWS, a, b, c, results)
    assert_array_equal(results, expected)


def test_twin_multiply_add_takes_whole_arrays(device, twins):
    a, b, c, expected = twins
    results = language.twin_multiply_add(device.put(a), device.put(b)[:, None], device.put(c))
    assert_array_equal(to_host(results), expected)


@pytest.mark.parametrize(
    ("step", "times", "negate", "expected"),
    [
        (samples.doubled, 3, False, 24),
        (samples.doubled, 2, False, 12),
        (samples.squared, 2, False, 81),
        (samples.squared, 2, True, -81),
    ],
)
def test_each_choice_of_constants_has_its_own_build(launch, step, times, negate, expected):
    values = np.full(5, 3.0)
    launch(samples.apply_step, 5, values, step=step, times=times, negate=negate)
    assert_array_equal(values, expected)


def test_scalar_arguments_keep_their_width(launch):
    integers, floats, single = np.zeros(2, np.int64), np.zeros(2), np.float32(0.1)
    launch(samples.store_scalars, 1, integers, floats, True, -(1 << 40), 0.1, single)
    assert integers.tolist() == [1, -(1 << 40)]
    assert floats.tolist() == [0.1, float(single * single)]


def test_sizes_are_ordinary_integers(launch):
    results = np.zeros((4, 3), np.int64)
    launch(samples.divide_sizes, 4, results, np.zeros((2, 7, 3)))
    assert results.tolist() == [[2, -7, 0], [2, -4, 1], [3, -3, 2], [3, -3, 2]]


def test_a_variable_may_have_a_name_that_cpp_reserves(launch):
    values = np.array([1.0, 5.0])
    launch(samples.use_awkward_names, 2, values, 4.0)
    assert values.tolist() == [3.0, 1.0]


# The first outputs of SplitMix64's reference implementation, by seed.
SPLITMIX64 = {
    0: [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F],
    1234567: [6457827717110365317, 3203168211198807973, 9817491932198370423],
}


@pytest.mark.parametrize("seed", SPLITMIX64)
def test_the_hash_is_splitmix64_in_a_kernel(launch, seed):
    results = np.zeros(3, np.uint64)
    launch(samples.hash_counters, 3, np.arange(3, dtype=np.uint64), np.uint64(seed), results)
    assert results.tolist() == SPLITMIX64[seed]


@pytest.mark.parametrize("seed", SPLITMIX64)
def test_the_hash_is_splitmix64_on_whole_arrays(device, seed):
    seeds, counters = np.full(3, seed, np.uint64), np.arange(3, dtype=np.uint64)
    assert to_host(hashed(device.put(seeds), device.put(counters))).tolist() == SPLITMIX64[seed]


def test_halves_round_to_even_integers(launch):
    values, rounded = (
        np.array([0.5, 1.5, -2.5, -0.7, 2.0**50 + 1, -(2.0**50)]),
        np.zeros(6, np.int64),
    )
    launch(samples.round_to_integers, 6, values, rounded)
    assert_array_equal(rounded, [0, 2, -2, -1, 2**50 + 1, -(2**50)])


def test_whole_parts_and_exponents_are_exact(launch):
    values, wholes = np.array([0.9, -2.5, 2.0**62 + 1024]), np.zeros(3, np.int64)
    powers = 2.0 ** np.array([-1022, 0, 1023])
    launch(samples.take_apart, 3, values, wholes, powers)
    assert_array_equal(wholes, [0, -2, 2**62 + 1024])
    assert_array_equal(powers, [-1022, 0, 1023])


@each_float
def test_exp2_is_right_to_a_few_roundings_and_saturates(launch, rng, dtype):
    limits = np.finfo(dtype)
    powers = rng.uniform(limits.minexp + 1, limits.maxexp - 1, (40, PACK)).astype(dtype)
    powers[0, :7] = [0, -np.inf, limits.min, -5000, 5000, limits.max, np.inf]
    scalars, packs = np.zeros((2, 40, PACK), dtype)
    launch(samples.raise_two, 40, powers, scalars, packs)
    assert_array_equal(scalars, packs)
    assert packs[0, :7].tolist() == [1, 0, 0, 0, np.inf, np.inf, np.inf]
    assert_allclose(packs[1:], np.exp2(powers[1:].astype(np.float64)), rtol=4 * limits.eps)


@each_float
def test_exp2_takes_whole_arrays(device, dtype):
    results = to_host(language.exp2(device.put(np.array([-np.inf, -3, 0, 0.5], dtype))))
    assert results.dtype == dtype
    assert_allclose(results, [0, 1 / 8, 1, 2**0.5], rtol=4 * np.finfo(dtype).eps)


@each_float
def test_log2_is_right_to_a_few_roundings(launch, rng, dtype):
    limits = np.finfo(dtype)
    values = np.exp2(rng.uniform(limits.minexp, limits.maxexp - 1, (40, PACK))).astype(dtype)
    values[:20] = rng.uniform(0.5, 2, (20, PACK))
    values[0, :4] = [1, 2**0.5, limits.smallest_normal, limits.max]
    scalars, packs = np.zeros((2, 40, PACK), dtype)
    launch(samples.take_logarithms, 40, values, scalars, packs)
    assert_array_equal(scalars, packs)
    assert_allclose(packs, np.log2(values.astype(np.float64)), rtol=4 * limits.eps)


@each_float
def test_a_gather_takes_a_column_for_each_lane(launch, rng, dtype):
    values, columns = rng.normal(size=(3, 50)).astype(dtype), rng.integers(50, size=(3, PACK))
    found = np.zeros((3, PACK), dtype)
    launch(samples.gather_columns, 3, values, columns.astype(np.int32), found)
    assert_array_equal(found, np.take_along_axis(values, columns, axis=1))


def test_a_prefetch_beyond_an_array_is_harmless(launch):
    values, copies = np.arange(5.0), np.zeros(5)
    launch(samples.copy_ahead, 5, values, 1 << 40, copies)
    assert_array_equal(copies, values)
