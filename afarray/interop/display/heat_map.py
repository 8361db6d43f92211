"""A small picture of an array, with its legend."""

from __future__ import annotations

import base64
import struct
import zlib

import numpy as np

from afarray.core.array import Array
from afarray.core.quiet import quiet
from afarray.interop.display.markup import MUTED, Markup, tag
from afarray.interop.display.sampling import fetch

_CELLS = 64  # at most, along each side
_SIDE, _STRIP, _LARGEST_CELL = 128, 256, 20  # in pixels
_APART = "margin-right:8px"

# Evenly spaced colours of viridis, and then one for each value that has no place on a scale.
_STOPS = [(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)]
_SPECIAL = {"nan": (160, 160, 160), "inf": (230, 60, 50), "-inf": (240, 140, 230)}
_LEVELS = 64
_SCALE = [
    np.interp(np.linspace(0, len(_STOPS) - 1, _LEVELS), range(len(_STOPS)), channel)
    for channel in zip(*_STOPS, strict=True)
]
_PALETTE = np.vstack([np.transpose(_SCALE).round(), *_SPECIAL.values()]).astype(np.uint8)


def heat_map(x: Array) -> Markup:
    """Draw evenly spaced elements of the two longest axes, at the start of the other axes."""
    longest = sorted(range(x.ndim), key=lambda axis: x.shape[axis])[-2:]
    steps = {axis: -(-x.shape[axis] // _CELLS) for axis in sorted(longest)}
    positions = [range(0, n, steps.get(axis, n)) for axis, n in enumerate(x.shape)]
    values = fetch(x, positions).reshape(-1, len(positions[max(steps)]))
    values = values.astype(np.float32) if values.dtype.kind == "V" else values  # bfloat16

    index = [
        "0" if axis not in steps else ":" if steps[axis] == 1 else f"::{steps[axis]}"
        for axis in range(x.ndim)
    ]
    shown = "x" if values.size == x.size and x.ndim < 3 else f"x[{', '.join(index)}]"
    if values.dtype.kind == "c":
        shown = f"abs({shown})"
    colours, legend = quiet().run(_colour, values)

    rows, columns = colours.shape
    cell = min(_LARGEST_CELL, _SIDE // rows, _STRIP // columns)
    height, width = (max(cell, _LARGEST_CELL // count) for count in colours.shape)
    picture = _image(colours.repeat(height, 0).repeat(width, 1), f"heat map of {shown}")
    notes = [legend] if shown == "x" else [legend, tag("span", shown, style=MUTED)]
    return tag("div", picture, *(tag("div", note, style="font-size:11px") for note in notes))


def _colour(values: np.ndarray) -> tuple[np.ndarray, Markup]:
    """Return each value's place in the palette, and the legend."""
    if values.dtype.kind == "c":
        values = np.abs(values.astype(np.complex128))
    colours, legend = np.zeros(values.shape, np.uint8), []
    finite = np.isfinite(values)
    if values.dtype.kind == "b":
        colours[values] = _LEVELS - 1
        legend += [_swatch(0, "False"), _swatch(_LEVELS - 1, "True")]
    elif finite.any():
        numbers = values[finite]
        low, high = numbers.min(), numbers.max()
        if low == high:
            legend.append(_swatch(0, _label(low)))
        else:
            colours[finite] = np.rint(_fractions(numbers) * (_LEVELS - 1))
            scale = _image(np.tile(np.arange(_LEVELS, dtype=np.uint8), (8, 1)), "to")
            legend.append(tag("span", f"{_label(low)} ", scale, f" {_label(high)} ", style=_APART))
    for colour, name in enumerate(_SPECIAL, _LEVELS):
        found = np.isnan(values) if name == "nan" else values == float(name)
        if found.any():
            colours[found] = colour
            legend.append(_swatch(colour, name))
    return colours, tag("span", *legend)


def _fractions(numbers: np.ndarray) -> np.ndarray:
    """Scale to run from 0 to 1, without overflow and without rounding large integers together."""
    if numbers.dtype.kind == "f":
        offsets = numbers.astype(np.float64) / np.abs(numbers).max()
        offsets -= offsets.min()
    else:
        offsets = numbers.astype(np.uint64) - numbers.min().astype(np.uint64)
    return offsets / offsets.max()


def _label(number: np.generic) -> str:
    return f"{number:.4g}" if number.dtype.kind == "f" else str(number)


def _swatch(colour: int, name: str) -> Markup:
    return tag("span", _image(np.full((8, 8), colour, np.uint8), ""), f" {name} ", style=_APART)


def _image(colours: np.ndarray, description: str) -> Markup:
    """Return a PNG with the palette's colours, one to a pixel."""
    height, width = colours.shape
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),
        b"PLTE" + _PALETTE.tobytes(),
        b"IDAT" + zlib.compress(np.pad(colours, ((0, 0), (1, 0))).tobytes()),
        b"IEND",
    ]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return tag("img", src=source, alt=description, style="display:inline;margin:0")
