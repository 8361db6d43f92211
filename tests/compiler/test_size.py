"""Long programs, wide ones, and the kernels of huge arrays. `large_arrays.py` runs the last."""

import cProfile
import dataclasses
import pstats
import re
import sys
import tracemalloc

import numpy as np
import pytest
from support import ROOT, assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax
from afarray.backend_api import Target, load_dialect, render_program
from afarray.compiler.render import kernels
from afarray.core.types import array_type
from afarray.runtime.plan import lower

GRID = Target(group_size=256, max_arguments=120)
DIALECT = load_dialect(
    ROOT / "afarray/backends/opencl/dialect.h", single_math="{}", double_math="{}"
)


def kernels_of(function, shapes, machine, dtype="uint8"):
    """Compile for arrays that need not exist."""
    (device,) = af.devices("cpu")
    types = [array_type(shape, np.dtype(dtype)) for shape in shapes]
    graph = lower(function, types, device, "test").graph
    return list(render_program(graph, machine, DIALECT)[1].values())


ON_A_VECTOR = {
    "elementwise": lambda x: x + 1,
    "sum": xp.sum,
    "argmax": xp.argmax,
    "columns": lambda x: x.reshape(-1, 256).sum(0),
    "far end": lambda x: x[-5:] + 1,
    "stride": lambda x: x[:: len(x) // 2],
    "gather": lambda x: x[x[:9].astype(xp.int32)],
    "scatter": lambda x: x.at[x[:9]].add(1),
    "cumsum": lambda x: xp.cumsum(x, dtype=x.dtype),
    "never stored": lambda x: (xp.arange(len(x)) % 7).max(),
}


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("name", ON_A_VECTOR)
def test_indices_widen_with_the_arrays(name, generic):
    def widths(size):
        grid = dataclasses.replace(GRID, generic=generic)
        kernels = kernels_of(ON_A_VECTOR[name], [(size,)], grid)
        for kernel in kernels:
            assert kernel.groups < 2**31
            if any(buffer.type.size >= 2**31 for buffer in kernel.buffers):
                assert "typedef i64 idx;" in kernel.source
        return {re.search(r"typedef (\w+) idx;", kernel.source)[1] for kernel in kernels}

    assert widths(2**20) == {"i32"}
    assert "i64" in widths(2**31 + 256)
    assert "i64" in widths(2**33)


def test_positions_past_32_bits_in_an_array_that_is_never_stored(real_backend):
    size = 2**33

    def far_end(start):
        return lax.dynamic_slice(xp.arange(size).reshape(-1, 4).T.reshape(-1), [start], [3])

    assert af.jit(far_end)(size - 3).tolist() == [size - 9, size - 5, size - 1]


def test_argmax_past_31_bits_in_an_array_that_is_never_stored():
    def peak(place):
        return (xp.arange(2**31 + 99) == place).argmax()

    assert int(af.jit(peak)(2**31 + 7)) == 2**31 + 7


def test_top_k_widens_its_positions():
    for size, dtype in ((2**31, xp.int32), (2**31 + 1, xp.int64)):
        x = af.ShapeDtypeStruct((size,), xp.uint8)
        assert af.eval_shape(lambda x: lax.top_k(x, 2), x)[1].dtype == dtype


def test_too_many_right_hand_sides_are_refused():
    a, b = (af.ShapeDtypeStruct(shape, xp.float32) for shape in ((2, 2), (2, 2**31)))
    with pytest.raises(af.AfError, match="right-hand sides") as caught:
        af.eval_shape(xp.linalg.solve, a, b)
    assert caught.value.code == 301


def test_cuda_refuses_what_its_libraries_cannot_count(need):
    side = 46341  # the first whose square passes 2**31
    with af.use_backend(need("cuda")):
        for call in (
            lambda: xp.linalg.cholesky(xp.eye(side, dtype=xp.float32)),
            lambda: xp.linalg.eigh(xp.ones((2**21, 32, 32), xp.float32)),
            lambda: xp.ones((2**31, 32), xp.float32) @ xp.ones((32, 32), xp.float32),
        ):
            with pytest.raises(af.AfError) as caught:
                af.jit(call)()
            assert caught.value.code == 301


@pytest.mark.parametrize("function", [xp.sum, xp.count_nonzero, lambda x: x > 0, lambda x: x == -1])
def test_bytes_are_summed_and_compared_with_no_wide_copy(function):
    x = xp.asarray(np.ones(2**22, np.uint8))
    tracemalloc.start()
    with af.fusion(False):
        function(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * x.size


@pytest.fixture
def shallow_stack():
    """Leave room for 150 more frames, so that a short program shows any recursion over it."""
    frame, depth, before = sys._getframe(), 0, sys.getrecursionlimit()
    while frame := frame.f_back:
        depth += 1
    sys.setrecursionlimit(depth + 150)
    yield
    sys.setrecursionlimit(before)


def chain(x, length=400):
    for _ in range(length // 2):
        x = 1 - x * 1.0
    return x


def test_a_long_chain_needs_no_deep_stack(real_backend, shallow_stack):
    x = xp.arange(4.0)
    for function in (chain, af.jit(chain), af.vmap(chain)):
        assert_same(function(x), np.arange(4.0))
    assert_same(af.grad(lambda x: chain(x).sum())(x), np.ones(4))


def test_a_graph_of_ten_thousand_operations():
    assert_same(af.jit(lambda x: chain(x, 10_000))(xp.arange(4.0)), np.arange(4.0))


def test_a_long_deferred_chain_needs_no_deep_stack(shallow_stack):
    assert_same(chain(xp.arange(2.0**17)), np.arange(2.0**17))


def test_more_arrays_than_a_kernel_takes(real_backend, shallow_stack, monkeypatch):
    driver = real_backend._driver
    if not driver.target.group_size:  # the CPU's limit is only a choice, and slow to reach
        monkeypatch.setattr(driver, "target", Target(max_arguments=120))
    count = driver.target.max_arguments + 50
    arrays = [xp.asarray(np.full(3, n)) for n in range(count)]
    total, joined = af.jit(lambda arrays: (sum(arrays), xp.concatenate(arrays)))(arrays)
    assert_same(total, np.full(3, count * (count - 1) // 2))
    assert_same(joined, np.arange(count).repeat(3))


def repeated(step):
    def function(x, *others):
        for number in range(len(others)):
            x = step(number, x)
        return x

    return function


def looped(body):
    return lambda *arrays: lax.fori_loop(0, 3, lambda _, state: body(state), list(arrays))


PROGRAMS = {
    "chain": repeated(lambda n, x: xp.sin(x) * n),
    "updates": repeated(lambda n, x: x.at[n % 64].set(x[0])),
    "gradient": af.grad(lambda *arrays: sum((x * arrays[0]).sum() for x in arrays)),
    "concatenate": lambda *arrays: xp.concatenate(arrays),
    "carries passed along": lambda *x: looped(lambda s: [y + 1 for y in s[1:] + s[:1]])(*x)[0],
    "stencils": looped(lambda state: [x.at[1:].set(x[:-1]) for x in state]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_compiling_takes_calls_in_proportion_to_the_program(name):
    def calls(count):
        with cProfile.Profile() as profile:
            kernels_of(PROGRAMS[name], [(64,)] * count, GRID, "float32")
        return pstats.Stats(profile).total_calls

    calls(2)
    assert calls(320) < 4.6 * calls(80)


def unrolled(x, np=xp):
    """Return a value after steps that each have kernels, and numbers, of their own."""
    for n in range(90):
        new = (x[n - 1] * (0.5 + n * 1j / 256) + x[n:][:9].sum().real / (n + 9)).astype(x.dtype)
        x = np.where(np.arange(100) == n, new, x) if np is not xp else x.at[n].set(new)
    return x


def test_an_unrolled_loop_shares_its_kernels(real_backend):
    host = sample(100, "complex64")
    kernels = af.explain(unrolled, host).kernels
    assert len(kernels) > 90 and len({kernel.source for kernel in kernels}) < 9
    expected = unrolled(host, np)
    assert_same(af.jit(unrolled)(host), expected, 8, 1)
    twice = lax.fori_loop(0, 2, lambda _, x: unrolled(x), xp.asarray(host))
    assert_same(twice, unrolled(expected, np), 16, 1)


def test_too_many_different_kernels_are_refused_before_any_is_built(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_SOURCES", 20)
    monkeypatch.setattr(af.devices()[0]._driver, "build", None)
    with pytest.raises(af.AfError, match="needs 21 different kernels") as caught:
        af.jit(lambda x: [x[:n] + 1 for n in range(2, 23)])(xp.ones(30))
    assert caught.value.code == 301


def test_a_loop_with_much_state_is_not_one_kernel():
    """A C compiler takes 20 seconds over a loop with 900 variables."""
    program = looped(lambda state: [x + 1 for x in state])
    (kernel,) = kernels_of(program, [(64,)] * 20, Target())
    assert "state" in kernel.source
    assert not any("state" in x.source for x in kernels_of(program, [(64,)] * 300, Target()))
