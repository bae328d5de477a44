import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gpuclassic import KernelDensity
from gpuclassic._backend.settings import using_kernels
from tests.awkward import KINDS, awkward
from tests.neighbors.density_oracles import LOG_KERNELS, METRICS, log_density, log_radial_mass

each_kernel = pytest.mark.parametrize("kernel", LOG_KERNELS)
each_metric = pytest.mark.parametrize("metric", METRICS)
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture
def portable():
    """For what no kernel body decides, which spares compiling one for each case."""
    with using_kernels(False):
        yield


def assert_right(model, X, queries, weights=None, tolerance=1e-10):
    got = model.fit(X, sample_weight=weights).score_samples(queries)
    wanted = log_density(X, queries, model.bandwidth_, model.kernel, model.metric, weights)
    assert got.dtype == np.float64
    assert np.isfinite(wanted).any()
    assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


@each_kernel
@each_metric
def test_weighted_densities_are_those_of_brute_force(kernel, metric, rng):
    X, weights = rng.normal(size=(333, 5)), rng.integers(4, size=333) / 7
    queries = rng.normal(size=(21, 5)) * np.geomspace(0.1, 100, 21)[:, None]
    model = KernelDensity(kernel=kernel, metric=metric, bandwidth=1.9)
    for kernels in (True, False):
        with using_kernels(kernels):
            assert_right(model, X, queries, weights)


@each_kernel
@each_metric
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.usefixtures("portable")
def test_the_density_integrates_to_one_on_a_grid(kernel, metric, columns):
    h, cells = 0.37, {1: 20_000, 2: 150}[columns]
    end = h * {"gaussian": 6, "exponential": 13}.get(kernel, 1)
    axis = (np.arange(cells) + 0.5) * end / cells  # one orthant, by symmetry
    points = np.stack(np.meshgrid(*[axis] * columns), axis=-1).reshape(-1, columns)
    model = KernelDensity(kernel=kernel, metric=metric, bandwidth=h).fit(np.zeros((1, columns)))
    mass = np.exp(model.score_samples(points)).sum() * (2 * end / cells) ** columns
    assert mass == pytest.approx(1, abs={1: 1e-5, 2: 0.008}[columns])


@each_kernel
@each_metric
@pytest.mark.usefixtures("portable")
def test_the_peak_has_the_height_that_quadrature_gives_in_any_dimension(kernel, metric):
    for columns in (1, 2, 3, 4, 9, 50, 400):
        origin = np.zeros((1, columns))
        assert_right(KernelDensity(kernel=kernel, metric=metric, bandwidth=0.2), origin, origin)


@each_float
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_awkward_data_has_right_log_densities(kind, kernel, dtype):
    data = awkward(kind, 330, 7, dtype)
    h = 0.3 * {"tiny_units": 1e-30, "huge_units": 1e30}.get(kind, 1)
    tolerance = 1e-5 if dtype is np.float32 else 1e-10
    assert_right(KernelDensity(kernel=kernel, bandwidth=h), data[:300], data[290:], None, tolerance)


@given(
    rows=st.sampled_from([1, 31, 32, 33, 4096, 4097, 9000]),
    queries=st.integers(1, 18),
    columns=st.sampled_from([1, 3, 5, 70]),
    log_bandwidth=st.floats(-4, 3),
    is_sorted=st.booleans(),
)
def test_float32_is_right_at_any_shape_and_bandwidth(
    rows, queries, columns, log_bandwidth, is_sorted
):
    data = awkward("offset", rows + queries, columns)
    X = np.sort(data[:rows], axis=0) if is_sorted else data[:rows]
    h = 10**log_bandwidth
    got = KernelDensity(bandwidth=h).fit(X).score_samples(data[rows:])
    wanted = log_density(X, data[rows:], h)
    assert_allclose(got, wanted, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("h", [1e-9, 1e-40, 1e30])
def test_exponents_beyond_float32_are_still_right(h, device):
    X, queries = np.float32([[0], [1]]), np.float32([[0], [1e14]])
    got = KernelDensity(bandwidth=h).fit(device.put(X)).score_samples(device.put(queries))
    assert_allclose(device.get(got), log_density(X, queries, h), rtol=1e-6)


def test_an_exponent_beyond_float64_gives_zero_density_and_no_nan(device):
    model = KernelDensity(bandwidth=1e-100).fit(device.put(np.zeros((40, 1))))
    assert device.get(model.score_samples(device.put(np.array([[1e99]])))).tolist() == [-np.inf]


@each_float
def test_a_tiny_weight_rules_where_the_heavy_rows_are_far(dtype):
    X, weights = np.array([[0], [100], [200]], dtype), np.array([1e300, 1e50, 0])
    assert_right(KernelDensity(), X, X, weights, tolerance=1e-6)


def test_float32_rows_lose_nothing_at_the_edge_of_a_kernel():
    X, near = np.zeros((1, 5), np.float32), np.nextafter(np.float32(1), np.float32(0))
    queries = np.eye(2, 5, dtype=np.float32) * np.float32([[near], [1]])
    for kernel in ("tophat", "epanechnikov", "linear", "cosine"):
        assert_right(KernelDensity(kernel=kernel), X, queries, tolerance=1e-8)


@pytest.mark.parametrize("kind", ["normal", "grid", "far_apart", "heavy_tails"])
@pytest.mark.parametrize("kernel", ["tophat", "linear"])
def test_sorting_rows_to_skip_the_far_ones_skips_no_near_one(kind, kernel, rng, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.01")
    data = awkward(kind, 5300, 5) * np.float32([0.01, 0.01, 0.01, 1, 0.01])
    model = KernelDensity(kernel=kernel, bandwidth=1.0001 if kind == "grid" else 0.1)
    assert_right(model, data[:5000], data[5000:], rng.random(5000))


def test_float64_queries_are_not_rounded_to_the_rows_dtype():
    assert_right(KernelDensity(bandwidth=1e-3), np.float32([[1e6]]), np.array([[1e6 + 0.01]]))


def test_threads_blocks_and_batches_change_no_bit(rng, monkeypatch):
    X, queries = (
        rng.normal(size=(9000, 3)).astype(np.float32),
        np.float32(rng.normal(size=(700, 3))),
    )
    wanted = KernelDensity(n_jobs=1).fit(X).score_samples(queries)
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.01")
    model = KernelDensity().fit(X)
    assert_array_equal(model.score_samples(queries), wanted)
    assert_array_equal(model.score_samples(queries[5:6]), wanted[5:6])
    assert model.score(queries) == pytest.approx(wanted.sum())


@pytest.mark.parametrize("kernels", [True, False])
def test_no_matrix_of_all_pairs_is_made(kernels, rng):
    X = rng.normal(size=(3000, 1))
    with using_kernels(kernels):
        model = KernelDensity(n_jobs=2).fit(X)
        model.score_samples(X[:1])
        tracemalloc.start()
        model.score_samples(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < len(X) ** 2


@pytest.mark.parametrize(("p", "metric"), [(1, "l1"), (2, "l2"), (np.inf, "infinity")])
@pytest.mark.usefixtures("portable")
def test_minkowski_exponents_name_the_three_norms(p, metric, rng):
    X = rng.normal(size=(20, 3))
    minkowski = KernelDensity(metric="minkowski", metric_params={"p": p}).fit(X)
    assert_array_equal(
        minkowski.score_samples(X), KernelDensity(metric=metric).fit(X).score_samples(X)
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"metric": "haversine"}, "Got 'haversine'"),
        ({"metric": "minkowski", "metric_params": {"p": 3}}, "'p' .* 1, 2 or infinity. Got 3"),
        ({"metric": "minkowski", "metric_params": {"w": [1]}}, r"\['w'\] are not supported"),
        ({"metric_params": {"p": 1}}, r"\['p'\] are not supported"),
        ({"bandwidth": 0}, "'bandwidth'"),
        ({"bandwidth": np.inf}, "'bandwidth'"),
        ({"bandwidth": np.nan}, "'bandwidth'"),
        ({"bandwidth": "mise", "kernel": "tophat"}, "needs the Gaussian kernel"),
        ({"bandwidth": "mise", "metric": "l1"}, "Euclidean metric"),
    ],
)
def test_what_is_not_built_is_refused_by_name(parameters, message):
    with pytest.raises(ValueError, match=message):
        KernelDensity(**parameters).fit([[0.0], [1.0]])


@each_kernel
@each_metric
def test_samples_follow_the_kernel(kernel, metric):
    model = KernelDensity(kernel=kernel, metric=metric, bandwidth=0.5).fit([[7, 7, 7]])
    steps = (model.sample(40_000, random_state=0) - 7) / 0.5
    radii = np.linalg.norm(steps, METRICS[metric], axis=1)
    for share in (0.1, 0.5, 0.9):
        mass = log_radial_mass(kernel, 3, np.quantile(radii, share)) - log_radial_mass(kernel, 3)
        assert np.exp(mass) == pytest.approx(share, abs=0.008)
    # Points that are uniform in the ball give the directions that any radial density has.
    cube = np.random.default_rng(0).uniform(-1, 1, (100_000, 3))
    norms = np.linalg.norm(cube, METRICS[metric], axis=1)
    wanted = (cube[:, 0] / norms)[norms < 1]
    assert stats.ks_2samp(steps[:, 0] / radii, wanted).pvalue > 1e-3


def test_samples_follow_the_weights_and_are_the_same_on_every_device(device):
    X, weights = np.array([[0.0], [100], [200], [300]]), np.array([0, 1.0, 3, 0])
    wanted = KernelDensity().fit(X, sample_weight=weights).sample(4000, random_state=1)
    counts = np.bincount(np.rint(wanted[:, 0] / 100).astype(int), minlength=4)
    assert_allclose(counts, 1000 * weights, rtol=0.1)
    model = KernelDensity().fit(device.put(X), sample_weight=device.put(weights))
    assert_array_equal(device.get(model.sample(4000, random_state=1)), wanted)
    assert model.sample(0).shape == (0, 1)
    with pytest.raises(ValueError, match="'n_samples'"):
        model.sample(-1)


def test_the_training_rows_are_where_scikit_learn_keeps_them():
    assert not hasattr(KernelDensity(), "tree_")
    tree = KernelDensity().fit([[1], [2]], sample_weight=[0, 3]).tree_
    assert (tree.data.tolist(), tree.sample_weight.tolist(), tree.sum_weight) == (
        [[1], [2]],
        [0, 3],
        3,
    )


def test_weights_changed_after_the_fit_do_not_reach_a_pickle(rng):
    X, weights = rng.normal(size=(20, 1)), rng.random(20)
    model, wanted = (
        KernelDensity().fit(X, sample_weight=weights),
        log_density(X, X, 1, weights=weights),
    )
    weights[:10] = 0
    assert_allclose(pickle.loads(pickle.dumps(model)).score_samples(X), wanted)
