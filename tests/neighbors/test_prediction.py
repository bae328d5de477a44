import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic import KNeighborsClassifier, KNeighborsRegressor
from tests.awkward import awkward

WEIGHTS = ["uniform", "distance", lambda distances: np.exp(-distances)]


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "labels",
    [np.array(["ash", "birch", "cedar"]), np.array([-7, 0, 2**41]), np.array([False, True])],
)
def test_votes_are_those_of_scikit_learn_for_any_labels(labels, weights, p, rng):
    X, queries, y = rng.normal(size=(300, 5)), rng.normal(size=(80, 5)), rng.choice(labels, 300)
    ours = KNeighborsClassifier(6, weights=weights, p=p).fit(X, y)
    theirs = sklearn.neighbors.KNeighborsClassifier(6, weights=weights, p=p).fit(X, y)
    for rows in (queries, None):
        assert_array_equal(ours.predict(rows), theirs.predict(rows), strict=True)
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("shape", [(300,), (300, 1), (300, 3)])
def test_means_are_those_of_scikit_learn(shape, weights, rng):
    X, queries, y = rng.normal(size=(300, 5)), rng.normal(size=(80, 5)), rng.normal(size=shape)
    theirs = sklearn.neighbors.KNeighborsRegressor(weights=weights).fit(X, y)
    ours = KNeighborsRegressor(weights=weights).fit(X, y)
    assert_allclose(ours.predict(queries), theirs.predict(queries), strict=True)
    assert ours.score(queries, y[:80]) == pytest.approx(theirs.score(queries, y[:80]))


def test_several_outputs_are_voted_on_apart(rng):
    X, y = (
        rng.normal(size=(100, 3)),
        np.c_[rng.choice(["a", "b"], 100), rng.choice(list("xyz"), 100)],
    )
    together = KNeighborsClassifier().fit(X, y)
    for output in range(2):
        alone = KNeighborsClassifier().fit(X, y[:, output])
        assert_array_equal(together.predict(X)[:, output], alone.predict(X))
        assert_array_equal(together.predict_proba(X)[output], alone.predict_proba(X))


def test_exact_matches_share_all_the_weight(rng):
    rows = awkward("offset", 150, 30)
    y = rng.integers(-100, 100, size=190)
    predicted = KNeighborsRegressor(weights="distance").fit(np.r_[rows, rows[:40]], y).predict(rows)
    assert_array_equal(predicted, np.r_[(y[:40] + y[150:]) / 2, y[40:150]])


@pytest.mark.parametrize(("tie_break", "winner"), [("first", "b"), ("nearest", "c")])
def test_a_tie_is_broken_among_the_tied_classes_only(tie_break, winner):
    model = KNeighborsClassifier(5, tie_break=tie_break).fit(
        [[1], [2], [3], [4], [5]], list("acbbc")
    )
    assert model.predict([[0]])[0] == winner


def test_random_tie_breaks_are_fair_seeded_and_blind_to_the_batch():
    # Each query has one neighbour of class 0, and two each of 1 and 2.
    X = (100 * np.arange(2000)[:, None] + np.arange(5)).reshape(-1, 1)
    y, queries = np.tile([0, 1, 1, 2, 2], 2000), X[::5]

    def model(seed):
        return KNeighborsClassifier(tie_break="random", random_state=seed).fit(X, y)

    predicted = model(0).predict(queries)
    assert_allclose(np.bincount(predicted) / 2000, [0, 0.5, 0.5], atol=0.04)
    assert_array_equal(model(0).predict(queries[::-7]), predicted[::-7])
    assert_array_equal(model(1).set_params(random_state=0).predict(queries), predicted)
    assert 0.45 < np.mean(model(1).predict(queries) != predicted) < 0.55


def test_a_fit_without_random_ties_leaves_the_global_generator_alone():
    before = np.random.get_state()  # noqa: NPY002
    KNeighborsClassifier(1).fit([[0], [1]], [0, 1])
    assert np.random.get_state()[2] == before[2]  # noqa: NPY002


@pytest.mark.parametrize(
    ("weights", "message"),
    [(np.zeros_like, "zero to all"), (lambda d: d + np.inf, "an infinity"), (np.ravel, "shape")],
)
def test_useless_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(2, weights=weights).fit([[0], [1]], [0, 1]).predict([[0]])
