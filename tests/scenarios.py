"""Small uses of every estimator, for the parity suite and the checks of the CUDA code.

A scenario is a function of a device and a NumPy dtype, and returns fitted state and outputs by
name. Its own name is ``family-Estimator-case``.
"""

import numpy as np
import scipy.sparse

import gpuclassic
from gpuclassic._backend.devices import CPU

FAMILIES = {"NearestCentroid": "centroid", "KMeans": "kmeans", "PCA": "pca"}
VOTERS = [
    ("stump", gpuclassic.DecisionTreeClassifier(max_depth=1)),
    ("tree", gpuclassic.DecisionTreeClassifier(max_depth=4)),
]
METHODS = [
    "predict",
    "predict_proba",
    "decision_function",
    "transform",
    "score_samples",
    "kneighbors",
    "kneighbors_graph",
    "radius_neighbors_graph",
]


def public_estimators():
    found = (getattr(gpuclassic, name) for name in gpuclassic.__all__)
    return [kind for kind in found if isinstance(kind, type) and hasattr(kind, "fit")]


def build(kind, **parameters):
    """An estimator, with any argument that has no default."""
    needed = {"estimators": VOTERS} if kind.__name__ == "VotingClassifier" else {}
    return kind(**needed | parameters)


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


def distances(rows, columns, rng):
    return rng.integers(1000, size=(rows, columns)) / 100


def scenario(
    kind, make=lumps, shape=(700, 37), sparse=False, weighted=False, mixed=False, **parameters
):
    def run(device, dtype):
        rng = np.random.default_rng(0)
        rows, columns = shape
        data = make(rows + 40, columns, rng).astype(dtype)
        y = device.put(rng.integers(3, size=rows + 40))
        model = build(kind, **parameters)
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
        model.fit(X, y[:rows], **extra)
        results = {name: value for name, value in vars(model).items() if name.endswith("_")}
        del results["device_"]
        results |= {name: getattr(model, name)(queries) for name in METHODS if hasattr(model, name)}
        if hasattr(model, "score"):
            results["score"] = model.score(queries, y[rows:])
        return results

    return run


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
}


def _family(kind):
    return FAMILIES.get(kind.__name__, kind.__module__.split(".")[1])


SCENARIOS = {
    f"{_family(kind)}-{kind.__name__}-{case}": scenario(kind, **settings)
    for kind in public_estimators()
    for case, settings in {"defaults": {}, **CASES.get(kind.__name__, {})}.items()
}
