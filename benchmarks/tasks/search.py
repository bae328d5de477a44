"""Neighbour search, judged against float64 brute force on a sample of the queries."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task

_JUDGED_QUERIES = 200
#: Distances that agree to about float32's precision are ties, which may be broken either way.
_TIE = 1 + 1e-6


def _true_distances(data: Data, metric: str) -> Iterator[tuple[int, np.ndarray]]:
    """Evenly spread queries, each with its distance from every row."""
    from sklearn.metrics import pairwise_distances

    count = data.queries.shape[0]
    sample = np.linspace(0, count - 1, min(count, _JUDGED_QUERIES), dtype=int)
    exact = data.astype(np.float64)
    for block in np.array_split(sample, min(count, 4)):
        distances = pairwise_distances(exact.queries[block], exact.X, metric)
        yield from zip(block, distances, strict=True)


def _exactness(name: str, value: float) -> list[Score]:
    return [Score(name, value, tolerance=0.002, higher_is_better=True, ideal=1)]


@dataclass(frozen=True)
class KNearest(Task):
    k: int = 10
    metric: str = "euclidean"

    def run(self, contender: Contender, data: Data) -> Answer:
        model = contender.estimator(
            "neighbors.NearestNeighbors", n_neighbors=self.k, metric=self.metric
        )
        return {"indices": model.fit(data.X).kneighbors(data.queries)[1]}

    def run_faiss(self, contender: Contender, data: Data) -> Answer:
        import faiss

        rows, queries = data.X, data.queries
        if self.metric == "cosine":
            rows, queries = rows.astype(np.float32), queries.astype(np.float32)
            faiss.normalize_L2(rows)
            faiss.normalize_L2(queries)
        metric = {
            "euclidean": faiss.METRIC_L2,
            "manhattan": faiss.METRIC_L1,
            "cosine": faiss.METRIC_INNER_PRODUCT,
        }[self.metric]
        return {"indices": faiss.knn(queries, rows, self.k, metric)[1]}

    def run_scipy(self, contender: Contender, data: Data) -> Answer:
        from scipy.spatial import KDTree

        p = {"euclidean": 2, "manhattan": 1}[self.metric]
        tree = KDTree(data.X, **contender.options)
        return {"indices": tree.query(data.queries, self.k, p=p, workers=-1)[1]}

    def run_flashlib(self, contender: Contender, data: Data) -> Answer:
        from flashlib import NearestNeighbors

        return {"indices": NearestNeighbors(self.k).fit(data.X).kneighbors(data.queries)[1]}

    def judge(self, data: Data) -> Judge:
        nearest = {
            query: np.flatnonzero(row <= _TIE * np.partition(row, self.k - 1)[self.k - 1])
            for query, row in _true_distances(data, self.metric)
        }

        def score(answer: Answer) -> list[Score]:
            found = answer["indices"].reshape(data.queries.shape[0], self.k)
            hits = sum(len(np.intersect1d(found[query], true)) for query, true in nearest.items())
            return _exactness("recall", hits / (self.k * len(nearest)))

        return score


@dataclass(frozen=True)
class WithinRadius(Task):
    radius: float

    def run(self, contender: Contender, data: Data) -> Answer:
        model = contender.estimator("neighbors.NearestNeighbors", radius=self.radius)
        return {"indices": model.fit(data.X).radius_neighbors(data.queries, return_distance=False)}

    def run_faiss(self, contender: Contender, data: Data) -> Answer:
        import faiss

        index = faiss.IndexFlatL2(data.X.shape[1])
        index.add(data.X)
        starts, _, indices = index.range_search(data.queries, self.radius**2)
        return {"indices": np.split(indices, starts[1:-1])}

    def run_scipy(self, contender: Contender, data: Data) -> Answer:
        from scipy.spatial import KDTree

        tree = KDTree(data.X, **contender.options)
        found = tree.query_ball_point(data.queries, self.radius, workers=-1, return_sorted=False)
        return {"indices": found}

    def judge(self, data: Data) -> Judge:
        within = {
            query: set(np.flatnonzero(row <= self.radius))
            for query, row in _true_distances(data, "euclidean")
        }

        def score(answer: Answer) -> list[Score]:
            pairs = [(set(answer["indices"][query]), true) for query, true in within.items()]
            wrong = sum(len(found ^ true) for found, true in pairs)
            either = sum(len(found | true) for found, true in pairs)
            return _exactness("overlap", 1 - wrong / max(either, 1))

        return score
