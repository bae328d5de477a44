"""Very many points as one image, which is made again for each size, zoom and rotation."""

from typing import Any

import numpy as np
from matplotlib.image import BboxImage
from mpl_toolkits.mplot3d import proj3d
from scipy import ndimage

_DOT = 1.3  # points
_FAINTEST = 0.5


class Cloud(BboxImage):
    """A pixel has the colour of the last point that covers it.

    With ``shaded``, it is stronger where many do.
    """

    def __init__(self, ax: Any, points: np.ndarray, colours: np.ndarray, shaded: bool) -> None:
        super().__init__(ax.bbox, interpolation="nearest", origin="lower", zorder=2)
        self.points, self._faintest = points, _FAINTEST if shaded else 1
        self._colours = np.rint(255 * colours[:, :3]).astype(np.uint8)
        self.set_data(np.zeros((1, 1, 4), np.uint8))
        self.set_in_layout(False)

    def _shares(self) -> np.ndarray:
        """Each point's place in the axes, from 0 to 1."""
        ax: Any = self.axes
        flat = self.points
        if flat.shape[1] == 3:
            flat = np.stack(proj3d.proj_transform(*flat.T, ax.get_proj())[:2], axis=1)
        return (ax.transData + ax.transAxes.inverted()).transform(flat)

    def pixels(self, width: int, height: int, dot: int) -> np.ndarray:
        x, y = self._shares().T
        shown = np.flatnonzero((x >= 0) & (x < 1) & (y >= 0) & (y < 1))
        cells = (y[shown] * height).astype(np.intp) * width + (x[shown] * width).astype(np.intp)
        last = np.zeros(height * width, np.intp)
        np.maximum.at(last, cells, shown)
        last = ndimage.maximum_filter(last.reshape(height, width), dot, mode="constant")
        counts = np.bincount(cells, minlength=height * width).reshape(height, width)
        for axis in (0, 1):
            counts = ndimage.correlate1d(counts, np.ones(dot), axis, mode="constant")
        levels = np.log(np.maximum(counts, 1))
        strength = self._faintest + (1 - self._faintest) * levels / max(levels.max(), 1)
        return np.dstack([self._colours[last], (255 * strength * (counts > 0)).astype(np.uint8)])

    def draw(self, renderer: Any) -> None:
        if self.get_visible():
            zoom = renderer.get_image_magnification()
            width, height = np.maximum(np.rint(self.get_window_extent(renderer).size * zoom), 1)
            dot = max(round(renderer.points_to_pixels(_DOT) * zoom), 1)
            self.set_data(self.pixels(int(width), int(height), dot))
        super().draw(renderer)
