"""What statements compute with. Operators on values do index arithmetic, as C does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

from afarray.compiler.stages.program import Buffer
from afarray.core.dtypes import DType
from afarray.core.primitive import Primitive


class Arithmetic(Enum):
    """An operation on indices: how it is written, and how tightly it binds."""

    PLUS = "{} + {}", 4
    MINUS = "{} - {}", 4
    TIMES = "{} * {}", 5
    LESS = "{} < {}", 3
    EQUAL = "{} == {}", 3
    AND = "{} && {}", 2
    OR = "{} || {}", 1
    DIVIDE = "DIVIDE({}, {})", 0  # of numbers that are never negative
    MODULO = "MODULO({}, {})", 0
    SMALLER = "SMALLER({}, {})", 0
    CLAMP = "CLAMP({}, {}, {})", 0


class Value:
    """A scalar. Its `dtype` is None if it is an index, whose width each kernel chooses."""

    dtype: DType | None
    uses: frozenset[Symbol] = frozenset()

    def __add__(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.PLUS, self, other)

    def __sub__(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.MINUS, self, other)

    def __mul__(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.TIMES, self, other)

    def __floordiv__(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.DIVIDE, self, other)

    def __mod__(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.MODULO, self, other)

    def __lt__(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.LESS, self, other)

    def __and__(self, other: Value) -> Value:
        return _arithmetic(Arithmetic.AND, self, other)

    def __or__(self, other: Value) -> Value:
        return _arithmetic(Arithmetic.OR, self, other)

    def equals(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.EQUAL, self, other)

    def at_most(self, other: Value | int) -> Value:
        return _arithmetic(Arithmetic.SMALLER, self, other)


class Name(Value):
    """A value that a statement has bound. The printer makes `hint` unique."""

    def __init__(self, hint: str, dtype: DType | None = None) -> None:
        self.hint, self.dtype, self.uses = hint, dtype, frozenset([self])


class Number(Value):
    """A constant. One that is not `fixed` may become an argument of its kernel."""

    def __init__(self, value: Any, dtype: DType | None = None, fixed: bool = True) -> None:
        self.value, self.dtype, self.fixed = value, dtype, fixed
        if not fixed:
            self.uses = frozenset([self])


class Apply(Value):
    """Index arithmetic, an elementwise primitive, or a cast to `dtype`."""

    def __init__(
        self, op: Arithmetic | Primitive, operands: Sequence[Value], dtype: DType | None = None
    ) -> None:
        self.op, self.operands, self.dtype = op, operands, dtype
        self.uses = frozenset().union(*[operand.uses for operand in operands])


@dataclass(eq=False)
class Scratch:
    """An array inside a kernel: each thread's own, or if it is `local`, each group's."""

    hint: str
    dtype: DType | None
    size: int = 1
    local: bool = False
    uniform: bool = False  # each thread's own holds the same

    def __getitem__(self, address: Value | int) -> Element:
        return Element(self, _as_value(address))


class Element(Value):
    """A place in memory, or what it holds when the statement runs."""

    def __init__(self, memory: Buffer | Scratch, address: Value) -> None:
        self.memory, self.address, self.uses = memory, address, address.uses | {memory}
        self.dtype = memory.type.dtype if isinstance(memory, Buffer) else memory.dtype


Symbol: TypeAlias = Name | Number | Scratch | Buffer

ZERO, ONE = Number(0), Number(1)
GROUP, THREAD = Name("GROUP"), Name("THREAD")  # numbers that the device gives
# The group of a persistent kernel, in which each stage has GROUPs of its own.
PROBLEM = Name("problem")


def _as_value(value: Value | int) -> Value:
    return value if isinstance(value, Value) else Number(value)


def known(value: Value) -> int | None:
    """Return the integer that an index is in every launch of its kernel."""
    return value.value if isinstance(value, Number) and value.fixed else None


def _arithmetic(op: Arithmetic, left: Value, other: Value | int) -> Value:
    right = _as_value(other)
    match op, known(left), known(right):
        case Arithmetic.PLUS, int(a), int(b):
            return Number(a + b)
        case Arithmetic.MINUS, int(a), int(b):
            return Number(a - b)
        case (Arithmetic.PLUS | Arithmetic.MINUS, _, 0) | (
            Arithmetic.TIMES | Arithmetic.DIVIDE,
            _,
            1,
        ):
            return left
        case Arithmetic.PLUS, 0, _:
            return right
        case (Arithmetic.TIMES, 0, _) | (Arithmetic.TIMES, _, 0) | (Arithmetic.MODULO, _, 1):
            return ZERO
    return Apply(op, (left, right))


def parts(value: Value) -> Sequence[Value]:
    if isinstance(value, Apply):
        return value.operands
    return (value.address,) if isinstance(value, Element) else ()


def substituted(
    value: Value, symbols: frozenset[Symbol], change: Callable[[Value], Value | None]
) -> Value:
    """Rebuild a value. `change` may replace any part that mentions one of `symbols`."""
    if symbols.isdisjoint(value.uses):
        return value
    if (changed := change(value)) is not None:
        return changed
    inner = [substituted(part, symbols, change) for part in parts(value)]
    if all(new is old for new, old in zip(inner, parts(value), strict=True)):
        return value
    if isinstance(value, Element):
        return Element(value.memory, inner[0])
    assert isinstance(value, Apply)
    return Apply(value.op, inner, value.dtype)
