"""Naive Bayes for counts and for yes-or-no columns, dense or sparse."""

import contextlib
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
from sklearn.utils import Tags

from gpuclassic._algorithms.bayes.likelihoods import Linear, bernoulli, complement, multinomial
from gpuclassic._algorithms.bayes.posterior import Posterior
from gpuclassic._algorithms.bayes.summaries import Batch, Counts
from gpuclassic._backend.devices import CPU, Array
from gpuclassic._backend.sparse import Csr, stored
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic._estimator.inputs import extremes, in_range
from gpuclassic._ops.repeats import repeats
from gpuclassic.naive_bayes._base import DiscreteNB

_WHOLE_IN_FLOAT32 = 1 << 24


def _as_stored(X: Any) -> Csr:
    """A SciPy CSR matrix as floats, with its entries in the order in which they came."""
    values = X.data if X.dtype.kind == "f" else X.data.astype(np.float32)
    if X.dtype.kind != "f" and max(map(abs, extremes(values))) >= _WHOLE_IN_FLOAT32:
        values = X.data.astype(np.float64)
    matrix = scipy.sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    matrix.check_format()  # kernels follow these indices
    return Csr(matrix, CPU)


class _LinearNB(DiscreteNB):
    def _read(self, given: Given, owner: str, fitting: bool, known: Categories | None) -> Reading:
        """Vectorisers leave each row unsorted, and sorting takes far longer than a fit."""
        X = given.X
        is_csr = scipy.sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and X.nnz
        if not (is_csr and (X.dtype.kind in "biu" or X.dtype in (np.float32, np.float64))):
            return super()._read(given, owner, fitting, known)
        return given.once(
            ("as stored", fitting), lambda: Reading(in_range(_as_stored(X), owner, fitting=fitting))
        )


class _CountingNB(_LinearNB):
    def _summarise(self, batch: Batch) -> Counts:
        self._check_not_negative(batch.X)
        return Counts.of(batch)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class MultinomialNB(_CountingNB):
    """Naive Bayes for counts, such as those of words in documents.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether the priors are the classes' shares of the weight, rather than equal.
    class_prior : array of shape (n_classes,), optional
        Priors to use instead.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    feature_count_, feature_log_prob_ : float64 arrays of shape (n_classes, n_features)
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import MultinomialNB
    >>> MultinomialNB().fit([[3, 0], [0, 3]], ["ham", "spam"]).predict_proba([[1, 0]])
    array([[0.8, 0.2]])
    """

    def __init__(
        self,
        *,
        alpha: float | Array = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Array | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.device = device
        self.n_jobs = n_jobs

    def _estimate(self, job: Job) -> Posterior:
        logs = multinomial(self._summary.totals, self._alpha())
        self.feature_count_ = job.back(self._summary.totals)
        self.feature_log_prob_ = job.back(logs.plain())
        return Posterior(self._log_priors(job), Linear(logs))


class ComplementNB(_CountingNB):
    """Naive Bayes for counts in classes of unequal sizes: each is judged by all the others' rows.

    The priors take no part in a prediction, unless there is only one class.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether the priors are the classes' shares of the weight, rather than equal.
    class_prior : array of shape (n_classes,), optional
        Priors to use instead.
    norm : bool, default=False
        Whether each class's weights are scaled to sum to one.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    feature_count_, feature_log_prob_ : float64 arrays of shape (n_classes, n_features)
    feature_all_ : array of shape (n_features,)
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import ComplementNB
    >>> ComplementNB().fit([[3, 0], [2, 1], [0, 3]], [0, 0, 1]).predict([[1, 2]])
    array([1])
    """

    _rules: ClassVar = {**DiscreteNB._rules, "norm": rules.BOOLEAN}

    def __init__(
        self,
        *,
        alpha: float | Array = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Array | None = None,
        norm: bool = False,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.norm = norm
        self.device = device
        self.n_jobs = n_jobs

    def _estimate(self, job: Job) -> Posterior:
        totals, priors = self._summary.totals, self._log_priors(job)
        logs = complement(totals, self._alpha(), self.norm)
        self.feature_count_ = job.back(totals)
        self.feature_all_ = job.back(totals.sum(axis=0))
        self.feature_log_prob_ = job.back(logs.plain())
        return Posterior(priors if len(priors) == 1 else np.zeros_like(priors), Linear(logs))


class BernoulliNB(_LinearNB):
    """Naive Bayes for yes-or-no columns. A column's absence is evidence too.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that, with a warning.
    fit_prior : bool, default=True
        Whether the priors are the classes' shares of the weight, rather than equal.
    class_prior : array of shape (n_classes,), optional
        Priors to use instead.
    binarize : float or None, default=0.0
        A value above this is a yes. With None, the values must lie from 0 to 1 already.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    feature_count_, feature_log_prob_ : float64 arrays of shape (n_classes, n_features)
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import BernoulliNB
    >>> BernoulliNB().fit([[5, 0], [0, 2]], ["ham", "spam"]).predict_proba([[0, 9]])
    array([[0.2, 0.8]])
    """

    _rules: ClassVar = {**DiscreteNB._rules, "binarize": rules.TOLERANCE + rules.NONE}

    def __init__(
        self,
        *,
        alpha: float | Array = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Array | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.device = device
        self.n_jobs = n_jobs

    @contextlib.contextmanager
    def _placed(self, given: Given, reading: Reading, fitting: bool) -> Iterator[Job]:
        """A value that is stored in parts is compared with the threshold as a whole."""
        with super()._placed(given, reading, fitting) as job:
            if isinstance(job.X, Csr) and int(repeats(job.X)):
                whole = job.X.host.copy()
                whole.sum_duplicates()
                job = job._replace(X=Csr(whole, job.device))
            yield job

    def _threshold(self) -> float | None:
        return None if self.binarize is None else float(self.binarize)

    def _summarise(self, batch: Batch) -> Counts:
        if self.binarize is None:
            lowest, highest = extremes(stored(batch.X))
            if lowest < 0 or highest > 1:
                raise ValueError(
                    f"With binarize=None, X must lie from 0 to 1, but it runs from {lowest:g} to "
                    f"{highest:g}."
                )
        return Counts.of(batch, self._threshold())

    def _estimate(self, job: Job) -> Posterior:
        logs, likelihood = bernoulli(self._summary, self._alpha(), self._threshold())
        self.feature_count_ = job.back(self._summary.totals)
        self.feature_log_prob_ = job.back(logs.plain())
        return Posterior(self._log_priors(job), likelihood)
