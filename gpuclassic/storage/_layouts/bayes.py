"""Naive Bayes. A file holds the sums, and the model follows from them and the parameters."""

import copy
import dataclasses
from typing import Any

import numpy as np

from gpuclassic._algorithms.bayes.summaries import Counts, Moments, Tallies
from gpuclassic.naive_bayes._base import NaiveBayes
from gpuclassic.naive_bayes._mixed import TableSummary, widths_of
from gpuclassic.storage._errors import require
from gpuclassic.storage._fields import Field, Part, State, host_job
from gpuclassic.storage._kinds import Array, Range

_SUM = Range(0, 1e250)  # which leaves room to add them up


def _are_equal(ours: Any, theirs: Any) -> bool:
    if dataclasses.is_dataclass(ours):
        names = [field.name for field in dataclasses.fields(ours)]
        return all(_are_equal(getattr(ours, name), getattr(theirs, name)) for name in names)
    if isinstance(ours, tuple) and isinstance(theirs, tuple):
        return all(map(_are_equal, ours, theirs))
    if ours is None or theirs is None:
        return ours is theirs
    return np.allclose(ours, theirs, 1e-12, 1e-12, True)  # it may be another machine's pickle


def check_unchanged(model: Any) -> None:
    """A parameter that was set after the fit has no effect yet, but would have one on loading."""
    if isinstance(model, NaiveBayes):
        model._check_parameters()
        again = copy.copy(model)._estimate(host_job())
        is_same = _are_equal(model._posterior, again)
        require(
            is_same, "its parameters have changed since the fit. Fit it again, or set them back"
        )


SIZES = Part(
    "Class weights",
    (
        Field(
            "class_weights",
            Array("float64", "classes", _SUM),
            "The weight of each class's rows",
            "_summary.sizes",
        ),
    ),
    lambda model, state: require(state["class_weights"].any(), "no class has any weight"),
)


def _restore_counts(model: Any, state: State) -> None:
    model._adopt(host_job(), Counts(state["class_weights"], state["totals"]))


COUNTS = Part(
    "Counts",
    (
        Field(
            "totals",
            Array("float64", "classes features", _SUM),
            "The weighted sums of the values, after any binarising",
            "_summary.totals",
        ),
    ),
    _restore_counts,
)


def _moment_fields(summary: str) -> tuple[Field, ...]:
    sums, means = Array("float64", "classes features", _SUM), Range(-1e101, 1e101)
    return (
        Field("weights", sums, "The weight of the values that are not gaps", f"{summary}.weights"),
        Field(
            "means",
            dataclasses.replace(sums, range=means),
            "Their means, or 0 without weight",
            f"{summary}.means",
        ),
        Field("variances", sums, "Their variances, before smoothing", f"{summary}.variances"),
    )


def _moments(state: State) -> Moments:
    return Moments(state["class_weights"], state["weights"], state["means"], state["variances"])


MOMENTS = Part(
    "Moments",
    _moment_fields("_summary"),
    lambda model, state: model._adopt(host_job(), _moments(state)),
)


def _tally_field(summary: str) -> Field:
    meaning = "The weight of each category, with the columns' categories side by side"
    return Field("tallies", Array("float64", "classes cells", _SUM), meaning, f"{summary}.totals")


def _tallies(state: State, widths: np.ndarray) -> Tallies:
    require(
        sum(widths.tolist()) == state["tallies"].shape[1], "tallies do not match the categories"
    )
    return Tallies(state["class_weights"], state["tallies"], widths)


TALLIES = Part(
    "Tallies",
    (
        Field(
            "widths",
            Array("int64", "features", Range(1)),
            "Each column's number of categories",
            "_summary.widths",
        ),
        _tally_field("_summary"),
    ),
    lambda model, state: model._adopt(host_job(), _tallies(state, state["widths"])),
)


def _restore_mixed(model: Any, state: State) -> None:
    tallies = _tallies(state, widths_of(model._categories))
    summary = TableSummary(_moments(state), tallies, model._categories, model._column_names())
    model._adopt(host_job(), summary)


MIXED = Part(
    "Moments and tallies",
    (*_moment_fields("_summary.moments"), _tally_field("_summary.tallies")),
    _restore_mixed,
)
