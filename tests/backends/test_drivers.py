"""What the GPU drivers' documentation demands: limits, order on the queue, and lifetimes."""

import gc
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, run_script, sample

import afarray as af
import afarray.numpy as xp
from afarray.toolkit import queue_device


@pytest.fixture(params=["opencl", "cuda"])
def driver(request, need):
    with af.use_backend(need(request.param)) as device:
        yield device._driver


@pytest.fixture
def opencl(need):
    with af.use_backend(need("opencl")) as device:
        yield device._driver


@pytest.fixture
def cupy(need):
    with af.use_backend(need("cuda")):
        yield pytest.importorskip("cupy")


def test_a_kernel_is_unloaded_only_after_its_queued_work(driver):
    x, function = xp.ones(1000), af.jit(lambda x: x * 1.2345)
    af.device_gc()
    y = function(x)
    (kernel,) = af.explain(function, x).kernels
    del function, driver._loaded._entries[kernel.source]
    gc.collect()
    assert driver._retired
    af.device_gc()
    assert not driver._retired
    assert y.tolist() == [1.2345] * 1000


def test_too_large_a_grid_is_refused(driver, monkeypatch):
    monkeypatch.setattr(queue_device, "_MAX_GROUPS", 2)
    with pytest.raises(af.AfError, match=r"work groups.*at most 2\..*301"):
        af.jit(lambda: xp.ones(10**6))()


def test_a_kernel_that_needs_smaller_groups_gets_them(opencl, monkeypatch):
    monkeypatch.setattr(opencl, "target", opencl.target)
    monkeypatch.setattr(opencl, "kernel_limits", lambda function: (24, 0))
    assert af.jit(lambda x: xp.sum(x))(np.arange(3000)) == 4_498_500
    assert opencl.target.group_size == 16
    monkeypatch.setattr(opencl, "kernel_limits", lambda function: (0, 0))
    with pytest.raises(af.AfError, match=r"registers or local memory.*301"):
        af.jit(lambda x: xp.sum(x))(np.arange(3000))


def test_a_driver_is_not_left_to_run_out_of_mappings(opencl, monkeypatch):
    if not opencl.capabilities.is_cpu or sys.platform != "linux":
        pytest.skip("only a CPU driver on Linux maps its kernels")
    limit = int(Path("/proc/sys/vm/max_map_count").read_text())
    monkeypatch.setattr(sys.modules[type(opencl).__module__], "_SPARE_MAPPINGS", limit)
    with pytest.raises(af.AfError, match=r"max_map_count.*301"):
        af.jit(lambda: xp.full(3, 0.54321))()


def test_the_queue_does_not_grow_without_bound(opencl, monkeypatch):
    cl, events = pytest.importorskip("pyopencl"), []
    enqueue = cl.enqueue_nd_range_kernel
    record = lambda *arguments: events.append(enqueue(*arguments)) or events[-1]
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", record)
    step, x = af.jit(lambda x: x + 1), xp.zeros(10**6, xp.int32)
    for iteration in range(400):
        x = step(x)
        if iteration >= 128:
            assert events[-129].command_execution_status == cl.command_execution_status.COMPLETE


def test_a_binary_that_the_driver_refuses_is_rebuilt(driver, tmp_path, monkeypatch):
    from afarray.toolkit.disk_cache import _digest

    (kernel,) = af.explain(xp.negative, np.ones(3, np.int32)).kernels
    monkeypatch.setenv("AF_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(driver, "has_own_cache", False, raising=False)
    driver.build(kernel.source)
    (entry,) = tmp_path.glob("kernels/*/*")
    foreign = _digest(entry.name, b"foreign\0" * 64) + b"foreign\0" * 64
    entry.write_bytes(foreign)
    driver.build(kernel.source)
    assert entry.read_bytes() != foreign


def test_libraries_take_their_workspaces_from_our_pool(cupy):
    def refuse(size):
        raise AssertionError("the program's own allocator was used")

    x, plans = xp.asarray(sample((64, 64))), cupy.fft.config.get_plan_cache().get_curr_size()
    af.device_gc()
    before = af.memory_info().in_use
    with cupy.cuda.using_allocator(refuse):
        xp.sort(x), xp.linalg.svd(x), xp.linalg.inv(x), xp.fft.fft(xp.ones(100_003))
    assert cupy.fft.config.get_plan_cache().get_curr_size() == plans
    gc.collect()
    af.device_gc()
    assert af.memory_info() == (before, 0)


def test_a_borrowed_array_at_an_odd_address_can_be_transformed(cupy):
    host = sample(65)
    assert_same(xp.fft.rfft(xp.from_dlpack(cupy.asarray(host)[1:])), np.fft.rfft(host[1:]), 8, 8)


def test_threads_share_the_libraries(cupy):
    host, wrong, device = sample((24, 24)) + 24 * np.eye(24, dtype=np.float32), [], af.devices()[0]

    def work():
        af.set_backend(device)
        x = xp.asarray(host)
        for _ in range(5):
            y = xp.fft.ifft(xp.fft.fft(xp.linalg.solve(x, x @ x))).real
            wrong.append(not np.allclose(np.asarray(y), host, atol=1e-3))

    threads = [threading.Thread(target=work) for _ in range(8)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert wrong == [False] * 40


def test_per_thread_default_streams_do_not_reorder_our_work(cupy):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        x = rotation = xp.roll(xp.eye(4096, dtype=xp.float32), 1, 1).block_until_ready()
        step, pools = af.jit(xp.matmul), [ThreadPoolExecutor(1) for _ in range(2)]
        for number in range(20):
            x = pools[number % 2].submit(step, x, rotation).result()
        assert (np.asarray(x) == np.roll(np.eye(4096), 21, 1)).all()
    """
    run_script(script, AF_BACKEND="cuda", CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1")


@pytest.mark.parametrize("folder", ["/proc", "/proc/none"])
def test_cupy_works_without_its_own_disk_cache(cupy, folder):
    script = "assert xp.sort(xp.asarray([2.0, 1.0])).tolist() == [1, 2]"
    run_script(script, AF_BACKEND="cuda", CUPY_CACHE_DIR=folder)
