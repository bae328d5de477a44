"""Examples of the ops of naive Bayes."""

from typing import Any

import numpy as np
import scipy.sparse

from gpuclassic._backend.devices import Array
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr
from gpuclassic._ops.class_sums import category_sums, class_sums, excess, offset
from gpuclassic._ops.examples.maker import Maker, example
from gpuclassic._ops.likelihoods import GROUP, gaussian_scores, looked_up_sums
from gpuclassic._ops.repeats import repeats


def _with_gaps(make: Maker, X: Array) -> Array:
    return make.xp.where(make.indices(6, *X.shape) == 0, np.nan, X)


def _labelled(make: Maker, rows: int) -> tuple[Array, Array]:
    return make.indices(3, rows), widen(make.indices(5, rows)) / 4


@example
def _class_sums(make: Maker) -> Any:
    X, rest = make.grid(530, 67), (*_labelled(make, 530), widen(make.grid(4, 67)))
    yield from (class_sums(X, *rest, term) for term in (offset, excess))
    yield class_sums(X, *rest, offset, True)
    yield class_sums(_with_gaps(make, X), *rest, offset, True, True)


@example
def _category_sums(make: Maker) -> Any:
    X, columns = _with_gaps(make, abs(make.grid(530, 37))), make.device.arange(2, 37)
    yield category_sums(X, *_labelled(make, 530), columns, 4 * make.device.arange(36), 4, 140)


@example
def _repeats(make: Maker) -> Any:
    parts = (np.ones(350, make.dtype), make.generator.integers(9, size=350), np.arange(71) * 5)
    yield repeats(Csr(scipy.sparse.csr_array(parts, shape=(70, 9)), make.device))
    yield repeats(make.sparse(9, 30))


@example
def _gaussian_scores(make: Maker) -> Any:
    for columns in (3, 32, 70):
        means, scales, logs = (widen(make.grid(5, columns)) for _ in range(3))
        X, tables = make.grid(9, columns), (means, scales, widen(make.grid(5)), logs)
        yield gaussian_scores(X, *tables, False)
        yield gaussian_scores(_with_gaps(make, X), *tables, True)


@example
def _looked_up_sums(make: Maker) -> Any:
    X, put = _with_gaps(make, abs(make.grid(75, 5))), make.device.put
    columns, starts = put(np.array([0, 1, 4], np.int64)), put(np.array([0, 1, 6, 9], np.int64))
    yield looked_up_sums(X, columns, starts, widen(make.reals(9, 2 * GROUP)))
