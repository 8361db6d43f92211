"""Function transformations."""

from afarray.transforms import rules

__all__ = ["rules"]
