import io

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpuclassic import PCA, KMeans, plot
from tests.plot.drawn import (
    axes,
    blobs,
    codes_of,
    legend,
    markers,
    notes,
    places,
    regions,
    rendered,
    rows_of,
)


def _colour_at(ax, place):
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    x, y = ax.transData.transform(place).astype(int)
    return np.asarray(canvas.buffer_rgba())[::-1][y, x, :3] / 255


def test_sorted_classes_are_drawn_mixed(rng):
    X, y = rng.normal(size=(600, 2)), np.repeat([0, 1, 2], 200)
    [points] = markers(plot.embedding(X, y, ax=axes()))
    assert np.bincount(y[rows_of(points, X)[-150:]]).min() > 30


def test_a_cloud_shows_each_class_by_its_share_in_a_small_file(rng):
    X, y = rng.normal(size=(200_000, 2)), np.repeat([0, 1], [150_000, 50_000])
    ax, file = plot.embedding(X, y, ax=axes()), io.BytesIO()
    ax.figure.savefig(file, format="svg")
    assert file.tell() < 400_000
    [cloud] = ax.artists or ax.images
    pixels = np.asarray(cloud.get_array())
    assert codes_of(pixels[pixels[..., 3] > 0] / 255).mean() == pytest.approx(0.25, abs=0.02)


def test_a_cloud_lies_where_its_rows_do_also_after_a_zoom(rng):
    centres, y = np.array([[0, 0], [5, 1], [2, 4]]), np.arange(30_000) % 3
    ax = plot.embedding(centres[y] + rng.uniform(-0.1, 0.1, (30_000, 2)), y, ax=axes())
    assert codes_of(_colour_at(ax, centres[2])) == 2
    ax.set(xlim=(4, 5.5), ylim=(0.5, 2))
    assert codes_of(_colour_at(ax, centres[1])) == 1
    assert notes(ax) == ["20,000 rows are out of view"]


def test_a_cloud_turns_with_three_dimensional_axes():
    ax = plot.embedding(*blobs(rows=21_000, columns=3), ax=axes(projection="3d"))
    [cloud] = ax.artists or ax.images
    before = cloud.pixels(40, 40, 1)
    ax.view_init(80, 10)
    assert before[..., 3].any()
    assert (cloud.pixels(40, 40, 1) != before).any()
    rendered(ax)


def test_a_new_figure_has_three_dimensions_for_three_columns():
    X, y = blobs(columns=3)
    ax = plot.embedding(X, y)
    assert (ax.name, ax.get_zlabel(), legend(ax)) == ("3d", "x[2]", ["0", "1", "2"])
    with pytest.raises(ValueError, match="projection='3d'"):
        plot.embedding(X, y, ax=axes())
    with pytest.raises(ValueError, match="2-D Matplotlib Axes"):
        plot.embedding(X[:, :2], y, ax=ax)


def test_values_follow_a_colour_bar_that_one_far_value_does_not_stretch():
    X, values = blobs()[0], np.r_[np.linspace(0, 1, 59), 1e6]
    ax = plot.embedding(X, values=values, ax=axes())
    [points] = markers(ax)
    assert_allclose(points.get_facecolors(), colormaps["viridis"](values[rows_of(points, X)]))
    assert ax.figure.axes[1].get_ylim() == (0, 1)


def test_a_far_row_is_counted_instead_of_squeezing_the_rest():
    X = np.r_[blobs()[0], [[1e5, 0]]]
    ax, whole = (plot.embedding(X, limits=own, ax=axes()) for own in (None, "all"))
    assert ax.get_xlim()[1] < 100 < 1e5 < whole.get_xlim()[1]
    assert (notes(ax), notes(whole)) == (["1 row is out of view"], [])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("X", [[[0, 0]], [[1e9, 5]] * 20, [[0, 1e-30], [0, 2e-30]]])
def test_rows_without_extent_are_in_view(X):
    assert notes(plot.embedding(X, values=[1] * len(X), ax=axes())) == []


def test_many_classes_are_named_on_their_rows_and_the_legend_stays_in_the_figure():
    X, y = blobs(50, rows=200)
    names = np.array([f"{'long ' * 20}{code:02}{' name' * 20}" for code in range(50)])
    ax = rendered(plot.embedding(X, names[y], ax=axes()))
    assert len(set(legend(ax))) == 31
    assert legend(ax)[-1] == "and 20 more"
    for code, tag in enumerate(ax.texts[:30]):
        assert legend(ax)[code].startswith(f"{tag.get_text()}: ")
        assert list(tag.get_position()) in X[y == code].tolist()
    box = ax.get_legend().get_window_extent()
    assert ax.bbox.x1 <= box.x0 < box.x1 <= ax.figure.bbox.x1
    assert box.y0 >= 0


def test_tags_can_be_asked_for_and_declined():
    few, many = blobs(3), blobs(12)
    assert notes(plot.embedding(*few, ax=axes())) == []
    assert notes(plot.embedding(*few, tags=True, ax=axes())) == ["0", "1", "2"]
    assert notes(plot.embedding(*many, tags=False, ax=axes())) == []
    with pytest.raises(ValueError, match="there is no y"):
        plot.embedding(few[0], tags=True)


def test_maps_of_different_shapes_get_equal_panels_and_keep_one_scale(rng):
    panels = Figure((11, 4), layout="constrained").subplots(1, 3)
    wide, tall, square = (rng.uniform(size=(50, 2)) * shape for shape in ([3, 1], [1, 3], [1, 1]))
    plot.embedding(wide, ax=panels[0])
    plot.embedding(tall, ax=panels[1])
    plot.clusters(KMeans(2).fit(square), square, resolution=5, legend=False, ax=panels[2])
    for ax in panels:
        assert ax.get_aspect() == 1
        assert ax.get_data_ratio() == pytest.approx(panels[0].get_data_ratio())


def test_long_names_that_differ_only_in_the_middle_stay_different():
    names = [f"{'start ' * 20}{word}{' end' * 30}" for word in ("cat", "dog")]
    cat, dog = legend(plot.embedding([[0, 0], [1, 1]], names, ax=axes()))
    assert "cat" in cat
    assert "dog" in dog


def test_clusters_have_their_centres_and_regions():
    X = blobs()[0]
    model = KMeans(3, random_state=0).fit(X)
    ax = plot.clusters(model, X, resolution=20, ax=axes())
    points, centres = markers(ax)
    assert_array_equal(codes_of(points.get_facecolors()), model.labels_[rows_of(points, X)])
    assert_allclose(places(centres), model.cluster_centers_)
    cells, codes = regions(ax)
    assert_array_equal(codes, model.predict(cells))


def test_a_scaled_clustering_is_drawn_in_the_data_s_own_units():
    X = blobs()[0] * [1, 100]
    model = make_pipeline(StandardScaler(), KMeans(3, tol=0, random_state=0)).fit(X)
    centres = markers(plot.clusters(model, X, resolution=5, ax=axes()))[1]
    assert_allclose(places(centres), model[0].inverse_transform(model[1].cluster_centers_))


def test_wide_clusters_are_projected():
    X = blobs(columns=6)[0]
    model = KMeans(3, random_state=0).fit(X)
    ax = plot.clusters(model, X, ax=axes())
    assert_allclose(places(markers(ax)[1]), PCA(2).fit(X).transform(model.cluster_centers_))
    assert not ax.images
