"""UMAP keeps a GPU busy: an epoch is one launch, and the host never waits for it."""

from gpuclassic import UMAP
from tests.stand_in_gpu.test_counts import assert_constant, cost, data, increments


def test_an_epoch_is_one_launch_for_any_number_of_rows(card):
    costs = []
    for rows in (300, 3_000):
        X = data(card, rows, 20)
        costs += increments([cost(UMAP(n_epochs=n, random_state=0).fit, X) for n in (1, 1, 2)])[1:]
    assert_constant(costs, calls=5, waits=0)
    assert costs[0]["launches"] == 1


def test_placing_rows_costs_the_same_for_any_number_of_them(card):
    model = UMAP(n_epochs=9, random_state=0).fit(data(card, 200, 20))
    model.transform(data(card, 1, 20))  # the first call sorts the training rows
    costs = [cost(model.transform, data(card, rows, 20)) for rows in (40, 4_000)]
    assert_constant(costs, calls=400, waits=6)
