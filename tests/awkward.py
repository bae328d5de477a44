"""Data of the kinds that break distance code, and float64 brute force to judge answers by."""

import numpy as np
from scipy.spatial.distance import cdist


def _subspace(rng, rows, columns):
    rank = max(columns // 12, 1)
    X = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    return X + 0.05 * rng.normal(size=X.shape)


def _outliers(rng, rows, columns):
    X = rng.normal(size=(rows, columns))
    X[rng.integers(rows, size=4), 0] = [1e4, -1e8, 1e14, 1e14]
    X[-1] *= 1e9
    return X


KINDS = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "offset": lambda rng, n, d: 5000 + rng.normal(size=(n, d)),
    "far_apart": lambda rng, n, d: rng.choice([-3e3, 3e3], (n, 1)) + rng.normal(size=(n, d)),
    "tiny_units": lambda rng, n, d: 1e-30 * rng.normal(size=(n, d)),
    "huge_units": lambda rng, n, d: 1e30 * rng.normal(size=(n, d)),
    "mixed_units": lambda rng, n, d: rng.normal(size=(n, d)) * np.geomspace(1e-6, 1e6, d),
    "heavy_tails": lambda rng, n, d: rng.standard_cauchy(size=(n, d)),
    "sorted": lambda rng, n, d: rng.normal(size=(n, d)) + np.arange(n)[:, None],
    "grid": lambda rng, n, d: rng.integers(3, size=(n, d)).astype(float),
    "duplicates": lambda rng, n, d: rng.normal(size=(7, d))[rng.integers(7, size=n)],
    "constant": lambda rng, n, d: np.full((n, d), 0.1),
    "subspace": _subspace,
    "outliers": _outliers,
}


def awkward(kind, rows, columns, dtype=np.float32, seed=0):
    return KINDS[kind](np.random.default_rng(seed), rows, columns).astype(dtype)


def true_distances(queries, references, metric="euclidean", p=2):
    queries, references = (np.asarray(a, dtype=np.float64) for a in (queries, references))
    if metric == "cosine":
        lengths = [np.linalg.norm(a, axis=1, keepdims=True) for a in (queries, references)]
        units = [
            a / np.where(n > 0, n, 1) for a, n in zip((queries, references), lengths, strict=True)
        ]
        return np.where((lengths[0] > 0) & (lengths[1].T > 0), cdist(*units, "sqeuclidean") / 2, 1)
    if metric == "minkowski":
        return cdist(queries, references, metric, p=p)
    return cdist(queries, references, {"manhattan": "cityblock"}.get(metric, metric))
