"""Clustering."""

from gpuclassic.cluster._choice import KChoice, choose_k
from gpuclassic.cluster._kmeans import KMeans

__all__ = ["KChoice", "KMeans", "choose_k"]
