"""Naive Bayes on a GPU: a few calls and waits, whatever the rows, columns and classes."""

import numpy as np
import pytest
import scipy.sparse

from gpuclassic import BernoulliNB, MultinomialNB, naive_bayes
from tests.stand_in_gpu.test_counts import assert_constant, cost

SHAPES = ((3_000, 4, 2), (12_000, 40, 10), (48_000, 9, 50))


def costs_of(model, card, form):
    fits, predictions = [], []
    for rows, columns, classes in SHAPES:
        X = form(np.random.default_rng(0).integers(4, size=(rows, columns)).astype(np.float32))
        fits.append(cost(model.fit, X, card.put(np.arange(rows) % classes)))
        predictions.append(cost(model.predict_proba, X))
    return fits, predictions


@pytest.mark.parametrize("name", naive_bayes.__all__)
def test_the_cost_does_not_grow_with_the_data(name, card):
    parameters = {"categorical_features": [0, 1]} if name == "MixedNB" else {}
    fits, predictions = costs_of(getattr(naive_bayes, name)(**parameters), card, card.put)
    assert_constant(fits, calls=80, waits=14)
    assert_constant(predictions, calls=60, waits=3)


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
def test_sparse_counts_stay_sparse(kind, card, monkeypatch):
    monkeypatch.setattr(scipy.sparse.csr_array, "toarray", None)
    fits, predictions = costs_of(kind(device=card.name), card, scipy.sparse.csr_array)
    assert_constant(fits, calls=50, waits=8)
    assert_constant(predictions, calls=25, waits=2)
