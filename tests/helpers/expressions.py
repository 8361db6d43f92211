"""Runs expressions in afarray and in NumPy: over many arrays on the CPU, or jitted together."""

from types import SimpleNamespace

import numpy as np
import sweeps
from support import check, sample

import afarray as af
import afarray.numpy as xp

SHAPES = [(), (0,), (1,), (6,), (0, 3), (1, 1), (4, 4), (7, 2), (2, 4, 2), (3, 3, 3)]


def agree(expression, *inputs, **tolerance):
    """Compare an expression of `xp`, `x` and `y`. Tell whether it gave results or an error."""
    results = []

    def library(module):
        def evaluate(x=None, y=None):
            results.append(eval(expression, {"xp": module, "x": x, "y": y}))
            return results[-1]

        return SimpleNamespace(**{expression: evaluate})

    sweeps.agree(expression, *inputs, ours=library(xp), theirs=library(np), **tolerance)
    assert len({(isinstance(r, list), isinstance(r, tuple)) for r in results}) < 2, expression
    return bool(results)


def sweep(expression, dtypes, shapes=SHAPES, **tolerance):
    """Compare an expression on a seeded `x` of each dtype and shape. Some must give results."""
    outcomes = [
        agree(expression, sample(shape, dtype), **tolerance) for dtype in dtypes for shape in shapes
    ]
    assert any(outcomes)


def agree_jitted(expressions, x, **tolerance):
    """Compare all the expressions as one jitted program."""
    check(
        lambda xp, x: [eval(expression, {"xp": xp, "x": x}) for expression in expressions],
        x,
        mode=af.jit,
        **tolerance,
    )
