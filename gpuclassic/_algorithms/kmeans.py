"""Lloyd's algorithm: give each row to its nearest centre, move each centre to the mean of its rows,
and repeat.

Assignments are canonical and sums are exact, so every device takes the same steps.
"""

import math
from dataclasses import dataclass

from gpuclassic._algorithms.centre_distances import (
    assignment_blocks,
    frame_for,
    nearest_scores,
    rows_to,
)
from gpuclassic._algorithms.metrics import row_lengths
from gpuclassic._algorithms.moments import threads_can_sum
from gpuclassic._backend.blocks import map_blocks, sum_blocks
from gpuclassic._backend.devices import Array, device_of, namespace, to_host
from gpuclassic._backend.progress import Report
from gpuclassic._backend.sparse import Csr, Matrix, take_rows
from gpuclassic._ops import folds
from gpuclassic._ops.assignment import Bounds
from gpuclassic._ops.pairs import fold_pairs
from gpuclassic._ops.sums import FixedPoint, group_sums, ordered_sum


@dataclass(frozen=True)
class Clustering:
    centres: Array
    labels: Array
    inertia: float
    iterations: int
    filled: int  # the clusters that have any weight


@dataclass
class _Block:
    rows: Matrix
    weights: Array
    labels: Array
    bounds: Bounds


def inertia(X: Matrix, centres: Array, weights: Array | None, labels: Array | None = None) -> float:
    """The weighted sum of squared distances to the nearest centres, or to those of ``labels``."""
    scores = nearest_scores(X, centres, labels)
    return float(ordered_sum(scores if weights is None else scores * weights))


def _bound_groups(X: Matrix, k: int) -> int:
    """More lower bounds skip more rows, and are worth keeping while far smaller than a row."""
    device, (count, columns) = device_of(X), X.shape
    is_small = count * (columns + 8) * (k + 8) <= device.call_cost
    if is_small and 8 * count * (columns + k) <= device.tile_bytes():
        return 0  # bounds would not repay their calls
    return 1 if columns < 48 else min(k, columns // 6)


class Lloyd:
    """What every run on the same weighted rows has in common."""

    def __init__(self, X: Matrix, weights: Array | None, tolerance: float) -> None:
        self.X, self.device, self.tolerance = X, device_of(X), tolerance
        xp, count = self.device.xp, X.shape[0]
        self.given_weights = weights
        if weights is not None:  # a power of two changes no digit
            weights = weights * 2.0 ** -math.frexp(float(xp.max(weights)))[1]
        self.form = FixedPoint.holding(X, weights)
        self.weights = self.device.full(count, 1.0, xp.float64) if weights is None else weights
        self.frame = None if isinstance(X, Csr) else frame_for(X, X[:: -(-count // 256), :])
        self._least_shift: float | None = None if tolerance else 0.0

    def run(
        self,
        centres: Array,
        max_iter: int,
        report: Report,
        stage: str,
        least_shift: float | None = None,
    ) -> Clustering:
        """``least_shift`` is a sum of squared moves at which to stop, instead of the tolerance."""
        device, k = self.device, centres.shape[0]
        xp, each = device.xp, device.arange(k)
        cuts = assignment_blocks(self.X, k)
        blocks = {
            cut.start: _Block(
                self.X[cut, :],
                self.weights[cut],
                device.full(cut.stop - cut.start, -1, xp.int64),
                Bounds(_bound_groups(self.X, k)),
            )
            for cut in cuts
        }

        def reassign(centres: Array, moves: Array | None) -> Array:
            """Assign the rows, and return the change to the clusters' sums."""
            to = rows_to(centres, self.frame, moves)

            def relabel(cut: slice) -> Array:
                block = blocks[cut.start]
                before, block.labels = block.labels, to.labels(block.rows, block.bounds)
                return before

            def change(cut: slice) -> Array:
                block, before = blocks[cut.start], relabel(cut)
                return group_sums(block.rows, block.weights, block.labels, before, k, self.form)

            if threads_can_sum(self.X, k):
                return sum_blocks(device, change, cuts)
            before = xp.concat(map_blocks(device, relabel, cuts))
            return group_sums(self.X, self.weights, labels(), before, k, self.form)

        def labels() -> Array:
            return xp.concat([block.labels for block in blocks.values()])

        sums = reassign(centres, None)
        if least_shift is None:
            least_shift = self._shift_to_stop_at(sums)
        for iteration in range(1, max_iter + 1):
            means, masses = self._means(sums, centres)
            moves = fold_pairs(means, centres, each, each, folds.squares)
            summary = to_host(xp.concat([masses, moves]))  # in one wait for the device
            if not summary[:k].all():
                empty = device.put((summary[:k] == 0).nonzero()[0])
                means = self._means(sums + self._reseeding(centres, labels(), empty), centres)[0]
                moves = fold_pairs(means, centres, each, each, folds.squares)
                summary = to_host(xp.concat([masses, moves]))
            centres, shift = means, math.fsum(summary[k:].tolist())
            if shift > 0:
                sums += reassign(centres, moves)
            report(stage, iteration, max_iter)
            if shift <= least_shift:
                break
        final = labels()
        total = inertia(self.X, centres, self.given_weights, final)
        filled = int(xp.count_nonzero(self.form.totals(sums[:, :, -1:])[1]))
        return Clustering(centres, final, total, iteration, filled)

    def _means(self, sums: Array, previous: Array) -> tuple[Array, Array]:
        """The clusters' means and weights. An empty cluster keeps its previous centre."""
        xp = self.device.xp
        totals, masses = self.form.totals(sums)
        filled = (masses > 0)[:, None]
        means = xp.astype(totals / xp.where(filled, masses[:, None], 1.0), self.X.dtype, copy=False)
        return xp.where(filled, means, previous), masses

    def _shift_to_stop_at(self, sums: Array) -> float:
        """The tolerance times the mean variance of the columns."""
        if self._least_shift is None:
            xp, columns = self.device.xp, self.X.shape[1]
            total, mass = self.form.totals(xp.sum(sums, axis=1, keepdims=True))
            mean = xp.astype(total / mass, self.X.dtype)
            scatter = inertia(self.X, mean, self.weights)
            self._least_shift = self.tolerance * scatter / float(mass[0]) / columns
        return self._least_shift

    def _reseeding(self, centres: Array, labels: Array, empty: Array) -> Array:
        """The change to the sums when the rows farthest from their centres fill the empty clusters.

        A row that sits on its centre, but for rounding, would only make a second copy of it.
        """
        xp = namespace(labels)
        scores = nearest_scores(self.X, centres, labels)
        epsilon = float(xp.finfo(self.X.dtype).eps)
        rounding = xp.take(row_lengths(centres), labels) * (2 * epsilon) ** 2
        scores = xp.where((scores > rounding) & (self.weights > 0), scores, 0.0)
        rows = xp.argsort(-scores, stable=True)[: empty.shape[0]]
        left = xp.take(labels, rows)
        joined = xp.where(xp.take(scores, rows) > 0, empty, left)
        farthest, weights = take_rows(self.X, rows), xp.take(self.weights, rows)
        return group_sums(farthest, weights, joined, left, centres.shape[0], self.form)
