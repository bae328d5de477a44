import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic import DensityNoveltyDetector, KernelDensity, plot
from tests.plot.drawn import axes, blobs, contours, legend, markers


def test_a_curve_is_the_density_and_holds_nearly_all_of_it():
    model = KernelDensity(bandwidth=0.4).fit(blobs(columns=1)[0])
    x, heights = plot.density(model, ax=axes()).lines[0].get_data()
    assert_allclose(heights, np.exp(model.score_samples(x[:, None])))
    assert np.trapezoid(heights, x) == pytest.approx(1, abs=0.005)


def test_narrow_peaks_do_not_fall_between_grid_points():
    model = KernelDensity(bandwidth=0.001).fit([[0], [0.37], [1]])
    x, heights = plot.density(model, ax=axes()).lines[0].get_data()
    assert np.trapezoid(heights, x) == pytest.approx(1, abs=0.005)


def test_training_rows_are_judged_as_when_left_out_and_new_rows_by_predict():
    X, model = blobs(columns=1)[0], DensityNoveltyDetector(0.1)
    flagged = X[model.fit_predict(X) == -1, 0]
    _, threshold, _, crosses = plot.density(model, ax=axes()).lines
    assert_allclose(threshold.get_ydata(), np.exp(model.offset_))
    assert_array_equal(crosses.get_xdata(), np.sort(flagged))
    ax = plot.density(model, [[X.mean()], [15]], ax=axes())
    assert ax.lines[-1].get_xdata().tolist() == [15]
    assert legend(ax)[-1] == "novel (1 of 2)"


@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 1), ("epanechnikov", 4)])
def test_the_dashed_contour_is_the_threshold(kernel, bandwidth):
    X = blobs()[0]
    model = DensityNoveltyDetector(0.1, kernel=kernel, bandwidth=bandwidth)
    flagged = X[model.fit_predict(X) == -1]
    ax = plot.density(model, ax=axes())
    line, is_dashed = contours(ax)[-1]
    assert is_dashed
    assert_allclose(model.decision_function(line), 0, atol=0.02)
    assert_array_equal(ax.lines[0].get_xydata(), flagged)


def test_many_rows_are_sampled_so_that_they_do_not_hide_the_contours():
    ax = plot.density(KernelDensity().fit(blobs(rows=3000)[0]), resolution=10, ax=axes())
    assert len(markers(ax)[0].get_offsets()) == 1000
    assert legend(ax)[-1] == "1,000 of 3,000\nrows are drawn"


def test_the_cost_curve_shows_its_dip():
    X = blobs()[0]
    model = KernelDensity(bandwidth="mise").fit(X)
    ax = plot.mise_cost(model, ax=axes())
    curve, chosen = ax.lines
    assert_array_equal(curve.get_data(), [model.mise_bandwidths_, model.mise_costs_])
    assert chosen.get_xdata()[0] == model.bandwidth_
    low, high = ax.get_ylim()
    assert low < model.mise_costs_.min() < 0 < high < -model.mise_costs_.min()
    with pytest.raises(ValueError, match="fitted with bandwidth='mise'"):
        plot.mise_cost(KernelDensity().fit(X))
