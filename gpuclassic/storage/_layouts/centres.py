"""Models that are a few vectors: centroids, k-means and PCA."""

from typing import Any

import numpy as np

from gpuclassic._estimator.parameters import is_count
from gpuclassic.cluster import KChoice
from gpuclassic.storage._errors import require
from gpuclassic.storage._fields import Field, Part, Record, State, agree
from gpuclassic.storage._kinds import (
    ANY_FLOAT,
    NOT_NEGATIVE,
    SHARE,
    Array,
    Range,
    Scalar,
    Text,
    index_of,
)


def _check_centroids(model: Any, state: State) -> None:
    steps = np.diff(model.centroid_classes_, prepend=-1, append=len(model.classes_))
    is_ordered = np.isin(steps, (0, 1)).all() and len(model.classes_) > 1
    require(is_ordered, "two or more classes must each have centroids, in the classes' order")
    require(np.isclose(model.class_prior_.sum(), 1), "class_prior_ does not sum to 1")


CENTROIDS = Part(
    "Centroids",
    (
        Field("centroids_", Array("data", "centroids features"), "After any shrinking"),
        Field(
            "centroid_classes_",
            Array("int64", "centroids", index_of("classes")),
            "Each centroid's class, in the classes' order",
        ),
        Field("class_prior_", Array("float64", "classes", SHARE), "They sum to 1"),
        Field(
            "within_class_std_dev_",
            Array("data", "features", NOT_NEGATIVE),
            "Each column's pooled spread about the centroids",
        ),
        Field(
            "deviations_",
            Array("float", "centroids features", Range(infinite=True)),
            "The standardised gaps between the centroids and the overall mean",
        ),
    ),
    _check_centroids,
)

_CRITERIA = ("prediction_strength", "silhouette", "elbow")
_MEASURE, _COUNT = Array("float64", "tried", ANY_FLOAT), Scalar(int, Range(1))


def _keyed(name: str, kind: Any, meaning: str) -> Field:
    return Field(name, kind, meaning, lambda values: values[name])


_TABLE = (
    _keyed("k", Array("int64", "tried", Range(1)), "The numbers of clusters that were tried"),
    _keyed("inertia", _MEASURE, "The inertia with each"),
    _keyed("silhouette", _MEASURE, "The mean silhouette"),
    _keyed("prediction_strength", _MEASURE, "How well random halves of the rows agree"),
    _keyed("gap", _MEASURE, "How much tighter the clusters are than in structureless data"),
    _keyed("passes", Array("bool", "tried"), "Whether it is stable and beats structureless data"),
)
_CHOICE = (
    Field("criterion", Text(_CRITERIA), "The criterion that chose `n_clusters_`"),
    Field("table", Record(_TABLE), "The measures"),
    Field(
        "choices",
        Record(tuple(_keyed(name, _COUNT, "The number that it picks") for name in _CRITERIA)),
        "Each criterion's pick",
    ),
)


def _restore_clusters(model: Any, state: State) -> None:
    if model.n_clusters != "auto":
        agree("n_clusters", model.n_clusters, model.n_clusters_)
    if choice := state["choice_"]:
        model.choice_ = KChoice(choice["choices"][choice["criterion"]], **choice)
        require(model.choice_.k == model.n_clusters_, "choice_ contradicts n_clusters_")


CLUSTERS = Part(
    "Clusters",
    (
        Field("n_clusters_", Scalar(int, Range(1), "clusters"), "The number of clusters"),
        Field("cluster_centers_", Array("data", "clusters features"), "Their centres"),
        Field("labels_", Array("int32", "rows", index_of("clusters")), "Each row's cluster"),
        Field(
            "inertia_",
            Scalar(float, Range(0, infinite=True)),
            "The weighted sum of squared distances to the centres",
        ),
        Field("n_iter_", Scalar(int, NOT_NEGATIVE), "The iterations of the best run"),
        Field("choice_", Record(_CHOICE), 'What `n_clusters="auto"` found', optional=True),
    ),
    _restore_clusters,
)


def _check_components(model: Any, state: State) -> None:
    most = min(model.n_features_in_, model.n_samples_)
    require(model.n_components_ <= most, "it has more components than columns or rows")
    if is_count(model.n_components):
        agree("n_components", model.n_components, model.n_components_)


_BY_COMPONENT = Array("float", "components", NOT_NEGATIVE)
COMPONENTS = Part(
    "Components",
    (
        Field("n_components_", Scalar(int, NOT_NEGATIVE, "components"), "The number kept"),
        Field("n_samples_", Scalar(int, Range(2)), "The number of training rows"),
        Field(
            "components_",
            Array("float", "components features", Range(-1.01, 1.01)),
            "Unit directions, by falling variance",
        ),
        Field("explained_variance_", _BY_COMPONENT, "The variance along each"),
        Field("explained_variance_ratio_", _BY_COMPONENT, "Its share of the whole"),
        Field("singular_values_", _BY_COMPONENT, "Those of the centred data"),
        Field("mean_", Array("data", "features"), "The columns' means, rounded to this dtype"),
        Field(
            "mean_remainder",
            Array("data", "features"),
            "What that rounding lost: rows are centred by the sum of the two",
            "_mean_rest",
        ),
        Field("noise_variance_", Scalar(float, NOT_NEGATIVE), "The mean variance that is left out"),
    ),
    _check_components,
)
