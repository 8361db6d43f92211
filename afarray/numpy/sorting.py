"""Sorting, and searching what is sorted."""

__all__: list[str] = []
