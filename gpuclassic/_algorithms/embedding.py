"""Coordinates whose distances are lower bounds on the rows' own, up to a known rounding error.

Real data with many columns lies close to a subspace of far fewer. A row's coordinates in that
subspace, and its distance from it, bound its distance to other rows well enough to rule most of
them out for a fraction of the arithmetic.
"""

import math
from typing import Any, NamedTuple

from gpuclassic._algorithms.metrics import Points
from gpuclassic._backend.devices import Array, device_of, namespace
from gpuclassic._backend.kernels.language import maximum, widen
from gpuclassic._ops.lifting import Frame, Lifted, lift

_SAMPLE = 2048
_PROBES = 96
_WIDTHS = (16, 32, 48, 64, 96, 128, 160, 192)


def _source(points: Points, rows: Array) -> tuple[Array, Array]:
    """A matrix, and the numbers in it of the given rows. The cosine metric needs unit rows."""
    if points.inverse_lengths is None:
        return points.rows, rows
    device = device_of(rows)
    factors = device.xp.take(points.inverse_lengths, rows)[:, None]
    unit = widen(device.xp.take(points.rows, rows, axis=0)) * factors
    return unit, device.arange(rows.shape[0])


class Embedding(NamedTuple):
    """``score * frame.scale² >= |z - z'|² - relative * (|z|² + |z'|²) - floor``, even where the
    right side is worked out from a product in ``frame.dtype``."""

    frame: Frame
    basis: Array | None = None

    @classmethod
    def around(cls, references: Points, order: Array, dtype: Any) -> "Embedding":
        matrix, rows = _source(references, order[: min(512, order.shape[0])])
        return cls(Frame.around(namespace(rows).take(matrix, rows, axis=0), dtype))

    @property
    def width(self) -> int:
        return self.frame.centre.shape[0] if self.basis is None else self.basis.shape[1] + 1

    def _projection_error(self) -> float:
        """How far projected coordinates can be off, relative to the length of the row."""
        epsilon = float(namespace(self.frame.centre).finfo(self.frame.dtype).eps)
        return math.sqrt(self.width) * (self.frame.centre.shape[0] + 4) * epsilon / 2

    def error(self) -> tuple[float, float]:
        """``(relative, floor)``"""
        if self.basis is None:
            return self.frame.relative, self.frame.floor
        return 3 * self.frame.relative + 4 * self._projection_error(), 2 * self.frame.floor

    def _seen(self, whole: Lifted) -> Lifted:
        if self.basis is None:
            return whole
        xp, inside = namespace(whole.rows), whole.rows @ self.basis
        # Lengthened, so that rounding cannot make the distance from the subspace too small.
        lengths = whole.lengths * (1 + 2 * self._projection_error() + self.frame.relative)
        outside = xp.sqrt(maximum(lengths - xp.sum(inside * inside, axis=1), 0.0))
        return Lifted(xp.concat([inside, outside[:, None]], axis=1), lengths)

    def __call__(self, points: Points, rows: Array) -> Lifted:
        return self._seen(lift(*_source(points, rows), self.frame))

    def projected(self, references: Points, order: Array, recheck_cost: float) -> "Embedding":
        """The cheapest of this embedding and its projections, judged on a pilot sample.

        ``recheck_cost`` is the cost of a column of a canonical score, in columns of screening.
        """
        device, columns = device_of(order), self.width
        xp, widths = device.xp, [width for width in _WIDTHS if 2 * width <= columns]
        basis = _leading_directions(self(references, order[:_SAMPLE]), widths[-1] - 1)
        # Judged on other rows than made the basis, or noise would look like structure.
        pilot = self(references, order[_SAMPLE : 2 * _SAMPLE + _PROBES])
        third_nearest = xp.sort(_probe_bounds(pilot, 0.0), axis=1, stable=False)[:, 2:3]
        # Neighbours draw closer as the references grow in number, and a smaller share survives.
        thinning = 1 + 0.1 * max(math.log(order.shape[0] / (8 * _SAMPLE)), 0)

        def cost(option: Embedding) -> float:
            survives = _probe_bounds(option._seen(pilot), option.error()[0]) <= third_nearest
            share = int(xp.count_nonzero(survives)) / survives.size
            return option.width + share**thinning * recheck_cost * columns

        options = [self._replace(basis=device.put(basis[:, : width - 1])) for width in widths]
        return min([self, *options], key=cost)


def _probe_bounds(pilot: Lifted, relative: float) -> Array:
    """Lower bounds on the squared distances from the pilot's first rows to its others."""
    sums = pilot.lengths[:_PROBES][:, None] + pilot.lengths[_PROBES:]
    return (1 - relative) * sums - 2 * pilot.rows[:_PROBES, :] @ pilot.rows[_PROBES:, :].T


def _leading_directions(sample: Lifted, rank: int) -> Array:
    """Orthonormal columns close to the sample's principal directions, the strongest first."""
    xp = namespace(sample.rows)
    rows = sample.rows / xp.sqrt(maximum(sample.lengths, 1.0))[:, None]  # tames outliers
    basis = xp.linalg.qr(widen(rows.T @ (rows @ rows[:rank, :].T)))[0]
    inside = rows @ xp.astype(basis, rows.dtype)
    rotation = xp.linalg.eigh(widen(inside.T @ inside))[1]
    return xp.astype(basis @ xp.flip(rotation, axis=1), rows.dtype)
