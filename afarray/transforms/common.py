"""What the transformations share: tracing over types, rule tables, and results for users."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from afarray.core.array import Array
from afarray.core.dtypes import kind_of
from afarray.core.graph import Graph, Variable
from afarray.core.primitive import Primitive
from afarray.core.pytree import flatten
from afarray.core.trace import check_alive, tracing
from afarray.core.types import ArrayType
from afarray.dispatch.active import current_device
from afarray.runtime.bind import filled
from afarray.runtime.operands import as_operand, is_constant
from afarray.runtime.staging import Staged, stage
from afarray.runtime.transfer import put

Value = TypeVar("Value")
Rule = TypeVar("Rule", bound=Callable[..., Any])


class RuleTable(dict[Primitive, Callable[..., Any]]):
    def __init__(self, noun: str) -> None:
        super().__init__()
        self._noun = noun

    def define(self, *primitives: Primitive) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.update(dict.fromkeys(primitives, rule))
            return rule

        return register

    def __missing__(self, primitive: Primitive) -> Any:
        raise TypeError(f"{primitive} has no {self._noun}")


def trace_over(function: Callable[..., Any], types: Iterable[ArrayType], name: str) -> Staged:
    return stage(function, [Variable(type_) for type_ in types], current_device(), name)


def input_types(graph: Graph) -> list[ArrayType]:
    return [variable.type for variable in graph.inputs]


def derived(graph: Graph, key: Hashable, derive: Callable[[], Value]) -> Value:
    """Work something out from a graph once, so that what is compiled from it is found again."""
    if key not in graph._derived:
        graph._derived[key] = derive()
    return graph._derived[key]


def present(values: Iterable[Value | None]) -> list[Value]:
    return [value for value in values if value is not None]


def presence(values: Iterable[object]) -> tuple[bool, ...]:
    return tuple(value is not None for value in values)


def spread(flags: Iterable[bool], values: Iterable[Any]) -> list[Any]:
    """Undo `present`."""
    remaining = iter(values)
    return [next(remaining) if flag else None for flag in flags]


def zeros(type: ArrayType) -> Array:
    return filled(0, type.shape, type.dtype)


def or_zeros(value: Array | None, like: Array | ArrayType) -> Array:
    return zeros(like._type if isinstance(like, Array) else like) if value is None else value


def is_inexact(x: Array | ArrayType) -> bool:
    return kind_of(x.dtype) in "fc"


def operand_leaves(tree: Any) -> tuple[list[Array], Any]:
    leaves, structure = flatten(tree)
    operands = [as_operand(leaf) for leaf in leaves]
    for operand in operands:
        check_alive(operand)
    return operands, structure


def for_user(structure: Any, leaves: Sequence[Array]) -> Any:
    """Rebuild a result. Outside all traces, a host constant goes to the active device."""
    place = tracing.trace is None
    return structure.unflatten([put(x, None) if place and is_constant(x) else x for x in leaves])


class FlatFunction:
    """A function of pytrees as a function of their leaves. A call sets `structure` and `extra`.

    With `has_extra`, the function returns a pair, of which the second part is kept aside.
    """

    def __init__(
        self, function: Callable[..., Any], arguments: Any, has_extra: bool = False
    ) -> None:
        self._function = function
        self._arguments = arguments
        self._has_extra = has_extra
        self.structure: Any = None
        self.extra: Any = None

    def __call__(self, *leaves: Array) -> list[Array]:
        result = self._function(*self._arguments.unflatten(leaves))
        if self._has_extra:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError("with has_aux=True the function must return a pair (result, aux)")
            result, self.extra = result
        results, self.structure = operand_leaves(result)
        return results
