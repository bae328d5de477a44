"""A small, awkward run of every op. Its results must be the same with kernels and without.

Sizes are no multiples of a pack, and coordinates repeat, so that tails and ties are exercised.
"""

from gpuclassic._ops.examples import bayes, density, distances, svm, trees, umap
from gpuclassic._ops.examples.maker import EXAMPLES

__all__ = ["EXAMPLES", "bayes", "density", "distances", "svm", "trees", "umap"]
