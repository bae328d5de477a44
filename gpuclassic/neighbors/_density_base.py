"""What the estimators that hold a kernel density estimate share."""

from typing import Any, ClassVar

import scipy.sparse
from sklearn.utils import Tags

from gpuclassic._algorithms.density.bandwidth import least_squares_search, rule_of_thumb
from gpuclassic._algorithms.density.kernels import NARROWEST, NORMS, SHAPES, WIDEST, Kernel
from gpuclassic._algorithms.density.mixture import Mixture
from gpuclassic._backend.devices import Array, Device, is_cuda_sparse
from gpuclassic._backend.sparse import Matrix
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Estimator, Job
from gpuclassic._estimator.given import Categories, Given, Reading
from gpuclassic.neighbors._stored import ALIASES, NAMED_EXPONENTS

_SEARCH_PASSES = 64  # over all the pairs, roughly


class DensityBase(Estimator):
    bandwidth: float | str
    kernel: str
    metric: str
    metric_params: dict[str, Any] | None

    _rules: ClassVar = {
        "bandwidth": rules.real(
            f"a number from {NARROWEST:g} to {WIDEST:g}", lambda h: NARROWEST <= float(h) <= WIDEST
        )
        + rules.one_of("scott", "silverman", "mise"),
        "kernel": rules.one_of(*SHAPES),
        "metric": rules.one_of(*NORMS, "minkowski", *ALIASES),
        "metric_params": rules.instance("a dict", dict) + rules.NONE,
    }
    #: The passes over all the pairs that a fit makes once it has its bandwidth.
    _passes: ClassVar[int] = 0

    def _work(self, X: Matrix, fitting: bool) -> float:
        others = X.shape[0] if fitting else self._fit_X.shape[0]
        passes = self._passes + _SEARCH_PASSES * (self.bandwidth == "mise") if fitting else 1
        return X.size + passes * others * X.shape[0] * (X.shape[1] + 6)

    def _read(self, given: Given, owner: str, fitting: bool, known: Categories | None) -> Reading:
        if scipy.sparse.issparse(given.X) or is_cuda_sparse(given.X):
            raise TypeError(f"{owner} needs dense data, but X is sparse. Pass X.toarray().")
        return super()._read(given, owner, fitting, known)

    def _norm(self) -> str:
        name, options = ALIASES.get(self.metric, self.metric), dict(self.metric_params or {})
        p = options.pop("p", 2) if name == "minkowski" else 2
        if unknown := sorted(key for key, value in options.items() if value is not None):
            raise ValueError(
                f"metric_params {unknown} are not supported with metric={name!r}. To weight "
                "columns, scale them."
            )
        exponents = rules.real("1, 2 or infinity", lambda value: value in NAMED_EXPONENTS)
        rules.check(f"{type(self).__name__}'s Minkowski metric", "p", p, exponents)
        return NAMED_EXPONENTS[p] if name == "minkowski" else name

    def _chosen_bandwidth(self, job: Job, mixture: Mixture, norm: str) -> float:
        self._forget("mise_bandwidths_", "mise_costs_")
        if not isinstance(self.bandwidth, str):
            return float(self.bandwidth)
        if self.bandwidth != "mise":
            return rule_of_thumb(mixture, self.bandwidth)
        if (self.kernel, norm) != ("gaussian", "euclidean"):
            raise ValueError(
                "bandwidth='mise' needs the Gaussian kernel and the Euclidean metric, not "
                f"kernel={self.kernel!r} with metric={self.metric!r}. Use 'scott' or a number."
            )
        search = least_squares_search(mixture)
        self.mise_bandwidths_ = job.back(search.bandwidths)
        self.mise_costs_ = job.back(search.costs)
        return search.bandwidth

    def _store(self, job: Job, weights: Array | None) -> Mixture:
        norm, mixture = self._norm(), Mixture(job.X, weights)
        self.bandwidth_ = self._chosen_bandwidth(job, mixture, norm)
        self._kernel = Kernel(self.kernel, norm, self.bandwidth_)
        self._fit_X: Array = job.source
        if weights is not None:  # they may be the caller's own array
            weights = job.back(job.device.xp.astype(weights, weights.dtype, copy=True))
        self._fit_weights = weights
        self._mixtures = {job.device: mixture}
        return mixture

    def _mixture_on(self, device: Device) -> Mixture:
        if (mixture := self._mixtures.get(device)) is None:
            weights = None if self._fit_weights is None else device.put(self._fit_weights)
            mixture = self._mixtures[device] = Mixture(device.put(self._fit_X), weights)
        return mixture

    def _log_density(self, job: Job) -> Array:
        return self._mixture_on(job.device).log_density(self._kernel, job.X)

    def score_samples(self, X: Any) -> Array:
        """The logarithm of the density at each row, as float64. Zero density gives ``-inf``."""
        with self._applying(X) as job:
            return job.back(self._log_density(job))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_mixtures": {}} if "_mixtures" in state else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
