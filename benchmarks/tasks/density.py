"""Kernel densities and their bandwidths, judged against sums in float64."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import gamma, logsumexp

from benchmarks.contenders import Contender
from benchmarks.datasets import Data
from benchmarks.tasks.base import Answer, Judge, Score, Task

_JUDGED = 40  # queries


@dataclass(frozen=True)
class Density(Task):
    """Fit, and give the log density of the queries under a Gaussian or an Epanechnikov kernel."""

    bandwidth: float
    kernel: str = "gaussian"
    row_by_row: bool = False

    def _answer(self, score: Callable[[Any], Any], data: Data) -> Answer:
        if self.row_by_row:
            return {"logs": np.concatenate([score(row[None]) for row in data.queries])}
        return {"logs": score(data.queries)}

    def run(self, contender: Contender, data: Data) -> Answer:
        parameters = {"bandwidth": self.bandwidth, "kernel": self.kernel}
        model = contender.estimator("neighbors.KernelDensity", **parameters).fit(data.X)
        return self._answer(model.score_samples, data)

    def run_scipy(self, contender: Contender, data: Data) -> Answer:
        from scipy.stats import gaussian_kde

        model, identity = gaussian_kde(data.X.T), np.eye(data.X.shape[1])
        # SciPy shapes its kernel by the data's covariance, and has no parameter for a round one.
        model.covariance, model.cho_cov = self.bandwidth**2 * identity, self.bandwidth * identity
        return self._answer(lambda rows: np.log(model.pdf(rows.T)), data)  # quicker than logpdf

    def judge(self, data: Data) -> Judge:
        count, d = data.X.shape
        squared = cdist(data.queries[:_JUDGED], data.X, "sqeuclidean") / self.bandwidth**2
        if self.kernel == "gaussian":
            true = logsumexp(-squared / 2, axis=1) - d / 2 * np.log(2 * np.pi)
        else:
            ball = np.pi ** (d / 2) / gamma(d / 2 + 1)
            with np.errstate(divide="ignore"):
                true = np.log(np.maximum(1 - squared, 0).sum(axis=1) * (d + 2) / (2 * ball))
        true -= np.log(count) + d * np.log(self.bandwidth)

        def score(answer: Answer) -> list[Score]:
            is_reached = np.isfinite(true)
            error = float(np.max(np.abs(answer["logs"][:_JUDGED][is_reached] - true[is_reached])))
            return [Score("log density error", error, 1e-3, ideal=0, any_share=True)]

        return score


@dataclass(frozen=True)
class BandwidthSearch(Task):
    """Least-squares cross-validation of a Gaussian kernel on one column."""

    divisible = ("X", "y")

    def run(self, contender: Contender, data: Data) -> Answer:
        model = contender.estimator("neighbors.KernelDensity", bandwidth="mise").fit(data.X)
        return {"bandwidth": np.array([model.bandwidth_])}

    def run_statsmodels(self, contender: Contender, data: Data) -> Answer:
        from statsmodels.nonparametric.kernel_density import KDEMultivariate

        return {"bandwidth": KDEMultivariate(data.X, "c", bw="cv_ls").bw}

    def judge(self, data: Data) -> Judge:
        x = np.asarray(data.X, np.float64)[:, 0]

        def score(answer: Answer) -> list[Score]:
            h, count = abs(float(answer["bandwidth"][0])), len(x)
            wide = narrow = 0.0
            for value in x:
                terms = np.exp(-(((x - value) / (2 * h)) ** 2))
                wide, narrow = wide + terms.sum(), narrow + terms @ terms - 1
            cost = wide / (count**2 * 2**0.5) - 2 * narrow / (count * (count - 1))
            return [Score("cost", cost / (h * (2 * np.pi) ** 0.5), 1e-6), Score("bandwidth", h)]

        return score
