"""Makes a failing program smaller, for as long as it fails in the same way."""

import itertools
import re

from .programs import NAME, Input, without_dead_code

NUMBER = re.compile(r"(?<![\w.])\d+(?![\w.])")


def shrink(program, fails):
    """Return a program for which `fails` holds, and for no simplification of which it does."""
    tried = set()
    while True:
        for candidate in map(without_dead_code, simplifications(program)):
            text = candidate.as_test("")
            if text not in tried and weight(candidate) < weight(program):
                tried.add(text)
                if fails(candidate):
                    program = candidate
                    break
        else:
            return program


def weight(program):
    source, inputs = program.source(), program.inputs.values()
    return (
        source.count("\n"),
        len(NAME.findall(source.partition("\n")[2])),
        sum(sum(x.shape) + (x.style != "small") for x in inputs),
        program.donate + program.in_turn,
    )


def simplifications(program):
    for name in [*program.results, *(name for step in program.steps for name in step.names)]:
        yield program._replace(results=(name,))
    for number in range(len(program.results) if len(program.results) > 1 else 0):
        yield program._replace(results=program.results[:number] + program.results[number + 1 :])
    for step in reversed(program.steps):
        rest = tuple(x for x in program.steps if x is not step)
        for style in ("small", "rough"):
            yield with_inputs(program, step.names, step.types, style)._replace(steps=rest)
        for block in step.blocks:
            yield from bodies_alone(program, step, block)
    yield from bypasses(program)
    for extent in sorted({n for x in program.inputs.values() for n in x.shape}, reverse=True):
        for smaller in (1, 2, 3, extent // 8, extent // 2):
            if 0 < smaller < extent:
                yield resized(program, extent, smaller)
    for name, x in program.inputs.items():
        yield program._replace(inputs=program.inputs | {name: x._replace(style="small")})
    yield program._replace(donate=False)
    yield program._replace(in_turn=False)


def with_inputs(program, names, types, style):
    typed = enumerate(zip(names, types, strict=True), len(program.steps))
    inputs = {name: Input(*type_, style, seed) for seed, (name, type_) in typed}
    return program._replace(inputs=program.inputs | inputs)


def bodies_alone(program, step, block):
    """Yield a step's body as a program. Its parameters are new inputs, or one is an operand."""
    for style in ("small", "rough"):
        alone = with_inputs(program, block.parameters, block.types, style)
        yield alone._replace(steps=(*program.steps, *block.steps), results=block.results)
    for parameter, operand in itertools.product(block.parameters, NAME.findall(step.text)):
        body = edited(block, re.compile(rf"\b{parameter}\b"), operand)
        yield alone._replace(steps=(*program.steps, *body.steps), results=body.results)


def bypasses(block):
    """Yield a block with one step, at any depth, replaced by one of its operands."""
    for number, step in reversed(list(enumerate(block.steps))):
        before, after = block.steps[:number], block.steps[number + 1 :]
        for name in step.names:
            for operand in dict.fromkeys(NAME.findall(step.text)):
                rest = edited(block._replace(steps=after), re.compile(rf"\b{name}\b"), operand)
                yield rest._replace(steps=(*before, step, *rest.steps))
        for place, inner in enumerate(step.blocks):
            for simpler in [*shortcuts(inner), *bypasses(inner)]:
                blocks = (*step.blocks[:place], simpler, *step.blocks[place + 1 :])
                yield block._replace(steps=(*before, step._replace(blocks=blocks), *after))


def shortcuts(block):
    """Yield a function with one result replaced by a parameter."""
    for number in range(len(block.results)):
        for name in block.parameters:
            results = (*block.results[:number], name, *block.results[number + 1 :])
            yield block._replace(results=results)


def edited(block, pattern, replacement):
    steps = (
        step._replace(
            text=pattern.sub(replacement, step.text),
            blocks=tuple(edited(inner, pattern, replacement) for inner in step.blocks),
        )
        for step in block.steps
    )
    results = (pattern.sub(replacement, name) for name in block.results)
    return block._replace(steps=tuple(steps), results=tuple(results))


def resized(program, extent, smaller):
    def shape(old):
        return tuple(smaller if n == extent else n for n in old)

    program = edited(program, NUMBER, lambda x: str(smaller) if int(x[0]) == extent else x[0])
    steps = (
        step._replace(types=tuple((shape(old), dtype) for old, dtype in step.types))
        for step in program.steps
    )
    inputs = {name: x._replace(shape=shape(x.shape)) for name, x in program.inputs.items()}
    return program._replace(inputs=inputs, steps=tuple(steps))
