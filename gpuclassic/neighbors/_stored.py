"""An estimator that keeps its training rows, to search them under a metric."""

import math
from typing import Any

from sklearn.utils import Tags

from gpuclassic._algorithms.metrics import Metric
from gpuclassic._algorithms.references import References
from gpuclassic._backend.devices import Device
from gpuclassic._backend.sparse import Csr, Matrix, moved, stored
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import Estimator, Job
from gpuclassic._estimator.inputs import extremes

ALIASES = {
    "l1": "manhattan",
    "cityblock": "manhattan",
    "l2": "euclidean",
    "infinity": "chebyshev",
    "p": "minkowski",
}
METRICS = (
    "euclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "sqeuclidean",
    "precomputed",
)
_SPARSE_METRICS = ("euclidean", "manhattan", "cosine", "sqeuclidean", "precomputed")
NAMED_EXPONENTS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_LEAST_EXPONENT = 0.05  # below it, the root of a long row's sum overflows


class StoredRows(Estimator):
    metric: Any

    _narrows_input = True

    def _work(self, X: Matrix, fitting: bool) -> float:
        return X.size * (X if fitting else self._fit_X).shape[0]

    def _metric_named(self, name: str, p: float | None, options_in: str) -> Metric:
        """``options_in`` is the parameter that holds the metric's options, which override ``p``."""
        name, given = ALIASES.get(name, name), getattr(self, options_in) or {}
        options = {key: value for key, value in given.items() if value is not None}
        p = options.pop("p", p) if name == "minkowski" else None
        if options:
            raise ValueError(
                f"{options_in} {sorted(options)} are not supported with metric={name!r}. To "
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
        return Metric(NAMED_EXPONENTS.get(p if p < 2**53 else math.inf, name), float(p))

    def _check_distances(self, X: Matrix) -> None:
        if self._metric.name == "precomputed" and extremes(stored(X))[0] < 0:
            raise ValueError("Negative values in data passed to metric='precomputed'.")

    def _store(self, job: Job, metric: Metric) -> None:
        X, name, self._metric = job.X, metric.name, metric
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

    def _references_on(self, device: Device) -> References:
        if (references := self._references.get(device)) is None:
            references = self._references[device] = References(
                moved(self._fit_X, device), self._metric
            )
        return references

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_references": {}} if "_references" in state else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
