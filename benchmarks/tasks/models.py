"""Fitting alone and predicting alone, judged by how well the model predicts the queries."""

import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from benchmarks.contenders import OURS, Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task


class Model:
    """An estimator that any contender can build. Its parameters may hold further models."""

    def __init__(self, path: str, **parameters: Any) -> None:
        self.path, self.parameters = path, parameters

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        return f"{self.path.rpartition('.')[2]}({parameters})"

    @property
    def members(self) -> int:
        return self.parameters.get("n_estimators", 1)

    def with_members(self, count: int) -> "Model":
        return Model(self.path, **self.parameters | {"n_estimators": count})

    def build(self, contender: Contender) -> Any:
        def built(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(map(built, value))
            # A contender's options are for the outermost estimator.
            return (
                value.build(replace(contender, options={})) if isinstance(value, Model) else value
            )

        seed = {} if "Voting" in self.path else {"random_state": 0}
        return contender.estimator(
            self.path, **seed | {k: built(v) for k, v in self.parameters.items()}
        )

    def score(self, predictions: np.ndarray, truth: np.ndarray) -> Score:
        """The tolerance is for ties and draws, which differ between libraries."""
        predictions = predictions.reshape(truth.shape)
        if self.path.endswith("Regressor"):
            name, merits = "R²", 1 - (predictions.astype(np.float64) - truth) ** 2 / truth.var()
        else:
            name, merits = "accuracy", predictions == truth
        standard_error = float(merits.std()) / math.sqrt(len(truth))
        tolerance = standard_error * (1 if "AdaBoost" in self.path else 3)  # its splits rarely tie
        if "Forest" in self.path or "Bagging" in self.path:
            tolerance += 0.02 / math.sqrt(self.members)  # luck that more queries do not even out
        return Score(name, float(merits.mean()), max(tolerance, 0.002), higher_is_better=True)


@dataclass(frozen=True, repr=False)
class Fit(Task):
    """A contender with less than a full share fits ``fewer`` members, on all the rows.

    So that its quality can be compared, the others also fit that many once the clock has stopped.
    """

    model: Model
    fewer: int | None = None
    weighted: bool = False

    divisible = ("X", "y")
    least_rows = 500

    def __repr__(self) -> str:
        manner = ", with sample weights" if self.weighted else ""
        fewer = f", slow peers with n_estimators={self.fewer}" if self.fewer else ""
        return f"{self.model!r} fit alone{manner}{fewer},"

    def _estimator(self, contender: Contender, data: Data) -> Any:
        return self.model.build(contender)

    def run(self, contender: Contender, data: Data) -> Answer:
        weights = {}
        if self.weighted:
            weights["sample_weight"] = np.random.default_rng(0).uniform(0.5, 2, len(data.y))
        return {"model": self._estimator(contender, data).fit(data.X, data.y, **weights)}

    def _shortened(self) -> Self:
        return replace(self, model=self.model.with_members(self.fewer)) if self.fewer else self

    def portion(self, data: Data, share: float) -> tuple[Task, Data, float]:
        task = self._shortened() if share < 1 else self
        return task, data, task.model.members / self.model.members

    def conclude(self, contender: Contender, data: Data, answer: Answer) -> Answer:
        model, concluded = answer["model"], {}
        if self.fewer != self.model.members:
            concluded["all"] = model.predict(data.queries)
            if self.fewer:
                model = self._shortened().run(contender, data)["model"]
        if self.fewer:
            concluded["fewer"] = model.predict(data.queries)
        return concluded

    def judge(self, data: Data) -> Judge:
        def score(answer: Answer) -> list[Score]:
            scores = [self.model.score(answer["all"], data.query_labels)] if "all" in answer else []
            if self.fewer:
                short = self._shortened().model.score(answer["fewer"], data.query_labels)
                scores.append(replace(short, name=f"{short.name} of {self.fewer}", any_share=True))
            return scores

        return score


@dataclass(frozen=True, repr=False)
class FitFrame(Fit):
    """A peer cannot read text, so its time includes numbering the words.

    Their order then costs it accuracy that it cannot help. It sets a standard but is held to none.
    """

    def _estimator(self, contender: Contender, data: Data) -> Any:
        model = self.model.build(contender)
        if contender.module == OURS.module:
            return model
        from sklearn.compose import make_column_transformer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OrdinalEncoder

        text = list(data.X.select_dtypes(exclude="number"))
        encoder = make_column_transformer((OrdinalEncoder(), text), remainder="passthrough")
        return make_pipeline(encoder, model)

    def conclude(self, contender: Contender, data: Data, answer: Answer) -> Answer:
        is_peer = contender.module != OURS.module
        return super().conclude(contender, data, answer) | {"is peer": is_peer}

    def judge(self, data: Data) -> Judge:
        quality = super().judge(data)
        return lambda answer: [
            replace(score, tolerance=math.inf) if answer["is peer"] else score
            for score in quality(answer)
        ]


@dataclass(frozen=True, repr=False)
class FitPlanes(Fit):
    """Peers use ``LinearSVC``, as their ``SVC`` would take hours. Its loss is another."""

    compiling_share = 0.02

    def _estimator(self, contender: Contender, data: Data) -> Any:
        is_peer = contender.module != OURS.module
        return (Model("svm.LinearSVC") if is_peer else self.model).build(contender)

    def judge(self, data: Data) -> Judge:
        quality = super().judge(data)
        return lambda answer: [replace(score, tolerance=0.01) for score in quality(answer)]


@dataclass(frozen=True, repr=False)
class FitForMemory(Fit):
    """Too long to do twice. The pickle's size is a check on the memory that the model keeps."""

    compiling_share = 0.1

    def conclude(self, contender: Contender, data: Data, answer: Answer) -> Answer:
        sizes: list[int] = []
        counter = SimpleNamespace(write=lambda part: sizes.append(memoryview(part).nbytes))
        pickle.dump(answer["model"], counter, protocol=5)
        return super().conclude(contender, data, answer) | {"pickled": sum(sizes)}

    def judge(self, data: Data) -> Judge:
        quality = super().judge(data)
        return lambda answer: [*quality(answer), Score("MiB pickled", answer["pickled"] / 2**20)]


@dataclass(frozen=True, repr=False)
class Predict(Task):
    """Each contender predicts with a model of its own, fitted before the clock starts."""

    model: Model
    row_by_row: bool = False

    def __repr__(self) -> str:
        return f"{self.model!r} predict alone{', a row at a time' if self.row_by_row else ''},"

    def prepare(self, contender: Contender, data: Data) -> Callable[[Data], Answer]:
        predict = self.model.build(contender).fit(data.X, data.y).predict
        if self.row_by_row:
            return lambda part: {"all": np.concatenate([predict(r[None]) for r in part.queries])}
        return lambda part: {"all": predict(part.queries)}

    def run(self, contender: Contender, data: Data) -> Answer:
        return self.prepare(contender, data)(data)

    def judge(self, data: Data) -> Judge:
        # Two equally good fits differ by more than the standard error of a million rows.
        judged = slice(20_000)
        return lambda answer: [self.model.score(answer["all"][judged], data.query_labels[judged])]
