"""Memory really runs out: the pool is released, error 101 gives the sizes, and nothing is lost."""

import itertools
import os
import sys
import textwrap

import numpy as np
import pytest
from support import assert_same, run_script

import afarray as af
import afarray.numpy as xp
from afarray.backend_api import OutOfMemoryError, Pool, array_type
from afarray.runtime.operands import Donation
from afarray.runtime.plan import make_plan

MIB = 2**20
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_AS")

PRELUDE = """
import re, resource
MIB = 2**20

def leave_free(size):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + size, -1))

def refused(call, wanted=1, in_use=1):
    try:
        af.block_until_ready(call())
    except af.AfError as error:
        assert error.code == 101 and isinstance(error, MemoryError), error
        sizes = list(map(int, re.findall("([0-9]+) (?:more )?bytes", str(error).replace(",", ""))))
        assert sizes[0] >= wanted and sizes[-1] >= in_use, error
        return error
    raise AssertionError(f"line {call.__code__.co_firstlineno} did not run out of memory")
"""


def run(script, *arguments, **environment):
    # Each thread's arena and stack reserve address space.
    limits = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1", "AF_NUM_THREADS": "2"}
    environment = limits | environment
    assert not run_script(PRELUDE + textwrap.dedent(script), *arguments, **environment).stderr


@on_linux
def test_every_way_to_fill_the_host_is_error_101():
    script = """
        import scipy.fft
        n = 16 * MIB
        x, host, column = xp.arange(n, dtype=xp.int32), np.zeros(n, np.int32), xp.ones((4096, 1))
        swapped = host.view(">i4")
        x.block_until_ready()
        turned = x.reshape(4096, -1).T.block_until_ready()
        loop = lambda x: af.lax.fori_loop(0, 3, lambda n, x: xp.roll(x, 1) + x, x)
        leave_free(48 * MIB)
        for fuse in (False, True):
            with af.fusion(fuse):
                for call in (
                    lambda: x + 1,
                    lambda: xp.ones(n),
                    lambda: x.at[0].set(1),
                    lambda: xp.sort(x),
                    lambda: xp.fft.fft(x),
                    lambda: column @ column.T,
                    lambda: xp.asarray(host),
                    lambda: af.device_put(host),
                    lambda: host + x,
                    lambda: af.jit(xp.negative)(x),
                    lambda: af.jit(xp.sum)(turned),
                    lambda: af.jit(xp.argsort)(x),
                    lambda: loop(x),
                    lambda: xp.asarray(host, xp.float64),
                    lambda: xp.asarray(swapped),
                    lambda: af.device_get(x),
                    lambda: af.randu(n),
                    lambda: af.jit(lambda x: x[0] + host)(x),
                ):
                    refused(call, 4 * n, 4 * n)
                    assert int((x[-3:] - x[:3]).sum()) == 3 * (n - 3)
        assert int(af.jit(xp.max)(x)) == n - 1
    """
    run(script, AF_BACKEND="cpu")


@on_linux
def test_the_pool_garbage_and_a_kept_error_give_way():
    script = """
        import gc
        gc.disable()
        make = af.jit(lambda n: xp.arange(n * MIB // 4, dtype=xp.int32), static_argnums=0)
        host = np.zeros(70 * MIB, np.uint8)
        leave_free(150 * MIB)
        ones = lambda: xp.ones(90 * MIB, xp.uint8)
        for call in (lambda: make(90), ones, lambda: xp.asarray(host)):
            make(100)
            assert af.memory_info().pooled >= 100 * MIB
            af.block_until_ready(call())
            cycle = [make(100)]
            cycle.append(cycle)
            del cycle
            af.block_until_ready(call())
        error = refused(lambda: af.jit(lambda: xp.sort(make(100)))(), 100 * MIB, 0)
        assert int(make(110)[-1]) == 110 * MIB // 4 - 1
    """
    run(script, AF_BACKEND="cpu")


FILL_GPU = """
spare, ballast = [xp.zeros(128 * MIB, xp.uint8).block_until_ready() for _ in range(8)], []
for size in (2**33, 2**30, 2**27, 2**24):
    try:
        while True:
            ballast.append(xp.zeros(size, xp.uint8).block_until_ready())
    except MemoryError:
        pass
del spare
"""


def one_gibibyte(device):
    """Return the lines of a script that leave a device so much room, and its environment."""
    if device.capabilities.is_cpu:
        return "leave_free(1024 * MIB)" if device.capabilities.host_memory else "", {
            "POCL_MEMORY_LIMIT": "1"
        }
    if not os.environ.get("FILL_GPU"):
        pytest.skip("fills the GPU, so it runs alone and with FILL_GPU=1")
    return FILL_GPU, {}


@on_linux
def test_a_full_device_refuses_and_recovers(real_backend):
    script = """
        n = 16 * MIB
        make = af.jit(lambda x: xp.zeros(n, xp.int32).at[:4].set(x))
        head = xp.asarray(np.arange(4, dtype=np.int32))
        def intact():
            assert all(x[:4].tolist() == [0, 1, 2, 3] for x in held)
        held = [make(head)]
        intact()
        host, column = np.zeros(2 * n, np.int32), xp.asarray(np.ones((6000, 20), np.float32))
        #FILL
        grow = lambda: [held.append(make(head)) for _ in range(64)]
        refused(grow, 4 * n, 512 * MIB)
        held.pop()
        for call in (
            lambda: xp.asarray(host),
            lambda: held[0].astype(xp.int64),
            lambda: column @ column.T,
        ):
            refused(call, 4 * n, 512 * MIB)
        if not head.device.capabilities.is_cpu:
            refused(lambda: xp.argsort(held[0]), 4 * n)
            refused(lambda: xp.fft.fft(held[0].view(xp.float32)), 4 * n)
        intact()
        del held[2:]  # which leaves the pool holding all the memory, in blocks too small
        assert xp.asarray(host).shape == (2 * n,)
        assert np.asarray(column @ column.T)[-1, -1] == 20
        intact()
        if head.device.capabilities.is_cpu:
            sys.exit()
        # Room comes a piece at a time, so that each of a library's allocations fails in turn.
        matrix = held[0][: 2**21].reshape(-1, 64).astype(xp.float32)
        for call in (
            lambda: xp.argsort(held[0])[-1] - 3,
            lambda: xp.linalg.qr(matrix)[1][1, 0],
        ):
            refused(grow)
            while True:
                try:
                    assert call() == 0
                    break
                except MemoryError as error:
                    assert error.code == 101
                    held.pop()
            intact()
    """
    lines, settings = one_gibibyte(real_backend)
    script = textwrap.dedent(script).replace("#FILL", lines)
    run(script, AF_BACKEND=str(real_backend), **settings)


@on_linux
def test_opencl_on_a_full_host_and_beyond_its_largest_buffer(need):
    if not need("opencl").capabilities.is_cpu:
        pytest.skip("opencl:0 does not use the host's memory")
    script = """
        ones = af.jit(lambda n: xp.ones(n * MIB, xp.uint8), static_argnums=0)
        error = refused(lambda: ones(257), 257 * MIB, 0)
        assert "in one buffer, which holds at most 268,435,456" in str(error)
        assert int(ones(256)[-1]) == 1
        x = ones(200)
        assert int(x[-1]) == 1
        af.device_gc()
        leave_free(100 * MIB)
        refused(lambda: ones(200), 200 * MIB, 200 * MIB)
        refused(lambda: np.asarray(x), 200 * MIB, 200 * MIB)
        del x  # the pool of one device gives way to another
        assert int(xp.ones(250 * MIB, xp.uint8, device="cpu").__array__()[-1]) == 1
    """
    run(script, AF_BACKEND="opencl", POCL_MEMORY_LIMIT="1")


@pytest.mark.parametrize("updates", [1, 3])
def test_a_program_that_runs_out_of_memory_has_not_touched_its_inputs(
    real_backend, updates, monkeypatch
):
    def program(x):
        totals = []
        for number in range(updates):
            x = x.at[number].add(1)
            totals.append(xp.cumsum(xp.cumsum(x)[::-1])[::-1] + x[::-1])
        return x, sum(totals)

    driver, host = real_backend._driver, np.arange(3000)
    allocator, allowed = driver.allocator, [0]

    def scarce(type):
        def allocate():
            allowed[0] -= 1
            if allowed[0] < 0:
                raise OutOfMemoryError(101, "no room")
            return allocator(type)()

        return allocate

    expected = af.device_get(af.jit(program)(xp.asarray(host)))
    monkeypatch.setattr(driver, "allocator", scarce)
    keys = [Donation(array_type(host.shape, host.dtype))]
    plan = make_plan(program, keys, real_backend, "program", optimise=True)
    x = xp.asarray(host)
    for allocations in itertools.count():
        allowed[0] = allocations
        try:
            results = plan.run(x)
            break
        except OutOfMemoryError as error:
            assert not error._overwrote
        assert_same(x, host)
    assert allocations > 1
    assert not np.array_equal(np.asarray(x), host)  # it works in place
    for ours, theirs in zip(results, expected, strict=True):
        assert_same(ours, theirs)


def test_a_program_never_starts_again_once_it_has_changed_an_input(monkeypatch):
    driver, launches = af.devices("cpu")[0]._driver, []
    launcher = driver.launcher

    def failing(function, kernel):
        def launch(*buffers):
            launcher(function, kernel)(*buffers)
            launches.append(kernel)
            raise MemoryError

        return launch

    monkeypatch.setattr(driver, "launcher", failing)
    with pytest.raises(OutOfMemoryError) as caught:
        af.jit(lambda x: x.at[0].add(1), donate_argnums=0)(xp.asarray(np.arange(3000)))
    assert caught.value._overwrote
    assert len(launches) == 1


def test_a_pool_keeps_no_more_than_its_limit_when_it_grows(monkeypatch):
    pool = Pool(bytearray, 10_000, "a test")
    for size in range(1000, 9000, 100):
        block = pool.allocator(size)()
        assert pool.usage()[0] == len(block.memory) >= size
        del block
        assert pool.usage()[1] <= 10_000 + 9216
    monkeypatch.setenv("AF_POOL_BYTES", "0")
    allocate = Pool(bytearray, 10_000, "a test").allocator(1001)
    first = allocate().memory
    assert len(first) == 1001
    assert allocate().memory is not first


def test_the_host_pool_is_bounded_at_every_moment(monkeypatch):
    monkeypatch.setattr(af.devices("cpu")[0]._driver._memory.pool, "idle_limit", 4 * MIB)
    make = af.jit(lambda: xp.ones(MIB, xp.uint8))
    held = [make() for _ in range(20)]
    del held
    assert 0 < af.memory_info().pooled <= 2 * 4 * MIB
