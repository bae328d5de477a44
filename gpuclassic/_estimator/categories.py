"""What counts as a number or a category, and the order of categories."""

import datetime
import decimal
import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

#: What a category is in a model, and so in its file.
CATEGORY_TYPES = {bool, int, float, str}

#: Text with more distinct numbers than this, and few other words, is no set of categories. Few is
#: under this count, or under this share of the distinct values.
_MANY_NUMBERS, _FEW_WORDS, _FEW_IN_ALL = 20, 5, 0.1
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def holds_times(name: Any) -> ValueError:
    return ValueError(f"Column {name!r} holds dates or durations; convert them to numbers.")


def as_number(value: Any) -> float | None:
    if isinstance(value, str) and "_" in value:  # to Python, "1_10" and "11_0" are both 110
        return None
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def as_category(value: Any) -> bool | int | float | str:
    """A number or text by its value, and anything else, such as an interval, by its text."""
    if type(value) in CATEGORY_TYPES:
        return value
    if isinstance(value, str):
        return str.__str__(value)  # an enum's value, which it equals, rather than its name
    if isinstance(value, np.bool_):
        return bool(value)
    if hasattr(value, "closed_left"):  # beside a gap, pandas makes (0, 1] into (0.0, 1.0]
        ends = value.left, value.right
        whole = (int(end) if isinstance(end, float) and end.is_integer() else end for end in ends)
        return str(type(value)(*whole, value.closed))
    if isinstance(value, _TIMES) or not isinstance(value, numbers.Real | decimal.Decimal):
        return str(value)
    if isinstance(value, decimal.Decimal) and math.isfinite(value) and value == int(value):
        return int(value)  # a key from a database may have more digits than a float
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def holds_numbers(name: Any, values: list[Any]) -> bool:
    """Numbers must not pass for categories because of a few words, or of commas in them."""
    if any(issubclass(kind, _TIMES) for kind in set(map(type, values))):
        raise holds_times(name)
    odd, words, few = [], [], max(_FEW_WORDS, _FEW_IN_ALL * len(values))
    for value in values:
        if as_number(value) is None:
            odd.append(str(value))
            if as_number(odd[-1].replace(",", "")) is None:
                words.append(odd[-1])
            if len(words) >= few:
                return False
    if odd and len(values) - len(words) > _MANY_NUMBERS:
        advice = "Replace those with missing values" if words else "Convert the numbers with commas"
        raise ValueError(
            f"Column {name!r} holds numbers, but also {sorted(words or odd)[:_FEW_WORDS]}. "
            f"{advice}, or name the column in categorical_features."
        )
    return not odd


def are_plain(values: list[Any]) -> bool:
    return CATEGORY_TYPES.issuperset(map(type, values))


def in_order(values: Iterable[Any]) -> tuple[Any, ...]:
    """Distinct categories in the order of their codes: numbers, and then text."""
    if set(map(type, values := list(values))) == {str}:
        return tuple(sorted(values))
    return tuple(sorted(values, key=lambda value: (type(value) is str, value)))


def check_kind(name: Any, is_text: set[bool], known: tuple[Any, ...]) -> None:
    """The number 1 is not the category "1", and a whole column of them must not pass as unseen."""
    if is_text and known and is_text.isdisjoint(isinstance(value, str) for value in known):
        now, then = ("text", "no text") if True in is_text else ("no text", "text")
        raise ValueError(f"Column {name!r} holds {now}, but its categories were {then} in the fit.")
