"""One seed gives one forest, bit for bit, by whatever route it is grown."""

import contextlib
import functools
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from gpuclassic import RandomForestClassifier, RandomForestRegressor
from gpuclassic._backend import threads
from gpuclassic._backend.settings import using_kernels
from tests.awkward import awkward
from tests.cuda_without_gpu.recording import routed_as_cuda
from tests.tree.brute_force import assert_same_tree
from tests.tree.problems import chain, targets_for, with_gaps


def _awkward_columns(rng, rows):
    kinds = ["grid", "duplicates", "constant", "tiny_units", "huge_units", "outliers", "offset"]
    X = np.column_stack([awkward(kind, rows, 1, seed=seed) for seed, kind in enumerate(kinds)])
    X[-20:] = X[:20]
    return X


def _survey(rng, rows):
    return with_gaps(rng.integers([7, 80, 500, 3], size=(rows, 4)), rng)


def _sparse(rng, rows):
    return rng.normal(size=(rows, 12)).round(1) * (rng.random((rows, 12)) < 0.3)


def _large(rng, rows):
    return with_gaps(rng.integers([2, 9, 300, 10**6], size=(rows, 4)), rng, [0, 0, 0.1, 0])


DATA = {
    "awkward": (_awkward_columns, 300, {"max_depth": 9}),
    "survey": (_survey, 700, {"categorical_features": [0, 1], "max_depth": 4}),
    "sparse": (_sparse, 700, {"max_depth": 4}),
    "large": (_large, 9000, {"max_depth": 3}),
}
FORESTS = {
    "two_classes": ("gini2", {}),
    "hundreds_of_classes": ("regression", {}),
    "weighted": ("gini5", {"bootstrap": False}),
    "entropy": ("gini5", {"criterion": "entropy", "max_leaf_nodes": 12}),
    "rebalanced": ("gini5", {"criterion": "entropy", "class_weight": "balanced_subsample"}),
    "regression": ("regression", {}),
    "weighted_regression": ("regression", {"bootstrap": False, "min_samples_leaf": 2}),
}


@contextlib.contextmanager
def on_threads(count):
    """However few cores there are, and however small the job."""
    with (
        ThreadPoolExecutor(count) as pool,
        mock.patch.object(threads, "cores", return_value=count),
        mock.patch.object(threads, "_LEAST_SHARE", 1),
        mock.patch.object(threads, "_pool", return_value=pool),
    ):
        yield


@contextlib.contextmanager
def in_small_blocks(route=contextlib.nullcontext):
    with mock.patch.dict("os.environ", GPUCLASSIC_BLOCK_MIB="0.03"), route():
        yield


ROUTES = {
    "portable": lambda: using_kernels(False),
    "two_threads": lambda: on_threads(2),
    "more_threads_than_trees": lambda: on_threads(5),
    "small_blocks": in_small_blocks,
    "cuda": routed_as_cuda,
    "cuda_small_blocks": lambda: in_small_blocks(routed_as_cuda),
}


def grown(data, forest):
    (make, rows, limits), (task, parameters) = DATA[data], FORESTS[forest]
    rng = np.random.default_rng(0)
    X = make(rng, rows)
    y, weights = targets_for(task, X, rng, noise=5), rng.lognormal(size=rows).round(1)
    if forest == "hundreds_of_classes":
        y = np.argsort(np.argsort(y)) * 260 // rows
    kind = RandomForestRegressor if "regression" in forest else RandomForestClassifier
    model = kind(3, max_features=2, random_state=7, device="cpu", **limits, **parameters)
    X = scipy.sparse.csr_array(X) if data == "sparse" else X
    model.fit(X, y, None if forest == "two_classes" else weights)
    return model, getattr(model, "predict_proba", model.predict)(X[:200])


@functools.cache
def on_one_thread(data, forest):
    with on_threads(1):
        return grown(data, forest)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("forest", FORESTS)
@pytest.mark.parametrize("data", DATA)
def test_every_route_gives_the_same_trees_and_answers(data, forest, route):
    wanted, wanted_answers = on_one_thread(data, forest)
    with ROUTES[route]():
        model, answers = grown(data, forest)
    for pair in zip(model, wanted, strict=True):
        assert_same_tree(*pair)
    assert_array_equal(answers, wanted_answers)


@pytest.mark.parametrize(("route", "rows"), [("cuda", 2100), ("portable", 200)])
def test_a_chain_is_the_same_and_survives_pickling(route, rows):
    X, y = chain(rows)
    with ROUTES[route]():
        forest = RandomForestRegressor(2, bootstrap=False, device="cpu").fit(X, y)
        forest = pickle.loads(pickle.dumps(forest))
        assert_array_equal(forest.predict(X), y)
    for member in forest:
        assert_array_equal(member.tree_.threshold[:-1:2], np.arange(rows - 1) + 0.5)


def test_another_seed_gives_another_forest(rng):
    X, y = rng.normal(size=(50, 4)), rng.normal(size=50)
    seeds = [0, np.random.RandomState(0), 1, None, None]
    answers = [tuple(RandomForestRegressor(2, random_state=s).fit(X, y).predict(X)) for s in seeds]
    assert answers[0] == answers[1]
    assert len(set(answers)) == 4
