import gc
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from gpuclassic import KernelDensity
from tests.neighbors.density_oracles import mise_cost

each_choice = pytest.mark.parametrize("name", ["scott", "silverman", "mise"])


def chosen(name, X, weights=None):
    return KernelDensity(bandwidth=name).fit(X, sample_weight=weights).bandwidth_


def local_minima(X, weights=None, ends=(1e-4, 50)):
    """Their bandwidths, in ascending order, and their costs."""
    grid = np.geomspace(*ends, 200)
    costs = np.array([mise_cost(X, h, weights) for h in grid])
    dips = np.flatnonzero((costs[1:-1] < costs[:-2]) & (costs[1:-1] < costs[2:]))
    found = [
        minimize_scalar(lambda h: mise_cost(X, h, weights), tuple(grid[i : i + 3])) for i in dips
    ]
    return np.array([[dip.x, dip.fun] for dip in found]).T


def test_the_rules_are_scaled_by_the_mean_column_variance(rng):
    X = (1e6 + rng.normal(size=(500, 3)) * [1, 2, 30]).astype(np.float32)
    spread = X.astype(np.float64).var(axis=0).mean() ** 0.5
    assert chosen("scott", X) == pytest.approx(spread * 500 ** (-1 / 7), rel=1e-12)
    assert chosen("silverman", X) == pytest.approx(spread * 625 ** (-1 / 7), rel=1e-12)


def test_weighted_rules_use_the_weighted_variance_and_the_effective_size(rng):
    x, weights = rng.normal(size=50), rng.random(50)
    spread = np.cov(x, aweights=weights, ddof=0) ** 0.5
    size = weights.sum() ** 2 / (weights @ weights)
    assert chosen("scott", x[:, None], weights) == pytest.approx(spread * size**-0.2)


@each_choice
@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_a_bandwidth_follows_the_units_and_not_the_scale_of_the_weights(name, unit, rng):
    X = rng.normal(size=(60, 5))
    weights = np.r_[np.full(60, unit), 0]
    scaled = chosen(name, np.r_[X, np.full((1, 5), 1e4)] * unit, weights)
    assert scaled / unit == pytest.approx(chosen(name, X), rel=1e-8)


@each_choice
@pytest.mark.parametrize(("rows", "cause"), [(1, "only 1 sample"), (9, "all the rows are equal")])
def test_rows_with_no_spread_are_named(name, rows, cause):
    with pytest.raises(ValueError, match=cause):
        chosen(name, np.full((rows, 2), 0.1))


@settings(max_examples=20)
@given(
    rows=st.integers(2, 70),
    columns=st.sampled_from([1, 5, 40]),
    is_weighted=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_search_finds_the_lowest_cost(rows, columns, is_weighted, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(rows, columns)), 0.1 + rng.random(rows) if is_weighted else None
    model = KernelDensity(bandwidth="mise").fit(X, sample_weight=weights)
    bandwidths, costs = local_minima(X, weights)
    assert model.bandwidth_ == pytest.approx(bandwidths[costs.argmin()], rel=5e-4)
    curve = [mise_cost(X, h, weights) for h in model.mise_bandwidths_]
    assert_allclose(model.mise_costs_, curve, rtol=1e-9)
    assert model.mise_bandwidths_[0] < model.bandwidth_ < model.mise_bandwidths_[-1]


def test_skipping_far_pairs_leaves_the_curve_as_it_is(rng):
    X, weights = rng.normal(size=(1100, 1)), 0.1 + rng.random(1100)
    model = KernelDensity(bandwidth="mise").fit(X, sample_weight=weights)
    curve = [mise_cost(X, h, weights) for h in model.mise_bandwidths_[::12]]
    assert_allclose(model.mise_costs_[::12], curve, rtol=1e-10)


def test_tight_distant_clusters_get_a_bandwidth_of_their_own_size(rng):
    X = np.float32(rng.choice([-100, 100], (80, 1)) + 0.05 * rng.normal(size=(80, 1)))
    bandwidths, costs = local_minima(X)
    assert chosen("mise", X) == pytest.approx(bandwidths[costs.argmin()], rel=5e-4)


def test_fine_structure_wins_over_a_wider_local_minimum(rng):
    X = rng.normal(size=(150, 1)).round(1) + 0.003 * rng.normal(size=(150, 1))
    bandwidths, costs = local_minima(X)
    assert chosen("mise", X) == pytest.approx(bandwidths[costs.argmin()], rel=5e-4)
    assert bandwidths[costs.argmin()] < bandwidths[-1] / 10


def test_with_ties_the_widest_local_minimum_is_taken(rng):
    X = rng.normal(size=(150, 1)).round(1)
    h = chosen("mise", X)
    assert h == pytest.approx(local_minima(X)[0][-1], rel=5e-4)
    assert mise_cost(X, 1e-4) < mise_cost(X, h)


def test_ties_that_leave_no_minimum_suggest_a_rule():
    with pytest.raises(ValueError, match=r"no minimum.*'scott'"):
        chosen("mise", np.repeat([[0.0], [1.0], [2.0]], 50, axis=0))


def test_the_search_works_where_the_costs_leave_the_range_of_float64(rng):
    X = rng.normal(size=(40, 200))
    model = KernelDensity(bandwidth="mise").fit(X * 1e-6)
    assert np.isinf(model.mise_costs_).any()
    assert model.bandwidth_ * 1e6 == pytest.approx(
        local_minima(X, ends=(0.7, 1.6))[0][-1], rel=5e-4
    )


def test_the_search_works_where_every_term_underflows(rng):
    """Two rows at distance r have their minimum at r / √(d ln 2), as d grows."""
    X = rng.normal(size=(2, 5000))
    assert chosen("mise", X) == pytest.approx(
        np.linalg.norm(X[0] - X[1]) / np.sqrt(5000 * np.log(2)), rel=1e-3
    )


def test_another_bandwidth_leaves_no_stale_curve():
    model = KernelDensity(bandwidth="mise").fit([[0], [1], [3]])
    assert not hasattr(model.set_params(bandwidth=1).fit([[0]]), "mise_costs_")


@pytest.mark.parametrize("light", [1e-8, 1e-160, 1e-300, 1e-320])
def test_one_row_may_have_nearly_all_the_weight(light, rng):
    """The cost is then one kernel's square, less twice the others' density at its centre."""
    x = rng.normal(size=40)

    def cost(h):
        others = np.exp(-((x[1:] - x[0]) ** 2) / (2 * h * h)).mean()
        return (1 / np.sqrt(4 * np.pi) - 2 * others / np.sqrt(2 * np.pi)) / h

    grid = np.geomspace(1e-3, 10, 5000)
    wanted = grid[np.argmin([cost(h) for h in grid])]
    weights = np.r_[1, np.full(39, light)]
    assert chosen("mise", x[:, None], weights) == pytest.approx(wanted, rel=2e-3)


def test_a_search_frees_its_copies_without_the_cycle_collector(rng):
    X = rng.normal(size=(400, 100))
    model = KernelDensity(bandwidth="mise", device="cpu")
    model.fit(X)  # compiles
    gc.disable()
    tracemalloc.start()
    try:
        model.fit(X)
        del model
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < X.nbytes / 2
