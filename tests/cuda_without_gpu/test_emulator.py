"""The emulator catches planted faults, and passes the same kernels once they are mended."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclassic._backend.kernels.language import (
    PACK,
    atomic_add,
    ballot,
    barrier,
    lane,
    lane_items,
    lanes,
    pick,
    shared,
    spread,
    team,
    team_items,
    team_sum,
)
from gpuclassic._backend.kernels.launch import kernel
from tests.cuda_without_gpu.emulator import TEAMS, KernelFault, emulating


@pytest.fixture(autouse=True)
def _emulator():
    with emulating():
        yield


@kernel(lanes=64)
def _pass_on_through_scratch(values, distance, waits_to_read, waits_to_write):
    scratch = shared(np.int64, 64)
    for row in team_items():
        scratch[lane()] = values[row, lane()]
        if waits_to_read:
            barrier()
        values[row, lane()] = scratch[lane() ^ distance]
        if waits_to_write:
            barrier()


@pytest.mark.parametrize("distance", [1, PACK], ids=["one warp", "two warps"])
class TestWithinABlock:
    @pytest.fixture
    def values(self):
        return np.tile(np.arange(64), (2 * TEAMS, 1))

    def test_barriers_order_the_lanes(self, values, distance):
        _pass_on_through_scratch.launch(len(values), values, distance, True, True)
        assert (values == np.arange(64) ^ distance).all()

    def test_reading_too_early_is_a_race(self, values, distance):
        with pytest.raises(KernelFault, match="data race"):
            _pass_on_through_scratch.launch(len(values), values, distance, False, True)

    def test_overwriting_too_early_is_a_race(self, values, distance):
        with pytest.raises(KernelFault, match="data race"):
            _pass_on_through_scratch.launch(len(values), values, distance, True, False)


@kernel()
def _pass_on_across_warp_operations(cells, seen):
    for _ in team_items():
        cells[lane()] = pick(spread(lane()), 0) + ballot(spread(True))
        other = pick(spread(lane()), 1) + ballot(spread(False))
        seen[lane()] = cells[lane() ^ other]


def test_warp_operations_do_not_order_memory():
    with pytest.raises(KernelFault, match="data race"):
        _pass_on_across_warp_operations.launch(1, np.zeros(PACK, np.int64), np.zeros(PACK))


@kernel()
def _count_teams(total, is_atomic):
    for _ in team_items():
        barrier()
        if lane() == 0:
            if is_atomic:
                atomic_add(total, 0, 1)
            else:
                total[0] += 1
        barrier()


def test_barriers_do_not_order_blocks():
    with pytest.raises(KernelFault, match=r"(?s)total_\[0ll\].*data race"):
        _count_teams.launch(2, np.zeros(1, np.int64), False)


def test_atomics_do_not_race():
    total = np.zeros(1, np.int64)
    _count_teams.launch(10, total, True)
    assert total[0] == 10


@kernel(lanes=128)
def _copy_from(targets, sources, distance):
    for item in lane_items():
        targets[item] = sources[(item + distance) % sources.shape[0]]


def test_a_race_between_the_first_and_last_of_many_lanes_is_caught():
    items = TEAMS * _copy_from.lanes
    values = np.zeros(2 * items - 1)
    with pytest.raises(KernelFault, match="data race"):
        _copy_from.launch(items, values[items - 1 :], values[:items], 1)


def test_arguments_that_overlap_still_do():
    values = np.arange(9.0)
    _copy_from.launch(4, values[5:], values[:5], 1)
    assert values.tolist() == [0, 1, 2, 3, 4, 1, 2, 3, 4]
    with pytest.raises(KernelFault, match="data race"):
        _copy_from.launch(4, values[1:], values, 0)


@kernel(lanes=64)
def _wait_below(done, limit, others_wait_elsewhere):
    for _ in team_items():
        if lane() < limit:
            barrier()
            done[lane()] = True
        elif others_wait_elsewhere:
            barrier()


@pytest.mark.parametrize("others_wait_elsewhere", [False, True])
@pytest.mark.parametrize("limit", [1, PACK, 63])
def test_a_barrier_that_some_lanes_miss_is_an_error(limit, others_wait_elsewhere):
    done = np.zeros(64, bool)
    _wait_below.launch(1, done, 64, others_wait_elsewhere)
    assert done.all()
    with pytest.raises(KernelFault, match="divergent barrier"):
        _wait_below.launch(1, done, limit, others_wait_elsewhere)


@kernel()
def _cooperate_below(results, limit, way):
    for _ in team_items():
        if lane() < limit:
            results[lane()] = ballot(spread(True)) if way == 0 else team_sum(1)
        elif way == 2:
            results[lane()] = team_sum(2)


@pytest.mark.parametrize("way", [0, 1, 2], ids=["ballot", "shuffle", "from two callers"])
def test_a_warp_operation_that_some_lanes_miss_is_an_error(way):
    results = np.zeros(PACK, np.int64)
    _cooperate_below.launch(1, results, PACK, way)
    assert results.all()
    with pytest.raises(KernelFault, match="divergent warp operation"):
        _cooperate_below.launch(1, results, PACK - 1, way)


@kernel()
def _touch(vector, matrix, at):
    scratch = shared(np.float64, 4)
    for _ in lane_items():
        scratch[at[0]] = 1.0
        vector[at[1]] = scratch[at[0]]
        matrix[at[2], at[3]] = 1.0


@pytest.mark.parametrize("place", range(4), ids=["scratch", "vector", "row", "column"])
@pytest.mark.parametrize("index", [-1, 4, 1 << 32])
def test_a_bad_index_is_an_error(place, index):
    vector, matrix, at = np.zeros(4), np.zeros((4, 4)), np.ones(4, np.int64)
    at[place] = 3
    _touch.launch(1, vector, matrix, at)
    at[place] = index
    with pytest.raises(KernelFault, match=f"index {index} is out of bounds for size 4"):
        _touch.launch(1, vector, matrix, at)


@kernel()
def _read_fresh_scratch(values):
    scratch = shared(np.float64, PACK)
    for item in lane_items():
        values[item] = scratch[lane()]


def test_scratch_does_not_start_as_zeros():
    values = np.zeros(PACK)
    _read_fresh_scratch.launch(PACK, values)
    assert np.isnan(values).all()


@kernel(lanes=64)
def _note_places(places):
    for item in lane_items():
        places[item] = team() * lanes() + lane()


def test_the_grid_is_small_enough_to_make_bodies_stride():
    places = np.zeros(1000, np.int64)
    _note_places.launch(1000, places)
    assert_array_equal(places, np.arange(1000) % (TEAMS * 64))


@kernel()
def _plain_multiply_add(a, b, c):
    for item in lane_items():
        c[item] = a[item] * b[item] + c[item]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fused", [False, True])
def test_only_the_fused_build_fuses(dtype, fused):
    eps = np.finfo(dtype).eps
    a, b, c = np.array([[1 + eps], [1 - eps], [-1]], dtype)
    with emulating(fused):
        _plain_multiply_add.launch(1, a, b, c)
    assert c[0] == (-eps * eps if fused else 0)
