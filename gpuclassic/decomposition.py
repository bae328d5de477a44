"""Matrix decompositions."""

import functools
import math
import numbers
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from gpuclassic._algorithms import pca
from gpuclassic._algorithms.centring import Centred
from gpuclassic._backend.blocks import fill_rows
from gpuclassic._backend.devices import Array, Device, device_of, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix, dense
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Estimator, Job

__all__ = ["PCA"]

# Below either of these, float64 products cost next to nothing more.
_LEAST_FLOAT32_WORK = 1e8
_LEAST_FLOAT32_COLUMNS = 32


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Principal component analysis: the directions in which the centred data varies most.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        How many components to keep; or the fraction of the variance that they must exceed; or
        Minka's estimate. None keeps ``min(n_samples, n_features)``.
    copy : bool, default=True
        Has no effect: X is never modified.
    whiten : bool, default=False
        Whether ``transform`` scales each component to unit variance.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default="auto"
        "full" and "covariance_eigh" are one exact solver, with the accuracy of an SVD. "arpack"
        iterates to ``tol``, and "randomized" is approximate. "auto" is exact, except for a few
        components of a large dense matrix that is not tall, where it is "randomized".
    tol : float, default=0.0
        The tolerance of "arpack". 0 is machine precision.
    iterated_power : "auto" or int, default="auto"
        The iterations of "randomized".
    n_oversamples : int, default=10
        The extra directions that "randomized" carries.
    power_iteration_normalizer : {"auto", "QR", "LU", "none"}, default="auto"
        Has no effect: QR is always used.
    random_state : int, RandomState or None, default=None
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    n_jobs : int or None, default=None
        The most CPU threads to use. None is all that the process may use.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        Orthonormal rows. The largest entry of each is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : arrays
    mean_ : array of shape (n_features,)
    noise_variance_ : float
        The mean variance of the components left out.
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had column names.
    device_ : str
        Where the fit ran.

    Examples
    --------
    >>> from gpuclassic import PCA
    >>> model = PCA(1).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_
    array([[0.6, 0.8]])
    >>> model.transform([[9, 12]]).round(6)
    array([[10.]])
    """

    _rules: ClassVar = {
        "n_components": rules.integer(0) + rules.FRACTION + rules.one_of("mle") + rules.NONE,
        "copy": rules.BOOLEAN,
        "whiten": rules.BOOLEAN,
        "svd_solver": rules.one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "tol": rules.TOLERANCE,
        "iterated_power": rules.one_of("auto") + rules.integer(0),
        "n_oversamples": rules.integer(1),
        "power_iteration_normalizer": rules.one_of("auto", "QR", "LU", "none"),
        "random_state": rules.RANDOM_STATE,
    }

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs

    def _work(self, X: Matrix, fitting: bool) -> float:
        return X.size * (min(X.shape) if fitting else self.n_components_)

    def _iterations(self, wanted: int, side: int) -> int:
        if isinstance(self.iterated_power, str):
            return 7 if wanted < 0.1 * side else 4
        return int(self.iterated_power)

    def _solver(self, X: Matrix, wanted: int) -> str:
        """An iterative solver only if it was asked for, or is far cheaper than the exact one."""
        (rows, columns), side = X.shape, min(X.shape)
        if self.svd_solver in ("full", "covariance_eigh") or wanted == 0:
            return "exact"
        if self.svd_solver == "randomized":
            return "randomized"
        exact_cost = side * side * (max(rows, columns) + 16 * side)
        if self.svd_solver == "arpack" or isinstance(X, Csr):
            cost = 400 * (wanted + 10) * (X.size + side * wanted)
            return "exact" if exact_cost < cost or 2 * wanted >= side else "arpack"
        is_small = (columns <= 1000 and rows >= 10 * columns) or max(rows, columns) <= 500
        passes = 2 * self._iterations(wanted, side) + 4
        cost = 4 * passes * X.size * (wanted + int(self.n_oversamples) + 16)
        return "exact" if is_small or exact_cost < cost else "randomized"

    def _components_by_spectrum(self, data: Centred, rule: Any) -> pca.Components:
        rows, columns = data.X.shape
        if self.svd_solver in ("arpack", "randomized"):
            raise ValueError(
                f"n_components={rule!r} needs the whole spectrum, which "
                f"svd_solver={self.svd_solver!r} does not find."
            )
        if rule != "mle":
            return pca.exact_components(data, lambda found: pca.count_for_fraction(found, rule))
        if rows < columns:
            raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
        by_evidence = functools.partial(pca.count_by_evidence, rows=rows)
        return pca.exact_components(data, by_evidence, reads_all=True)

    def _components(self, data: Centred) -> pca.Components:
        side = min(data.X.shape)
        asked = side if self.n_components is None else self.n_components
        if not isinstance(asked, numbers.Integral):
            return self._components_by_spectrum(data, asked)
        if (wanted := int(asked)) > side:
            raise ValueError(
                f"n_components={wanted} must be between 0 and min(n_samples, n_features)={side}"
            )
        if (solver := self._solver(data.X, wanted)) == "exact":
            return pca.exact_components(data, wanted)
        generator = check_random_state(self.random_state)
        if solver == "arpack":
            return pca.lanczos_components(data, wanted, self.tol, generator)
        iterations, oversamples = self._iterations(wanted, side), int(self.n_oversamples)
        return pca.randomised_components(data, wanted, oversamples, iterations, generator)

    def _fit(self, job: Job) -> None:
        xp, (rows, columns), dtype = job.device.xp, job.X.shape, job.X.dtype
        if rows < 2:
            raise ValueError("PCA needs at least two rows to measure a variance, but got 1 sample.")
        is_large = job.X.size * min(rows, columns) >= _LEAST_FLOAT32_WORK
        quick = dtype == xp.float32 and is_large and min(rows, columns) >= _LEAST_FLOAT32_COLUMNS
        data = Centred.about_its_mean(job.X, job.device.product_dtype if quick else xp.float64)
        found = self._components(data)
        kept, total = len(found.energies), found.energies.sum() + found.remainder
        self.components_ = job.back(pca.with_fixed_signs(found.directions).T, dtype)
        self.explained_variance_ = job.back(found.energies / (rows - 1), dtype)
        self.explained_variance_ratio_ = job.back(found.energies / (total or 1.0), dtype)
        self.singular_values_ = job.back(np.sqrt(found.energies), dtype)
        self.mean_ = job.back(data.mean, dtype)
        # What float32 cannot hold of the mean, which matters for data far from the origin.
        self._mean_rest = job.back(data.mean - widen(xp.astype(data.mean, dtype)))
        left_out = min(rows, columns) - kept
        self.noise_variance_ = float(found.remainder / (rows - 1) / left_out) if left_out else 0.0
        self.n_components_, self.n_samples_ = kept, rows

    def _mean(self, device: Device) -> Array:
        return widen(device.put(self.mean_)) + device.put(self._mean_rest)

    def _deviations(self) -> np.ndarray:
        """Each component's standard deviation, or 0 where that is only rounding error."""
        variances = to_host(self.explained_variance_).astype(np.float64)
        return np.sqrt(
            np.where(variances > pca.NEGLIGIBLE * variances.max(initial=0), variances, 0)
        )

    def _transform(self, job: Job) -> Array:
        device = job.device
        factor = device.put(self.components_).T
        dtype = device.xp.result_type(job.X.dtype, factor.dtype)
        if self.whiten:
            deviations = self._deviations()
            factor = widen(factor) / device.put(np.where(deviations > 0, deviations, np.inf))
        data = Centred(
            job.X, self._mean(device), device.xp.result_type(dtype, device.product_dtype)
        )
        return job.back(data.times(factor, dtype))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. ``y`` is ignored."""
        with self._fitting(X) as job:
            self._fit(job)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the coordinates of the rows."""
        with self._fitting(X) as job:
            self._fit(job)
            return self._transform(job)

    def transform(self, X: Any) -> Array:
        """The coordinates of each row along the components."""
        with self._applying(X) as job:
            return self._transform(job)

    def inverse_transform(self, X: Any) -> Array:
        """The rows, in the original space, that have these coordinates."""
        with self._applying(X, same_columns=False) as job:
            if (given := job.X.shape[1]) != (kept := self._n_features_out):
                raise ValueError(f"X has {given} columns, but PCA kept {kept} components.")
            xp, factor = job.device.xp, job.device.put(self.components_)
            dtype = xp.result_type(job.X.dtype, factor.dtype)
            if self.whiten:
                factor = widen(factor) * job.device.put(self._deviations())[:, None]
            rows = xp.astype(dense(job.X), dtype, copy=False) @ xp.astype(factor, dtype)
            rows += xp.astype(self._mean(job.device), dtype)
            return job.back(rows)

    def _model_variances(self) -> tuple[np.ndarray, float]:
        """Probabilistic PCA's variance along each component, and in every other direction."""
        variances = to_host(self.explained_variance_).astype(np.float64)
        least = max(pca.NEGLIGIBLE * variances.max(initial=0), np.finfo(np.float64).tiny)
        noise = max(self.noise_variance_, least)
        return np.maximum(variances, noise), noise

    def _model_matrix(self, exponent: int) -> Array:
        self._check_ready()
        device, (variances, noise) = device_of(self.components_), self._model_variances()
        xp, size = device.xp, self.n_features_in_
        other = noise**exponent if self.n_components_ < size else 0.0
        with device.active(self.n_jobs):
            directions = widen(self.components_)
            matrix = (directions.T * device.put(variances**exponent - other)) @ directions
            matrix += other * xp.eye(size, dtype=xp.float64, device=device.handle)
            return xp.astype(matrix, self.components_.dtype)

    def get_covariance(self) -> Array:
        """The covariance of the data under the probabilistic PCA model."""
        return self._model_matrix(1)

    def get_precision(self) -> Array:
        """The inverse of ``get_covariance()``."""
        return self._model_matrix(-1)

    def score_samples(self, X: Any) -> Array:
        """The log density of each row under the probabilistic PCA model."""
        with self._applying(X) as job:
            device, xp = job.device, job.device.xp
            (variances, noise), others = (
                self._model_variances(),
                self.n_features_in_ - self.n_components_,
            )
            constant = np.log(variances).sum() + others * math.log(noise)
            constant = float(constant + self.n_features_in_ * math.log(2 * math.pi))
            directions, inverse = widen(device.put(self.components_)), device.put(1 / variances)
            data = Centred(job.X, self._mean(device), xp.float64)

            def densities(block: slice) -> Array:
                rows = data.rows(block)
                inside = rows @ directions.T
                squares = (inside * inside) @ inverse
                if others:
                    rows -= inside @ directions
                    squares += xp.sum(rows * rows, axis=1) / noise
                return -(squares + constant) / 2

            return job.back(fill_rows(device, densities, data.blocks(), (), job.X.dtype))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of ``score_samples(X)``. ``y`` is ignored."""
        return float(to_host(self.score_samples(X)).mean(dtype=np.float64))

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
