"""Spells a scheduled routine in a dialect of C. It decides nothing."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Sequence

from afarray.compiler.render.dialect import Dialect, Helpers, storage_type, value_type
from afarray.compiler.stages.program import Buffer
from afarray.compiler.statements.dump import Text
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
    Sync,
    Transpose,
    While,
    walk,
)
from afarray.compiler.statements.values import Apply, Element, Name, Number, Scratch, Value
from afarray.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType, real_dtype
from afarray.core.primitive import Primitive
from afarray.ops import elementwise

_OPERAND = re.compile(r"(?<![\w.])[abc]\b")


def print_routine(routine: Routine, parameters: Sequence[Buffer | Number], dialect: Dialect) -> str:
    """Return the whole source of a function named `af_kernel`."""
    printer = _Printer(routine, Helpers(dialect))
    signature = list(map(printer.parameter, parameters))
    lines = [*map(printer.local, routine.local), *printer.block(routine.body)]
    if any(statement is Sync.GRID for statement in walk(routine.body)):
        signature.append(("GLOBAL u32* arrived", ""))
    return kernel_source(printer.helpers, routine.index_dtype, routine.threads, signature, lines)


def kernel_source(
    helpers: Helpers,
    index: DType,
    threads: int,
    signature: Sequence[tuple[str, str]],
    lines: Sequence[str],
    *definitions: str,
) -> str:
    """`signature` has each parameter's declaration, and its value as a CPU is given it."""
    dialect, bits = helpers.dialect, index.itemsize * 8
    declarations, arguments = zip(*signature, strict=True)
    kernel = string.Template(dialect.section("kernel", BOOL) or "").substitute(
        threads=threads,
        parameters=", ".join(declarations),
        arguments=", ".join(arguments),
        body="\n".join(lines),
    )
    types = f"typedef i{bits} idx;\ntypedef u{bits} uidx;\n{dialect.section('indices', BOOL)}"
    return helpers.source("\n\n".join([types, *definitions, kernel]))


class _Printer(Text):
    def __init__(self, routine: Routine, helpers: Helpers) -> None:
        super().__init__(routine)
        self.helpers = helpers
        self._communicates = routine.persistent and routine.threads > 1
        self._positions = {"arguments": 0, "values": 0}

    def parameter(self, symbol: Buffer | Number) -> tuple[str, str]:
        """Return its declaration, and how to get it from the pointers that a CPU is given."""
        is_buffer = isinstance(symbol, Buffer)
        dtype = symbol.type.dtype if isinstance(symbol, Buffer) else symbol.dtype
        type_ = "idx" if dtype is None else storage_type(dtype)
        source = "arguments" if is_buffer else "values"
        pointer = f"({type_}*){source}[{self._positions[source]}]"
        self._positions[source] += 1
        if isinstance(symbol, Buffer) and not symbol.on_host:
            constant = "" if symbol in self.written else "const "
            # A compiler may move an access through a restricted pointer past a barrier.
            restrict = "" if self._communicates and not constant else "RESTRICT "
            return f"GLOBAL {constant}{type_}* {restrict}{self.name(symbol)}", pointer
        return f"{type_} {self.name(symbol)}", f"*{pointer}"

    def scratch(self, scratch: Scratch) -> str:
        size = f"[{scratch.size}]" * (scratch.size > 1)
        return f"{_scratch_type(scratch)} {self.name(scratch)}{size}"

    def local(self, scratch: Scratch) -> str:
        if scratch.size > 1 and (form := self.helpers.dialect.section("tile", BOOL)):
            fields = {"type": _scratch_type(scratch), "name": self.name(scratch)}
            return "    " + string.Template(form).substitute(fields, size=scratch.size)
        return f"    LOCAL {self.scratch(scratch)};"

    def lines(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Let(name, value):
                yield f"const {_type(name.dtype)} {self.name(name)} = {self.value(value)};"
            case Declare(scratch):
                yield f"{self.scratch(scratch)};"
            case Scatter(target, value, op, True):
                assert op
                yield from self._atomic(target, op, value)
            case Store(target, value) | Scatter(target, value, None):
                yield self._assignment(target, value)
            case Scatter(target, value, Primitive() as op):
                yield self._assignment(target, Apply(op, (target, value), value.dtype))
            case Map(target, source, count, op):
                places = f"&{self.place(source)}, &{self.place(target)}"
                yield f"{self._function(f'{op}_lanes', source)}({places}, {self.value(count)});"
            case Transpose(target, source):
                numbers = ", ".join(map(self.value, statement[2:-1]))
                places = f"&{self.place(target)}, &{self.place(source)}"
                yield f"{self._function('transpose', source)}({places}, {numbers});"
            case Prefetch(value, size):
                yield f"PREFETCH(&{self.place(value)}, {size});"
            case Exchange(name, value, gap):
                other = f"{self._function('exchange', value)}({self.value(value)}, {gap})"
                yield f"const {_type(name.dtype)} {self.name(name)} = {other};"
            case Sync.GRID:
                yield f"{self.helpers.function('grid_barrier', BOOL)}(arrived);"
            case Sync():
                yield f"{statement.name};"
            case If(condition, body) | While(condition, body):
                word = type(statement).__name__.lower()
                yield from (f"{word} ({self.value(condition)}) {{", *self.block(body), "}")
            case For(variable, stop, extent, body, kind, start, step):
                n = self.name(variable)
                hint = f"{kind.name} " * (kind not in (Kind.SERIAL, Kind.ROW))
                hint += "FEW_LANES " * (kind is Kind.VECTOR and extent in (8, 16))
                test = f"{n} = {self.value(start)}; {n} < {self.value(stop)}; {n} += {step}"
                yield from (f"{hint}for (idx {test}) {{", *self.block(body), "}")

    def _assignment(self, target: Element, value: Value) -> str:
        text = self.value(value)
        if isinstance(target.memory, Buffer) and target.dtype == FLOAT16:
            text = f"{self._function('to_bits', value)}({text})"
        return f"{self.place(target)} = {text};"

    def _atomic(self, target: Element, op: Primitive, value: Value) -> Iterator[str]:
        assert value.dtype
        space, place = "local_" * isinstance(target.memory, Scratch), self.place(target)
        if self.helpers.dialect.section(f"{space}atomic_{op}", value.dtype):
            yield f"{self._function(f'{space}atomic_{op}', value)}(&{place}, {self.value(value)});"
            return
        old = Name("old", value.dtype)
        # A wrong guess costs one more try. A plain read is safe, but a race checker objects to it.
        guess = place if space and not self._communicates else self.helpers.literal(0, value.dtype)
        new, name = self.value(Apply(op, (old, value), value.dtype)), self.name(old)
        yield f"{_type(value.dtype)} {name} = {guess};"
        yield f"while (!{self._function(f'{space}replace', value)}(&{place}, &{name}, {new}));"

    def _function(self, name: str, operand: Value) -> str:
        assert operand.dtype
        return self.helpers.function(name, operand.dtype)

    def scalar(self, value: Value) -> str:
        if isinstance(value, Apply):
            return self._apply(value)
        if isinstance(value, Element) and isinstance(value.memory, Scratch):
            return self.place(value)
        if isinstance(value, Number) and value not in self.names:
            if value.dtype is None:
                return str(value.value) if value.value >= 0 else f"({value.value})"
            return self.helpers.literal(value.value, value.dtype)
        stored = self.names[value] if isinstance(value, Number) else self.place(value)
        if value.dtype == FLOAT16:
            return f"{self._function('from_bits', value)}({stored})"
        return f"({stored} != 0)" if value.dtype == BOOL else stored

    def _apply(self, value: Apply) -> str:
        texts = [
            f"({self.value(x)})" if isinstance(x, Apply) else self.value(x) for x in value.operands
        ]
        op, source, result = value.op, value.operands[-1].dtype or INT64, value.dtype
        assert isinstance(op, Primitive) and result
        if op is elementwise.convert:
            return self._convert(texts[0], source, result)
        if op is elementwise.bitcast:
            return self._bitcast(texts[0], source, result)
        row = op if isinstance(op, elementwise.Elementwise) else None
        if (
            code := row
            and not self.helpers.dialect.section(op.name, source)
            and row.code.get(source.kind)
        ):
            named = dict(zip("abc", texts, strict=False))
            text = _OPERAND.sub(lambda match: named[match[0]], self.helpers.expand(code, source))
        else:
            text = f"{self.helpers.function(op.name, source)}({', '.join(texts)})"
        return self._rounded(text, result)

    def _rounded(self, text: str, dtype: DType) -> str:
        """Narrow a step's result, if its type is computed in a wider one, as float16 is."""
        is_narrow = self.helpers.dialect.section("rounded", dtype)
        return f"{self.helpers.function('rounded', dtype)}({text})" if is_narrow else text

    def _convert(self, text: str, source: DType, result: DType) -> str:
        if result.kind == "c":
            part = real_dtype(result)
            parts = (f"{text}.x", f"{text}.y") if source.kind == "c" else (text, "0")
            joined = ", ".join(self._convert(x, real_dtype(source), part) for x in parts)
            return f"{self.helpers.function('make_complex', part)}({joined})"
        if result == BOOL:
            return f"{text} != 0"
        if source == BOOL and result.kind == "f":  # which gcc would make a branch
            return f"({value_type(result)})((i32){text} + (i32)OPAQUE(0))"
        if source.kind == "f" and result.kind in "iu":
            wide = {"u32": "signed64", "i64": "signed64", "u64": "unsigned64"}
            helper = f"to_{wide.get(value_type(result), 'signed32')}"
            text = f"{self.helpers.function(helper, source)}({text})"
        elif (source, result) == (FLOAT64, FLOAT32):  # gcc 12 may drop it, if it is widened again
            return f"(f32){text} - OPAQUE(0)"
        elif (source, result) == (FLOAT64, FLOAT16):
            text = f"{self.helpers.function('narrow_to_odd', source)}({text})"
        return self._rounded(f"({value_type(result)}){text}", result)

    def _bitcast(self, text: str, source: DType, result: DType) -> str:
        if source.kind == "f":
            text = f"{self.helpers.function('to_bits', source)}({text})"
        if result.kind == "f":
            return f"{self.helpers.function('from_bits', result)}({text})"
        return self._rounded(f"({storage_type(result)}){text}", result)


def _type(dtype: DType | None) -> str:
    return "idx" if dtype is None else value_type(dtype)


def _scratch_type(scratch: Scratch) -> str:
    return "u8" if scratch.dtype == BOOL else _type(scratch.dtype)
