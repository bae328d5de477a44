"""Kernel density estimation."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.inputs import as_weights
from gpuclassic.neighbors._density_base import DensityBase


class TrainingRows(NamedTuple):
    """What scikit-learn's ``tree_`` holds of the input."""

    data: Array
    sample_weight: Array | None
    sum_weight: float


class KernelDensity(DensityBase):
    """An exact kernel density estimate: ``f(x) = Σ k(‖x - xᵢ‖ / h) / (N hᵈ)``.

    Parameters
    ----------
    bandwidth : float or {"scott", "silverman", "mise"}, default=1.0
        ``h``. The two rules are multiplied by the root of the mean column variance. "mise"
        minimises the leave-one-out estimate of the integrated squared error, and needs the
        Gaussian kernel and the Euclidean metric.
    kernel : str, default="gaussian"
        Or "tophat", "epanechnikov", "exponential", "linear" or "cosine". Each integrates to one.
    metric : {"euclidean", "manhattan", "chebyshev", "minkowski"}, default="euclidean"
    metric_params : dict, optional
        Only ``p`` for "minkowski", which must be 1, 2 or infinity.
    algorithm, atol, rtol, breadth_first, leaf_size
        Accepted as in scikit-learn. Every row is summed, which meets any tolerance.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    bandwidth_ : float
    mise_bandwidths_, mise_costs_ : float64 arrays
        Only with ``bandwidth="mise"``: the grid that was searched, ascending, and its costs.
    tree_ : named tuple
        The training ``data``, ``sample_weight`` and ``sum_weight``. No tree is built.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import KernelDensity
    >>> model = KernelDensity(bandwidth=0.5).fit([[0], [1], [3]])
    >>> model.score_samples([[0.5], [50]]).round(2).tolist()
    [-1.13, -4419.32]
    """

    _rules: ClassVar = {
        **DensityBase._rules,
        "algorithm": rules.one_of("auto", "ball_tree", "kd_tree"),
        "atol": rules.TOLERANCE,
        "rtol": rules.TOLERANCE,
        "breadth_first": rules.BOOLEAN,
        "leaf_size": rules.integer(1),
    }

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Keep the rows and choose the bandwidth. Only the ratios of the weights matter."""
        with self._fitting(X) as job:
            self._store(job, as_weights(sample_weight, job.X.shape[0], job.device))
        return self

    @property
    def tree_(self) -> TrainingRows:
        check_is_fitted(self)
        weights = self._fit_weights
        total = self._fit_X.shape[0] if weights is None else to_host(weights).sum()
        return TrainingRows(self._fit_X, weights, float(total))

    def score(self, X: Any, y: Any = None) -> float:
        """The total log density of the rows."""
        with self._applying(X) as job:
            return float(job.device.xp.sum(self._log_density(job)))

    def sample(
        self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None
    ) -> Array:
        """Draw float64 rows from the estimate, in the kind of array that it was fitted on."""
        self._check_ready()
        rules.check("sample", "n_samples", n_samples, rules.integer(0))
        rules.check("sample", "random_state", random_state, rules.RANDOM_STATE)
        home, generator = device_of(self._fit_X), check_random_state(random_state)
        with home.active(self.n_jobs):
            return self._mixture_on(home).sample(self._kernel, int(n_samples), generator)
