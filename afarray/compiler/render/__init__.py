"""Prints kernels as C, CUDA C or OpenCL C."""
