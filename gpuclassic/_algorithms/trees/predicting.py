"""Trees packed end to end, for taking many rows through all of them at once."""

from collections.abc import Callable, Sequence

import numpy as np

from gpuclassic._algorithms.trees.model import Tree
from gpuclassic._backend.blocks import fill_rows, map_blocks, row_blocks
from gpuclassic._backend.devices import CPU, Array, Device, device_of
from gpuclassic._backend.sparse import Matrix
from gpuclassic._ops.trees.leaves import Answers, add_leaves
from gpuclassic._ops.trees.routing import Tests, descend

_PACKED_TOGETHER = 1 << 17  # nodes


def _joined(trees: Sequence[Tree], field: str, offsets: np.ndarray | None = None) -> np.ndarray:
    parts = [getattr(tree, field) for tree in trees]
    whole = np.concatenate(parts)
    return whole if offsets is None else whole + np.repeat(offsets, [len(part) for part in parts])


class Packed:
    """The nodes of several trees, on the host and on each device that has used them."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.width, self.count = trees[0].width, len(trees)
        edges = np.cumsum([0, *(tree.node_count for tree in trees)])
        mixed = np.cumsum(
            [0, *(len(t.leaves) * (len(t.leaves) > len(t.splits) + 1) for t in trees)]
        )
        listed = _joined(trees, "listed", edges[:-1] << 32)
        links, thresholds = np.empty(edges[-1], np.int64), np.empty(edges[-1])
        answers = Answers(links, thresholds, np.zeros(mixed[-1], np.int32), np.zeros(mixed[-1]))
        starts = np.zeros(edges[-1] + 1 if len(listed) else 1, np.int64)

        def pack(batch: slice) -> None:
            own, roots = trees[batch], edges[batch]
            splits, leaves = _joined(own, "splits", roots), _joined(own, "leaves", roots)
            lefts = np.concatenate([np.arange(1, tree.node_count, 2) for tree in own])
            lists = _joined(own, "listed", roots << 32)
            lists = np.searchsorted(splits, lists >> 32) << 32 | lists & 0xFFFFFFFF
            features, gaps_right = _joined(own, "features"), _joined(own, "gaps_right")
            tests = Tests.of(lefts, features, _joined(own, "thresholds"), gaps_right, lists)
            links[splits], thresholds[splits] = tests.links, tests.thresholds
            if len(lists):
                starts[splits + 1] = np.diff(tests.starts)
            columns, shares = _joined(own, "columns"), _joined(own, "shares")
            links[leaves], thresholds[leaves] = -1 - 2 * columns, shares
            if mixed[batch.stop] > mixed[batch.start]:
                counts = np.bincount(leaves - roots[0])
                several, first = counts[leaves - roots[0]] > 1, mixed[batch.start]
                nodes = np.flatnonzero(counts > 1)
                begins = first + np.cumsum(counts[nodes]) - counts[nodes]
                links[roots[0] + nodes], thresholds[roots[0] + nodes] = (
                    -2 - 2 * begins,
                    counts[nodes],
                )
                kept = slice(first, first + np.count_nonzero(several))
                answers.columns[kept], answers.shares[kept] = columns[several], shares[several]

        firsts = np.searchsorted(edges[:-1], np.arange(0, edges[-1], _PACKED_TOGETHER))
        cuts = sorted({*firsts.tolist(), self.count})
        map_blocks(CPU, pack, list(map(slice, cuts, cuts[1:])))
        tests = Tests(links, thresholds, np.cumsum(starts, out=starts), listed & 0xFFFFFFFF)
        self._copies: dict[Device, tuple[Array, Tests, Answers]] = {
            CPU: (edges[:-1], tests, answers)
        }

    def _on(self, device: Device) -> tuple[Array, Tests, Answers]:
        if device not in self._copies:
            roots, tests, answers = self._copies[CPU]
            moved = Tests(*map(device.put, tests))
            answers = Answers(*moved[:2], *map(device.put, answers[2:]))
            self._copies[device] = device.put(roots), moved, answers
        return self._copies[device]

    def _blocks(self, X: Matrix) -> list[slice]:
        device, rows = device_of(X), X.shape[0]
        row_bytes = self.count * (4 if device.runs_kernels else 160) + 24 * self.width
        if device.is_threaded:  # every tree reads the block, so it should stay in the cache
            row_bytes = (row_bytes + 4 * X.size / rows) * device.budget() / device.panel_bytes()
        return row_blocks(device, rows, row_bytes, cost=200 * rows * self.count)

    def leaves(self, X: Matrix, has_gaps: bool, trees: slice = slice(None)) -> Array:
        """The leaf of each row in each tree, as (rows, trees)."""
        device = device_of(X)
        roots, tests, _ = self._on(device)
        roots = roots[trees]

        def of_block(block: slice) -> Array:
            return descend(roots, X[block, :], tests, has_gaps).T

        return fill_rows(device, of_block, self._blocks(X), roots.shape, device.xp.int32)

    def reduced(
        self,
        X: Matrix,
        has_gaps: bool,
        finish: Callable[[Array], Array],
        trees: slice = slice(None),
    ) -> Array:
        """``finish`` of the sums of some trees' answers, a block of rows at a time."""
        device = device_of(X)
        roots, tests, answers = self._on(device)
        roots, blocks = roots[trees], self._blocks(X)

        def of_block(block: slice) -> Array:
            leaves = descend(roots, X[block, :], tests, has_gaps)
            return finish(add_leaves(leaves, roots, answers, self.width))

        if len(blocks) == 1:
            return of_block(blocks[0])
        kind = finish(device.zeros((1, self.width), device.xp.float64))
        return fill_rows(device, of_block, blocks, kind.shape[1:], kind.dtype)

    def means(self, X: Matrix, has_gaps: bool) -> Array:
        return self.reduced(X, has_gaps, lambda sums: sums / self.count)

    def winners(self, X: Matrix, has_gaps: bool, trees: slice = slice(None)) -> Array:
        """The first column with the highest sum."""
        roots, tests, answers = self._on(device_of(X))
        if roots[trees].shape[0] == 1 and answers.shares.shape[0] == 0:  # the leaves name them
            return (~tests.links[self.leaves(X, has_gaps, trees)[:, 0] + roots[trees]]) >> 1
        return self.reduced(X, has_gaps, lambda sums: device_of(X).xp.argmax(sums, axis=1), trees)

    def sums(
        self, X: Matrix, has_gaps: bool, trees: slice = slice(None), silent: Array | None = None
    ) -> Array:
        """The sums of some trees' answers, but for the pairs of (tree, row) that are ``silent``."""
        device = device_of(X)
        roots, tests, answers = self._on(device)
        roots = roots[trees]

        def of_block(block: slice) -> Array:
            leaves = descend(roots, X[block, :], tests, has_gaps)
            if silent is not None:
                leaves = device.xp.where(silent[:, block], -1, leaves)
            return add_leaves(leaves, roots, answers, self.width)

        return fill_rows(device, of_block, self._blocks(X), (self.width,), device.xp.float64)
