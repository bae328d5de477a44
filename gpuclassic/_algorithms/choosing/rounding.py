"""Sheppard's correction, for columns whose values lie on a grid.

Rounding gathers each cell's rows at one point, so that uniform noise, such as a pair of dice, has
tighter clusters than a uniform box. Spread over its cell again, a value has a variance of
``step² / 12``.
"""

import numpy as np

from gpuclassic._backend.devices import to_host
from gpuclassic._backend.sparse import Csr, Matrix

_SAME_STEP = 1.01  # decimal steps are not exactly equal in binary
_COLUMNS_AT_ONCE = 256


def _squared_steps(columns: np.ndarray) -> float:
    values = np.sort(columns, axis=0).astype(np.float64, copy=False)
    rises = np.diff(values, axis=0)
    rises[rises == 0] = np.inf
    steps = rises.min(axis=0, initial=np.inf)
    recurs = np.count_nonzero(rises <= _SAME_STEP * steps, axis=0) > 1
    return float((steps[recurs & (_SAME_STEP * steps < values.std(axis=0))] ** 2).sum())


def rounding_variance(X: Matrix) -> float:
    """The variance that rounding took from within the cells, summed over the columns.

    A column's step is its least difference between values, if that occurs twice and is below its
    standard deviation. Two or three levels are thus groups, and not a grid. Nor is a column that is
    mostly 0, which spares sparse data from being made dense.
    """
    rows: Matrix = X.host if isinstance(X, Csr) else to_host(X)
    filled = np.flatnonzero(2 * (rows != 0).sum(axis=0) > X.shape[0])
    total = 0.0
    for start in range(0, len(filled), _COLUMNS_AT_ONCE):
        columns = rows[:, filled[start : start + _COLUMNS_AT_ONCE]]
        total += _squared_steps(columns.toarray() if isinstance(X, Csr) else columns)
    return total / 12
