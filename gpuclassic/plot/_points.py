"""Rows as markers, or as a cloud if they are many. No class is drawn over the others."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import MaxNLocator

from gpuclassic._canvas import room_in, write
from gpuclassic.plot import _style as style
from gpuclassic.plot._cloud import Cloud
from gpuclassic.plot._frame import is_near
from gpuclassic.plot._inputs import Classes
from gpuclassic.plot._legend import MOST_CLASSES, Entry, marker_entry, note_entry
from gpuclassic.plot._tags import draw_tags
from gpuclassic.tree._export.notation import printable

#: Up to these numbers of rows, markers have outlines, have shapes, and are drawn one by one.
_OUTLINED, _SHAPED, _MARKED = 2_500, 5_000, 20_000
_MOST_NUMBERED = 60
_FULL_RINGS, _MOST_RINGS = 300, 2_000


def marker_area(ax: Any, rows: int) -> float:
    """In square points. Small axes get smaller markers."""
    return float(np.clip(500 / rows**0.5, 3, 36) * np.clip(room_in(ax).min() / 220, 0.3, 1))


def sample(count: int, most: int) -> np.ndarray:
    """The positions of all the rows, or of a random ``most`` of them, in order."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def _shape(markers: Any, codes: np.ndarray) -> None:
    """One collection holds every shape, so that the classes can be drawn in any order."""
    shapes = (MarkerStyle(shape) for shape in style.SHAPES)
    outlines = [shape.get_path().transformed(shape.get_transform()) for shape in shapes]
    markers.set_paths([outlines[place] for place in codes % len(outlines)])


def _has_shapes(points: np.ndarray) -> bool:
    return len(points) <= _SHAPED and points.shape[1] == 2


def draw_points(
    ax: Any,
    points: np.ndarray,
    colours: Any,
    codes: np.ndarray | None = None,
    areas: np.ndarray | None = None,
    *,
    shrunk: float = 1,
    shaded: bool = True,
) -> None:
    """The order is shuffled, or with ``areas``, the largest go first."""
    rows = len(points)
    order = np.random.default_rng(0).permutation(rows)
    if areas is not None:
        order = order[np.argsort(-areas[order], kind="stable")]
    colours = np.broadcast_to(colours, (rows, 3)).take(order, axis=0)
    if rows > _MARKED and areas is None:
        ax.add_artist(Cloud(ax, points.take(order, axis=0), colours, shaded))
        return
    markers = ax.scatter(
        *points[order].T,
        s=shrunk * marker_area(ax, rows) if areas is None else areas[order],
        c=colours,
        edgecolors=0.5 * colours if rows <= _OUTLINED else "none",
        linewidths=0.4,
        rasterized=rows > _OUTLINED,
        zorder=2,
        **({"depthshade": False} if points.shape[1] == 3 else {}),
    )
    if codes is not None and _has_shapes(points):
        _shape(markers, codes[order])


def _class_entry(name: str, code: int, shaped: bool) -> Entry:
    colour = style.colours_of(code)
    shape = style.shape_of(code) if shaped else "o"
    return marker_entry(name, shape, color=colour, mec=0.5 * colour, mew=0.4)


def _listed(sizes: np.ndarray) -> np.ndarray:
    """The classes that the legend names: all that are there, or else the largest."""
    return np.sort(np.argsort(-sizes, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(sizes))])


def draw_classes(
    ax: Any,
    points: np.ndarray,
    codes: np.ndarray,
    classes: Classes,
    *,
    areas: np.ndarray | None = None,
    also: np.ndarray | None = None,
    tagged: bool | None = False,
) -> dict[int, Entry]:
    """Return the legend's entries by code, for the rows' classes and for those in ``also``.

    ``tagged`` names the classes in the picture too. None does so if colours are too few.
    """
    draw_points(ax, points, style.colours_of(codes), codes, areas)
    sizes = np.bincount(codes, minlength=len(classes))
    if also is not None:
        sizes += np.bincount(also.ravel(), minlength=len(classes)) > 0
    listed, count = _listed(sizes).tolist(), np.count_nonzero(sizes)
    names = {code: classes.names[code] for code in listed}
    if tagged or (tagged is None and count > style.DISTINCT_COLOURS):
        names = draw_tags(ax, points, codes, names)
    entries = {code: _class_entry(names[code], code, _has_shapes(points)) for code in listed}
    if count > len(listed):
        entries[-1] = note_entry(f"and {count - len(listed):,} more")
    return entries


def draw_centres(
    ax: Any, centres: np.ndarray, codes: np.ndarray, text: str, numbered: bool = False
) -> Entry:
    """Large markers in the shapes of their classes, or discs with their numbers."""
    is_labelled = numbered and len(centres) <= _MOST_NUMBERED
    area = 170 if len(centres) <= style.DISTINCT_COLOURS else 120
    markers = ax.scatter(
        *centres.T,
        s=area if len(centres) <= _MOST_NUMBERED else 12,
        facecolors=style.paper() if numbered else style.colours_of(codes),
        edgecolors=style.ink(),
        linewidths=0.9 if numbered else 1.6,
        zorder=5,
    )
    if not numbered:
        _shape(markers, codes)
    for centre, code in zip(centres, codes, strict=True) if is_labelled else ():
        ax.annotate(str(code), centre, ha="center", va="center_baseline", size=7, zorder=6)
    width = 0.9 if numbered else 1.6
    return marker_entry(text, "o", mfc=style.paper(), mec=style.ink(), mew=width, ms=9)


def colour_bar(ax: Any, scale: Any, name: str | None, **options: Any) -> Any:
    is_3d = ax.name == "3d"
    bar = ax.figure.colorbar(scale, ax=ax, shrink=0.8, pad=0.12 if is_3d else 0.03, **options)
    write(bar.ax.yaxis.label, printable(name or ""))
    return bar


def draw_values(ax: Any, points: np.ndarray, values: np.ndarray) -> tuple[ScalarMappable, str]:
    """Return the scale of colours, and the ends at which a few far values lie beyond it."""
    kept = values[is_near(values)]
    scale = ScalarMappable(Normalize(kept.min(), kept.max()), colormaps[style.SCALE])
    if kept.min() == kept.max():
        scale.set_clim(kept[0] - (abs(kept[0]) or 1) / 10, kept[0] + (abs(kept[0]) or 1) / 10)
    draw_points(ax, points, scale.to_rgba(values)[:, :3], shaded=False)  # shade would read as value
    beyond = int(values.min() < kept.min()) + 2 * int(values.max() > kept.max())
    return scale, ("neither", "min", "max", "both")[beyond]


def value_entries(scale: Any) -> list[Entry]:
    """A scale of colours as part of a legend, where a colour bar would be in its way."""
    low, high = scale.get_clim()
    values = [v for v in MaxNLocator(6).tick_values(low, high)[::-1] if low <= v <= high]
    return [marker_entry(f"{value:.4g}", "o", color=scale.to_rgba(value)) for value in values]


def draw_rings(ax: Any, points: np.ndarray, areas: Any, text: str) -> Entry:
    """Set some rows apart. ``areas`` are those of their markers. Many rings are drawn fainter."""
    drawn = sample(len(points), _MOST_RINGS)
    widths = np.sqrt(np.broadcast_to(areas, len(points))[drawn])
    ax.scatter(
        *points[drawn].T,
        s=(1.4 * widths + 2.5) ** 2,
        facecolors="none",
        edgecolors=style.ink(),
        linewidths=np.clip(widths / 6, 0.3, 1),
        alpha=np.clip(_FULL_RINGS / max(len(drawn), 1), 0.35, 1),
        zorder=3,
    )
    count = f"{len(points):,}" + (f",\n{len(drawn):,} ringed" if len(drawn) < len(points) else "")
    entry = marker_entry(text, "o", mfc="none", mec=style.ink(), ms=9)
    return entry._replace(suffix=f" ({count})")
