"""Examples of the ops of kernel density estimates.

Each device has its own ``exp2``, so the bits to compare say whether each result is within rounding
of the portable form's on the host.
"""

from typing import Any

import numpy as np

from gpuclassic._backend.devices import to_host
from gpuclassic._backend.kernels.language import PACK, widen
from gpuclassic._ops import folds, profiles
from gpuclassic._ops.examples.maker import Maker, example
from gpuclassic._ops.kernel_sums import in_packs, log_kernel_sums
from gpuclassic._ops.ladder_sums import ladder_sums
from gpuclassic._ops.profiles import Profile


@example
def _log_kernel_sums(make: Maker) -> Any:
    for columns, profile, own in (
        (3, Profile(folds.quick_squares, profiles.same, None, 0.001), None),
        (35, Profile(folds.quick_squares, profiles.root, None, 0.7), 795),
        (5, Profile(folds.largest, profiles.same, profiles.quarter_sine, 1.0), 27),
    ):
        rows, decays = make.reals(805, columns), profile.height is None
        rows = rows if decays else widen(rows)
        packs = in_packs(rows, 1 / (1 + abs(widen(make.reals(805)))), rows.dtype, decays)
        queries = make.reals(11, columns) if own is None else rows[own : own + 10, :]
        found = to_host(log_kernel_sums(queries, packs, profile, own))
        wanted = log_kernel_sums.portable(to_host(queries), to_host(packs), profile, own)
        tolerance = 64 * float(make.xp.finfo(rows.dtype).eps)
        yield make.device.put(np.isclose(found, wanted, rtol=tolerance, atol=tolerance))


@example
def _ladder_sums(make: Maker) -> Any:
    rows, factors = widen(make.reals(70, 3)), abs(widen(make.reals(2, 3 * PACK)))
    factors[:, 70:] = 0
    packs = in_packs(rows, factors[0, :70], rows.dtype, decays=False)
    ends = make.device.full(70, 70, make.xp.int64)
    found = to_host(ladder_sums(rows, packs, factors, 0.1, 6, ends))
    wanted = ladder_sums.portable(
        to_host(rows), to_host(packs), to_host(factors), 0.1, 6, to_host(ends)
    )
    yield make.device.put(np.isclose(found, wanted, rtol=1e-13, atol=0))
