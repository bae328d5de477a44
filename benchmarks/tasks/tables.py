"""Encoding a table with text and gaps, for which scikit-learn needs several transformers."""

from dataclasses import dataclass

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task


@dataclass(frozen=True)
class EncodeTable(Task):
    """Standardise the numbers, fill their gaps with the mean, and give each word a column."""

    divisible = ("X", "y")

    def run(self, contender: Contender, data: Data) -> Answer:
        return {"rows": contender.estimator("preprocessing.TableEncoder").fit_transform(data.X)}

    def run_sklearn(self, contender: Contender, data: Data) -> Answer:
        from sklearn.compose import make_column_transformer
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        numbers = list(data.X.select_dtypes("number"))
        scaler = make_pipeline(StandardScaler(), SimpleImputer(strategy="constant"))
        words = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
        encoder = make_column_transformer((scaler, numbers), remainder=words)
        rows = encoder.fit_transform(data.X)
        return {"rows": rows, "names": encoder.get_feature_names_out()}

    def conclude(self, contender: Contender, data: Data, answer: Answer) -> Answer:
        """scikit-learn also gives each column's gaps a column."""
        rows = answer["rows"][:1000]
        if "names" in answer:
            rows = rows[:, [not name.endswith("_nan") for name in answer["names"]]]
        return {"rows": rows}

    def judge(self, data: Data) -> Judge:
        from pandas import get_dummies

        numbers = data.X.select_dtypes("number").astype(float)
        scaled = ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0)
        true = np.hstack([scaled[:1000], get_dummies(data.X.drop(columns=list(numbers)))[:1000]])
        return lambda answer: [
            Score("largest error", float(np.abs(answer["rows"] - true).max()), 1e-4, ideal=0)
        ]
