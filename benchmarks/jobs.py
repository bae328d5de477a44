"""Every job. A new one is an entry here, and a new family is a new prefix in the names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.contenders import (
    CUML,
    FAISS,
    FLASHLIB,
    INTELEX,
    SCIPY,
    SKLEARN,
    STATSMODELS,
    UMAP_LEARN,
    Contender,
)
from benchmarks.datasets import Data, Datasets
from benchmarks.tasks.base import Task
from benchmarks.tasks.bayes import ClassifyTable
from benchmarks.tasks.density import BandwidthSearch, Density
from benchmarks.tasks.kmeans import ChooseK, DefaultKMeans, KMeansFromStart, KMeansPerIteration
from benchmarks.tasks.maps import Map, Place
from benchmarks.tasks.models import Fit, FitForMemory, FitFrame, FitPlanes, Model, Predict
from benchmarks.tasks.pca import PCA
from benchmarks.tasks.prediction import Classify, ClassifyByNeighbors, Regress
from benchmarks.tasks.search import KNearest, WithinRadius
from benchmarks.tasks.tables import EncodeTable


@dataclass(frozen=True)
class Job:
    name: str
    task: Task
    data: Callable[[Datasets], Data]
    peers: tuple[Contender, ...]
    #: The aim, as a multiple of the best peer's speed or as a time on an H100.
    target_ratio: float | None = None
    target_ms: float | None = None
    #: Or as the most memory beyond the model's own, in multiples of the training data.
    target_memory: float | None = None

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]


_PEERS = (SKLEARN, INTELEX, FAISS)
_GPU_PEERS = (SKLEARN.on_share(0.1), CUML, FLASHLIB)
# scikit-learn's Euclidean brute force uses every core unasked; its other searches do not.
_THREADED_SKLEARN = SKLEARN.using(n_jobs=-1)
_TREES = (_THREADED_SKLEARN, INTELEX, SCIPY.using(balanced_tree=False), FAISS.on_share(0.004))
_ELKAN = SKLEARN.using(algorithm="elkan")  # level with Lloyd's on many columns, behind on few
_KMEANS_FROM_START = (*_PEERS, _ELKAN)
_DEFAULT_KMEANS = (SKLEARN, INTELEX, FAISS.left_out("it starts and stops by other rules"))
_CENTROID = Classify("neighbors.NearestCentroid")
_DENSITY_PEERS = (SCIPY.on_share(0.1), SKLEARN.on_share(0.02))
_GAUSSIAN, _MULTINOMIAL, _COMPLEMENT, _BERNOULLI, _CATEGORICAL = (
    Classify(f"naive_bayes.{name}NB")
    for name in ("Gaussian", "Multinomial", "Complement", "Bernoulli", "Categorical")
)

_TREE = Model("tree.DecisionTreeClassifier")
_FOREST = Model("ensemble.RandomForestClassifier", n_estimators=100)
_ADABOOST = Model("ensemble.AdaBoostClassifier", n_estimators=200)
_VOTERS = [
    ("tree", Model(_TREE.path, max_depth=10)),
    ("forest", Model(_FOREST.path, n_estimators=20, n_jobs=-1)),
    ("boosting", _ADABOOST.with_members(20)),
]
# In a Fit, any share below 1 stands for the task's ``fewer`` members.
_SHORT_SKLEARN, _SHORT_THREADED_SKLEARN = SKLEARN.on_share(0.1), _THREADED_SKLEARN.on_share(0.1)
_FOREST_PEERS = (_SHORT_THREADED_SKLEARN, INTELEX)
_SVC, _LINEAR_SVC = Model("svm.SVC"), Model("svm.SVC", kernel="linear")
_SVC_PEERS = (INTELEX, SKLEARN.left_out("it takes several times as long as intelex"))

# fmt: off
CPU_JOBS = (
    Job("neighbors/images", KNearest(), lambda d: d.fashion(queries=5_000), _PEERS, 2),
    Job("neighbors/classify-images", ClassifyByNeighbors(),
        lambda d: d.fashion(queries=10_000), _PEERS, 2),
    Job("neighbors/no-structure", KNearest(),
        lambda d: d.normal(200_000, 32, queries=10_000), _PEERS, 1.5),
    Job("neighbors/few-columns", KNearest(),
        lambda d: d.normal(500_000, 3, queries=500_000), _TREES, 2),
    Job("neighbors/digits", KNearest(), lambda d: d.digits(queries=450), _PEERS, 1),
    Job("neighbors/classify-digits", ClassifyByNeighbors(),
        lambda d: d.digits(queries=450), _PEERS, 1),
    Job("neighbors/regress-digits", Regress("neighbors.KNeighborsRegressor"),
        lambda d: d.digits(queries=450), (SKLEARN, INTELEX), 1),

    Job("centroid/blobs", _CENTROID,
        lambda d: d.blobs(1_000_000, 50, 10, queries=1_000_000, spread=0.4), (SKLEARN,), 2),
    Job("centroid/digits", _CENTROID, lambda d: d.digits(queries=450), (SKLEARN,), 1),

    Job("naive_bayes/gaussian", _GAUSSIAN,
        lambda d: d.blobs(1_000_000, 50, 10, queries=1_000_000, spread=0.4), (SKLEARN,), 5),
    Job("naive_bayes/gaussian-digits", _GAUSSIAN, lambda d: d.digits(queries=450), (SKLEARN,), 1),
    Job("naive_bayes/multinomial", _MULTINOMIAL,
        lambda d: d.word_counts(50_000, 50_000, 20, queries=50_000), (SKLEARN,), 1),
    Job("naive_bayes/complement", _COMPLEMENT,
        lambda d: d.documents(50_000, 50_000, queries=50_000, topical=0.1), (SKLEARN,), 1),
    Job("naive_bayes/bernoulli", _BERNOULLI,
        lambda d: d.word_counts(50_000, 50_000, 20, queries=50_000), (SKLEARN,), 1),
    Job("naive_bayes/categorical", _CATEGORICAL,
        lambda d: d.levels(200_000, 50, 10, queries=200_000), (SKLEARN,), 1),
    Job("naive_bayes/mixed", ClassifyTable(),
        lambda d: d.mixed_frame(100_000, 20, queries=100_000), (SKLEARN,), 1),

    Job("kmeans/blobs", DefaultKMeans(64), lambda d: d.blobs(500_000, 32, 100), _DEFAULT_KMEANS, 2),
    # From a given start, the iterations are too few for anyone to converge and stop early.
    Job("kmeans/blobs-from-start", KMeansFromStart(64, 30),
        lambda d: d.blobs(500_000, 32, 100), _KMEANS_FROM_START, 2),
    Job("kmeans/images", DefaultKMeans(100), lambda d: d.fashion(), (*_DEFAULT_KMEANS, _ELKAN), 2),
    Job("kmeans/images-from-start", KMeansFromStart(100, 30),
        lambda d: d.fashion(), _KMEANS_FROM_START, 2),
    Job("kmeans/digits", DefaultKMeans(10, seeds=20), lambda d: d.digits(), _DEFAULT_KMEANS, 1),
    Job("kmeans/choose-k", ChooseK(),
        lambda d: d.blobs(1_000_000, 10, 5, spread=4), (SKLEARN, INTELEX), 2),

    Job("pca/images", PCA(50), lambda d: d.fashion(), _PEERS, 1),
    Job("pca/digits", PCA(10), lambda d: d.digits(), _PEERS, 1),

    Job("umap/images", Map(), lambda d: d.fashion(20_000), (UMAP_LEARN,), 3),
    Job("umap/digits", Map(), lambda d: d.digits(), (UMAP_LEARN,), 3),

    Job("density/3-columns", Density(0.3),
        lambda d: d.blobs(50_000, 3, 10, queries=10_000), _DENSITY_PEERS, 10),
    Job("density/bandwidth-search", BandwidthSearch(),
        lambda d: d.blobs(5_000, 1, 5, spread=4).astype(np.float64), (STATSMODELS,), 20),
    Job("density/small", Density(0.5),
        lambda d: d.blobs(300, 2, 3, queries=300), (SCIPY, SKLEARN), 1),

    Job("svm/images", Fit(_SVC), lambda d: d.fashion(10_000, queries=5_000), _SVC_PEERS, 2),
    Job("svm/two-classes", Fit(_SVC), lambda d: d.tangled(20_000, 30), (SKLEARN, INTELEX), 2),
    Job("svm/26-classes", Fit(_SVC),
        lambda d: d.tangled(20_000, 16, 26, queries=5_000), _SVC_PEERS, 2),
    Job("svm/digits", Fit(_SVC), lambda d: d.digits(queries=450), (SKLEARN, INTELEX), 1),
    Job("svm/predict-images", Predict(_SVC),
        lambda d: d.fashion(10_000, queries=5_000), _SVC_PEERS, 2),
    Job("svm/predict-two-classes", Predict(_SVC),
        lambda d: d.tangled(20_000, 30, queries=100_000), _SVC_PEERS, 2),
    Job("svm/predict-26-classes", Predict(_SVC),
        lambda d: d.tangled(20_000, 16, 26, queries=5_000), _SVC_PEERS, 2),

    Job("tree/two-classes", Fit(_TREE), lambda d: d.tangled(100_000, 50), (SKLEARN,), 7),
    Job("tree/digits", Fit(_TREE), lambda d: d.digits(queries=450), (SKLEARN,), 1),
    Job("tree/predict-single-rows", Predict(_TREE, row_by_row=True),
        lambda d: d.tangled(20_000, 20, queries=1_000), (SKLEARN,), 1),
    Job("tree/predict-million", Predict(_TREE),
        lambda d: d.tangled(20_000, 20, queries=1_000_000), (SKLEARN,), 1),

    Job("ensemble/forest-two-classes", Fit(_FOREST, fewer=10),
        lambda d: d.tangled(100_000, 50), _FOREST_PEERS, 2),
    Job("ensemble/forest-images", Fit(_FOREST, fewer=10),
        lambda d: d.fashion(queries=10_000), _FOREST_PEERS, 2),
    Job("ensemble/forest-26-classes", Fit(_FOREST, fewer=10),
        lambda d: d.tangled(100_000, 50, 26), _FOREST_PEERS, 2),
    Job("ensemble/forest-regression",
        Fit(Model("ensemble.RandomForestRegressor", n_estimators=20), fewer=4),
        lambda d: d.regression(100_000, 50), _FOREST_PEERS, 2),
    Job("ensemble/forest-digits", Fit(_FOREST),
        lambda d: d.digits(queries=450), (SKLEARN, _THREADED_SKLEARN, INTELEX), 1),
    # Starting scikit-learn's threads takes longer than one row does.
    Job("ensemble/forest-predict-single-rows", Predict(_FOREST, row_by_row=True),
        lambda d: d.tangled(10_000, 20, queries=200), (SKLEARN, INTELEX), 1),
    Job("ensemble/forest-predict-million", Predict(_FOREST),
        lambda d: d.tangled(10_000, 20, queries=1_000_000), (_THREADED_SKLEARN, INTELEX), 1),
    Job("ensemble/adaboost-stumps", Fit(_ADABOOST, fewer=20),
        lambda d: d.tangled(100_000, 20), (_SHORT_SKLEARN,), 30),
    Job("ensemble/adaboost-digits", Fit(_ADABOOST.with_members(50)),
        lambda d: d.digits(queries=450), (SKLEARN,), 1),
)

#: Other shapes, on which the same targets should hold.
EXTRA_JOBS = (
    Job("neighbors/images-float64", KNearest(),
        lambda d: d.fashion(queries=2_000).astype(np.float64), _PEERS, 2),
    Job("neighbors/no-structure-float64", KNearest(),
        lambda d: d.normal(200_000, 32, queries=5_000).astype(np.float64), _PEERS, 1.5),
    Job("neighbors/128-columns", KNearest(),
        lambda d: d.normal(100_000, 128, queries=5_000), _PEERS, 1.5),
    Job("neighbors/8-columns", KNearest(),
        lambda d: d.normal(200_000, 8, queries=20_000), (*_TREES[:-1], FAISS), 2),
    Job("neighbors/k-100", KNearest(100),
        lambda d: d.normal(200_000, 32, queries=5_000), _PEERS, 1.5),
    Job("neighbors/cosine", KNearest(metric="cosine"),
        lambda d: d.fashion(queries=2_000), (_THREADED_SKLEARN, INTELEX, FAISS), 2),
    Job("neighbors/manhattan", KNearest(metric="manhattan"),
        lambda d: d.normal(100_000, 32, queries=2_000), _PEERS, 1.5),
    Job("neighbors/sparse", KNearest(metric="cosine"),
        lambda d: d.documents(50_000, 50_000, queries=2_000), (SKLEARN, _THREADED_SKLEARN), 1.5),
    Job("neighbors/radius-few-columns", WithinRadius(0.08),
        lambda d: d.normal(500_000, 3, queries=100_000), _TREES, 2),
    Job("neighbors/radius", WithinRadius(4.5),
        lambda d: d.normal(200_000, 32, queries=5_000), _PEERS, 1.5),
    Job("neighbors/frames", ClassifyByNeighbors(),
        lambda d: d.blobs(100_000, 32, 26, queries=5_000, spread=0.5).as_frames(), _PEERS, 1.5),
    Job("neighbors/single-rows", ClassifyByNeighbors(row_by_row=True),
        lambda d: d.blobs(20_000, 32, 10, queries=500, spread=0.5), (SKLEARN, INTELEX), 1),

    Job("centroid/float64", _CENTROID,
        lambda d: d.blobs(1_000_000, 50, 2, queries=1_000_000, spread=0.4).astype(np.float64),
        (SKLEARN,), 2),
    Job("centroid/200-classes", _CENTROID,
        lambda d: d.blobs(200_000, 200, 200, queries=200_000, spread=0.3), (SKLEARN,), 2),
    Job("centroid/frames", _CENTROID,
        lambda d: d.blobs(500_000, 50, 10, queries=500_000, spread=0.4).as_frames(), (SKLEARN,), 2),
    Job("centroid/sparse", _CENTROID,
        lambda d: d.documents(10_000, 10_000, queries=10_000), (SKLEARN,), 2),
    Job("centroid/single-rows", Classify(_CENTROID.path, row_by_row=True),
        lambda d: d.digits(queries=450), (SKLEARN,), 1),

    Job("preprocessing/table", EncodeTable(),
        lambda d: d.mixed_frame(1_000_000, 20), (SKLEARN,), 2),

    Job("naive_bayes/gaussian-float64", _GAUSSIAN,
        lambda d: d.blobs(1_000_000, 50, 2, queries=1_000_000, spread=0.4).astype(np.float64),
        (SKLEARN,), 5),
    Job("naive_bayes/gaussian-200-classes", _GAUSSIAN,
        lambda d: d.blobs(200_000, 100, 200, queries=20_000, spread=0.3), (SKLEARN,), 5),
    Job("naive_bayes/gaussian-single-rows", Classify(_GAUSSIAN.path, row_by_row=True),
        lambda d: d.digits(queries=450), (SKLEARN,), 1),
    Job("naive_bayes/multinomial-two-classes", _MULTINOMIAL,
        lambda d: d.word_counts(50_000, 50_000, 2, queries=50_000), (SKLEARN,), 1),
    Job("naive_bayes/multinomial-dense", _MULTINOMIAL,
        lambda d: d.levels(500_000, 50, 10, queries=500_000).astype(np.float64), (SKLEARN,), 1),
    Job("naive_bayes/multinomial-digits", _MULTINOMIAL,
        lambda d: d.digits(queries=450), (SKLEARN,), 1),
    Job("naive_bayes/multinomial-single-rows", Classify(_MULTINOMIAL.path, row_by_row=True),
        lambda d: d.digits(queries=450), (SKLEARN,), 1),

    Job("kmeans/float64", KMeansFromStart(64, 30),
        lambda d: d.blobs(500_000, 32, 100).astype(np.float64), _KMEANS_FROM_START, 2),
    Job("kmeans/no-structure", KMeansFromStart(64, 50),
        lambda d: d.normal(500_000, 32), _KMEANS_FROM_START, 2),
    Job("kmeans/few-columns", KMeansFromStart(16, 50),
        lambda d: d.normal(2_000_000, 3), _KMEANS_FROM_START, 2),
    Job("kmeans/k-1000", KMeansFromStart(1000, 20),
        lambda d: d.low_rank(100_000, 128), _KMEANS_FROM_START, 2),
    Job("kmeans/sparse", DefaultKMeans(40),
        lambda d: d.documents(20_000, 10_000), (SKLEARN, _ELKAN, INTELEX), 2),

    Job("pca/float64", PCA(50), lambda d: d.fashion().astype(np.float64), _PEERS, 1),
    Job("pca/tall", PCA(10), lambda d: d.low_rank(1_000_000, 50), _PEERS, 1),
    Job("pca/wide", PCA(20), lambda d: d.low_rank(2_000, 20_000),
        (SKLEARN, INTELEX.using(svd_solver="randomized"), FAISS), 1),

    Job("umap/all-images", Map(),
        lambda d: d.fashion(queries=10_000).with_queries_as_rows(), (UMAP_LEARN,), 3),
    Job("umap/half-million", Map(), lambda d: d.low_rank(500_000, 50), (UMAP_LEARN,), 1),
    Job("umap/no-structure", Map(), lambda d: d.normal(100_000, 50), (UMAP_LEARN,), 3),
    Job("umap/few-columns", Map(),
        lambda d: d.blobs(50_000, 3, 10, spread=3).astype(np.float64), (UMAP_LEARN,), 3),
    Job("umap/transform", Place(), lambda d: d.fashion(20_000, queries=10_000), (UMAP_LEARN,), 2),
    # Not umap-learn's default, but its quickest way, and a different objective.
    Job("umap/against-adam", Map(),
        lambda d: d.fashion(20_000), (UMAP_LEARN.using(optimizer="adam"),)),

    Job("density/float64", Density(0.3),
        lambda d: d.blobs(50_000, 3, 10, queries=10_000).astype(np.float64), _DENSITY_PEERS, 10),
    Job("density/one-column", Density(0.1),
        lambda d: d.blobs(50_000, 1, 10, queries=10_000).astype(np.float64), _DENSITY_PEERS, 10),
    Job("density/32-columns", Density(1.0),
        lambda d: d.blobs(50_000, 32, 10, queries=10_000), _DENSITY_PEERS, 10),
    Job("density/200-columns", Density(1.0),
        lambda d: d.blobs(20_000, 200, 10, queries=2_000).astype(np.float64), _DENSITY_PEERS, 10),
    Job("density/epanechnikov", Density(0.3, "epanechnikov"),
        lambda d: d.blobs(50_000, 3, 10, queries=10_000), (SKLEARN,), 1),
    Job("density/single-rows", Density(0.3, row_by_row=True),
        lambda d: d.blobs(20_000, 3, 10, queries=200), (SCIPY, SKLEARN), 1),

    Job("svm/all-images", Fit(_SVC), lambda d: d.fashion(queries=5_000), _SVC_PEERS, 2),
    Job("svm/embeddings", FitPlanes(_LINEAR_SVC),
        lambda d: d.embeddings(200_000, 512, queries=10_000), (SKLEARN,), 1),
    Job("svm/float64", Fit(_SVC),
        lambda d: d.tangled(20_000, 30).astype(np.float64), _SVC_PEERS, 2),
    Job("svm/large-C", Fit(Model(_SVC.path, C=100)),
        lambda d: d.tangled(20_000, 30), _SVC_PEERS, 2),
    Job("svm/polynomial", Fit(Model(_SVC.path, kernel="poly")),
        lambda d: d.tangled(20_000, 30, 5), _SVC_PEERS, 2),
    Job("svm/sparse", Fit(_LINEAR_SVC),
        lambda d: d.documents(5_000, 10_000, queries=2_000, topical=0.2), (SKLEARN, INTELEX), 2),
    Job("svm/single-rows", Predict(_SVC, row_by_row=True),
        lambda d: d.digits(queries=450), (SKLEARN, INTELEX), 1),

    Job("tree/5-classes", Fit(_TREE), lambda d: d.tangled(100_000, 50, 5), (SKLEARN,), 7),
    Job("tree/regression", Fit(Model("tree.DecisionTreeRegressor")),
        lambda d: d.regression(100_000, 50), (SKLEARN,), 7),
    Job("tree/float64", Fit(_TREE),
        lambda d: d.tangled(100_000, 50).astype(np.float64), (SKLEARN,), 7),
    Job("tree/entropy", Fit(Model(_TREE.path, criterion="entropy")),
        lambda d: d.tangled(100_000, 50), (SKLEARN,), 7),
    Job("tree/tall", Fit(_TREE), lambda d: d.tangled(1_000_000, 10), (SKLEARN,), 7),
    Job("tree/weights", Fit(_TREE, weighted=True), lambda d: d.tangled(100_000, 50), (SKLEARN,), 7),
    Job("tree/frame", FitFrame(_TREE), lambda d: d.mixed_frame(100_000, 20), (SKLEARN,), 7),
    Job("tree/sparse", Fit(_TREE),
        lambda d: d.documents(20_000, 10_000, queries=5_000, topical=0.2), (SKLEARN,), 7),

    Job("ensemble/forest-5-classes", Fit(_FOREST, fewer=10),
        lambda d: d.tangled(100_000, 50, 5), _FOREST_PEERS, 2),
    Job("ensemble/forest-float64", Fit(_FOREST, fewer=10),
        lambda d: d.tangled(100_000, 50).astype(np.float64), _FOREST_PEERS, 2),
    Job("ensemble/forest-tall", Fit(_FOREST.with_members(20), fewer=4),
        lambda d: d.tangled(1_000_000, 10), _FOREST_PEERS, 2),
    # intelex hands weights, entropy, gaps and sparse input over to scikit-learn.
    Job("ensemble/forest-weights", Fit(_FOREST, fewer=10, weighted=True),
        lambda d: d.tangled(100_000, 50), (_SHORT_THREADED_SKLEARN,), 2),
    Job("ensemble/forest-entropy",
        Fit(Model(_FOREST.path, n_estimators=100, criterion="entropy"), fewer=10),
        lambda d: d.tangled(100_000, 50), (_SHORT_THREADED_SKLEARN,), 2),
    Job("ensemble/forest-frame", FitFrame(_FOREST, fewer=20),
        lambda d: d.mixed_frame(100_000, 20), (_SHORT_THREADED_SKLEARN,), 2),
    Job("ensemble/forest-sparse", Fit(_FOREST, fewer=20),
        lambda d: d.documents(20_000, 10_000, queries=5_000, topical=0.2),
        (_SHORT_THREADED_SKLEARN,), 2),
    Job("ensemble/forest-memory", FitForMemory(_FOREST),
        lambda d: d.tangled(1_000_000, 50), (), target_memory=4),
    Job("ensemble/bagging", Fit(Model("ensemble.BaggingClassifier", n_estimators=10), fewer=4),
        lambda d: d.tangled(100_000, 20), (_SHORT_THREADED_SKLEARN,), 2),
    Job("ensemble/soft-voting",
        Fit(Model("ensemble.VotingClassifier", estimators=_VOTERS, voting="soft")),
        lambda d: d.tangled(100_000, 20), (_THREADED_SKLEARN,), 2),
    Job("ensemble/adaboost-10-classes", Fit(_ADABOOST, fewer=20),
        lambda d: d.tangled(100_000, 20, 10), (_SHORT_SKLEARN,), 30),
    Job("ensemble/adaboost-depth-3",
        Fit(Model(_ADABOOST.path, estimator=Model(_TREE.path, max_depth=3), n_estimators=100), 10),
        lambda d: d.tangled(100_000, 20), (_SHORT_SKLEARN,), 30),
)

GPU_JOBS = (
    Job("neighbors/million", KNearest(),
        lambda d: d.normal(1_000_000, 128, queries=10_000), _GPU_PEERS, target_ms=80),
    # Without structure, bounds rule out next to nothing and every iteration is a full one.
    Job("kmeans/full-iteration", KMeansPerIteration(1024, 20),
        lambda d: d.normal(1_000_000, 128), _GPU_PEERS, target_ms=9),
    Job("kmeans/average-iteration", KMeansPerIteration(1024, 100),
        lambda d: d.low_rank(1_000_000, 128), _GPU_PEERS, target_ms=5),
    # Sixteen trees keep as many cores busy. cuML's are not full unless it is told a depth.
    Job("ensemble/forest-million", Fit(_FOREST, fewer=16), lambda d: d.tangled(1_000_000, 50),
        (CUML.using(max_depth=64), _SHORT_THREADED_SKLEARN), target_ms=2000),
    Job("ensemble/adaboost-million", Fit(_ADABOOST, fewer=4),
        lambda d: d.tangled(1_000_000, 20), (_SHORT_SKLEARN,), target_ms=500),
    Job("density/million", Density(0.1), lambda d: d.blobs(1_000_000, 3, 10, queries=1_000_000),
        (CUML.on_share(0.01), SCIPY.on_share(0.0001)), target_ms=600),
    Job("svm/all-images", Fit(_SVC), lambda d: d.fashion(queries=5_000),
        (CUML, SKLEARN.left_out("it takes minutes")), target_ms=1500),
    Job("umap/all-images", Map(), lambda d: d.fashion(queries=10_000).with_queries_as_rows(),
        (CUML,), target_ms=500),
    Job("umap/million", Map(), lambda d: d.low_rank(1_000_000, 50), (CUML,), target_ms=8000),
    Job("tree/million", Fit(_TREE), lambda d: d.tangled(1_000_000, 50),
        (SKLEARN.left_out("it takes minutes"),)),
    Job("neighbors/classify-images", ClassifyByNeighbors(),
        lambda d: d.fashion(queries=10_000), (SKLEARN, CUML, FLASHLIB), 2),
    Job("pca/images", PCA(50), lambda d: d.fashion(), (SKLEARN, CUML, FLASHLIB), 2),
    Job("centroid/blobs", _CENTROID,
        lambda d: d.blobs(1_000_000, 50, 10, queries=1_000_000, spread=0.4), (SKLEARN,), 2),
    Job("naive_bayes/gaussian", _GAUSSIAN,
        lambda d: d.blobs(1_000_000, 50, 10, queries=1_000_000, spread=0.4), (SKLEARN, CUML), 5),
)
# fmt: on
