"""Products and reductions of several axes, as scheduled for each of the CPU's two targets."""

import dataclasses
import re

import pytest
from support import check, sample

import afarray as af
import afarray.numpy as xp


@pytest.fixture(autouse=True, params=[(16, 256), (8, 64)], ids=["wide", "narrow"])
def target(request, monkeypatch):
    driver, (lanes, tile_bytes) = af.devices("cpu")[0]._driver, request.param
    target = dataclasses.replace(driver.target, lanes=lanes, tile_bytes=tile_bytes)
    monkeypatch.setattr(driver, "target", target)
    return target


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_a_product_has_tiles_that_fit_the_registers(target, dtype):
    def program(xp, a, b):
        return xp.maximum((a + a) @ b, 0)

    inputs = sample((301, 40), dtype), sample((40, 200), dtype, 1)
    check(program, *inputs, mode=af.jit, ulps=40, scale=40)
    kernels = af.explain(lambda *x: program(xp, *x), *map(xp.asarray, inputs)).kernels
    assert len(kernels) == 2  # the left factor is computed once
    lanes = int(re.search(r"(\d+) lane\(s\) x 1 lane\(s\) of 6$", kernels[1].summary)[1])
    assert target.tile_bytes // 2 <= lanes * inputs[0].itemsize <= target.tile_bytes


REDUCTIONS = {
    "channels last": lambda xp, x: x.var((0, 1, 2)),
    "channels first": lambda xp, x: x.var((0, 2, 3)),
    "windows": lambda xp, x: abs(x[:, 1:] - x[:, :-1]).sum((0, 1, 2)),
    "samples": lambda xp, x: (x[..., 1:] * x[0, ..., :-1]).max((1, 2, 3)),
    "weights": lambda xp, x: abs(x * x[0, :, :1]).sum((0, 1, 2)),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_few_results_of_several_axes_come_from_stored_subtotals(name):
    program, x = REDUCTIONS[name], sample((8, 24, 36, 40), "float64")
    check(program, x, mode=af.jit, ulps=200, scale=1)
    *_, last = af.explain(lambda x: program(xp, x), xp.asarray(x)).kernels
    assert max(type.size for type in last.reads) <= x.size // 32


def test_axes_merge_across_a_broadcast_that_stretches_both():
    x = xp.asarray(sample((8, 24, 36, 40)))
    kernels = af.explain(lambda x, y: (x * y).sum((0, 1, 2)), x, x[0, 0, 0]).kernels
    assert kernels[0].writes[0].ndim == 2


CUTS = {
    "a computed index": lambda xp, x, i: xp.exp(x[i] * 2) + x[i - 1],
    "a remainder": lambda xp, x, i: xp.tanh(x % 0.3) // 0.01,
    "in a sum": lambda xp, x, i: xp.exp(x[i]).sum(),
}


@pytest.mark.parametrize("name", CUTS)
def test_a_costly_function_shares_no_loop_with_what_may_stay_scalar(name):
    program, x = CUTS[name], sample(5000, "float64")
    i = x.argsort()
    check(program, x, i, mode=af.jit, ulps=8, scale=1)
    kernel = af.explain(lambda *x: program(xp, *x), xp.asarray(x), xp.asarray(i)).kernels[0]
    loops = kernel.source.partition("TASKS run")[2].split("VECTOR")
    costly = "".join(loop for loop in loops if re.search(r"(exp|tanh)_f64\(", loop))
    assert costly
    assert not re.search(r"in\d\[v|remainder|floor_divide", costly)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("sides", [(3, 9001, 5), (9001, 2, 8), (9001, 3, 3), (2, 3, 9001)], ids=str)
def test_thin_products_call_no_library(sides, dtype):
    def program(xp, a, b):
        return a @ b.mT

    rows, inner, columns = sides
    inputs = sample((2, rows, inner), dtype), sample((2, columns, inner), dtype, 1)
    check(program, *inputs, mode=af.jit, ulps=4, scale=inner)
    assert not af.explain(lambda *x: program(xp, *x), *map(xp.asarray, inputs)).library_calls
