"""A legend beside the axes, which hides no data and stays small."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from gpuclassic._canvas import room_in, write
from gpuclassic.tree._export.notation import printable

MOST_CLASSES = 30
_SMALLEST_FONT = 6
_CONTEXT = 4  # characters that are kept before the first that differs
#: Characters in a line, and lines in an entry, for short legends and for long ones.
_ROOMY, _TIGHT, _LONG = (26, 3), (22, 1), 12


class Entry(NamedTuple):
    handle: Artist
    text: str
    #: Follows the text, however that is shortened.
    suffix: str = ""


def marker_entry(text: str, marker: str, **look: Any) -> Entry:
    return Entry(Line2D([], [], linestyle="", marker=marker, **look), text)


def line_entry(text: str, **look: Any) -> Entry:
    return Entry(Line2D([], [], **look), text)


def note_entry(text: str) -> Entry:
    return Entry(Line2D([], [], linestyle=""), "", text)


def _fitted(text: str, width: int, lines: int) -> str:
    """Names that are too long lose their middle, since they often differ only at one end."""
    text, most = printable(text), width * lines
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"
    return "\n".join(textwrap.wrap(text, width)) if len(text) > width else text


def _told_apart(texts: list[str], width: int, lines: int) -> list[str]:
    """Names that would be shortened to the same text lose their common start instead."""
    groups = defaultdict(set)
    for text in texts:
        groups[_fitted(text, width, lines)].add(text)
    shown = {}
    for short, group in groups.items():
        ends = zip(min(group), max(group), strict=False)
        start = max(next((j for j, (a, b) in enumerate(ends) if a != b), 0) - _CONTEXT, 0)
        for text in group:
            shown[text] = short if len(group) == 1 else _fitted(f"…{text[start:]}", width, lines)
    return [shown[text] for text in texts]


def _make_room(ax: Any, legend: Any) -> None:
    """Narrow the axes, as a colour bar does, in a figure that does not lay itself out."""
    figure, cell = ax.figure, ax.get_subplotspec()
    if figure.get_layout_engine() is not None or cell is None:
        return
    needed = (legend.get_window_extent().x1 - ax.bbox.x1) / figure.bbox.width
    box, whole = ax.get_position(original=True), cell.get_position(figure)
    edge = 0.99 if cell.is_last_col() else whole.x1 - 0.02
    width = max(edge - needed - box.x0, 0.4 * whole.width)
    if width < box.width:
        ax.set_position((box.x0, box.y0, width, box.height))
        ax.set_in_layout(True)  # a later tight_layout should still move it


def add_legend(ax: Any, entries: Sequence[Entry], title: str | None = None) -> None:
    if not entries:
        return
    is_long = len(entries) > _LONG
    names = _told_apart([entry.text for entry in entries], *(_TIGHT if is_long else _ROOMY))
    texts = [name + entry.suffix for name, entry in zip(names, entries, strict=True)]
    lines, height = sum(1.2 * text.count("\n") + 1.5 for text in texts), room_in(ax)[1]
    size = 8.0 if is_long else 9.0
    columns = 2 if is_long and lines * size > height else 1
    size = max(min(size, height * columns / lines), _SMALLEST_FONT)
    legend = ax.legend(
        [entry.handle for entry in entries],
        ["-"] * len(entries),  # Matplotlib may drop a label that starts with an underscore
        loc="upper left",
        bbox_to_anchor=(1.14 if ax.name == "3d" else 1.01, 1),
        ncols=columns,
        fontsize=size,
        title_fontsize=9,
        alignment="left",
        frameon=False,
        borderaxespad=0,
        labelspacing=0.4,
        columnspacing=0.8,
        handlelength=1.6,
        handletextpad=0.4,
    )
    for artist, text in zip(legend.get_texts(), texts, strict=True):
        write(artist, text)
    if title:
        legend.set_title("-")
        write(legend.get_title(), "\n".join(_fitted(line, *_ROOMY) for line in title.split("\n")))
    _make_room(ax, legend)
