"""Erosion and dilation of binary images, and the filters that are made of them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT32
from afarray.numpy.arguments import Axes, DTypeLike, as_axes
from afarray.scipy.compiling import compiled
from afarray.scipy.ndimage.arguments import Integers, Window, real_input, result_dtype, window_of
from afarray.scipy.ndimage.labelling import components, generate_binary_structure
from afarray.scipy.ndimage.ranks import extremes
from afarray.transforms.control import fori_loop, while_loop


@compiled
def _repeated(
    x: Array, mask: Array, *, window: Window, structure: Any, op: str, border: bool, times: int
) -> Array:
    def step(x: Array) -> Array:
        return xp.where(mask, extremes(x, xp.asarray(border), window, structure, op), x)

    def step_and_compare(state: tuple[Array, Any]) -> tuple[Array, Any]:
        after = step(state[0])
        return after, xp.any(after != state[0])

    x = x.astype(bool)
    if times < 1 and x.size and window == window.flipped() and _is_usual(structure):
        wins = op == "maximum"  # an erosion spreads the zeros
        return _flooded(x == wins, mask, structure, border == wins) == wins
    if times < 1:
        return while_loop(lambda state: state[1], step_and_compare, (x, True))[0]
    return step(x) if times == 1 else fori_loop(0, times, lambda _, x: step(x), x)


def _is_usual(structure: np.ndarray) -> bool:
    usual = (generate_binary_structure(structure.ndim, n + 1) for n in range(structure.ndim))
    return any(np.array_equal(structure, x) for x in usual)


def _flooded(seeds: Array, mask: Array, structure: np.ndarray, border: bool) -> Array:
    """Set the components that hold a seed, which takes no step for each element of a path."""
    ground, seeds = (xp.pad(x, 1, constant_values=border) for x in (seeds | (mask != 0), seeds))
    labels, _ = components(ground, structure=structure)
    nowhere = labels.size + 1
    seeded = xp.zeros(nowhere, INT32).at[xp.where(seeds, labels, nowhere)].max(1, mode="drop")
    return seeded.at[labels[(slice(1, -1),) * seeds.ndim]].get(mode="clip") > 0


def _structure(structure: Any, input: ArrayLike, axes: Axes) -> np.ndarray:
    if structure is None:
        return generate_binary_structure(len(as_axes(axes, xp.ndim(input))), 1)
    return np.array(structure).astype(bool)


def _morph(
    steps: str,
    input: ArrayLike,
    structure: Any,
    iterations: int,
    mask: ArrayLike | None,
    output: DTypeLike,
    border_value: int,
    origin: Integers,
    axes: Axes,
) -> Array:
    """Take each of the `steps`, which are "erode" and "dilate"."""
    x, structure = real_input(input), _structure(structure, input, axes)
    result_dtype(output, BOOL)  # as in SciPy, the result is boolean whichever dtype this names
    if mask is not None and xp.shape(mask) != x.shape:
        raise RuntimeError(f"the mask has shape {xp.shape(mask)}, but the input {x.shape}")
    mask = True if mask is None else xp.asarray(mask)
    window = window_of(structure, x.ndim, axes, origin, "constant")
    structure, times = structure.reshape(window.shape), operator.index(iterations)
    choices = {
        "erode": (window, structure, "minimum"),
        "dilate": (window.flipped(), np.flip(structure), "maximum"),
    }
    for reach, used, op in (choices[step] for step in steps.split()):
        border = bool(border_value)
        x = _repeated(x, mask, window=reach, structure=used, op=op, border=border, times=times)
    return x


def binary_erosion(
    input: ArrayLike,
    structure: Any = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: DTypeLike = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Array:
    """Keep the elements whose neighbours are all set. Only those in `mask` change.

    With `iterations` below 1 it repeats until nothing changes. `brute_force` changes no result.
    """
    return _morph("erode", input, structure, iterations, mask, output, border_value, origin, axes)


def binary_dilation(
    input: ArrayLike,
    structure: Any = None,
    iterations: int = 1,
    mask: ArrayLike | None = None,
    output: DTypeLike = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Array:
    """Set the neighbours of each element that is set. The options are `binary_erosion`'s."""
    return _morph("dilate", input, structure, iterations, mask, output, border_value, origin, axes)


def binary_opening(
    input: ArrayLike,
    structure: Any = None,
    iterations: int = 1,
    output: DTypeLike = None,
    origin: Integers = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Array:
    """Erode and then dilate, which removes small objects."""
    steps = "erode dilate"
    return _morph(steps, input, structure, iterations, mask, output, border_value, origin, axes)


def binary_closing(
    input: ArrayLike,
    structure: Any = None,
    iterations: int = 1,
    output: DTypeLike = None,
    origin: Integers = 0,
    mask: ArrayLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Array:
    """Dilate and then erode, which fills small gaps."""
    steps = "dilate erode"
    return _morph(steps, input, structure, iterations, mask, output, border_value, origin, axes)


def binary_hit_or_miss(
    input: ArrayLike,
    structure1: Any = None,
    structure2: Any = None,
    output: DTypeLike = None,
    origin1: Integers = 0,
    origin2: Integers | None = None,
    *,
    axes: Axes = None,
) -> Array:
    """Find where all of `structure1` is set and none of `structure2`, by default all the rest."""
    hits = _structure(structure1, input, axes)
    misses = ~hits if structure2 is None else structure2
    origin2 = origin1 if origin2 is None else origin2
    clear = _morph("erode", xp.logical_not(input), misses, 1, None, output, 1, origin2, axes)
    return clear & binary_erosion(input, hits, origin=origin1, axes=axes)


def binary_propagation(
    input: ArrayLike,
    structure: Any = None,
    mask: ArrayLike | None = None,
    output: DTypeLike = None,
    border_value: int = 0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Dilate within `mask` until nothing changes."""
    return _morph("dilate", input, structure, 0, mask, output, border_value, origin, axes)


def binary_fill_holes(
    input: ArrayLike,
    structure: Any = None,
    output: DTypeLike = None,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Set the elements that no path of unset ones joins to the border."""
    gaps = xp.logical_not(input)
    return ~binary_propagation(xp.zeros_like(gaps), structure, gaps, output, 1, origin, axes=axes)
