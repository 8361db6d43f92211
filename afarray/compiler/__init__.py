"""The fusing compiler: from a graph of primitives to kernels and library calls. It does no I/O."""
