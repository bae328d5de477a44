"""Ensembles. A member is handed X unchecked, so it must take just what its ensemble reads."""

import itertools
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from gpuclassic._algorithms.trees.sampling import Bootstrap, Draw, Subsample
from gpuclassic.ensemble._base import PackedMembers
from gpuclassic.ensemble._members import OverAnyClassifier
from gpuclassic.ensemble._samples import Sample
from gpuclassic.storage import _nesting
from gpuclassic.storage._errors import require
from gpuclassic.storage._fields import Field, Part, Record, State
from gpuclassic.storage._kinds import (
    ANY_FLOAT,
    NOT_NEGATIVE,
    SHARE,
    Array,
    Categories,
    Each,
    Range,
    Scalar,
    index_of,
)
from gpuclassic.storage._layouts.trees import runs_of_siblings

_COUNT = Range(1, 2**31)


def _lineage(model: Any) -> list[type]:
    """The classes down to the one that says how X is read."""
    if not isinstance(model, OverAnyClassifier):
        return [type(model)]
    return [type(model), *_lineage(model._template(fitting=not _nesting.is_fitted(model)))]


def _restore_members(model: Any, state: State) -> None:
    wanted = _lineage(model.estimator_)
    are_alike = all(_lineage(member) == wanted for member in model.estimators_)
    require(are_alike, "a member is of another kind than estimator_")
    model._packed_members = PackedMembers()
    if is_classifier(model):
        model.n_classes_ = len(model.classes_)


MEMBERS = Part(
    "Members",
    (
        Field("estimator_", _nesting.TEMPLATE, "What the members were cloned from"),
        Field("estimators_", _nesting.MEMBERS, "The fitted members"),
    ),
    _restore_members,
)
READING = Part(
    "Shared reading",
    (
        Field(
            "categories",
            Categories(),
            "Each column's categories, if the members are trees or `MixedNB`",
            lambda model: model._categories if model._shares_input(fitting=False) else None,
            optional=True,
        ),
    ),
    lambda model, state: setattr(model, "_categories", state["categories"]),
)


def _check_width(member: Any, width: int) -> None:
    taken = _nesting.steps_of(member)[0].n_features_in_
    require(taken == width, f"a member takes {taken} columns, but is given {width}")


def _check_columns(model: Any, member: Any, features: np.ndarray | None = None) -> None:
    _check_width(member, model.n_features_in_ if features is None else len(features))
    if not isinstance(model, OverAnyClassifier) or model._shares_input(fitting=False):
        known = model._categories
        if known and features is not None:
            known = tuple(known[j] for j in features.tolist())
        require(member._categories == known, "a member has other categories than it is given")
        if features is None:  # one object, as after a fit, is quick to compare with each tree's
            model._categories = member._categories


def _classes_of(member: Any) -> np.ndarray:
    classes = getattr(member, "classes_", None)
    if type(classes) is not np.ndarray:
        raise TypeError("a member is no classifier of one output")
    return classes


def _check_classes(member: Any, wanted: np.ndarray) -> None:
    is_same = _classes_of(member).tolist() == wanted.tolist()
    require(is_same, "a member has other classes than its ensemble")


def _runs(model: Any) -> list[list[Sample]] | None:
    """A tree that was put into a forest by hand has no sample."""
    own: Any = getattr(model, "_samples", None) or [getattr(m, "_sample", None) for m in model]
    if not all(own):
        return None
    return [list(run) for _, run in itertools.groupby(own, lambda sample: id(sample.draw))]


def _draw(run: State) -> Draw:
    rows, draws, ends, chances = (run[name] for name in ("rows", "draws", "ticket_ends", "chances"))
    if run["replace"]:
        is_ordered = ends is None or (ends[-1] > 0 and (np.diff(ends) >= 0).all())
        require(is_ordered and chances is None, "a sample's tickets are out of order")
        return Bootstrap(rows, draws, ends)
    available = rows if chances is None else np.count_nonzero(chances)
    is_whole = chances is None or abs(chances.sum() - 1) < 1e-9
    require(draws <= available and is_whole and ends is None, "a sample cannot be drawn")
    return Subsample(rows, draws, chances)


def _samples(state: State) -> list[Sample]:
    runs = ((_draw(run), run["seeds"].tolist()) for run in state["samples"] or ())
    return [Sample(draw, seed) for draw, seeds in runs for seed in seeds]


def _of_draw(name: str) -> Any:
    return lambda run: getattr(run[0].draw, name, None)


_RUN = (
    Field(
        "seeds",
        Array("int64", "seeds", NOT_NEGATIVE),
        "The seed of each member in the run",
        lambda run: np.array([sample.seed for sample in run]),
    ),
    Field("rows", Scalar(int, _COUNT, "population"), "The rows to draw from", _of_draw("rows")),
    Field("draws", Scalar(int, _COUNT), "How many each member drew", _of_draw("draws")),
    Field(
        "replace", Scalar(bool), "Whether with replacement", lambda r: type(r[0].draw) is Bootstrap
    ),
    Field(
        "ticket_ends",
        Array("int64", "population", Range(0, 2**51)),
        "With replacement and weights: the running sum of each row's number of tickets",
        _of_draw("ends"),
        optional=True,
    ),
    Field(
        "chances",
        Array("float64", "population", SHARE),
        "Without replacement, with weights: each row's chance",
        _of_draw("chances"),
        optional=True,
    ),
)
SAMPLES = Part(
    "Samples",
    (
        Field(
            "samples",
            Each("runs", Record(_RUN)),
            "How each run of consecutive members drew its rows. A warm start adds a run",
            _runs,
            optional=True,
        ),
    ),
)

_SCORE = Field("oob_score_", Scalar(float, ANY_FLOAT), "Their score", optional=True)
_LEFT_OUT = "from the members that did not draw a row, or NaN if all did"
VOTES = Part(
    "Out-of-bag votes",
    (
        Field(
            "oob_decision_function_",
            Array("float64", "rows classes", Range(nan=True)),
            f"The probabilities {_LEFT_OUT}",
            optional=True,
        ),
        _SCORE,
    ),
)
MEANS = Part(
    "Out-of-bag means",
    (
        Field(
            "oob_prediction_",
            Array("float64", "rows", Range(nan=True)),
            f"The prediction {_LEFT_OUT}",
            optional=True,
        ),
        _SCORE,
    ),
)


def _restore_forest(model: Any, state: State) -> None:
    require(type(model.estimator_) is model._member, "its members are not its kind of tree")
    model._describe_input()
    for member, *_ in runs_of_siblings(model.estimators_):
        _check_columns(model, member)
        if state.get("classes_") is not None:
            _check_classes(member, np.arange(model.n_classes_))
    samples = _samples(state)
    require(len(samples) in (0, len(model)), "it has another number of samples than of trees")
    for member, sample in zip(model, samples, strict=False):
        member._sample = sample


FOREST = (MEMBERS, SAMPLES._replace(restore=_restore_forest))


def _restore_bagging(model: Any, state: State) -> None:
    features, every = model.estimators_features_, np.arange(model.n_classes_)
    model._samples, model._is_forest = _samples(state), model._grows_as_forest(features)
    require(len(model._samples) == len(features) >= len(model), "a member has no sample")
    for member, own in zip(model, features, strict=False):
        _check_columns(model, member, model._some(own))
        classes = _classes_of(member)
        are_codes = classes.dtype.kind in "iu" and classes[0] >= 0 and classes[-1] < len(every)
        require(are_codes, "a member's classes are not positions among its ensemble's")
        if model._is_forest:
            _check_classes(member, every)


BAGGING = Part(
    "Bagging",
    (
        Field(
            "estimators_features_",
            Each("members", Array("int64", "drawn", index_of("features"))),
            "The columns that it takes",
        ),
    ),
    _restore_bagging,
)


def _restore_boosting(model: Any, state: State) -> None:
    votes = model.estimator_weights_[: len(model)]
    require(len(votes) == len(model) and votes.any(), "a member has no vote")
    for member, *_ in runs_of_siblings(model.estimators_):
        _check_columns(model, member)
        _check_classes(member, model.classes_)


BOOSTING = Part(
    "Boosting",
    (
        Field(
            "estimator_weights_",
            Array("float64", "rounds", Range(0, 1e200)),
            "Each member's vote, and then 0 for the rounds that were not needed",
        ),
        Field("estimator_errors_", Array("float64", "rounds", SHARE), "Its error, and then 1"),
    ),
    _restore_boosting,
)


def _voters(model: Any) -> list[tuple[str, Any]]:
    pairs = list(model.named_estimators_.items())
    voters = [id(member) for _, member in pairs if not isinstance(member, str)]
    require(voters == list(map(id, model.estimators_)), "they differ from estimators_")
    return pairs


def _restore_voting(model: Any, state: State) -> None:
    model._checked_members()
    model._adopt(dict(state["voters"]))
    model._weights([member for _, member in state["voters"]])
    for member in model.estimators_:
        _check_width(member, model.n_features_in_)
        _check_classes(member, np.arange(len(model.classes_)))
        is_able = model.voting == "hard" or hasattr(member, "predict_proba")
        require(is_able, "a member of a soft vote has no probabilities")


VOTING = Part(
    "Voting",
    (Field("voters", _nesting.named_models("drop"), "The fitted members, in order", _voters),),
    _restore_voting,
)
