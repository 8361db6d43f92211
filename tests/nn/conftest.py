"""Gives these tests the comparison with JAX."""

from against_jax import like_jax  # noqa: F401
