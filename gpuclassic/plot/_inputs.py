"""Check what users pass, and bring it to the host."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from gpuclassic._backend.devices import device_of, to_host
from gpuclassic._backend.sparse import Csr, dense
from gpuclassic._canvas import AXES
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic._estimator.inputs import as_floats, in_range
from gpuclassic._estimator.targets import as_target, encode

_SHARED_RULES = {
    "ax": AXES,
    "legend": rules.BOOLEAN,
    "limits": rules.one_of("all") + rules.ARRAY + rules.NONE,
    "resolution": rules.integer(2),
}


def check_options(owner: str, arguments: Mapping[str, Any], **own_rules: rules.Rule) -> None:
    for name, rule in (_SHARED_RULES | own_rules).items():
        if name in arguments:
            rules.check(owner, name, arguments[name], rule)


def as_frame(X: Any) -> Any:
    """A narwhals frame, or None for other input."""
    return nw.from_native(X, eager_only=True) if nw.dependencies.is_into_dataframe(X) else None


def column_names(X: Any) -> list[str] | None:
    frame = as_frame(X)
    if frame is None or frame.columns == list(range(frame.shape[1])):
        return None
    return [str(name) for name in frame.columns]


def as_matrix(owner: str, X: Any, name: str = "X") -> Any:
    """Finite floats, where they were."""
    if nw.dependencies.is_polars_lazyframe(X):
        raise ValueError(f"Input {name} is a lazy frame; pass {name}.collect().")
    if (frame := as_frame(X)) is not None:
        for column, dtype in frame.schema.items():
            if dtype.is_temporal() or dtype in (nw.String, nw.Categorical, nw.Enum):
                raise ValueError(
                    f"{owner} draws numbers, but column {column!r} of {name} holds {dtype} values."
                )
    with device_of(X).active():
        return in_range(as_floats(X, owner, name=name), owner, fitting=False, name=name)


def dense_on_host(rows: Any) -> np.ndarray:
    """Rows of any kind, as float64."""
    with device_of(rows).active():
        matrix = rows if isinstance(rows, Csr) else as_floats(rows, "plot")
        return to_host(dense(matrix)).astype(np.float64, copy=False)


def as_points(owner: str, X: Any, widths: Collection[int], name: str = "X") -> np.ndarray:
    """Rows to draw, as float64 on the host."""
    matrix = as_matrix(owner, X, name)
    if (width := matrix.shape[1]) not in widths:
        allowed = " or ".join(map(str, widths))
        advice = " Choose the columns, or reduce them with PCA or UMAP." * (width > max(widths))
        raise ValueError(f"{owner} draws {allowed} columns, but {name} has {width}.{advice}")
    return dense_on_host(matrix)


def _check_length(column: np.ndarray, rows: int, name: str) -> np.ndarray:
    if len(column) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(column)}.")
    return column


def name_of(column: Any) -> str | None:
    """That of a series."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def as_values(values: Any, rows: int) -> np.ndarray:
    """A finite number for each row."""
    try:
        numbers = np.asarray(on_host(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"values must be numbers ({error}). Pass classes as y.") from error
    if numbers.ndim != 1:
        raise ValueError(f"values must have one dimension, not the shape {numbers.shape}.")
    if not np.isfinite(numbers).all():
        raise ValueError("Input values contains NaN or infinity.")
    return _check_length(numbers, rows, "values")


class Classes:
    """Labels in order. A label's position, its code, decides its colour and its shape."""

    def __init__(self, labels: Any) -> None:
        self.labels = on_host(labels).tolist()
        self.names = [str(label) for label in self.labels]
        self._codes = {label: code for code, label in enumerate(self.labels)}

    def __len__(self) -> int:
        return len(self.labels)

    def codes(self, y: Any, rows: int) -> np.ndarray:
        own = Labelling.of(y, rows)
        if unknown := [label for label in own.classes.labels if label not in self._codes]:
            raise ValueError(
                f"y has the label {unknown[0]!r}, which is not among the model's classes, "
                f"{self.labels}."
            )
        return np.array([self._codes[label] for label in own.classes.labels])[own.codes]


class Labelling(NamedTuple):
    classes: Classes
    codes: np.ndarray

    @staticmethod
    def of(y: Any, rows: int) -> "Labelling":
        labels = as_target(on_host(y), None, multi_output=False)
        classes, codes = encode(_check_length(labels, rows, "y"))
        return Labelling(Classes(classes), codes)
