import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_outlier_detector

from gpuclassic import DensityNoveltyDetector
from tests.neighbors.density_oracles import log_density


@pytest.mark.parametrize(
    ("kernel", "h", "dtype"),
    [("gaussian", 0.02, np.float32), ("gaussian", 0.5, np.float64), ("linear", 5, np.float64)],
)
def test_only_a_rows_own_term_is_left_out(kernel, h, dtype, device, rng, monkeypatch):
    monkeypatch.setenv("GPUCLASSIC_BLOCK_MIB", "0.005")  # blocks then start within a pack
    X = rng.normal(size=(203, 6)).astype(dtype)
    X[-9:] = X[:9]
    model = DensityNoveltyDetector(0.1, bandwidth=h, kernel=kernel)
    labels, wanted = model.fit_predict(device.put(X)), log_density(X, None, h, kernel)
    assert_allclose(device.get(model.training_scores_), wanted, rtol=1e-5, atol=1e-4)
    assert model.offset_ == pytest.approx(np.quantile(wanted, 0.1), rel=1e-5)
    assert_array_equal(device.get(labels), np.where(wanted < np.quantile(wanted, 0.1), -1, 1))


@pytest.mark.parametrize(("kernel", "h"), [("gaussian", 0.1), ("linear", 2.5)])
def test_rows_are_left_out_of_later_spans_too(kernel, h, rng):
    X = rng.normal(size=(4200, 6))
    scores = DensityNoveltyDetector(bandwidth=h, kernel=kernel).fit(X).training_scores_
    for row in (0, 4095, 4096, 4199):
        assert_allclose(scores[row], log_density(np.delete(X, row, 0), X[[row]], h, kernel)[0])


def test_the_three_methods_agree(rng):
    X, queries = rng.normal(size=(300, 6)), 1.5 * rng.normal(size=(50, 6))
    model = DensityNoveltyDetector().fit(X)
    scores = log_density(X, queries, model.bandwidth_)
    assert is_outlier_detector(model)
    assert_allclose(model.score_samples(queries), scores)
    assert_allclose(model.decision_function(queries), scores - model.offset_)
    assert_array_equal(model.predict(queries), np.where(scores < model.offset_, -1, 1))
    assert set(model.predict(queries)) == {-1, 1}


def test_the_nominal_share_of_wide_data_with_duplicates_is_flagged(rng):
    def traffic(rows):
        X = np.c_[rng.normal(size=(rows, 20)), np.eye(60)[rng.integers(60, size=rows)]]
        X[rng.random(rows) < 0.3] = X.dtype.type(0.5)
        return X.astype(np.float32)

    model = DensityNoveltyDetector(0.05).fit(traffic(3000))
    assert np.mean(model.predict(traffic(3000)) == -1) == pytest.approx(0.05, abs=0.015)
    assert (model.predict(traffic(100) + 3) == -1).all()


def test_a_few_rows_out_of_reach_are_novel_and_too_many_are_an_error():
    X = np.r_[np.linspace(0, 1, 19), 50, 60][:, None]
    model = DensityNoveltyDetector(0.1, kernel="tophat", bandwidth=2)
    assert model.fit_predict(X).tolist() == [1] * 19 + [-1] * 2
    assert model.decision_function([[99]]).tolist() == [-np.inf]
    with pytest.raises(ValueError, match=r"2 of the 21 rows have no other.*wider bandwidth"):
        model.set_params(contamination=0.09).fit(X)


@pytest.mark.parametrize("contamination", [0, 0.6, "auto"])
def test_contamination_is_a_share_of_at_most_a_half(contamination):
    with pytest.raises(ValueError, match="'contamination'"):
        DensityNoveltyDetector(contamination).fit([[0], [1]])


def test_one_row_is_too_few():
    with pytest.raises(ValueError, match="needs 2 rows"):
        DensityNoveltyDetector(bandwidth=1).fit([[0]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_equal_rows_get_one_label(dtype):
    for seed in range(30):
        X = np.random.default_rng(seed).integers(3, size=(1000, 2)).astype(dtype)
        # The rarest of the nine values holds far more than 1%, so nothing lies below the quantile.
        assert (DensityNoveltyDetector().fit_predict(X) == 1).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [33, 5000])
def test_the_only_row_ever_seen_is_not_novel(rows, dtype):
    model = DensityNoveltyDetector(bandwidth=1).fit(np.ones((rows, 2), dtype))
    assert model.predict(np.array([[1, 1], [1, 1.02]], dtype)).tolist() == [1, -1]
