"""The names of classes, written on a map where their rows lie."""

from typing import Any

import numpy as np

from gpuclassic._canvas import write
from gpuclassic.plot import _style as style
from gpuclassic.tree._export.notation import printable

_LONGEST = 8
_CANDIDATES, _WITNESSES = 300, 1_000
#: Roughly a tag's height, and the width of one of its letters, as shares of the map.
_HEIGHT, _LETTER = 0.04, 0.02


def _place(rows: np.ndarray, taken: np.ndarray, span: np.ndarray, letters: int) -> np.ndarray:
    """A row where the rows are thick and no other tag is. Their mean may lie in another class."""
    candidates, witnesses = (rows[:: len(rows) // most + 1] for most in (_CANDIDATES, _WITNESSES))
    gaps = abs(candidates[:, None] - witnesses) / span
    thickness = (1 / (1 + (gaps.max(axis=2) / _HEIGHT) ** 2)).mean(axis=1)
    room = np.r_[_LETTER * (letters + 1), np.full(len(span) - 1, _HEIGHT)] * span
    clearance = (abs(candidates[:, None] - taken) / room).max(axis=2).min(axis=1, initial=1)
    return candidates[(thickness * clearance**4).argmax()]


def draw_tags(
    ax: Any, points: np.ndarray, codes: np.ndarray, names: dict[int, str]
) -> dict[int, str]:
    """Return the names for the legend. Long ones are keyed by a number, which the map shows."""
    tags = {code: printable(name) for code, name in names.items()}
    if max(map(len, tags.values())) > _LONGEST:
        tags = {code: str(key) for key, code in enumerate(names, 1)}
        names = {code: f"{tags[code]}: {name}" for code, name in names.items()}
    span = np.ptp(np.quantile(points[:: len(points) // 10_000 + 1], [0.02, 0.98], axis=0), axis=0)
    span, taken = np.where(span > 0, span, 1), np.empty((0, points.shape[1]))
    box = {"boxstyle": "round,pad=0.12", "fc": style.paper(), "ec": "none", "alpha": 0.75}
    size = 7 if len(tags) > style.DISTINCT_COLOURS else 9
    for code, text in tags.items():
        taken = np.vstack([taken, _place(points[codes == code], taken, span, len(text))])
        tag = ax.text(*taken[-1], "", ha="center", va="center", size=size, bbox=box, zorder=8)
        tag.set(weight="bold", clip_on=True, in_layout=False)
        write(tag, text)
    return names
