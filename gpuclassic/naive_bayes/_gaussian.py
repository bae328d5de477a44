"""Naive Bayes for measurements."""

from typing import Any, ClassVar

import numpy as np

from gpuclassic._algorithms.bayes.likelihoods import Gaussian
from gpuclassic._algorithms.bayes.posterior import Posterior
from gpuclassic._algorithms.bayes.summaries import Batch, Moments
from gpuclassic._backend.devices import Array
from gpuclassic._backend.sparse import Matrix
from gpuclassic._estimator.base import Job
from gpuclassic.naive_bayes._base import PRIORS, SMOOTHING, NaiveBayes, as_vector, logarithm


class NormalNB(NaiveBayes):
    """A model with Gaussian columns."""

    priors: Any
    var_smoothing: float

    _rules: ClassVar = {"priors": PRIORS, "var_smoothing": SMOOTHING}

    def _work(self, X: Matrix, fitting: bool) -> float:
        return 4 * X.size if fitting else 3 * X.shape[0] * X.shape[1] * self.classes_.shape[0]

    def _log_priors(self, job: Job) -> np.ndarray:
        """Set ``class_prior_``. A class with no rows is ruled out, if that leaves any other."""
        sizes = self._summary.sizes
        if self.priors is None:
            priors = sizes / sizes.sum()
        else:
            priors = as_vector(self.priors, "priors", len(sizes), "classes")
            if not np.isclose(priors.sum(), 1):
                raise ValueError(f"The sum of the priors should be 1, but is {priors.sum():g}.")
        self.class_prior_ = job.back(priors)
        possible = priors * (sizes > 0)
        return logarithm(possible if possible.any() else priors)

    def _gaussian(self, job: Job, moments: Moments, is_used: np.ndarray) -> Gaussian:
        """Set ``theta_``, ``var_`` and ``epsilon_``, from the columns that are used."""
        largest = float(moments.overall()[1].max(initial=0, where=is_used))
        self.epsilon_ = float(self.var_smoothing) * largest
        shown = moments.filled(moments.sizes > 0)  # a class with no rows has zeros
        self.theta_ = job.back(shown.means[:, is_used])
        self.var_ = job.back(shown.variances[:, is_used] + self.epsilon_)
        return Gaussian.of(moments, self.epsilon_, is_used)


class GaussianNB(NormalNB):
    """Naive Bayes with a normal distribution for each class and column.

    Parameters
    ----------
    priors : array of shape (n_classes,), optional
        They sum to one. The default is the classes' shares of the weight.
    var_smoothing : float, default=1e-9
        This share of the largest column variance is added to every variance.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    theta_, var_ : float64 arrays of shape (n_classes, n_features)
        The means, and the variances with ``epsilon_`` added.
    epsilon_ : float
    classes_, class_count_, class_prior_ : arrays of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import GaussianNB
    >>> GaussianNB().fit([[1], [2], [7], [9]], ["low", "low", "high", "high"]).predict([[6]])
    array(['high'], dtype='<U4')
    """

    def __init__(
        self,
        *,
        priors: Array | None = None,
        var_smoothing: float = 1e-9,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.device = device
        self.n_jobs = n_jobs

    def _summarise(self, batch: Batch) -> Moments:
        return Moments.of(batch)

    def _estimate(self, job: Job) -> Posterior:
        every = np.ones(self.n_features_in_, bool)
        return Posterior(self._log_priors(job), self._gaussian(job, self._summary, every))
