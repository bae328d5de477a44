"""The objectives of a fitted SVC, from its public attributes, in float64."""

from itertools import combinations
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist

from gpuclassic._backend.devices import is_cuda_sparse, to_host
from gpuclassic._estimator.base import on_host


def full(matrix):
    return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix, np.float64)


def kernel_matrix(model, X, A, B):
    """Between the rows of ``A`` and ``B``, for a model that was fitted on ``X``."""
    X, A, B = map(full, (X, A, B))
    rules = {"scale": 1 / (X.shape[1] * X.var()) if X.var() else 1, "auto": 1 / X.shape[1]}
    gamma = rules.get(model.gamma, model.gamma)
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    inner = gamma * A @ B.T + model.coef0
    return {"linear": A @ B.T, "poly": inner**model.degree, "sigmoid": np.tanh(inner)}[model.kernel]


def pair_betas(model, rows):
    """For each pair, every training row's yα; and the intercepts. Both favour the first class."""
    count = len(model.classes_)
    sign, owners = -1 if count == 2 else 1, np.repeat(np.arange(count), model.n_support_)
    betas, given = np.zeros((count * (count - 1) // 2, rows)), sign * full(model.dual_coef_)
    for own, (a, b) in zip(betas, combinations(range(count), 2), strict=True):
        own[model.support_[owners == a]] = given[b - 1, owners == a]
        own[model.support_[owners == b]] = given[a, owners == b]
    return betas, sign * model.intercept_


class Verdict(NamedTuple):
    violation: float  # of the conditions of optimality: what tol bounds
    relative_gap: float  # between the primal and dual objectives
    dual: float


def judge(model, X, y, weights=1.0):
    """The worst pair's violation and gap, and the sum of the duals. Feasibility is asserted."""
    codes = np.searchsorted(model.classes_, y)
    costs = model.C * model.class_weight_[codes] * weights
    centre = full(X).mean(axis=0) if model.kernel == "linear" else 0
    K = X if model.kernel == "precomputed" else kernel_matrix(model, X, *[full(X) - centre] * 2)
    found, pairs = [], combinations(range(len(model.classes_)), 2)
    for (a, b), betas, intercept in zip(pairs, *pair_betas(model, len(y)), strict=True):
        signs = (1.0 * (codes == a) - (codes == b)) * (costs > 0)
        alphas, scores = signs * betas, K @ betas
        assert alphas.min() >= 0
        assert (alphas <= costs * (1 + 1e-12)).all()
        assert not betas[signs == 0].any()
        assert abs(betas.sum()) <= 1e-8 * alphas.sum()
        if model.kernel == "linear":
            intercept += (betas @ (full(X) - centre) * centre).sum()
        has_room, is_used = (signs != 0) & (alphas < costs * (1 - 1e-12)), alphas > 0
        residuals = signs - scores
        top = residuals[np.where(signs > 0, has_room, is_used)].max(initial=-np.inf)
        bottom = residuals[np.where(signs > 0, is_used, has_room)].min(initial=np.inf)
        slack = costs * (signs != 0) * np.maximum(1 - signs * (scores + intercept), 0)
        primal, dual = betas @ scores / 2 + slack.sum(), alphas.sum() - betas @ scores / 2
        found.append((top - bottom, (primal - dual) / abs(primal), dual))
    return Verdict(*np.max(found, axis=0)[:2], np.sum(found, axis=0)[2])


def outcome(model, X, queries):
    """What every device must agree on: the dual objective, and the margins of some queries."""
    model.set_params(decision_function_shape="ovo")
    names = ("classes_", "n_support_", "support_", "dual_coef_", "intercept_")
    fitted = {name: getattr(model, name) for name in names}
    fitted = {k: v.get() if is_cuda_sparse(v) else on_host(v) for k, v in fitted.items()}
    betas, _ = pair_betas(SimpleNamespace(**fitted), X.shape[0])
    own = to_host(model.decision_function(X))
    own = -own[:, None] if own.ndim == 1 else own
    objective = np.abs(betas).sum() - (betas.T * own).sum() / 2
    return {"objective": float(objective), "margins": model.decision_function(queries)}
