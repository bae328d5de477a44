import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from gpuclassic import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from tests.naive_bayes.closed_forms import joint

KINDS = [MultinomialNB, ComplementNB, BernoulliNB, CategoricalNB]
each_kind = pytest.mark.parametrize("kind", KINDS)
X = np.array([[2, 0, 0, 0], [1, 1, 0, 0], [0, 3, 1, 0], [0, 0, 1, 0], [0, 0, 2, 1]], float)
y = np.array([0, 0, 1, 2, 2])


@each_kind
def test_no_smoothing_is_the_limit_of_a_little(kind, rng):
    queries, weights = rng.integers(3, size=(60, 4)), rng.uniform(0.5, 2, 5)
    model = kind(alpha=0).fit(X, y, weights)
    nearly = joint(kind, X, y, weights, queries, alpha=1e-10)
    assert_allclose(model.predict_proba(queries), softmax(nearly, axis=1), atol=1e-4)
    assert np.isinf(model.predict_joint_log_proba(queries)).any()
    assert np.isinf(model.feature_log_prob_[0]).any()


@pytest.mark.parametrize("kind", KINDS[:3])
def test_each_column_may_have_its_own_alpha(kind):
    alpha = np.array([0.5, 1, 2, 3])
    found = kind(alpha=alpha).fit(X, y).predict_joint_log_proba(X)
    assert_allclose(found, joint(kind, X, y, None, X, alpha=alpha))
    with pytest.raises(ValueError, match="alpha values must match number of features"):
        kind(alpha=[1, 2]).fit(X, y)


@each_kind
def test_an_unforced_alpha_is_raised_with_a_warning(kind):
    with pytest.warns(UserWarning, match="alpha too small"):
        model = kind(alpha=0, force_alpha=False).fit(X, y)
    assert_array_equal(model.predict_log_proba(X), kind(alpha=1e-10).fit(X, y).predict_log_proba(X))


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB, CategoricalNB])
@pytest.mark.parametrize(
    ("parameters", "priors"),
    [({"fit_prior": False}, 1 / 3), ({"class_prior": [1, 2, 3]}, [1, 2, 3])],
)
def test_other_priors_shift_the_joint_logarithms(kind, parameters, priors):
    found = kind(**parameters).fit(X, y).predict_joint_log_proba(X)
    assert_allclose(found, joint(kind, X, y, None, X) + np.log(priors / np.array([0.4, 0.2, 0.4])))


def test_large_sparse_counts_keep_every_digit():
    counts = scipy.sparse.csr_array([[2**24 + 1, 0], [0, 1]])
    assert MultinomialNB().fit(counts, [0, 1]).feature_count_[0, 0] == 2**24 + 1


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("value", "threshold", "count"), [(np.float32(0.1), 0.1, 0), (np.uint8(1), 1 - 1e-12, 1)]
)
def test_a_threshold_is_compared_as_numpy_would(form, value, threshold, count):
    model = BernoulliNB(binarize=threshold).fit(form(np.full((1, 1), value)), [0])
    assert model.feature_count_[0, 0] == count
    assert_allclose(np.exp(model.predict_joint_log_proba(form(np.full((1, 1), value)))), 2 / 3)


def test_binary_input_needs_no_threshold():
    found = BernoulliNB(binarize=None).fit(X > 0, y).predict_joint_log_proba(X > 0)
    assert_allclose(found, joint(BernoulliNB, X, y, None, X))


def test_fractions_of_categories_are_dropped():
    found = CategoricalNB().fit(X + 0.9, y).predict_joint_log_proba(X + 0.5)
    assert_allclose(found, joint(CategoricalNB, X, y, None, X))


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (MultinomialNB(), -X, "Negative values in data passed to MultinomialNB"),
        (ComplementNB(), scipy.sparse.csr_array(-X), "Negative values"),
        (BernoulliNB(binarize=None), X, "must lie from 0 to 1"),
        (CategoricalNB(), -X, "Negative values"),
        (CategoricalNB(), scipy.sparse.csr_array(X), "does not take sparse input"),
        (CategoricalNB(), X * [1, 1, 1e30, 1], "Column 2 would have 2e.30 categories"),
        (CategoricalNB(min_categories=[2, 2]), X, "should have shape"),
        (CategoricalNB(min_categories=[2.5] * 4), X, "integral type"),
    ],
)
def test_bad_input_is_named(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, y)


def test_no_kernel_follows_a_bad_index():
    with pytest.raises(ValueError, match="Negative values"):
        CategoricalNB().fit(X, y).predict(-X)
    broken = scipy.sparse.csr_array(X)
    broken.indices[2] = 10**6
    with pytest.raises(ValueError, match="indices"):
        MultinomialNB().fit(broken, y)
