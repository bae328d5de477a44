"""How names, numbers and sets are spelt."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in emoji
_LONGEST_CATEGORY = 40
_WHOLE_FROM = 2.0**53


def printable(text: str) -> str:
    """Spell out, as Python's escapes, the characters that act instead of showing."""
    return "".join(
        c
        if c.isprintable() or c in _JOINERS or unicodedata.category(c) == "Zs"
        else c.encode("unicode_escape").decode()
        for c in text
    )


def printable_lines(text: str) -> str:
    """The same, but a newline still breaks the line."""
    return "\n".join(map(printable, text.split("\n")))


class Markup(NamedTuple):
    """The signs of an output format. All of users' text passes through ``escape``."""

    escape: Callable[[str], str] = printable
    indexed: str = "{}[{}]"
    at_most: str = "<="
    above: str = "> "
    number_sign: str = "#"
    #: The characters that the names in a set of categories may take.
    set_width: int = 80


def are_tiny(values: np.ndarray, decimals: int) -> bool:
    """Whether numbers of one kind, not all zero, are all below one unit of the last decimal."""
    return bool(0 < np.abs(values[np.isfinite(values)]).max(initial=0) < 10.0**-decimals)


class Digits(NamedTuple):
    decimals: int
    #: Whether zeros are kept, as in 0.50.
    padded: bool

    def spell(self, value: float, is_tiny: bool = False) -> str:
        if is_tiny:
            return f"{value:.{self.decimals + 1}g}"
        if self.padded:
            return f"{value:.{self.decimals}f}"
        # Scaling first rounds halves as NumPy does, and so as scikit-learn's pictures do.
        scale = 10.0 ** min(self.decimals, 308)
        scaled = float(value) * scale
        return str(round(scaled) / scale if abs(scaled) < _WHOLE_FROM else float(value))


def _category(value: Any) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    name = str(value)
    if len(name) > _LONGEST_CATEGORY:
        name = name[: _LONGEST_CATEGORY - 3] + "..."
    is_clear = name and name == name.strip() and set(name).isdisjoint(",{}")
    return name if is_clear else f"'{name}'"


def category_set(values: Sequence[Any], width: int) -> str:
    """As many as fit in ``width``, and the number of the rest."""
    names: list[str] = []
    for name in map(_category, values):
        if len(", ".join([*names, name])) > width:
            names.append(f"... {len(values) - len(names)} more")
            break
        names.append(name)
    return "{" + ", ".join(names) + "}"
