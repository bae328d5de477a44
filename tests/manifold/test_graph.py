import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from gpuclassic import UMAP, NearestNeighbors
from tests.manifold.textbook import directed, reconnected, symmetric

X = np.random.default_rng(0).normal(size=(120, 7)) * np.geomspace(3, 0.3, 7)
DISTANCES = cdist(X, X)
GRAPH = symmetric(directed(DISTANCES, 15)[0])


def graph_of(data, y=None, **parameters):
    return UMAP(n_epochs=0, init="random", **parameters).fit(data, y).graph_.toarray()


@pytest.mark.parametrize("n_neighbors", [3, 15, 16, 70])
@pytest.mark.parametrize(("connectivity", "mix"), [(1, 1), (0, 0.3), (0.5, 0), (1.7, 1)])
def test_the_graph_is_the_textbook_one(n_neighbors, connectivity, mix, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.05")
    model = UMAP(n_neighbors, local_connectivity=connectivity, set_op_mix_ratio=mix, n_epochs=0)
    strengths, rhos, sigmas = directed(DISTANCES, n_neighbors, connectivity)
    assert_allclose(model.fit(X).graph_.toarray(), symmetric(strengths, mix), atol=1e-6)
    assert_allclose(model.rhos_, rhos, rtol=1e-12)
    assert_allclose(model.sigmas_, sigmas, rtol=1e-6)
    assert model.graph_.has_canonical_format
    assert (model.graph_ != model.graph_.T).nnz == 0


def test_sigma_is_found_where_distances_span_many_scales(rng):
    points = np.exp(rng.uniform(-12, 12, (60, 1)))
    wanted = symmetric(directed(cdist(points, points), 30)[0])
    assert_allclose(graph_of(points, n_neighbors=30), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("metric", "options"),
    [(name, {}) for name in ("cityblock", "chebyshev", "sqeuclidean", "cosine", "correlation")]
    + [("minkowski", {"p": 3})],
)
def test_each_metric(metric, options):
    wanted = symmetric(directed(cdist(X, X, metric, **options), 15)[0])
    assert_allclose(graph_of(X, metric=metric, metric_kwds=options), wanted, atol=1e-6)


@pytest.mark.parametrize("change", [lambda a: a * 1e-60, lambda a: a * 1e60, lambda a: a + 1e7])
def test_units_and_offsets_do_not_matter(change):
    assert_allclose(graph_of(change(X)), GRAPH, atol=1e-6)


def test_every_way_to_give_neighbours_gives_the_same_graph(rng):
    search = NearestNeighbors(n_neighbors=20).fit(X)
    with_self, others = search.kneighbors(X)[::-1], search.kneighbors(n_neighbors=14)[::-1]
    shuffled = tuple(part[:, np.random.default_rng(0).permutation(20)] for part in with_self)
    unrelated = rng.normal(size=X.shape)
    for graph in (
        graph_of(scipy.sparse.csr_array(X)),
        graph_of(DISTANCES, metric="precomputed"),
        graph_of(search.kneighbors_graph(X, mode="distance"), metric="precomputed"),
        graph_of(search.kneighbors_graph(None, 14, mode="distance"), metric="precomputed"),
        graph_of(unrelated, precomputed_knn=(*with_self, None)),
        graph_of(unrelated, precomputed_knn=[part.tolist() for part in others]),
        graph_of(unrelated, precomputed_knn=shuffled),
    ):
        assert_allclose(graph, GRAPH, atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda i, d: (i[:-1], d[:-1]), "a row for each of the 120 rows"),
        (lambda i, d: (i[:, :9], d[:, :9]), "needs 14 neighbours"),
        (lambda i, d: (d, i), "integer indices"),
        (lambda i, d: (i - 1, d), "between 0 and 119"),
        (lambda i, d: (i + 1, d), "between 0 and 119"),
        (lambda i, d: (i // 2, d), "same neighbour twice"),
        (lambda i, d: (i, -d), "negative"),
        (lambda i, d: (i, d * np.nan), "NaN"),
        (lambda i, d: (i, None), "must be a tuple"),
    ],
)
def test_bad_neighbours_are_refused(spoil, cause):
    found = NearestNeighbors(n_neighbors=15).fit(X).kneighbors(X)[::-1]
    with pytest.raises(ValueError, match=cause):
        UMAP(precomputed_knn=spoil(*found)).fit(X)


def test_a_sparse_matrix_of_too_few_distances_is_refused():
    few = NearestNeighbors().fit(X).kneighbors_graph(mode="distance")
    with pytest.raises(ValueError, match=r"14 other rows.*only 5"):
        UMAP(metric="precomputed").fit(few)


@pytest.mark.parametrize("weight", [0, 0.5, 0.8])
@pytest.mark.parametrize(
    "form", [np.array, np.float32, lambda y: [v if v < 0 else "abc"[v] for v in y]]
)
def test_labels_weaken_the_edges_between_classes(weight, form, rng):
    y = rng.integers(-1, 3, len(X))
    apart = np.where((y < 0) | (y < 0)[:, None], 1, (y != y[:, None]) * 2.5 / (1 - weight))
    wanted = reconnected(GRAPH * np.exp(-apart))
    assert_allclose(graph_of(X, form(y), target_weight=weight), wanted, atol=1e-6)


@pytest.mark.parametrize("weight", [0.25, 0.5, 0.9])
def test_a_numeric_target_is_intersected_with_the_data(weight, rng):
    y = rng.normal(size=(len(X), 2))
    target = symmetric(directed(cdist(y, y, "cityblock"), 8)[0])
    a = np.maximum(GRAPH, GRAPH[GRAPH > 0].min() / 2)
    b = np.maximum(target, np.clip(target[target > 0].min() / 2, 1e-8, 1e-4))
    both = (a ** (1 - weight) * b**weight) ** (1 / max(weight, 1 - weight)) * (GRAPH + target > 0)
    found = graph_of(X, y, target_metric="l1", target_weight=weight, target_n_neighbors=8)
    assert_allclose(found, reconnected(both), atol=1e-6)


@pytest.mark.parametrize("levels", [1, 3])
def test_a_target_of_few_values_keeps_the_neighbours_that_share_one(levels):
    y = np.arange(len(X)) % levels
    wanted = reconnected(GRAPH * np.where(y == y[:, None], 1, 1e-4))
    assert_allclose(graph_of(X, y, target_metric="l2"), wanted, atol=1e-6)


def test_a_rare_value_of_a_target_still_finds_its_own_neighbours():
    y = np.r_[np.zeros(100), 100 + np.arange(20)]
    graph = graph_of(X, y, target_metric="l2")
    assert_array_equal(graph[:100, :100] > 0, GRAPH[:100, :100] > 0)
    assert (np.diag(graph[100:, 100:], 1) > 0).all()


def test_a_copy_is_joined_to_its_first_and_leaves_the_rest_of_the_graph_alone():
    rows = np.r_[0:50, [3] * 40, 50:120, 7]
    graph, firsts = graph_of(X[rows]), np.r_[0:50, 90:160]
    assert_allclose(graph[np.ix_(firsts, firsts)], GRAPH, atol=1e-6)
    assert_array_equal(graph[np.r_[50:90, 160]], np.eye(161)[[3] * 40 + [7]])
    assert_array_equal(graph, graph.T)
