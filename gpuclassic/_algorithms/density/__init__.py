"""Kernel density estimates: the kernels, the mixture and the choice of its bandwidth."""
