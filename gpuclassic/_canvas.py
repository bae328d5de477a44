"""What every picture needs of Matplotlib, which is optional and so is imported late."""

import importlib
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuclassic._estimator import parameters as rules

if TYPE_CHECKING:
    from matplotlib.text import Text


def require_matplotlib() -> None:
    try:
        importlib.import_module("matplotlib")
    except ImportError as error:
        raise ImportError(
            "Pictures need Matplotlib, which comes with the 'plot' extra: "
            "pip install 'gpuclassic[plot]'",
            name="matplotlib",
        ) from error


def _is_axes(value: Any) -> bool:
    from matplotlib.axes import Axes

    return isinstance(value, Axes)


AXES = (
    rules.Alternative("one 2-D Matplotlib Axes", lambda v: _is_axes(v) and v.name != "3d"),
    *rules.NONE,
)
AXES_3D = (
    rules.Alternative(
        "an Axes made with projection='3d', for three columns,",
        lambda value: _is_axes(value) and value.name == "3d",
    ),
    *rules.NONE,
)


def write(artist: "Text", text: str) -> None:
    """Show ``text`` as it is typed, and not as mathtext or TeX."""
    artist.set_text(text)
    artist.set_usetex(False)
    if "$" in text:  # or else an axis could not be given a formula later
        artist.set_parse_math(False)


def room_in(ax: Any) -> np.ndarray:
    """The width and height of some axes, in points."""
    return ax.bbox.size * 72 / ax.figure.dpi
