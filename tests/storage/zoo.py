"""Small fitted models of every class, which between them fill every field of the format."""

import copy
import functools
import warnings

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.pipeline import Pipeline, make_pipeline

import gpuclassic as gc
from gpuclassic._backend.settings import using_kernels

ROWS, QUERIES = 18, 4
METHODS = [
    "predict",
    "predict_proba",
    "predict_joint_log_proba",
    "decision_function",
    "transform",
    "score_samples",
    "kneighbors",
    "apply",
]

_rng = np.random.RandomState(0)
CODES = np.arange(ROWS + QUERIES) % 3
NUMBERS = (_rng.normal(size=(ROWS + QUERIES, 3)) + 2 * np.eye(3)[CODES]).round(2)
COUNTS = _rng.poisson(0.4 + 2 * np.eye(3)[CODES]).astype(float)
TABLE = pd.DataFrame(
    {
        "size": np.where(np.arange(len(CODES)) % 7 == 5, np.nan, NUMBERS[:, 0]),
        "colour": np.array(["red", "blå", "green", None])[CODES + (np.arange(len(CODES)) == 8)],
        "grade": pd.Categorical(COUNTS[:, 2].astype(int)),
    }
)
INPUTS = {
    "numbers": NUMBERS,
    "float32": NUMBERS.astype(np.float32),
    "frame": pd.DataFrame(NUMBERS, columns=["a", "b", "c"]),
    "counts": COUNTS,
    "sparse": scipy.sparse.csr_array(COUNTS),
    "products": NUMBERS @ NUMBERS[:ROWS].T,
    "table": TABLE,
}
WORDS = np.array(["ant", "bee", "cat"])[CODES]
TARGETS = {
    "codes": CODES,
    "words": WORDS,
    "objects": WORDS.astype(object),
    "bools": CODES == 1,
    "amounts": NUMBERS[:, 1],
    "outputs": np.stack([CODES, CODES % 2], axis=1),
}
WEIGHTS = 1 + np.arange(ROWS) % 4 / 2

_TREES = {"n_estimators": 2, "max_depth": 2, "random_state": 0, "oob_score": True}
_ENCODED = make_pipeline(gc.TableEncoder(), gc.GaussianNB())
_VOTERS = [("tree", gc.DecisionTreeClassifier(max_depth=1)), ("off", "drop"), ("nb", _ENCODED)]
_STEPS = [
    ("encode", gc.TableEncoder()),
    ("skip", "passthrough"),
    ("pca", gc.PCA(2)),
    ("knn", gc.KNeighborsClassifier(3)),
]

#: The model, its input, its target, and whether the rows have weights.
CASES = {
    "AdaBoostClassifier": (gc.AdaBoostClassifier(n_estimators=3, random_state=0), "table", "words"),
    "AdaBoostClassifier-bayes": (
        gc.AdaBoostClassifier(gc.GaussianNB(), n_estimators=2, random_state=0),
        "numbers",
        "bools",
    ),
    "BaggingClassifier": (
        gc.BaggingClassifier(n_estimators=2, oob_score=True, random_state=0),
        "table",
        "objects",
    ),
    "BaggingClassifier-neighbors": (
        gc.BaggingClassifier(
            gc.KNeighborsClassifier(2),
            2,
            max_samples=9,
            max_features=2,
            bootstrap=False,
            random_state=0,
        ),
        "numbers",
        "words",
        True,
    ),
    "BernoulliNB": (gc.BernoulliNB(alpha=0), "counts", "bools"),
    "CategoricalNB": (gc.CategoricalNB(), "counts", "words"),
    "ComplementNB": (gc.ComplementNB(norm=True), "counts", "codes", True),
    "DecisionTreeClassifier": (
        gc.DecisionTreeClassifier(max_depth=3, class_weight={"ant": 2.0}),
        "table",
        "words",
    ),
    "DecisionTreeRegressor": (gc.DecisionTreeRegressor(max_leaf_nodes=5), "table", "amounts"),
    "DensityNoveltyDetector": (gc.DensityNoveltyDetector(0.2), "float32", "codes"),
    "GaussianNB": (gc.GaussianNB(priors=np.array([0.5, 0.25, 0.25])), "frame", "objects"),
    "KMeans": (gc.KMeans(3, random_state=np.random.RandomState(0)), "float32", "codes"),
    "KMeans-auto": (gc.KMeans("auto", random_state=0), "numbers", "codes"),
    "KNeighborsClassifier": (gc.KNeighborsClassifier(2, tie_break="random"), "numbers", "words"),
    "KNeighborsClassifier-outputs": (gc.KNeighborsClassifier(p=3), "float32", "outputs"),
    "KNeighborsRegressor": (gc.KNeighborsRegressor(weights="distance"), "frame", "amounts"),
    "KernelDensity": (gc.KernelDensity(bandwidth="mise"), "numbers", "codes", True),
    "MixedNB": (gc.MixedNB(), "table", "words", True),
    "MultinomialNB": (gc.MultinomialNB(), "sparse", "codes"),
    "NearestCentroid": (gc.NearestCentroid(n_centroids=2, random_state=0), "numbers", "words"),
    "NearestNeighbors": (gc.NearestNeighbors(metric="cosine", radius=np.inf), "sparse", "codes"),
    "PCA": (gc.PCA(2, whiten=True).set_output(transform="pandas"), "float32", "codes"),
    "Pipeline": (Pipeline(_STEPS), "table", "words"),
    "RandomForestClassifier": (gc.RandomForestClassifier(**_TREES), "table", "words", True),
    "RandomForestRegressor": (gc.RandomForestRegressor(**_TREES), "numbers", "amounts"),
    "SVC": (gc.SVC(), "float32", "words"),
    "SVC-linear": (gc.SVC(kernel="linear"), "sparse", "bools"),
    "SVC-precomputed": (gc.SVC(kernel="precomputed"), "products", "codes"),
    "TableEncoder": (gc.TableEncoder(), "table", "codes"),
    "UMAP": (gc.UMAP(4, metric="correlation", n_epochs=6, random_state=0), "numbers", "codes"),
    "VotingClassifier": (
        gc.VotingClassifier(_VOTERS, voting="soft", weights=[1, 5, 2]),
        "table",
        "words",
    ),
}


def fit(model, kind, target, weighted=False):
    extra = {"sample_weight": WEIGHTS} if weighted else {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of few out-of-bag rows
        return copy.deepcopy(model).fit(INPUTS[kind][:ROWS], TARGETS[target][:ROWS], **extra)


@functools.cache
def fitted(case):
    """It is shared, so leave it as it is."""
    with using_kernels(False):
        return fit(*CASES[case])


def queries(case):
    return INPUTS[CASES[case][1]][ROWS:]


def answers(model, X):
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
