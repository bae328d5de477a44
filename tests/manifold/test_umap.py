import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.manifold import trustworthiness
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from gpuclassic import SVC, UMAP, KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from gpuclassic._algorithms.umap import layout
from gpuclassic._backend import threads

DIGITS, LABELS = load_digits(return_X_y=True)
KNOWN, NEW, KNOWN_LABELS, NEW_LABELS = train_test_split(DIGITS, LABELS, random_state=42)


@functools.cache
def fitted():
    return UMAP(random_state=0).fit(KNOWN)


def purity(positions, y, k=10):
    """The share of points' neighbours in the map that have their label."""
    near = NearestNeighbors(n_neighbors=k).fit(positions).kneighbors(return_distance=False)
    return np.mean(y[near] == y[:, None])


def test_the_map_of_digits_is_as_trustworthy_as_the_reference():
    assert (
        trustworthiness(DIGITS, UMAP(random_state=0).fit_transform(DIGITS), n_neighbors=15) > 0.987
    )


def test_large_groups_move_apart_within_the_default_epochs():
    """Without momentum, this map's trustworthiness is 0.982."""
    X = make_blobs(30_000, 3, centers=10, center_box=(-5, 5), random_state=0)[0]
    positions = UMAP(random_state=0).fit_transform(X)
    assert trustworthiness(X[:2000], positions[:2000], n_neighbors=5) > 0.985


def test_an_svm_on_the_map_classifies_new_digits():
    def accuracy(seed):
        model = UMAP(random_state=seed).fit(KNOWN)
        return SVC().fit(model.embedding_, KNOWN_LABELS).score(model.transform(NEW), NEW_LABELS)

    assert np.mean([accuracy(seed) for seed in range(8)]) >= 0.9667


def test_the_curve_has_the_published_constants_and_follows_the_spread():
    assert_allclose([fitted().a_, fitted().b_], [1.5769, 0.8951], atol=1e-4)
    wide = UMAP(min_dist=10, spread=100, n_epochs=0).fit(NEW)
    assert_allclose([wide.a_ * 100 ** (2 * wide.b_), wide.b_], [1.5769, 0.8951], atol=1e-4)
    given = UMAP(a=1, b=2, n_epochs=0).fit(NEW)
    assert (given.a_, given.b_) == (1, 2)


def test_a_pair_comes_to_rest_where_its_forces_balance():
    """The pull 2ab·s^(b-1) equals the pushes 2b·rate·γ/s at a·s^b = rate·γ."""
    model = UMAP(a=0.5, b=1, negative_sample_rate=3, repulsion_strength=1.5, random_state=0)
    assert_allclose(pdist(model.fit_transform([[0], [1]])), 3, rtol=0.01)


def test_a_larger_min_dist_leaves_more_room():
    def room(min_dist):
        positions = UMAP(min_dist=min_dist, random_state=0).fit_transform(NEW)
        return np.median(NearestNeighbors(n_neighbors=1).fit(positions).kneighbors()[0])

    assert room(0.8) > 2 * room(0.1) > 2 * room(0)


def test_scaling_spread_and_min_dist_together_only_scales_the_map():
    def run(scale):
        model = UMAP(spread=scale, min_dist=scale / 10, n_epochs=30, random_state=0).fit(NEW)
        return np.r_[model.embedding_, model.transform(KNOWN[:50])] / scale

    assert_array_equal(run(16), run(1))


def test_a_seed_gives_the_same_bits_for_any_threads_and_blocks(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 3)
    monkeypatch.setattr(threads, "_LEAST_SHARE", 1 << 10)

    def run(n_jobs, seed=0):
        model = UMAP(n_epochs=30, random_state=seed, n_jobs=n_jobs).fit(KNOWN)
        return np.r_[model.embedding_, model.transform(NEW)]

    alone = run(1)
    assert_array_equal(run(3), alone)
    assert not np.allclose(run(1, seed=1), alone)
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.2")
    assert_array_equal(run(2), alone)


def test_more_rows_than_a_key_can_number_get_the_same_map(monkeypatch):
    wanted = UMAP(n_epochs=5, random_state=0).fit_transform(NEW[:256])
    monkeypatch.setattr(layout, "_KEY_BITS", 32)  # which leaves room for 64 rows
    assert_array_equal(UMAP(n_epochs=5, random_state=0).fit_transform(NEW[:256]), wanted)


def test_constant_rows_are_one_point_under_correlation(rng):
    X = np.r_[NEW[:50, :61], np.ones((40, 61)) * rng.uniform(size=(40, 1))]
    assert not pdist(UMAP(metric="correlation", n_epochs=5).fit_transform(X)[50:]).any()


def test_a_row_is_placed_alike_alone_and_in_any_batch(rng):
    together, order = fitted().transform(NEW), rng.permutation(len(NEW))
    assert_array_equal(fitted().transform(np.r_[KNOWN[:5], NEW[order]])[5:], together[order])
    assert_array_equal([fitted().transform([row])[0] for row in NEW[:40]], together[:40])
    assert_array_equal(fitted().transform(scipy.sparse.csr_array(NEW)), together)
    assert_array_equal(pickle.loads(pickle.dumps(fitted())).transform(NEW), together)


def test_a_training_row_gets_its_position_and_a_near_twin_lies_beside_it(rng):
    X = rng.normal(size=(500, 30))  # whose neighbours are scattered all over the map
    model = UMAP(random_state=0).fit(X)
    assert_array_equal(model.transform(X[::-1]), model.embedding_[::-1])
    assert_allclose(
        model.transform(X + 0.01 * rng.normal(size=X.shape)), model.embedding_, atol=0.01
    )


def test_precomputed_distances_place_rows_as_the_rows_themselves_do():
    known, new = KNOWN[:300], NEW[:50]
    wanted = UMAP(init="random", random_state=0).fit(known).transform(new)
    model = UMAP(metric="precomputed", init="random", random_state=0).fit(cdist(known, known))
    assert_allclose(model.transform(cdist(new, known)), wanted)
    assert_allclose(model.transform(scipy.sparse.csr_array(cdist(new, known))), wanted)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_copies_share_a_point_and_change_nothing_else(form, rng):
    rows = np.r_[0:200, rng.integers(200, size=5000)]
    wanted = UMAP(random_state=0).fit_transform(form(NEW[:200]))
    assert_array_equal(UMAP(random_state=0).fit_transform(form(NEW[rows])), wanted[rows])


def test_rows_at_no_distance_share_a_point_under_any_metric():
    X = np.r_[NEW[:100], 3 * NEW[:10]]
    for metric, data in (("cosine", X), ("precomputed", cdist(X, X, "cosine").round(9))):
        model = UMAP(metric=metric, random_state=0).fit(data)
        assert_array_equal(model.embedding_[100:], model.embedding_[:10])
        assert_array_equal(model.transform(data), model.embedding_)


def test_equal_rows_with_different_labels_are_kept_apart():
    X, y = np.tile(NEW[:200], (2, 1)), np.repeat([0, 1], 200)
    assert purity(UMAP(random_state=0).fit_transform(X, y), y) > 0.95


@pytest.mark.parametrize("groups", [2, 100])
def test_disconnected_groups_stay_whole_and_apart(groups):
    X, y = make_blobs([20] * groups, 10, cluster_std=0.1, random_state=0)
    assert purity(UMAP(random_state=0).fit_transform(X), y) > 0.995


@given(
    st.integers(1, 40),
    st.integers(1, 5),
    st.sampled_from([2, 3, 15]),
    st.sampled_from(["spectral", "pca", "random"]),
    st.sampled_from([0, 1]),
    st.sampled_from([None, "categorical", "l2"]),
    st.integers(0, 99),
)
def test_any_few_rows_get_finite_points_that_differ_as_they_do(
    count, dimensions, n_neighbors, init, mix, target, seed
):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(count, 1 + seed % 4)), rng.integers(2, size=count)
    model = UMAP(n_neighbors, dimensions, init=init, set_op_mix_ratio=mix, n_epochs=30)
    model.set_params(
        random_state=seed, target_metric=target or "categorical", target_weight=seed % 3 / 2
    )
    positions = model.fit_transform(X, y if target else None)
    assert positions.shape == (count, dimensions)
    assert np.isfinite(np.r_[positions, model.transform(X + 0.5)]).all()
    assert_array_equal(pdist(positions) == 0, pdist(np.c_[X, y * bool(target)]) == 0)


def test_labels_part_classes_that_the_data_mixes(rng):
    X, y = rng.normal(size=(600, 5)), rng.integers(3, size=600)
    assert purity(UMAP(random_state=0).fit_transform(X, y), y) > 0.95
    assert purity(UMAP(random_state=0).fit_transform(X), y) < 0.4


def test_it_works_in_pipelines_of_frames():
    frame = pd.DataFrame(KNOWN[:500], index=range(7, 507)).add_prefix("pixel")
    for last, y in (
        (KNeighborsClassifier(), KNOWN_LABELS.astype(str)),
        (KNeighborsRegressor(), KNOWN_LABELS / 3),
    ):
        pipeline = make_pipeline(UMAP(random_state=0), last).set_output(transform="pandas")
        assert pipeline.fit(frame, y[:500]).score(frame, y[:500]) > 0.95
        positions = pipeline[0].transform(frame)
        assert (list(positions), positions.index[0]) == (["umap0", "umap1"], 7)


def test_changing_what_fit_transform_returned_leaves_the_model_alone():
    model = UMAP(n_epochs=5)
    model.fit_transform(NEW)[:] = np.nan
    assert np.isfinite(model.embedding_).all()


@pytest.mark.parametrize(
    ("parameters", "y", "cause"),
    [
        ({"min_dist": 2}, None, "must not exceed spread"),
        ({"a": 1}, None, "both a and b"),
        ({"densmap": True}, None, "densMAP is not built"),
        ({"metric_kwds": {"w": 1}}, None, "metric_kwds"),
        ({"metric": "precomputed"}, None, "must be square"),
        ({}, NEW_LABELS[1:], "inconsistent numbers of samples"),
        ({}, NEW_LABELS * np.nan, "Label unknown rows with -1"),
        ({"target_metric": "l2"}, NEW_LABELS * np.nan, "y contains NaN"),
    ],
)
def test_bad_input_is_named_and_leaves_the_last_fit(parameters, y, cause):
    model = pickle.loads(pickle.dumps(fitted()))
    with pytest.raises(ValueError, match=cause):
        model.set_params(**parameters).fit(NEW, y)
    assert_array_equal(model.embedding_, fitted().embedding_)


def test_verbose_draws_a_bar_on_standard_error(capsys):
    UMAP(n_epochs=7, verbose=True).fit(NEW)
    out, err = capsys.readouterr()
    assert (out, "UMAP: layout" in err, "7/7" in err) == ("", True, True)
