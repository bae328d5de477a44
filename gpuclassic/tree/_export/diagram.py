"""A tree's boxes and branches, as Matplotlib's artists. Importing it loads Matplotlib."""

import functools
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path

from gpuclassic._canvas import room_in, write
from gpuclassic.tree._export.boxes import Captions, Colours
from gpuclassic.tree._export.description import Visit
from gpuclassic.tree._export.layout import Layout, lay_out

_LARGEST_FONT = 12.0
_PADDING, _LINE_HEIGHT = 0.35, 1.22  # in units of the font size
_HINTING = 1.06  # small letters are widened to whole pixels
_SHARES = (1, 0.94, 0.88, 0.82, 0.76)
_HIDDEN_FILL = "#e4e4e4"


class Plan(NamedTuple):
    visits: list[Visit]
    texts: list[str]
    layout: Layout
    #: The depth of the deepest nodes shown. Boxes below it stand for whole subtrees.
    depth: int


class _Fitter(Artist):
    """Keeps the text in proportion when the axes change size. It is drawn before the text."""

    def __init__(self, ax: Axes, layout: Layout, texts: list[Annotation]) -> None:
        super().__init__()
        self._ax, self._layout, self._texts = ax, layout, texts
        self.set_in_layout(False)

    def fit(self, share: float = 1) -> float:
        """Set the font size to a share of the layout's, and return the layout's."""
        size = self._layout.font_size(room_in(self._ax))
        for text in self._texts:
            text.set_fontsize(np.clip(share * size, 1, _LARGEST_FONT))
        return size

    def draw(self, renderer: Any) -> None:
        """Letters that are rounded to whole pixels may come out too wide, and are then shrunk."""
        for share in _SHARES:
            room = renderer.points_to_pixels(self.fit(share)) * (self._layout.widths - _PADDING)
            boxes = zip(self._texts, room, strict=False)
            if all(text.get_window_extent(renderer).width <= most for text, most in boxes):
                break


class Diagram:
    def __init__(self, captions: Captions, colours: Colours | None, rounded: bool) -> None:
        self._captions, self._colours = captions, colours
        self._about, self._shape = captions.description, "round" if rounded else "square"
        font = FontProperties(size=100)
        self._width = functools.cache(
            lambda line: text_to_path.get_text_width_height_descent(line, font, False)[0] / 100
        )

    def _text(self, visit: Visit, depth: int) -> str:
        if visit.depth <= depth:
            return "\n".join(self._captions.lines(visit.node))
        last = visit.node  # nodes are numbered depth first
        while not self._about.is_leaf(last):
            last = self._about.tree.children_right[last]
        count = last - visit.node + 1
        return f"(...)\n{count:,} node{'s' * int(count > 1)}"

    def plan(self, depth: int) -> Plan:
        visits = list(self._about.walk(deepest=depth + 1))
        texts = [self._text(visit, depth) for visit in visits]
        sizes = [
            (_HINTING * max(map(self._width, lines)), _LINE_HEIGHT * len(lines))
            for lines in (text.split("\n") for text in texts)
        ]
        return Plan(visits, texts, lay_out(visits, np.array(sizes) + 2 * _PADDING), depth)

    def plan_to_fit(self, room: np.ndarray, smallest_font: float) -> Plan:
        """As many levels as fit in a width and a height, in points, and at least the root."""
        best = self.plan(0)
        for depth in range(1, self._about.tree.max_depth + 1):
            deeper = self.plan(depth)
            if deeper.layout.font_size(room) < smallest_font:
                break
            best = deeper
        return best

    def _box(self, ax: Axes, plan: Plan, place: int) -> Annotation:
        visit = plan.visits[place]
        fill = self._colours.of(visit.node) if self._colours else "white"
        fill = _HIDDEN_FILL if visit.depth > plan.depth else fill
        is_dark = np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) < 0.45
        box = ax.annotate(
            "",
            tuple(plan.layout.centres[place]),
            ha="center",
            va="center",
            color="white" if is_dark else "black",
            bbox={"boxstyle": f"{self._shape},pad={_PADDING}", "fc": fill, "ec": "0.3", "lw": 0.7},
        )
        write(box, plan.texts[place])
        return box

    def _branches(self, ax: Axes, plan: Plan) -> list[Annotation]:
        """Draw them, and return the answers on the root's two."""
        centres = dict(zip((v.node for v in plan.visits), plan.layout.centres, strict=True))
        lines, answers = [], []
        for node, depth, parent, is_right in plan.visits:
            if parent is None:
                continue
            start, end, bend = centres[parent], centres[node], plan.layout.gaps[depth - 1]
            lines.append([start, (start[0], bend), (end[0], bend), end])
            if depth == 1:
                side, shift = ("left", 3) if is_right else ("right", -3)
                placing = {"textcoords": "offset points", "ha": side, "va": "center"}
                answers.append(
                    ax.annotate(str(not is_right), (end[0], bend), (shift, 0), **placing)  # type: ignore[arg-type]
                )
        ax.add_collection(LineCollection(lines, colors=rcParams["text.color"], linewidths=0.7))
        return answers

    def draw(self, ax: Axes, plan: Plan, font_size: float | None) -> list[Annotation]:
        """Replace the content of ``ax``. Return the boxes, depth first, and then the answers."""
        ax.clear()
        ax.set_axis_off()
        texts = [self._box(ax, plan, place) for place in range(len(plan.visits))]
        texts += self._branches(ax, plan)
        ax.set(xlim=(0, plan.layout.size[0]), ylim=(plan.layout.size[1], 0))
        for text in texts:
            text.set(in_layout=False, fontsize=font_size or _LARGEST_FONT)
        if font_size is None:
            fitter = _Fitter(ax, plan.layout, texts)
            ax.add_artist(fitter)
            fitter.fit()
        if plan.depth < (deepest := self._about.tree.max_depth):
            shown = sum(visit.depth <= plan.depth for visit in plan.visits)
            note = (
                f"Cut at depth {plan.depth} of {deepest}: "
                f"{shown:,} of {self._about.tree.node_count:,} nodes are shown"
            )
            ax.text(0.5, 0, note, transform=ax.transAxes, ha="center", va="top", size="small")
        return texts
