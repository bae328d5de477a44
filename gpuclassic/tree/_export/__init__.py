"""A fitted tree, written out for people to read."""

from gpuclassic.tree._export.graphviz import export_graphviz
from gpuclassic.tree._export.picture import plot_tree
from gpuclassic.tree._export.text import export_text

__all__ = ["export_graphviz", "export_text", "plot_tree"]
