"""Fit any classifier or regressor and predict the queries, judged against their labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task
from benchmarks.tasks.search import KNearest


@dataclass(frozen=True, repr=False)
class Classify(Task):
    path: str
    parameters: dict[str, Any] = field(default_factory=dict)
    row_by_row: bool = False

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        manner = ", a row at a time" if self.row_by_row else ""
        return f"{self.path.rpartition('.')[2]}({parameters}) fit and predict{manner}"

    def run(self, contender: Contender, data: Data) -> Answer:
        model = contender.estimator(self.path, **self.parameters).fit(data.X, data.y)
        if self.row_by_row:
            return {"labels": np.concatenate([model.predict(row[None]) for row in data.queries])}
        return {"labels": model.predict(data.queries)}

    def judge(self, data: Data) -> Judge:
        def score(answer: Answer) -> list[Score]:
            truth = data.query_labels
            accuracy = float(np.mean(answer["labels"].reshape(truth.shape) == truth))
            tolerance = max(0.002, 1.5 / len(truth))  # one row may always fall on a tie
            return [Score("accuracy", accuracy, tolerance, higher_is_better=True)]

        return score


@dataclass(frozen=True, repr=False)
class ClassifyByNeighbors(Classify):
    """Libraries that only search are given the vote, which costs next to nothing."""

    path: str = "neighbors.KNeighborsClassifier"
    parameters: dict[str, Any] = field(default_factory=lambda: {"n_neighbors": 5})

    def run_faiss(self, contender: Contender, data: Data) -> Answer:
        indices = KNearest(self.parameters["n_neighbors"]).run_faiss(contender, data)["indices"]
        votes = data.y[indices][..., None] == np.arange(data.y.max() + 1)
        return {"labels": votes.sum(axis=1).argmax(axis=1)}

    def run_flashlib(self, contender: Contender, data: Data) -> Answer:
        indices = KNearest(self.parameters["n_neighbors"]).run_flashlib(contender, data)["indices"]
        return {"labels": data.y[indices.long()].mode(dim=1).values}


@dataclass(frozen=True)
class Regress(Task):
    """Fit any regressor to the labels as numbers."""

    path: str

    def run(self, contender: Contender, data: Data) -> Answer:
        model = contender.estimator(self.path).fit(data.X, data.y.astype(data.X.dtype))
        return {"values": model.predict(data.queries)}

    def judge(self, data: Data) -> Judge:
        def score(answer: Answer) -> list[Score]:
            truth = data.query_labels
            error = np.mean((answer["values"].reshape(truth.shape) - truth) ** 2)
            return [Score("R²", float(1 - error / truth.var()), 0.005, higher_is_better=True)]

        return score
