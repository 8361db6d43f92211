"""`vmap`, which maps a function over an axis by giving each primitive one more axis.

The mapped axis of a batched value is always its first. Moving it there is free under `jit`.
"""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import optree

from afarray.core.array import Array
from afarray.core.primitive import Primitive
from afarray.core.pytree import NAMESPACE, flatten
from afarray.core.trace import Trace, Tracer, opens_trace, tracing, using_trace
from afarray.core.types import ArrayType
from afarray.dispatch.active import current_device
from afarray.ops import control
from afarray.runtime.bind import bind, broadcast, move_axis
from afarray.runtime.operands import as_operand
from afarray.transforms.common import RuleTable, for_user, operand_leaves
from afarray.transforms.portable import Function, repeatable

# rule(trace, operands, batched, **params) returns the results, and whether each is batched.
BATCH_RULES = RuleTable("batching rule")


class BatchTracer(Tracer):
    """Stands for one example. `batch` is the array of all of them."""

    __slots__ = ("batch",)

    def __init__(self, trace: Trace, batch: Array) -> None:
        super().__init__(trace)
        self.batch = batch

    def why_unknown(self, type: ArrayType) -> str:
        return (
            f"this {type} has a different value for each example of vmap, so "
            "it cannot decide a Python `if` or `while`, give a shape or become a NumPy array. Use "
            "xp.where, lax.cond or lax.while_loop, or give its argument in_axes=None"
        )


class BatchTrace(Trace):
    def __init__(self, size: int) -> None:
        super().__init__("vmap", current_device())
        self.size = size

    def tracer(self, x: Array, batched: bool) -> Array:
        if not batched:
            return x
        return Array._make(x._type.with_shape(x.shape[1:]), BatchTracer(self.tag, x))

    def split(self, values: Sequence[Array]) -> tuple[list[Array], list[bool]]:
        inner = [
            s.batch if isinstance(s := x._state, BatchTracer) and s.trace is self.tag else x
            for x in values
        ]
        return inner, list(map(operator.is_not, inner, values))

    def process(
        self, primitive: Primitive, operands: Sequence[Array], params: Mapping[str, Any]
    ) -> Sequence[Array]:
        values, batched = self.split(operands)
        with using_trace(self.parent):
            # A function that is not yet a graph may close over batched values.
            if not any(batched) and not (primitive is control.custom and params["graph"] is None):
                return bind(primitive, values, params)
            results, flags = BATCH_RULES[primitive](self, values, batched, **params)
        return [self.tracer(*pair) for pair in zip(results, flags, strict=True)]

    def run(
        self, function: Callable[..., Any], values: Sequence[Any], batched: Sequence[bool]
    ) -> tuple[list[Array], list[bool]]:
        """Map a function of arrays, under whatever trace is current now."""
        resumed = copy.copy(self)
        resumed.parent = tracing.trace
        with using_trace(resumed):
            results = function(*(self.tracer(*pair) for pair in zip(values, batched, strict=True)))
        return self.split(results)

    def stacked(self, values: Sequence[Array], batched: Sequence[bool]) -> list[Array]:
        """Give every value the mapped axis."""
        pairs = zip(values, batched, strict=True)
        return [x if flag else broadcast(x, (self.size, *x.shape)) for x, flag in pairs]


def _axis_of_each_leaf(axes: Any, tree: Any, name: str) -> list[int | None]:
    """Spread axes, given for a prefix of a tree, over its leaves."""
    specified, prefix = optree.tree_flatten(axes, none_is_leaf=True, namespace=NAMESPACE)
    try:
        subtrees = prefix.flatten_up_to(tree)
    except ValueError:
        raise ValueError(
            f"vmap's {name} must be an integer, None, or a prefix of the values' structure; "
            f"{axes!r} does not fit {flatten(tree)[1]}"
        ) from None
    return [
        None if axis is None else operator.index(axis)
        for axis, subtree in zip(specified, subtrees, strict=True)
        for _ in flatten(subtree)[0]
    ]


def _checked(axis: int, x: Array, name: str) -> int:
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"vmap's {name} asks for axis {axis} of an array of shape {x.shape}")
    return axis % x.ndim


@repeatable
def vmap(
    fun: Function, in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Function:
    """Return a function that maps `fun` over an axis of its arguments.

    `in_axes` and `out_axes` give an axis, or None for no mapping, for all values or as a prefix
    of their pytree. Keyword arguments are mapped over their first axis.

    >>> af.vmap(xp.dot, in_axes=(0, None))(xp.eye(2), xp.asarray([3.0, 4.0])).tolist()
    [3.0, 4.0]
    """
    in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes

    @functools.wraps(fun, updated=())
    @opens_trace
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs))
        axes = _axis_of_each_leaf(in_axes, args, "in_axes") + [0] * len(flatten(kwargs)[0])
        sizes = [] if axis_size is None else [operator.index(axis_size)]
        for position, axis in enumerate(axes):
            if axis is not None:
                x = as_operand(leaves[position])
                leaves[position] = move_axis(x, _checked(axis, x, "in_axes"), 0)
                sizes.append(leaves[position].shape[0])
        if len(set(sizes)) != 1:
            found = f"they are {sizes}" if sizes else "none is mapped, and axis_size is not given"
            raise ValueError(f"vmap needs mapped axes of one size, but {found}")

        trace = BatchTrace(sizes[0])
        with using_trace(trace):
            inputs = [
                trace.tracer(x, axis is not None) for x, axis in zip(leaves, axes, strict=True)
            ]
            positional, named = structure.unflatten(inputs)
            result = fun(*positional, **named)
            outputs, result_structure = operand_leaves(result)
        placed = []
        wanted = _axis_of_each_leaf(out_axes, result, "out_axes")
        for x, batched, axis in zip(*trace.split(outputs), wanted, strict=True):
            if axis is None and batched:
                raise ValueError(
                    "vmap's out_axes is None for a result that differs between examples"
                )
            if axis is not None:
                (x,) = trace.stacked([x], [batched])
                x = move_axis(x, 0, _checked(axis, x, "out_axes"))
            placed.append(x)
        return for_user(result_structure, placed)

    return cast(Function, mapped)
