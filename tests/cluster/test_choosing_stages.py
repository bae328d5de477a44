"""Each stage of choosing k, against a naive twin or a closed form."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import silhouette_samples

from gpuclassic._algorithms.choosing.criteria import elbow
from gpuclassic._algorithms.choosing.gap import Structureless
from gpuclassic._algorithms.choosing.ladder import Ladder, ward_groups
from gpuclassic._algorithms.choosing.rounding import rounding_variance
from gpuclassic._algorithms.choosing.sample import draw_sample
from gpuclassic._algorithms.choosing.silhouette import silhouettes
from gpuclassic._algorithms.choosing.strength import least_share_kept
from gpuclassic._algorithms.kmeans import Clustering
from gpuclassic._backend.devices import CPU
from gpuclassic._backend.sparse import Csr
from tests.awkward import KINDS, awkward, true_distances
from tests.cluster.problems import rotation

seeds = st.integers(0, 999)


def labelled(labels, k):
    return Clustering(np.zeros((k, 1)), labels, 0.0, 0, k)


@given(seed=seeds, count=st.integers(1, 8))
def test_ward_makes_the_merger_that_adds_least_inertia(seed, count):
    rng = np.random.default_rng(seed)
    centres, masses = rng.normal(size=(count, 2)), rng.uniform(0.1, 9, count)
    groups = ward_groups(true_distances(centres, centres) ** 2, masses)

    def inertia(labels):
        means = [np.average(centres, 0, masses * (labels == label)) for label in labels]
        return masses @ ((centres - means) ** 2).sum(axis=1)

    for k in range(1, count):
        finer, pairs = groups[k + 1], itertools.combinations(range(k + 1), 2)
        assert set(groups[k]) == set(range(k))
        least = min(inertia(np.where(finer == b, a, finer)) for a, b in pairs)
        assert inertia(groups[k]) == pytest.approx(least)


@given(seed=seeds, rows=st.integers(1, 25), k=st.integers(2, 5))
def test_the_share_kept_together_counts_every_pair(seed, rows, k):
    rng = np.random.default_rng(seed)
    (own, predicted), weights = rng.integers(k, size=(2, rows)), rng.uniform(0.01, 1, rows)
    pairs = np.triu(np.outer(weights, weights), 1)
    of_clusters = (pairs * np.outer(own == label, own == label) for label in range(k))
    kept = predicted[:, None] == predicted
    shares = [inside[kept].sum() / inside.sum() for inside in of_clusters if inside.any()]
    assert least_share_kept(own, predicted, weights, k) == pytest.approx(min(shares, default=0))


@pytest.mark.parametrize("kind", KINDS)
def test_silhouettes_are_scikit_learns_on_true_distances(kind, rng, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.01")
    X, judged = awkward(kind, 90, 3), np.arange(0, 90, 2)
    with_a_lone_row = np.r_[4, rng.integers(3, size=89)]  # and an empty cluster
    fits = [labelled(rng.integers(2, size=90), 2), labelled(with_a_lone_row, 5)]
    truth = [silhouette_samples(true_distances(X, X), f.labels, metric="precomputed") for f in fits]
    with CPU.active():
        found = silhouettes(X, np.ones(90), fits, judged)
    assert_allclose(found, np.mean(np.array(truth)[:, judged], axis=1), atol=1e-12)


def test_a_silhouette_weighs_the_rows_at_both_ends(rng):
    X, weights, labels = rng.normal(size=(30, 2)), rng.random(30), np.arange(30) % 2
    distances, together = true_distances(X, X), labels[:, None] == labels
    within, between = (
        (distances * among) @ weights / (among @ weights)
        for among in (together & ~np.eye(30, dtype=bool), ~together)
    )
    truth = np.average((between - within) / np.maximum(within, between), weights=weights)
    assert_allclose(silhouettes(X, weights, [labelled(labels, 2)], np.arange(30)), truth)


def test_a_sample_keeps_small_far_groups_at_their_true_weight(rng):
    X, weights = rng.normal(size=(40_000, 1)), rng.integers(3, size=40_000).astype(float)
    X[:4, 0], weights[:4] = [300, 301, 302, 1e12], [1, 1, 0, 1]
    sample = draw_sample(X, weights, 2000, np.random.RandomState(0))
    assert 1900 < len(sample.rows) < 2300
    assert_array_equal(sample.rows[sample.is_outlier, 0], [300, 301, 1e12])
    assert sample.weights[0] / sample.weights.sum() == pytest.approx(1 / weights.sum(), rel=0.08)


@pytest.mark.parametrize(
    ("columns", "is_sparse"), [(1, False), (3, False), (40, False), (40, True)]
)
def test_structureless_data_has_the_inertia_of_a_box_of_the_same_variances(columns, is_sparse, rng):
    sides = np.r_[4.0, np.full(columns - 1, 0.3)]
    X, generator = rng.normal(size=(1500, columns)) * sides, np.random.RandomState(0)
    rows = X @ rotation(rng, columns) + 50
    rows = Csr(scipy.sparse.csr_array(rows), CPU) if is_sparse else rows
    sample = draw_sample(rows, None, 1500, generator)
    ladder = Ladder(sample.rows, sample.weights, 2, generator)
    halved = ladder.clustering(2)
    scatters = 1500 * X.var(axis=0)
    expected = np.log((scatters[0] / 4 + scatters[1:].sum()) / halved.inertia)
    found = Structureless(
        sample, ladder.clustering(1), 2, rounding_variance(sample.rows), generator
    ).gap(halved)
    assert found == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_only_columns_on_a_grid_count_as_rounded(is_sparse, rng):
    grids = rng.integers(6, size=(200, 2)) * [1, 0.3]
    few_levels, uneven = rng.choice([1, 2, 3], 200), rng.choice([1, 5, 10, 20, 40], 200)
    mostly_zero = rng.integers(9, size=200) * (rng.random(200) < 0.3)
    X = np.c_[grids, few_levels, uneven, mostly_zero, rng.random(200), np.ones(200)]
    rows = Csr(scipy.sparse.csr_array(X), CPU) if is_sparse else X
    assert rounding_variance(rows) == pytest.approx((1 + 0.3**2) / 12)


@pytest.mark.parametrize(
    ("ks", "inertias", "expected"),
    [
        ([1, 2, 3, 4, 5], [100, 45, 10, 9, 8], 3),
        ([1, 2, 10, 11], [100, 50, 20, 19], 2),
        ([1, 2, 3, 4, 5], [100, 60, 45, 44.9, 45], 3),
        ([1, 2, 3], [5, 1, 0], 3),
        ([4, 5], [2, 1], 4),
        ([3], [2], 3),
    ],
)
def test_the_elbow_is_the_sharpest_bend(ks, inertias, expected):
    assert elbow(np.array(ks), np.array(inertias, dtype=float)) == expected
