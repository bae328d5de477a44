"""Each model's joint log probabilities in float64, a class at a time, as a textbook gives them."""

import numpy as np
from scipy.stats import norm


def moments(X, weights):
    mean = np.average(X, axis=0, weights=weights)
    return mean, np.average((X - mean) ** 2, axis=0, weights=weights)


def gaussian(X, weights, own, queries, var_smoothing=1e-9):
    mean, variance = moments(X[own], weights[own])
    deviation = np.sqrt(variance + var_smoothing * moments(X, weights)[1].max())
    return norm.logpdf(queries, mean, deviation).sum(axis=1)


def multinomial(X, weights, own, queries, alpha=1.0):
    counts = weights[own] @ X[own] + alpha
    return queries @ np.log(counts / counts.sum())


def complement(X, weights, own, queries, alpha=1.0, norm=False):
    logs = multinomial(X, weights, ~own, np.eye(X.shape[1]), alpha)
    return queries @ (logs / logs.sum() if norm else -logs) - np.log(np.average(own, 0, weights))


def bernoulli(X, weights, own, queries, alpha=1.0, binarize=0.0):
    chance = (weights[own] @ (X[own] > binarize) + alpha) / (weights[own].sum() + 2 * alpha)
    return np.log(np.where(queries > binarize, chance, 1 - chance)).sum(axis=1)


def categorical(X, weights, own, queries, alpha=1.0, min_categories=1):
    counts = (X[own] == queries[:, None]).transpose(0, 2, 1) @ weights[own]
    widths = np.maximum(X.max(axis=0) + 1, min_categories)
    return np.log((counts + alpha) / (weights[own].sum() + alpha * widths)).sum(axis=1)


def mixed(X, weights, own, queries, alpha=1.0, var_smoothing=1e-9, categorical_features=()):
    total, numeric = np.zeros(len(queries)), np.delete(X, list(categorical_features), axis=1).T
    epsilon = var_smoothing * max(moments(x[x == x], weights[x == x])[1] for x in numeric)
    for j, (column, asked) in enumerate(zip(X.T, queries.T, strict=True)):
        there = ~np.isnan(column)
        known = (weights[there], own[there])
        if j in categorical_features:
            values, codes = np.unique(column[there], return_inverse=True)
            asked_codes = np.searchsorted(values, asked)[:, None]
            logs = categorical(codes[:, None], *known, asked_codes, alpha)
            total += np.where(np.isin(asked, values), logs, 0)
        else:
            mean, variance = moments(column[there & own], weights[there & own])
            total += np.nan_to_num(norm.logpdf(asked, mean, np.sqrt(variance + epsilon)))
    return total


def joint(model, X, y, weights, queries, **parameters):
    form = globals()[model.__name__.removesuffix("NB").lower()]
    X, queries = np.asarray(X, np.float64), np.asarray(queries, np.float64)
    weights = np.ones(len(y)) if weights is None else weights
    columns = [
        np.log(np.average(y == label, weights=weights))
        + form(X, weights, y == label, queries, **parameters)
        for label in np.unique(y)
    ]
    return np.stack(columns, axis=1)
