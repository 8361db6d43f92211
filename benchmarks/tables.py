"""Markdown tables, a line at a time, so that a row can be printed as soon as it is measured."""

from __future__ import annotations

import statistics
from collections.abc import Collection


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def header(title: str, *cells: str) -> str:
    return f"\n### {title}\n\n{row(*cells)}\n{row(*['---'] * len(cells))}"


def number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def mean(ratios: Collection[float]) -> str:
    return f"**{statistics.geometric_mean(ratios):.2f}x**" if ratios else ""
