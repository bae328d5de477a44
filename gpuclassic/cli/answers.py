"""What a model says of some rows, as named columns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier, is_clusterer, is_outlier_detector

from gpuclassic.cli.errors import UsageError
from gpuclassic.cli.models import last_step


class Answer(NamedTuple):
    """Its names and type are known in advance, so that a table of no rows gets them too."""

    method: Callable[[Any], Any]
    names: list[str]
    type: pa.DataType | None = None  # None is the floating type that the method gives

    def columns(self, X: Any) -> list[pa.Array]:
        if not len(X):
            return [pa.nulls(0, self.type or pa.float64())] * len(self.names)
        values = np.asarray(self.method(X)).reshape(len(X), len(self.names))
        return [pa.array(column, self.type) for column in np.ascontiguousarray(values.T)]


def _lacking(model: Any, what: str, advice: str = "") -> UsageError:
    return UsageError(f"This {type(last_step(model)).__name__} gives no {what}.{advice}")


def _outputs(model: Any) -> int:
    return getattr(last_step(model), "n_outputs_", 1)


def _prediction(model: Any) -> Answer:
    if not hasattr(model, "predict"):
        if hasattr(model, "transform") or not hasattr(model, "score_samples"):
            advice = " Use gpuclassic transform." if hasattr(model, "transform") else ""
            raise _lacking(model, "predictions", advice)
        return Answer(model.score_samples, ["prediction"])
    count = _outputs(model)
    names = ["prediction"] if count == 1 else [f"prediction_{j}" for j in range(count)]
    if is_classifier(model):
        classes = model.classes_ if count == 1 else np.concatenate(model.classes_)
        return Answer(model.predict, names, pa.array(classes.tolist()).type)
    is_whole = is_clusterer(model) or is_outlier_detector(model)
    return Answer(model.predict, names, pa.int64() if is_whole else None)


def predictions(model: Any, *, proba: bool, score: bool) -> list[Answer]:
    answers = [_prediction(model)]
    if proba:
        if not hasattr(model, "predict_proba") or _outputs(model) > 1:
            raise _lacking(model, "probabilities", " Leave out --proba.")
        names = [f"probability_{label}" for label in model.classes_.tolist()]
        answers.append(Answer(model.predict_proba, names))
    if score:
        if not is_outlier_detector(model):
            raise _lacking(model, "novelty scores", " Leave out --score.")
        answers.append(Answer(model.score_samples, ["log_density"]))
    return answers


def coordinates(model: Any) -> list[Answer]:
    if not hasattr(model, "transform"):
        advice = " Use gpuclassic predict." if hasattr(model, "predict") else ""
        raise _lacking(model, "transformed rows", advice)
    return [Answer(model.transform, model.get_feature_names_out().tolist())]
