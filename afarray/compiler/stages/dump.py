"""Writes a program for people to read, and checks its rules."""

from __future__ import annotations

from collections.abc import Iterator

from afarray.compiler.stages.expressions import INDEX_OPS, REDUCTION_OPS, Expr, Loop, Op, depth
from afarray.compiler.stages.program import Buffer, Kernel, LibraryCall, Program


def dump(program: Program) -> str:
    return "\n".join(_program(program, {}))


def _program(program: Program, names: dict[Buffer, str]) -> Iterator[str]:
    def listed(*buffers: Buffer) -> str:
        """Name buffers, with the type of each that is new."""
        return ", ".join(
            names.get(x) or f"{names.setdefault(x, f'b{len(names)}')}: {x.type}" for x in buffers
        )

    yield f"program({listed(*program.inputs)}):"
    for step in program.steps:
        if isinstance(step, Kernel):
            for source, destination, _ in step.copies:
                yield f"  {listed(destination)} = copy({listed(source)})"
            yield f"  {listed(*step.writes)} = kernel({listed(*step.reads)}):"
            listed(*(store.buffer for store in step.stores))
            yield from (f"    {line}" for line in _kernel(step, names))
        else:
            yield f"  {listed(*step.writes)} = {step.node.primitive}({listed(*step.reads)})"
            for inner in () if isinstance(step, LibraryCall) else step.programs:
                yield from (f"    {line}" for line in _program(inner, names))
    yield f"  return {listed(*(buffer for buffer, _ in program.outputs))}"


def _kernel(kernel: Kernel, names: dict[Buffer, str]) -> Iterator[str]:
    texts: dict[Expr, str] = {}

    def variable(loop: Loop) -> str:
        return f"i{loop.depth - 1}"

    if kernel.loops:
        yield f"for {', '.join(f'{variable(loop)} < {loop.extent}' for loop in kernel.loops)}:"
    count = 0
    for expr in kernel.expressions():
        args = [texts[arg] for arg in expr.args]
        name = expr.op.name.lower()
        if isinstance(expr, Loop):
            text = variable(expr)
        elif expr.op is Op.AFFINE:
            factors, offset = expr.detail
            terms = [x if n == 1 else f"{x} * {n}" for x, n in zip(args, factors, strict=True)]
            text = " + ".join(terms + [str(offset)] * (offset != 0 or not terms))
        elif isinstance(expr.detail, Buffer):
            text = names[expr.detail] + (f"[{args[0]}]" if expr.op is Op.LOAD else "")
        elif expr.op in REDUCTION_OPS or expr.op is Op.RUNNING:
            bound = f" < {args[0]}" * (expr.op is not Op.RUNNING)
            text = f"{name} {expr.detail[0]} of {args[-1]} over {variable(expr.detail[1])}{bound}"
        elif expr.op is Op.CONSTANT:
            text = str(expr.detail)
        else:
            text = f"{name}({', '.join(args + [str(expr.detail)] * (expr.detail is not None))})"
        if expr.args and expr.op not in INDEX_OPS:
            yield f"  v{count} = {text}"
            text, count = f"v{count}", count + 1
        texts[expr] = text
    for store in kernel.stores:
        line = f"  {names[store.buffer]}[{texts[store.address]}] <- "
        line += f"{store.combine} " * bool(store.combine) + texts[store.value]
        yield line + (f" if {texts[store.guard]}" if store.guard else "")


def verify(program: Program) -> Program:
    """Assert that buffers are written before they are read, and borrowed ones never."""
    for inner in program.walk():
        ready = set(inner.inputs)
        borrowed = {buffer for buffer in inner.inputs if not buffer.donated}
        for step in inner.steps:
            if isinstance(step, Kernel):
                assert ready >= {x.source for x in step.copies}, f"unwritten in\n{dump(inner)}"
                ready.update(copy.destination for copy in step.copies)
                assert all(x.op is not Op.ELEMENT for x in step.expressions()), dump(inner)
                for store in step.stores:
                    deepest = max(depth(x.scope) for x in store.operands)
                    assert deepest <= depth(store.scope), f"a store out of scope in\n{dump(inner)}"
            unread = [x for x in step.reads if x.type.size and x not in ready and not x.blank]
            assert not unread, f"read before it is written in\n{dump(inner)}"
            assert borrowed.isdisjoint(step.writes), f"an input is overwritten in\n{dump(inner)}"
            ready.update(step.writes)
        assert all(x in ready or not x.type.size for x, _ in inner.outputs), dump(inner)
    return program
