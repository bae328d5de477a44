"""A fitted model or pipeline, seen from the space that a picture shows."""

import contextlib
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from gpuclassic._backend.devices import device_of
from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic.plot._inputs import Classes, as_frame, as_points, column_names

_GRID_BLOCK = 1 << 15  # rows; a model may answer with hundreds of numbers for each


@contextlib.contextmanager
def without_name_warnings() -> Iterator[None]:
    """A picture's own points stand for the model's columns, with their names or without."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        yield


def _steps(model: Any) -> list[Any]:
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        used = (step for _, step in model.steps if step not in (None, "passthrough"))
        return [inner for step in used for inner in _steps(step)]
    return [model]


def _names_in(step: Any) -> list[str] | None:
    names = getattr(step, "feature_names_in_", None)
    return None if names is None else list(names)


def width_of(X: Any) -> int | None:
    """The number of columns, if it is plain to see."""
    shape = X.shape if hasattr(X, "shape") else (0, *np.shape(on_host(X[:1]))[1:])
    return shape[1] if len(shape) == 2 else None


@dataclass(frozen=True)
class Model:
    """``last`` is the estimator that is drawn, and ``front`` the transformers before it."""

    owner: str
    front: tuple[Any, ...]
    last: Any

    @classmethod
    def of(cls, owner: str, model: Any, kind: rules.Rule) -> Self:
        *front, last = _steps(model)
        if not any(alternative.holds(last) for alternative in kind):
            found = f"{type(last).__module__.partition('.')[0]}'s {type(last).__name__}"
            raise rules.InvalidParameterError(
                f"{owner} needs {kind[0].description}, alone or at the end of a pipeline. Got "
                f"{found if isinstance(last, BaseEstimator) else type(last).__name__} instead."
            )
        check_is_fitted(last)
        return cls(owner, tuple(front), last)

    @property
    def classes(self) -> Classes:
        if isinstance(self.last.classes_, list):
            raise ValueError(f"{self.owner} draws one output, but the model has several.")
        return Classes(self.last.classes_)

    @property
    def names_in(self) -> list[str] | None:
        return _names_in((*self.front, self.last)[0])

    @property
    def names_out(self) -> list[str] | None:
        """Of the columns that reach the last step."""
        names = self.names_in
        for step in self.front:
            try:
                names = list(step.get_feature_names_out(names))
            except (AttributeError, ValueError):
                return None
        if names is None or not self.front:
            return names
        given = self.names_in or [f"x{j}" for j in range(len(names))]
        return [f"{name}, transformed" if name in given else name for name in names]

    def transformed(self, X: Any) -> Any:
        """What the last step makes its decisions on."""
        given, fitted = column_names(X), self.names_in
        if given and fitted and given != fitted and not self.front:
            raise ValueError(f"The model was fitted on the columns {fitted}, but got {given}.")
        with without_name_warnings():
            for step in self.front:
                X = step.transform(X)
        return X

    def _check_drawable(self, width: int) -> None:
        first = (*self.front, self.last)[0]
        if (fitted := getattr(first, "n_features_in_", width)) != width:
            raise ValueError(f"X has {width} columns, but the model was fitted on {fitted}.")
        tags = get_tags(first).input_tags
        if tags.pairwise:
            raise ValueError(f"{self.owner} needs coordinates, not a precomputed matrix.")
        if hasattr(first, "n_categories_") or any(getattr(first, "_categories", None) or ()):
            raise ValueError(f"{self.owner} draws numbers, but the model has categorical columns.")

    def outer(self, X: Any) -> "View":
        """In the two columns of ``X``, or if it has more, in the two that a pipeline makes."""
        if self.front and width_of(X) != 2:
            return self.inner(X)
        points = as_points(self.owner, X, [2])
        self._check_drawable(2)
        if not self.front:
            self.transformed(X)
        return View(self, points, column_names(X) or self.names_in, X)

    def inner(self, X: Any, widths: Collection[int] = (2,)) -> "View":
        """In the columns that reach the last step."""
        return self._inner(self.transformed(X), widths, None if self.front else column_names(X))

    def training(self, widths: Collection[int] = (2,)) -> "View":
        """The same, for the rows that the last step keeps."""
        return self._inner(self.last._fit_X, widths, None, "the model's training data")

    def _inner(
        self, rows: Any, widths: Collection[int], names: list[str] | None, name: str = "X"
    ) -> "View":
        name = "X, at the pipeline's last step," if self.front and name == "X" else name
        bare = replace(self, front=())
        points = as_points(self.owner, getattr(rows, "host", rows), widths, name)
        bare._check_drawable(points.shape[1])
        return View(bare, points, names or self.names_out, rows)


@dataclass(frozen=True)
class View:
    """Rows to draw, and the model that takes any point of their space."""

    model: Model
    points: np.ndarray
    names: list[str] | None
    #: The rows as they were given. Other points go to the model in the same kind of array.
    source: Any

    def ask(self, method: Callable[[Any], Any], points: np.ndarray) -> np.ndarray:
        """The answer, on the host, of a method that takes what the last step takes."""
        with without_name_warnings():
            return on_host(method(self.model.transformed(like(self.source, points))))

    def over(self, method: Callable[[Any], Any], grid: np.ndarray) -> np.ndarray:
        """The same at each point of a grid, whose last axis is the columns."""
        points = grid.reshape(-1, grid.shape[-1])
        first = (*self.model.front, self.model.last)[0]
        if get_tags(first).input_tags.positive_only:
            points = np.maximum(points, 0)
        blocks = np.split(points, range(_GRID_BLOCK, len(points), _GRID_BLOCK))
        answers = np.concatenate([self.ask(method, block) for block in blocks])
        return answers.reshape(grid.shape[:-1] + answers.shape[1:])


def like(X: Any, points: np.ndarray) -> Any:
    """``points`` in a frame with the columns of ``X``, or else on its device."""
    if (frame := as_frame(X)) is None:
        return device_of(X).put(points)
    columns = dict(zip(frame.columns, points.T, strict=True))
    return nw.from_dict(columns, backend=frame.implementation).to_native()
