"""Methods that compare a row with stored rows or centroids."""

from gpuclassic.neighbors._centroid import NearestCentroid
from gpuclassic.neighbors._prediction import KNeighborsClassifier, KNeighborsRegressor
from gpuclassic.neighbors._search import NearestNeighbors

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestCentroid", "NearestNeighbors"]
