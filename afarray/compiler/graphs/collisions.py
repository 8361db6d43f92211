"""Combines a scatter's colliding values by sorting, where a GPU has no atomic operation for it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, apply, repeat, where
from afarray.compiler.target import Target
from afarray.core.dtypes import INT64
from afarray.core.graph import Atom
from afarray.ops import elementwise, indexing, sorting

_ONE_THREAD = 2**14  # values that it scatters in some milliseconds, far below a display's watchdog


def scatter_by_sorting(
    builder: Simplifier, target: Target, x: Atom, values: Atom, indices: Sequence[Atom], op: str
) -> Atom | None:
    """Return the scatter's result, or None if atomics or one thread will do."""
    dtype, shape = x.type.dtype, x.type.shape
    atomic = dtype.kind != "c" and (dtype.itemsize == 4 or target.atomics_64)
    if atomic or values.type.size <= _ONE_THREAD:
        return None
    count, row = indices[0].type.size, math.prod(shape[len(indices) :])
    flat = Term(builder, builder.filled(0, (count,), INT64))
    for atom, extent in zip(indices, shape, strict=False):
        index = Term(builder, atom).reshape((count,)).astype(INT64)
        flat = where((flat < 0) | (index < 0) | (index >= extent), -1, flat * extent + index)
    order = flat.then(sorting.argsort)
    places, rows = flat.at([order]), Term(builder, values).reshape((count, row)).at([order])

    def double(step: Term, rows: Term, places: Term) -> list[Term]:
        """Each value takes in twice as many of those before it that go to the same place."""
        reach = step.like(1).then(elementwise.left_shift, step)
        earlier = places.positions(0).astype(INT64) - reach
        joins = ((earlier >= 0) & places.at([earlier]).equals(places)).reshape((count, 1))
        return [where(joins, apply(elementwise.ELEMENTWISE[op], rows.at([earlier]), rows), rows)]

    (rows,) = repeat((count - 1).bit_length(), double, [rows], places)
    later = places.positions(0) + 1
    last = where((later < count) & places.at([later]).equals(places), -1, places)
    result = Term(builder, x).reshape((x.type.size // row, row))
    return result.then(indexing.scatter, rows, last, op=op, unique=True).reshape(shape).atom
