"""A program as data, and as the Python source that both afarray and the reference run."""

import re
import textwrap
from typing import NamedTuple

import numpy as np

NAME = re.compile(r"\b[vx]\d+\b")
LOOP = re.compile(r"lax\.(fori_loop|while_loop|scan)")


class Input(NamedTuple):
    """Seeded values. `style` is "small", "rough", "special", or an extent to index around."""

    shape: tuple
    dtype: str
    style: str | int
    seed: int

    def __repr__(self):
        return f"Input{tuple(self)}"

    def values(self):
        random, dtype, shape = np.random.default_rng(self.seed), np.dtype(self.dtype), self.shape
        if dtype.kind == "b":
            return np.asarray(random.random(shape) < 0.5)
        if dtype.kind in "iu":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            reach = self.style + 2 if isinstance(self.style, int) else 9
            ends = (low, high) if self.style == "rough" else (max(low, -reach), min(high, reach))
            values = random.integers(*ends, shape, dtype, endpoint=True)
            special = [low, low + 1, high - 1, high, high // 2 + 1]
        else:
            parts = random.uniform(-2, 2, (2, *shape))
            parts = parts if self.style == "rough" else np.round(parts * 4) / 4
            values = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]
            special = [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal, 1000]
        values = np.asarray(values, dtype)
        if self.style == "special":
            share = max(random.choice([0.3, 0.01]), 1 / (values.size + 1))
            chosen = random.choice(np.array(special, dtype), shape)
            values = np.where(random.random(shape) < share, chosen, values)
        return values


class Step(NamedTuple):
    """`names = text`, where the text may call `blocks`. `types` are (shape, dtype) pairs."""

    names: tuple
    text: str
    blocks: tuple = ()
    types: tuple = ()

    def lines(self):
        for block in self.blocks:
            yield from block.lines()
        yield f"{', '.join(self.names)} = {self.text}"


class Block(NamedTuple):
    """A function that returns a list."""

    name: str
    parameters: tuple
    steps: tuple
    results: tuple
    types: tuple = ()  # of the parameters

    def lines(self):
        yield f"def {self.name}({', '.join(self.parameters)}):"
        yield from (f"    {line}" for step in self.steps for line in step.lines())
        yield f"    return [{', '.join(self.results)}]"


class Program(NamedTuple):
    """With `donate`, the inputs are given away. With `in_turn`, results are read one by one."""

    inputs: dict
    steps: tuple
    results: tuple
    donate: bool = False
    in_turn: bool = False

    def source(self):
        whole = Block("program", ("af", "xp", "lax", *self.inputs), self.steps, self.results)
        return "\n".join(whole.lines())

    def case(self):
        """Return the arguments of `comparison.compare`."""
        return self.source(), list(self.inputs.values()), self.donate, self.in_turn

    def as_test(self, name):
        """Return a test for tests/compiler/test_random_programs.py."""
        options = [f"{option}=True" for option in ("donate", "in_turn") if getattr(self, option)]
        arguments = ", ".join(["program", *map(repr, self.inputs.values()), *options])
        body = textwrap.indent(f"{self.source()}\n\nagree({arguments})", "    ")
        return f"def test_{name}(agree):\n{body}\n"


def loop_depth(block):
    """Count the loops that stand one inside another in a block or a program."""
    depths = (
        bool(LOOP.search(step.text)) + loop_depth(inner)
        for step in block.steps
        for inner in step.blocks
    )
    return max(depths, default=0)


def without_dead_code(program):
    """Drop the steps and inputs that no result needs."""

    def prune(block):
        needed, steps = set(block.results), []
        for step in reversed(block.steps):
            if needed.intersection(step.names):
                step = step._replace(blocks=tuple(map(prune, step.blocks)))
                needed.update(NAME.findall("\n".join(step.lines())))
                steps.insert(0, step)
        return block._replace(steps=tuple(steps))

    program = prune(program)
    used = NAME.findall(program._replace(inputs={}).source())
    return program._replace(inputs={k: v for k, v in program.inputs.items() if k in used})
