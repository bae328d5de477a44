"""An example of the op of support vector machines."""

from typing import Any

import numpy as np

from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.examples.maker import Maker, example
from gpuclassic._ops.smo import Stopping, Subproblems, smo


@example
def _smo(make: Maker) -> Any:
    """One problem ends at its tolerance, and one at its limit of steps. Some rows are padding."""
    xp, rows = make.xp, make.grid(2, 45, 2)
    matrices, signs = rows @ rows.mT, xp.sign(make.grid(2, 45, dtype=np.float64))
    bounds = xp.minimum(signs / 4, 0.0), xp.maximum(signs / 4, 0.0)
    problems = Subproblems(matrices, widen(xp.linalg.diagonal(matrices)), signs, *bounds)
    limits = ([0.0, 0.0], [2.0, 2.0], [1.9, 1e-3], [40, 9])
    return smo(0 * signs, problems, Stopping(*(make.device.put(np.array(own)) for own in limits)))
