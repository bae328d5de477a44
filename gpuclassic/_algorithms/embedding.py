"""Coordinates whose distances are lower bounds on the rows' own, up to a known rounding error.

Real data with many columns lies close to a subspace of far fewer. A row's coordinates in that
subspace, and its distance from it, bound its distance to other rows well enough to rule most of
them out for a fraction of the arithmetic.
"""

import math
from typing import Any, NamedTuple

from gpuclassic._algorithms.metrics import Points
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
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
        relative, floor = self.frame.error(self.frame.centre.shape[0])
        if self.basis is None:
            return relative, floor
        return 3 * relative + 4 * self._projection_error(), 2 * floor

    def __call__(self, points: Points, rows: Array) -> Lifted:
        lifted = lift(*_source(points, rows), self.frame)
        if self.basis is None:
            return lifted
        xp = namespace(rows)
        inside = lifted.rows @ self.basis
        # Lengthened, so that rounding cannot make the distance from the subspace too small.
        lengths = lifted.lengths * (1 + 2 * self._projection_error() + self.frame.error(1)[0])
        lengths += lifted.lengths * self.frame.error(lifted.rows.shape[1])[0]
        outside = xp.sqrt(maximum(lengths - xp.vecdot(inside, inside), 0.0))
        return Lifted(xp.concat([inside, outside[:, None]], axis=1), lengths)

    def projected(self, references: Points, order: Array, recheck_cost: float) -> "Embedding":
        """The cheapest of this embedding and its projections, judged on a pilot sample.

        ``recheck_cost`` is the cost of a column of a canonical score, in columns of screening.
        """
        xp, count, columns = namespace(order), order.shape[0], self.width
        widths = [width for width in _WIDTHS if 2 * width <= columns]
        basis = _leading_directions(self(references, order[:_SAMPLE]), widths[-1] - 1)
        options = [
            self,
            *(self._replace(basis=device_of(order).put(basis[:, : w - 1])) for w in widths),
        ]
        # Judged on other rows than made the basis, or noise would look like structure.
        pilot = order[_SAMPLE : 2 * _SAMPLE + _PROBES]
        whole = self(references, pilot)
        bounds = _probe_bounds(whole.rows, whole.lengths, 0.0)
        third = xp.sort(bounds, axis=1, stable=False)[:, 2:3]
        inside = whole.rows @ basis
        costs = []
        for option in options:
            if option.basis is not None:
                kept = inside[:, : option.width - 1]
                outside = xp.sqrt(maximum(whole.lengths - xp.vecdot(kept, kept), 0.0))
                rows = xp.concat([kept, outside[:, None]], axis=1)
                bounds = _probe_bounds(rows, whole.lengths, option.error()[0])
            share = float(to_host(xp.count_nonzero(bounds <= third))) / bounds.size
            # Neighbours draw closer as the references grow, and a smaller share survives.
            share **= 1 + 0.1 * math.log(count / _SAMPLE / 8) if count > 8 * _SAMPLE else 1
            costs.append(option.width + share * recheck_cost * columns)
        return options[costs.index(min(costs))]


def _probe_bounds(rows: Array, lengths: Array, relative: float) -> Array:
    sums = lengths[:_PROBES][:, None] + lengths[_PROBES:]
    return (1 - relative) * sums - 2 * rows[:_PROBES, :] @ rows[_PROBES:, :].T


def _leading_directions(sample: Lifted, rank: int) -> Array:
    """Orthonormal columns close to the sample's principal directions, the strongest first."""
    xp = namespace(sample.rows)
    rows = sample.rows / xp.sqrt(maximum(sample.lengths, 1.0))[:, None]  # tames outliers
    basis = xp.linalg.qr(widen(rows.T @ (rows @ rows[:rank, :].T)))[0]
    inside = rows @ xp.astype(basis, rows.dtype)
    rotation = xp.linalg.eigh(widen(inside.T @ inside))[1]
    return xp.astype(basis @ xp.flip(rotation, axis=1), rows.dtype)
