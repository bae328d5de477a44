import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from gpuclassic._ops.sums import FixedPoint, group_sums, ordered_sum

ROWS = 12
sizes = st.just(0.0) | st.floats(1e-90, 1e90)
tables = arrays(np.float64, (ROWS, 2), elements=sizes | sizes.map(lambda size: -size))
groupings = arrays(np.int64, ROWS, elements=st.integers(0, 2))
NOWHERE, ONES = np.full(ROWS, -1), np.ones(ROWS)


@given(X=tables, groups=groupings)
def test_an_outlier_erases_nothing_from_another_group(X, groups):
    X, form = abs(X), FixedPoint.holding(X, None)
    totals, counts = form.totals(group_sums(X, ONES, groups, NOWHERE, 3, form))
    exact = [[math.fsum(column) for column in X[groups == group].T] for group in range(3)]
    assert_allclose(totals, exact, rtol=1e-15)
    assert_array_equal(counts, np.bincount(groups, minlength=3))


@given(
    X=tables,
    before=groupings,
    after=groupings,
    weights=arrays(np.float64, ROWS, elements=st.floats(0, 1)),
)
def test_moving_rows_leaves_no_trace(X, before, after, weights):
    form = FixedPoint.holding(X, weights)
    moved = group_sums(X, weights, before, NOWHERE, 3, form) + group_sums(
        X, weights, after, before, 3, form
    )
    assert_array_equal(moved, group_sums.portable(X, weights, after, NOWHERE, 3, form))


def test_the_ordered_sum_adds_the_upper_half_to_the_lower(device):
    values = device.put(np.array([1e16, 1.0, -1e16, 1.0, 1.0]))
    assert float(ordered_sum(values)) == ((1e16 + 1) + -1e16) + (1 + 1)
