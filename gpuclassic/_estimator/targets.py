"""Targets: labels of any type become integer codes, and back."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import type_of_target

from gpuclassic._backend.devices import CPU, Array, Device, device_of, to_host
from gpuclassic._estimator.inputs import extremes

_Result = TypeVar("_Result")


def _on_its_own_device(function: Callable[[Array], _Result]) -> Callable[[Array], _Result]:
    """A target may live on another card than the one that is doing the fit."""

    @functools.wraps(function)
    def run(y: Array) -> _Result:
        with device_of(y).selected():
            return function(y)

    return run


_NUMBERS = (int, float, np.number, np.bool_)


def as_target(y: Any, rows: int | None, multi_output: bool, keeps_column: bool = False) -> Array:
    """``y`` as an array on its own device, with one entry, or row of outputs, for each row."""
    if scipy.sparse.issparse(y):
        raise ValueError("A sparse y is not supported; pass y.toarray().")
    if device_of(y) is CPU:
        given, y = y, np.asarray(y)
        if y.dtype.kind == "U" and isinstance(given, list | tuple):
            cells = np.asarray(given, dtype=object)  # NumPy would spell a gap or a number as text
            y = y if all(isinstance(cell, str) for cell in cells.flat) else cells
    if y.ndim == 2 and y.shape[1] == 1 and not keeps_column:
        message = (
            "A column-vector y was passed when a 1d array was expected. Please change the shape "
            "of y to (n_samples,)."
        )
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        y = y[:, 0]
    if y.ndim != 1 and not (multi_output and y.ndim == 2 and y.shape[1] > 0):
        allowed = "a 1d or 2d" if multi_output else "a 1d"
        raise ValueError(f"y should be {allowed} array, got an array of shape {y.shape} instead.")
    if rows is not None and y.shape[0] != rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {[rows, y.shape[0]]}"
        )
    return y


@_on_its_own_device
def as_numbers(y: Array) -> Array:
    """A regression target as finite float32 or float64."""
    xp = device_of(y).xp
    if y.dtype != xp.float32:
        if xp.isdtype(y.dtype, "complex floating"):
            raise ValueError("Complex data not supported")
        y = xp.astype(y, xp.float64, copy=False)
    if not all(map(math.isfinite, extremes(xp.reshape(y, (-1,))))):
        raise ValueError("Input y contains NaN or infinity.")
    return y


@_on_its_own_device
def encode(labels: Array) -> tuple[Array, Array]:
    """The sorted classes, and each label's position among them, both where the labels live."""
    device = device_of(labels)
    xp = device.xp
    if device is CPU and labels.dtype == object and all(isinstance(v, _NUMBERS) for v in labels):
        labels = np.array(labels.tolist())  # as from a frame of mixed or nullable columns
    if device is not CPU and labels.dtype == xp.bool:  # the standard cannot sort these
        classes, codes = encode(xp.astype(labels, xp.int8))
        return xp.astype(classes, xp.bool), codes
    is_plain = device is CPU and labels.dtype.kind == "i" and labels.ndim == 1 and labels.size
    if is_plain and labels.min() >= 0 and labels.max() <= labels.size:  # counting beats sorting
        is_present = np.bincount(labels) > 0
        places = is_present.cumsum(dtype=np.int64) - 1
        return np.flatnonzero(is_present).astype(labels.dtype), places.take(labels)
    try:
        if device is CPU and labels.dtype == object:  # hashing beats comparing Python objects
            classes = np.array(sorted(set(labels.tolist())), dtype=object)
        else:
            classes = xp.sort(xp.unique_values(labels))
    except TypeError as error:
        raise ValueError("y has missing labels, or mixes text with numbers.") from error
    host = to_host(classes)
    if host.dtype.kind in "fO" and any(
        c is None or c != c or c in (np.inf, -np.inf) for c in host.tolist()
    ):
        raise ValueError("Input y contains NaN or infinity: every row needs a label.")
    # Repeated, or scikit-learn would remark on how many labels are unique.
    if (kind := type_of_target(np.repeat(host, 3), input_name="y")) not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. A classifier needs discrete classes: text, integers or "
            "booleans."
        )
    return classes, xp.astype(xp.searchsorted(classes, labels), xp.int64, copy=False)


def class_weights(
    asked: Any, classes: Array, codes: Array, weights: Array | None = None
) -> np.ndarray:
    """What ``class_weight`` gives each class. "balanced" evens out their ``weights``, or rows."""
    if isinstance(asked, str):
        totals = np.bincount(to_host(codes), None if weights is None else to_host(weights))
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    known, given = to_host(classes).tolist(), asked or {}
    # Spare keys alone are no mistake, since a fold of the data may lack a class.
    if (unlisted := [c for c in known if c not in given]) and set(given) - set(known):
        raise ValueError(
            f"The classes, {unlisted}, are not in class_weight, which has {list(given)}."
        )
    return np.array([given.get(own, 1) for own in known], np.float64)


def positions(classes: Array, labels: Array, device: Device) -> Array:
    """Each label's position among the sorted ``classes``, on ``device``."""
    is_text = isinstance(classes, np.ndarray) and classes.dtype.kind not in "biuf"
    home = CPU if is_text else device
    xp, classes, labels = home.xp, home.put(classes), home.put(labels)
    if classes.dtype == xp.bool:  # the standard cannot sort these
        classes, labels = xp.astype(classes, xp.int8), xp.astype(labels, xp.int8)
    found = xp.searchsorted(classes[:-1], labels)
    if not xp.all(classes[found] == labels):
        raise ValueError(f"Some labels are not among the classes {to_host(classes).tolist()}.")
    return device.put(found)


def decode(classes: Array, codes: Array, home: Device) -> Array:
    """The labels of ``codes``: on ``home`` if they are numbers, and in NumPy if they are text."""
    if isinstance(classes, np.ndarray) and classes.dtype.kind not in "biuf":
        home = CPU
    with home.selected():
        return home.xp.take(home.put(classes), home.put(codes))
