"""Maps of data in few dimensions."""

from gpuclassic.manifold._umap import UMAP

__all__ = ["UMAP"]
