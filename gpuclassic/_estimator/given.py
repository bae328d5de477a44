"""One X as a user gave it, and what has been made of it so far."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import narwhals.stable.v2 as nw

from gpuclassic._backend.devices import Device, device_of
from gpuclassic._backend.sparse import Matrix, moved
from gpuclassic._estimator.inputs import as_floats

_Made = TypeVar("_Made")

#: For each column: its categories in the order of their codes, or None if it holds numbers.
Categories: TypeAlias = tuple[tuple[Any, ...] | None, ...]


class Reading(NamedTuple):
    """X as a checked float matrix. A gap is NaN, and a category is its code."""

    matrix: Matrix
    has_gaps: bool = False
    categories: Categories | None = None  # None for an estimator that takes numbers alone


class Given(NamedTuple):
    """An ensemble hands this to its members as X, so that it is converted and moved only once.

    A member whose own ``device`` and ``n_jobs`` are the defaults follows the ones here.
    """

    X: Any
    device: str
    n_jobs: int | None
    made: dict[Hashable, Any]
    reading: Reading | None = None  # if X has been checked already

    @classmethod
    def of(cls, X: Any, device: str, n_jobs: int | None) -> "Given":
        if nw.dependencies.is_polars_lazyframe(X):
            raise ValueError("Input X is a lazy frame; pass X.collect().")
        if not isinstance(X, cls):
            return cls(X, device, n_jobs, {})
        device = X.device if device == "auto" else device
        return X._replace(device=device, n_jobs=X.n_jobs if n_jobs is None else n_jobs)

    @property
    def home(self) -> Device:
        return device_of(self.X)

    def once(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        if key not in self.made:
            self.made[key] = make()
        return self.made[key]

    def floats(self, owner: str, narrow: bool) -> Matrix:
        """As ``as_floats``, with one result for both values of ``narrow`` if they agree."""
        made = self.once(("floats", narrow), lambda: as_floats(self.X, owner, narrow))
        return self.once(made.dtype, lambda: made)

    def moved(self, matrix: Matrix, device: Device) -> Matrix:
        # The matrix is kept too, so that its id is not given to another.
        return self.once((id(matrix), device), lambda: (matrix, moved(matrix, device)))[1]
