"""UMAP, judged by how well the map keeps neighbours and classes together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from benchmarks.contenders import OURS, Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task

_RANKED, _VOTED, _NEIGHBOURS, _VOTERS = 2_000, 20_000, 15, 10
_MOST_DISTANCES = 2e8


def _model(contender: Contender) -> Any:
    """Only gpuclassic has a seed, which would slow the others."""
    if contender.module == "umap":
        import umap

        return umap.UMAP(**contender.options)
    seed = {"random_state": 0} if contender.name == OURS.name else {}
    return contender.estimator("manifold.UMAP", **seed)


def _judge(X: np.ndarray, y: np.ndarray) -> Judge:
    X, count = X - X.mean(axis=0, dtype=np.float64), len(X)
    ranked = min(count, _RANKED, int(_MOST_DISTANCES / count))
    distances = np.einsum("ij,ij->i", X, X) - 2 * X[:ranked] @ X.T
    np.fill_diagonal(distances, np.inf)
    in_order = np.sort(distances)

    def score(answer: Answer) -> list[Score]:
        positions = answer["positions"]
        near = KDTree(positions).query(positions[:_VOTED], _NEIGHBOURS + 1)[1][:, 1:]
        ranks = [np.searchsorted(in_order[i], distances[i, near[i]]) + 1 for i in range(ranked)]
        intrusion = np.maximum(np.array(ranks) - _NEIGHBOURS, 0).mean()
        trust = 1 - 2 * intrusion / (2 * count - 3 * _NEIGHBOURS - 1)
        votes = (y[near[:, :_VOTERS], None] == np.arange(y.max() + 1)).sum(axis=1)
        accuracy = np.mean(votes.argmax(axis=1) == y[:_VOTED])
        return [
            Score("trustworthiness", float(trust), 0.003, higher_is_better=True),
            Score("10-NN accuracy", float(accuracy), 0.01, higher_is_better=True),
        ]

    return score


@dataclass(frozen=True)
class Map(Task):
    """``fit_transform``, with the default parameters."""

    divisible = ("X", "y")
    # Enough rows for every library to compile its approximate search.
    least_rows, compiling_share = 20_000, 0.0

    def run(self, contender: Contender, data: Data) -> Answer:
        return {"positions": _model(contender).fit_transform(data.X)}

    def judge(self, data: Data) -> Judge:
        return _judge(data.X, data.y)


@dataclass(frozen=True)
class Place(Task):
    """``transform`` of new rows, after a fit that is not timed."""

    def prepare(self, contender: Contender, data: Data) -> Callable[[Data], Answer]:
        model = _model(contender).fit(data.X)
        return lambda part: {"positions": model.transform(part.queries)}

    def run(self, contender: Contender, data: Data) -> Answer:
        return self.prepare(contender, data)(data)

    def judge(self, data: Data) -> Judge:
        return _judge(data.queries, data.query_labels)
