"""The columns that a model takes."""

from typing import Any, NamedTuple

from gpuclassic._estimator.categories import in_order
from gpuclassic.preprocessing import TableEncoder
from gpuclassic.storage._nesting import steps_of


class Column(NamedTuple):
    """A column of a model's input.

    Attributes
    ----------
    name : str or None
        None if the model was fitted without names.
    categories : tuple or None
        The values that the fit saw, or None for a numeric column. A column that the model ignores,
        such as an identifier behind a ``TableEncoder``, has the empty tuple.
    is_complete : bool
        Whether a value that is not in ``categories`` is one that the fit never saw. If not, it may
        also be among the rare ones that a ``TableEncoder`` did not list.

    Examples
    --------
    >>> from gpuclassic.storage import Column
    >>> Column("colour", ("blue", "red")).categories
    ('blue', 'red')
    """

    name: str | None
    categories: tuple[Any, ...] | None
    is_complete: bool = True


_NUMERIC = Column(None, None)


def _of_encoder(kept: tuple[Any, ...], rare: tuple[Any, ...] | None) -> Column:
    return Column(None, in_order(kept + (rare or ())), rare is not None)


def _merged(readings: list[Column], saw_all_rows: bool) -> Column:
    """One column, as several members read it. Only text rules out reading it as numbers."""
    categories = {category for own in readings for category in own.categories or ()}
    if _NUMERIC in readings and str not in map(type, categories):
        return _NUMERIC
    are_complete = (own.is_complete for own in readings if own != _NUMERIC)
    return Column(None, in_order(categories), (any if saw_all_rows else all)(are_complete))


def _categorical(model: Any) -> dict[int, Column]:
    """By position, and without names."""
    first = steps_of(model)[0]
    if type(first) is TableEncoder:
        pairs = enumerate(zip(first.categories_, first.rare_categories_, strict=True))
        return {j: _of_encoder(kept, rare) for j, (kept, rare) in pairs if kept is not None}
    if first._categories is not None:
        return {j: Column(None, own) for j, own in enumerate(first._categories) if own is not None}
    members = list(map(_categorical, getattr(first, "estimators_", ())))
    if not any(members):
        return {}
    features = getattr(first, "estimators_features_", None)
    readings: dict[int, list[Column]] = {}
    for place, member in enumerate(members):
        for at, j in enumerate(
            features[place].tolist() if features else range(first.n_features_in_)
        ):
            readings.setdefault(j, []).append(member.get(at, _NUMERIC))
    merged = {j: _merged(own, saw_all_rows=not features) for j, own in readings.items()}
    return {j: own for j, own in merged.items() if own != _NUMERIC}


def columns_of(model: Any) -> tuple[Column, ...]:
    first, categorical = steps_of(model)[0], _categorical(model)
    names = getattr(first, "feature_names_in_", None)
    if names is None and not categorical:  # there may be millions of sparse ones
        return (_NUMERIC,) * first.n_features_in_
    names = [None] * first.n_features_in_ if names is None else names
    return tuple(categorical.get(j, _NUMERIC)._replace(name=name) for j, name in enumerate(names))
