"""Pictures of fitted models and of maps. It needs the ``plot`` extra, which is Matplotlib.

Every function takes ``ax``, or else makes a figure, and returns what it drew on.
"""

from gpuclassic._canvas import require_matplotlib

require_matplotlib()

from gpuclassic.plot._boosting import boosting_errors, boosting_weights
from gpuclassic.plot._choice import k_criteria
from gpuclassic.plot._classifiers import decision_regions, svm
from gpuclassic.plot._density import density, mise_cost
from gpuclassic.plot._distances import centroids, neighbors
from gpuclassic.plot._maps import clusters, embedding
from gpuclassic.plot._tree import tree

__all__ = [
    "boosting_errors",
    "boosting_weights",
    "centroids",
    "clusters",
    "decision_regions",
    "density",
    "embedding",
    "k_criteria",
    "mise_cost",
    "neighbors",
    "svm",
    "tree",
]
