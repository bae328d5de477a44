import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from gpuclassic import KMeans, plot
from gpuclassic.cluster import KChoice
from tests.plot.drawn import axes, blobs

TABLE = {
    "k": np.array([1, 2, 4]),
    "inertia": np.array([90.0, 8, 6]),
    "silhouette": np.array([np.nan, 0.6, 0.7]),
    "prediction_strength": np.array([1, 0.95, 0.9]),
    "gap": np.array([0, 1, 0.0]),
    "passes": np.array([True, True, False]),
}
CHOICE = KChoice(2, "elbow", TABLE, {"elbow": 2, "silhouette": 4, "prediction_strength": 2})


def test_each_criterion_has_its_curve_and_a_ring_on_its_pick():
    given = Figure().subplots(1, 3)
    panels = plot.k_criteria(CHOICE, ax=given)
    assert list(panels) == list(given)
    columns = ["inertia", "silhouette", "prediction_strength"]
    for ax, column, place in zip(panels, columns, [1, 2, 1], strict=True):
        curve = np.c_[TABLE["k"], TABLE[column]]
        assert_array_equal(ax.lines[0].get_xydata(), curve)
        assert_array_equal(ax.lines[-1].get_xydata(), curve[[place]])
    assert [ax.title.get_weight() for ax in panels] == ["bold", "normal", "normal"]


def test_a_stable_k_that_is_no_better_than_noise_is_hollow():
    _, threshold, hollow, _ = plot.k_criteria(CHOICE, "prediction_strength", ax=axes()).lines
    assert threshold.get_ydata()[0] == 0.8
    assert hollow.get_xdata().tolist() == [4]


def test_an_automatic_k_means_brings_its_choice():
    X = blobs()[0]
    model = KMeans("auto", random_state=0).fit(X)
    [ax] = plot.k_criteria(model, ["gap"])
    assert_array_equal(ax.lines[0].get_ydata(), model.choice_.table["gap"])
    with pytest.raises(ValueError, match="n_clusters='auto'"):
        plot.k_criteria(KMeans(2).fit(X))


def test_wrong_criteria_and_too_few_axes_are_refused():
    with pytest.raises(ValueError, match="'criteria' parameter"):
        plot.k_criteria(CHOICE, "inertia")
    with pytest.raises(ValueError, match="one Axes for each of 3 criteria, not 1"):
        plot.k_criteria(CHOICE, ax=axes())
