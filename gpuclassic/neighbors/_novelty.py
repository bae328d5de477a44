"""Novelty detection by a kernel density estimate."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._estimator import parameters as rules
from gpuclassic.neighbors._density_base import DensityBase


def _labels(is_novel: Array) -> Array:
    xp = device_of(is_novel).xp
    return 1 - 2 * xp.astype(is_novel, xp.int64)


class DensityNoveltyDetector(OutlierMixin, DensityBase):
    """Flags the rows where the density of the training data is low.

    The threshold is a quantile of the training rows' leave-one-out densities. A row's own kernel
    would raise its density above that of any new row from the same source.

    Parameters
    ----------
    contamination : float, default=0.01
        The share of normal rows to flag: above 0, and at most 0.5.
    bandwidth : float or {"scott", "silverman", "mise"}, default="scott"
    kernel : str, default="gaussian"
    metric : str, default="euclidean"
    metric_params : dict, optional
        These four are as in :class:`KernelDensity`.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    offset_ : float
        The log density below which a row is novel.
    training_scores_ : float64 array of shape (n_samples,)
        The leave-one-out log density of each training row.
    bandwidth_ : float
    mise_bandwidths_, mise_costs_ : float64 arrays
        Only with ``bandwidth="mise"``.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import DensityNoveltyDetector
    >>> DensityNoveltyDetector().fit([[0], [1], [2], [3], [4]]).predict([[2.5], [9]])
    array([ 1, -1])
    """

    _passes = 1
    _rules: ClassVar = {
        **DensityBase._rules,
        "contamination": rules.real("above 0 and at most 0.5", lambda share: 0 < share <= 0.5),
    }

    def __init__(
        self,
        contamination: float = 0.01,
        *,
        bandwidth: float | str = "scott",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.contamination = contamination
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.metric = metric
        self.metric_params = metric_params
        self.device = device
        self.n_jobs = n_jobs

    def _threshold(self, scores: np.ndarray, epsilon: float) -> float:
        share = float(self.contamination)
        if (isolated := int(np.isinf(scores).sum())) > math.floor(share * (len(scores) - 1)):
            raise ValueError(
                f"{isolated} of the {len(scores)} rows have no other within reach of the "
                f"{self.kernel} kernel at bandwidth {self.bandwidth_:.3g}, so the {share:g} "
                "quantile of their densities is zero. Use a wider bandwidth or kernel='gaussian'."
            )
        quantile = float(np.quantile(scores, share))
        # Equal rows sum the same terms in different orders, and rounding must not part them.
        rounding = 128 * epsilon + 1e-12 * (1 + abs(quantile))
        is_tied = np.count_nonzero(abs(scores - quantile) < rounding / 2) > 1
        return quantile - rounding if is_tied else quantile

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the density of normal rows, and set the threshold."""
        with self._fitting(X) as job:
            if job.X.shape[0] < 2:
                raise ValueError("Leaving a row out needs 2 rows or more, but X has 1 sample.")
            scores = self._store(job, None).left_out_log_density(self._kernel)
            self.training_scores_ = job.back(scores)
            epsilon = float(job.device.xp.finfo(job.X.dtype).eps)
            self.offset_ = self._threshold(to_host(scores), epsilon)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and judge each training row by its leave-one-out density: -1 if novel, or 1."""
        scores = self.fit(X).training_scores_
        with device_of(scores).selected():
            return _labels(scores < self.offset_)

    def decision_function(self, X: Any) -> Array:
        """``score_samples(X) - offset_``, which is negative for a novel row."""
        with self._applying(X) as job:
            return job.back(self._log_density(job) - self.offset_)

    def predict(self, X: Any) -> Array:
        """-1 for each new row that is novel, and 1 for the rest."""
        with self._applying(X) as job:
            return job.back(_labels(self._log_density(job) < self.offset_))
