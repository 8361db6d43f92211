"""What the compiler produces: buffers, and the steps that fill them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from afarray.compiler.expressions import Expr, Loop, postorder
from afarray.core.graph import Node
from afarray.core.types import ArrayType


@dataclass(eq=False)
class Buffer:
    """Dense memory in C order, or a scalar argument if it is `on_host`."""

    type: ArrayType
    on_host: bool = False


@dataclass(eq=False)
class Store:
    """Writes `value` once in each turn of `scope`, where `guard` allows.

    With `combine`, the value is merged with what is there by that elementwise primitive.
    `collides` says that several turns may name one address.
    """

    buffer: Buffer
    address: Expr
    value: Expr
    scope: Loop | None
    guard: Expr | None = None
    combine: str | None = None
    collides: bool = False

    @property
    def operands(self) -> list[Expr]:
        return [self.address, self.value, *([self.guard] if self.guard else [])]

    def rewritten(self, new: Mapping[Expr, Expr], buffer: Buffer | None = None) -> Store:
        return replace(
            self,
            buffer=buffer or self.buffer,
            address=new[self.address],
            value=new[self.value],
            guard=self.guard and new[self.guard],
        )


@dataclass(eq=False)
class Kernel:
    """A nest of loops with stores in it. The first `split` loops are independent."""

    loops: tuple[Loop, ...]
    split: int
    stores: list[Store]

    def expressions(self) -> list[Expr]:
        return list(postorder(expr for store in self.stores for expr in store.operands))

    @property
    def reads(self) -> list[Buffer]:
        loads = (expr for expr in self.expressions() if expr.op in ("load", "scalar"))
        return list(dict.fromkeys(expr.detail for expr in loads))

    @property
    def writes(self) -> list[Buffer]:
        return list(dict.fromkeys(store.buffer for store in self.stores))


class View(NamedTuple):
    """An operand of a library call: a buffer read with strides, all counted in elements."""

    buffer: Buffer
    type: ArrayType
    strides: tuple[int, ...]
    offset: int


@dataclass(eq=False)
class LibraryCall:
    """A node that the backend runs by its own means."""

    node: Node
    operands: list[View]
    writes: list[Buffer]

    @property
    def reads(self) -> list[Buffer]:
        return [view.buffer for view in self.operands]


@dataclass(eq=False)
class Copy:
    """Starts a buffer as a copy of another, so that the kernel after it can replace a part."""

    source: Buffer
    destination: Buffer


Step: TypeAlias = Kernel | LibraryCall


@dataclass(eq=False)
class Program:
    """Steps in the order they run. An output may have another shape than its buffer."""

    inputs: list[Buffer]
    steps: list[Step]
    outputs: list[tuple[Buffer, ArrayType]]
    copies: list[ArrayType] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def temporaries(self) -> list[Buffer]:
        kept = {*self.inputs, *(buffer for buffer, _ in self.outputs)}
        written = dict.fromkeys(buffer for step in self.steps for buffer in step.writes)
        return [buffer for buffer in written if buffer not in kept]
