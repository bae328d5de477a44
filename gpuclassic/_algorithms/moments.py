"""Means and variances of groups of rows."""

import math
from typing import NamedTuple

import numpy as np

from gpuclassic._backend.blocks import fixed_blocks, row_blocks, sum_blocks
from gpuclassic._backend.devices import Array, device_of, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, Matrix
from gpuclassic._ops.sums import FixedPoint, group_sums


class Totals(NamedTuple):
    """Exact sums, rounded to float64."""

    by_group: Array
    sizes: Array
    overall: Array


def threads_can_sum(X: Matrix, groups: int) -> bool:
    """Whether the groups' sums are small enough for each thread to hold a set of its own."""
    return 16 * groups * X.shape[1] <= device_of(X).panel_bytes()


def group_totals(X: Matrix, groups: Array, count: int, weights: Array | None = None) -> Totals:
    """Weights are at most 1."""
    terms = X.size if isinstance(X, Csr) else 0  # a row may list a column many times
    device, form = device_of(X), FixedPoint.holding(X, weights, terms)
    xp = device.xp
    weights = device.full(X.shape[0], 1.0, xp.float64) if weights is None else weights

    def of_block(block: slice) -> Array:
        nowhere = xp.full_like(groups[block], -1)
        return group_sums(X[block, :], weights[block], groups[block], nowhere, count, form)

    cost = 2 * X.size if threads_can_sum(X, count) else 0
    sums = sum_blocks(device, of_block, row_blocks(device, X.shape[0], 16, cost))
    overall = form.totals(xp.sum(sums, axis=1, keepdims=True))[0]
    return Totals(*form.totals(sums), overall[0, :])


def scatter(X: Matrix, groups: Array, centres: Array, sizes: Array) -> Array:
    """Each column's sum of squared differences from the centres of the rows' groups."""
    device, count = device_of(X), centres.shape[0]
    xp = device.xp
    if isinstance(X, Csr):
        gaps = to_host(widen(X.data) - centres[xp.take(groups, X.rows), X.columns])
        unit = 2.0 ** math.frexp(np.abs(gaps).max(initial=0))[1]  # keeps the squares in range
        at_stored = (
            group_totals(X.with_values((gaps / unit) ** 2), groups, count).by_group * unit**2
        )
        stored = group_totals(X.with_values(np.ones(X.size, np.float32)), groups, count).by_group
        return xp.sum(at_stored + (sizes[:, None] - stored) * centres * centres, axis=0)

    def squares(block: slice) -> Array:
        gaps = xp.take(centres, groups[block], axis=0)
        gaps -= X[block, :]
        gaps *= gaps
        return device.full(gaps.shape[0], 1.0, xp.float64) @ gaps

    size = max(device.fixed_block_bytes // (16 * X.shape[1]), 1)
    return sum_blocks(device, squares, fixed_blocks(X.shape[0], size))
