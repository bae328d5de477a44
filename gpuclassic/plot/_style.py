"""The colour and the shape of each class, and the colours of everything else."""

import numpy as np
from matplotlib import rcParams
from matplotlib.colors import to_rgba_array

#: Petroff's colours for people with or without a colour vision deficiency. The last replaces his
#: second grey, which faint dots would confuse with the first.
_CODES = "3f90da ffa90e bd1f01 832db6 92dadd a96b59 e76300 b9ac70 94a4a2 24494d"
_BASE = to_rgba_array([f"#{code}" for code in _CODES.split()])[:, :3]
_COLOURS = np.concatenate([_BASE, 0.55 * _BASE, 0.5 + 0.5 * _BASE])
#: Their number shares no factor with that of the colours, so no pair repeats for 390 classes.
SHAPES = "os^DvPX<>phd*"

DISTINCT_COLOURS = len(_BASE)
BLUE, RED = tuple(_BASE[0]), tuple(_BASE[2])
GREY, SLATE = (0.5, 0.5, 0.5), (0.25, 0.28, 0.33)
SCALE = "viridis"


def colours_of(codes: np.ndarray | int) -> np.ndarray:
    return _COLOURS[codes % len(_COLOURS)]


def shape_of(code: int) -> str:
    return SHAPES[code % len(SHAPES)]


def ink() -> str:
    return rcParams["text.color"]


def paper() -> str:
    own = rcParams["axes.facecolor"]
    return "white" if own == "none" else own
