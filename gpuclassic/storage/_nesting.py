"""Fields that hold other models."""

from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from gpuclassic._estimator.base import Estimator
from gpuclassic.storage._kinds import Custom


class Fitted(NamedTuple):
    """A model that is stored with its fitted state. A bare one is stored as its parameters."""

    model: Any


class Members(NamedTuple):
    models: list[Any]


def is_model(value: Any) -> bool:
    return isinstance(value, Estimator | Pipeline)


def steps_of(model: Any) -> list[Any]:
    """The estimators that data passes through, in order."""
    if type(model) is not Pipeline:
        return [model]
    return [own for _, step in model.steps if is_model(step) for own in steps_of(step)]


def is_fitted(value: Any) -> bool:
    return is_model(value) and all(step.__sklearn_is_fitted__() for step in steps_of(value))


def _are_named(pairs: Any, blanks: tuple[str | None, ...]) -> bool:
    return (
        type(pairs) is list
        and all(type(pair) is tuple and len(pair) == 2 and type(pair[0]) is str for pair in pairs)
        and len(dict(pairs)) == len(pairs)
        and all(is_fitted(own) or _is_blank(own, blanks) for _, own in pairs)
        and any(is_fitted(own) for _, own in pairs)
    )


def _is_blank(value: Any, blanks: tuple[str | None, ...]) -> bool:
    return isinstance(value, str | None) and value in blanks


def named_models(*blanks: str | None) -> Custom:
    """``blanks`` may stand in for a model."""
    return Custom(
        f"list of (name, model or {blanks[0]!r})",
        lambda pairs: _are_named(pairs, blanks),
        lambda pairs: [(n, own if _is_blank(own, blanks) else Fitted(own)) for n, own in pairs],
    )


TEMPLATE = Custom("template", lambda value: is_model(value) and not is_fitted(value))
MEMBERS = Custom(
    "members",
    lambda models: type(models) is list and models and all(map(is_fitted, models)),
    Members,
)
