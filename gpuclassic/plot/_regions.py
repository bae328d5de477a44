"""The plane, tinted by the class or the cluster that a model gives to each place."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from gpuclassic.plot import _style as style
from gpuclassic.plot._frame import grid_over
from gpuclassic.plot._inputs import Classes
from gpuclassic.plot._models import View

RESOLUTION = 400
_TINT = 0.2


def predicted(
    view: View, predict: Callable[[Any], Any], classes: Classes, bounds: np.ndarray, resolution: int
) -> np.ndarray:
    """The code of the class in each cell of a grid."""
    labels = view.over(predict, grid_over(bounds, resolution))
    return classes.codes(labels.ravel(), labels.size).reshape(labels.shape)


def tint(ax: Any, codes: np.ndarray, bounds: np.ndarray) -> None:
    ax.imshow(
        np.dstack([style.colours_of(codes), np.full(codes.shape, _TINT)]),
        extent=tuple(bounds.ravel()),
        origin="lower",
        aspect=ax.get_aspect(),
        interpolation="nearest",
        zorder=0,
    )


def _outline(ax: Any, codes: np.ndarray, bounds: np.ndarray) -> None:
    """Draw the edges between cells that differ. Pale tints alone are hard to tell apart."""
    up, across = np.nonzero(codes[:, 1:] != codes[:, :-1])
    upright = np.stack([across + 1, up], axis=1)[:, None] + [[0, 0], [0, 1], [np.nan, np.nan]]
    up, across = np.nonzero(codes[1:] != codes[:-1])
    level = np.stack([across, up + 1], axis=1)[:, None] + [[0, 0], [1, 0], [np.nan, np.nan]]
    corners = np.concatenate([upright, level]).reshape(-1, 2)
    x, y = (bounds[:, 0] + corners * np.diff(bounds)[:, 0] / len(codes)).T
    look: dict[str, Any] = {"color": style.GREY, "linewidth": 0.6}
    ax.add_line(Line2D(x, y, snap=False, zorder=2.5, rasterized=len(x) > 15_000, **look))


def draw_regions(ax: Any, codes: np.ndarray, bounds: np.ndarray) -> None:
    tint(ax, codes, bounds)
    _outline(ax, codes, bounds)


def level_line(
    ax: Any,
    grid: np.ndarray,
    heights: np.ndarray,
    level: float,
    color: Any,
    linewidth: float,
    linestyle: str = "solid",
) -> None:
    """The contour at one level, if the heights cross it."""
    if heights.min() < level < heights.max():
        look = {"colors": [color], "linewidths": linewidth, "linestyles": linestyle}
        ax.contour(grid[..., 0], grid[..., 1], heights, [level], zorder=4, **look)
