"""Writes statements for people to read, and holds what printing them as C has in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from afarray.compiler.stages.program import Buffer
from afarray.compiler.statements.form import (
    Declare,
    Exchange,
    For,
    If,
    Kind,
    Let,
    Map,
    Prefetch,
    Routine,
    Scatter,
    Statement,
    Store,
    Swap,
    Sync,
    Transpose,
    While,
    written,
)
from afarray.compiler.statements.values import (
    GROUP,
    THREAD,
    Apply,
    Arithmetic,
    Element,
    Name,
    Number,
    Scratch,
    Symbol,
    Value,
    known,
)
from afarray.ops import elementwise


def dump(routine: Routine) -> str:
    text = Text(routine)
    axes = ", ".join(f"{text.name(x.variable)} < {x.extent}" for x in routine.axes)
    header = f"for each {axes}:" if axes else f"{routine.groups} group(s) of {routine.threads}:"
    local = [f"    local {text.scratch(x)}" for x in routine.local]
    return "\n".join([header, *local, *text.block(routine.body)])


class Text:
    """Numbers the symbols of one routine as it meets them."""

    def __init__(self, routine: Routine) -> None:
        self.names: dict[Symbol, str] = {GROUP: "GROUP", THREAD: "THREAD"}
        self._counts = Counter[str]()
        self.written = set(written(routine.body))

    def name(self, symbol: Symbol) -> str:
        if symbol not in self.names:
            hint = symbol.hint if isinstance(symbol, Name | Scratch) else "number"
            if isinstance(symbol, Buffer):
                hint = "out" if symbol in self.written else "in"
            self._counts[hint] += hint == "i" and self._counts[hint] in (8, 16, 32, 64)  # types
            self.names[symbol] = f"{hint}{self._counts[hint]}"
            self._counts[hint] += 1
        return self.names[symbol]

    def value(self, value: Value) -> str:
        if isinstance(value, Name):
            return self.name(value)
        if not isinstance(value, Apply) or not isinstance(value.op, Arithmetic):
            return self.scalar(value)
        pattern, strength = value.op.value
        texts = []
        for right, x in enumerate(value.operands):
            inner = x.op.value[1] if isinstance(x, Apply) and isinstance(x.op, Arithmetic) else 0
            loose = 0 < inner < strength + (right and value.op is not Arithmetic.PLUS)
            texts.append(f"({self.value(x)})" if loose else self.value(x))
        return pattern.format(*texts)

    def scalar(self, value: Value) -> str:
        """Write a number, an element, or a primitive's result."""
        if isinstance(value, Apply):
            op = value.dtype if value.op is elementwise.convert else value.op
            return f"{op}({', '.join(map(self.value, value.operands))})"
        return str(value.value) if isinstance(value, Number) else self.place(value)

    def place(self, element: Value) -> str:
        assert isinstance(element, Element)
        memory = element.memory
        single = memory.on_host if isinstance(memory, Buffer) else memory.size == 1
        return self.name(memory) + ("" if single else f"[{self.value(element.address)}]")

    def scratch(self, scratch: Scratch) -> str:
        return f"{self.name(scratch)}: {scratch.dtype or 'index'}[{scratch.size}]"

    def block(self, statements: Sequence[Statement]) -> Iterator[str]:
        for statement in statements:
            yield from (f"    {line}" for line in self.lines(statement))

    def lines(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Let(name, value):
                yield f"{self.name(name)} = {self.value(value)}"
            case Declare(scratch):
                yield f"private {self.scratch(scratch)}"
            case Store(target, value):
                yield f"{self.place(target)} <- {self.value(value)}"
            case Scatter(target, value, op, atomic):
                how = f"{'atomic ' * atomic}{op or 'set'}"
                yield f"{self.place(target)} <- {how} {self.value(value)}"
            case Map(target, source, count, op):
                span = f"[: {self.value(count)}]"
                yield f"{self.place(target)}{span} <- {op}({self.place(source)}{span})"
            case Transpose(target, source, target_gap, gap, rows, columns):
                shape = f"{self.value(rows)} x {self.value(columns)}"
                to, from_ = (
                    f"{self.place(x)} by {self.value(n)}"
                    for x, n in ((target, target_gap), (source, gap))
                )
                yield f"{to} <- transpose {shape} of {from_}"
            case Prefetch(value, size):
                yield f"prefetch {size} bytes from {self.place(value)}"
            case Exchange(name, value, gap):
                yield f"{self.name(name)} = {self.value(value)} of thread THREAD ^ {gap}"
            case Sync():
                yield statement.name.lower()
            case Swap(first, second):
                yield f"swap {self.name(first.memory)}, {self.name(second.memory)}"
            case If(condition, body) | While(condition, body):
                yield f"{type(statement).__name__.lower()} {self.value(condition)}:"
                yield from self.block(body)
            case For(variable, stop, _, body, kind, start, step):
                bounds = [self.value(start), self.value(stop), str(step)][: 2 + (step > 1)]
                bounds = bounds[step == 1 and known(start) == 0 :]
                manner = "" if kind is Kind.SERIAL else f"{kind.name.lower()} "
                yield f"{manner}for {self.name(variable)} in range({', '.join(bounds)}):"
                yield from self.block(body)
