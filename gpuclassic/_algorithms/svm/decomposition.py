"""Solve several pairs of classes together, a working set at a time.

A working set holds every free support vector and the worst violators among the rest. Its kernel
matrix is solved by SMO in one launch, and the rows that changed then update every residual. Values
are float32 for as long as their rounding errors stay well below the tolerance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuclassic._algorithms.svm.kernels import Kernel
from gpuclassic._algorithms.svm.newton import solve_plane
from gpuclassic._algorithms.svm.optimality import Box
from gpuclassic._backend.blocks import fixed_blocks, map_blocks
from gpuclassic._backend.devices import Array, namespace, to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._ops.smo import MOST_ROWS, Stopping, Subproblems, smo

#: Up to this many rows, a problem is its own working set.
WHOLE = 512
_FEWEST_NEW = 128
_STEPS_PER_ROW = 60  # beyond which SMO counts as stalled
_MOST_RESCUED_ROWS, _MOST_RESCUES = 3000, 200
_HOPELESS = 100.0  # a rounding error, beside a margin of 1
SHARING_PAIRS = 8  # the most that each have the whole cache size


class Settings(NamedTuple):
    tol: float
    most_steps: int | None  # for each pair
    cache_bytes: float
    #: Whether to give up at the first stall, because the caller has a better method for that.
    is_impatient: bool = False


class Solution(NamedTuple):
    """Of one pair, on the host."""

    rows: np.ndarray  # the support vectors
    betas: np.ndarray
    intercept: float
    steps: int
    is_optimal: bool
    normal: np.ndarray | None = None  # if the solver has it more exactly than the betas give it


class Problems(NamedTuple):
    """Each array has a row for each problem."""

    rows: Array
    signs: Array
    lows: Array
    highs: Array
    betas: Array
    residuals: Array

    @property
    def box(self) -> Box:
        return Box(self.lows, self.highs)


def _listed_first(chosen: Array) -> Array:
    xp = namespace(chosen)
    return xp.argsort(xp.astype(~chosen, xp.int8), axis=1, stable=True)


def _among_first(flags: Array, count: Any) -> Array:
    xp = namespace(flags)
    return flags & (xp.cumulative_sum(xp.astype(flags, xp.int64), axis=1) <= count)


def _working_order(problems: Problems, size: int, free: int) -> Array:
    """An order of each problem's rows that starts with its working set, which has up to ``free``
    free support vectors. Half of each kind come from each end of the residuals."""
    xp, (_, _, lows, highs, betas, residuals) = namespace(problems.rows), problems
    order = xp.argsort(residuals, axis=1, stable=False)
    falls, rises = (xp.take_along_axis(may, order, axis=1) for may in (betas > lows, betas < highs))
    is_free = falls & rises
    kept = _among_first(is_free, free - free // 2)
    kept |= xp.flip(_among_first(xp.flip(is_free, axis=1), free // 2), axis=1)
    new = (size - xp.sum(xp.astype(kept, xp.int64), axis=1, keepdims=True)) // 2
    kept |= _among_first(falls & ~rises, new)
    kept |= xp.flip(_among_first(xp.flip(rises & ~falls, axis=1), new), axis=1)
    return xp.take_along_axis(order, _listed_first(kept), axis=1)


def _matrices(kernel: Kernel, rows: Array, dtype: Any) -> Array:
    if len(tiles := kernel.tiles(rows.size, rows.shape[1])) == 1:
        return kernel.among(rows, dtype)(rows)
    matrices, values = (
        kernel.device.empty((*rows.shape, rows.shape[1]), dtype),
        kernel.towards(rows, dtype),
    )

    def fill(tile: slice) -> None:
        matrices[:, tile, :] = values(rows[:, tile])

    map_blocks(kernel.device, fill, tiles)
    return matrices


def _products(kernel: Kernel, rows: Array, weights: Array, others: Array, dtype: Any) -> Array:
    """``Σ weights · K(rows, other)`` for each of ``others``."""
    device, xp = kernel.device, kernel.device.xp
    order = _listed_first(weights != 0)
    count = int(xp.max(xp.sum(xp.astype(weights != 0, xp.int64), axis=1)))
    total = device.zeros(others.shape, xp.float64)
    for part in fixed_blocks(count, max(device.fixed_block_bytes >> 11, 1)):
        own, factors = (xp.take_along_axis(a, order[:, part], axis=1) for a in (rows, weights))
        values, factors = kernel.among(own, dtype), xp.astype(factors[:, None, :], dtype)

        def add(tile: slice, values: Any = values, factors: Array = factors) -> None:
            total[:, tile] += widen(factors @ values(others[:, tile]))[:, 0, :]

        if others.shape[1]:
            map_blocks(device, add, kernel.tiles(own.size, others.shape[1]))
    return total


def _rescued(
    matrix: Array, betas: Array, residuals: Array, box: Box, tol: float
) -> tuple[Array, Array]:
    """One stalled working set, solved by Newton's method on a factor of its matrix.

    Leaving out the negative eigenvalues of an indefinite kernel only shortens the step.
    """
    xp = namespace(matrix)
    centred = matrix - xp.mean(matrix, axis=0)
    values, vectors = xp.linalg.eigh(centred - xp.mean(centred, axis=1, keepdims=True))
    first = min(int(xp.sum(xp.astype(values <= 1e-15 * values[-1], xp.int64))), values.shape[0] - 1)
    features = vectors[:, first:] * xp.sqrt(xp.maximum(values[first:], 0.0))
    room = Box(box.lows - betas, box.highs - betas)
    plane = solve_plane(features, residuals, room, tol, None)
    change = plane.betas
    new = xp.where(change == room.highs, box.highs, betas + change)
    new = xp.where(change == room.lows, box.lows, new)
    is_feasible = xp.abs(xp.sum(change)) <= 1e-9 * xp.sum(xp.abs(new))
    if not (is_feasible and change @ residuals > change @ matrix @ change / 2):
        return betas, residuals
    return new, residuals - (new - betas) @ matrix


class Decomposition:
    """The problems that are still unsolved, with host vectors of what is known of each."""

    def __init__(self, kernel: Kernel, problems: Problems, settings: Settings) -> None:
        self.kernel, self.problems, self.settings = kernel, problems, settings
        xp, count = kernel.device.xp, problems.rows.shape[0]
        self.dtype = xp.float32 if kernel.has_float32 else xp.float64
        self.numbers, self.steps = np.arange(count), np.zeros(count, np.int64)
        self.travel = np.zeros(count)  # of all the changes that the residuals have followed
        self.is_stalled = np.zeros(count, bool)
        self.rescues, self.solutions = 0, dict[int, Solution]()

    def _survey(self) -> np.ndarray:
        """Four rows: the ends of each problem's gap, its free support vectors and its violators."""
        xp, (_, _, lows, highs, betas, residuals) = self.kernel.device.xp, self.problems
        tops, bottoms = self.problems.box.ends(betas, residuals)
        rises, falls = betas < highs, betas > lows
        middles = self.problems.box.intercepts(betas, residuals)[:, None]
        violates = (rises & ~falls & (residuals > middles)) | (
            falls & ~rises & (residuals < middles)
        )
        counts = (xp.sum(widen(flags), axis=1) for flags in (rises & falls, violates))
        found = to_host(xp.stack([tops, bottoms, *counts]))
        if not np.isfinite(found).all():
            raise ValueError("The kernel's values overflow. Scale the data, or lower gamma.")
        return found

    def _widen(self) -> None:
        rows, signs, _, _, betas, _ = self.problems
        self.dtype = self.kernel.device.xp.float64
        residuals = signs - _products(self.kernel, rows, betas, rows, self.dtype)
        self.problems = self.problems._replace(residuals=residuals)
        self.travel = to_host(self.kernel.travel(rows, betas, self.dtype))

    def _retire(self, is_over: np.ndarray, is_optimal: np.ndarray) -> None:
        device, problems = self.kernel.device, self.problems
        intercepts = to_host(problems.box.intercepts(problems.betas, problems.residuals))
        rows, betas = to_host(problems.rows), to_host(problems.betas)
        for at in np.flatnonzero(is_over).tolist():
            used, facts = (
                np.flatnonzero(betas[at]),
                (intercepts[at], self.steps[at], is_optimal[at]),
            )
            self.solutions[self.numbers[at]] = Solution(rows[at, used], betas[at, used], *facts)
        left = np.flatnonzero(~is_over)
        self.problems = Problems(*(device.xp.take(a, device.put(left), axis=0) for a in problems))
        self.numbers, self.steps, self.travel = (
            self.numbers[left],
            self.steps[left],
            self.travel[left],
        )
        self.is_stalled = self.is_stalled[left]

    def _arrange(self, free: int, violators: int) -> int:
        """Bring each problem's working set to the front, and return their size."""
        xp, (count, rows) = self.kernel.device.xp, self.problems.rows.shape
        share = self.settings.cache_bytes * min(SHARING_PAIRS / count, 1)
        most = int(min(math.sqrt(share * 8 / xp.finfo(self.dtype).bits), MOST_ROWS))
        if self.is_stalled.any():
            most = min(most, _MOST_RESCUED_ROWS)
        most = max(most, 2 * _FEWEST_NEW)
        repaying = math.sqrt(self.kernel.device.call_cost / (self.kernel.terms + 32)) / 4
        fewest = int(min(max(repaying, _FEWEST_NEW), 8 * _FEWEST_NEW))
        new = min(fewest + min(free // 4 + rows // 32, 2 * violators), most // 2)
        size = min(free + new, most)
        if rows <= min(max(WHOLE, size), most):
            return rows
        order = _working_order(self.problems, size, size - new)
        self.problems = Problems(*(xp.take_along_axis(a, order, axis=1) for a in self.problems))
        return size

    def _advance(self, tops: np.ndarray, bottoms: np.ndarray, size: int) -> None:
        device, (tol, most_steps, *_) = self.kernel.device, self.settings
        xp, whole = device.xp, self.problems
        own, gaps = Problems(*(device.put(a[:, :size]) for a in whole)), tops - bottoms
        tolerances = np.maximum(0.1 * gaps * (size < whole.rows.shape[1]), tol / 2)
        patience = _STEPS_PER_ROW * max(size, 100)
        limits = np.minimum(patience, (most_steps or 1 << 62) - self.steps)
        stopping = Stopping(*map(device.put, ((tops + bottoms) / 2, gaps, tolerances, limits)))
        matrices = _matrices(self.kernel, own.rows, self.dtype)
        diagonal = widen(xp.linalg.diagonal(matrices))
        given = Subproblems(matrices, diagonal, own.residuals, own.lows, own.highs)
        betas, residuals, steps = smo(own.betas, given, stopping)
        travel = self.kernel.travel(own.rows, betas - own.betas, self.dtype)
        steps, travel = to_host(xp.stack([widen(steps), travel]))
        self.steps += steps.astype(np.int64)
        self.travel += travel
        self.is_stalled = steps == patience
        may_rescue = self.dtype == xp.float64 and not self.settings.is_impatient
        if may_rescue and size <= _MOST_RESCUED_ROWS and self.is_stalled.any():
            self.rescues += 1
            for at in np.flatnonzero(self.is_stalled).tolist():
                box = Box(own.lows[at, :], own.highs[at, :])
                state = matrices[at, ...], betas[at, :], residuals[at, :]
                betas[at, :], residuals[at, :] = _rescued(*state, box, float(tolerances[at]))
            self.travel += to_host(self.kernel.travel(own.rows, betas - own.betas, self.dtype))
        del matrices, given
        if size < whole.rows.shape[1]:
            others = whole.rows[:, size:]
            whole.residuals[:, size:] -= _products(
                self.kernel, own.rows, betas - own.betas, others, self.dtype
            )
        whole.betas[:, :size], whole.residuals[:, :size] = betas, residuals

    def solve(self) -> list[Solution]:
        xp, (tol, most_steps, *_) = self.kernel.device.xp, self.settings
        count, rows = self.problems.rows.shape
        for rounds_left in reversed(range(1000 + rows // 16)):
            noise = self.kernel.rounding(self.dtype) * np.sqrt(self.travel)
            if self.dtype == xp.float32 and (noise.max() > tol / 2 or self.is_stalled.any()):
                self._widen()
                noise = self.kernel.rounding(self.dtype) * np.sqrt(self.travel)
            tops, bottoms, free, violators = self._survey()
            is_optimal = tops - bottoms + noise <= tol
            is_over = is_optimal | (self.steps >= (most_steps or 1 << 62))
            is_over |= (noise > tol / 2) & (tops - bottoms <= np.maximum(noise / 16, tol / 2))
            is_over |= (noise > _HOPELESS) | (self.is_stalled & self.settings.is_impatient)
            is_over |= rounds_left == 0 or self.rescues >= _MOST_RESCUES
            if is_over.any():
                self._retire(is_over, tops - bottoms + noise / 2 <= tol)
            if is_over.all():
                break
            size = self._arrange(int(free[~is_over].max()), int(violators[~is_over].max()))
            self._advance(tops[~is_over], bottoms[~is_over], size)
        return [self.solutions[number] for number in range(count)]
