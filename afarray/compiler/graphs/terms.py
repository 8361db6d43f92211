"""Arrays with operators, for the passes that write a computation of their own into a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.compiler.graphs.simplify import Simplifier
from afarray.core.dtypes import INT32, INT64, DType
from afarray.core.graph import Atom, Literal, Variable
from afarray.core.primitive import Primitive
from afarray.core.types import Shape, array_type
from afarray.ops import control, elementwise, indexing, movement, reductions


def _operator(primitive: Primitive, swapped: bool = False) -> Callable[[Term, Any], Term]:
    def method(self: Term, other: Any) -> Term:
        operands = self, self.like(other)
        return apply(primitive, *operands[:: -1 if swapped else 1])

    return method


class Term:
    """A value of the graph that `builder` is making. Operands broadcast, and axes count from 0
    or from the end, as in NumPy."""

    def __init__(self, builder: Simplifier, atom: Atom) -> None:
        self.builder, self.atom = builder, atom
        self.shape, self.dtype = atom.type.shape, atom.type.dtype

    __add__ = _operator(elementwise.add)
    __sub__ = _operator(elementwise.subtract)
    __rsub__ = _operator(elementwise.subtract, swapped=True)
    __mul__ = _operator(elementwise.multiply)
    __truediv__ = _operator(elementwise.divide)
    __and__ = _operator(elementwise.bitwise_and)
    __or__ = _operator(elementwise.bitwise_or)
    __lt__ = _operator(elementwise.less)
    __le__ = _operator(elementwise.less_equal)
    __gt__ = _operator(elementwise.less, swapped=True)
    __ge__ = _operator(elementwise.less_equal, swapped=True)
    equals = _operator(elementwise.equal)
    differs = _operator(elementwise.not_equal)

    def then(self, primitive: Primitive, *others: Term, **params: Any) -> Term:
        """Apply a primitive to this and any other operands, as they are."""
        atoms = (x.atom for x in (self, *others))
        return Term(self.builder, self.builder.emit(primitive, *atoms, **params))

    def like(self, value: Any, dtype: DType | None = None) -> Term:
        """Return a number or a Term as a Term of this one's dtype, or of another."""
        dtype = self.dtype if dtype is None else dtype
        if isinstance(value, Term):
            return value.astype(dtype)
        return Term(self.builder, Literal(value, dtype))

    def astype(self, dtype: DType) -> Term:
        return Term(self.builder, self.builder.convert(self.atom, dtype))

    def clip(self, low: int, high: int) -> Term:
        wide = self.astype(INT64)
        raised = apply(elementwise.maximum, wide, wide.like(low))
        return apply(elementwise.minimum, raised, wide.like(high))

    def reshape(self, shape: Shape) -> Term:
        return self.then(movement.reshape, shape=shape)

    def broadcast(self, shape: Shape) -> Term:
        return self.then(movement.broadcast, shape=shape)

    def part(self, axis: int, start: Term | int, count: int = 1) -> Term:
        shape, starts = list(self.shape), [self.like(0, INT64)] * len(self.shape)
        shape[axis], starts[axis] = count, self.like(start, INT64)
        return self.then(indexing.slice_, *starts, shape=tuple(shape), steps=(1,) * len(shape))

    def positions(self, axis: int) -> Term:
        """Return the index along an axis, with a size of one along the others."""
        shape = [1] * len(self.shape)
        shape[axis] = size = self.shape[axis]
        dtype = INT32 if size < 2**31 else INT64  # the narrower fills more lanes of a vector
        line = self.builder.emit(movement.iota, size=size, dtype=dtype)
        return Term(self.builder, line).reshape(tuple(shape))

    def at(self, places: Sequence[Term]) -> Term:
        """Index the leading axes. The places have a size of one along the others."""
        shape = np.broadcast_shapes(*(x.shape for x in places))[: len(places)]
        indices = (x.reshape(x.shape[: len(places)]).broadcast(shape) for x in places)
        return self.then(indexing.gather, *indices)

    def take(self, axis: int, places: Term) -> Term:
        return self.at([*map(self.positions, range(axis % len(self.shape))), places])

    def reduce(self, axis: int, op: str) -> Term:
        """Combine along an axis, which stays with a size of one."""
        axis %= len(self.shape)
        shape = (*self.shape[:axis], 1, *self.shape[axis + 1 :])
        return self.then(reductions.reduce, axes=(axis,), op=op).reshape(shape)

    @property
    def transposed(self) -> Term:
        *batch, rows, columns = range(len(self.shape))
        return self.then(movement.transpose, axes=(*batch, columns, rows))

    @property
    def real(self) -> Term:
        return self.then(elementwise.real) if self.dtype.kind == "c" else self

    @property
    def conjugate(self) -> Term:
        if self.dtype.kind != "c":
            return self
        imag = self.then(elementwise.imag).then(elementwise.negative)
        return self.real.then(elementwise.make_complex, imag)

    @property
    def magnitude(self) -> Term:
        """The size by which LAPACK chooses a pivot."""
        if self.dtype.kind != "c":
            return self.then(elementwise.absolute)
        return self.real.magnitude + self.then(elementwise.imag).magnitude


def apply(primitive: Primitive, *operands: Term) -> Term:
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    first, *others = (x.broadcast(shape) for x in operands)
    return first.then(primitive, *others)


def where(mask: Term, if_true: Any, if_false: Term) -> Term:
    return apply(elementwise.select, mask, if_false.like(if_true), if_false)


def join(pieces: Sequence[Term], axis: int) -> Term:
    return pieces[0].then(movement.concat, *pieces[1:], axis=axis % len(pieces[0].shape))


def repeat(
    count: int, step: Callable[..., Sequence[Term]], state: Sequence[Term], *constants: Term
) -> list[Term]:
    """Replace the state by `step(i, *state, *constants)` for each `i` below `count`."""
    outer, inner = state[0].builder, Simplifier()
    operands = [x.atom for x in (*state, *constants)]
    given = [Variable(array_type((), INT64)), *(Variable(x.type) for x in operands)]
    body = inner.finish(given, [x.atom for x in step(*(Term(inner, x) for x in given))])
    inputs = [Literal(0, INT64), Literal(count, INT64), *operands]
    results = outer.keep(control.repeat, inputs, {"body": body, "carries": len(state)})
    return [Term(outer, x) for x in results]
