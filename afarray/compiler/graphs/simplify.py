"""Rewrites of a graph that change no value: shared nodes, folded constants, idle moves."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from afarray.core.dtypes import DType
from afarray.core.graph import Atom, GraphBuilder, Literal, Node
from afarray.core.primitive import Primitive
from afarray.core.quiet import quiet
from afarray.core.types import Shape
from afarray.ops import control, elementwise, host_math, indexing, movement, reductions

_MULTIPLIED_POWERS = (0, 1, 2, 3, 4)
_ROOTED_POWERS = (-1.5, -0.5, 0.5, 1.5)
_NEUTRAL: dict[Primitive, int] = {
    elementwise.add: 0,
    elementwise.subtract: 0,
    elementwise.multiply: 1,
}


class Simplifier(GraphBuilder):
    """A builder that tidies each node on its way in."""

    def __init__(self) -> None:
        super().__init__()
        self.producers: dict[Atom, Node] = {}
        self._seen: dict[Any, Sequence[Atom]] = {}

    def add(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        key = (primitive, *inputs, *params.items())
        if key not in self._seen:
            replacement = self.replace(primitive, inputs, params)
            self._seen[key] = (
                self.keep(primitive, inputs, params) if replacement is None else [replacement]
            )
        return self._seen[key]

    def keep(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        """Add a node as it is."""
        outputs = super().add(primitive, inputs, params)
        self.producers.update(dict.fromkeys(outputs, self.nodes[-1]))
        return outputs

    def replace(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Atom | None:
        """Return something simpler than the node's one result, if there is anything."""
        results = primitive.result_types([atom.type for atom in inputs], params)
        if len(results) != 1 or primitive in control.LOOPS_AND_BRANCHES:
            return None
        shape, dtype = results[0].shape, results[0].dtype
        if 0 in shape and not (primitive is movement.broadcast and isinstance(inputs[0], Literal)):
            return self.filled(0, shape, dtype)
        if not inputs:
            return None
        first = inputs[0]
        unchanged = first.type.shape == shape and first.type.dtype == dtype
        values = [self.uniform_value(atom) for atom in inputs]
        known = all(value is not None for value in values)

        if primitive in (movement.reshape, movement.broadcast, elementwise.convert) and unchanged:
            return first
        if primitive is elementwise.convert and known:
            return self.filled(quiet().run(host_math.cast, values[0], dtype), shape, dtype)
        if isinstance(primitive, elementwise.Elementwise) and known:
            return self.filled(quiet().run(primitive.evaluate, *values), shape, dtype)
        if primitive in (movement.reshape, movement.transpose, indexing.slice_):
            if values[0] is not None:
                return self.filled(values[0], shape, dtype)
        if primitive is indexing.slice_ and unchanged and set(params["steps"]) <= {1}:
            return first
        if primitive is movement.transpose:
            moved = [axis for axis in params["axes"] if first.type.shape[axis] > 1]
            return self.reshape(first, shape) if moved == sorted(moved) else None
        if primitive is movement.reshape and (source := self.producers.get(first)):
            if source.primitive is movement.reshape:
                return self.reshape(source.inputs[0], shape)
        if (
            primitive is elementwise.power
            and values[1] in _MULTIPLIED_POWERS
            and dtype.itemsize > 2
        ):
            return self._multiplied(first, int(values[1].real))
        if primitive is elementwise.power and dtype.kind == "f" and dtype.itemsize > 2:
            if values[1] == -1 or values[1] in _ROOTED_POWERS:
                return self._rooted(first, values[1])
        if primitive is elementwise.select:
            return self._select(*inputs)
        if primitive in _NEUTRAL and dtype.kind in "iu" and values[1] == _NEUTRAL[primitive]:
            return first
        if primitive is elementwise.add and dtype.kind in "iu" and values[0] == 0:
            return inputs[1]
        if primitive is movement.concat:
            pieces = [piece for piece in inputs if piece.type.size]
            if len(pieces) == 1:
                return pieces[0]
            if len(pieces) < len(inputs):
                return self.emit(primitive, *pieces, **params)
        if primitive in (indexing.update, indexing.scatter) and not (inputs[1].type.size):
            return first
        if primitive is reductions.reduce and not first.type.size:
            return self.filled(reductions.identity(params["op"], dtype), shape, dtype)
        return None

    def _select(self, mask: Atom, if_true: Atom, if_false: Atom) -> Atom | None:
        """A choice between an array and an update of it moves inside the update."""
        if (known := self.uniform_value(mask)) is not None:
            return if_true if known else if_false
        if if_true is if_false:
            return if_true
        source = self.producers.get(mask)
        if not source or source.primitive is not movement.broadcast or source.inputs[0].type.ndim:
            return None
        for changed, same, order in ((if_true, if_false, 1), (if_false, if_true, -1)):
            node = self.producers.get(changed)
            if node and node.primitive is indexing.update and node.inputs[0] is same:
                _, values, *starts = node.inputs
                shape = values.type.shape
                old = self.emit(indexing.slice_, same, *starts, shape=shape, **node.params)
                small = self.broadcast(source.inputs[0], shape)
                chosen = self.emit(elementwise.select, small, *(values, old)[::order])
                return self.emit(indexing.update, same, chosen, *starts, **node.params)
        return None

    def uniform_value(self, atom: Atom) -> Any:
        """Return the constant that fills an array, or None."""
        node = self.producers.get(atom)
        source = node.inputs[0] if node and node.primitive is movement.broadcast else atom
        return source.value if isinstance(source, Literal) else None

    def filled(self, value: Any, shape: Shape, dtype: DType) -> Atom:
        return self.broadcast(Literal(value, dtype), shape)

    def broadcast(self, x: Atom, shape: Shape) -> Atom:
        return self.emit(movement.broadcast, x, shape=shape)

    def reshape(self, x: Atom, shape: Shape) -> Atom:
        return self.emit(movement.reshape, x, shape=shape)

    def convert(self, x: Atom, dtype: DType) -> Atom:
        return self.emit(elementwise.convert, x, dtype=dtype, weak=False)

    def _rooted(self, x: Atom, exponent: float) -> Atom:
        zero, one, low, high = (
            self.filled(n, x.type.shape, x.type.dtype) for n in (0, 1, -math.inf, math.inf)
        )
        if exponent == -1:
            return self.emit(elementwise.divide, one, x)
        # A power that is not whole ignores the signs of zero and of infinity.
        is_low = self.emit(elementwise.equal, x, low)
        x = self.emit(elementwise.select, is_low, high, self.emit(elementwise.add, x, zero))
        root = self.emit(elementwise.sqrt, x)
        if exponent > 0:
            return root if exponent < 1 else self.emit(elementwise.multiply, x, root)
        return self.emit(elementwise.divide, one if exponent > -1 else self._rooted(x, -1), root)

    def _multiplied(self, x: Atom, exponent: int) -> Atom:
        if exponent < 2:
            return x if exponent else self.filled(1, x.type.shape, x.type.dtype)
        half = exponent // 2
        factors = self._multiplied(x, half), self._multiplied(x, exponent - half)
        return self.emit(elementwise.multiply, *factors)
