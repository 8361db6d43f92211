"""Runs copies of a program at once, each line on one of eight threads, and drops what is dead."""

import ast
import random
from concurrent.futures import ThreadPoolExecutor

import afarray as af
import afarray.numpy as xp
from afarray import lax

from .programs import NAME

COPIES = 4
WORKERS = [ThreadPoolExecutor(1) for _ in range(8)]


def line_by_line(source):
    """Return the program as a generator: None after each line, and then its results."""
    *lines, last = (tree := ast.parse(source)).body[0].body
    body, alive = [], set()
    for number, line in enumerate(lines):
        body.append(line)
        if isinstance(line, ast.Assign):
            alive.update(NAME.findall(ast.unparse(line.targets[0])))
            dead = alive - set(NAME.findall(ast.unparse([*lines[number + 1 :], last])))
            body += ast.parse("".join(f"del {name}\n" for name in dead) + "yield").body
            alive -= dead
    tree.body[0].body = [*body, ast.Expr(ast.Yield(last.value))]
    exec(ast.unparse(tree), definitions := {})
    return definitions["program"]


def relayed(source, arrays):
    """Return the results of each copy. Every other copy defers its calls."""
    program = line_by_line(source)

    def run(copy):
        def step():
            with af.fusion(copy % 2 == 1):
                return next(lines)

        lines, chance = program(af, xp, lax, *arrays), random.Random(copy)
        while (results := chance.choice(WORKERS).submit(step).result()) is None:
            pass
        return results

    with ThreadPoolExecutor(COPIES) as pool:
        return list(pool.map(run, range(COPIES)))
