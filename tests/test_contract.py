"""Every estimator keeps scikit-learn's contract."""

import importlib
import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpuclassic
from gpuclassic import PCA, KMeans, KNeighborsClassifier, NearestCentroid
from tests.scenarios import build, public_estimators

_DRAWS = "a weighted row and its repeats make different random draws"
EXCEPTIONS = {
    **{
        ("SVC", f"check_sample_weight_equivalence_on_{kind}_data"): "gamma='scale' ignores weights"
        for kind in ("dense", "sparse")
    },
    ("*", "check_array_api_same_namespace"): "a model fitted on one device predicts on another",
    **{
        ("DensityNoveltyDetector", check): "training rows are judged by leave-one-out densities"
        for check in ("check_outliers_fit_predict", "check_outliers_train")
    },
    **{
        (name, f"check_sample_weight_equivalence_on_{kind}_data"): _DRAWS
        for name in (
            "KMeans",
            "RandomForestClassifier",
            "RandomForestRegressor",
            "BaggingClassifier",
        )
        for kind in ("dense", "sparse")
    },
}
# Attributes that are deprecated, or that only a shared base class puts there.
LEFT_OUT = {"radius", "probA_", "probB_", "epsilon", "nu", "unused_param"}
OURS_ALONE = {"UMAP", "MixedNB", "DensityNoveltyDetector", "TableEncoder"}
VARIANTS = [
    gpuclassic.SVC(kernel="precomputed"),
    KNeighborsClassifier(metric="precomputed"),
    KNeighborsClassifier(weights="distance", tie_break="random"),
    NearestCentroid(shrink_threshold=0.01),
    PCA(2, svd_solver="randomized", whiten=True),
]
each_estimator = pytest.mark.parametrize("kind", public_estimators())


def expected_failures(estimator):
    names = (
        type(estimator).__name__,
        any(hasattr(estimator, m) for m in ("predict", "transform")) and "*",
    )
    return {check: reason for (name, check), reason in EXCEPTIONS.items() if name in names}


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@parametrize_with_checks(
    [build(kind) for kind in public_estimators()] + VARIANTS,
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check, request):
    if "cupy" in request.node.name:
        request.getfixturevalue("gpu")
    check(estimator)


def twin_of(kind):
    module = kind.__module__.split(".")[1]
    assert getattr(getattr(gpuclassic, module), kind.__name__) is kind
    return getattr(importlib.import_module(f"sklearn.{module}"), kind.__name__)


@pytest.mark.parametrize("kind", [k for k in public_estimators() if k.__name__ not in OURS_ALONE])
def test_parameters_defaults_methods_and_attributes_are_those_of_scikit_learn(kind):
    def positional(cls):
        parameters = inspect.signature(cls).parameters.values()
        return [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    X, y = load_iris(return_X_y=True)
    ours, theirs = build(kind).fit(X, y), build(twin_of(kind)).fit(X, y)
    assert ours.get_params().items() >= theirs.get_params().items()
    assert positional(kind) == positional(twin_of(kind))
    assert {name for name in dir(theirs) if not name.startswith("_")} - set(dir(ours)) <= LEFT_OUT


@each_estimator
def test_every_parameter_has_a_rule(kind):
    for name in build(kind).get_params(deep=False):
        with pytest.raises(ValueError, match=f"The '{name}' parameter of {kind.__name__} must be"):
            build(kind, **{name: object()}).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_pipeline_is_searched_cloned_and_pickled(n_jobs):
    X, y = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(
        StandardScaler(), PCA(), KMeans(random_state=0), KNeighborsClassifier()
    )
    search = GridSearchCV(
        pipeline, {"pca__n_components": [1, 4]}, n_jobs=n_jobs, error_score="raise"
    ).fit(X, y)
    assert search.best_params_ == {"pca__n_components": 4}
    assert search.best_score_ > 0.93
    for copy in (pickle.loads(pickle.dumps(search)), clone(search.best_estimator_).fit(X, y)):
        assert_array_equal(copy.predict(X), search.predict(X))


def test_precomputed_distances_are_split_both_ways_in_cross_validation(rng):
    X, y = rng.normal(size=(90, 3)), rng.integers(2, size=90)
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    given = cross_val_score(KNeighborsClassifier(metric="precomputed"), distances, y)
    assert_array_equal(given, cross_val_score(KNeighborsClassifier(), X, y))
