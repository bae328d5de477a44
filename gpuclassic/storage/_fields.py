"""The table that drives saving, loading and checking: a class has parts, and a part has fields."""

import operator
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from gpuclassic._backend.devices import CPU
from gpuclassic._backend.sparse import Csr
from gpuclassic._estimator.base import Job
from gpuclassic.storage._errors import ModelFileError, require, within
from gpuclassic.storage._kinds import Kind, Sizes

#: The checked value of each field, which is None for an absent one.
State: TypeAlias = dict[str, Any]


class Field(NamedTuple):
    """``source`` is where a model holds the value: a path of attributes, or a function.

    By default it is the field's own name. Loading sets a plain attribute itself, and leaves any
    other to the part's ``restore``.
    """

    name: str
    kind: Kind
    meaning: str
    source: str | Callable[[Any], Any] | None = None
    optional: bool = False

    @property
    def attribute(self) -> str | None:
        source = self.source or self.name
        return source if isinstance(source, str) and source.isidentifier() else None

    def value_in(self, owner: Any) -> Any:
        if callable(self.source):
            return self.source(owner)
        if self.attribute:
            return getattr(owner, self.attribute, None)
        return operator.attrgetter(self.source or self.name)(owner)


class Part(NamedTuple):
    """``restore`` checks what spans several fields, and rebuilds what follows from them.

    A part that ``is_plural`` describes several models that are otherwise alike: its fields are
    lists, and its ``restore`` returns the models.
    """

    title: str
    fields: tuple[Field, ...]
    restore: Callable[[Any, State], Any] = lambda model, state: None
    is_plural: bool = False


def stored_values(fields: Sequence[Field], value_of: Callable[[Field], Any]) -> dict[str, Any]:
    values = {}
    for field in fields:
        with within(field.name):
            if (value := value_of(field)) is not None:
                values[field.name] = field.kind.stored(value)
    return values


def checked_values(fields: Sequence[Field], values: Mapping[str, Any], sizes: Sizes) -> State:
    if unknown := set(values).difference(field.name for field in fields):
        raise ModelFileError(f"it has unknown fields, {reprlib.repr(unknown)}")
    state: State = {}
    for field in fields:
        with within(field.name):
            value = values.get(field.name)
            require(value is not None or field.optional, "it is missing")
            state[field.name] = None if value is None else field.kind.checked(value, sizes)
    return state


@dataclass(frozen=True)
class Record(Kind):
    """A dict with fields of its own."""

    fields: tuple[Field, ...]

    def stored(self, value: Any) -> Any:
        return stored_values(self.fields, lambda field: field.value_in(value))

    def checked(self, value: Any, sizes: Sizes) -> Any:
        self.expect(type(value) is dict, value)
        return checked_values(self.fields, value, sizes)

    def __str__(self) -> str:
        return "dict"


def host_job(rows: Any = None) -> Job:
    """The job of a fit on the host, for code that ``fit`` shares with loading."""
    rows = Csr(rows, CPU) if hasattr(rows, "indptr") else rows
    return Job(rows, CPU, CPU, rows)


def agree(parameter: str, given: Any, fitted: Any) -> None:
    require(
        given == fitted,
        f"its parameters give {parameter}={given!r}, but it was fitted with {fitted!r}",
    )
