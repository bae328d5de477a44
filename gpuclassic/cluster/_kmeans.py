"""The k-means estimator."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from gpuclassic._algorithms.centre_distances import all_distances, assign
from gpuclassic._algorithms.choosing.criteria import survey
from gpuclassic._algorithms.kmeans import Clustering, Lloyd, inertia
from gpuclassic._algorithms.seeding import kmeans_plusplus, random_rows
from gpuclassic._backend.devices import Array
from gpuclassic._backend.progress import Report, progress_bar
from gpuclassic._backend.sparse import Csr, Matrix, dense, moved
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Estimator, Job, on_host
from gpuclassic._estimator.inputs import as_floats, as_weights, in_range
from gpuclassic.cluster._choice import DEFAULT_CRITERION, DEFAULT_KS, KChoice, survey_work

_TYPICAL_PASSES = 20


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means clustering: Lloyd's algorithm, with the same labels on every device.

    It looks for centres that minimise ``Σ weight · |x - nearest centre|²``.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        "auto" takes the number from 1 to 10 that ``choose_k`` picks. The centres by which it was
        judged are then one more start, beside those of ``init``, which cannot be an array.
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        The starting centres: an array of shape (n_clusters, n_features), or a function of
        ``(X, n_clusters, random_state)`` that returns one.
    n_init : "auto" or int, default="auto"
        The number of starts, of which the best is kept. "auto" is 10 for "random" and for a
        callable, and otherwise 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop when the centres' squared moves add up to at most this share of the mean variance of
        the columns.
    verbose : int, default=0
        Whether to draw a progress bar on standard error.
    random_state : int, RandomState or None, default=None
    copy_x : bool, default=True
        Has no effect: X is never modified.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both have the same result, and distance bounds are always used.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
    n_clusters_ : int
    choice_ : KChoice
        What ``choose_k`` found. Only if ``n_clusters`` is "auto".
    inertia_ : float
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> model.cluster_centers_
    array([[9., 1.],
           [0., 1.]])
    >>> model.predict([[1, 1]])
    array([1], dtype=int32)
    >>> KMeans("auto", random_state=0).fit([[0], [5], [9]] * 20).n_clusters_
    3
    """

    _rules: ClassVar = {
        "n_clusters": rules.integer(1) + rules.one_of("auto"),
        "init": rules.one_of("k-means++", "random") + rules.CALLABLE + rules.ARRAY,
        "n_init": rules.one_of("auto") + rules.integer(1),
        "max_iter": rules.integer(1),
        "tol": rules.TOLERANCE,
        "verbose": rules.VERBOSE,
        "random_state": rules.RANDOM_STATE,
        "copy_x": rules.BOOLEAN,
        "algorithm": rules.one_of("lloyd", "elkan"),
    }

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: str | Array | Callable[..., Array] = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.device = device
        self.n_jobs = n_jobs

    def _work(self, X: Matrix, fitting: bool) -> float:
        if not fitting:
            return X.size * (self.cluster_centers_.shape[0] + 8)
        if self.n_clusters == "auto":
            return survey_work(X, DEFAULT_KS) + X.size * (max(DEFAULT_KS) + 8) * _TYPICAL_PASSES
        return X.size * (int(self.n_clusters) + 8) * _TYPICAL_PASSES

    def _choose(
        self, job: Job, weights: Array | None, generator: np.random.RandomState, report: Report
    ) -> Array:
        """Set the number of clusters, and return the centres by which it was judged."""
        if not (isinstance(self.init, str) or callable(self.init)):
            raise ValueError(
                "n_clusters='auto' cannot start from an array of centres, which fixes their "
                "number. Pass n_clusters=len(init), or another init."
            )
        found = survey(job.X, weights, DEFAULT_KS, generator, report)
        self.n_clusters_ = k = found.choices[DEFAULT_CRITERION]
        self.choice_ = KChoice(k, DEFAULT_CRITERION, found.table, found.choices)
        return found.centres[k]

    def _runs(self) -> int:
        is_named = isinstance(self.init, str)
        if is_named or callable(self.init):
            automatic = 1 if is_named and self.init == "k-means++" else 10
            return automatic if isinstance(self.n_init, str) else int(self.n_init)
        if self.n_init not in ("auto", 1):
            message = (
                "Explicit initial center position passed: performing only one init instead of "
                f"n_init={self.n_init}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return 1

    def _start(
        self, job: Job, weights: Array, generator: np.random.RandomState, report: Report
    ) -> Array:
        k, given = self.n_clusters_, self.init
        if isinstance(given, str):
            if given == "random":
                return random_rows(job.X, weights, k, generator)
            return kmeans_plusplus(job.X, weights, k, generator, report)
        if callable(given):
            X = job.X.host if isinstance(job.X, Csr) else job.back(job.X)
            given = given(X, k, random_state=generator)
        centres = as_floats(on_host(given), "KMeans", name="init")
        centres = in_range(centres, "KMeans", fitting=False, name="init")
        if centres.shape != (k, job.X.shape[1]):
            raise ValueError(
                f"The shape of the initial centers {centres.shape} does not match the number of "
                f"clusters and of features, {(k, job.X.shape[1])}."
            )
        return job.device.xp.astype(dense(moved(centres, job.device)), job.X.dtype)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. ``y`` is ignored, and weights must not be negative."""
        with self._fitting(X) as job, progress_bar("KMeans", bool(self.verbose)) as report:
            xp, rows = job.device.xp, job.X.shape[0]
            weights = as_weights(sample_weight, rows, job.device)
            lloyd = Lloyd(job.X, weights, float(self.tol))
            generator = check_random_state(self.random_state)
            best: Clustering | None = None
            if self.n_clusters == "auto":
                start = self._choose(job, weights, generator, report)
                best = lloyd.run(start, int(self.max_iter), report, "run from the choice")
            else:
                self._forget("choice_")
                self.n_clusters_ = int(self.n_clusters)
            if rows < self.n_clusters_:
                raise ValueError(f"n_samples={rows} should be >= n_clusters={self.n_clusters}.")
            for run in range(runs := self._runs()):
                start = self._start(job, lloyd.weights, generator, report)
                found = lloyd.run(start, int(self.max_iter), report, f"run {run + 1} of {runs}")
                if best is None or found.inertia < best.inertia:
                    best = found
            assert best is not None
            if best.filled < self.n_clusters_:
                message = (
                    f"Number of distinct clusters ({best.filled}) found smaller than n_clusters "
                    f"({self.n_clusters_}). Possibly due to duplicate points in X."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            self.cluster_centers_ = job.back(best.centres)
            self.labels_ = job.back(best.labels, xp.int32)
            self.inertia_ = best.inertia
            self.n_iter_ = best.iterations
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's distance to every centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """The index of each row's nearest centre; the lowest, if several are equally near."""
        with self._applying(X) as job:
            labels = assign(job.X, job.device.put(self.cluster_centers_))
            return job.back(labels, job.device.xp.int32)

    def transform(self, X: Any) -> Array:
        """Each row's Euclidean distance to every centre."""
        with self._applying(X) as job:
            return job.back(all_distances(job.X, job.device.put(self.cluster_centers_)))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from the rows to their nearest centres."""
        with self._applying(X) as job:
            weights = as_weights(sample_weight, job.X.shape[0], job.device)
            return -inertia(job.X, job.device.put(self.cluster_centers_), weights)

    @property
    def _n_features_out(self) -> int:
        return self.cluster_centers_.shape[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
