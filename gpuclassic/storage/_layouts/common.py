"""The parts that many classes have."""

from gpuclassic.storage._archive import MOST_COLUMNS
from gpuclassic.storage._fields import Field, Part
from gpuclassic.storage._kinds import Categories, Labels, Names, Range, Scalar, Text

INPUT = Part(
    "Input",
    (
        Field(
            "n_features_in_",
            Scalar(int, Range(1, MOST_COLUMNS), "features"),
            "The number of columns",
        ),
        Field("feature_names_in_", Names(), "Their names", optional=True),
        Field("device_", Text(), "Where the fit ran"),
    ),
)
CATEGORIES = Part(
    "Categories", (Field("categories", Categories(), "Each column's categories", "_categories"),)
)
CLASSES = Part("Classes", (Field("classes_", Labels(), "The label of each class"),))
