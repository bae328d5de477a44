"""What the estimators that search their training rows share."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
from sklearn import get_config

from gpuclassic._algorithms.neighbors import Neighbours, nearest
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.sparse import Csr
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job
from gpuclassic.neighbors._stored import ALIASES, METRICS, StoredRows

MODE = rules.one_of("connectivity", "distance")


class NeighborsBase(StoredRows):
    n_neighbors: int | None
    metric: str | Callable[..., float]
    p: float | None
    metric_params: dict[str, Any] | None

    _rules: ClassVar = {
        "n_neighbors": rules.integer(1) + rules.NONE,
        "algorithm": rules.one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": rules.integer(1),
        "metric": rules.one_of(*METRICS, *ALIASES),
        "p": rules.POSITIVE + rules.NONE,
        "metric_params": rules.instance("a dict", dict) + rules.NONE,
    }

    def _keep(self, job: Job) -> None:
        assert isinstance(self.metric, str)
        self._store(job, self._metric_named(self.metric, self.p, "metric_params"))
        X, name = job.X, self._metric.name
        self.n_samples_fit_: int = X.shape[0]
        self.effective_metric_ = name if self.metric in ("minkowski", "p") else self.metric
        self.effective_metric_params_ = (
            {"p": self._metric.p, "w": None} if name == "minkowski" else {}
        )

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
