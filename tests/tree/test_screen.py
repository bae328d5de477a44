"""Bins only guide the search and the routing, so a tree is the same without them."""

import contextlib
import tracemalloc

import numpy as np
import pytest

from gpuclassic import DecisionTreeClassifier
from gpuclassic._backend.devices import CPU
from gpuclassic._backend.settings import using_kernels
from tests.cuda_without_gpu.recording import routed_as_cuda
from tests.tree.brute_force import assert_same_tree
from tests.tree.problems import targets_for, tree_for, with_gaps

EXTREME_WEIGHTS = {
    "none": lambda rng, rows: None,
    "large_counts": lambda rng, rows: rng.integers(1, 10**5, size=rows),
    "spread": lambda rng, rows: rng.lognormal(0, 15, rows),
    "few_heavy": lambda rng, rows: np.where(np.arange(rows) % 200, 1, 1e12),
}
LIMITS = [{}, {"min_samples_leaf": 0.2}, {"min_weight_fraction_leaf": 0.01}]


@pytest.mark.parametrize("rows", [255, 256, 3000])
@pytest.mark.parametrize("weighting", EXTREME_WEIGHTS)
@pytest.mark.parametrize("task", ["gini2", "gini5", "regression"])
def test_the_screen_changes_no_tree(task, weighting, rows, rng, monkeypatch):
    normal = rng.normal(size=(4, rows))
    X = np.column_stack([normal[0], normal[1].round(), normal[2].clip(0), normal[3], -normal[0]])
    X = with_gaps(X, rng, [0, 0.3, 0.01, 0.95, 0])
    y, weights = targets_for(task, X, rng), EXTREME_WEIGHTS[weighting](rng, rows)
    if task == "regression":
        y[:2] = 1e9, -1e4
    for limits in LIMITS:
        with using_kernels(False):
            wanted = tree_for(task, max_depth=4, device="cpu", **limits).fit(X, y, weights)
        for route in (contextlib.nullcontext, routed_as_cuda):
            with route(), using_kernels(True), monkeypatch.context() as patch:
                patch.setitem(vars(CPU), "call_cost", 0)
                found = tree_for(task, max_depth=4, device="cpu", **limits).fit(X, y, weights)
            assert_same_tree(found, wanted)


def test_short_wide_data_takes_memory_by_its_size(rng):
    X, y = rng.normal(size=(20, 10_000)), np.arange(20) % 2
    model = DecisionTreeClassifier(max_features=10, device="cpu").fit(X, y)  # loads the kernels
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 12 * X.nbytes
