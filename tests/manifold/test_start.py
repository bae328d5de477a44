import itertools

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs, make_swiss_roll

from gpuclassic import PCA, UMAP
from gpuclassic._algorithms.umap.components import component_labels
from gpuclassic._algorithms.umap.graph import Graph
from gpuclassic._backend.devices import to_host


def start_of(X, **parameters):
    return UMAP(n_epochs=0, random_state=0, **parameters).fit(X)


@given(st.integers(1, 300), st.floats(0, 1.5), st.integers(0, 99))
def test_components_are_those_of_scipy(count, density, seed):
    ends = np.random.default_rng(seed).integers(count, size=(2, int(density * count)))
    matrix = scipy.sparse.csr_array((np.ones(ends.shape[1]), ends), shape=(count, count))
    matrix = (matrix + matrix.T).sorted_indices()
    groups = connected_components(matrix)[1]
    graph = Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
    assert_array_equal(component_labels(graph), np.unique(groups, return_index=True)[1][groups])


@pytest.mark.parametrize("count", [30, 600])
def test_the_spectral_start_is_the_laplacian_eigenmap(count, rng):
    model = start_of(rng.uniform(size=(count, 2)) * [1.5, 1], n_neighbors=8)
    weights = model.graph_.toarray().astype(float)
    degrees = np.diag(weights.sum(axis=1))
    vectors = scipy.linalg.eigh(degrees - weights, degrees, subset_by_index=(1, 2))[1]
    for found, wanted in zip(model.embedding_.T, vectors.T, strict=True):
        assert abs(np.corrcoef(found, wanted)[0, 1]) > 0.999


def test_the_spectral_start_unrolls_a_long_sheet():
    X, along = make_swiss_roll(5000, random_state=0)
    assert abs(spearmanr(start_of(X).embedding_[:, 0], along)[0]) > 0.995


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("sizes", [[40, 40], [1500, 16, 16], [20] * 80])
def test_disconnected_groups_start_apart(sizes, dimensions):
    X, y = make_blobs(sizes, 9, cluster_std=0.01, random_state=0)
    start = start_of(X, n_components=dimensions).embedding_
    boxes = [(start[y == c].min(axis=0), start[y == c].max(axis=0)) for c in range(len(sizes))]
    for (low, high), (other_low, other_high) in itertools.combinations(boxes, 2):
        assert (high < other_low).any() or (other_high < low).any()


def test_a_large_group_is_not_squeezed_by_a_small_far_one(rng):
    X = np.r_[rng.uniform(size=(2000, 2)), 1e6 + rng.uniform(size=(16, 2))]
    assert (np.ptp(start_of(X).embedding_[:2000], axis=0) > 7).all()


def test_clumps_that_hang_by_faint_edges_do_not_flatten_the_start(rng):
    sheet = rng.uniform(size=(600, 2)) * [1.5, 1]
    clumps = np.repeat([[4, 0], [-3, 0], [0, 4]], 8, axis=0) + 0.1 * rng.normal(size=(24, 2))
    model = start_of(np.r_[sheet, clumps])
    assert connected_components(model.graph_)[0] == 1
    for found, wanted in zip(model.embedding_[:600].T, sheet.T, strict=True):
        assert abs(spearmanr(found, wanted)[0]) > 0.9


@pytest.mark.parametrize("dimensions", [2, 4])
def test_many_small_sheets_each_start_unfolded(dimensions, rng):
    sizes = [10, 700, *rng.integers(100, 130, size=70), 10]
    sheets = [rng.uniform(size=(size, 2)) + 100 * rng.uniform(size=2) for size in sizes]
    X = np.concatenate([np.c_[sheet, np.full(len(sheet), 9 * n)] for n, sheet in enumerate(sheets)])
    starts = np.split(
        start_of(X, n_neighbors=8, n_components=dimensions).embedding_, np.cumsum(sizes)
    )
    for sheet, start in zip(sheets[1:-1], starts[1:], strict=False):
        unexplained = np.linalg.lstsq(np.c_[start, np.ones(len(start))], sheet, rcond=None)[1].sum()
        assert unexplained < 0.5 * len(sheet) * sheet.var(axis=0).sum()


@pytest.mark.parametrize("init", ["spectral", "pca"])
def test_empty_sparse_columns_change_nothing(init):
    X = scipy.sparse.csr_array(make_blobs([20] * 30, 25, cluster_std=0.01, random_state=0)[0])
    wide = scipy.sparse.csr_array((X.data, X.indices * 1000, X.indptr), shape=(600, 25_000))
    assert_array_equal(start_of(wide, init=init).embedding_, start_of(X, init=init).embedding_)


def test_groups_in_a_row_start_in_their_order():
    X, y = make_blobs(400, centers=[[0, 0], [50, 0], [100, 0], [150, 0]], random_state=0)
    start = start_of(X, n_components=1).embedding_[:, 0]
    assert abs(spearmanr([start[y == c].mean() for c in range(4)], range(4))[0]) == 1


def test_principal_and_given_starts_are_stretched_to_fill_the_square(rng):
    X = rng.normal(size=(100, 5)) * [9, 5, 1, 1, 1]
    scores = PCA(2).fit_transform(X)
    wanted = 10 * (scores - scores.min(axis=0)) / np.ptp(scores, axis=0)
    for init in ("pca", scores, scores.tolist()):
        assert_allclose(start_of(X, init=init).embedding_, wanted, atol=2e-4)
    with pytest.raises(ValueError, match=r"init has the shape \(99, 2\)"):
        start_of(X, init=scores[1:])


def test_rough_starts_with_a_tied_target_are_the_same_on_every_device(device, rng, monkeypatch):
    monkeypatch.setattr("gpuclassic._algorithms.umap.start._MOST_EIGENMAPS", 2)
    X = rng.uniform(size=(230, 2)) + np.repeat([0, 50, 99], [110, 105, 15])[:, None]
    y = np.r_[np.zeros(220), np.arange(10)]
    model = UMAP(6, n_epochs=0, target_metric="l2", random_state=0)
    wanted = model.fit_transform(X, y)
    assert_allclose(to_host(model.fit_transform(device.put(X), y)), wanted, atol=1e-4)
