"""UMAP: a fuzzy graph of neighbours, a spectral start, and a layout by gradient descent."""
