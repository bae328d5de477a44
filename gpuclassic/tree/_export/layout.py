"""Where the boxes of a tree go, so that none overlap and little room is wasted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuclassic.tree._export.description import Visit

_BESIDE, _BELOW = 0.7, 1.9  # the gaps between boxes, in units of the font size


class Layout(NamedTuple):
    """In units of the font size, from the top left corner."""

    centres: np.ndarray
    widths: np.ndarray
    #: For each depth, the middle of the gap below its boxes.
    gaps: np.ndarray
    size: np.ndarray

    def font_size(self, room: np.ndarray) -> float:
        """The largest at which the tree fits in a width and a height."""
        return float((room / self.size).min())


def _joined(left: np.ndarray, right: np.ndarray) -> tuple[float, np.ndarray]:
    """Half the least distance between two subtrees' roots, and the outline of both.

    An outline holds the leftmost and rightmost edge at each depth, from its own root.
    """
    shared = min(len(left), len(right))
    half = ((left[:shared, 1] - right[:shared, 0]).max() + _BESIDE) / 2
    left, right = left - half, right + half
    both = np.stack([left[:shared, 0], right[:shared, 1]], axis=1)
    return half, np.concatenate([both, left[shared:], right[shared:]])


def lay_out(visits: Sequence[Visit], sizes: np.ndarray) -> Layout:
    """Centre each box over its children. ``visits`` are depth first, and left first."""
    outlines: list[np.ndarray] = []
    halves: dict[int | None, float] = {}
    for visit, (width, _) in zip(reversed(visits), sizes[::-1], strict=True):
        outline = np.array([[-width / 2, width / 2]])
        if visit.node in halves:  # its children came just before it
            halves[visit.node], below = _joined(outlines.pop(), outlines.pop())
            outline = np.concatenate([outline, below])
        outlines.append(outline)
        halves[visit.parent] = 0.0

    [outline] = outlines
    across: dict[int | None, float] = {None: _BESIDE / 2 - outline.min()}
    for node, _, parent, is_right in visits:
        across[node] = across[parent] + (halves[parent] if is_right else -halves[parent])

    depths, heights = np.array([visit.depth for visit in visits]), np.zeros(len(outline))
    np.maximum.at(heights, depths, sizes[:, 1])
    gaps = np.cumsum(heights + _BELOW) - _BELOW / 2 + _BESIDE / 2
    down = (gaps - (heights + _BELOW) / 2)[depths]
    centres = np.stack([[across[visit.node] for visit in visits], down], axis=1)
    return Layout(centres, sizes[:, 0], gaps, np.array([np.ptp(outline) + _BESIDE, gaps[-1]]))
