"""UMAP keeps a GPU busy: an epoch is one launch, and the host never waits for it."""

import numpy as np

from gpuclassic import UMAP
from tests.stand_in_gpu.test_counts import assert_constant, cost, data, increments


def test_an_epoch_is_one_launch_for_any_number_of_rows(card):
    costs = []
    for rows in (300, 3_000):
        X = data(card, rows, 20)
        costs += increments([cost(UMAP(n_epochs=n, random_state=0).fit, X) for n in (1, 1, 2)])[1:]
    assert_constant(costs, calls=8, waits=0)
    assert costs[0]["launches"] == 1


def test_placing_rows_costs_the_same_for_any_number_of_them(card):
    model = UMAP(n_epochs=9, random_state=0).fit(data(card, 200, 20))
    model.transform(data(card, 1, 20))  # the first call sorts the training rows
    costs = [cost(model.transform, data(card, rows, 20)) for rows in (40, 4_000)]
    assert_constant(costs, calls=400, waits=6)


def test_middling_components_start_together(card, rng, monkeypatch):
    monkeypatch.setattr("gpuclassic._algorithms.umap.start._MOST_EIGENMAPS", 2)
    sheet, model = rng.uniform(size=(100, 2)), UMAP(n_epochs=0, target_metric="l2", random_state=0)
    waits = []
    for groups in (4, 4, 20):
        X = card.put(np.concatenate([sheet + 9 * n for n in range(groups)]))
        waits.append(cost(model.fit, X, np.zeros(100 * groups))["waits"])
    assert waits[2] < waits[1] + 16
