"""Calls on large arrays outside `jit`, which wait so that they can fuse."""

import copy
import gc
import os
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, check, is_pending, run_script, sample

import afarray as af
import afarray.numpy as xp
from afarray.runtime import deferred, pending

SIZE = 2**22


@pytest.fixture
def compiled(monkeypatch):
    """The graphs that the active device is given to compile from here on, which is at once."""
    device, graphs = af.devices()[0], []
    compile_graph = device._driver.compile
    monkeypatch.setattr(device._driver, "compile", lambda x: graphs.append(x) or compile_graph(x))
    monkeypatch.setattr(pending, "_SECONDS_PER_COMPILE", 0)
    monkeypatch.delitem(deferred._backlogs, device, raising=False)
    return graphs


def large(value=1, dtype="float32"):
    return xp.asarray(np.full(SIZE, value, dtype))


def test_large_calls_wait_and_small_ones_do_not(real_backend):
    y = large() * 2
    assert (is_pending(y), y.shape, y.dtype, y.device) == (True, (SIZE,), np.float32, real_backend)
    assert is_pending(xp.ones(9) * 2) == (os.environ.get("AF_FUSION") == "all")
    with af.fusion(False):
        assert not is_pending(y + 1) and not is_pending(y)
    assert is_pending(y + 1)


def test_the_environment_turns_it_off():
    script = "print((xp.ones(2**23) + 1)._state.status.name)"
    assert run_script(script, AF_FUSION="0").stdout == "READY\n"


def test_errors_are_raised_at_the_call(need):
    x = large(dtype="uint8") + 1
    for call, error in [
        (lambda: x + xp.ones(3), ValueError),
        (lambda: x & 1.5, TypeError),
        (lambda: x + 300, OverflowError),
        (lambda: x[SIZE], IndexError),
        (lambda: xp.ones(2)[x], IndexError),
    ]:
        with pytest.raises(error):
            call()
    y = x + 1
    with af.use_backend(need("opencl")), pytest.raises(af.BackendMismatchError):
        y + 1


@pytest.mark.parametrize(
    "read",
    [np.asarray, repr, af.block_until_ready, af.device_get, af.jit(xp.sum), lambda _: af.sync()],
)
def test_what_evaluates(read):
    y = large() + 1
    read(y)
    assert not is_pending(y)
    assert_same(y, np.full(SIZE, 2, "float32"))


def test_only_held_and_shared_values_get_buffers(real_backend, compiled):
    x = large(3)
    held = x * 2
    shared = xp.sqrt(held * held)
    first, second = shared + held, shared - 1
    del shared
    assert float(first.max()) == 12
    assert [len(graph.outputs) for graph in compiled] == [4]
    assert (is_pending(held), is_pending(second)) == (False, True)
    assert float(second.min()) == 5
    assert "sqrt" not in str(compiled[1])


def test_changing_scalars_and_offsets_compile_once(real_backend, compiled):
    host = np.arange(SIZE + 9)
    x = xp.asarray(host)
    for n in range(1, 6):
        total = (x[n : n + SIZE] * n + 1).sum()
        assert int(total) == (host[n : n + SIZE] * n + 1).sum()
    assert len(compiled) == 1


@pytest.mark.parametrize("function", [lambda x: xp.sum(x * x + x) / 2, xp.sum])
def test_a_one_off_expression_is_not_compiled_but_a_repeated_one_is(
    compiled, monkeypatch, function
):
    monkeypatch.setattr(pending, "_SECONDS_PER_COMPILE", 0.1)
    x = large()
    for iteration in range(30):
        assert float(function(x)) == SIZE
        assert iteration or not compiled
    assert len(compiled) == 1


def test_a_processor_compiles_a_repeated_product_of_short_rows(monkeypatch):
    with af.use_backend("cpu"):
        x, driver, graphs = xp.asarray(np.ones((2**19, 3))), af.devices()[0]._driver, []
        monkeypatch.setattr(driver, "compile", lambda x: graphs.append(x) or driver.prepare(x))
        for _ in range(20):
            (x @ np.ones((3, 3))).block_until_ready()
    assert len(graphs) == 1


def test_a_new_expression_has_the_memory_that_a_processors_pool_holds():
    with af.use_backend("cpu"):
        af.device_gc()
        af.jit(xp.sin)(x := xp.ones(2**18 + 5).block_until_ready())
        assert af.memory_info().pooled
        xp.sort(x * 2).block_until_ready()
        assert not af.memory_info().pooled


def test_updates_are_made_in_place_and_never_under_a_holder(real_backend, compiled):
    x = large(0, "int32")
    address = id(x._computed())
    for i in range(300):
        x = x.at[i].set(i)
    assert id(x._computed()) == address
    assert len(compiled) <= 3
    for hold in (lambda x: x, xp.copy, np.asarray, lambda x: x[1:], lambda x: x.reshape(2, -1)):
        holder, before = hold(x), np.array(hold(x))
        x = x.at[5].add(1)
        x.block_until_ready()
        assert_same(holder, before)
    assert x[:7].tolist() == [0, 1, 2, 3, 4, 10, 6]


@pytest.mark.parametrize("shape", [(-1,), (2, -1)])
def test_a_processor_stores_a_result_over_an_operand_that_nothing_holds(compiled, shape):
    def address(x):
        return np.asarray(x).ctypes.data

    x, y = large(1), large(2)
    first = address(x)
    for _ in range(3):
        x = (x.reshape(shape) * 2).ravel() + y
        assert address(x) == first
    kept, x = x, x + 1
    assert address(x) != first and (kept[0], x[0], y[0]) == (22, 23, 2)
    x = x + x[::-1].at[0].set(0)
    assert x[:2].tolist() == [23, 46] and x[-1] == 46


def test_a_stencil_written_as_a_python_loop(real_backend, compiled):
    def program(xp, u):
        for _ in range(40):
            inside = u[:-2, 1:-1] + u[2:, 1:-1] - u[1:-1, :-2] - u[1:-1, 2:]
            if xp is np:
                u = u.copy()
                u[1:-1, 1:-1] = inside
            else:
                u = u.at[1:-1, 1:-1].set(inside)
        return u

    check(program, sample((2050, 2060), "int32"))
    assert all(graph.outputs[-1].type.shape == (2050, 2060) for graph in compiled)  # whole steps
    assert len(compiled) <= 3


def test_a_long_loop_runs_in_flat_memory(compiled):
    x = xp.asarray(np.zeros(2**17, "float32"))
    sizes = []
    tracemalloc.start()
    try:
        for _ in range(4):
            for _ in range(800):
                x = x * 0.5 + 1
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 100_000
    assert float(x[0]) == 2
    assert len(compiled) <= 3  # the first piece, the last, and all between


def test_pending_results_do_not_keep_all_their_operands():
    totals = [xp.sum(large(n, "int64")) for n in range(20)]
    assert 0 < sum(map(is_pending, totals)) <= 9
    assert [int(total) for total in totals] == [n * SIZE for n in range(20)]


def test_any_thread_may_read_a_pending_array(real_backend):
    def make():
        af.set_backend(real_backend)
        y = large(2) + 1
        return y, y * y

    def read(y):
        af.set_backend("cpu")
        barrier.wait()
        return np.asarray(y)[-1]

    barrier = threading.Barrier(4, timeout=120)
    with ThreadPoolExecutor(1) as maker:
        arrays = maker.submit(make).result()
    with ThreadPoolExecutor(4) as readers:
        assert list(readers.map(read, arrays * 2)) == [3, 9, 3, 9]


def test_a_failed_evaluation_can_be_tried_again(compiled, monkeypatch):
    y = large() + 1
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            af.devices()[0]._driver, "build", lambda _: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        patch.setattr(af.devices()[0]._driver, "load", af.devices()[0]._driver.build)
        np.asarray(y)
    assert float(y[0]) == 2


def after_each_run(monkeypatch, act):
    """Have `act` called when a compiled expression has run, before its results are noted."""
    driver = af.devices()[0]._driver
    compile_graph = driver.compile

    def compile_acting(graph):
        run = compile_graph(graph)
        return lambda *inputs: (run(*inputs), act())[0]

    monkeypatch.setattr(driver, "compile", compile_acting)


def fail():
    raise MemoryError


def test_an_interrupt_waits_for_an_update_in_place(compiled, monkeypatch):
    after_each_run(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))
    x = large(0).at[3].add(1).at[3].add(1)
    with pytest.raises(KeyboardInterrupt):
        x.block_until_ready()
    assert compiled[0].inputs[0].donated
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert np.asarray(x)[:5].tolist() == [0, 0, 0, 2, 0]


def test_an_update_beside_long_work_survives_a_failure(compiled, monkeypatch):
    monkeypatch.setattr(pending, "_BRIEF_WORK", SIZE)
    actions = [fail]
    after_each_run(monkeypatch, lambda: actions and actions.pop()())
    y = (large(0) * 2).at[3].add(2)
    with pytest.raises(MemoryError):
        y.block_until_ready()
    assert np.asarray(y)[:5].tolist() == [0, 0, 0, 2, 0]


def test_an_update_is_not_in_place_before_a_library_call(compiled):
    x = large(0).at[3].add(1)
    assert float(xp.sort(x[:999])[-1]) == 1
    assert not any(variable.donated for variable in compiled[0].inputs)


def test_an_update_in_place_survives_a_lack_of_memory(compiled, monkeypatch):
    pool = af.devices()[0]._driver._memory.pool
    x = large(0).at[3].add(1)
    y = x[: SIZE // 4] + 1
    af.device_gc()
    with monkeypatch.context() as patch, pytest.raises(MemoryError, match="no room"):
        patch.setattr(pool, "_obtain", lambda _: fail())
        y.block_until_ready()
    assert any(variable.donated for variable in compiled[0].inputs)
    assert np.asarray(y)[:5].tolist() == [1, 1, 1, 2, 1]


def test_a_failed_update_in_place_is_never_applied_twice(compiled, monkeypatch):
    after_each_run(monkeypatch, fail)
    x = large(0).at[3].add(1)
    with pytest.raises(MemoryError):
        x.block_until_ready()
    with pytest.raises(RuntimeError, match="lost"):
        np.asarray(x)
    af.sync()


def test_grad_outside_jit_fuses_too(compiled):
    x = sample(SIZE, "float64")
    slope = af.grad(lambda x: xp.sum(xp.sin(x) * x))(xp.asarray(x))
    assert_same(slope, np.sin(x) + x * np.cos(x), ulps=8, scale=1)
    assert len(compiled) == 1


def test_results_of_one_call_are_computed_once_and_copies_share_them(compiled):
    quotient, remainder = xp.divmod(large(7, "int32"), 2)
    twin = copy.copy(remainder)
    del remainder
    assert np.asarray(quotient)[-1] == 3
    assert np.asarray(twin)[-1] == 1
    assert len(compiled) == 1


def test_a_chain_of_complex_scalars_fits_the_arguments_of_its_kernels(real_backend, compiled):
    x = large(0, "complex128")
    for n in range(90):
        x = x + n * 1j
    assert complex(x[-1]) == 4005j
    if real_backend.backend is af.Backend.OPENCL:
        driver = real_backend._driver
        widest = max(len(kernel.reads) for kernel in driver.explain(compiled[0]).kernels)
        assert 16 * widest <= driver._handle.max_parameter_size


@pytest.mark.parametrize("updates", [False, True])
def test_the_pieces_of_nested_loops_repeat(compiled, updates):
    u = xp.asarray(np.zeros(2**17, "float32"))
    for _ in range(30):
        for _ in range(7):
            u = u.at[1:].set(u[:-1] * 0.5 + 1) if updates else u * 0.5 + 1
        u = xp.sqrt(u * u) * 1
    assert float(u[-1]) == 2
    assert len(compiled) <= 4


@pytest.mark.parametrize("phase", range(3))
def test_a_long_chain_is_cut_where_least_is_stored(compiled, phase):
    x = xp.asarray(np.ones(512, "float32"))
    for _ in range(phase + 1):
        x = xp.sin(xp.outer(x, x))[0] + 0
    for _ in range(40):
        x = xp.tanh(xp.exp(-xp.abs(xp.sqrt(x[:, None] + x))).mean(0))
    assert 0 < float(x[0]) < 1
    assert all(y.type.size <= 512 for graph in compiled[1:] for y in graph.outputs)


@pytest.mark.parametrize("moves", [False, True])
def test_a_window_replaced_again_and_again_alternates_two_buffers(real_backend, compiled, moves):
    def program(xp, u):
        states = []
        for step in range(10):
            start = step % 2 * moves
            new = u[:-3] - u[3:] + step
            if xp is np:
                u = u.copy()
                u[start : start - 3] = new
            else:
                u = u.at[start : start - 3].set(new)
            states += [u] * (step == 5)
        return u, states[0]

    check(program, sample(SIZE + 3, "int32"))
    kernels = real_backend._driver.explain(compiled[1]).kernels
    assert len(kernels) >= 16 if moves else len(kernels) <= 14
