"""Classification by the nearest class centroid."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from gpuclassic._algorithms import centroids
from gpuclassic._algorithms.centre_distances import assign
from gpuclassic._algorithms.metrics import Metric
from gpuclassic._algorithms.neighbors import nearest
from gpuclassic._algorithms.references import References
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Classifier, Estimator, Job, on_host
from gpuclassic._estimator.targets import as_target, decode, encode


def _is_euclidean(estimator: "NearestCentroid") -> bool:
    return estimator.metric == "euclidean"


class NearestCentroid(Classifier, Estimator):
    """Classification by the nearest class centroid.

    Parameters
    ----------
    metric : {"euclidean", "manhattan"}, default="euclidean"
        A centroid is its rows' mean under "euclidean", and their median under "manhattan".
    shrink_threshold : float, optional
        Moves centroids towards the overall mean by this many standard errors, which removes
        columns that do not tell classes apart.
    priors : {"uniform", "empirical"} or array of shape (n_classes,), default="uniform"
        Unless they are uniform, ``predict`` follows ``decision_function``.
    n_centroids : int, default=1
        The centroids for each class, found by k-means, for classes that lie in several lumps. A
        class with fewer distinct rows gets fewer.
    random_state : int, RandomState or None, default=None
        Seeds that k-means.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    centroids_, deviations_ : float64 arrays of shape (n_all_centroids, n_features)
    centroid_classes_ : array of shape (n_all_centroids,)
        The position in ``classes_`` of each centroid's class.
    within_class_std_dev_ : array of shape (n_features,)
    classes_, class_prior_ : arrays of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import NearestCentroid
    >>> X, y = [[-9], [-8], [0], [1], [8], [9]], ["out", "out", "in", "in", "out", "out"]
    >>> NearestCentroid(n_centroids=2, random_state=0).fit(X, y).predict([[-7], [-1], [7]])
    array(['out', 'in', 'out'], dtype='<U3')
    """

    _rules: ClassVar = {
        "metric": rules.one_of("euclidean", "manhattan"),
        "shrink_threshold": rules.POSITIVE + rules.NONE,
        "priors": rules.one_of("uniform", "empirical") + rules.ARRAY,
        "n_centroids": rules.integer(1),
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        metric: str = "euclidean",
        *,
        shrink_threshold: float | None = None,
        priors: str | Array = "uniform",
        n_centroids: int = 1,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.shrink_threshold = shrink_threshold
        self.priors = priors
        self.n_centroids = n_centroids
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs

    def _work(self, X: Matrix, fitting: bool) -> float:
        if fitting:
            return X.size * (16 if self.n_centroids == 1 else 200)
        return X.size * self.centroids_.shape[0]

    def _class_prior(self, codes: Array, count: int) -> np.ndarray:
        if isinstance(self.priors, str):
            sizes = np.bincount(to_host(codes)) if self.priors == "empirical" else np.ones(count)
            return sizes / sizes.sum()
        priors = np.asarray(on_host(self.priors), dtype=np.float64)
        if priors.shape != (count,):
            raise ValueError(f"priors has shape {priors.shape}, but there are {count} classes.")
        if (priors < 0).any() or not 0 < priors.sum() < np.inf:
            raise ValueError("priors must be non-negative, finite and not all zero")
        if not np.isclose(priors.sum(), 1):
            warnings.warn(
                "The priors do not sum to 1, and are normalised.", UserWarning, stacklevel=3
            )
        return priors / priors.sum()

    def fit(self, X: Any, y: Any) -> Self:
        """Find the centroids of each class."""
        with self._fitting(X, y) as job:
            self.classes_, codes = encode(as_target(y, job.X.shape[0], multi_output=False))
            groups, count = job.device.put(codes), self.classes_.shape[0]
            if count < 2:
                raise ValueError("The number of classes has to be greater than one; got 1 class")
            self.class_prior_ = job.back(self._class_prior(codes, count))
            owners = np.arange(count, dtype=np.int64)
            if self.n_centroids > 1:
                generator = check_random_state(self.random_state)
                most = int(self.n_centroids)
                groups, owners = centroids.split_classes(job.X, groups, most, generator)
            by_median, threshold = self.metric == "manhattan", float(self.shrink_threshold or 0)
            found = centroids.fit_centroids(job.X, groups, len(owners), by_median, threshold)
            self.centroids_ = job.back(found.centres)
            self.centroid_classes_ = job.back(owners)
            self.within_class_std_dev_ = job.back(found.spread)
            self.deviations_ = job.back(found.deviations)
        return self

    def _discriminants(self, job: Job) -> Array:
        put, priors = job.device.put, to_host(self.class_prior_)
        fitted = (
            put(self.centroids_),
            put(self.within_class_std_dev_),
            to_host(self.centroid_classes_),
        )
        scores = centroids.standardised_scores(job.X, *fitted, _is_euclidean(self))
        with np.errstate(divide="ignore"):  # a class with no prior weight is never predicted
            return put(2 * np.log(priors)) - scores

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        with self._applying(X) as job:
            xp, centres = job.device.xp, job.device.put(self.centroids_)
            priors = to_host(self.class_prior_)
            if np.ptp(priors) > 1e-5 * priors.max():
                return decode(self.classes_, xp.argmax(self._discriminants(job), axis=1), job.home)
            if _is_euclidean(self):
                found = assign(job.X, centres)
            else:
                centres = Csr.from_dense(centres) if isinstance(job.X, Csr) else centres
                found = nearest(References(centres, Metric("manhattan")), job.X, 1).indices[:, 0]
            codes = xp.take(job.device.put(self.centroid_classes_), found)
            return decode(self.classes_, codes, job.home)

    @available_if(_is_euclidean)
    def decision_function(self, X: Any) -> Array:
        """``2 log(prior) - |(x - centroid) / within_class_std_dev_|²`` for each class.

        With two classes, it is the second class's value less the first's.
        """
        with self._applying(X) as job:
            scores = self._discriminants(job)
            return job.back(scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores)

    def _log_softmax(self, job: Job) -> Array:
        xp, scores = job.device.xp, self._discriminants(job)
        scores -= xp.max(scores, axis=1, keepdims=True)
        return scores - xp.log(xp.sum(xp.exp(scores), axis=1, keepdims=True))

    @available_if(_is_euclidean)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``."""
        with self._applying(X) as job:
            return job.back(self._log_softmax(job))

    @available_if(_is_euclidean)
    def predict_proba(self, X: Any) -> Array:
        """The softmax of the classes' values in ``decision_function``."""
        with self._applying(X) as job:
            return job.back(job.device.xp.exp(self._log_softmax(job)))
