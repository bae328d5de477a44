"""Naive Bayes for columns of category numbers."""

import contextlib
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from sklearn.utils import Tags

from gpuclassic._algorithms.bayes.likelihoods import Categorical
from gpuclassic._algorithms.bayes.posterior import Posterior
from gpuclassic._algorithms.bayes.summaries import Batch, Tallies, column_maxima
from gpuclassic._backend.devices import Array
from gpuclassic._backend.sparse import Csr
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job, on_host
from gpuclassic._estimator.given import Given, Reading
from gpuclassic.naive_bayes._base import SMOOTHING, DiscreteNB

_MOST_COUNTS = 1 << 28  # 2 GiB, of which a model holds three


class CategoricalNB(DiscreteNB):
    """Naive Bayes for categories that are numbered from 0. For text, use :class:`MixedNB`.

    A number that the fit never saw is a category with a count of zero, and is smoothed as such.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether the priors are the classes' shares of the weight, rather than equal.
    class_prior : array of shape (n_classes,), optional
        Priors to use instead.
    min_categories : int or array of shape (n_features,), optional
        A column has at least this many categories, whatever its largest value.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    category_count_, feature_log_prob_ : lists of arrays of shape (n_classes, n_categories)
        One for each column.
    n_categories_ : array of shape (n_features,)
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import CategoricalNB
    >>> model = CategoricalNB().fit([[0], [0], [1], [1]], ["a", "a", "b", "b"])
    >>> model.predict_proba([[0], [7]])
    array([[0.75, 0.25],
           [0.5 , 0.5 ]])
    """

    _rules: ClassVar = {
        **DiscreteNB._rules,
        "alpha": SMOOTHING,
        "min_categories": rules.integer(1) + rules.ARRAY + rules.NONE,
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Array | None = None,
        min_categories: int | Array | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories
        self.device = device
        self.n_jobs = n_jobs

    @contextlib.contextmanager
    def _placed(self, given: Given, reading: Reading, fitting: bool) -> Iterator[Job]:
        """Kernels use the values as indices, so they are checked even if an ensemble read them."""
        if isinstance(reading.matrix, Csr):
            raise ValueError("CategoricalNB does not take sparse input. Pass X.toarray().")
        with super()._placed(given, reading, fitting) as job:
            self._check_not_negative(job.X)
            yield job

    def _least_widths(self, columns: int) -> np.ndarray:
        least = np.asarray(1 if self.min_categories is None else on_host(self.min_categories))
        if least.dtype.kind not in "iu":
            raise ValueError(f"'min_categories' should have integral type, not {least.dtype}.")
        if least.shape not in ((), (1,), (columns,)):
            raise ValueError(f"'min_categories' should have shape ({columns},), not {least.shape}.")
        return least

    def _summarise(self, batch: Batch) -> Tallies:
        highest = np.floor(column_maxima(batch.X).astype(np.float64))
        widths = np.maximum(highest + 1, self._least_widths(len(highest)))
        if widths.sum() * batch.classes > _MOST_COUNTS:
            raise ValueError(
                f"Column {widths.argmax()} would have {widths.max():.3g} categories, too many to "
                "count. Number them from 0, or use MixedNB, which takes any values."
            )
        return Tallies.of(batch, widths.astype(np.int64))

    def _estimate(self, job: Job) -> Posterior:
        tallies, columns = self._summary, range(self.n_features_in_)
        logs, likelihood = Categorical.of(tallies, self._alpha())
        self.n_categories_ = job.back(tallies.widths)
        self.category_count_ = tallies.by_column(job.back(tallies.totals), columns)
        self.feature_log_prob_ = tallies.by_column(job.back(logs), columns)
        return Posterior(self._log_priors(job), likelihood)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.positive_only = True
        tags.input_tags.sparse = False
        return tags
