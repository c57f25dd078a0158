"""Triton kernels on the CPU: their IR, run on NumPy with every access checked."""
