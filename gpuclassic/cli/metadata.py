"""What the commands keep in a model file, beside the model. It is part of the file format."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

from gpuclassic.cli.errors import DataError
from gpuclassic.cli.messages import quoted

_KEY, _VERSION = "gpuclassic.cli", 1


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


_RULES = {
    "method": lambda value: isinstance(value, str),
    "target": lambda value: value is None or isinstance(value, str),
    "rows": lambda value: type(value) is int and value > 0,
    "dates": _is_texts,
    "missing": _is_texts,
}


@dataclass(frozen=True)
class Metadata:
    """A model that was saved from Python has the defaults."""

    method: str | None = None
    target: str | None = None
    rows: int | None = None
    dates: list[str] = field(default_factory=list)  # columns that the model sees as days
    missing: list[str] = field(default_factory=list)  # the user's own ways of writing a gap

    def stored(self) -> dict[str, Any]:
        return {_KEY: {"version": _VERSION, **dataclasses.asdict(self)}}

    @classmethod
    def of(cls, stored: Any, numeric: set[str | None]) -> Self:
        """Check and read a file's metadata. ``numeric`` names the model's columns of numbers."""
        if not isinstance(stored, dict) or _KEY not in stored:
            return cls()
        own = stored[_KEY] if isinstance(stored[_KEY], dict) else {}
        if type(version := own.get("version")) is int and version > _VERSION:
            raise DataError("The model was fitted by a newer gpuclassic. Upgrade to use it.")
        faults = [name for name, holds in _RULES.items() if not holds(own.get(name, 0))]
        if version != _VERSION:
            faults.insert(0, "version")
        if faults or not numeric.issuperset(own["dates"]):
            raise DataError(f"The model's metadata has an invalid {quoted([*faults, 'dates'][0])}.")
        return cls(**{name: own[name] for name in _RULES})
