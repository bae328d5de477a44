"""The axes of a picture, and the part of space that they show."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gpuclassic._canvas import room_in, write
from gpuclassic._estimator.base import on_host
from gpuclassic.tree._export.notation import printable_lines

_MARGIN = 0.06
_FAR = 3  # times the width of the bulk of the rows
_MOST_STRETCH = 5
_BOX_SHAPES = (0.6, 1.0)  # the least and the most height for the width


def new_figure(size: tuple[float, float] | None = None) -> Any:
    from matplotlib import pyplot  # it chooses a backend, which users of Figure may not want

    return pyplot.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None, columns: int = 2) -> Any:
    if ax is not None:
        return ax
    return new_figure((7.2, 4.8)).add_subplot(projection="3d" if columns == 3 else None)


def whole_ticks(ax: Axes) -> None:
    """For a horizontal axis that counts."""
    ax.xaxis.set_major_locator(MaxNLocator(11, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def is_near(values: np.ndarray) -> np.ndarray:
    """False for a few values that lie so far out that they would squeeze the rest into a dot."""
    if (count := len(values)) < 10:
        return np.ones(count, bool)
    few = max(1, min(count // 50, 5), count // 500)
    low, high = np.partition(values, [few, -few - 1])[[few, -few - 1]]
    reach = _FAR * (high - low) or np.inf
    return (values >= low - reach) & (values <= high + reach)


def _as_bounds(limits: Any, columns: int) -> np.ndarray:
    problem = ValueError(
        f"limits must be 'all', None, or a finite (low, high) for each of the {columns} columns. "
        f"Got {limits!r} instead."
    )
    try:
        bounds = np.array(on_host(limits), dtype=np.float64, ndmin=2)
    except (TypeError, ValueError) as error:
        raise problem from error
    if (
        bounds.shape != (columns, 2)
        or not np.isfinite(bounds).all()
        or (np.diff(bounds) <= 0).any()
    ):
        raise problem
    return bounds


def bounds_of(
    points: np.ndarray,
    limits: Any,
    *,
    including: np.ndarray | None = None,
    reach: float = 0,
    to_scale: bool = False,
    ax: Axes | None = None,
) -> np.ndarray:
    """The low and the high end of each column.

    Unless ``limits`` gives them, they leave ``reach`` around the points and hold ``including``.
    Those ``to_scale`` are widened to a box that suits ``ax``.
    """
    if limits is not None and not isinstance(limits, str):
        return _as_bounds(limits, points.shape[1])
    shown = slice(None) if limits else np.all([is_near(column) for column in points.T], axis=0)
    kept = [column[shown] for column in points.T]
    ends = np.array([[column.min() - reach, column.max() + reach] for column in kept]).T
    if including is not None:
        ends = np.concatenate([ends, including])
    middle, widths = (ends.min(axis=0) + ends.max(axis=0)) / 2, np.ptp(ends, axis=0)
    flat = widths <= 1e-12 * abs(middle)
    widths = np.where(flat, np.maximum(widths.max(), abs(middle) / 10), widths)
    widths = np.where(widths > 0, widths, 1.0) * (1 + 2 * _MARGIN)
    bounds = np.stack([middle - widths / 2, middle + widths / 2], axis=1)
    return _widened(bounds, *_box_shapes(ax)) if to_scale and suits_one_scale(bounds) else bounds


def suits_one_scale(bounds: np.ndarray) -> bool:
    widths = np.diff(bounds)
    return len(widths) == 2 and widths.max() <= _MOST_STRETCH * widths.min()


def _box_shapes(ax: Axes | None) -> tuple[float, float]:
    """Given axes keep their own shape if they can, so that pictures side by side match."""
    if ax is None:
        return _BOX_SHAPES
    width, height = room_in(ax)
    shape = float(np.clip(height / width, *_BOX_SHAPES))
    return shape, shape


def _widened(bounds: np.ndarray, least: float, most: float) -> np.ndarray:
    width, height = np.diff(bounds)[:, 0]
    extra = np.maximum([height / most - width, width * least - height], 0)
    return bounds + extra[:, None] * [-0.5, 0.5]


def grid_over(bounds: np.ndarray, resolution: int) -> np.ndarray:
    """The middles of equal cells. In a plane it has the shape (rows, columns, 2), as images do."""
    shares = (np.arange(resolution) + 0.5) / resolution
    return np.stack(np.meshgrid(*(low + (high - low) * shares for low, high in bounds)), axis=-1)


def _count_hidden(ax: Any, points: np.ndarray) -> None:
    """Say how many points are out of sight, also after a zoom."""
    letters = "xyz"[: points.shape[1]]
    note = ax.annotate(
        "", (1, 1), (-4, -4), "axes fraction", "offset points", ha="right", va="top", size="small"
    )
    note.set(bbox={"fc": ax.get_facecolor(), "ec": "none", "alpha": 0.8, "pad": 1.5}, zorder=9)

    def update(_: Any) -> None:
        inside = np.ones(len(points), bool)
        for letter, column in zip(letters, points.T, strict=True):
            low, high = sorted(getattr(ax, f"get_{letter}lim")())
            inside &= (column >= low) & (column <= high)
        count = len(points) - np.count_nonzero(inside)
        note.set_text(f"{count:,} {'row is' if count == 1 else 'rows are'} out of view")
        note.set_visible(bool(count))

    update(ax)
    for letter in letters:
        ax.callbacks.connect(f"{letter}lim_changed", update)


def frame(
    ax: Any, bounds: np.ndarray, points: np.ndarray, names: list[str] | None, to_scale: bool = False
) -> None:
    """Set the limits and name the axes. ``to_scale`` keeps circles round, if there is room."""
    for j, (letter, ends) in enumerate(zip("xyz", bounds, strict=False)):
        getattr(ax, f"set_{letter}lim")(*ends)
        name = printable_lines(names[j]) if names else f"x[{j}]"
        write(getattr(ax, f"{letter}axis").label, name)
    if to_scale and suits_one_scale(bounds):
        ax.set_aspect("equal")
    _count_hidden(ax, points)
