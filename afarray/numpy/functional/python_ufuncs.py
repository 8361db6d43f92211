"""`frompyfunc`, which gives a function of scalars the methods of a ufunc."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, as_axis, refuse_out
from afarray.numpy.creation.basic import asarray, full_like
from afarray.numpy.functional.mapping import vectorize
from afarray.numpy.manipulation.shapes import concatenate, expand_dims, moveaxis, ndim
from afarray.numpy.ordering.searching import where as choose_where
from afarray.runtime.bind import broadcast, move_axis, reshape
from afarray.transforms.control import scan

__all__ = ["frompyfunc"]


def frompyfunc(
    func: Callable[..., Any], /, nin: int, nout: int, *, identity: Any = None
) -> PythonUfunc:
    """Make a ufunc of a function of `nin` scalars with `nout` results. It is traced, as by vmap."""
    return PythonUfunc(func, nin, nout, identity)


class PythonUfunc:
    """A vectorized function that also has `outer`, `reduce` and `accumulate`."""

    def __init__(self, function: Callable[..., Any], nin: int, nout: int, identity: Any) -> None:
        self.nin, self.nout, self.nargs, self.identity = nin, nout, nin + nout, identity
        scalars = "->".join(",".join(["()"] * count) for count in (nin, nout))
        self._function = vectorize(function, signature=scalars)

    def __call__(self, *operands: ArrayLike) -> Any:
        return self._function(*operands)

    def outer(self, A: ArrayLike, B: ArrayLike, /) -> Any:
        """Apply the function to each element of `A` with each element of `B`."""
        return self(expand_dims(A, range(-ndim(B), 0)), B)

    def reduce(
        self,
        a: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        out: None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = None,
    ) -> Array:
        """Combine the elements along axes, in order."""
        self._check_combining(out)
        a = asarray(a, dtype)
        axes = as_axes(axis, a.ndim)
        if len(axes) > 1 and self.identity is None:
            raise ValueError("without an identity, at most one axis can be reduced")
        rest = tuple(extent for number, extent in enumerate(a.shape) if number not in axes)
        shape = (math.prod(a.shape[number] for number in axes), *rest)
        rows, kept = (
            reshape(moveaxis(broadcast(x, a.shape), axes, range(len(axes))), shape)
            for x in (a, full_like(a, True if where is None else where, bool))
        )
        start = self.identity if initial is None else initial
        if start is not None:
            first = full_like(a, start, shape=rest)
        elif where is None and len(rows):
            first, rows, kept = rows[0], rows[1:], kept[1:]
        else:
            raise ValueError("an empty or masked reduction needs an identity or initial=")

        def step(total: Array, entry: tuple[Array, Array]) -> tuple[Array, None]:
            row, keep = entry
            return choose_where(keep, asarray(self(total, row), a.dtype), total), None

        result, _ = scan(step, first, (rows, kept))
        return expand_dims(result, axes) if keepdims else result

    def accumulate(
        self, a: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: None = None
    ) -> Array:
        """Return the running combination along an axis."""
        self._check_combining(out)
        a = asarray(a, dtype)
        axis = as_axis(axis, a.ndim)
        if not a.size:
            return a

        def step(total: Array, row: Array) -> tuple[Array, Array]:
            total = asarray(self(total, row), a.dtype)
            return total, total

        rows = move_axis(a, axis, 0)
        _, totals = scan(step, rows[0], rows[1:])
        return move_axis(concatenate([rows[:1], totals]), 0, axis)

    def _check_combining(self, out: None) -> None:
        refuse_out(out)
        if (self.nin, self.nout) != (2, 1):
            raise ValueError("only a function of two operands and one result can combine elements")
