"""Functions that read or replace elements by position or by mask."""

__all__: list[str] = []
