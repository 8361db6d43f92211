"""The Primitive: one operation that a graph can hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from afarray.core.types import ArrayType

TypeRule = Callable[..., Any]

PRIMITIVES: dict[str, Primitive] = {}


class Primitive:
    """A name and a type rule. Its meaning on a device or under a transformation lives there.

    The rule takes the operands' types, and the parameters as keywords. It returns one type, or a
    list of types for a primitive with several results.
    """

    def __init__(self, name: str, type_rule: TypeRule) -> None:
        self.name = name
        self.type_rule = type_rule
        PRIMITIVES[name] = self

    def result_types(
        self, operands: Sequence[ArrayType], params: Mapping[str, Any]
    ) -> list[ArrayType]:
        result = self.type_rule(*operands, **params)
        return [result] if isinstance(result, ArrayType) else list(result)

    def __repr__(self) -> str:
        return self.name


def primitive(type_rule: TypeRule) -> Primitive:
    """Declare a primitive by its type rule, whose name and docstring describe it."""
    declared = Primitive(type_rule.__name__.rstrip("_"), type_rule)
    declared.__doc__ = type_rule.__doc__
    return declared


def require(condition: object, message: str, *details: object) -> None:
    """Reject operands that break a primitive's rule."""
    if not condition:
        raise TypeError(f"{message}; got {', '.join(map(repr, details))}")
