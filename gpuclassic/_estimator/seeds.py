"""Seeds for the members of an ensemble."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

_MOST = np.iinfo(np.int32).max


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """From one integer, a longer list starts with the shorter."""
    return check_random_state(random_state).randint(_MOST, size=count).tolist()


def seeded(estimator: Any, seed: int) -> Any:
    """A clone whose own ``random_state`` is ``seed``. Those of its parts are drawn from that."""
    member = clone(estimator)
    names = member.get_params()
    inner = sorted(name for name in names if name.endswith("__random_state"))
    seeds = dict(zip(inner, draw_seeds(seed, len(inner)), strict=True)) if inner else {}
    return member.set_params(**seeds, **({"random_state": seed} if "random_state" in names else {}))
