import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from gpuclassic import GaussianNB, MixedNB
from tests.naive_bayes.closed_forms import joint, moments

each_kind = pytest.mark.parametrize("kind", [GaussianNB, MixedNB])
y = np.arange(300) % 3
Z = np.random.default_rng(0).normal(size=(300, 4)) * (1 + y[:, None] / 2) + y[:, None]


@pytest.mark.parametrize(
    ("dtype", "scale", "shift"),
    [
        (np.float32, 1, 1e5),
        (np.float32, 1e-30, 0),
        (np.float32, 1e30, 0),
        (np.float64, 1, 1e9),
        (np.float64, 1e-95, 0),
        (np.float64, 1e95, 0),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@each_kind
def test_it_is_right_in_any_units_and_far_from_the_origin(kind, form, dtype, scale, shift):
    X = (Z * scale + shift).astype(dtype)
    weights = np.linspace(0.1, 2, 300)
    model = kind().fit(form(X[:100]), y[:100], 1e90 * weights[:100])
    model.partial_fit(form(X[100:]), y[100:], sample_weight=1e90 * weights[100:])
    standard = (X.astype(float) - shift) / scale
    wanted = softmax(joint(kind, standard, y, weights, standard), axis=1)
    assert_allclose(model.predict_proba(form(X)), wanted, atol=1e-6)


def test_classes_far_apart_keep_their_own_small_variances():
    X = Z + 1e10 * y[:, None]
    wanted = [moments(X[y == c] - 1e10 * c, None)[1] for c in range(3)]
    assert_allclose(GaussianNB(var_smoothing=0).fit(X, y).var_, wanted, rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@each_kind
def test_a_new_value_in_a_constant_column_does_not_hide_the_other_columns(kind, form, rng):
    weights, X = rng.random(300), np.c_[Z, np.full(300, 0.1)]
    model = kind().fit(form(X[:70]), y[:70], weights[:70])
    model.partial_fit(form(X[70:]), y[70:], sample_weight=weights[70:])
    wanted = kind().fit(Z, y, weights).predict_proba(Z)
    assert_allclose(model.predict_proba(np.c_[Z, np.full(300, 1e9)]), wanted, atol=1e-10)


@each_kind
def test_constant_data_gives_the_priors(kind):
    model = kind().fit(np.full((4, 2), 0.3), [0, 1, 1, 1])
    assert_allclose(model.predict_proba([[0.3, 0.3], [5, -5]]), [[0.25, 0.75]] * 2)


@each_kind
def test_without_any_spread_the_nearest_class_wins(kind):
    model = kind(var_smoothing=0).fit([[0], [0], [4]], [0, 0, 1])
    assert_array_equal(model.predict_proba([[0], [1.9], [2.1]]), [[1, 0], [1, 0], [0, 1]])


@each_kind
def test_priors_weigh_the_classes_that_have_rows(kind):
    model = kind(priors=[0.1, 0.3, 0.6])
    model.partial_fit([[-2], [0], [0], [2]], [0, 0, 1, 1], classes=[0, 1, 2])
    assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75, 0]])
