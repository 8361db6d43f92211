"""Functions that apply a function to the elements or the slices of arrays."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, as_axis, as_integers, broadcast_shapes
from afarray.numpy.creation.basic import asarray
from afarray.numpy.functional.effects import mapper
from afarray.numpy.manipulation.shapes import expand_dims, moveaxis
from afarray.runtime.bind import move_axis, reshape

__all__ = ["apply_along_axis", "apply_over_axes", "vectorize"]

_CORE = r"\((?:\w+(?:,\w+)*)?\)"
_SIGNATURE = re.compile(f"{_CORE}(?:,{_CORE})*->{_CORE}(?:,{_CORE})*")


def apply_along_axis(
    func1d: Callable[..., ArrayLike], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Apply a function to every vector along an axis. One with no effects is traced once."""
    arr = asarray(arr)
    axis = as_axis(axis, arr.ndim)
    *others, length = (vectors := move_axis(arr, axis, arr.ndim - 1)).shape
    rows = reshape(vectors, (math.prod(others), length))
    each = mapper(func1d, (args, kwargs), len(rows))
    results = each(lambda row: asarray(func1d(row, *args, **kwargs)))(rows)
    rank = results.ndim - 1
    results = reshape(results, (*others, *results.shape[1:]))
    return moveaxis(results, range(len(others), results.ndim), range(axis, axis + rank))


def apply_over_axes(
    func: Callable[[Array, int], ArrayLike], a: ArrayLike, axes: int | Sequence[int]
) -> Array:
    """Call `func(a, axis)` for each axis in turn, putting back any axis that it removes."""
    a = asarray(a)
    for axis in as_integers(axes):
        axis = axis + a.ndim if axis < 0 else axis
        result = asarray(func(a, axis))
        if a.ndim - result.ndim not in (0, 1):
            raise ValueError("function is not returning an array of the correct shape")
        a = result if result.ndim == a.ndim else expand_dims(result, axis)
    return a


def vectorize(
    pyfunc: Callable[..., Any],
    otypes: Sequence[DTypeLike] | None = None,
    *,
    excluded: Collection[int | str] = frozenset(),
    signature: str | None = None,
) -> Callable[..., Any]:
    """Make a function of scalars, or of the core axes that `signature` names, broadcast.

    A function with no effects is traced once, as by `vmap`. Arguments that are None, or whose
    position or name is `excluded`, reach it unchanged. `otypes` gives a dtype for each result.

    >>> xp.vectorize(xp.dot, signature="(n),(n)->()")(xp.ones((2, 3)), xp.ones(3)).tolist()
    [3.0, 3.0]
    """
    cores = None if signature is None else _parse_signature(signature)

    @functools.wraps(pyfunc)
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        places = [key for key, value in given.items() if key not in excluded and value is not None]

        def call(*operands: Array) -> Any:
            merged = {**given, **dict(zip(places, operands, strict=True))}
            positional = [merged.pop(position) for position in range(len(args))]
            return pyfunc(*positional, **merged)

        operands = [asarray(given[key]) for key in places]
        others = [value for key, value in given.items() if key not in places]
        each = mapper(pyfunc, others, min([x.size for x in operands], default=1))
        return _map_cores(call, operands, cores, otypes, each)

    return vectorized


def _parse_signature(signature: str) -> list[list[list[str]]]:
    """Return the names of each operand's core axes, and those of each result's."""
    compact = "".join(signature.split())
    if not _SIGNATURE.fullmatch(compact):
        raise ValueError(f"not a valid gufunc signature: {signature}")
    sides = (re.findall(_CORE, side) for side in compact.split("->"))
    return [[re.findall(r"\w+", core) for core in side] for side in sides]


def _outer_shape(x: Array, core: list[str], sizes: dict[str, int]) -> Shape:
    """Return the shape before the core axes, whose sizes are checked against `sizes` and added."""
    rank = x.ndim - len(core)
    if rank < 0:
        raise ValueError(f"an array of shape {x.shape} has too few axes for the core axes {core}")
    for name, extent in zip(core, x.shape[rank:], strict=True):
        if sizes.setdefault(name, extent) != extent:
            raise ValueError(f"inconsistent size for core axis {name!r}: {extent}, {sizes[name]}")
    return x.shape[:rank]


def _map_cores(
    function: Callable[..., Any],
    operands: list[Array],
    cores: list[list[list[str]]] | None,
    otypes: Sequence[DTypeLike] | None,
    each: Callable[..., Any],
) -> Any:
    inputs = cores[0] if cores else [[] for _ in operands]
    if len(inputs) != len(operands):
        raise TypeError(f"the signature has {len(inputs)} arguments, not {len(operands)}")
    sizes: dict[str, int] = {}
    outer = [_outer_shape(x, core, sizes) for x, core in zip(operands, inputs, strict=True)]
    loop = broadcast_shapes(*outer)

    def checked(*elements: Array) -> list[Array]:
        returned = function(*elements)
        results = returned if isinstance(returned, tuple) else (returned,)
        outputs = cores[1] if cores else [[] for _ in results]
        dtypes = [None] * len(results) if otypes is None else otypes
        if not len(results) == len(outputs) == len(dtypes):
            raise ValueError(f"the signature or otypes does not fit {len(results)} results")
        arrays = list(map(asarray, results, dtypes))
        for x, core in zip(arrays, outputs, strict=True):
            if _outer_shape(x, core, sizes):
                raise ValueError(f"a result of shape {x.shape} does not have the core axes {core}")
        return arrays

    # One vmap for each axis of the loop, so that no operand is copied along an axis it lacks.
    outer = [(1,) * (len(loop) - len(shape)) + shape for shape in outer]
    mapped: Callable[..., list[Array]] = checked
    for axis in reversed(range(len(loop))):
        if loop[axis] != 1:
            mapped = each(mapped, tuple(None if shape[axis] == 1 else 0 for shape in outer))
    squeezed = [
        reshape(x, (*(n for n in shape if n != 1), *x.shape[x.ndim - len(core) :]))
        for x, shape, core in zip(operands, outer, inputs, strict=True)
    ]
    rank = len(loop) - loop.count(1)
    results = tuple(reshape(x, loop + x.shape[rank:]) for x in mapped(*squeezed))
    return results[0] if len(results) == 1 else results
