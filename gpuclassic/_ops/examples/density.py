"""Examples of the op of kernel density estimates."""

from typing import Any

import numpy as np

from gpuclassic._backend.devices import to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops import folds, profiles
from gpuclassic._ops.examples.maker import Maker, example
from gpuclassic._ops.kernel_sums import in_packs, log_kernel_sums
from gpuclassic._ops.profiles import Profile


@example
def _log_kernel_sums(make: Maker) -> Any:
    """Each device has its own ``exp2``, so the bits to compare say whether each sum is within
    rounding of the portable form's on the host."""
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
