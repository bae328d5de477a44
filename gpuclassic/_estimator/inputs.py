"""Turn what users pass as X into a checked float matrix, and weights into a checked vector."""

import math
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from gpuclassic._backend.blocks import map_blocks, tiles
from gpuclassic._backend.devices import CPU, Array, Device, device_of, is_cuda_sparse, to_host
from gpuclassic._backend.sparse import Csr, Matrix, stored

#: Beyond these, sums of squared differences could overflow or vanish in float64.
LARGEST, SMALLEST = 1e100, 1e-100
#: Beyond these, they do so in float32.
_FLOAT32_RANGE = (1e-10, 1e15)

_FEW = 1 << 18  # values, which are not worth cutting into blocks
_EXACT_IN_FLOAT32 = [np.float16, np.bool_, np.uint8, np.int8, np.uint16, np.int16]


def _from_host(X: Any, owner: str, narrow: bool, name: str) -> Matrix:
    if np.ma.is_masked(X):
        raise ValueError(
            f"Input {name} has masked values. Fill them, with NaN if they are missing."
        )
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0
    if not (is_plain and X.dtype in (np.float32, np.float64)):
        if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
            raise ValueError(f"Input {name} holds dates or durations; convert them to numbers.")
        kept = [np.float64, np.float32, *(_EXACT_IN_FLOAT32 if narrow else ())]
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=kept,
            ensure_all_finite=False,
            estimator=owner,
            input_name=name,
        )
        if X.dtype not in (np.float32, np.float64):
            X = X.astype(np.float32)
    if not scipy.sparse.issparse(X):
        return in_c_order(np.asarray(X))
    X = scipy.sparse.csr_array(X)
    X.check_format()  # kernels follow these indices
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return Csr(X, CPU)


def in_c_order(X: np.ndarray) -> np.ndarray:
    """Data frames are stored by column, and transposing tile by tile is several times quicker."""
    if X.flags.c_contiguous and X.flags.aligned:
        return X
    ordered, blocks = np.empty(X.shape, X.dtype), tiles(CPU, len(X), 2 * X[0].nbytes)
    map_blocks(CPU, lambda tile: np.copyto(ordered[tile], X[tile]), blocks)
    return ordered


def _from_device(X: Array, narrow: bool, name: str) -> Array:
    device = device_of(X)
    xp = device.xp
    if X.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {X.ndim}D array instead. Reshape your data to (rows, columns)."
        )
    if 0 in X.shape:
        raise ValueError(f"Input {name} is empty (shape={X.shape}), but needs a row and a column.")
    if xp.isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported")
    is_short = xp.isdtype(X.dtype, "integral") and xp.iinfo(X.dtype).bits <= 16
    is_small = is_short or X.dtype == xp.bool
    dtype = xp.float32 if X.dtype == xp.float32 or (narrow and is_small) else xp.float64
    return device.put(xp.astype(X, dtype, copy=False))


def extremes(values: Array) -> tuple[float, float]:
    """The lowest and highest of a vector. Both are NaN if any value is."""
    device = device_of(values)
    xp = device.xp
    if values.shape[0] == 0:
        return 0.0, 0.0
    if device is CPU and values.shape[0] < _FEW:
        return float(values.min()), float(values.max())
    blocks = tiles(device, values.shape[0], 8)
    ends = map_blocks(device, lambda b: xp.stack([xp.min(values[b]), xp.max(values[b])]), blocks)
    found = to_host(xp.concat(ends))
    return float(found.min()), float(found.max())


def as_floats(X: Any, owner: str, narrow: bool = False, name: str = "X") -> Matrix:
    """``X`` as C-ordered float32 or float64, dense or sparse, on the device it came from.

    Other dtypes become float64, except that ``narrow`` makes float32 of those that it holds
    exactly. The result may share memory with ``X``, and is never written to.
    """
    if is_cuda_sparse(X):
        X = X.get()
    is_host = device_of(X) is CPU
    return _from_host(X, owner, narrow, name) if is_host else _from_device(X, narrow, name)


def _beyond_range(name: str, size: float) -> ValueError:
    return ValueError(
        f"The largest magnitude in {name} is {size:.3g}, but must lie between {SMALLEST:g} and "
        f"{LARGEST:g} for its square to fit in float64. Rescale the data."
    )


def in_range(matrix: Matrix, owner: str, *, fitting: bool, name: str = "X") -> Matrix:
    """A float matrix, checked to be finite, in a dtype that can hold its squares."""
    lowest, highest = extremes(stored(matrix))
    size = max(-lowest, highest)
    if math.isnan(size):
        raise ValueError(
            f"Input {name} contains NaN, and {owner} does not accept missing values. Impute or "
            "drop them first."
        )
    if math.isinf(size):
        raise ValueError(f"Input {name} contains infinity.")
    if size > LARGEST or (fitting and 0 < size < SMALLEST):
        raise _beyond_range(name, size)
    if size > _FLOAT32_RANGE[1] or (fitting and 0 < size < _FLOAT32_RANGE[0]):
        if isinstance(matrix, Csr):
            return matrix.with_values(matrix.host.data.astype(np.float64))
        return device_of(matrix).xp.astype(matrix, device_of(matrix).xp.float64, copy=False)
    return matrix


def check_magnitude(values: Array, name: str) -> None:
    """Refuse finite values whose products could overflow or vanish."""
    lowest, highest = extremes(values)
    if (size := max(-lowest, highest)) > LARGEST or 0 < size < SMALLEST:
        raise _beyond_range(name, size)


def as_weights(
    sample_weight: Any, rows: int, device: Device, may_be_zero: bool = False
) -> Array | None:
    """Weights as float64 on ``device``, or None if none were given."""
    if sample_weight is None:
        return None
    if device_of(sample_weight) is CPU:
        sample_weight = np.asarray(sample_weight, dtype=np.float64)
    if sample_weight.ndim == 0:
        sample_weight = np.full(rows, float(sample_weight))
    if sample_weight.shape != (rows,):
        raise ValueError(f"sample_weight.shape == {sample_weight.shape}, expected {(rows,)}!")
    weights = device.xp.astype(device.put(sample_weight), device.xp.float64, copy=False)
    lowest, highest = extremes(weights)
    if not math.isfinite(highest - lowest):
        raise ValueError("Input sample_weight contains NaN or infinity.")
    if lowest < 0:
        raise ValueError("Negative values in data passed to `sample_weight`.")
    if highest == 0 and not may_be_zero:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights
