import dataclasses
import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import silhouette_score

from gpuclassic import KChoice, KMeans, choose_k
from gpuclassic._backend.devices import device_of
from tests.awkward import KINDS, awkward
from tests.cluster.problems import abridged, blobs, rotation

FEW = range(1, 5)


def chosen(X, ks=range(1, 8), seed=0, **options):
    return choose_k(X, ks, random_state=seed, **options).k


def assert_same_table(one, other):
    assert one.choices == other.choices
    for name, column in one.table.items():
        assert_array_equal(column, other.table[name], err_msg=name)


@pytest.mark.parametrize("sizes", [[25] * 5, [700, 200, 40, 40, 40]], ids=["equal", "unequal"])
@pytest.mark.parametrize("columns", [1, 2, 10, 40])
def test_five_clear_blobs_are_found(columns, sizes):
    assert chosen(blobs(np.random.default_rng(columns), sizes, columns), seed=columns) == 5


@pytest.mark.parametrize("rows", [12, 200, 20_000])
@pytest.mark.parametrize("columns", [1, 2, 10])
def test_uniform_noise_is_one_cluster(rows, columns, rng):
    assert chosen(rng.random((rows, columns)), FEW, seed=rows) == 1


@pytest.mark.parametrize(("levels", "columns", "step"), [(4, 1, 1), (6, 1, 0.1), (6, 2, 1e-9)])
def test_rounded_noise_is_one_cluster(levels, columns, step, rng):
    X = (step * rng.integers(levels, size=(3000, columns))).astype(np.float32)
    assert chosen(X, FEW) == 1


def test_rounded_blobs_are_still_found(rng):
    assert chosen(blobs(rng, [60] * 3, 2, apart=7).round(), FEW) == 3


@pytest.mark.parametrize("seed", range(2))
def test_a_close_call_is_settled_by_more_structureless_sets(seed):
    """Two touching groups, whose gap is about five standard deviations."""
    quantiles = [scipy.stats.norm.ppf(np.linspace(0.004, 0.996, rows)) for rows in (100, 170)]
    assert chosen(np.r_[quantiles[0], 4.3 + quantiles[1]][:, None], [1, 2], seed) == 2


def test_a_stable_split_of_a_box_does_not_pass(rng):
    choice = choose_k(rng.random((1000, 2)) * [6, 1] @ rotation(rng, 2), FEW, random_state=0)
    assert choice.table["prediction_strength"][1] > 0.8
    assert_array_equal(choice.table["passes"], [True, False, False, False])
    assert_allclose(choice.table["gap"], 0, atol=0.1)


@pytest.mark.parametrize("sides", [[1], [1, 1], [9, 1, 1]])
def test_a_gaussian_is_one_cluster(sides, rng):
    assert chosen(rng.normal(size=(600, len(sides))) * sides, FEW) == 1


def test_long_clusters_are_not_cut_though_the_cuts_are_stable(rng):
    X = rng.random((1200, 2)) * [6, 0.2] + np.repeat([[0, 0], [0, 20]], 600, axis=0)
    choice = choose_k(X, FEW, random_state=0)
    assert choice.table["prediction_strength"][3] > 0.8
    assert choice.table["gap"][3] > choice.table["gap"][1]
    assert choice.k == 2


@pytest.mark.parametrize(
    ("unit", "offset", "dtype"),
    [(1e-90, 0, float), (1e90, 0, float), (1e-20, 0, np.float32), (1, 1e6, np.float32)],
)
def test_units_and_origin_do_not_matter(unit, offset, dtype, rng):
    for X, k in (blobs(rng, [40] * 3, 2), 3), (9 * rng.random((120, 2)), 1):
        assert chosen((X * unit + offset).astype(dtype), FEW) == k


@pytest.mark.parametrize("rows", [60, 5000])
def test_a_far_outlier_is_a_cluster_of_its_own(rows, rng):
    X = np.r_[blobs(rng, [rows] * 2, 2), [[1e5, 0], [0, 1e12]]]
    assert chosen(X, range(1, 6)) == 4


@pytest.mark.parametrize("distinct", [1, 2, 4])
def test_numbers_above_the_distinct_rows_are_left_out(distinct, rng):
    choice = choose_k(rng.random((distinct, 3)).repeat(25, axis=0), random_state=0)
    assert_array_equal(choice.table["k"], range(1, distinct + 1))
    assert set(choice.choices.values()) == {distinct}


@settings(max_examples=25)
@given(
    kind=st.sampled_from(list(KINDS)),
    rows=st.integers(1, 40),
    columns=st.sampled_from([1, 3, 30]),
    ks=st.sets(st.integers(2, 9), max_size=2),
    lightest=st.sampled_from([1, 1e-3, 1e-300]),
)
def test_awkward_data_gives_a_whole_table(kind, rows, columns, ks, lightest):
    X, weights = awkward(kind, rows, columns), np.geomspace(1, lightest, rows)
    choice = choose_k(X, {1} | ks, random_state=0, sample_weight=weights)
    table = pd.DataFrame(choice.table).set_index("k")
    assert set(choice.choices.values()) <= set(table.index) <= {1} | ks
    assert choice.k == table.index[table.passes].max()
    assert table.isna().sum().sum() == np.isnan(table.silhouette[1]) == 1
    assert table.silhouette.drop(1).between(-1, 1).all()
    assert table.prediction_strength.between(0, 1).all()


def test_the_table_describes_the_clusterings(rng):
    X = blobs(rng, [60, 50, 40], 3)
    choice = choose_k(X, np.array([3, 1, 4, 2, 3]), "silhouette", 0)
    model = KMeans(3, n_init=3, random_state=0).fit(X)
    assert (choice.k, choice.criterion) == (3, "silhouette")
    assert choice.choices == {"prediction_strength": 3, "silhouette": 3, "elbow": 3}
    assert_array_equal(choice.table["k"], [1, 2, 3, 4])
    assert_allclose(choice.table["inertia"][[0, 2]], [150 * X.var(axis=0).sum(), model.inertia_])
    assert choice.table["silhouette"][2] == pytest.approx(silhouette_score(X, model.labels_))
    assert_array_equal(choice.table["prediction_strength"][[0, 2]], 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        choice.k = 2


def test_the_criterion_sets_k_and_no_other_result(rng):
    X = rng.random((150, 2))
    first, *others = (
        choose_k(X, range(1, 6), name, 0) for name in ("prediction_strength", "silhouette", "elbow")
    )
    for choice in others:
        assert choice.k == choice.choices[choice.criterion] != first.k
        assert_same_table(choice, first)


def test_the_strongest_is_taken_if_none_passes(rng):
    choice = choose_k(rng.random((1000, 2)), [3, 4, 7], random_state=0)
    assert (choice.k, choice.table["passes"].any()) == (4, False)


def test_a_choice_prints_as_a_table():
    table = {"k": [1, 12], "inertia": [1e9, 2.5], "silhouette": [np.nan, 0.5], "passes": [True] * 2}
    choices = {"silhouette": 12, "elbow": 12}
    choice = KChoice(12, "elbow", {name: np.array(v) for name, v in table.items()}, choices)
    assert str(choice).splitlines() == [
        "k = 12, by elbow",
        " k  inertia  silhouette  passes  chosen by",
        " 1    1e+09           -     yes",
        "12      2.5       0.500     yes  silhouette, elbow",
    ]


def test_weights_can_hide_a_cluster_or_make_one(rng):
    X = np.r_[blobs(rng, [50, 50], 2), 90 + rng.normal(size=(50, 2))]
    weighted = choose_k(X, FEW, random_state=0, sample_weight=[4] * 100 + [0] * 50)
    plain = choose_k(X[:100], FEW, random_state=0)
    assert weighted.k == 2
    plain.table["inertia"] *= 4
    assert_same_table(plain, weighted)
    line = np.linspace(-1, 1, 600)
    peaks = np.exp(-((np.abs(line) - 0.7) ** 2) / 0.02)
    assert (chosen(line[:, None], FEW), chosen(line[:, None], FEW, sample_weight=peaks)) == (1, 2)


def test_sparse_rows_give_the_dense_table(rng):
    X = rng.poisson(np.repeat(6 * np.eye(3), [60, 50, 40], axis=0).repeat(10, axis=1)) * 1.1
    sparse, dense = (choose_k(rows, FEW, random_state=0) for rows in (scipy.sparse.csr_array(X), X))
    assert sparse.k == dense.k == 3
    for name, column in dense.table.items():
        assert_allclose(sparse.table[name][:3], column[:3], rtol=1e-6, err_msg=name)


def test_threads_and_blocks_change_no_bit(rng, monkeypatch):
    X = blobs(rng, [3000, 2000], 30, apart=3).astype(np.float32)
    threaded = choose_k(X, [1, 2, 3], random_state=0)
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.5")
    assert_same_table(choose_k(X, [1, 2, 3], random_state=0, n_jobs=1), threaded)


def test_a_million_rows_need_only_a_few_vectors(rng):
    X = rng.standard_normal((1_000_000, 2), np.float32)
    X[::3] += 12
    chosen(X[:50], [1, 2], device="cpu")  # compiling takes memory too
    tracemalloc.start()
    try:
        choice = choose_k(X, [1, 2], random_state=0, device="cpu")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (choice.k, peak < 80 * len(X)) == (2, True)
    assert choice.table["inertia"][1] == pytest.approx(X.size, rel=0.01)
    assert choice.table["silhouette"][1] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"ks": ks}, "'ks' parameter") for ks in (5, [], [0, 1], [1.5], [True], "12", [[1, 2]])),
        ({"ks": range(1, 10**12)}, "from 1 to 2048"),
        ({"ks": itertools.count(1)}, "Got 2049 instead"),
        ({"ks": [3, 4]}, "only 2 distinct row"),
        ({"criterion": "gap"}, "'criterion' parameter"),
        ({"random_state": -1}, "'random_state' parameter"),
        ({"verbose": "yes"}, "'verbose' parameter"),
        ({"device": "gpu"}, "'device' parameter"),
        ({"n_jobs": 0}, "'n_jobs' parameter"),
        ({"sample_weight": [1, -1, 1]}, "Negative values"),
        ({"X": [[0], [np.nan]]}, "NaN, and choose_k"),
        ({"X": [0, 1]}, "Expected 2D array"),
        ({"X": np.empty((0, 2))}, "0 sample"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        choose_k(**{"X": [[0], [1], [1]]} | arguments)


def test_verbose_draws_a_bar_on_standard_error(capsys):
    choose_k([[0], [1]], verbose=1)
    out, err = capsys.readouterr()
    assert (out, "choosing k" in err) == ("", True)


def test_auto_fits_the_chosen_number_and_keeps_the_choice(rng):
    X, weights = pd.DataFrame(blobs(rng, [30] * 5, 2), columns=["a", "b"]), rng.uniform(1, 2, 150)
    model = KMeans("auto", random_state=0).fit(X, sample_weight=weights)
    model = pickle.loads(pickle.dumps(model))
    assert (model.n_clusters, model.n_clusters_, model.transform(X).shape) == ("auto", 5, (150, 5))
    assert_same_table(model.choice_, choose_k(X, random_state=0, sample_weight=weights))
    assert_array_equal(np.bincount(model.predict(X)), 30)
    model.set_params(n_clusters=2).fit(X)
    assert (model.n_clusters_, hasattr(model, "choice_")) == (2, False)


def test_a_poor_start_cannot_spoil_the_clustering_that_was_chosen(rng):
    X, asked = blobs(rng, [30] * 5, 1), []

    def crowded(X, k, random_state):
        asked.append(k)
        return np.sort(X, axis=0)[:k]

    model = KMeans("auto", init=crowded, n_init=2, max_iter=1, random_state=0).fit(X)
    assert asked == [5, 5]
    assert_array_equal(np.bincount(model.labels_), 30)


def test_auto_runs_where_the_rows_are(strict):
    with abridged():
        model = KMeans("auto", random_state=0).fit(strict.put(np.array([[0.0], [9.0]] * 20)))
    assert (model.n_clusters_, device_of(model.labels_)) == (2, strict)


def test_auto_refuses_an_array_of_centres():
    with pytest.raises(ValueError, match="fixes their number"):
        KMeans("auto", init=[[0], [1]]).fit([[0], [1], [2]])
