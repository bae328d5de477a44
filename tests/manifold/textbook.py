"""UMAP's graph by its definition, on dense matrices."""

import numpy as np
from scipy.optimize import brentq


def directed(distances, n_neighbors, local_connectivity=1.0):
    """The strengths from each row to its neighbours, and each row's ρ and σ."""
    strengths, rhos, sigmas = np.zeros(distances.shape), [], []
    for i, row in enumerate(distances):
        others = [j for j in np.argsort(row, kind="stable") if j != i][: n_neighbors - 1]
        near = row[others]
        rho = np.interp(local_connectivity, np.arange(len(near) + 1), [0, *near])

        def excess(sigma, gaps=np.maximum(near - rho, 0)):  # noqa: B008
            return np.exp(-gaps / sigma).sum() - np.log2(n_neighbors)

        least = 1e-3 * near.mean()
        sigma = least if excess(least) >= 0 else brentq(excess, least, 1e3 * near.mean())
        strengths[i, others] = np.exp(-np.maximum(near - rho, 0) / sigma)
        rhos.append(rho)
        sigmas.append(sigma)
    return strengths, np.array(rhos), np.array(sigmas)


def symmetric(strengths, mix=1.0):
    both = strengths * strengths.T
    return mix * (strengths + strengths.T - both) + (1 - mix) * both


def reconnected(graph):
    return symmetric(graph / graph.max(axis=1, keepdims=True))
