"""Rules for parameters. A rule is a tuple of alternatives, of which one must hold."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import is_regressor

from gpuclassic._backend.devices import is_device_name


class InvalidParameterError(ValueError, TypeError):
    """Both, as in scikit-learn, so that code which catches either keeps working."""


class Alternative(NamedTuple):
    description: str
    holds: Callable[[Any], bool]


Rule: TypeAlias = tuple[Alternative, ...]


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def is_count(value: Any) -> bool:
    """Whether a parameter that may be a count or a share is a count."""
    return isinstance(value, numbers.Integral)


def _is_float(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)


def integer(least: int) -> Rule:
    return (
        Alternative(
            f"an int of {least} or more", lambda v: _is_number(v, numbers.Integral) and v >= least
        ),
    )


def real(description: str, holds: Callable[[float], bool]) -> Rule:
    return (Alternative(description, lambda v: _is_number(v, numbers.Real) and holds(v)),)


def one_of(*options: str) -> Rule:
    return (
        Alternative(
            f"one of {', '.join(map(repr, options))}", lambda v: isinstance(v, str) and v in options
        ),
    )


def instance(description: str, *kinds: type) -> Rule:
    return (Alternative(description, lambda value: isinstance(value, kinds)),)


def _has(value: Any, *methods: str) -> bool:
    return not isinstance(value, type) and all(hasattr(value, name) for name in methods)


def _can_classify(value: Any) -> bool:
    is_regression = _has(value, "__sklearn_tags__") and is_regressor(value)
    return _has(value, "fit", "predict") and not is_regression


NONE = instance("None", type(None))
BOOLEAN = instance("a bool", bool, np.bool_)
CLASSIFIER = (Alternative("a classifier with fit and predict methods", _can_classify),)
CALLABLE = (Alternative("a callable", callable),)
ARRAY = (
    Alternative(
        "an array", lambda v: isinstance(v, list | tuple) or len(getattr(v, "shape", ())) > 0
    ),
)
POSITIVE = real("a number above 0", lambda value: value > 0)
NOT_NEGATIVE = real("a number of 0 or more", lambda value: value >= 0)
TOLERANCE = real("a finite number of 0 or more", lambda value: 0 <= value < math.inf)
FRACTION = real("a fraction between 0 and 1", lambda value: 0 < value < 1)
SHARE = (Alternative("a float above 0 and at most 1", lambda v: _is_float(v) and 0 < v <= 1),)
FINITE_FLOAT = (Alternative("a finite float above 0", lambda v: _is_float(v) and 0 < v < math.inf),)
VERBOSE = integer(0) + BOOLEAN
RANDOM_STATE = integer(0) + instance("a RandomState", np.random.RandomState) + NONE
DEVICE = (Alternative("'auto', 'cpu', 'cuda' or 'cuda:N'", is_device_name),)
N_JOBS = (
    Alternative("an int other than 0", lambda v: _is_number(v, numbers.Integral) and v != 0),
    *NONE,
)


def _is_weight_by_class(value: Any) -> bool:
    return isinstance(value, dict) and all(
        isinstance(weight, numbers.Real) and 0 <= float(weight) < math.inf
        for weight in value.values()
    )


CLASS_WEIGHT = (
    Alternative("a dict of finite numbers of 0 or more", _is_weight_by_class),
    *one_of("balanced"),
    *NONE,
)


def check(owner: str, name: str, value: Any, rule: Rule) -> None:
    if any(alternative.holds(value) for alternative in rule):
        return
    allowed = " or ".join(alternative.description for alternative in rule)
    raise InvalidParameterError(
        f"The {name!r} parameter of {owner} must be {allowed}. Got {value!r} instead."
    )


#: The last plain value that passed each rule. Checking is slow beside predicting one row.
_passed: dict[tuple[type, str], Any] = {}


def check_all(estimator: Any, rules: Mapping[str, Rule]) -> None:
    """A class has one rule for each name."""
    kind = type(estimator)
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if _passed.get((kind, name), _passed) is not value:
            check(kind.__name__, name, value, rule)
            if type(value) in (type(None), bool, int, float, str):
                _passed[kind, name] = value
