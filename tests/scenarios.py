"""Small uses of every estimator, for the parity suite and the checks of the CUDA code.

A scenario is a function of a device and a NumPy dtype, and returns fitted state and outputs by
name. Its own name is ``family-Estimator-case``.
"""

import numpy as np
import scipy.sparse
from sklearn.base import clone

import gpuclassic
from gpuclassic import DecisionTreeClassifier, KNeighborsClassifier, RandomForestClassifier
from gpuclassic._backend.devices import CPU
from tests.cluster.problems import choosing
from tests.svm.duality import outcome

FAMILIES = {"NearestCentroid": "centroid", "KMeans": "kmeans", "PCA": "pca", "UMAP": "umap"}
FAMILIES |= {"KernelDensity": "density", "DensityNoveltyDetector": "density"}
VOTERS = [
    ("stump", DecisionTreeClassifier(max_depth=1)),
    ("tree", DecisionTreeClassifier(max_depth=4)),
]
MIXED_VOTERS = [
    ("knn", KNeighborsClassifier()),
    ("tree", DecisionTreeClassifier(max_depth=2)),
    ("forest", RandomForestClassifier(2, max_depth=2, random_state=0)),
]
METHODS = [
    "predict",
    "predict_proba",
    "predict_joint_log_proba",
    "decision_function",
    "transform",
    "score_samples",
    "kneighbors",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "apply",
]
STRUCTURE = ["children_left", "children_right", "feature", "threshold", "missing_go_to_left"]
CONTENTS = ["n_node_samples", "weighted_n_node_samples", "impurity", "value"]


def public_estimators():
    found = (getattr(gpuclassic, name) for name in gpuclassic.__all__)
    return [kind for kind in found if isinstance(kind, type) and hasattr(kind, "fit")]


def build(kind, **parameters):
    """An estimator, with any argument that has no default, or whose default is slow to check."""
    needed = {"VotingClassifier": {"estimators": VOTERS}, "UMAP": {"n_epochs": 6}}
    return kind(**needed.get(kind.__name__, {}) | parameters)


def tree_structure(tree):
    """The arrays that say where a ``tree_`` sends each row."""
    left = [(node, c) for node in range(tree.node_count) for c in tree.left_categories(node)]
    return (*(getattr(tree, name) for name in STRUCTURE), np.array(left))


def fitted_state(model):
    """A model's fitted attributes and its members'. Those that stay on the host are in tuples."""
    state = {name: value for name, value in vars(model).items() if name.endswith("_")}
    for name in ("device_", "estimator_", "named_estimators_", "le_"):
        state.pop(name, None)
    for name in ("is_categorical_", "estimators_features_"):
        if (value := state.pop(name, None)) is not None:
            state[name] = (np.asarray(value),)
    for name in ("category_count_", "feature_log_prob_", "categories_", "rare_categories_"):
        if isinstance(state.get(name), list):
            state[name] = tuple(np.array(v) if type(v) is tuple else v for v in state[name])
    if (tree := state.pop("tree_", None)) is not None:
        state["structure"] = tree_structure(tree)
        state["contents"] = tuple(getattr(tree, name) for name in CONTENTS)
    for place, member in enumerate(state.pop("estimators_", ())):
        for name, value in fitted_state(member).items():
            state[f"{name} of member {place}"] = (value,)
    return state


def lumps(rows, columns, rng):
    """Overlapping lumps, far from the origin, with a few repeated rows."""
    X = 100 + 2 * rng.normal(size=(4, columns))[rng.integers(4, size=rows)]
    X += rng.normal(size=X.shape) * np.linspace(2, 0.5, columns)
    X[-5:] = X[:5]
    return X


def grid(rows, columns, rng):
    """Exact ties everywhere."""
    return rng.integers(4, size=(rows, columns)).astype(float)


def counts(rows, columns, rng):
    return rng.poisson(np.linspace(0.6, 0.05, columns), (rows, columns)).astype(float)


def words(rows, columns, rng):
    return (rng.random((rows, columns)) < 0.004) * np.geomspace(50, 1, columns)


def far_apart(rows, columns, rng):
    return rng.choice([-3000.0, 3000.0], (rows, 1)) + rng.normal(size=(rows, columns))


def chain(rows, columns, rng):
    """A noisy curve, whose rows have their neighbours in few cells."""
    along = rng.uniform(0, 3, (rows, 1))
    return np.sin(along * rng.normal(size=columns)) + 0.02 * rng.normal(size=(rows, columns))


def distances(rows, columns, rng):
    return rng.integers(1000, size=(rows, columns)) / 100


def signed_counts(rows, columns, rng):
    return counts(rows, columns, rng) * rng.choice([-1, 1], (rows, columns))


def gappy(rows, columns, rng):
    return np.where(rng.random((rows, columns)) < 0.15, np.nan, lumps(rows, columns, rng))


def survey(rows, columns, rng):
    """Three columns of few, several and many categories, then numbers, all with gaps."""
    X = lumps(rows, columns, rng)
    X[:, :3] = rng.integers([5, 14, 70], size=(rows, 3))
    return np.where(rng.random(X.shape) < 0.05, np.nan, X)


def scenario(
    kind,
    make=lumps,
    shape=(700, 37),
    sparse=False,
    weighted=False,
    mixed=False,
    classes=3,
    labelled=True,
    **parameters,
):
    def run(device, dtype):
        rng = np.random.default_rng(0)
        rows, columns = shape
        data = make(rows + 40, columns, rng).astype(dtype)
        y = device.put(rng.integers(classes, size=rows + 40))
        model = clone(build(kind, **parameters))
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        other = {np.float32: np.float64, np.float64: np.float32}[dtype] if mixed else dtype
        X, queries = data[:rows], data[rows:].astype(other)
        if sparse:
            X, queries = (device.put_sparse(scipy.sparse.csr_array(a)) for a in (X, queries))
        else:
            X, queries = device.put(X), device.put(queries)
        if device is CPU:
            model.set_params(device="cpu")
        extra = {"sample_weight": device.put(rng.random(rows).round(1))} if weighted else {}
        model.fit(X, y[:rows] if labelled else None, **extra)
        if kind is gpuclassic.SVC:
            return outcome(model, X, queries)
        results = fitted_state(model)
        results |= {name: getattr(model, name)(queries) for name in METHODS if hasattr(model, name)}
        if kind is gpuclassic.UMAP:
            results["placed"] = results.pop("transform")
        if hasattr(model, "score"):
            results["score"] = model.score(queries, y[rows:])
        return results

    return run


# A GPU cuts a node of over 512 rows into pieces, and ranks of over 256 values are held wider.
_TREE = {"shape": (600, 5), "max_depth": 3}
_SMALL_TREE = {"shape": (100, 4), "max_depth": 3}
_FOREST = {"shape": (300, 6), "max_depth": 3, "n_estimators": 3}
_CATEGORIES = {"make": survey, "categorical_features": [0, 1, 2]}
_SPARSE = {"make": signed_counts, "sparse": True}
# The descent is chaotic, so devices agree for its first, short steps.
_MAP = {"shape": (90, 6), "n_neighbors": 6, "n_epochs": 3, "learning_rate": 0.01, "labelled": False}

CASES = {
    "NearestNeighbors": {
        "ties": {"make": grid, "radius": 7.0},
        "far_apart": {"make": far_apart, "shape": (1500, 24), "radius": 5.0, "n_neighbors": 2},
        "mixed": {"mixed": True, "radius": 7.0},
        "mixed_cosine": {"mixed": True, "metric": "cosine", "radius": 2e-4},
        "mixed_tree": {"mixed": True, "shape": (1100, 3)},
        "mixed_sparse": {"mixed": True, "make": counts, "sparse": True, "radius": 3.0},
        "ten_columns": {"shape": (700, 10), "radius": 4.0},
        "tree": {"make": grid, "shape": (1100, 3)},
        "tree_manhattan": {"shape": (1100, 2), "metric": "manhattan"},
        "tree_minkowski": {"shape": (1100, 2), "p": 3},
        "manhattan": {"metric": "manhattan", "radius": 50.0},
        "chebyshev": {"metric": "chebyshev", "radius": 4.0},
        "minkowski": {"shape": (700, 9), "p": 1.7, "radius": 5.0},
        "cosine": {"make": counts, "metric": "cosine", "radius": 0.5},
        "precomputed": {"make": distances, "shape": (300, 300), "metric": "precomputed"},
        "sparse": {"make": counts, "sparse": True, "radius": 3.0},
        "sparse_cosine": {"make": counts, "sparse": True, "metric": "cosine", "radius": 0.5},
        "sparse_manhattan": {"make": counts, "sparse": True, "metric": "manhattan", "radius": 9.0},
    },
    "KNeighborsClassifier": {
        "distance": {"weights": "distance", "make": grid, "shape": (300, 4)},
        "nearest": {"n_neighbors": 4, "tie_break": "nearest"},
        "random": {"n_neighbors": 4, "tie_break": "random"},
    },
    "KNeighborsRegressor": {"distance": {"weights": "distance"}},
    "NearestCentroid": {
        "shrunken": {"shrink_threshold": 0.3, "priors": "empirical"},
        "lumps": {"n_centroids": 3, "shape": (200, 5)},
        "manhattan": {"metric": "manhattan"},
        "sparse": {"make": counts, "sparse": True},
        "sparse_manhattan": {"make": counts, "sparse": True, "metric": "manhattan"},
    },
    "KernelDensity": {
        "spans": {"shape": (4500, 3), "weighted": True, "bandwidth": "silverman"},
        "far_apart": {"make": far_apart, "shape": (300, 6), "kernel": "exponential"},
        "mixed": {"mixed": True, "shape": (100, 6), "metric": "manhattan"},
        "edges": {"make": grid, "shape": (100, 6), "kernel": "tophat", "bandwidth": 2.0},
        "cosine": {"shape": (1100, 2), "kernel": "cosine", "weighted": True},
        "mise": {"shape": (100, 1), "bandwidth": "mise", "weighted": True},
    },
    "DensityNoveltyDetector": {
        "epanechnikov": {"shape": (100, 6), "kernel": "epanechnikov", "bandwidth": 9.0},
    },
    "GaussianNB": {
        "far_apart": {"make": far_apart, "weighted": True, "mixed": True},
        "sparse": _SPARSE | {"weighted": True},
    },
    "MultinomialNB": {
        "unsmoothed": {"make": counts, "shape": (30, 37), "alpha": 0, "weighted": True},
        "sparse": {"make": counts, "sparse": True, "weighted": True},
    },
    "ComplementNB": {
        "normed": {"make": counts, "norm": True},
        "sparse_unsmoothed": {"make": counts, "shape": (30, 37), "sparse": True, "alpha": 0},
    },
    "BernoulliNB": {
        "unsmoothed": {"make": grid, "shape": (20, 9), "alpha": 0, "weighted": True},
        "sparse": _SPARSE | {"binarize": 1},
    },
    "CategoricalNB": {
        "unsmoothed": {"make": counts, "shape": (60, 37), "alpha": 0, "classes": 5},
        "weighted": {"make": grid, "weighted": True, "min_categories": 6},
    },
    "MixedNB": {
        "gaps": {"make": gappy},
        "categories": _CATEGORIES | {"weighted": True, "mixed": True},
    },
    "TableEncoder": {"categories": _CATEGORIES | {"mixed": True, "max_categories": 9}},
    "SVC": {
        "defaults": {"shape": (60, 9)},
        "working_sets": {
            "shape": (560, 4),
            "classes": 2,
            "C": 0.01,
            "cache_size": 0.1,
            "tol": 0.003,
        },
        "weighted_poly": {
            "make": grid,
            "shape": (60, 4),
            "kernel": "poly",
            "weighted": True,
            "C": 0.02,
        },
        "linear": {"shape": (40, 3), "kernel": "linear", "C": 0.05},
        "plane": {"shape": (900, 6), "kernel": "linear"},
        "far_apart": {"make": far_apart, "shape": (40, 4), "gamma": 2.0},
        "precomputed": {"make": distances, "shape": (30, 30), "kernel": "precomputed", "C": 0.01},
        "sparse": {"make": counts, "shape": (40, 20), "sparse": True, "classes": 2},
        "sparse_linear": {
            "make": counts,
            "shape": (40, 20),
            "sparse": True,
            "kernel": "linear",
            "C": 0.1,
        },
    },
    "KMeans": {
        "ties": {"make": grid, "shape": (300, 3), "init": "random", "n_init": 3},
        "far_apart": {"make": far_apart, "shape": (300, 6)},
        "wide_weighted": {"shape": (300, 70), "weighted": True, "n_clusters": 13},
        "mixed": {"mixed": True},
        "pooled_start": {"shape": (8300, 2), "max_iter": 3},
        "sparse": {"make": counts, "shape": (200, 37), "sparse": True, "weighted": True},
    },
    "PCA": {
        "whiten": {"n_components": 5, "whiten": True},
        "fraction": {"n_components": 0.8},
        "wide": {"n_components": 4, "shape": (30, 90)},
        "randomized": {"n_components": 3, "svd_solver": "randomized"},
        "float32_products": {"n_components": 3, "shape": (4500, 150)},
        "sparse": {"make": words, "shape": (900, 800), "sparse": True, "n_components": 2},
        "sparse_randomized": {
            "make": counts,
            "sparse": True,
            "n_components": 2,
            "svd_solver": "randomized",
        },
    },
    "UMAP": {
        "defaults": _MAP,
        "far_apart": _MAP | {"make": far_apart, "n_components": 3, "mixed": True},
        "labels": _MAP | {"labelled": True, "init": "pca", "metric": "correlation"},
        "numbers": _MAP | {"labelled": True, "target_metric": "l2", "init": "random"},
        "cells": _MAP | {"make": chain, "shape": (330, 17), "force_approximation_algorithm": True},
        "sparse": _MAP | {"make": counts, "shape": (90, 20), "sparse": True, "init": "random"},
    },
    "DecisionTreeClassifier": {
        "defaults": {"shape": (40, 4)},
        "two_classes": _TREE | {"classes": 2, "max_depth": 4},
        "ties": _TREE | {"make": grid, "mixed": True},
        "gaps": _TREE | {"make": gappy, "min_samples_leaf": 4},
        "entropy": _TREE | {"criterion": "entropy"},
        "fractional": _TREE | {"weighted": True, "min_weight_fraction_leaf": 0.02},
        "fractional_entropy": _TREE | {"weighted": True, "criterion": "entropy"},
        "categories": _TREE | _CATEGORIES | {"classes": 12},
        "two_class_categories": _TREE | _CATEGORIES | {"classes": 2},
        "pruned": _SMALL_TREE | {"max_leaf_nodes": 6, "ccp_alpha": 0.015},
        "sparse": _SMALL_TREE | _SPARSE,
        "sparse_two_classes": _SMALL_TREE | _SPARSE | {"classes": 2},
        "sparse_entropy": _SMALL_TREE | _SPARSE | {"criterion": "entropy"},
        "sparse_fractional": _SMALL_TREE | _SPARSE | {"weighted": True},
        "sparse_fractional_entropy": (
            _SMALL_TREE | _SPARSE | {"weighted": True, "criterion": "entropy"}
        ),
    },
    "DecisionTreeRegressor": {
        "defaults": {"shape": (30, 4), "classes": 50},
        "gaps": _TREE | {"make": gappy, "weighted": True, "min_impurity_decrease": 1e-3},
        "categories": _TREE | _CATEGORIES | {"min_samples_leaf": 20},
        "sparse": _SMALL_TREE | _SPARSE,
    },
    "RandomForestClassifier": {
        "defaults": _FOREST,
        "out_of_bag": _FOREST | {"oob_score": True, "weighted": True, "max_samples": 90},
        "balanced_subsample": _FOREST | {"class_weight": "balanced_subsample"},
        "features_by_tree": _FOREST | {"feature_sampling": "tree", "bootstrap": False},
        "categories": _FOREST | _CATEGORIES,
        "sparse": _FOREST | _SPARSE | {"make": counts, "shape": (60, 30), "max_features": 1},
    },
    "RandomForestRegressor": {
        "defaults": _FOREST,
        "out_of_bag": _FOREST | {"make": gappy, "oob_score": True, "max_features": 2},
    },
    "AdaBoostClassifier": {
        "defaults": {"shape": (300, 6), "n_estimators": 4},
        "deeper": {
            "make": survey,
            "shape": (200, 5),
            "classes": 2,
            "weighted": True,
            "estimator": DecisionTreeClassifier(max_depth=2, categorical_features=[0, 1]),
            "n_estimators": 3,
        },
    },
    "BaggingClassifier": {
        "defaults": {"shape": (30, 4), "n_estimators": 3},
        "neighbors": {
            "shape": (200, 6),
            "estimator": KNeighborsClassifier(),
            "n_estimators": 3,
            "max_features": 3,
            "oob_score": True,
        },
    },
    "VotingClassifier": {
        "defaults": {"shape": (100, 4)},
        "hard": {"shape": (100, 4), "estimators": MIXED_VOTERS, "weights": [1, 2, 1.5]},
        "soft": {"shape": (100, 4), "estimators": MIXED_VOTERS, "voting": "soft"},
    },
}


def _family(kind):
    return FAMILIES.get(kind.__name__, kind.__module__.split(".")[1])


SCENARIOS = {
    f"{_family(kind)}-{kind.__name__}-{case}": scenario(kind, **settings)
    for kind in public_estimators()
    for case, settings in {"defaults": {}, **CASES.get(kind.__name__, {})}.items()
} | {"kmeans-choose_k-sampled": choosing}
