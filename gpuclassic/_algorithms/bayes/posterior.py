"""Bayes' rule: ``P(class | x) ∝ P(class) P(x | class)``, in logarithms and a block at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuclassic._algorithms.bayes.likelihoods import Likelihood, Linear, Logs
from gpuclassic._backend.blocks import fill_rows, fixed_blocks, row_blocks, tiles
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.sparse import Csr, Matrix

#: Orders are sums of a row's values, and two that are this close differ by rounding alone.
_SAME_ORDER = 1e-11


def _joint(logs: Logs) -> Array:
    if logs.orders is None:
        return logs.finite
    xp = namespace(logs.finite)
    is_certain = (logs.orders < 0) & (logs.finite > -xp.inf)
    return xp.where(logs.orders > 0, -xp.inf, xp.where(is_certain, xp.inf, logs.finite))


def _contenders(logs: Logs) -> Array:
    """The joint logarithms up to a constant for each row, which has at least one finite."""
    if logs.orders is None:
        return logs.finite
    xp = namespace(logs.finite)
    orders = xp.where(logs.finite > -xp.inf, logs.orders, xp.inf)
    lowest = xp.min(orders, axis=1, keepdims=True)
    return xp.where(orders <= lowest + _SAME_ORDER * xp.abs(lowest), logs.finite, -xp.inf)


def _winners(logs: Logs) -> Array:
    return namespace(logs.finite).argmax(_contenders(logs), axis=1)


def _shifted(logs: Logs) -> Array:
    xp, scores = namespace(logs.finite), _contenders(logs)
    # Along short rows NumPy's argmax is several times quicker than its max.
    return scores - xp.take_along_axis(scores, xp.argmax(scores, axis=1, keepdims=True), axis=1)


def _row_sums(values: Array) -> Array:
    return (values @ namespace(values).ones_like(values[0, :]))[:, None]


def _probabilities(logs: Logs) -> Array:
    xp = namespace(logs.finite)
    odds = xp.exp(_shifted(logs))
    odds /= _row_sums(odds)
    return odds


def _log_probabilities(logs: Logs) -> Array:
    xp, scores = namespace(logs.finite), _shifted(logs)
    return scores - xp.log(_row_sums(xp.exp(scores)))


class Posterior(NamedTuple):
    log_priors: np.ndarray  # at least one is finite
    likelihood: Likelihood

    def _rows(
        self, X: Matrix, has_gaps: bool, finish: Callable[[Logs], Array], dtype: Any = None
    ) -> Array:
        device, classes, (rows, columns) = device_of(X), len(self.log_priors), X.shape
        score = self.likelihood.scorer(device, self.log_priors, has_gaps, finish is _joint)
        row_bytes = 8 * columns + 32 * classes
        if not isinstance(X, Csr):
            blocks = tiles(device, rows, row_bytes)
        elif isinstance(self.likelihood, Linear):  # it stays sparse
            blocks = row_blocks(device, rows, 48 * classes)
        else:  # it is made dense on the host, which may have less memory than a GPU
            size = min(device.tile_bytes(), device.fixed_block_bytes) // row_bytes
            blocks = fixed_blocks(rows, max(size, 1))
        shape, dtype = ((classes,), device.xp.float64) if dtype is None else ((), dtype)
        return fill_rows(device, lambda block: finish(score(X[block, :])), blocks, shape, dtype)

    def winners(self, X: Matrix, has_gaps: bool) -> Array:
        """The most probable class of each row, and the first of them in a tie."""
        return self._rows(X, has_gaps, _winners, namespace(X).int64)

    def joint_logs(self, X: Matrix, has_gaps: bool) -> Array:
        return self._rows(X, has_gaps, _joint)

    def probabilities(self, X: Matrix, has_gaps: bool) -> Array:
        return self._rows(X, has_gaps, _probabilities)

    def log_probabilities(self, X: Matrix, has_gaps: bool) -> Array:
        return self._rows(X, has_gaps, _log_probabilities)
