"""What the compiler produces: buffers, and the steps that fill them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from afarray.compiler.stages.expressions import Expr, Loop, Op, postorder
from afarray.compiler.stages.indices import Indices
from afarray.core.graph import Node
from afarray.core.types import ArrayType
from afarray.ops.elementwise import Elementwise


@dataclass(eq=False)
class Buffer:
    """Dense memory in C order."""

    type: ArrayType
    on_host: bool = False  # a scalar argument instead
    donated: bool = False  # an input that may be overwritten
    blank: bool = False  # a loop is given it unwritten, and fills it
    private: bool = False  # a variable of each point of one kernel instead


@dataclass(eq=False)
class Store:
    """Writes `value` once in each iteration of `scope`, where `guard` allows.

    With `combine`, the value is merged with what is there by that elementwise primitive.
    `collides` says that several iterations may name one address.
    """

    buffer: Buffer
    address: Expr
    value: Expr
    scope: Loop | None
    guard: Expr | None = None
    combine: Elementwise | None = None
    collides: bool = False
    count: Expr | None = None  # of the iterations of `scope`, where that is not its extent
    last: bool = False  # it comes after the point's inner loop

    @property
    def operands(self) -> list[Expr]:
        return [self.address, self.value, *filter(None, (self.guard, self.count))]

    def rewritten(self, new: Mapping[Expr, Expr], buffer: Buffer | None = None) -> Store:
        return replace(
            self,
            buffer=buffer or self.buffer,
            address=new[self.address],
            value=new[self.value],
            guard=self.guard and new[self.guard],
            count=self.count and new[self.count],
        )


class Copy(NamedTuple):
    """Starts a buffer as a copy of another, so that a kernel can replace a part."""

    source: Buffer
    destination: Buffer
    covered: tuple[range, ...] = ()  # a block that the kernel is sure to replace


@dataclass(eq=False)
class Kernel:
    """A nest of loops with stores in it. The first `split` loops are independent."""

    loops: tuple[Loop, ...]
    split: int
    stores: list[Store]
    in_order: bool = False  # each iteration of the inner loop depends on those before
    copies: Sequence[Copy] = ()  # to make first; planning buffers leaves none

    def expressions(self) -> list[Expr]:
        return list(postorder(expr for store in self.stores for expr in store.operands))

    @property
    def reads(self) -> list[Buffer]:
        loads = (expr for expr in self.expressions() if expr.op in (Op.LOAD, Op.SCALAR))
        return list(dict.fromkeys(expr.detail for expr in loads))

    @property
    def writes(self) -> list[Buffer]:
        return list(
            dict.fromkeys(store.buffer for store in self.stores if not store.buffer.private)
        )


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
class Nested:
    """A loop or a branch. It may overwrite the operands that its `programs` take as donated.

    `scalars` are the bounds of a `repeat` or the index of a `cond`. The programs are the branches,
    or the body and then any test. A body or a branch returns buffers that nothing else holds.
    """

    node: Node
    scalars: list[Buffer | int]
    operands: list[Buffer]
    writes: list[Buffer]
    programs: list[Program] = field(default_factory=list)

    @property
    def reads(self) -> list[Buffer]:
        return [*(x for x in self.scalars if isinstance(x, Buffer)), *self.operands]

    @property
    def reads_counter(self) -> bool:
        """Whether it is a `repeat` whose body takes the count from what drives it."""
        body = self.programs[0]
        return len(self.scalars) == 2 and any(body.inputs[0] in x.reads for x in body.steps)

    @property
    def stride(self) -> int:
        """How far a `repeat` counts with each iteration. On a GPU, one may go by strips."""
        return self.node.params.get("stride", 1)


Step: TypeAlias = Kernel | LibraryCall | Nested


@dataclass(eq=False)
class Program:
    """Steps in the order they run. An output may have another shape than its buffer."""

    inputs: list[Buffer]
    steps: list[Step]
    outputs: list[tuple[Buffer, ArrayType]]
    indices: Indices  # which made its expressions
    refusals: list[str]
    copies: list[ArrayType] = field(default_factory=list)

    def walk(self) -> Iterator[Program]:
        """Yield this program and all those inside it."""
        yield self
        for step in self.steps:
            for inner in step.programs if isinstance(step, Nested) else ():
                yield from inner.walk()

    def written(self) -> list[Buffer]:
        """List the buffers that the program makes."""
        inputs = set(self.inputs)
        written = dict.fromkeys(buffer for step in self.steps for buffer in step.writes)
        return [buffer for buffer in written if buffer not in inputs]

    def temporaries(self) -> list[Buffer]:
        outputs = {buffer for buffer, _ in self.outputs}
        return [buffer for buffer in self.written() if buffer not in outputs]
