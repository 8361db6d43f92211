"""Numerical methods: interpolation, differences, integrals and polynomials."""
