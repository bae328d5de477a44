"""The criteria for the number of clusters, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuclassic._algorithms.choosing.criteria import _STABLE
from gpuclassic._canvas import AXES
from gpuclassic._estimator import parameters as rules
from gpuclassic.cluster import KChoice, KMeans
from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import new_figure, whole_ticks
from gpuclassic.plot._models import Model

#: The column of the table that each criterion reads, and the name of its axis.
_COLUMNS = {
    "elbow": ("inertia", "inertia"),
    "silhouette": ("silhouette", "mean silhouette"),
    "prediction_strength": ("prediction_strength", "prediction strength"),
    "gap": ("gap", "gap to structureless data"),
}
_PANEL = (3.4, 3.3)  # inches


def _as_choice(choice: Any) -> KChoice:
    if isinstance(choice, KChoice):
        return choice
    kind = rules.instance("the result of choose_k, or gpuclassic's KMeans", KMeans)
    kmeans = Model.of("k_criteria", choice, kind).last
    if not hasattr(kmeans, "choice_"):
        raise ValueError("k_criteria needs a KMeans that was fitted with n_clusters='auto'.")
    return kmeans.choice_


def _panels(ax: Any, count: int) -> np.ndarray:
    if ax is None:
        return new_figure((count * _PANEL[0], _PANEL[1])).subplots(1, count, squeeze=False)[0]
    panels = np.ravel(np.array(ax, dtype=object))
    if len(panels) != count:
        raise ValueError(f"ax must hold one Axes for each of {count} criteria, not {len(panels)}.")
    for panel in panels:
        rules.check("k_criteria", "ax", panel, AXES[:1])
    return panels


def _mark_strength(ax: Axes, table: dict[str, np.ndarray]) -> None:
    """Show why a k that is stable may still have been passed over."""
    ax.axhline(_STABLE, color=style.GREY, linewidth=0.9, linestyle="dashed")
    ax.set_ylim(-0.03, 1.06)
    ks, strengths = table["k"], table["prediction_strength"]
    if (is_empty := (strengths > _STABLE) & ~table["passes"]).any():
        ax.plot(ks[is_empty], strengths[is_empty], "o", ms=5, c=style.BLUE, mfc=style.paper())
        ax.set_xlabel(f"{ax.get_xlabel()}\n(hollow: no better than noise)")


def _draw(ax: Axes, choice: KChoice, criterion: str) -> None:
    column, name = _COLUMNS[criterion]
    ks, values = choice.table["k"], choice.table[column]
    ax.plot(ks, values, color=style.BLUE, marker="o", markersize=5)
    margin = max(0.5, 0.04 * np.ptp(ks))
    ax.set(xlabel="number of clusters, k", ylabel=name, xlim=(ks[0] - margin, ks[-1] + margin))
    whole_ticks(ax)
    if criterion == "elbow" and 0 < 20 * values.min() < values.max():
        ax.set_yscale("log")  # on which the elbow is found
    if criterion == "silhouette":  # on a scale of its own, noise would seem to have a clear peak
        ax.set_ylim(np.nanmin(values, initial=0) - 0.03, 1.06)
    if criterion == "prediction_strength":
        _mark_strength(ax, choice.table)
    title = criterion.replace("_", " ")
    if (k := choice.choices.get(criterion)) is not None:
        ax.plot([k], values[ks == k], "o", ms=12, mfc="none", mec=style.RED, mew=1.5)
        title += f": k = {k}"
    ax.set_title(title, size="medium", weight="bold" if criterion == choice.criterion else "normal")


def k_criteria(
    choice: Any,
    criteria: str | Sequence[str] = ("elbow", "silhouette", "prediction_strength"),
    *,
    ax: Any = None,
) -> Any:
    """Draw the elbow and the other criteria against k, with a ring on the k that each one picks.

    The criterion that set ``choice.k`` has a bold title.

    Parameters
    ----------
    choice : KChoice, or KMeans fitted with ``n_clusters="auto"``
        Or a pipeline that ends in one.
    criteria : str or sequence of str, default=("elbow", "silhouette", "prediction_strength")
        Any of these, and "gap".
    ax : Axes, or a sequence with one for each criterion, optional
        By default, those of a new figure.

    Returns
    -------
    Axes or array of Axes
        One Axes if ``criteria`` is a str.

    Examples
    --------
    >>> from gpuclassic import choose_k, plot
    >>> choice = choose_k([[0], [1]] * 10 + [[20], [21]] * 10, ks=[1, 2, 3], random_state=0)
    >>> plot.k_criteria(choice, "elbow").get_title()
    'elbow: k = 2'
    """
    found = _as_choice(choice)
    names = list(criteria) if isinstance(criteria, list | tuple) and criteria else [criteria]
    for name in names:
        rules.check("k_criteria", "criteria", name, rules.one_of(*_COLUMNS))
    panels = _panels(ax, len(names))
    for panel, name in zip(panels, names, strict=True):
        _draw(panel, found, str(name))
    return panels[0] if isinstance(criteria, str) else panels
