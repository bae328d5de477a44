"""One Python body, compiled by Numba for CPU threads and by cupyx.jit for CUDA."""
