"""A density keeps a GPU busy: few calls, whatever the size, and many work items."""

import numpy as np

from gpuclassic import DensityNoveltyDetector, KernelDensity
from gpuclassic._backend.kernels.launch import Kernel
from tests.stand_in_gpu.test_counts import assert_constant, cost, data


def test_a_density_is_one_launch_for_any_number_of_rows_and_queries(card):
    costs = []
    for rows, queries in ((5_000, 1), (40_000, 3_000)):
        model = KernelDensity().fit(data(card, rows, 3))
        model.score_samples(data(card, 1, 3))  # the first query packs the rows
        costs.append(cost(model.score_samples, data(card, queries, 3)))
    assert_constant(costs, calls=30, waits=2)
    assert costs[0]["launches"] == 1


def test_a_novelty_fit_costs_the_same_for_any_number_of_rows(card):
    costs = [cost(DensityNoveltyDetector().fit, data(card, rows, 3)) for rows in (4_201, 12_001)]
    assert_constant(costs, calls=90, waits=5)


def test_a_bandwidth_search_waits_once_for_each_pass(card, rng):
    for rows in (100, 1_500):
        counts = cost(KernelDensity(bandwidth="mise").fit, card.put(rng.normal(size=(rows, 1))))
        assert counts["launches"] <= 20
        assert counts["waits"] <= counts["launches"] + 4


def test_a_single_query_is_shared_among_many_teams(card, monkeypatch):
    items, launch = [], Kernel.launch
    monkeypatch.setattr(
        Kernel, "launch", lambda k, n, *a, **c: items.append(n) or launch(k, n, *a, **c)
    )
    KernelDensity().fit(card.zeros((1_000_000, 3), np.float32)).score_samples(data(card, 1, 3))
    assert items[0] > 200
