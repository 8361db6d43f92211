"""Factorisations of small matrices, composed of the primitives that kernels are made from."""
