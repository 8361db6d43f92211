"""Quantiles, weighted averages and covariances."""

__all__: list[str] = []
