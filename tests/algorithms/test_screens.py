"""A screen must pass every pair that is within the limit, and should pass few others."""

import numpy as np
import pytest

from gpuclassic._algorithms.embedding import Embedding, _leading_directions
from gpuclassic._algorithms.metrics import Metric
from gpuclassic._algorithms.references import References
from gpuclassic._algorithms.screens import DirectScreen, IntegerScreen, ProductScreen
from gpuclassic._backend.devices import CPU
from tests.awkward import KINDS, awkward

ROWS = 600


def embedded(references, rank=None, dtype=np.float32):
    embedding = Embedding.around(references.points, references.order, dtype)
    if rank is None:
        return embedding
    sample = embedding(references.points, references.order)
    return embedding._replace(basis=_leading_directions(sample, rank))


SCREENS = {
    "product": lambda r: ProductScreen(r.points, r.order, embedded(r), kept=True),
    "projected_product": lambda r: ProductScreen(r.points, r.order, embedded(r, 15), kept=True),
    "precise": lambda r: r.precise_screen,
    "integer": lambda r: IntegerScreen(r.points, r.order, embedded(r)),
    "projected_integer": lambda r: IntegerScreen(r.points, r.order, embedded(r, 15)),
    "direct": lambda r: DirectScreen(r.points, r.order, r.metric, r.points.rows.dtype),
}


def passed_and_due(screen, X, queries):
    """Which pairs pass, and which must, when each limit is exactly one of the scores."""
    with CPU.active():
        references = References(X, Metric("euclidean"))
        points = references.metric.points(queries)
        i, j = np.divmod(np.arange(len(queries) * ROWS), ROWS)
        scores = references.metric.scores(points, references.points, i, j).reshape(-1, ROWS)
        limits = np.sort(scores)[np.arange(len(queries)), np.arange(len(queries)) % 20]
        pairs = SCREENS[screen](references).open(points)(slice(0, ROWS), limits, scores.size)
    passed = np.zeros(scores.shape, bool)
    passed[pairs.queries, pairs.references] = True
    return passed, scores <= limits[:, None]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("screen", SCREENS)
def test_no_pair_on_or_within_the_limit_is_lost(screen, kind, dtype):
    data = awkward(kind, ROWS + 200, 49, dtype)
    passed, due = passed_and_due(screen, data[:ROWS], data[ROWS - 100 :])
    assert passed[due].all()


@pytest.mark.parametrize("screen", SCREENS)
def test_few_pairs_beyond_the_limit_pass(screen):
    passed, due = passed_and_due(screen, *np.split(awkward("subspace", ROWS + 200, 49), [ROWS]))
    assert passed.sum() < 1.2 * due.sum()


@pytest.mark.parametrize(("kind", "projects"), [("subspace", True), ("normal", False)])
def test_the_pilot_projects_only_data_with_structure(kind, projects):
    with CPU.active():
        X = awkward(kind, 9000, 128)
        assert (References(X, Metric("euclidean")).screen(X).embedding.width < 128) == projects


@pytest.mark.parametrize(("kind", "uses_tree"), [("subspace", True), ("normal", False)])
def test_the_pilot_keeps_a_tree_only_if_it_prunes(kind, uses_tree):
    with CPU.active():
        assert (
            References(awkward(kind, 20_000, 14), Metric("euclidean")).tree is not None
        ) == uses_tree
