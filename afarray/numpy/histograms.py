"""Histograms and counts."""

__all__: list[str] = []
