import numpy as np
import pytest
import scipy.sparse
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic import NearestCentroid
from tests.awkward import KINDS, awkward, true_distances

FITTED = ["centroids_", "deviations_", "within_class_std_dev_", "class_prior_"]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("priors", ["uniform", "empirical", [0.7, 0.2, 0.1]])
@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_model_is_that_of_scikit_learn(metric, threshold, priors, form, rng):
    y = rng.choice(3, 400, p=[0.5, 0.3, 0.2])
    X = (rng.normal(size=(400, 6)) + y[:, None]) * (rng.random((400, 6)) < np.linspace(0.2, 1, 6))
    parameters = {"metric": metric, "shrink_threshold": threshold, "priors": priors}
    ours = NearestCentroid(**parameters).fit(form(X), y)
    theirs = sklearn.neighbors.NearestCentroid(**parameters).fit(X, y)
    for name in FITTED:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12, err_msg=name)
    assert_array_equal(ours.predict(form(X)), theirs.predict(X))
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert hasattr(ours, name) == hasattr(theirs, name)
        if hasattr(ours, name):
            assert_allclose(getattr(ours, name)(form(X)), getattr(theirs, name)(X), atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_centroids_and_choices_are_right_on_awkward_data(kind, rng):
    X, y = awkward(kind, 900, 7), rng.integers(5, size=900)
    model = NearestCentroid().fit(X, y)
    means = [X[y == label].mean(axis=0, dtype=np.longdouble) for label in range(5)]
    assert_allclose(model.centroids_, np.array(means, dtype=float), rtol=1e-11)
    truth = true_distances(X, model.centroids_)
    assert_allclose(truth[np.arange(900), model.predict(X)], truth.min(axis=1), rtol=1e-14)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shrinkage_leaves_constant_columns_alone(dtype, rng):
    y = np.repeat([0, 1, 2], [30, 31, 33])
    X = np.full((94, 7), 0.1)
    X[:, :2] = 12 * np.eye(3, 2)[y] + rng.normal(size=(94, 2))
    X[:, 2] = 0.3 * y  # constant within each class
    X = X.astype(dtype)
    model = NearestCentroid(shrink_threshold=0.2).fit(X, y)
    assert_allclose(model.centroids_[:, 2:], X[[0, 30, 61], 2:], atol=1e-15)
    assert_array_equal(model.within_class_std_dev_[2:], 0)
    assert_array_equal(model.deviations_[:, 3:], 0)
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_several_centroids_separate_classes_that_lie_in_lumps(metric, rng):
    corners = rng.integers(2, size=(400, 2))
    X, y = 10 * corners + rng.normal(size=(400, 2)), corners[:, 0] ^ corners[:, 1]
    assert NearestCentroid(metric).fit(X, y).score(X, y) < 0.8
    model = NearestCentroid(metric, n_centroids=2, random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert_array_equal(model.centroid_classes_, [0, 0, 1, 1])
    assert model.set_params(priors=[0.4, 0.6]).fit(X, y).score(X, y) == 1


def test_a_class_gets_no_more_centroids_than_it_has_distinct_rows():
    X, y = [[0], [0], [0], [5], [8], [9], [10], [11]], list("aaabcccc")
    model = NearestCentroid(n_centroids=3, random_state=0).fit(X, y)
    assert_array_equal(model.centroid_classes_, [0, 1, 2, 2, 2])
    assert_array_equal(model.predict_proba(X).argmax(axis=1), [0, 0, 0, 1, 2, 2, 2, 2])


def test_a_class_with_no_prior_is_never_predicted():
    model = NearestCentroid(priors=[0, 1]).fit([[0], [1], [8], [9]], [0, 0, 1, 1])
    assert_array_equal(model.predict_proba([[0]]), [[0, 1]])


@pytest.mark.parametrize(
    ("priors", "message"),
    [([1], "there are 2 classes"), ([-1, 2], "non-negative"), ([0, 0], "zero")],
)
def test_bad_priors_are_refused(priors, message):
    with pytest.raises(ValueError, match=message):
        NearestCentroid(priors=priors).fit([[0], [1]], [0, 1])
