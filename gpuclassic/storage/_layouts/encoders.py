"""TableEncoder."""

from typing import Any

from gpuclassic.storage._errors import require
from gpuclassic.storage._fields import Field, Part, State
from gpuclassic.storage._kinds import NOT_NEGATIVE, Array, Categories, Range


def _restore(model: Any, state: State) -> None:
    model.categories_, model.scale_ = list(model.categories_), state["scale_"]
    model.rare_categories_ = list(model.rare_categories_)
    for kept, rare in zip(model.categories_, model.rare_categories_, strict=True):
        is_apart = rare is None or (kept and set(kept).isdisjoint(rare))
        require(is_apart, "rare_categories_ contradicts categories_")
    require(any(own != () for own in model.categories_), "it leaves out every column")
    require(len(model.mean_) == model.categories_.count(None), "a numeric column has no mean")
    require((model.scale_ is None) == (model.scale is None), "scale_ contradicts scale")
    require(model.scale_ is None or model.scale_.all(), "a scale is zero")


ENCODING = Part(
    "Encoding",
    (
        Field("categories_", Categories(), "Those that are kept. A column with none is left out"),
        Field(
            "rare_categories_",
            Categories(),
            "The others that the fit saw, or `null` if they are not listed",
        ),
        Field(
            "mean_", Array("float64", "numeric", Range(-1e101, 1e101)), "The numeric columns' means"
        ),
        Field("scale_", Array("float64", "numeric", NOT_NEGATIVE), "Their divisors", optional=True),
    ),
    _restore,
)
