"""Read back what a picture holds."""

import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs

from gpuclassic.plot._style import colours_of

#: Text that Matplotlib would drop from a legend, read as a formula, or fail to parse.
AWKWARD = ["$5 to $10", r"$\frac{ a\$b $", "_hidden"]


def axes(**options):
    return Figure().add_subplot(**options)


def blobs(classes=3, rows=60, columns=2):
    return make_blobs(rows, columns, centers=classes, cluster_std=1.5, random_state=1)


def rendered(ax):
    ax.figure.draw_without_rendering()
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def notes(ax):
    return [text.get_text() for text in ax.texts if text.get_visible()]


def markers(ax):
    return [own for own in ax.collections if isinstance(own, PathCollection)]


def places(collection):
    return np.asarray(collection.get_offsets())


def rows_of(collection, X):
    """The row of X that each marker stands on."""
    gaps = abs(places(collection)[:, None] - X).max(axis=2)
    assert (gaps.min(axis=1) < 1e-9).all()
    return gaps.argmin(axis=1)


def codes_of(colours):
    return abs(np.asarray(colours)[..., None, :3] - colours_of(np.arange(30))).sum(-1).argmin(-1)


def regions(ax):
    """The middle of each tinted cell, and the code of its colour."""
    [image] = ax.images
    assert image.origin == "lower"
    left, right, bottom, top = image.get_extent()
    shares = (np.arange(len(image.get_array())) + 0.5) / len(image.get_array())
    x, y = np.meshgrid(left + (right - left) * shares, bottom + (top - bottom) * shares)
    return np.c_[x.ravel(), y.ravel()], codes_of(image.get_array()).ravel()


def contours(ax):
    """The vertices of each contour line, and whether it is dashed."""
    lines = (own for own in ax.collections if isinstance(own, ContourSet) and not own.filled)
    return [(own.get_paths()[0].vertices, own.get_linestyle()[0][1] is not None) for own in lines]
