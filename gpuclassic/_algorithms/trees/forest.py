"""Grow any number of trees within the memory budget."""

import itertools
from typing import NamedTuple

from gpuclassic._algorithms.trees.growing import Limits, grow
from gpuclassic._algorithms.trees.level import SortedRoots
from gpuclassic._algorithms.trees.model import Tree
from gpuclassic._algorithms.trees.ranking import Ranked
from gpuclassic._algorithms.trees.sampling import DrawnRows, EveryRow
from gpuclassic._algorithms.trees.scoring import Scorer
from gpuclassic._backend import threads
from gpuclassic._backend.blocks import map_blocks, row_blocks
from gpuclassic._backend.devices import Array
from gpuclassic._backend.progress import Report, silent


class Task(NamedTuple):
    """What the trees of an ensemble have in common."""

    data: Ranked
    targets: Array  # int32 labels, or float64
    classes: int  # 0 for regression
    is_entropy: bool
    limits: Limits
    sorted_roots: SortedRoots | None = None  # if trees come one at a time, with the same rows

    def scorer(self, whole_total: int | None) -> Scorer:
        return Scorer(self.targets, self.classes, self.is_entropy, whole_total)


def grow_forest(
    task: Task, sampler: EveryRow | DrawnRows, seeds: list[int], report: Report = silent
) -> list[Tree]:
    """One tree for each seed. It does not depend on which others are grown with it."""
    scorer, rows, finished = task.scorer(sampler.whole_total), task.data.X.shape[0], []

    def grow_batch(batch: slice) -> list[Tree]:
        trees = grow(task.data, scorer, task.limits, sampler.roots(seeds[batch]), task.sorted_roots)
        finished.append(len(trees))
        report("trees", sum(finished), len(seeds))
        return trees

    report("trees", 0, len(seeds))
    cost = 40 * len(seeds) * rows * task.limits.features
    has_few = len(seeds) < threads.count()  # then threads share each level instead
    batches = row_blocks(
        scorer.device, len(seeds), rows * (96 + 2 * task.classes), cost * (not has_few)
    )
    found = map(grow_batch, batches) if has_few else map_blocks(scorer.device, grow_batch, batches)
    return list(itertools.chain.from_iterable(found))
