"""The rows that each member draws, and the estimates from those that it leaves out."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuclassic._algorithms.trees.predicting import Packed
from gpuclassic._algorithms.trees.sampling import Bootstrap, Draw, Subsample
from gpuclassic._backend.blocks import row_blocks
from gpuclassic._backend.devices import Array, to_host
from gpuclassic._estimator.base import Job
from gpuclassic._estimator.parameters import is_count

_MOST_DRAWS = 1 << 31


class Sample(NamedTuple):
    """All that it takes to draw a member's rows again."""

    draw: Draw
    seed: int

    @property
    def rows(self) -> np.ndarray:
        return self.draw.drawn(self.seed)


def plan_draw(rows: int, max_samples: float | None, weights: Array | None, replace: bool) -> Draw:
    """Weights act as repeated rows: they set the chances, and a share is one of their total."""
    weights = None if weights is None else to_host(weights)
    if max_samples is None or is_count(max_samples):
        draws = rows if max_samples is None else int(max_samples)
    else:
        total = rows if weights is None else float(weights.sum())
        share = float(max_samples)
        draws = max(int(min(share * total, _MOST_DRAWS + 1)), 1)
        if weights is not None and draws < min(max(10, rows ** (1 / 3)), np.floor(share * rows)):
            raise ValueError(
                f"max_samples={max_samples} is a share of the total weight, {total:g}, which would "
                f"leave each member {draws} of {rows} rows. Give an int, or scale the weights."
            )
    if draws > _MOST_DRAWS:
        raise ValueError(
            f"max_samples={max_samples} asks for too many rows: the most is {_MOST_DRAWS:,}."
        )
    if replace:
        return Bootstrap.of(rows, draws, weights)
    chances = None if weights is None else weights / weights.sum()
    available = rows if chances is None else int(np.count_nonzero(chances))
    if max_samples is not None and draws > available:
        raise ValueError(
            f"max_samples comes to {draws} rows, but only {available} can be drawn without "
            "replacement."
        )
    return Subsample(rows, min(draws, available), chances)


def check_out_of_bag(samples: Sequence[Sample], rows: int) -> None:
    if any(sample.draw.rows != rows for sample in samples):
        raise ValueError("oob_score needs every member to have been fitted on the same rows.")


def out_of_bag_sums(packed: Packed, samples: Sequence[Sample], job: Job) -> tuple[Array, Array]:
    """For each training row, the sum over the trees that did not draw it, and their number."""
    device, rows, done = job.device, job.X.shape[0], 0
    xp = device.xp
    sums, voters = device.zeros((rows, packed.width), xp.float64), device.zeros(rows, xp.int64)
    for _, group in itertools.groupby(samples, lambda sample: id(sample.draw)):
        draws, seeds = zip(*group, strict=True)
        for batch in row_blocks(device, len(seeds), 16 * rows):
            drawn = draws[0].counts(device, list(seeds[batch])) > 0
            trees = slice(done + batch.start, done + batch.stop)
            sums += packed.sums(job.X, job.has_gaps, trees, silent=drawn)
            voters += xp.sum(xp.astype(~drawn, xp.int64), axis=0)
        done += len(seeds)
    return sums, voters


def out_of_bag_estimates(
    sums: Array, voters: Array, truth: Array, score: Callable[[Any, Any], float], labelled: bool
) -> tuple[np.ndarray, float]:
    """The mean answers and their score. A row that every member drew is NaN, and is not scored."""
    sums, voters, truth = map(to_host, (sums, voters, truth))
    seen = voters > 0
    if not seen.all():
        message = (
            f"Some inputs do not have OOB scores: every member drew {np.count_nonzero(~seen)} of "
            "the rows. They are NaN, and left out of oob_score_. More members would help."
        )
        warnings.warn(message, UserWarning, stacklevel=4)
    means = sums / np.where(seen, voters, np.nan)[:, None]
    answers = means[seen].argmax(axis=1) if labelled else means[seen, 0]
    found = float(score(truth[seen], answers)) if seen.any() else np.nan
    return means if labelled else means[:, 0], found
