"""Decision trees."""

from gpuclassic.tree._classes import DecisionTreeClassifier, DecisionTreeRegressor
from gpuclassic.tree._export import export_graphviz, export_text, plot_tree

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "export_graphviz",
    "export_text",
    "plot_tree",
]
