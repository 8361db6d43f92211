"""Sums of products: of matrices, by Einstein's notation, and by convolution."""
