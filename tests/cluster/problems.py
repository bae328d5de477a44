"""Data with a known number of clusters, and a use of ``choose_k`` for the parity suite."""

import contextlib
from unittest import mock

import numpy as np

from gpuclassic import choose_k
from gpuclassic._algorithms.choosing import criteria, gap, ladder
from gpuclassic._backend.devices import CPU


def rotation(rng, columns):
    return np.linalg.qr(rng.normal(size=(columns, columns)))[0]


def blobs(rng, sizes, columns, apart=10.0):
    """Unit Gaussians, of which the nearest two are ``apart``."""
    centres = rng.uniform(-0.25, 0.25, (len(sizes), columns))
    centres[:, 0] += rng.permutation(len(sizes))
    centres[:, 1:] *= 8 / columns**0.5
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    centres *= apart / distances[distances > 0].min()
    X = np.repeat(centres, sizes, axis=0) + rng.normal(size=(sum(sizes), columns))
    return rng.permutation(X @ rotation(rng, columns))


@contextlib.contextmanager
def abridged():
    """Every stage, with fewer rows and repeats, as the slow devices take seconds for a fit."""
    with (
        mock.patch.multiple(criteria, _SPLITS=1, _LEAST_SAMPLE=60, _ROWS_PER_CLUSTER=1),
        mock.patch.multiple(gap, _ROUNDS=[(2, 3.5, 3.5)], _AXES=3),
        mock.patch.multiple(ladder, _SURPLUS=1, _FINE_STEPS=1, _MOST_STEPS=1),
    ):
        yield


def choosing(device, dtype):
    rng = np.random.default_rng(0)
    X = device.put((100 + blobs(rng, [50, 40, 30], 4)).astype(dtype))
    weights = device.put(rng.random(120).round(1))
    with abridged():
        asked = "cpu" if device is CPU else "auto"
        choice = choose_k(X, [2, 3], random_state=0, sample_weight=weights, device=asked)
    return {
        "table": tuple(choice.table.values()),
        "choices": (np.array([*choice.choices.values()]),),
    }
