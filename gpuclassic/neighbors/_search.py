"""Neighbour search without labels."""

from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from gpuclassic._algorithms.radius import Neighbourhoods, within
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Job
from gpuclassic.neighbors._base import MODE, NeighborsBase


def _split(values: Array, starts: list[int]) -> np.ndarray:
    return np.fromiter(
        (values[start:stop] for start, stop in pairwise(starts)), object, len(starts) - 1
    )


class NearestNeighbors(NeighborsBase):
    """Exact search for the nearest rows, or for all rows within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Has no effect: every search is exact, and the method is chosen from the data.
    leaf_size : int, default=30
        Has no effect.
    metric : str, default="minkowski"
        "minkowski", "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", or
        "precomputed" if X holds distances to the training rows.
    p : float, default=2
        The exponent of "minkowski".
    metric_params : dict, optional
        May hold "p".
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"

    Attributes
    ----------
    effective_metric_ : str
    effective_metric_params_ : dict
    n_samples_fit_, n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit put the rows.

    Examples
    --------
    >>> from gpuclassic import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [9, 9]])
    >>> search.kneighbors([[0, 0]])
    (array([[0., 5.]]), array([[0, 1]]))
    """

    _rules: ClassVar = NeighborsBase._rules | {"radius": rules.NOT_NEGATIVE + rules.NONE}

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows, without a copy where possible: do not change them afterwards."""
        with self._fitting(X) as job:
            self._keep(job)
        return self

    def _within(self, job: Job, radius: float | None, sort_results: bool) -> Neighbourhoods:
        radius = self.radius if radius is None else radius
        rules.check(type(self).__name__, "radius", radius, rules.NOT_NEGATIVE)
        assert radius is not None
        return within(self._references_on(job.device), job.X, float(radius), sort_results)

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query, the boundary included.

        Parameters
        ----------
        X : array of shape (n_queries, n_features), optional
            Without it, each training row is a query and is not its own neighbour.
        radius : float, optional
            Overrides the estimator's.
        return_distance : bool, default=True
        sort_results : bool, default=False
            Whether the nearest come first. Otherwise they are in the order of their indices.

        Returns
        -------
        distances, indices : NumPy object arrays of shape (n_queries,)
            Each element is an array of the kind that went in. Distances come only with
            ``return_distance``.
        """
        with self._querying(X) as job:
            found = self._within(job, radius, sort_results)
            starts = to_host(found.starts).tolist()
            indices = _split(job.back(found.indices), starts)
            return (
                (_split(job.back(found.distances), starts), indices) if return_distance else indices
            )

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """``radius_neighbors`` as a CSR matrix of ones or, with ``mode="distance"``, distances."""
        rules.check("radius_neighbors_graph", "mode", mode, MODE)
        with self._querying(X) as job:
            return self._graph(job, mode, *self._within(job, radius, sort_results))
