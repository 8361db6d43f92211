"""Draws how many times as fast as JAX, or as another peer, afarray ran each program."""

from __future__ import annotations

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw(speeds: dict[str, float], title: str, path: Path) -> None:
    names = sorted(speeds, key=speeds.__getitem__)
    figure = Figure(figsize=(7, 1 + 0.25 * len(names)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7ab9" if speeds[name] >= 1 else "#d1603d" for name in names]
    bars = axes.barh(names, [speeds[name] - 1 for name in names], left=1, color=colours)
    axes.bar_label(bars, [f"{speeds[name]:.1f}x" for name in names], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(
        xscale="log",
        title=title,
        xlim=(min(*speeds.values(), 1) / 1.6, max(*speeds.values(), 1) * 1.6),
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_formatter("")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "afarray"}):
        figure.savefig(path, metadata={"Date": None})
