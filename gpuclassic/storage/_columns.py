"""The columns that a model takes."""

from typing import Any, NamedTuple

from gpuclassic._estimator.tables import in_order
from gpuclassic.preprocessing import TableEncoder
from gpuclassic.storage._nesting import steps_of


class Column(NamedTuple):
    """A column of a model's input.

    Attributes
    ----------
    name : str or None
        None if the model was fitted without names.
    categories : tuple or None
        The values that the model tells apart, or None for a numeric column. A ``TableEncoder``
        leaves out rare ones, and has none for a column that it ignores.

    Examples
    --------
    >>> from gpuclassic.storage import Column
    >>> Column("colour", ("blue", "red")).categories
    ('blue', 'red')
    """

    name: str | None
    categories: tuple[Any, ...] | None


def _categories(model: Any) -> dict[int, tuple[Any, ...]]:
    """By position. Where the members of an ensemble each read X, they are all the members'."""
    first = steps_of(model)[0]
    known = first.categories_ if type(first) is TableEncoder else first._categories
    if known is not None:
        return {j: own for j, own in enumerate(known) if own is not None}
    found: dict[int, set[Any]] = {}
    features = getattr(first, "estimators_features_", None)
    for place, member in enumerate(getattr(first, "estimators_", ())):
        for j, own in _categories(member).items():
            found.setdefault(int(features[place][j]) if features else j, set()).update(own)
    return {j: in_order(own) for j, own in found.items()}


def columns_of(model: Any) -> tuple[Column, ...]:
    first, categories = steps_of(model)[0], _categories(model)
    names = getattr(first, "feature_names_in_", None)
    if names is None and not categories:  # there may be millions of sparse ones
        return (Column(None, None),) * first.n_features_in_
    names = [None] * first.n_features_in_ if names is None else names
    return tuple(Column(name, categories.get(j)) for j, name in enumerate(names))
