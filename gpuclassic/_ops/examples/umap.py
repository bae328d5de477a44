"""An example of UMAP's forces. As with densities, the bits say whether results are near enough."""

from typing import Any

import numpy as np

from gpuclassic._backend.devices import to_host
from gpuclassic._backend.kernels.language import PACK
from gpuclassic._ops.examples.maker import Maker, example
from gpuclassic._ops.forces import ALWAYS, Bundles, Forces, moved_by_forces


@example
def _moved_by_forces(make: Maker) -> Any:
    random, put, count = make.generator, make.device.put, 70
    points = (3 * random.normal(size=(3, count))).astype(np.float32)
    points[:, 1] = points[:, 0]
    bundles = Bundles(
        np.array([0, 7, 7, 12], np.int64),
        random.integers(ALWAYS // 2, ALWAYS + 1, 12),
        random.integers(count, size=(12, PACK), dtype=np.int32),
        random.random((12, PACK), np.float32),
    )
    positions = points.take(np.arange(count + PACK) % count, axis=1)
    epoch = (Forces(1.6, 0.9, 1.0, 3), 5, 0.02, 2**63 + 11)
    for fixed in (None, 2 * points):
        wanted = moved_by_forces.portable(positions, fixed, count, bundles, *epoch)
        anchors, placed = None if fixed is None else put(fixed), Bundles(*map(put, bundles))
        found = to_host(moved_by_forces(put(positions), anchors, count, placed, *epoch))
        yield put(np.isclose(found[:, :count], wanted[:, :count], rtol=0, atol=1e-4))
