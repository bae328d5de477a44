"""Devices, transfers, row blocks, threads, random numbers and the kernel compiler."""
