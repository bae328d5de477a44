"""Densities and leave-one-out costs by float64 brute force, with normalisers by quadrature."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.special import logsumexp

from tests.awkward import true_distances

METRICS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
LOG_KERNELS = {
    "gaussian": lambda r: -(r**2) / 2,
    "exponential": lambda r: -r,
    "tophat": lambda r: np.log(1.0 * (r < 1)),
    "epanechnikov": lambda r: np.log(np.maximum(1 - r**2, 0)),
    "linear": lambda r: np.log(np.maximum(1 - r, 0)),
    "cosine": lambda r: np.log(np.where(r < 1, np.cos(np.minimum(r, 1) * np.pi / 2), 0)),
}


def log_radial_mass(kernel, d, upto=np.inf):
    """``log ∫ d k(r) r**(d - 1) dr``, scaled by its peak so that quadrature copes with any d."""
    end = {"gaussian": d**0.5 + 12, "exponential": 2 * d + 50}.get(kernel, 1)

    def level(r):
        with np.errstate(divide="ignore"):
            return LOG_KERNELS[kernel](r) + (d - 1) * np.log(r)

    grid = np.linspace(0, end, 2001)[1:-1]
    peak = level(grid).max()
    area = quad(lambda r: np.exp(level(r) - peak), 0, min(end, upto), epsabs=0, epsrel=1e-12)[0]
    return math.log(d * area) + peak


def log_density(X, queries, h, kernel="gaussian", metric="euclidean", weights=None):
    """With no queries, each row's density under the others."""
    d, p = X.shape[1], METRICS[metric]
    r = true_distances(X if queries is None else queries, X, metric) / h
    weights = np.ones_like(r) * (1 if weights is None else weights)
    if queries is None:
        np.fill_diagonal(weights, 0)
    log_ball = d * math.log(2 * math.gamma(1 + 1 / p)) - math.lgamma(1 + d / p)
    with np.errstate(divide="ignore"):
        sums = logsumexp(LOG_KERNELS[kernel](r) + np.log(weights), axis=1)
    scale = log_ball + log_radial_mass(kernel, d) + d * math.log(h)
    return sums - np.log(weights.sum(axis=1)) - scale


def mise_cost(X, h, weights=None):
    shares = np.ones(len(X)) if weights is None else weights
    shares = shares / shares.sum()
    squared, d = true_distances(X, X) ** 2, X.shape[1]
    square = shares @ np.exp(-squared / (4 * h * h)) @ shares / (4 * np.pi * h * h) ** (d / 2)
    others = np.exp(-squared / (2 * h * h)) * (1 - np.eye(len(X))) @ shares / (1 - shares)
    return square - 2 * shares @ others / (2 * np.pi * h * h) ** (d / 2)
