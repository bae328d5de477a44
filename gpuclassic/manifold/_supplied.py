"""Check what a user supplies to UMAP beside X: neighbours, labels, a target and a start."""

from typing import Any

import numpy as np
import scipy.sparse

from gpuclassic._algorithms.neighbors import Neighbours, nearest, without_self
from gpuclassic._algorithms.references import References
from gpuclassic._backend.devices import CPU, Array, Device, device_of
from gpuclassic._backend.kernels.language import widen
from gpuclassic._backend.sparse import Csr, dense
from gpuclassic._estimator.base import on_host
from gpuclassic._estimator.inputs import as_floats, in_range
from gpuclassic._estimator.targets import as_target, encode
from gpuclassic._ops.selection import sorted_by_score


def _table(values: Any, name: str, device: Device) -> Array:
    with device_of(values).selected():
        checked = dense(
            in_range(as_floats(values, "UMAP", name=name), "UMAP", fitting=False, name=name)
        )
    return device.put(checked)


def listed_neighbours(given: Any, count: int, k: int, device: Device) -> Neighbours:
    """The ``k`` nearest others of each row, from ``precomputed_knn``. A row may list itself."""
    xp, indices = device.xp, device.put(given[0])
    distances = widen(_table(given[1], "precomputed_knn's distances", device))
    if indices.shape != distances.shape or indices.shape[0] != count:
        raise ValueError(
            f"precomputed_knn needs indices and distances of one shape, with a row for each of "
            f"the {count} rows of X, but their shapes are {indices.shape} and {distances.shape}."
        )
    if not xp.isdtype(indices.dtype, "integral"):
        raise ValueError("precomputed_knn must be (indices, distances), with integer indices.")
    indices = xp.astype(indices, xp.int64)
    in_order = xp.sort(indices, axis=1, stable=False)
    if xp.any(in_order[:, 0] < 0) or xp.any(in_order[:, -1] >= count):
        raise ValueError(f"The indices of precomputed_knn must lie between 0 and {count - 1}.")
    if xp.any(in_order[:, 1:] == in_order[:, :-1]):
        raise ValueError("A row of precomputed_knn lists the same neighbour twice.")
    if xp.any(distances < 0):
        raise ValueError("precomputed_knn has negative distances.")
    found = Neighbours(*sorted_by_score(distances, indices))
    if xp.any(indices == device.arange(count)[:, None]):
        found = without_self(found)
    if found.indices.shape[1] < k:
        raise ValueError(
            f"n_neighbors={k + 1} needs {k} neighbours of each row besides itself, but "
            f"precomputed_knn has {found.indices.shape[1]}."
        )
    return Neighbours(*(device.put(part[:, :k]) for part in found))


def stored_neighbours(references: References, distances: Csr, k: int, is_own: bool) -> Neighbours:
    """The ``k`` nearest by a sparse matrix of distances, less its diagonal if it ``is_own``."""
    host = distances.host
    if is_own:
        is_other = np.repeat(np.arange(host.shape[0]), np.diff(host.indptr)) != host.indices
        starts = np.concatenate([[0], np.cumsum(is_other)])[host.indptr]
        parts = (host.data[is_other], host.indices[is_other], starts)
        host = scipy.sparse.csr_array(parts, shape=host.shape)
    if (fewest := np.diff(host.indptr).min()) < k:
        raise ValueError(
            f"UMAP needs each row's distance to {k} other rows, but a row of the sparse matrix "
            f"stores only {fewest}. Store more, or lower n_neighbors."
        )
    return nearest(references, Csr(host, distances.held_by), k)


def class_codes(y: Any, count: int, device: Device) -> Array:
    """A number from 0 for each row's label, or -1 for the label -1, which means unknown."""
    labels = as_target(on_host(y), count, multi_output=False)
    if labels.dtype == object and all(isinstance(label, float | int) for label in labels):
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":  # any value is a label here, as in a pipeline for regression
        if not np.isfinite(labels).all():
            raise ValueError("Input y contains NaN or infinity. Label unknown rows with -1.")
        codes = np.unique(labels, return_inverse=True)[1].astype(np.int64)
        return device.put(np.where(labels == -1, -1, codes))
    is_known = labels != -1 if labels.dtype.kind in "iO" else np.full(count, True)
    codes = np.full(count, -1, np.int64)
    if is_known.any():
        codes[is_known] = encode(labels[is_known])[1]
    return device.put(codes)


def numeric_target(y: Any, count: int, device: Device) -> Array:
    """``y`` with a column for each output."""
    values = as_target(on_host(y), count, multi_output=True, keeps_column=True)
    return device.put(_table(values.reshape(count, -1), "y", CPU))


def given_start(init: Any, count: int, dimensions: int, device: Device) -> Array:
    start = _table(init, "init", device)
    if start.shape != (count, dimensions):
        raise ValueError(
            f"init has the shape {start.shape}, but needs a row for each row of X and a column "
            f"for each component: {(count, dimensions)}."
        )
    return widen(start)
