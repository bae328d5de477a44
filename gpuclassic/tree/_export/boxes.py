"""The lines and the colour of each node in a picture of a tree."""

import colorsys
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpuclassic._estimator import parameters as rules
from gpuclassic.tree._export.description import SHARED_RULES, Description
from gpuclassic.tree._export.notation import Digits, Markup

BOX_RULES = {
    **SHARED_RULES,
    **dict.fromkeys(("filled", "impurity", "node_ids", "proportion", "rounded"), rules.BOOLEAN),
    "class_names": rules.ARRAY + rules.BOOLEAN + rules.NONE,
    "label": rules.one_of("all", "root", "none"),
    "precision": rules.integer(0),
    "fill_colors": rules.ARRAY + rules.NONE,
}

# scikit-learn's lists break where NumPy breaks an array of byte strings: at 74 columns, with each
# item taking four more than its own.
_LINE, _AROUND_ITEM = 74, 4


def _wrapped(items: list[str]) -> list[str]:
    lines: list[list[str]] = [[]]
    used = 0
    for item in items:
        if lines[-1] and used + len(item) + _AROUND_ITEM > _LINE:
            lines.append([])
            used = 0
        lines[-1].append(item)
        used += len(item) + _AROUND_ITEM
    return ("[" + "\n".join(map(", ".join, lines)) + "]").split("\n")


@dataclass(frozen=True)
class Captions:
    """The options are those of ``export_graphviz``."""

    description: Description
    class_names: Any
    label: str
    impurity: bool
    node_ids: bool
    proportion: bool

    @classmethod
    def of(cls, options: Mapping[str, Any], markup: Markup) -> Self:
        """From the arguments that ``BOX_RULES`` names."""
        class_names = options["class_names"]
        description = Description(
            options["decision_tree"],
            markup,
            Digits(int(options["precision"]), padded=False),
            unnamed=markup.indexed.format("x", "{}"),
            feature_names=options["feature_names"],
            class_names=None if isinstance(class_names, bool | np.bool_) else class_names,
            show_missing=options["show_missing"],
        )
        shown = (options[name] for name in ("label", "impurity", "node_ids", "proportion"))
        return cls(description, class_names, *shown)

    def _values(self, node: int) -> list[str]:
        about = self.description
        if not about.is_classifier:
            return [about.mean(node)]
        if self.proportion:
            return _wrapped([about.digits.spell(share) for share in about.class_shares(node)])
        return _wrapped(about.spelt_weights(node))

    def _samples(self, node: int) -> str:
        sizes = self.description.tree.n_node_samples
        return (
            f"{np.round(100 * sizes[node] / sizes[0], 1)}%" if self.proportion else f"{sizes[node]}"
        )

    def _class(self, node: int) -> str | None:
        about = self.description
        if not about.is_classifier or self.class_names is None:
            return None
        if isinstance(self.class_names, bool | np.bool_):
            numbered = about.markup.indexed.format("y", about.majority(node))
            return numbered if self.class_names else None
        return about.class_name(node)

    def lines(self, node: int) -> list[str]:
        about = self.description
        values, *more_values = self._values(node)
        parts = [
            ("node ", f"{about.markup.number_sign}{node}" if self.node_ids else None),
            ("", None if about.is_leaf(node) else about.condition(node, alone=True)),
            (f"{about.criterion} = ", about.impurity(node) if self.impurity else None),
            ("samples = ", self._samples(node)),
            ("value = ", values),
            *(("", line) for line in more_values),
            ("class = ", self._class(node)),
        ]
        is_labelled = self.label == "all" or (self.label == "root" and node == 0)
        return [label + text if is_labelled else text for label, text in parts if text is not None]


def _rgb(colour: Any) -> tuple[float, ...]:
    if isinstance(colour, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
        return tuple(channel / 255 for channel in bytes.fromhex(colour[1:]))
    parts = np.asarray(colour)
    if parts.shape in ((3,), (4,)) and parts.dtype.kind in "fiu":
        if not ((parts >= 0) & (parts <= 1)).all():
            raise ValueError(f"fill_colors has {colour!r}, whose numbers are not from 0 to 1.")
        return tuple(parts[:3].tolist())
    try:
        from matplotlib.colors import to_rgb
    except ImportError as error:
        raise ImportError(
            f"fill_colors has {colour!r}. Without Matplotlib, a colour must be '#rrggbb' or three "
            "numbers from 0 to 1."
        ) from error
    return to_rgb(colour)


class Colours:
    """A node has its majority's colour, fading to white as the runner-up comes closer.

    In a regression tree the one colour fades from the highest mean to the lowest.
    """

    def __init__(self, description: Description, fill_colors: Any) -> None:
        self._description, tree = description, description.tree
        count = tree.max_n_classes
        if fill_colors is None:
            hues = np.arange(25, 385, 360 / count).astype(int) / 360 % 1
            palette: list[Any] = [colorsys.hsv_to_rgb(hue, 0.75, 0.9) for hue in hues]
        elif len(fill_colors) == count:
            palette = [_rgb(colour) for colour in fill_colors]
        else:
            raise ValueError(f"fill_colors has {len(fill_colors)} colours; the tree needs {count}.")
        self._palette = np.floor(255 * np.array(palette))
        self._lowest, self._range = tree.value.min(), np.ptp(tree.value)

    def _strength(self, node: int) -> float:
        about = self._description
        if not about.is_classifier:
            return (about.tree.value[node, 0, 0] - self._lowest) / (self._range or 1)
        second, first = np.sort(np.append(about.class_shares(node), 0))[-2:]
        return (first - second) / (1 - second)

    def of(self, node: int) -> str:
        """As ``#rrggbb``."""
        full, strength = self._palette[self._description.majority(node)], self._strength(node)
        return (
            "#" + np.rint(strength * full + (1 - strength) * 255).astype(np.uint8).tobytes().hex()
        )
