"""A kernel density estimate, its novelty threshold, and the search for its bandwidth."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gpuclassic._backend.devices import to_host
from gpuclassic._estimator import parameters as rules
from gpuclassic.neighbors._density_base import DensityBase
from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import axes_or_new, bounds_of, frame, grid_over
from gpuclassic.plot._inputs import check_options
from gpuclassic.plot._legend import Entry, add_legend, line_entry, marker_entry, note_entry
from gpuclassic.plot._models import Model, View
from gpuclassic.plot._points import draw_points, marker_area, sample
from gpuclassic.plot._regions import level_line

_DENSITY = rules.instance("gpuclassic's KernelDensity or DensityNoveltyDetector", DensityBase)
#: The bandwidths of room around the rows. The other kernels end at one.
_REACHES = {"gaussian": 2.5, "exponential": 3.0}
_PAIRS = 6e9  # of a grid point and a training row, which a CPU core sums in a few seconds
#: The fewest and the most grid points on an axis, by the number of columns.
_RESOLUTIONS = {1: (600, 20_000), 2: (150, 400)}
_RUG_TICKS, _MOST_DOTS = 2_000, 1_000
_THRESHOLD: dict[str, Any] = {"color": style.RED, "linewidth": 1.2, "linestyle": "dashed"}
_CROSSES: dict[str, Any] = {"marker": "x", "color": style.RED, "mew": 1.1}


def _resolution(bounds: np.ndarray, bandwidth: float, rows: int) -> int:
    """Four points to a bandwidth, if that is affordable."""
    wanted = np.clip(4 * np.diff(bounds).max() / bandwidth, *_RESOLUTIONS[len(bounds)])
    return int(min(wanted, max((_PAIRS / rows) ** (1 / len(bounds)), 50)))


def _rug(ax: Axes, values: np.ndarray, bounds: np.ndarray, **look: Any) -> None:
    """Mark the values under the curve. One mark serves for those that would coincide."""
    cells = np.rint((values - bounds[0, 0]) / np.ptp(bounds) * _RUG_TICKS)
    values = values[np.unique(cells, return_index=True)[1]]
    ax.plot(values, np.full(len(values), 0.03), ls="", transform=ax.get_xaxis_transform(), **look)


def _curve(ax: Axes, grid: np.ndarray, heights: np.ndarray, threshold: float | None) -> list[Entry]:
    x = grid[:, 0]
    [line] = ax.plot(x, heights, color=style.BLUE, linewidth=1.6)
    ax.fill_between(x, heights, color=style.BLUE, alpha=0.2, linewidth=0)
    top = 1.06 * max(heights.max(), threshold or 0) or 1
    ax.set(ylim=(-0.07 * top, top), ylabel="density")
    if threshold is None:
        return [Entry(line, "density")]
    ax.axhline(threshold, **_THRESHOLD)
    look: dict[str, Any] = {"color": style.RED, "alpha": 0.1, "linewidth": 0}
    ax.fill_between(x, 0, 1, heights < threshold, transform=ax.get_xaxis_transform(), **look)
    return [Entry(line, "density"), Entry(Patch(**look), "below the threshold")]


def _contours(ax: Axes, grid: np.ndarray, logs: np.ndarray, offset: float | None) -> list[Entry]:
    if not (heights := np.exp(logs)).any():
        return []
    levels = MaxNLocator(9, steps=[1, 2, 2.5, 5, 10]).tick_values(0, heights.max())[1:]
    shades = colormaps["Blues"](np.linspace(0.15, 0.7, len(levels) - 1))
    ax.contourf(grid[..., 0], grid[..., 1], heights, levels, colors=shades, zorder=0)
    edges = colormaps["Blues"](np.linspace(0.45, 0.95, len(levels)))
    ax.contour(grid[..., 0], grid[..., 1], heights, levels, colors=edges, linewidths=0.5, zorder=3)
    if offset is not None:  # in logarithms, which are nearly straight across a cell
        level_line(ax, grid, np.maximum(logs, offset - 50), offset, **_THRESHOLD)
    bands = zip(shades, levels[:-1], strict=True)
    return [Entry(Patch(color=shade), f"density ≥ {low:.3g}") for shade, low in bands][::-1]


def _dots(ax: Axes, points: np.ndarray, is_novel: np.ndarray) -> list[Entry]:
    """Of many rows only a sample is drawn, or they would hide the contours."""
    drawn = sample(len(points), _MOST_DOTS)
    usual, novel = points[drawn][~is_novel[drawn]], points[is_novel]
    novel = novel[sample(len(novel), _MOST_DOTS)]
    if len(usual):
        draw_points(ax, usual, style.SLATE, shrunk=0.25 if len(usual) <= 300 else 0.1)
    size = 0.8 * marker_area(ax, 20 * len(novel) + 1) ** 0.5 + 1
    ax.plot(*novel.T, linestyle="", markersize=size, zorder=5, **_CROSSES)
    count = len(usual) + len(novel)
    return [note_entry(f"{count:,} of {len(points):,}\nrows are drawn")] * (count < len(points))


def _novel(rows: View, is_training: bool) -> np.ndarray:
    model = rows.model.last
    if not hasattr(model, "offset_"):
        return np.zeros(len(rows.points), bool)
    if is_training:
        return to_host(model.training_scores_) < model.offset_
    return rows.ask(model.predict, rows.points) == -1


def density(
    model: Any,
    X: Any = None,
    *,
    resolution: int | None = None,
    limits: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a density of one column as a curve, or of two as contours, with any novelty threshold.

    Parameters
    ----------
    model : fitted KernelDensity or DensityNoveltyDetector
        Or a pipeline that ends in one. It is drawn in the columns of that step.
    X : array of shape (n_samples, 1 or 2), optional
        New rows to mark, which a detector judges by ``predict``. By default the training rows
        are marked, and are judged by their leave-one-out densities.
    resolution : int, optional
        The number of grid points along each axis. By default it follows the bandwidth, and is
        lower for very many training rows.
    limits, legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import DensityNoveltyDetector, plot
    >>> detector = DensityNoveltyDetector().fit([[0], [1], [2], [3], [4]])
    >>> ax = plot.density(detector, [[2.5], [9]])
    >>> ax.get_legend().get_texts()[-1].get_text()
    'novel (1 of 2)'
    """
    check_options("density", locals(), resolution=rules.integer(2) + rules.NONE)
    fitted = Model.of("density", model, _DENSITY)
    estimate, training = fitted.last, fitted.training([1, 2])
    rows = training if X is None else fitted.inner(X, [1, 2])
    is_novel, bandwidth = _novel(rows, X is None), estimate.bandwidth_
    both = rows.points if X is None else np.vstack([training.points, rows.points])
    bounds = bounds_of(both, limits, reach=_REACHES.get(estimate._kernel.shape, 1) * bandwidth)
    grid = grid_over(bounds, resolution or _resolution(bounds, bandwidth, len(training.points)))
    logs = training.over(estimate.score_samples, grid)
    offset = getattr(estimate, "offset_", None)
    threshold = None if offset is None else math.exp(offset)

    ax = axes_or_new(ax)
    if len(bounds) == 1:
        entries, shape, notes = _curve(ax, grid, np.exp(logs), threshold), "|", []
        _rug(ax, rows.points[~is_novel, 0], bounds, marker=shape, color=style.SLATE, mew=0.6)
        _rug(ax, rows.points[is_novel, 0], bounds, **_CROSSES)
    else:
        entries, shape = _contours(ax, grid, logs, offset), "."
        notes = _dots(ax, rows.points, is_novel)
    frame(ax, bounds, rows.points, rows.names)
    entries.append(marker_entry("training rows" if X is None else "new rows", shape, c=style.SLATE))
    if threshold is not None:
        crosses = marker_entry("novel if left out" if X is None else "novel", **_CROSSES)
        entries.append(line_entry(f"threshold {threshold:.3g}", **_THRESHOLD))
        entries.append(crosses._replace(suffix=f" ({is_novel.sum():,} of {len(is_novel):,})"))
    if legend:
        add_legend(ax, entries + notes, f"bandwidth {bandwidth:.3g}")
    return ax


def mise_cost(model: Any, *, legend: bool = True, ax: Axes | None = None) -> Axes:
    """Draw the cost that ``bandwidth="mise"`` minimised, and the bandwidth that it chose.

    The cost is the integrated squared error less a constant, so it is negative near its minimum.

    Parameters
    ----------
    model : KernelDensity or DensityNoveltyDetector, fitted with ``bandwidth="mise"``
        Or a pipeline that ends in one. It may have any number of columns.
    legend, ax
        As in :func:`decision_regions`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from gpuclassic import KernelDensity, plot
    >>> ax = plot.mise_cost(KernelDensity(bandwidth="mise").fit([[0], [1], [3], [4], [9]]))
    >>> ax.get_xscale()
    'log'
    """
    check_options("mise_cost", locals())
    estimate = Model.of("mise_cost", model, _DENSITY).last
    if not hasattr(estimate, "mise_costs_"):
        raise ValueError("mise_cost needs a model that was fitted with bandwidth='mise'.")
    bandwidths, costs = to_host(estimate.mise_bandwidths_), to_host(estimate.mise_costs_)
    chosen = estimate.bandwidth_
    depth = -costs[abs(np.log(bandwidths / chosen)).argmin()]
    if not 0 < depth < math.inf:
        raise ValueError("The costs overflow or vanish, as they can with hundreds of columns.")

    ax = axes_or_new(ax)
    [curve] = ax.plot(bandwidths, costs, color=style.BLUE, marker="o", markersize=3)
    choice = ax.axvline(chosen, **_THRESHOLD)
    # The cost of narrow bandwidths can dwarf the dip that matters.
    top = min(np.nanmax(costs), 0.5 * depth)
    bottom = max(np.nanmin(costs), -2 * depth)
    margin = 0.06 * (top - bottom)
    ax.set(xscale="log", ylim=(bottom - margin, top + margin))
    ax.set(xlabel="bandwidth", ylabel="estimated MISE, less a constant")
    if legend:
        add_legend(ax, [Entry(curve, "cost"), Entry(choice, f"chosen: {chosen:.3g}")])
    return ax
