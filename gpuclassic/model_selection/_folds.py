"""The labels of a comparison, and the folds that all its methods share."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv

from gpuclassic._estimator import parameters as rules
from gpuclassic._estimator.base import on_host
from gpuclassic._estimator.targets import as_target, encode

#: In fewer rows than this, classes of a row or two are no sign of a wrong target.
_FEW_ROWS = 20


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def read_labels(y: Any, rows: int) -> tuple[list[Any], np.ndarray]:
    """The classes, and each row's position among them."""
    classes, codes = map(on_host, encode(as_target(y, rows, multi_output=False)))
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}, so nothing to tell apart."
        )
    if rows > _FEW_ROWS and 2 * len(classes) > rows:
        raise ValueError(
            f"y has {len(classes):,} different values in {rows:,} rows, like a quantity or an "
            "identifier. compare needs classes that repeat."
        )
    return classes.tolist(), codes


def _stratified(count: int, classes: list[Any], codes: np.ndarray, random_state: Any) -> list[Any]:
    rules.check("compare", "cv", count, rules.integer(2))
    sizes = np.bincount(codes)
    if sizes.max() < count:
        raise ValueError(
            f"{count} folds need a class of at least {count} rows, but the largest has "
            f"{sizes.max()}. Use more rows or fewer folds."
        )
    if rare := np.count_nonzero(sizes < count):
        message = (
            f"{rare} of the {len(classes)} classes cannot be tested in each of {count} folds. The "
            f"rarest, {classes[sizes.argmin()]!r}, has {sizes.min()} of the rows."
        )
        warnings.warn(message, UserWarning, stacklevel=4)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # it does not say which
        return list(
            StratifiedKFold(count, shuffle=True, random_state=random_state).split(codes, codes)
        )


def make_folds(cv: Any, classes: list[Any], codes: np.ndarray, random_state: Any) -> list[Fold]:
    if cv is None or rules.is_count(cv):
        pairs = _stratified(5 if cv is None else cv, classes, codes, random_state)
    else:
        pairs = list(check_cv(cv).split(np.empty((len(codes), 0)), codes))
    if not pairs or not all(len(part) for pair in pairs for part in pair):
        raise ValueError("cv must give at least one fold, each with rows to train on and to test.")
    rows = np.arange(len(codes), dtype=np.int64)
    try:  # this takes masks too, and a GPU would wrap a bad index silently
        return [Fold(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except IndexError as error:
        raise ValueError(f"cv names rows that X does not have: {error}") from error
