import numpy as np
import pytest
import scipy.sparse
import sklearn.neighbors
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic import NearestNeighbors
from gpuclassic._backend.devices import to_host
from tests.awkward import KINDS, awkward, true_distances

METRICS = [
    {"metric": "euclidean"},
    {"metric": "sqeuclidean"},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "cosine"},
    {"metric": "minkowski", "p": 3},
    {"metric": "minkowski", "p": 0.7},
]
every_metric = pytest.mark.parametrize(
    "metric", METRICS, ids=lambda m: "-".join(map(str, m.values()))
)


def assert_nearest(found, truth):
    distances, indices = found
    wanted = np.sort(truth, axis=1)[:, : indices.shape[1]]
    close = {"rtol": 1e-9, "atol": 1e-28 * truth.max()}
    assert_allclose(distances, wanted, **close)
    assert_allclose(np.take_along_axis(truth, indices, axis=1), wanted, **close)
    assert (np.diff(indices, axis=1)[np.diff(distances, axis=1) == 0] > 0).all()


@pytest.mark.parametrize("columns", [3, 9, 40])
@pytest.mark.parametrize("kind", KINDS)
@every_metric
def test_neighbours_are_exact_on_awkward_data(metric, kind, columns):
    X, queries = np.split(awkward(kind, 2100, columns), [2020])
    found = NearestNeighbors(n_neighbors=6, **metric).fit(X).kneighbors(queries)
    assert_nearest(found, true_distances(queries, X, **metric))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["subspace", "far_apart", "outliers", "heavy_tails"])
def test_large_searches_of_wide_rows_are_exact(kind, dtype):
    X, queries = np.split(awkward(kind, 9000, 100, dtype), [8400])
    assert_nearest(NearestNeighbors().fit(X).kneighbors(queries), true_distances(queries, X))


@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_ties_go_to_the_lowest_index(metric, columns):
    X, queries = np.split(awkward("grid", 3100, columns), [3000])
    indices = NearestNeighbors(n_neighbors=40, metric=metric).fit(X).kneighbors(queries)[1]
    assert_array_equal(indices, np.argsort(true_distances(queries, X, metric), stable=True)[:, :40])


def test_cosines_that_are_equal_on_paper_tie():
    X = [[3, 0, 0], [0, 7, 0], [0, 0.1, 0.3], [0, 0, 0], [0.1, 0, 0]]
    distances, indices = NearestNeighbors(metric="cosine").fit(X).kneighbors([[0.7, 0, 0]])
    assert_array_equal(indices, [[0, 4, 1, 2, 3]])
    assert_array_equal(distances, [[0, 0, 1, 1, 1]])


def test_a_large_exponent_neither_overflows_nor_underflows():
    X = np.array([[1e-9, 0], [3e20, 3e20], [2e-9, 2e-9]])
    distances, indices = NearestNeighbors(n_neighbors=3, p=200).fit(X).kneighbors([[0, 0]])
    assert_array_equal(indices, [[0, 2, 1]])
    assert_allclose(distances, [[1e-9, 2e-9 * 2 ** (1 / 200), 3e20 * 2 ** (1 / 200)]], rtol=1e-11)


@pytest.mark.parametrize("factor", [3, 1e3, 1e25])
@every_metric
def test_queries_far_outside_the_training_rows(metric, factor):
    X, queries = np.split(awkward("normal", 3000, 20), [2950])
    queries *= factor
    found = NearestNeighbors(**metric).fit(X).kneighbors(queries)
    assert_nearest(found, true_distances(queries, X, **metric))


@every_metric
def test_float64_queries_keep_their_digits_against_float32_rows(metric):
    X = awkward("offset", 3000, 20)
    queries = X[:60] + 1e-6 * awkward("normal", 60, 20, np.float64)
    distances = NearestNeighbors(n_neighbors=2, **metric).fit(X).kneighbors(queries)[0]
    assert_allclose(distances, np.sort(true_distances(queries, X, **metric))[:, :2], rtol=1e-5)


@given(
    kind=st.sampled_from(list(KINDS)),
    rows=st.integers(1, 2500),
    columns=st.integers(1, 70),
    share=st.floats(0, 1),
    batch=st.integers(1, 70),
    seed=st.integers(0, 99),
)
def test_any_shape_and_any_batch_give_the_same_exact_answer(
    kind, rows, columns, share, batch, seed
):
    X, queries = np.split(awkward(kind, rows + 70, columns, seed=seed), [rows])
    search = NearestNeighbors(n_neighbors=max(round(rows * share**4), 1)).fit(X)
    together = search.kneighbors(queries)
    assert_nearest(together, true_distances(queries, X))
    for part, whole in zip(search.kneighbors(queries[:batch]), together, strict=True):
        assert_array_equal(part, whole[:batch])


@pytest.mark.parametrize("columns", [3, 30])
def test_a_row_is_not_its_own_neighbour_even_among_its_copies(columns):
    X = awkward("duplicates", 1500, columns)
    X[:100] = awkward("normal", 100, columns)
    truth = true_distances(X, X)
    np.fill_diagonal(truth, np.inf)
    search = NearestNeighbors(n_neighbors=4, radius=0.0).fit(X)
    assert_array_equal(search.kneighbors()[1], np.argsort(truth, stable=True)[:, :4])
    assert_array_equal(search.radius_neighbors_graph().toarray(), truth == 0)


@pytest.mark.parametrize("block_mib", ["128", "0.05"])
@pytest.mark.parametrize(("kind", "columns"), [("normal", 2), ("far_apart", 24), ("outliers", 24)])
@every_metric
def test_radius_queries_find_every_row_within_reach(metric, kind, columns, block_mib, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", block_mib)
    X, queries = np.split(awkward(kind, 1550, columns), [1500])
    truth = true_distances(queries, X, **metric)
    radius = np.quantile(truth, 0.05, method="midpoint")
    search = NearestNeighbors(radius=radius, **metric).fit(X)
    by_index, by_distance = (
        search.radius_neighbors(queries, sort_results=s) for s in (False, True)
    )
    for i, row in enumerate(truth):
        assert_array_equal(by_index[1][i], np.flatnonzero(row <= radius))
        assert_allclose(by_index[0][i], row[row <= radius], rtol=1e-9)
        assert_allclose(row[by_distance[1][i]], np.sort(row[row <= radius]), rtol=1e-9)


@pytest.mark.parametrize(
    ("p", "point", "radius"), [(2, [3, 4, 0], 5), (3, [3, 4, 5], 6), (1, [1, 2, 3], 6)]
)
def test_the_boundary_of_a_radius_is_inside(p, point, radius):
    search = NearestNeighbors(p=p).fit([point])
    assert len(search.radius_neighbors([[0, 0, 0]], radius)[1][0]) == 1
    assert len(search.radius_neighbors([[0, 0, 0]], radius * (1 - 1e-10))[1][0]) == 0


@pytest.mark.parametrize("rows", [40, 1100])
def test_an_infinite_radius_finds_each_row_once(rows):
    indices = (
        NearestNeighbors(radius=np.inf)
        .fit(awkward("normal", rows, 2))
        .radius_neighbors([[0, 0]])[1]
    )
    assert_array_equal(indices[0], np.arange(rows))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("sparse", [(True, True), (True, False), (False, True)])
def test_sparse_rows_with_a_column_far_from_zero(metric, sparse, rng):
    data = rng.poisson(0.1, (2100, 60)) * rng.random((2100, 60))
    data[5:-5, 7] += 1.7e9
    X, queries = np.split(data, [2000])
    given_X, given_queries = (
        scipy.sparse.coo_array(a) if s else a for a, s in zip((X, queries), sparse, strict=True)
    )
    distances = NearestNeighbors(metric=metric).fit(given_X).kneighbors(given_queries)[0]
    assert_allclose(
        distances, np.sort(true_distances(queries, X, metric))[:, :5], rtol=1e-9, atol=1e-29
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precomputed_distances_dense_and_as_a_graph(dtype):
    X, queries = np.split(awkward("grid", 1300, 6), [1200])
    own, new = (true_distances(a, X).astype(dtype) for a in (X, queries))
    plain, given = NearestNeighbors().fit(X), NearestNeighbors(metric="precomputed").fit(own)
    assert_array_equal(given.kneighbors(new)[1], plain.kneighbors(queries)[1])
    assert_array_equal(given.kneighbors()[1], plain.kneighbors()[1])
    assert (given.radius_neighbors_graph(new) != plain.radius_neighbors_graph(queries)).nnz == 0

    graph = plain.kneighbors_graph(X, 9, mode="distance")  # with explicit zeros
    given = NearestNeighbors(metric="precomputed").fit(graph)
    assert_array_equal(given.kneighbors()[1], plain.kneighbors()[1])
    assert_array_equal(np.sort(given.radius_neighbors(graph, 9)[1][3]), np.sort(graph[3].indices))
    with pytest.raises(ValueError, match="10 neighbors per sample are required"):
        given.kneighbors(graph, 10)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("method", ["kneighbors_graph", "radius_neighbors_graph"])
def test_graphs_are_those_of_scikit_learn(method, mode):
    X = awkward("normal", 200, 3, np.float64)
    ours, theirs = (
        getattr(kind().fit(X), method)(mode=mode)
        for kind in (NearestNeighbors, sklearn.neighbors.NearestNeighbors)
    )
    assert type(ours) is type(theirs)
    assert_allclose(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize(
    ("parameters", "name", "extra"),
    [
        ({}, "euclidean", {}),
        ({"p": np.inf}, "chebyshev", {}),
        ({"metric_params": {"p": 1}}, "manhattan", {}),
        ({"p": 3}, "minkowski", {"p": 3, "w": None}),
        ({"metric": "l1"}, "l1", {}),
    ],
)
def test_effective_metric(parameters, name, extra):
    search = NearestNeighbors(**parameters).fit([[0.0]])
    assert (search.effective_metric_, search.effective_metric_params_) == (name, extra)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda X: NearestNeighbors(metric="hamming").fit(X), "Got 'hamming'"),
        (lambda X: NearestNeighbors(metric=max).fit(X), "'metric' parameter"),
        (
            lambda X: NearestNeighbors(metric_params={"w": [1, 2]}).fit(X),
            r"\['w'\] are not supported",
        ),
        (lambda X: NearestNeighbors(p=0.01).fit(X), "too small"),
        (lambda X: NearestNeighbors(p=3).fit(scipy.sparse.csr_array(X)), "not valid for sparse"),
        (lambda X: NearestNeighbors(metric="precomputed").fit(X), "must be square"),
        (lambda X: NearestNeighbors(metric="precomputed").fit(-X[:2]), "Negative values"),
        (lambda X: NearestNeighbors().fit(X).kneighbors(X, 6), "n_neighbors <= n_samples_fit"),
        (lambda X: NearestNeighbors().fit(X).kneighbors(), "n_neighbors < n_samples_fit"),
        (lambda X: NearestNeighbors().fit(X).kneighbors(X, 2.0), "'n_neighbors' parameter"),
        (lambda X: NearestNeighbors().fit(X).radius_neighbors(X, -1), "'radius' parameter"),
        (lambda X: NearestNeighbors().fit(X).kneighbors_graph(X, mode="x"), "'mode' parameter"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(use, message):
    with pytest.raises(ValueError, match=message):
        use(np.ones((5, 2)))


@pytest.mark.parametrize("columns", [3, 40])
def test_all_parallel_rows_tie_at_a_cosine_distance_of_zero(columns, rng, device):
    X = rng.random((3000, 1)) * rng.random(columns)
    X[::3] = rng.random((1000, columns))
    search = NearestNeighbors(metric="cosine", radius=0).fit(device.put(X))
    queries = device.put(X[1:120:3])
    assert_array_equal(to_host(search.kneighbors(queries)[1]), [[1, 2, 4, 5, 7]] * 40)
    assert search.radius_neighbors_graph(queries).nnz == 40 * 2000
