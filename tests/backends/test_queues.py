"""Each thread has a queue of its own, and memory is right however it passes between them."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray.toolkit.staging import PIECE


@pytest.fixture(params=["opencl", "cuda"])
def device(request, need):
    with af.use_backend(need(request.param)) as device:
        yield device


@pytest.fixture
def workers(device):
    """Functions that each run a call in a thread of their own, and do not wait for the device."""
    pools = [ThreadPoolExecutor(1, initializer=af.set_backend, initargs=(device,)) for _ in "ab"]
    yield [lambda *call, pool=pool: pool.submit(*call).result() for pool in pools]
    for pool in pools:
        pool.shutdown()


@af.jit
def slowly(x):
    """Add one, after enough work that another queue would overtake it."""
    spun = af.lax.fori_loop(0, 200, lambda _, y: xp.sin(y), x.astype("f4"))
    return x + (spun < 2)


def test_threads_have_queues_of_their_own_and_give_them_back(device):
    driver, seen, barrier = device._driver, [], threading.Barrier(3)
    own = driver.thread.queue  # taken later, it could be one that was given back

    def work():
        with af.use_backend(device):
            xp.ones(1000).block_until_ready()
        seen.append(driver.thread.queue)
        barrier.wait()

    counts = []
    for _ in range(4):
        threads = [threading.Thread(target=work) for _ in range(3)]
        for step in ("start", "join"):
            for thread in threads:
                getattr(thread, step)()
        counts.append((len(driver.pool.queues), af.memory_info()))
    assert len({own, *seen[:3]}) == 4
    assert counts[1] == counts[-1]


def test_a_reader_waits_for_the_writer(workers):
    x = xp.zeros(20_000, xp.int32)
    for step in range(12):
        x = workers[step % 2](slowly, x)
    assert set(x.tolist()) == {12}


@pytest.mark.parametrize("donates", [False, True])
def test_memory_is_not_reused_or_overwritten_while_another_queue_reads_it(workers, donates):
    writer, reader = workers
    overwrite = af.jit(lambda x: x.at[:].set(-1), donate_argnums=0)
    for number in range(6):
        held = [writer(af.jit(lambda n: xp.full(20_000, n, xp.int32)), number)]
        result = reader(slowly, held[0])
        if donates:
            writer(overwrite, held.pop())
        held.clear()
        writer(af.jit(lambda: xp.full(20_000, -1, xp.int32)))
        assert set(result.tolist()) == {number + 1}


def test_sync_waits_for_every_queue_and_an_array_only_for_its_own(device, workers):
    queues = [work(lambda: device._driver.thread.queue) for work in workers]
    x = xp.zeros(1000, xp.int32)
    first, _ = (work(slowly, x) for work in workers)
    first.block_until_ready()
    assert [queue.added == queue._finished for queue in queues] == [True, False]
    af.sync()
    assert queues[1].added == queues[1]._finished


@pytest.mark.parametrize("dtype", ["u1", "c8"])
def test_large_copies_go_through_bounded_pinned_memory(device, monkeypatch, dtype):
    monkeypatch.setattr(device._driver, "staged_from", PIECE)
    af.device_gc()
    host = sample((3, (3 * PIECE + 24) // np.dtype(dtype).itemsize), dtype)
    x = af.device_put(host.T)
    assert_same(np.asarray(af.jit(lambda x: x + x)(x)), (host + host).T)
    assert 0 < af.memory_info().pinned <= 96 * 2**20
    af.device_gc()
    assert af.memory_info().pinned == 0


@pytest.mark.parametrize("dtype", ["u1", "f2", "c8"])
def test_the_source_of_a_middling_upload_may_change_at_once(device, dtype):
    host, arrays = np.empty(100_001, dtype), []
    for number in range(40):
        host.fill(number)
        arrays.append(af.device_put(host))
        if number == 20:
            af.device_gc()
    for number, x in enumerate(arrays):
        assert (np.asarray(x) == number).all()
    af.device_gc()
    assert af.memory_info().pinned == 0


def test_many_small_copies_keep_their_values(device):
    hosts = [sample(size, "u1", size) for size in range(1, 9000, 61)]
    for x, host in zip([af.device_put(host) for host in hosts], hosts, strict=True):
        assert_same(np.asarray(x), host)
    assert af.memory_info().pinned >= 2**20


def test_loops_that_fill_the_device_run_side_by_side(device):
    def smooth(x):
        step = lambda _, x: (xp.roll(x, 1, 0) + xp.roll(x, -1, 1)) % 1009
        return af.lax.fori_loop(0, 60, step, x)

    run, host = af.jit(smooth), np.arange(300 * 300, dtype=np.int32).reshape(300, 300)
    expected, interval = np.asarray(run(host)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4, initializer=af.set_backend, initargs=(device,)) as pool:
            results = list(pool.map(run, [host] * 16))
    finally:
        sys.setswitchinterval(interval)
    assert_same(xp.stack(results), np.stack([expected] * 16))
