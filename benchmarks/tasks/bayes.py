"""Naive Bayes on a table with text and gaps, which a peer must first encode."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge
from benchmarks.tasks.prediction import Classify


@dataclass(frozen=True, repr=False)
class ClassifyTable(Classify):
    """scikit-learn gets the same model from two of its own, with the gaps filled."""

    path: str = "naive_bayes.MixedNB"

    def run_sklearn(self, contender: Contender, data: Data) -> Answer:
        from sklearn.naive_bayes import CategoricalNB, GaussianNB
        from sklearn.preprocessing import OrdinalEncoder

        numbers = list(data.X.select_dtypes("number"))
        means = data.X[numbers].mean()
        gaussian = GaussianNB().fit(data.X[numbers].fillna(means), data.y)
        encoder, words = OrdinalEncoder(), data.X.drop(columns=numbers).fillna("")
        categorical = CategoricalNB(fit_prior=False).fit(encoder.fit_transform(words), data.y)
        scores = gaussian.predict_joint_log_proba(data.queries[numbers].fillna(means))
        codes = encoder.transform(data.queries.drop(columns=numbers).fillna(""))
        scores += categorical.predict_joint_log_proba(codes)
        return {"labels": gaussian.classes_[np.argmax(scores, axis=1)]}

    def judge(self, data: Data) -> Judge:
        """Filling the gaps costs the peer a little accuracy that it cannot help."""
        quality = super().judge(data)
        return lambda answer: [replace(score, tolerance=0.02) for score in quality(answer)]
