"""Sums of products written in index notation."""

__all__: list[str] = []
