"""Prediction strength (Tibshirani and Walther).

Cluster two halves of the rows. For each cluster of one half, take the share of its pairs of rows
that the other half's centres keep together. The strength is the lowest of those shares.
"""

from collections.abc import Sequence

import numpy as np

from gpuclassic._algorithms.centre_distances import assign
from gpuclassic._algorithms.choosing.ladder import Ladder
from gpuclassic._algorithms.choosing.sample import Sample
from gpuclassic._algorithms.moments import group_totals
from gpuclassic._backend.devices import Array, device_of, namespace, to_host


def least_share_kept(own: Array, predicted: Array, weights: Array, k: int) -> float:
    """The worst cluster's share. A pair counts as the product of its weights.

    A cluster of one row has no pairs to judge by. If all are such, the result is 0.
    """
    powers = namespace(weights).stack([weights, weights * weights], axis=1)
    cells = to_host(group_totals(powers, own * k + predicted, k * k).by_group).reshape(k, k, 2)
    masses, squares = cells[..., 0], cells[..., 1]
    together = np.maximum(masses * masses - squares, 0).sum(axis=1)
    apart = (masses * (masses.sum(axis=1, keepdims=True) - masses)).sum(axis=1)
    has_pairs = together + apart > 0
    shares = together[has_pairs] / (together + apart)[has_pairs]
    return float(shares.min()) if shares.size else 0.0


def _halves(sample: Sample, generator: np.random.RandomState) -> list[Sample]:
    """Both get every outlier, at half its weight, or one would have a centre more to spare."""
    device = device_of(sample.weights)
    xp = device.xp
    weights = xp.where(sample.is_outlier, sample.weights / 2, sample.weights)
    shared = sample._replace(weights=weights)
    is_outlier = to_host(sample.is_outlier)
    others = generator.permutation((~is_outlier).nonzero()[0])
    places = (np.concatenate([others[side::2], is_outlier.nonzero()[0]]) for side in (0, 1))
    return [shared.take(device.put(half)) for half in places if half.size]


def split_strengths(
    sample: Sample, ks: Sequence[int], generator: np.random.RandomState
) -> np.ndarray:
    """The strength of each k on one random split, with each half as the test in turn."""
    strengths = np.array([float(k == 1) for k in ks])
    halves = _halves(sample, generator)
    if len(halves) < 2 or max(ks) == 1:
        return strengths
    ladders = [Ladder(half.rows, half.weights, max(ks), generator) for half in halves]
    for place, k in enumerate(ks):
        if 1 < k <= min(ladder.top for ladder in ladders):
            fits = [ladder.clustering(k) for ladder in ladders]
            for test, own, other in zip(halves, fits, fits[::-1], strict=True):
                predicted = assign(test.rows, other.centres)
                strengths[place] += least_share_kept(own.labels, predicted, test.weights, k) / 2
    return strengths
