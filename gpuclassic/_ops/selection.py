"""The k best candidates of each query: the lowest scores, and among equals the lowest indices."""

from typing import NamedTuple

from gpuclassic._backend.devices import Device, device_of, namespace
from gpuclassic._backend.kernels.language import Array, formula, lane_items
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.pairs import Pairs

NOBODY = 1 << 62


class Best(NamedTuple):
    """Each row is a heap with its worst candidate in column 0, until ``best_first`` sorts it."""

    scores: Array
    indices: Array

    @classmethod
    def empty(cls, device: Device, queries: int, k: int) -> "Best":
        xp = device.xp
        scores = device.full((queries, k), xp.inf, xp.float64)
        return cls(scores, device.full((queries, k), NOBODY, xp.int64))


def sorted_by_score(scores: Array, indices: Array) -> Best:
    """Each row in order, whether or not it was a heap."""
    xp, best = namespace(scores), Best(scores, indices)
    for key in (1, 0):
        order = xp.argsort(best[key], axis=1, stable=True)
        best = Best(*(xp.take_along_axis(part, order, axis=1) for part in best))
    return best


@op
def keep_best(scores: Array, pairs: Pairs, best: Best) -> Best:
    """Merge scored pairs into ``best``, which may be overwritten."""
    if scores.shape[0] == 0:
        return best
    device = device_of(scores)
    xp, k = device.xp, best.scores.shape[1]
    starts, stops = pairs.starts[:-1][:, None], pairs.starts[1:][:, None]
    longest = int(xp.max(stops - starts))
    step = max(device.budget() // (64 * starts.shape[0]), k)

    def appended(old: Array, new: Array, at: Array, gap: float) -> Array:
        taken = xp.take(new, xp.reshape(xp.where(at < stops, at, 0), (-1,)))
        return xp.concat([old, xp.where(at < stops, xp.reshape(taken, at.shape), gap)], axis=1)

    for first in range(0, longest, step):
        at = starts + device.arange(first, min(first + step, longest))
        merged = Best(
            appended(best.scores, scores, at, xp.inf),
            appended(best.indices, pairs.references, at, NOBODY),
        )
        # Descending order is a heap.
        best = Best(
            *(device.put(xp.flip(part[:, :k], axis=1)) for part in sorted_by_score(*merged))
        )
    return best


@op
def best_first(scores: Array, indices: Array) -> Best:
    """Sort each row of a ``Best``, which may be overwritten."""
    return sorted_by_score(scores, indices)


@formula
def is_before(score: float, index: int, other_score: float, other_index: int) -> bool:
    return (score < other_score) | ((score == other_score) & (index < other_index))


@formula
def replace_worst(
    scores: Array, indices: Array, row: int, size: int, score: float, index: int
) -> int:
    """Put a candidate at the top of a row's heap, and let it sink to its place."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        twin = min(child + 1, size - 1)
        child += int(
            is_before(
                scores[row, child], indices[row, child], scores[row, twin], indices[row, twin]
            )
        )
        if not is_before(score, index, scores[row, child], indices[row, child]):
            break
        scores[row, at] = scores[row, child]
        indices[row, at] = indices[row, child]
        at = child
    scores[row, at] = score
    indices[row, at] = index
    return at


@kernel(lanes=64)
def _keep_best(
    offered: Array, starts: Array, references: Array, scores: Array, indices: Array
) -> None:
    for i in lane_items():
        for p in range(starts[i], starts[i + 1]):
            if is_before(offered[p], references[p], scores[i, 0], indices[i, 0]):
                replace_worst(scores, indices, i, scores.shape[1], offered[p], references[p])


@kernel(lanes=64)
def _best_first(scores: Array, indices: Array) -> None:
    for i in lane_items():
        for last in range(scores.shape[1] - 1, 0, -1):
            score, index = scores[i, last], indices[i, last]
            scores[i, last] = scores[i, 0]
            indices[i, last] = indices[i, 0]
            replace_worst(scores, indices, i, last, score, index)


@keep_best.fast
def _keep_best_fast(scores: Array, pairs: Pairs, best: Best) -> Best:
    if scores.shape[0]:
        arguments = (scores, pairs.starts, pairs.references, *best)
        _keep_best.launch(best.scores.shape[0], *arguments, cost=32 * scores.shape[0])
    return best


@best_first.fast
def _best_first_fast(scores: Array, indices: Array) -> Best:
    _best_first.launch(scores.shape[0], scores, indices, cost=64 * scores.size)
    return Best(scores, indices)
