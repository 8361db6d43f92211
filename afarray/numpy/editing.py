"""Functions that insert, delete and append elements."""

__all__: list[str] = []
