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
