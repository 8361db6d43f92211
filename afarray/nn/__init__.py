"""Functions for neural networks, with JAX's names and arguments."""

from afarray.nn import activations, initializers
from afarray.nn.activations import *  # noqa: F403
from afarray.nn.attention import dot_product_attention

__all__ = ["dot_product_attention", "initializers"]
__all__ += activations.__all__
