import gc
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import sklearn.svm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline

from gpuclassic import PCA, SVC
from gpuclassic._algorithms.svm import decomposition, kernels
from tests.cuda_without_gpu.recording import routed_as_cuda
from tests.svm.duality import full, judge, kernel_matrix, pair_betas

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
KERNELS = ["rbf", "linear", "poly", "sigmoid"]


def blobs(rows, columns=5, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    return rng.normal(size=(rows, columns)) + 0.6 * rng.normal(size=(classes, columns))[y], y


def assert_optimal(model, X, y, weights=1.0, gap=1e-3):
    verdict = judge(model, X, y, weights)
    assert verdict.violation <= model.tol
    assert verdict.relative_gap <= gap
    assert model.fit_status_ == 0


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("rows", "classes"), [(90, 2), (1400, 2), (1200, 4)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_reaches_the_optimum(kernel, rows, classes, dtype):
    X, y = blobs(rows, classes=classes)
    X = X.astype(dtype)
    assert_optimal(SVC(kernel=kernel, coef0=0.5, C=2).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", KERNELS[:3])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"])
def test_attributes_and_decisions_are_those_of_libsvm(kernel, classes, wrap):
    X, y = blobs(160, classes=classes)
    X, y = wrap(X * (np.abs(X) > 0.3)), np.array(list("dcba"))[y]
    given = {"kernel": kernel, "tol": 1e-7, "class_weight": {"c": 3}}
    ours, theirs = SVC(**given).fit(X, y), sklearn.svm.SVC(**given).fit(X, y)
    for name in ("support_", "n_support_", "class_weight_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    for name in ("support_vectors_", "dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        got, wanted = getattr(ours, name), getattr(theirs, name)
        assert scipy.sparse.issparse(got) == scipy.sparse.issparse(wanted)
        assert_allclose(full(got), full(wanted), atol=2e-3, strict=True)
    queries = wrap(blobs(300, seed=1)[0])
    for settings in ({}, {"decision_function_shape": "ovo"}):
        got, wanted = (m.set_params(**settings).decision_function(queries) for m in (ours, theirs))
        assert_allclose(got, wanted, atol=1e-4, strict=True)
    for breaks in (False, True):
        settings = {"decision_function_shape": "ovr", "break_ties": breaks}
        assert_array_equal(*(m.set_params(**settings).predict(queries) for m in (ours, theirs)))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("rows", [200, 1900])
def test_sample_and_class_weights_scale_each_rows_cost(kernel, rows, rng):
    X, y = blobs(rows, classes=3)
    y[: rows // 2], weights = 0, rng.choice([0, 0.01, 1, 30], rows)
    model = SVC(kernel=kernel, class_weight="balanced").fit(X, y, sample_weight=weights)
    assert_allclose(model.class_weight_, rows / 3 / np.bincount(y))
    assert_optimal(model, X, y, weights)


def test_a_class_without_weight_is_never_predicted():
    X, y = blobs(200, classes=4)
    model, kept = SVC(gamma=0.3).fit(X, y, sample_weight=y % 2), y % 2 == 1
    assert_array_equal(model.predict(X), SVC(gamma=0.3).fit(X[kept], y[kept]).predict(X))


@pytest.mark.parametrize(
    ("rows", "C", "gamma"), [(900, 1e6, 1e-5), (300, 1e8, 1e-6), (600, 1e4, 1e-2)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_C_with_a_flat_kernel(rows, C, gamma, dtype):
    X, y = blobs(rows)
    X = X.astype(dtype)
    model = SVC(C=C, gamma=gamma).fit(X, y)
    assert_optimal(model, X, y)
    wanted = kernel_matrix(model, X, X, X) @ pair_betas(model, rows)[0][0]
    assert_allclose(model.decision_function(X), model.intercept_ - wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("offsets", "dtype"),
    [
        ([1e4], np.float32),
        ([-30, 30], np.float32),
        ([-3e3, 3e3], np.float32),
        ([-3e8, 3e8], np.float64),
    ],
)
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"])
def test_data_far_from_the_origin(offsets, dtype, wrap, rng):
    X, y = blobs(600)
    X = wrap((X + rng.choice(offsets, (600, 1))).astype(dtype))
    model = SVC(gamma=0.2).fit(X, y)
    assert_optimal(model, X, y)
    wanted = kernel_matrix(model, X, X, X) @ pair_betas(model, 600)[0][0]
    assert_allclose(model.decision_function(X), model.intercept_ - wanted, atol=1e-4)


@pytest.mark.parametrize("rows", [120, 1500])
def test_the_linear_optimum_does_not_suffer_from_units_or_offsets(rows):
    def objective(X):
        model = SVC(kernel="linear").fit(X, y)
        slack = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
        return (model.coef_**2).sum() / 2 + slack.sum()

    X, y = blobs(rows)
    wide = X * [1, 30, 1e3, 2e4, 1e-3]
    assert_optimal(SVC(kernel="linear").fit(wide, y), wide, y, gap=1e-3)
    # Those two columns' weights are too small to be charged for, in either unit.
    assert objective(X * [1, 30, 1e6, 2e8, 1e-3] + 1e5) == pytest.approx(objective(wide), rel=1e-4)


def test_unscaled_real_data_is_solved_dense_or_sparse():
    X, y = load_breast_cancer(return_X_y=True)
    for rows in (X, scipy.sparse.csr_matrix(X)):
        assert_optimal(SVC(kernel="linear").fit(rows, y), X, y)


@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"])
@pytest.mark.parametrize(("kernel", "outlier"), [("sigmoid", 1e8), ("poly", 1e3)])
def test_one_outlier_does_not_put_tol_out_of_reach(kernel, outlier, wrap):
    X, y = blobs(700)
    X[3, 2] = outlier
    assert_optimal(SVC(kernel=kernel, gamma="auto").fit(wrap(X), y), X, y)


def test_sparse_columns_in_large_units_give_the_dense_plane():
    X, y = blobs(900, classes=3)
    X *= (np.abs(X) > 0.5) * [1, 30, 1e3, 1e7, 1e-3]
    wanted, got = (SVC(kernel="linear").fit(rows, y) for rows in (X, scipy.sparse.csr_matrix(X)))
    assert_allclose(got.decision_function(X), wanted.decision_function(X), atol=1e-3)


def test_a_rare_class_amid_a_common_one_has_a_flat_plane(rng):
    X, y = rng.normal(size=(40_000, 10)), np.arange(40_000) < 5
    model = SVC(kernel="linear", device="cpu").fit(X, y)
    assert_allclose([*model.coef_[0], *model.intercept_], [0] * 10 + [-1], atol=1e-3)
    assert model.n_iter_[0] < 100


@pytest.mark.parametrize("seed", range(3))
def test_newtons_method_ends_where_its_steps_are_rounding_error(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(800, 8)), np.arange(800) < 1
    X[:, :3] = np.exp(4 * X[:, :3])
    X[0, 3] = 30
    model = SVC(kernel="linear").fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1, abs=1e-3)
    assert model.n_iter_[0] < 500


def test_columns_that_few_rows_use_do_not_stall_newtons_method(rng):
    X, y = np.zeros((3000, 60)), np.arange(3000) < 2
    X[:, :3], X[:2, 3:] = rng.normal(size=(3000, 3)), 100 * (rng.random((2, 57)) < 0.1)
    X[rng.integers(2, 3000, 57), np.arange(3, 60)] = rng.choice([-100, 100], 57)
    model = SVC(kernel="linear").fit(X, y)
    assert judge(model, X, y).violation <= model.tol
    assert model.n_iter_[0] < 100


def test_small_pairs_of_wide_rows_are_not_all_gathered_at_once(rng):
    X, y = rng.normal(size=(120, 4000)).astype(np.float32), np.arange(120) // 2
    SVC().fit(X[:4], y[:4])
    tracemalloc.start()
    try:
        SVC(n_jobs=1, device="cpu").fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 40e6  # all the pairs' rows are 113 MB
    finally:
        tracemalloc.stop()


def test_a_fit_frees_its_copy_of_the_data_without_the_garbage_collector():
    def alive():
        return sum(type(each) is kernels.Dense for each in gc.get_objects())

    SVC().fit(*blobs(50))
    gc.collect()
    gc.disable()
    try:
        before = alive()
        SVC().fit(*blobs(50))
        assert alive() == before
    finally:
        gc.enable()


def test_threads_that_start_together_share_one_copy_of_the_data(monkeypatch):
    def fill_rows(*arguments):
        copies.append(arguments)
        if len(copies) == 1:
            other.start()
            other.join(0.2)  # it gets this far only if nothing holds it back
        return real(*arguments)

    (X, y), copies, real = blobs(50), [], kernels.fill_rows
    model = SVC().fit(X, y)
    other = threading.Thread(target=model.predict, args=(X,))
    monkeypatch.setattr(kernels, "fill_rows", fill_rows)
    model.predict(X)
    other.join()
    assert len(copies) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("rows", [40, 1200])
@pytest.mark.parametrize("values", [1, 2], ids=["constant", "binary"])
def test_duplicates_with_clashing_labels(kernel, rows, values, rng):
    X, y = rng.integers(values, size=(rows, 3)).astype(float), rng.random(rows) < 0.3
    assert_optimal(SVC(kernel=kernel).fit(X, y), X, y)


def test_a_small_cache_bounds_the_working_set_and_not_the_answer(monkeypatch):
    def smo(betas, problems, stopping):
        sizes.append(problems.kernel.nbytes)
        return real(betas, problems, stopping)

    sizes, real, (X, y) = [], decomposition.smo, blobs(1500)
    monkeypatch.setattr(decomposition, "smo", smo)
    model = SVC(gamma=3, cache_size=0.5).fit(X, y)
    assert_optimal(model, X, y)
    assert len(model.support_) ** 2 * 4 > 2**22
    assert max(sizes) <= 2**19


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("rows", [200, 1200])
def test_it_ends_with_a_warning_where_there_is_no_optimum(kernel, rows):
    X, y = blobs(rows)
    X[-9:], y[-9:] = X[:9], 1 - y[:9]
    with pytest.warns(ConvergenceWarning, match="out of reach"):
        assert SVC(kernel=kernel, C=np.inf).fit(X, y).fit_status_ == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_max_iter_cuts_each_pair_short(kernel):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = SVC(kernel=kernel, max_iter=3).fit(*blobs(1500, classes=3))
    assert_array_equal(model.n_iter_, [3, 3, 3])


def test_a_precomputed_kernel_equals_the_named_one():
    X, y = blobs(900, classes=3)
    named, gram = SVC(kernel="poly", gamma=0.2, coef0=1, tol=1e-6), (0.2 * X @ X.T + 1) ** 3
    given = SVC(kernel="precomputed", tol=1e-6).fit(gram, y)
    assert_allclose(
        given.decision_function(gram[:50]), named.fit(X, y).decision_function(X[:50]), atol=1e-4
    )
    assert_array_equal(cross_val_score(given, gram, y, cv=2), cross_val_score(named, X, y, cv=2))


@pytest.mark.parametrize("kernel", KERNELS)
def test_dense_and_sparse_models_take_either_kind_of_query(kernel):
    X, y = blobs(150, classes=3)
    X *= np.abs(X) > 0.5
    kinds = X, scipy.sparse.csr_array(X)
    for fitted_on in kinds:
        model = pickle.loads(pickle.dumps(SVC(kernel=kernel).fit(fitted_on, y)))
        assert_allclose(*map(model.decision_function, kinds), atol=1e-9)


def test_float32_decisions_are_close_even_for_a_query_at_the_end_of_the_range():
    X, y = blobs(3000, 30)
    X = X.astype(np.float32)
    model, queries = (
        SVC(gamma=0.1).fit(X, y),
        np.vstack([X[:500], np.full((1, 30), 9e14, np.float32)]),
    )
    wanted = kernel_matrix(model, X, queries, X) @ pair_betas(model, 3000)[0][0]
    assert_allclose(model.decision_function(queries), model.intercept_ - wanted, atol=5e-5)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("classes", [2, 7])
def test_any_number_of_threads_gives_the_same_bits(kernel, classes):
    X, y = blobs(3000, 20, classes)
    one, many = (SVC(kernel=kernel, n_jobs=jobs).fit(X, y) for jobs in (1, None))
    assert_array_equal(one.dual_coef_, many.dual_coef_)
    assert_array_equal(one.decision_function(X), many.decision_function(X))


def test_pairs_of_uneven_size_are_solved_in_one_batch():
    X, y = blobs(1500, classes=6)
    y[y > 2], y[:3] = 0, [3, 4, 4]
    with routed_as_cuda():
        assert_optimal(SVC().fit(X, y), X, y)


@given(st.integers(0, 10**6), st.sampled_from(KERNELS[:3]), st.integers(2, 4), st.integers(-3, 3))
def test_weights_are_repeated_rows_in_any_order(seed, kernel, classes, power):
    rng, (X, y) = np.random.default_rng(seed), blobs(40, 3, classes, seed)
    counts, model = rng.integers(1, 4, 40), SVC(kernel=kernel, gamma=0.4, C=10.0**power, tol=1e-6)
    weighted = judge(model.fit(X, y, sample_weight=counts), X, y, counts)
    rows = rng.permutation(np.repeat(np.arange(40), counts))
    assert judge(model.fit(X[rows], y[rows]), X[rows], y[rows]).dual == pytest.approx(weighted.dual)
    assert weighted.violation <= 1e-6


@pytest.mark.parametrize("unit", [1e-30, 1e-3, 1e30])
def test_the_default_gamma_follows_the_units(unit):
    X, y = blobs(200)
    assert_allclose(
        SVC().fit(X * unit, y).decision_function(X * unit),
        SVC().fit(X, y).decision_function(X),
        atol=2e-3,
    )


def test_the_reference_figures():
    X, Q, y, truth = train_test_split(
        *load_digits(return_X_y=True), test_size=0.25, random_state=42
    )
    assert SVC().fit(X, y).score(Q, truth) == pytest.approx(0.98667, abs=1e-5)
    assert make_pipeline(PCA(2), SVC()).fit(X, y).score(Q, truth) == pytest.approx(
        0.65778, abs=1e-5
    )
    model = SVC(kernel="linear", C=1000).fit(*make_blobs(40, centers=2, random_state=6))
    assert_allclose([*model.coef_[0], *model.intercept_], [-0.254, -0.838, -3.211], rtol=1e-3)
    assert len(model.support_) == 3


def test_calibration_gives_probabilities():
    X, Q, y, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    shares = CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y).predict_proba(Q)
    assert_allclose(shares.sum(axis=1), 1)
    assert log_loss(truth, shares) < 0.2


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({"probability": True}, [[0], [1]], [0, 1], "CalibratedClassifierCV"),
        ({"kernel": np.dot}, [[0], [1]], [0, 1], "'kernel' parameter"),
        ({}, [[0], [1]], [1, 1], "1 class"),
        ({"class_weight": {0: 0}}, [[0], [1]], [0, 1], "1 class"),
        ({"kernel": "precomputed"}, [[0], [1]], [0, 1], "square"),
        ({"kernel": "precomputed"}, scipy.sparse.eye(2), [0, 1], "Sparse precomputed"),
        ({"kernel": "poly", "gamma": 1, "degree": 9}, [[1e90], [-1e90]], [0, 1], "overflow"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(settings, X, y, message):
    model = SVC().fit([[0], [1], [5]], list("aab"))
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X, y)
    assert_array_equal(model.classes_, ["a", "b"])
