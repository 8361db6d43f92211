"""Lets unchanged JAX programs, and the libraries that they import, run on afarray."""
