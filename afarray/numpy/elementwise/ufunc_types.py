"""Marks the functions of two operands, whose methods `ufunc_types.pyi` declares to editors."""

from __future__ import annotations

from typing import Any

from afarray.runtime.eager import binary

__all__ = ["binary", "has_methods"]


def has_methods(function: Any) -> Any:
    """Change nothing but the function's declared type."""
    return function
