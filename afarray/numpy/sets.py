"""Unique elements and set operations."""

__all__: list[str] = []
