"""Principal components, judged against the spectrum in float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task


def _fit_transform(model: Any, data: Data) -> Answer:
    model.fit_transform(data.X)
    return {"components": model.components_, "variances": model.explained_variance_}


@dataclass(frozen=True)
class PCA(Task):
    """Fit, and project the same rows."""

    components: int

    divisible = ("X", "y")

    def run(self, contender: Contender, data: Data) -> Answer:
        model = contender.estimator("decomposition.PCA", n_components=self.components)
        return _fit_transform(model, data)

    def run_faiss(self, contender: Contender, data: Data) -> Answer:
        import faiss

        rows, columns = data.X.shape
        model = faiss.PCAMatrix(columns, self.components)
        model.max_points_per_d = rows  # or else it trains on a sample
        model.train(data.X)
        model.apply(data.X)
        return {
            "components": faiss.vector_to_array(model.A).reshape(-1, columns)[: self.components],
            "variances": faiss.vector_to_array(model.eigenvalues)[: self.components] / (rows - 1),
        }

    def run_flashlib(self, contender: Contender, data: Data) -> Answer:
        import flashlib

        return _fit_transform(flashlib.PCA(self.components), data)

    def judge(self, data: Data) -> Judge:
        centred = np.array(data.X, np.float64)
        centred -= centred.mean(axis=0)
        centred /= np.sqrt(len(centred) - 1)
        tall = centred if len(centred) >= centred.shape[1] else centred.T
        true = np.linalg.eigvalsh(tall.T @ tall)[::-1][: self.components]

        def score(answer: Answer) -> list[Score]:
            basis, _ = np.linalg.qr(answer["components"].T.astype(np.float64))
            captured = float(np.sum((centred @ basis) ** 2) / true.sum())
            error = float(np.max(np.abs(answer["variances"] / true - 1)))
            return [
                Score("variance captured", captured, 1e-4, higher_is_better=True, ideal=1),
                Score("eigenvalue error", error, 1e-2, ideal=0),
            ]

        return score
