"""Estimates how many elements a call goes through, which decides where it runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from afarray.mutable import cells
from afarray.mutable.views import View

# Of the positional and the named arguments, and the writable arrays among them.
Size: TypeAlias = Callable[[Sequence[Any], dict[str, Any], Sequence[View]], int]


def largest(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return max([x._view.size for x in arrays], default=0)


def broadcast_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    shapes = {x._view.shape for x in arrays} | {x.shape for x in args if type(x) is np.ndarray}
    rank = max(map(len, shapes), default=0)
    return math.prod(map(max, zip(*[(1,) * (rank - len(x)) + x for x in shapes], strict=True)))


def outer_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return math.prod(getattr(x, "size", 1) for x in args[:2])


def _count(shape: Any) -> int:
    """Multiply the whole numbers of what a caller gave as a shape, which NumPy has yet to check."""
    if type(shape) is int:
        return shape
    extents = shape if type(shape) in (tuple, list) else (shape,)
    return math.prod([int(n) for n in extents if isinstance(n, (int, np.integer))])


def _made_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return _count(args[0] if args else kwargs.get("shape"))


def _square_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return _count(args[:2]) if len(args) > 1 else _count(args) ** 2


def _counted_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    """Count only in whole numbers, since a device could round the points of a grid otherwise."""
    is_whole = 0 < len(args) < 4 and all(isinstance(x, int | np.signedinteger) for x in args)
    return len(range(*args)[: cells.SMALL]) if is_whole and all(args[2:]) else 0


def _tiled_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return largest(args, kwargs, arrays) * _count(args[1] if len(args) > 1 else 1)


def _repeated_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return largest(args, kwargs, arrays) * _count(args[1:2])  # to which a list adds nothing


def _grid_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return 0 if kwargs.get("sparse") else math.prod([x._view.size for x in arrays])


# The functions whose results can be far larger than their arguments.
GROWING: dict[Any, Size] = {
    **dict.fromkeys((np.empty, np.full, np.indices, np.ones, np.zeros), _made_size),
    **dict.fromkeys((np.eye, np.identity, np.tri), _square_size),
    **dict.fromkeys((np.kron, np.meshgrid), _grid_size),
    np.arange: _counted_size,
    np.outer: outer_size,
    np.repeat: _repeated_size,
    np.tile: _tiled_size,
    np.where: broadcast_size,
}
