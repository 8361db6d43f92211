"""Every schedule that is proposed gives the right result, whichever the cost model prefers."""

import dataclasses
import itertools

import numpy as np
import pytest
from support import check, sample

import afarray as af
from afarray.compiler import pipeline
from afarray.compiler.schedule.proposals import proposals


def softmax(xp, x, axis=-1):
    e = xp.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def distances(xp, a, b):
    return ((a[:, None] - b[None]) ** 2).sum(-1)


def forces(xp, x):
    offset = x[None] - x[:, None]
    return (offset / ((offset * offset).sum(-1) + 1)[..., None]).sum(1)


def blur(xp, x):
    return sum((i + j) * x[:, i : i + 71, j : j + 39] for i in range(5) for j in range(3))


# A program, and the shapes and dtype of its operands. No extent is a multiple of a tile's.
CASES = {
    "transpose": (lambda xp, a, b: xp.sin(a.T) + b, [(70, 133), (133, 70)], "float32"),
    "channels": (lambda xp, a: a.transpose(0, 2, 1)[::-1] * 2, [(3, 37, 67)], "float16"),
    "bytes": (lambda xp, a: (a.T, a.astype("i2").T), [(77, 45)], "uint8"),
    "complex columns": (lambda xp, a: a.T, [(45, 77)], "complex64"),
    "mirrored": (lambda xp, a: a[::-1].T + a[:, ::-1].T + a[:, ::2].T[:1], [(41, 6)], "int64"),
    "softmax": (softmax, [(301, 37)], "float64"),
    "columns": (lambda xp, x: (x.argmax(0), (x > 0).any(0), x.sum(0)), [(700, 43)], "float32"),
    "ties": (lambda xp, x: x.argmin(1), [(9, 1100)], "int8"),
    "complex rows": (lambda xp, x: x.sum(1)[:, None, None] * x[:5, :7], [(35, 290)], "complex64"),
    "nearest": (lambda xp, a, b: distances(xp, a, b).min(1), [(131, 41), (7, 41)], "float32"),
    "pairs": (distances, [(67, 150), (135, 150)], "float32"),
    "forces": (forces, [(99, 6)], "float64"),
    "stencil": (blur, [(3, 75, 41)], "float32"),
    "running rows": (lambda xp, x: xp.cumsum(x * 2, 1), [(70, 501)], "int32"),
    "running columns": (lambda xp, x: xp.maximum.accumulate(x), [(400, 37)], "float32"),
    "running pieces": (lambda xp, x: xp.cumsum(xp.floor(abs(x) * 9)), [(70_001,)], "float64"),
}


def kind_of(schedule):
    """Schedules of one kind differ only in their numbers, and take the same paths in the passes."""
    sides = [(side.lanes > 1, side.each > 1) for side in schedule.sides]
    return *sides, schedule.row_lanes > 1, *map(bool, schedule[2:])


def each_choice(monkeypatch, everything):
    """Yield until each kernel compiled meanwhile has had each kind of schedule, or each one."""
    remaining = [True]
    for number in itertools.takewhile(lambda _: any(remaining), itertools.count()):
        remaining.clear()

        def choose(profile, target, number=number):
            found = list(proposals(profile, target))
            found = found if everything else [*{kind_of(x): x for x in found}.values()]
            remaining.append(number + 1 < len(found))
            return found[min(number, len(found) - 1)]

        monkeypatch.setattr(pipeline, "choose", choose)
        yield


@pytest.mark.parametrize("generic", [False, True], ids=["fixed", "generic"])
@pytest.mark.parametrize("name", CASES)
def test_each_schedule_is_right(real_backend, name, generic, monkeypatch):
    program, shapes, dtype = CASES[name]
    inputs = [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    driver = real_backend._driver
    monkeypatch.setattr(driver, "target", dataclasses.replace(driver.target, generic=generic))
    scale = np.sqrt(max(max(shape) for shape in shapes)) if name != "softmax" else 0
    for _ in each_choice(monkeypatch, everything=not real_backend.capabilities.is_cpu):
        check(program, *inputs, mode=af.jit, ulps=64, scale=scale)
