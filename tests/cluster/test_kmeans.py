import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning

from gpuclassic import KMeans
from tests.awkward import KINDS, awkward, true_distances

ignoring_too_few_clusters = pytest.mark.filterwarnings("ignore:Number of distinct clusters")


def textbook_lloyd(X, centres, steps):
    for _ in range(steps):
        labels = true_distances(X, centres).argmin(axis=1)
        means = [X[labels == c].mean(axis=0, dtype=np.longdouble) for c in range(len(centres))]
        centres = np.array(means).astype(X.dtype)
    return centres, true_distances(X, centres).argmin(axis=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "columns"), [(500, 5), (12_000, 5), (3000, 60)])
@pytest.mark.parametrize(
    "kind", ["normal", "offset", "far_apart", "tiny_units", "huge_units", "subspace", "outliers"]
)
def test_skipping_rows_by_bounds_takes_the_textbook_steps(kind, rows, columns, dtype):
    X = awkward(kind, rows, columns, dtype)
    start = X[:23] if kind != "outliers" else X[np.argsort(-np.abs(X).max(axis=1))[:23]]
    model = KMeans(23, init=start, max_iter=12, tol=0).fit(X)
    centres, labels = textbook_lloyd(X.astype(model.cluster_centers_.dtype), start, 12)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centres, rtol=1e-6)


@ignoring_too_few_clusters
@pytest.mark.parametrize("kind", KINDS)
def test_inertia_score_and_distances_are_right_on_awkward_data(kind):
    X = awkward(kind, 700, 6)
    model = KMeans(9, random_state=0).fit(X)
    truth = true_distances(X, model.cluster_centers_)
    assert_allclose(truth[np.arange(700), model.labels_], truth.min(axis=1), rtol=1e-14)
    assert_array_equal(model.predict(X), model.labels_)
    assert (
        model.inertia_
        == -model.score(X)
        == pytest.approx((truth.min(axis=1) ** 2).sum(), rel=1e-12, abs=0)
    )
    assert_allclose(model.transform(X), truth, rtol=1e-6)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_a_seed_gives_the_clustering_of_scikit_learn_on_small_data(seed, init):
    X = load_digits().data + np.random.default_rng(0).normal(scale=0.01, size=(1797, 64))
    ours, theirs = (
        kind(10, init=init, n_init=2, random_state=seed).fit(X)
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert (ours.n_iter_, ours.inertia_) == (theirs.n_iter_, pytest.approx(theirs.inertia_))


def test_seeding_from_a_pool_is_as_good_as_from_all_the_rows():
    X = make_blobs(15_000, 8, centers=60, cluster_std=1.5, random_state=0)[0]
    ours, theirs = (
        np.mean([kind(60, max_iter=1, random_state=seed).fit(X).inertia_ for seed in range(8)])
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert ours < 1.04 * theirs


@pytest.mark.parametrize("seed", range(5))
def test_seeding_finds_tiny_clusters_at_every_scale(seed, rng):
    X = rng.normal(size=(60_000, 2))
    X[[11, 22_222, 33_333, 59_999], 0] = [1e4, 1e7, 1e10, 1e13]
    sizes = np.bincount(KMeans(5, random_state=seed).fit(X).labels_)
    assert sorted(sizes) == [1, 1, 1, 1, 59_996]


@given(seed=st.integers(0, 999), k=st.integers(1, 6), columns=st.integers(1, 40))
def test_weights_act_as_repeats_and_the_order_of_rows_does_not_matter(seed, k, columns):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(80, columns)).astype(np.float32), rng.integers(4, size=80)
    weights[:k] = 1
    weighted = KMeans(k, init=X[:k]).fit(X, sample_weight=weights)
    repeated = KMeans(k, init=X[:k]).fit(rng.permutation(X.repeat(weights, axis=0)))
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-12)
    assert weighted.score(X, sample_weight=weights) == -weighted.inertia_


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_rows_without_weight_attract_no_centre(init, unit):
    X, weights = [[0], [1], [1e6], [2e6]], np.array([1, 1, 0, 0]) * unit
    model = KMeans(2, init=init, random_state=0).fit(X, sample_weight=weights)
    assert sorted(model.cluster_centers_.ravel()) == [0, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_empty_clusters_are_reseeded_and_duplicates_end_the_loop(dtype, rng):
    X = np.repeat(10 * rng.normal(size=(5, 2)), [9, 7, 5, 3, 1], axis=0).astype(dtype)
    start = 500 + 10 * rng.normal(size=(7, 2))
    enough = KMeans(5, init=start[:5]).fit(X)
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(5\)"):
        too_many = KMeans(7, init=start).fit(X)
    for model in (enough, too_many):
        assert model.n_iter_ < 10
        assert_allclose(model.cluster_centers_[model.labels_], X, rtol=1e-15)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_sparse_rows_give_the_dense_result(offset, rng):
    X = rng.poisson(0.3, (600, 30)) * rng.random((600, 30))
    X[:, 3] += offset
    sparse, dense = (
        KMeans(6, random_state=0).fit(form(X)) for form in (scipy.sparse.csr_matrix, np.asarray)
    )
    assert_array_equal(sparse.labels_, dense.labels_)
    assert_array_equal(sparse.cluster_centers_, dense.cluster_centers_)
    assert_allclose(sparse.transform(scipy.sparse.csr_array(X)), dense.transform(X), rtol=1e-9)


def test_the_best_of_several_starts_is_kept():
    X, starts = (
        [[0], [1], [10], [11], [30]],
        iter([[[0], [1], [9]], [[0], [9], [30]], [[0], [1], [9]]]),
    )
    model = KMeans(3, init=lambda X, k, random_state: next(starts), n_init=3, max_iter=1).fit(X)
    assert model.inertia_ == 1


def test_verbose_draws_a_bar_on_standard_error_only(capsys):
    KMeans(2, random_state=0).fit([[0], [1], [5]])
    assert capsys.readouterr() == ("", "")
    KMeans(2, verbose=1, random_state=0).fit([[0], [1], [5]])
    out, err = capsys.readouterr()
    assert (out, "KMeans: run 1 of 1" in err) == ("", True)


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({"n_clusters": 4}, None, "n_samples=3 should be >= n_clusters=4"),
        ({"init": [[0, 0]]}, None, "shape of the initial centers"),
        ({"init": [[0], [np.nan]]}, None, "init contains NaN"),
        ({}, [1, -1, 1], "Negative values"),
        ({}, [1, np.nan, 1], "NaN or infinity"),
        ({}, [0, 0, 0], "non-zero"),
        ({}, [1, 1], "sample_weight.shape"),
    ],
)
def test_bad_starts_and_weights_are_refused(parameters, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**{"n_clusters": 2} | parameters).fit([[0], [1], [2]], sample_weight=weights)
