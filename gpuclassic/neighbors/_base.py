"""What the estimators that search their training rows share."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
from sklearn import get_config
from sklearn.utils import Tags

from gpuclassic._algorithms.metrics import Metric
from gpuclassic._algorithms.neighbors import Neighbours, nearest
from gpuclassic._algorithms.references import References
from gpuclassic._backend.devices import Array, Device, device_of, to_host
from gpuclassic._backend.sparse import Csr, Matrix, moved, stored
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Estimator, Job
from gpuclassic._estimator.inputs import extremes

_ALIASES = {
    "l1": "manhattan",
    "cityblock": "manhattan",
    "l2": "euclidean",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_METRICS = (
    "euclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "sqeuclidean",
    "precomputed",
)
_SPARSE_METRICS = ("euclidean", "manhattan", "cosine", "sqeuclidean", "precomputed")
_NAMED_EXPONENTS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_LEAST_EXPONENT = 0.05  # below it, the root of a long row's sum overflows
MODE = rules.one_of("connectivity", "distance")


class NeighborsBase(Estimator):
    n_neighbors: int | None
    metric: str | Callable[..., float]
    p: float | None
    metric_params: dict[str, Any] | None

    _narrows_input = True
    _rules: ClassVar = {
        "n_neighbors": rules.integer(1) + rules.NONE,
        "algorithm": rules.one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": rules.integer(1),
        "metric": rules.one_of(*_METRICS, *_ALIASES),
        "p": rules.POSITIVE + rules.NONE,
        "metric_params": rules.instance("a dict", dict) + rules.NONE,
    }

    def _work(self, X: Matrix, fitting: bool) -> float:
        return X.size * (X.shape[0] if fitting else self.n_samples_fit_)

    def _chosen_metric(self) -> Metric:
        assert isinstance(self.metric, str)
        name = _ALIASES.get(self.metric, self.metric)
        options = {
            key: value for key, value in (self.metric_params or {}).items() if value is not None
        }
        p = options.pop("p", self.p) if name == "minkowski" else None
        if options:
            raise ValueError(
                f"metric_params {sorted(options)} are not supported with metric={name!r}. To "
                "weight columns, scale them."
            )
        if name != "minkowski":
            return Metric(name)
        rules.check(type(self).__name__, "p", p, rules.POSITIVE)
        assert p is not None
        if p < _LEAST_EXPONENT:
            raise ValueError(
                f"p={p} is too small: Minkowski distances need p >= {_LEAST_EXPONENT}."
            )
        # Past 2**53, the Minkowski distance is the Chebyshev distance to the last bit.
        return Metric(_NAMED_EXPONENTS.get(p if p < 2**53 else math.inf, name), float(p))

    def _check_distances(self, X: Matrix) -> None:
        if self._metric.name == "precomputed" and extremes(stored(X))[0] < 0:
            raise ValueError("Negative values in data passed to metric='precomputed'.")

    def _store(self, job: Job) -> None:
        X, self._metric = job.X, self._chosen_metric()
        name = self._metric.name
        if isinstance(X, Csr) and name not in _SPARSE_METRICS:
            raise ValueError(
                f"Metric {name!r} is not valid for sparse input. Use one of {_SPARSE_METRICS}."
            )
        self._check_distances(X)
        if name == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"Precomputed matrix must be square. Input is a {X.shape[0]}x{X.shape[1]} matrix."
            )
        self._fit_X = moved(X, job.home) if isinstance(X, Csr) else job.source
        self._references = {job.device: References(X, self._metric)}
        self.n_samples_fit_: int = X.shape[0]
        self.effective_metric_ = name if self.metric in ("minkowski", "p") else self.metric
        self.effective_metric_params_ = (
            {"p": self._metric.p, "w": None} if name == "minkowski" else {}
        )

    def _references_on(self, device: Device) -> References:
        if (references := self._references.get(device)) is None:
            references = self._references[device] = References(
                moved(self._fit_X, device), self._metric
            )
        return references

    @contextlib.contextmanager
    def _querying(self, X: Any) -> Iterator[Job]:
        """As ``_applying``. With no queries, the job has no ``X``, and the home of the fit."""
        if X is not None:
            with self._applying(X) as job:
                self._check_distances(job.X)
                yield job
            return
        self._check_ready()
        device = self._device_for(self._fit_X, self.device, device_of(self._fit_X), fitting=False)
        with device.active(self.n_jobs):
            yield Job(None, device, device_of(self._fit_X), None)

    def _nearest(self, job: Job, n_neighbors: int | None) -> Neighbours:
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        rules.check(type(self).__name__, "n_neighbors", k, rules.integer(1))
        assert k is not None
        k = int(k)
        queries, needed = (self._fit_X, k + 1) if job.X is None else (job.X, k)
        if needed > self.n_samples_fit_:
            sign = "<" if job.X is None else "<="
            raise ValueError(
                f"Expected n_neighbors {sign} n_samples_fit, but n_neighbors = {k}, n_samples_fit "
                f"= {self.n_samples_fit_}, n_samples = {queries.shape[0]}"
            )
        is_graph = self._metric.name == "precomputed" and isinstance(queries, Csr)
        if is_graph and (fewest := np.diff(queries.host.indptr).min()) < needed:
            raise ValueError(
                f"{needed} neighbors per sample are required, but some have only {fewest} in the "
                "precomputed graph."
            )
        return nearest(self._references_on(job.device), job.X, k)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows of each query, exactly.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), optional
            Without it, each training row is a query and is not its own neighbour.
        n_neighbors : int, optional
            Overrides the estimator's.
        return_distance : bool, default=True

        Returns
        -------
        distances : float64 array of shape (n_queries, n_neighbors)
            Only with ``return_distance``.
        indices : int64 array of the same shape
            Nearest first. Equally near rows come in the order of their indices.
        """
        with self._querying(X) as job:
            found = self._nearest(job, n_neighbors)
            indices = job.back(found.indices)
            return (job.back(found.distances), indices) if return_distance else indices

    def _graph(self, job: Job, mode: str, distances: Array, indices: Array, starts: Array) -> Any:
        values = to_host(distances).ravel() if mode == "distance" else np.ones(indices.size)
        is_array = get_config().get("sparse_interface") == "sparray"
        kind = scipy.sparse.csr_array if is_array else scipy.sparse.csr_matrix
        shape = (starts.shape[0] - 1, self.n_samples_fit_)
        return job.home.put_sparse(kind((values, to_host(indices).ravel(), to_host(starts)), shape))

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """``kneighbors`` as a CSR matrix of ones or, with ``mode="distance"``, of distances."""
        rules.check("kneighbors_graph", "mode", mode, MODE)
        with self._querying(X) as job:
            found = self._nearest(job, n_neighbors)
            queries, k = found.indices.shape
            return self._graph(job, mode, *found, np.arange(queries + 1) * k)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_references": {}} if "_references" in state else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
