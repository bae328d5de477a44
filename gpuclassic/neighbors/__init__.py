"""Methods that compare a row with stored rows or centroids."""

from gpuclassic.neighbors._centroid import NearestCentroid
from gpuclassic.neighbors._density import KernelDensity
from gpuclassic.neighbors._novelty import DensityNoveltyDetector
from gpuclassic.neighbors._prediction import KNeighborsClassifier, KNeighborsRegressor
from gpuclassic.neighbors._search import NearestNeighbors

__all__ = [
    "DensityNoveltyDetector",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelDensity",
    "NearestCentroid",
    "NearestNeighbors",
]
