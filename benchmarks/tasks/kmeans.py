"""k-means, judged by the inertia of its centres, recomputed in float64, and choosing its k."""

from dataclasses import dataclass

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task

#: Beyond this many pairs of a row and a centre, inertia is taken over evenly spaced rows.
_JUDGED_PAIRS = 100_000_000


@dataclass(frozen=True)
class _KMeans(Task):
    k: int

    divisible = ("X", "y")

    @property
    def least_rows(self) -> int:
        return 2 * self.k

    def _judge(self, data: Data, tolerance: float) -> Judge:
        from sklearn.metrics import pairwise_distances_argmin_min

        rows = data.X[:: 1 + data.X.shape[0] * self.k // _JUDGED_PAIRS].astype(np.float64)

        def inertia(centres: np.ndarray) -> float:
            _, distances = pairwise_distances_argmin_min(rows, centres.astype(np.float64))
            return np.mean(distances**2)

        def score(answer: Answer) -> list[Score]:
            fits = np.reshape(answer["centres"], (-1, self.k, rows.shape[1]))
            mean = float(np.mean([inertia(centres) for centres in fits]))
            return [
                Score("inertia per row", mean, tolerance * mean),
                Score("iterations", int(answer["iterations"])),
            ]

        return score


@dataclass(frozen=True)
class DefaultKMeans(_KMeans):
    """Default fits, k-means++ included. Several seeds even out the luck of the start."""

    seeds: int = 3

    def run(self, contender: Contender, data: Data) -> Answer:
        models = [
            contender.estimator("cluster.KMeans", n_clusters=self.k, random_state=seed).fit(data.X)
            for seed in range(self.seeds)
        ]
        return {
            "centres": np.stack([model.cluster_centers_ for model in models]),
            "iterations": sum(model.n_iter_ for model in models),
        }

    def judge(self, data: Data) -> Judge:
        return self._judge(data, tolerance=0.02)


@dataclass(frozen=True)
class KMeansFromStart(_KMeans):
    """The same iterations for everyone, starting from the first k rows."""

    iterations: int

    def run(self, contender: Contender, data: Data) -> Answer:
        model = contender.estimator(
            "cluster.KMeans",
            n_clusters=self.k,
            init=data.X[: self.k].copy(),
            n_init=1,
            max_iter=self.iterations,
            tol=0,
        ).fit(data.X)
        return {"centres": model.cluster_centers_, "iterations": model.n_iter_}

    def run_cuml(self, contender: Contender, data: Data) -> Answer:
        return self.run(contender.using(tol=1e-30), data)  # it may insist on a positive one

    def run_faiss(self, contender: Contender, data: Data) -> Answer:
        import faiss

        rows, columns = data.X.shape
        model = faiss.Kmeans(
            columns,
            self.k,
            niter=self.iterations,
            min_points_per_centroid=1,
            max_points_per_centroid=rows,  # or else it trains on a sample
        )
        model.train(data.X, init_centroids=data.X[: self.k].astype(np.float32))
        return {"centres": model.centroids, "iterations": len(model.obj)}

    def run_flashlib(self, contender: Contender, data: Data) -> Answer:
        from flashlib import flash_kmeans

        start = data.X[None, : self.k].clone()  # it is overwritten
        _, centres, iterations = flash_kmeans(
            data.X, self.k, max_iters=self.iterations, tol=0.0, init_centroids=start
        )
        return {"centres": centres, "iterations": iterations}

    def judge(self, data: Data) -> Judge:
        return self._judge(data, tolerance=0.001)


@dataclass(frozen=True)
class KMeansPerIteration(KMeansFromStart):
    """The time of the whole fit, divided by the iterations that it ran."""

    def steps(self, answer: Answer) -> int:
        return int(answer["iterations"])


@dataclass(frozen=True)
class ChooseK(Task):
    """``choose_k``, beside a fit and a sampled silhouette for each k up to ``most``."""

    most: int = 10
    silhouette_rows: int = 2048  # as many pairs as ``choose_k`` measures

    divisible = ("X", "y")

    def run(self, contender: Contender, data: Data) -> Answer:
        from sklearn.metrics import silhouette_score

        scores, size = {}, self.silhouette_rows
        for k in range(1, self.most + 1):
            model = contender.estimator("cluster.KMeans", n_clusters=k, random_state=0).fit(data.X)
            if k > 1:
                scores[k] = silhouette_score(
                    data.X, model.labels_, sample_size=size, random_state=0
                )
        return {"k": max(scores, key=scores.get)}

    def run_gpuclassic(self, contender: Contender, data: Data) -> Answer:
        from gpuclassic import choose_k

        ks = range(1, self.most + 1)
        return {"k": choose_k(data.X, ks, random_state=0, **contender.options).k}

    def judge(self, data: Data) -> Judge:
        classes = len(np.unique(data.y))
        return lambda answer: [Score("error in k", abs(int(answer["k"]) - classes), 0, ideal=0)]
