"""Measure each number of clusters, and let each criterion pick one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuclassic._algorithms.choosing.gap import Structureless
from gpuclassic._algorithms.choosing.ladder import Ladder
from gpuclassic._algorithms.choosing.rounding import rounding_variance
from gpuclassic._algorithms.choosing.sample import Sample, draw_sample
from gpuclassic._algorithms.choosing.silhouette import silhouettes
from gpuclassic._algorithms.choosing.strength import split_strengths
from gpuclassic._algorithms.kmeans import Clustering, inertia
from gpuclassic._backend.devices import Array, device_of
from gpuclassic._backend.progress import Report
from gpuclassic._backend.sparse import Matrix

_LEAST_SAMPLE = 4096
_ROWS_PER_CLUSTER = 64
_SILHOUETTE_PAIRS = 1 << 22
_SPLITS = 4
_STABLE = 0.8
_FLAT = 0.05  # of the mean fall in log inertia; any slower fall is as good as none
_ROUNDING = 2.0**-80  # a share of the inertia that the rounding of the centres can leave


class Survey(NamedTuple):
    table: dict[str, np.ndarray]
    choices: dict[str, int]
    centres: dict[int, Array]


def elbow(ks: np.ndarray, inertias: np.ndarray) -> int:
    """The k whose fall in log inertia most exceeds the mean fall after it, as a ratio.

    An inertia of 0 is an elbow in any case.
    """
    if (is_spent := inertias <= _ROUNDING * inertias[0]).any():
        return int(ks[is_spent.argmax()])
    logs = np.log(inertias)
    if len(ks) < 3 or logs[-1] >= logs[0]:
        return int(ks[0])
    falls = -np.diff(logs) / np.diff(ks)
    later = (logs[:-1] - logs[-1]) / (ks[-1] - ks[:-1])
    return int(ks[1 + (falls[:-1] / np.maximum(later[1:], _FLAT * later[0])).argmax()])


def _mean_silhouettes(
    sample: Sample, fits: dict[int, Clustering], generator: np.random.RandomState
) -> np.ndarray:
    count, several = sample.rows.shape[0], [fit for k, fit in fits.items() if k > 1]
    judged = np.sort(generator.permutation(count)[: max(_SILHOUETTE_PAIRS // count, 256)])
    means = np.full(len(fits), np.nan)
    if several:
        rows = device_of(sample.weights).put(judged)
        means[-len(several) :] = silhouettes(sample.rows, sample.weights, several, rows)
    return means


def _gaps_and_passes(
    sample: Sample,
    whole: Clustering,
    fits: dict[int, Clustering],
    strengths: np.ndarray,
    generator: np.random.RandomState,
) -> tuple[list[float], list[bool]]:
    """Each k's gap over one box, and whether it is stable and beats structureless data.

    Once a k has passed, a larger one must beat boxes in the place of those clusters. Against one
    box, cutting a clear cluster in two would pass on the merit of the clusters that it keeps.
    """
    most = max(fits)
    if most == 1:
        return [0.0], [True]
    rounding = rounding_variance(sample.rows)
    boxes = Structureless(sample, whole, most, rounding, generator)
    gaps = [boxes.gap(fit) if k > 1 else 0.0 for k, fit in fits.items()]
    passes: list[bool] = []
    passed: Clustering | None = None  # the last to pass, until it has boxes
    for (k, fit), strength in zip(fits.items(), strengths, strict=True):
        if k == 1 or strength <= _STABLE:
            passes.append(k == 1)
            continue
        if passed is not None:
            boxes = Structureless(sample, passed, most, rounding, generator)
        passes.append(boxes.is_beaten_by(fit))
        passed = fit if passes[-1] else None
    return gaps, passes


def survey(
    X: Matrix,
    weights: Array | None,
    ks: Sequence[int],
    generator: np.random.RandomState,
    report: Report,
) -> Survey:
    """``ks`` ascend. Those above the number of distinct rows are left out."""
    stage, steps = "choosing k", _SPLITS + 3
    report(stage, 0, steps)
    sample = draw_sample(X, weights, max(_LEAST_SAMPLE, _ROWS_PER_CLUSTER * max(ks)), generator)
    ladder = Ladder(sample.rows, sample.weights, max(ks), generator)
    if ks[0] > ladder.top:
        raise ValueError(
            f"The least of ks is {ks[0]}, but only {ladder.top} distinct row(s) with weight were "
            "found in X."
        )
    fits = {k: ladder.clustering(k) for k in ks if k <= ladder.top}
    tried = np.array(list(fits))
    inertias = np.array([inertia(X, fit.centres, weights) for fit in fits.values()])
    report(stage, 1, steps)
    means = _mean_silhouettes(sample, fits, generator)
    strengths = np.zeros(len(fits))
    for split in range(_SPLITS):
        report(stage, 2 + split, steps)
        strengths += split_strengths(sample, list(fits), generator) / _SPLITS
    report(stage, steps - 1, steps)
    whole = fits.get(1) or ladder.clustering(1)
    gaps, passes = _gaps_and_passes(sample, whole, fits, strengths, generator)
    report(stage, steps, steps)

    table = {
        "k": tried,
        "inertia": inertias,
        "silhouette": means,
        "prediction_strength": strengths,
        "gap": np.array(gaps),
        "passes": np.array(passes),
    }
    choices = {
        "prediction_strength": int(tried[passes][-1] if any(passes) else tried[strengths.argmax()]),
        "silhouette": int(tried[np.nan_to_num(means, nan=-np.inf).argmax()]),
        "elbow": elbow(tried, inertias),
    }
    return Survey(table, choices, {k: fit.centres for k, fit in fits.items()})
