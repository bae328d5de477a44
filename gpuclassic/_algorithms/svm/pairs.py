"""One against one: a problem for each pair of classes, and their solutions in libsvm's layout."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from gpuclassic._algorithms.svm.decomposition import (
    SHARING_PAIRS,
    WHOLE,
    Decomposition,
    Problems,
    Settings,
    Solution,
)
from gpuclassic._algorithms.svm.kernels import Dense, Kernel, RowByRow, Tabulated
from gpuclassic._algorithms.svm.newton import solve_plane
from gpuclassic._algorithms.svm.optimality import Box
from gpuclassic._backend import threads
from gpuclassic._backend.blocks import map_blocks
from gpuclassic._backend.devices import to_host
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.progress import Report
from gpuclassic._backend.sparse import Csr, dense, take_rows
from gpuclassic._ops.sparse_products import sparse_product

_WIDEST_PLANE = 2048  # beyond it, a Hessian costs more than SMO's steps


class Machine(NamedTuple):
    """On the host. Pairs come as (0, 1), (0, 2) ... (1, 2) ..., and favour their first class."""

    support: np.ndarray  # class by class
    counts: np.ndarray  # of the support vectors in each class
    betas: np.ndarray  # a support vector's, against each of the other classes in turn
    intercepts: np.ndarray
    normals: Any  # of the linear kernel, dense or sparse; or None
    steps: np.ndarray
    is_optimal: bool


class _Pairs:
    """The rows that weigh anything, by class, and the cost of each one's slack."""

    def __init__(self, labels: np.ndarray, classes: int, costs: np.ndarray) -> None:
        order = np.argsort(labels, kind="stable")
        order = order[costs[order] > 0]
        self.members = np.split(order, np.searchsorted(labels[order], np.arange(1, classes)))
        self.firsts, self.seconds = np.triu_indices(classes, 1)
        sizes = np.array([len(own) for own in self.members])
        self.costs, self.sizes = costs, sizes[self.firsts] + sizes[self.seconds]

    def problems(self, pairs: np.ndarray) -> Problems:
        rows = np.zeros((len(pairs), max(self.sizes[pairs].max(), 1)), np.int64)
        signs = np.zeros(rows.shape)
        for at, pair in enumerate(pairs.tolist()):
            first, second = self.members[self.firsts[pair]], self.members[self.seconds[pair]]
            rows[at, : self.sizes[pair]] = np.concatenate([first, second])
            signs[at, : len(first)], signs[at, len(first) : self.sizes[pair]] = 1, -1
        bounds = signs * self.costs[rows]
        return Problems(
            rows, signs, np.minimum(bounds, 0), np.maximum(bounds, 0), 0 * signs, signs.copy()
        )

    def batches(self, pairs: np.ndarray, kernel: Kernel) -> list[np.ndarray]:
        """Pairs of like size, enough of them to repay their array calls. The largest come first."""
        device, found = kernel.device, []
        pairs = pairs[np.argsort(-self.sizes[pairs], kind="stable")]
        while len(pairs):
            rows = max(int(self.sizes[pairs[0]]), 1)
            size = min(rows, WHOLE)
            by_work = 64 * device.call_cost // (rows * size * (kernel.terms + 32))
            by_memory = device.fixed_block_bytes // (size * max(size, kernel.terms))
            if rows <= WHOLE:  # solved in one step, with few calls to repay
                by_memory //= 4
            count = max(int(min(by_work, by_memory)), 1) if kernel.is_batched else 1
            found.append(pairs[:count])
            pairs = pairs[count:]
        return found


def _by_newton(kernel: Kernel, problem: Problems, settings: Settings) -> Solution:
    device, rows = kernel.device, problem.rows[0]
    signs, lows, highs = (device.put(own[0]) for own in problem[1:4])
    features = widen(dense(take_rows(kernel.X, device.put(rows))))
    features -= (mean := device.xp.mean(features, axis=0))
    plane = solve_plane(features, signs, Box(lows, highs), settings.tol, settings.most_steps)
    offset = mean - kernel.centre if isinstance(kernel, Dense) else mean
    betas, intercept = to_host(plane.betas), plane.intercept - float(offset @ plane.normal)
    used = np.flatnonzero(betas)
    return Solution(
        rows[used], betas[used], intercept, plane.steps, plane.is_optimal, to_host(plane.normal)
    )


def _normals(
    kernel: Kernel, solutions: list[Solution], support: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The linear kernel's planes, and what its centre adds to their intercepts."""
    starts = np.cumsum([0, *(len(own.rows) for own in solutions)])
    parts = (
        np.concatenate([getattr(own, name) for own in solutions]) for name in ("betas", "rows")
    )
    betas = scipy.sparse.csr_array((*parts, starts), (len(solutions), kernel.X.shape[0]))
    if not isinstance(kernel, Dense):
        summed = betas @ kernel.X.host
        rows = [
            summed[[at], :] if own.normal is None else scipy.sparse.csr_array(own.normal[None, :])
            for at, own in enumerate(solutions)
        ]
        return scipy.sparse.csr_array(scipy.sparse.vstack(rows)), np.zeros(len(solutions))
    device, centre = kernel.device, widen(kernel.centre)
    vectors = widen(take_rows(kernel.X, device.put(support))) - centre
    normals = to_host(sparse_product(Csr(betas[:, support], device), vectors))
    normals = np.stack(
        [n if own.normal is None else own.normal for n, own in zip(normals, solutions, strict=True)]
    )
    return normals, -normals @ to_host(centre)


def _machine(
    kernel: Kernel, labels: np.ndarray, pairs: _Pairs, solutions: list[Solution]
) -> Machine:
    classes, rows = len(pairs.members), np.concatenate([own.rows for own in solutions])
    owners = np.repeat(np.arange(len(solutions)), [len(own.rows) for own in solutions])
    support = np.unique(rows)
    support = support[np.argsort(labels[support], kind="stable")]
    places = np.zeros(len(labels), np.int64)
    places[support] = np.arange(len(support))
    firsts, seconds = pairs.firsts[owners], pairs.seconds[owners]
    betas = np.zeros((classes - 1, len(support)))
    others = np.where(labels[rows] == firsts, seconds - 1, firsts)
    betas[others, places[rows]] = np.concatenate([own.betas for own in solutions])
    normals, shifts = (
        _normals(kernel, solutions, support) if kernel.form.name == "linear" else (None, 0)
    )
    return Machine(
        support,
        np.bincount(labels[support], minlength=classes),
        betas,
        np.array([own.intercept for own in solutions]) + shifts,
        normals,
        np.array([own.steps for own in solutions]),
        all(own.is_optimal for own in solutions),
    )


def fit_pairs(
    kernel: Kernel,
    labels: np.ndarray,
    classes: int,
    costs: np.ndarray,
    settings: Settings,
    report: Report,
) -> Machine:
    """``costs`` are each row's C."""
    device, pairs, solved = kernel.device, _Pairs(labels, classes, costs), dict[int, Solution]()
    width, is_dense = kernel.X.shape[1], isinstance(kernel, Dense)
    # Newton's method makes sparse rows dense, so for them it is the last resort.
    has_room = is_dense or 8 * width * int(pairs.sizes.max()) <= settings.cache_bytes
    has_newton = kernel.form.name == "linear" and width <= _WIDEST_PLANE and has_room
    is_plane = (has_newton and is_dense) & (pairs.sizes > WHOLE + 2 * width)
    settings = settings._replace(is_impatient=has_newton)
    source, is_small = kernel, classes > 2 and pairs.sizes.mean() <= 2 * WHOLE
    room = settings.cache_bytes * min(len(pairs.sizes), SHARING_PAIRS)
    if isinstance(kernel, RowByRow) and is_small and 8 * len(labels) ** 2 <= room:
        source = Tabulated(kernel, device.put(np.argsort(labels, kind="stable")))

    def by_decomposition(batch: np.ndarray) -> list[Solution]:
        return Decomposition(
            source, Problems(*map(device.put, pairs.problems(batch))), settings
        ).solve()

    def by_newton(batch: np.ndarray) -> list[Solution]:
        return [_by_newton(kernel, pairs.problems(batch), settings)]

    def run(solver: Callable[[np.ndarray], list[Solution]], batches: list[np.ndarray]) -> None:
        def solve(batch: np.ndarray) -> None:
            solved.update(zip(batch.tolist(), solver(batch), strict=True))
            report("pairs", len(solved), len(pairs.sizes))

        if solver is by_decomposition and len(batches) < 2 * threads.count():
            list(map(solve, batches))  # threads share each one's blocks instead
        elif batches:
            map_blocks(device, solve, batches)

    report("pairs", 0, len(pairs.sizes))
    run(by_decomposition, pairs.batches(np.flatnonzero(~is_plane), source))
    for pair, solution in solved.items():
        is_plane[pair] = (
            has_newton and not solution.is_optimal and solution.steps != settings.most_steps
        )
    with threads.limited_to(min(threads.count(), classes)):  # each has a float64 copy of its rows
        run(by_newton, list(np.flatnonzero(is_plane)[:, None]))
    return _machine(kernel, labels, pairs, [solved[pair] for pair in range(len(pairs.sizes))])
