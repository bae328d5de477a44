import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import sklearn.decomposition
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from gpuclassic import PCA
from tests.awkward import KINDS, awkward

FITTED = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_components_",
    "n_samples_",
]


def graded(rng, rows, columns, weakest=0.01):
    side = min(rows, columns)
    rotation = np.linalg.qr(rng.normal(size=(columns, side)))[0]
    return (rng.normal(size=(rows, side)) * np.geomspace(1, weakest, side)) @ rotation.T


def true_spectrum(X):
    X = X.astype(np.longdouble)
    _, singular, directions = np.linalg.svd((X - X.mean(axis=0)).astype(float), full_matrices=False)
    return singular**2 / (len(X) - 1), directions


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    ("shape", "n_components"),
    [((300, 40), n) for n in (3, 25, None, 0.9, "mle")] + [((40, 300), n) for n in (3, 25, 0.9)],
)
def test_the_model_is_that_of_scikit_learn(shape, n_components, whiten, rng):
    X = 3 + graded(rng, *shape) + 0.03 * rng.normal(size=shape)
    ours = PCA(n_components, whiten=whiten)
    theirs = sklearn.decomposition.PCA(n_components, whiten=whiten, svd_solver="full")
    seen = ours.fit_transform(X)
    assert_allclose(seen, theirs.fit_transform(X), atol=1e-8)
    for name in FITTED:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, err_msg=name)
    assert_array_equal(ours.transform(X), seen)
    assert_allclose(ours.inverse_transform(seen), theirs.inverse_transform(seen), atol=1e-9)


@pytest.mark.parametrize("shape", [(2000, 5), (20_000, 80), (80, 20_000)])
@pytest.mark.parametrize("n_components", [3, None])
def test_float32_data_with_a_large_mean(shape, n_components, rng):
    X = (5000 + graded(rng, *shape)).astype(np.float32)
    variances, directions = true_spectrum(X)
    model = PCA(n_components).fit(X)
    kept = min(model.n_components_, len(X) - 1)
    assert model.components_.dtype == np.float32
    assert_allclose(model.explained_variance_[:kept], variances[:kept], rtol=5e-4)
    assert_allclose(abs((model.components_[:3] * directions[:3]).sum(axis=1)), 1, atol=1e-5)
    seen = model.transform(X)[:, :3].astype(float)
    assert_allclose(seen.mean(axis=0), 0, atol=1e-5)
    assert_allclose(seen.var(axis=0, ddof=1), variances[:3], rtol=1e-4)


@pytest.mark.parametrize(("dtype", "weakest"), [(np.float32, 1e-5), (np.float64, 1e-11)])
@pytest.mark.parametrize("shape", [(20_000, 80), (80, 20_000)])
def test_the_weakest_components_have_the_accuracy_of_an_svd(shape, dtype, weakest, rng):
    X = graded(rng, *shape, weakest).astype(dtype)
    variances = true_spectrum(X)[0]
    deviations, rounding = np.sqrt(variances), np.finfo(dtype).eps * np.sqrt(variances[0])
    assert_allclose(
        np.sqrt(PCA().fit(X).explained_variance_), deviations, rtol=5e-4, atol=8 * rounding
    )
    assert PCA(70).fit(X).noise_variance_ == pytest.approx(variances[70:].mean(), rel=2e-3, abs=0)


@given(
    kind=st.sampled_from(list(KINDS)),
    rows=st.integers(2, 90),
    columns=st.integers(1, 90),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_all_components_are_a_rotation_that_keeps_the_variance(kind, rows, columns, dtype):
    X = awkward(kind, rows, columns, dtype)
    model = PCA().fit(X)
    variances = true_spectrum(X)[0]
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(X.shape)), atol=1e-6)
    assert_allclose(
        model.explained_variance_,
        variances,
        atol=1e-6 * variances[0] + 1e-30 * float(abs(X).max()) ** 2,
    )
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-5 * abs(X).max())
    assert np.isfinite(model.set_params(whiten=True).transform(X)).all()


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_whitening_gives_unit_variance_in_any_units(unit, rng):
    X = graded(rng, 500, 4) * unit
    seen = PCA(whiten=True).fit_transform(np.c_[X, X[:, 0]])
    assert_allclose(np.cov(seen.T), np.diag([1, 1, 1, 1, 0]), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1500, 900), (900, 1500)])
@pytest.mark.parametrize("solver", ["randomized", "arpack", "auto"])
def test_iterative_solvers_find_the_leading_components(solver, shape, dtype, rng):
    X = (100 + graded(rng, *shape, weakest=1e-60)).astype(dtype)
    ours, exact = PCA(4, svd_solver=solver, random_state=0).fit(X), PCA(4, svd_solver="full").fit(X)
    for name in FITTED:
        assert_allclose(
            getattr(ours, name), getattr(exact, name), rtol=1e-4, atol=1e-4, err_msg=name
        )


def test_more_power_iterations_bring_the_randomised_solver_closer(rng):
    X = rng.normal(size=(200, 100))
    captured = [
        PCA(3, svd_solver="randomized", iterated_power=n, random_state=0)
        .fit(X)
        .explained_variance_.sum()
        for n in (0, 3, 60)
    ]
    assert captured[0] < captured[1] < captured[2] == pytest.approx(true_spectrum(X)[0][:3].sum())


@pytest.mark.parametrize("shape", [(400, 30), (30, 400), (1500, 900), (900, 1500)])
def test_sparse_rows_give_the_dense_result(shape, rng):
    X = (rng.random(shape) < 0.02) * np.geomspace(9, 0.1, shape[1])
    X[:, 1] += 1e6
    sparse = scipy.sparse.csr_array(X)
    ours, exact = PCA(3, random_state=0).fit(sparse), PCA(3, svd_solver="full").fit(X)
    for name in FITTED:
        assert_allclose(getattr(ours, name), getattr(exact, name), atol=1e-7, err_msg=name)
    assert_allclose(ours.transform(sparse), exact.transform(X), atol=1e-6)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [0, 2, 6])
def test_the_density_is_the_gaussian_of_the_model_covariance(n_components, whiten, rng):
    X = graded(rng, 300, 6, 0.1)
    model = PCA(n_components, whiten=whiten).fit(X)
    covariance = model.get_covariance()
    assert np.trace(covariance) == pytest.approx(X.var(axis=0, ddof=1).sum())
    assert_allclose(covariance @ model.get_precision(), np.eye(6), atol=1e-9)
    densities = scipy.stats.multivariate_normal(model.mean_, covariance).logpdf(X)
    assert_allclose(model.score_samples(X), densities)
    assert model.score(X) == pytest.approx(densities.mean())


def test_signs_do_not_hang_on_the_last_bit(rng):
    for _ in range(10):
        X = scipy.stats.zscore(rng.normal(size=(50, 2)))  # the components are (1, 1) and (1, -1)
        assert (PCA().fit(X).components_[:, 0] > 0).all()


def test_digits_in_two_dimensions():
    train, test, y_train, y_test = train_test_split(
        *load_digits(return_X_y=True), test_size=0.25, random_state=42
    )
    model = PCA(2).fit(train)
    assert_allclose(model.explained_variance_ratio_, [0.1465, 0.1372], atol=5e-5)
    accuracy = SVC().fit(model.transform(train), y_train).score(model.transform(test), y_test)
    assert accuracy == pytest.approx(0.65778, abs=1e-5)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_names_the_columns(library, rng):
    frame = pd.DataFrame(rng.normal(size=(9, 3)), columns=list("abc"), index=range(10, 19))
    model = PCA(2).set_output(transform=library)
    for result in (model.fit_transform(frame), model.transform(frame)):
        assert type(result).__module__.startswith(library)
        assert list(result.columns) == ["pca0", "pca1"]


@pytest.mark.parametrize(
    ("parameters", "shape", "message"),
    [
        ({"n_components": 4}, (5, 3), r"between 0 and min\(n_samples, n_features\)=3"),
        ({"n_components": 1.0}, (5, 3), "'n_components' parameter"),
        ({"n_components": "mle"}, (3, 5), "n_samples >= n_features"),
        ({"n_components": 0.5, "svd_solver": "randomized"}, (5, 3), "whole spectrum"),
        ({}, (1, 3), "1 sample"),
    ],
)
def test_impossible_requests_are_refused(parameters, shape, message, rng):
    with pytest.raises(ValueError, match=message):
        PCA(**parameters).fit(rng.normal(size=shape))
