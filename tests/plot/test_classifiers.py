import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from gpuclassic import (
    PCA,
    SVC,
    AdaBoostClassifier,
    GaussianNB,
    KNeighborsClassifier,
    KNeighborsRegressor,
    MultinomialNB,
    NearestCentroid,
    NearestNeighbors,
    plot,
)
from tests.plot.drawn import (
    axes,
    blobs,
    codes_of,
    contours,
    legend,
    markers,
    notes,
    places,
    regions,
    rendered,
    rows_of,
)


@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        make_pipeline(StandardScaler(), "passthrough", LogisticRegression()),
        GridSearchCV(GaussianNB(), {}, cv=2),
    ],
)
def test_regions_are_the_predictions_and_markers_the_true_classes(model):
    X, y = blobs()
    ax = axes()
    assert plot.decision_regions(model.fit(X, y), X, y, resolution=30, ax=ax) is ax
    cells, codes = regions(ax)
    assert_array_equal(codes, model.predict(cells))
    [points] = markers(ax)
    rows = rows_of(points, X)
    assert sorted(rows) == list(range(len(X)))
    assert_array_equal(codes_of(points.get_facecolors()), y[rows])
    shapes = [path.vertices.tobytes() for path in points.get_paths()]
    assert len(set(shapes)) == len(set(zip(shapes, y[rows], strict=True))) == 3


def test_the_outline_of_the_regions_lies_on_the_boundary():
    X, y = blobs(2)
    model = LogisticRegression().fit(X, y)
    ax = plot.decision_regions(model, X, y, resolution=100, ax=axes())
    corners = ax.lines[0].get_xydata()
    distances = model.decision_function(corners[~np.isnan(corners[:, 0])])
    assert abs(distances / np.linalg.norm(model.coef_)).max() < np.ptp(ax.get_xlim()) / 100


def test_a_class_keeps_its_colour_and_its_entry_when_the_rows_lack_it():
    X, y = blobs()
    model, whole = GaussianNB().fit(X, y), [(-15, 5), (-15, 10)]
    ax = plot.decision_regions(model, X[y == 2], y[y == 2], resolution=20, limits=whole, ax=axes())
    assert set(codes_of(markers(ax)[0].get_facecolors())) == {2}
    assert legend(ax) == ["0", "1", "2"]
    assert [ax.get_xlim(), ax.get_ylim()] == whole


def test_a_pipeline_that_reduces_the_columns_is_drawn_in_its_own_two():
    X, y = blobs(columns=5)
    model = make_pipeline(PCA(2), GaussianNB()).fit(X, y)
    ax = plot.decision_regions(model, X, y, resolution=20, ax=axes())
    cells, codes = regions(ax)
    assert_array_equal(codes, model[-1].predict(cells))
    assert len(rows_of(markers(ax)[0], model[0].transform(X))) == len(X)
    assert ax.get_xlabel() == "pca0"


def test_a_pipeline_may_pick_columns_by_name():
    X, y = blobs()
    X = pytest.importorskip("pandas").DataFrame(X, columns=["a", "b"])
    picker = make_column_transformer((StandardScaler(), ["b", "a"]))
    model = make_pipeline(picker, NearestCentroid()).fit(X, y)
    assert plot.decision_regions(model, X, y, resolution=5, ax=axes()).get_xlabel() == "a"
    ax = plot.centroids(model, X, y, X.iloc[0], resolution=5, ax=axes())
    assert_allclose(places(markers(ax)[2]), picker.transform(X[:1]))


def test_a_model_of_counts_is_not_asked_about_negative_ones(rng):
    X, y = rng.poisson(1, (30, 2)), rng.integers(2, size=30)
    ax = plot.decision_regions(MultinomialNB().fit(X, y), X, y, resolution=40, ax=axes())
    assert ax.get_xlim()[0] < 0


@pytest.mark.parametrize(
    "model",
    [SVC(C=10), make_pipeline(StandardScaler(), PolynomialFeatures(2), SVC(kernel="linear"))],
)
def test_an_svm_has_its_boundary_dashed_margins_and_support_vectors(model):
    X, y = blobs(2)
    ax = plot.svm(model.fit(X, y), X, y, resolution=80, ax=axes())
    for (line, is_dashed), level in zip(contours(ax), [-1, 1, 0], strict=True):
        assert_allclose(model.decision_function(line), level, atol=0.01)
        assert is_dashed == bool(level)
    machine = model[-1] if hasattr(model, "steps") else model
    assert_array_equal(rows_of(markers(ax)[1], X), machine.support_)


def test_each_of_several_classes_has_a_margin_against_its_closest_rival():
    X, y = blobs()
    model = SVC(kernel="linear").fit(X, y)
    ax = plot.svm(model, X, y, resolution=80, ax=axes())
    assert model.decision_function_shape == "ovr"
    margins = [line for line, is_dashed in contours(ax) if is_dashed]
    signs = np.array([[1, 1, np.nan], [-1, np.nan, 1], [np.nan, -1, -1]])
    for line, sign in zip(margins, signs, strict=True):
        leads = np.nanmin(sign * (line @ model.coef_.T + model.intercept_), axis=1)
        assert_allclose(leads, 1, atol=0.06)


def test_a_pipeline_s_support_vectors_are_not_guessed_from_other_rows():
    X, y = blobs(2)
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    with pytest.raises(ValueError, match="must be its training data"):
        plot.svm(model, X[::-1], y[::-1])


@pytest.mark.parametrize(("metric", "p"), [("euclidean", 2), ("manhattan", 1)])
def test_centroids_show_their_distances_to_a_query(metric, p):
    (X, y), query = blobs(), [-3, 0]
    model = NearestCentroid(metric).fit(X, y)
    ax = plot.centroids(model, X, y, query, resolution=10, ax=axes())
    distances = np.sort(np.linalg.norm(model.centroids_ - query, p, axis=1))
    assert notes(ax) == [f"{distance:.3g}" for distance in distances]
    lengths = [np.linalg.norm(np.diff(line.get_xydata(), axis=0), axis=1) for line in ax.lines[1:]]
    assert_allclose([own.sum() for own in lengths], distances)
    assert_allclose(places(markers(ax)[1]), model.centroids_)
    assert ax.get_legend().get_title().get_text() == f"predicted: {model.predict([query])[0]}"
    assert ax.get_aspect() == 1


@pytest.mark.parametrize("step", [(1.5, 0), (0, -1.5), (-1, 1)])
def test_the_label_of_a_short_distance_leaves_its_line_in_sight(step):
    X, y = blobs()
    model = NearestCentroid().fit(X, y)
    ax = rendered(plot.centroids(model, X, y, model.centroids_[0] + step, resolution=5, ax=axes()))
    line = ax.lines[1].get_path().transformed(ax.transData)
    assert not line.intersects_bbox(ax.texts[0].get_window_extent(), filled=False)


def test_a_neighbourhood_of_a_tenth_of_the_view_is_shown_close_up():
    X = np.stack(np.meshgrid(np.arange(20), np.arange(20)), axis=-1).reshape(-1, 2)
    ax = plot.neighbors(NearestNeighbors(n_neighbors=5).fit(X), [10, 10], ax=axes())
    assert np.ptp(ax.get_xlim()) < 10


def test_several_centroids_of_a_class_have_its_colour():
    X, y = blobs()
    model = NearestCentroid(n_centroids=2, random_state=0).fit(X, y)
    ax = plot.centroids(model, X, y, resolution=10, ax=axes())
    assert_array_equal(codes_of(markers(ax)[1].get_facecolors()), model.centroid_classes_)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_neighbours_are_ringed_inside_the_metric_s_ball(p):
    (X, y), query = blobs(), np.array([-8.0, -5.0])
    model = KNeighborsClassifier(7, p=p).fit(X, y)
    [distances], [chosen] = model.kneighbors([query])
    ax = plot.neighbors(model, query, ax=axes())
    assert_array_equal(rows_of(markers(ax)[-1], X), chosen)
    assert_allclose(np.linalg.norm(ax.lines[0].get_xydata() - query, p, axis=1), distances[-1])
    votes = enumerate(np.bincount(y[chosen], minlength=3))
    assert {f"{code} ({count} of 7)" for code, count in votes if count} <= set(legend(ax))


def test_a_small_neighbourhood_is_shown_close_up():
    X, _ = blobs(rows=3000)
    model = NearestNeighbors().fit(X)
    near, whole = (plot.neighbors(model, [-10, -4], limits=own, ax=axes()) for own in (None, "all"))
    assert np.ptp(near.get_xlim()) < np.ptp(whole.get_xlim()) / 3
    assert "rows are out of view" in notes(near)[0]
    assert notes(whole) == []


def test_a_regressor_s_neighbours_are_drawn_where_a_pipeline_measures_them():
    X, y = blobs()
    model = make_pipeline(StandardScaler(), KNeighborsRegressor()).fit(X, y / 2)
    ax = plot.neighbors(model, [-3, 0], ax=axes())
    assert_allclose(places(markers(ax)[1]), model[0].transform([[-3, 0]]))
    assert ax.get_legend().get_title().get_text() == f"predicted: {model.predict([[-3, 0]])[0]:.4g}"


def test_areas_follow_a_round_s_weights_and_its_mistakes_are_ringed(rng):
    (X, y), weights = blobs(), rng.uniform(1, 2, 60)
    model = AdaBoostClassifier(n_estimators=4).fit(X, y, weights)
    ax = plot.boosting_weights(model, X, y, 2, sample_weight=weights, resolution=20, ax=axes())
    points, rings = markers(ax)
    expected = list(model.staged_sample_weight(X, y, weights))[1][rows_of(points, X)]
    assert_allclose(points.get_sizes() / points.get_sizes().sum(), expected)
    assert_array_equal(rows_of(rings, X), np.flatnonzero(model[1].predict(X) != y))
    cells, codes = regions(ax)
    assert_array_equal(codes, model[1].predict(cells))
    with pytest.raises(ValueError, match="round=5, but the model has only 4"):
        plot.boosting_weights(model, X, y, 5)


def test_errors_are_drawn_for_the_rounds_that_took_place():
    X, y = blobs(columns=4, rows=90)
    model = AdaBoostClassifier(n_estimators=6).fit(X[:60], y[:60])
    ax = plot.boosting_errors(model, X[:60], y[:60], test=(X[60:], y[60:]), ax=axes())
    learners, training, test, chance = (line.get_ydata() for line in ax.lines)
    assert_allclose(learners, model.estimator_errors_)
    assert_allclose(1 - training, list(model.staged_score(X[:60], y[:60])))
    assert_allclose(1 - test, list(model.staged_score(X[60:], y[60:])))
    assert_allclose(chance, 2 / 3)
    perfect = AdaBoostClassifier().fit([[0], [1]], [0, 1])
    assert plot.boosting_errors(perfect, ax=axes()).lines[0].get_xydata().tolist() == [[1, 0]]
