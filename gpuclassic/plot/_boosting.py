"""AdaBoost, round by round."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuclassic._backend.devices import to_host
from gpuclassic._estimator import parameters as rules
from gpuclassic.ensemble import AdaBoostClassifier
from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import axes_or_new, bounds_of, frame, whole_ticks
from gpuclassic.plot._inputs import check_options
from gpuclassic.plot._legend import Entry, add_legend, marker_entry, note_entry
from gpuclassic.plot._models import Model, without_name_warnings
from gpuclassic.plot._points import draw_classes, draw_rings, marker_area, sample
from gpuclassic.plot._regions import RESOLUTION, draw_regions, predicted

_ADABOOST = rules.instance("gpuclassic's AdaBoostClassifier", AdaBoostClassifier)
_PAIR = (
    rules.Alternative("a pair (X, y)", lambda v: isinstance(v, tuple | list) and len(v) == 2),
    *rules.NONE,
)
_AREAS = (1.5, 600)  # the least and the most, in square points
_MOST_ROWS = 2_000
_MOST_DOTS = 60


def _drawn_rows(weights: np.ndarray) -> np.ndarray:
    """All of them, or else a sample and any that are far heavier than most."""
    heavy = np.argsort(weights)[-_MOST_ROWS // 20 :]
    heavy = heavy[weights[heavy] > 10 * weights.mean()]
    return np.union1d(sample(len(weights), _MOST_ROWS), heavy)


def boosting_weights(
    model: Any,
    X: Any,
    y: Any,
    round: int | None = None,
    *,
    sample_weight: Any = None,
    resolution: int = RESOLUTION,
    limits: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw one round: the rows with areas that follow their weights, and the learner's regions.

    The rows that this learner gets wrong are ringed. They weigh more in the next round.

    Parameters
    ----------
    model : fitted AdaBoostClassifier, or a pipeline that ends in one
    X : array of shape (n_samples, 2)
    y : array of shape (n_samples,)
        The training data. Of over 2,000 rows, a sample and the heaviest are drawn.
    round : int, optional
        Counted from 1. By default the last.
    sample_weight : array of shape (n_samples,), optional
        That of the fit.
    resolution, limits, legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import AdaBoostClassifier, plot
    >>> X, y = [[1, 0], [2, 1], [3, 0], [4, 1], [5, 0]], [0, 0, 1, 1, 0]
    >>> ax = plot.boosting_weights(AdaBoostClassifier(n_estimators=3).fit(X, y), X, y, round=1)
    >>> print(ax.get_legend().get_title().get_text())
    round 1 of 3
    error 0.2, vote 1.39
    """
    check_options("boosting_weights", locals(), round=rules.integer(1) + rules.NONE)
    fitted = Model.of("boosting_weights", model, _ADABOOST)
    booster, view, classes = fitted.last, fitted.outer(X), fitted.classes
    rounds, codes = len(booster.estimators_), classes.codes(y, len(view.points))
    if (done := (rounds if round is None else int(round)) - 1) >= rounds:
        raise ValueError(f"round={round}, but the model has only {rounds}.")
    with without_name_warnings():
        rows, learner = view.model.transformed(view.source), booster.estimators_[done]
        stages = booster.staged_sample_weight(rows, y, sample_weight)
        weights = to_host(next(itertools.islice(stages, done, None)))
        is_wrong = classes.codes(learner.predict(rows), len(codes)) != codes
    bounds = bounds_of(view.points, limits)
    regions = predicted(view, learner.predict, classes, bounds, resolution)

    ax, drawn = axes_or_new(ax), _drawn_rows(weights)
    points, ringed = view.points[drawn], is_wrong[drawn]
    unit = min(marker_area(ax, len(drawn)) / weights.mean(), _AREAS[1] / weights.max())
    areas = np.maximum(unit * weights[drawn], _AREAS[0])
    draw_regions(ax, regions, bounds)
    entries = list(draw_classes(ax, points, codes[drawn], classes, areas=areas).values())
    size = (unit * weights.mean()) ** 0.5
    entries.append(marker_entry("mean weight", "o", color=style.GREY, ms=size, mew=0))
    rings = draw_rings(ax, points[ringed], areas[ringed], "wrong")
    entries.append(rings._replace(suffix=f" ({is_wrong.sum():,})"))
    if len(drawn) < len(weights):
        entries.append(note_entry(f"{len(drawn):,} of {len(weights):,}\nrows are drawn"))
    frame(ax, bounds, view.points, view.names)
    if legend:
        error = to_host(booster.estimator_errors_)[done]
        vote = to_host(booster.estimator_weights_)[done]
        add_legend(ax, entries, f"round {done + 1} of {rounds}\nerror {error:.3g}, vote {vote:.3g}")
    return ax


def _staged_errors(fitted: Model, X: Any, y: Any) -> np.ndarray:
    rows = fitted.transformed(X)
    fitted.classes.codes(
        y, rows.shape[0] if hasattr(rows, "shape") else len(rows)
    )  # for its checks
    with without_name_warnings():
        return 1 - np.array(list(fitted.last.staged_score(rows, y)))


def boosting_errors(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    test: tuple[Any, Any] | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each learner's weighted error, and the error of the vote after each round.

    Parameters
    ----------
    model : fitted AdaBoostClassifier, or a pipeline that ends in one
    X, y : arrays, optional
        The training data, with any number of columns.
    test : pair of X and y, optional
        Rows that the fit did not see.
    legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import AdaBoostClassifier, plot
    >>> X, y = [[1], [2], [3], [4], [5]], [0, 0, 1, 1, 0]
    >>> ax = plot.boosting_errors(AdaBoostClassifier(n_estimators=3).fit(X, y), X, y)
    >>> [line.get_ydata().round(2).tolist() for line in ax.lines[:2]]
    [[0.2, 0.25, 0.17], [0.2, 0.2, 0.0]]
    """
    check_options("boosting_errors", locals(), test=_PAIR)
    fitted = Model.of("boosting_errors", model, _ADABOOST)
    if (X is None) != (y is None):
        raise ValueError("boosting_errors needs both X and y, or neither.")
    count = len(fitted.last.estimators_)
    learners = to_host(fitted.last.estimator_errors_)[:count]
    curves = [("each learner, on its weighted rows", learners, style.GREY, "o")]
    if X is not None:
        curves.append(("vote, on training rows", _staged_errors(fitted, X, y), style.BLUE, "s"))
    if test is not None:
        curves.append(("vote, on test rows", _staged_errors(fitted, *test), style.RED, "^"))

    ax, entries = axes_or_new(ax), []
    for text, errors, colour, shape in curves:
        look = {"color": colour, "marker": shape, "ms": 4, "markevery": count // _MOST_DOTS + 1}
        [line] = ax.plot(np.arange(1, count + 1), errors, lw=1.2, clip_on=False, **look)
        entries.append(Entry(line, text))
    chance = ax.axhline(1 - 1 / fitted.last.n_classes_, c=style.ink(), lw=0.8, ls="dotted")
    ax.set(xlabel="round", ylabel="error", xlim=(0.5, count + 0.5))
    ax.set_ylim(0, 1.05 * max(chance.get_ydata()[0], *(curve[1].max() for curve in curves), 0.01))
    whole_ticks(ax)
    if legend:
        add_legend(ax, [*entries, Entry(chance, "chance")])
    return ax
