"""Threads that each have a backend of their own."""

import gc
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_script

import afarray as af
import afarray.numpy as xp


def in_threads(work, arguments):
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(work, arguments))


@pytest.fixture
def kinds():
    return list(af.get_available_backends())


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_each_thread_starts_on_the_default_and_keeps_its_own_choice(kinds):
    default = af.devices("default")[0].backend
    barrier = threading.Barrier(len(kinds), timeout=120)

    def work(kind):
        seen = [af.get_active_backend()]
        barrier.wait()
        af.set_backend(kind)
        barrier.wait()
        seen += [af.get_active_backend(), af.get_backend_id(af.randu(32, 32))]
        barrier.wait()
        af.set_backend(af.Backend.DEFAULT)
        return [*seen, af.get_active_backend()]

    assert in_threads(work, kinds) == [[default, kind, kind, default] for kind in kinds]
    assert af.get_active_backend() is af.Backend.CPU


def test_an_initializer_pins_a_pool(real_backend):
    with ThreadPoolExecutor(
        3, initializer=af.set_backend, initargs=(str(real_backend.backend),)
    ) as pool:
        assert set(pool.map(lambda n: xp.ones(n).device, range(9))) == {real_backend}


def test_the_process_default_moves_only_threads_that_never_chose(need):
    need("opencl")
    script = """
        from concurrent.futures import ThreadPoolExecutor
        free, pinned = ThreadPoolExecutor(1), ThreadPoolExecutor(1, "", af.set_backend, ("cpu",))
        def seen():
            jobs = [pool.submit(lambda: xp.ones(1) + 1) for pool in (free, pinned)]
            return [str(job.result().backend) for job in jobs]
        assert seen() == ["cpu", "cpu"]
        af.set_default_backend("opencl")
        assert seen() == ["opencl", "cpu"]
        af.set_default_backend(af.Backend.DEFAULT)
        assert seen() == ["cpu", "cpu"]
    """
    run_script(script, AF_BACKEND="cpu")


def test_racing_threads_compile_once_for_each_device(kinds, frequent_switches):
    traced, barrier = [], threading.Barrier(4 * len(kinds), timeout=120)

    @af.jit
    def function(x):
        traced.append(x.backend)
        return xp.sum(x * x)

    def work(kind):
        af.set_backend(kind)
        x = xp.asarray(np.arange(5))
        barrier.wait()
        return function(x).item()

    assert in_threads(work, kinds * 4) == [30] * 4 * len(kinds)
    assert sorted(traced) == sorted(kinds)


def test_arrays_pass_between_threads_in_order(real_backend):
    step, x = af.jit(lambda x: x + 1), xp.zeros(300_000, dtype=xp.int32)
    pools = [ThreadPoolExecutor(1, "", af.set_backend, (real_backend,)) for _ in range(2)]
    with pools[0], pools[1]:
        for iteration in range(60):
            x = pools[iteration % 2].submit(step, x).result()
    assert (np.asarray(x) == 60).all()


def test_sixteen_threads_that_switch_backends_get_no_wrong_result(kinds, frequent_switches):
    function = af.jit(lambda x, n: xp.sum(x * n) + x)
    host = np.arange(40_000)
    shared = {kind: af.device_put(host, kind) for kind in kinds}

    def work(number):
        for iteration in range(40):
            n, kind = number * 100 + iteration, kinds[(number + iteration) % len(kinds)]
            with af.use_backend(kind):
                x = xp.asarray(host + n) - shared[kind]
                np.testing.assert_array_equal(
                    function(x + shared[kind], n), (host + n).sum() * n + host + n
                )
                assert x.backend is kind
        return True

    assert all(in_threads(work, range(16)))


def test_racing_threads_run_the_compiler_once_for_a_kernel(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("AF_CACHE_DIR", str(tmp_path))
    barrier = threading.Barrier(8, timeout=120)
    af.jit(xp.negative)(1.0)  # which has loaded the runner

    def work(_):
        af.set_backend("cpu")
        barrier.wait()
        return af.jit(lambda x: x * 8191 + 131)(np.arange(2)).tolist()  # each its own function

    with caplog.at_level("DEBUG", "afarray"):
        assert in_threads(work, range(8)) == [[131, 8322]] * 8
    assert caplog.text.count("compiled kernel") == 1


def test_random_work_on_arrays_that_threads_hand_on_and_drop(real_backend, frequent_switches):
    """Each thread takes arrays from a shared list, and may be their last holder."""
    size = 2**17  # enough to be pooled and deferred on a processor
    mix = af.jit(lambda x, y: x * 3 + y)
    donate = af.jit(lambda x: x.at[5].add(1), donate_argnums=0)
    bump = np.eye(1, size, 5, np.int32)[0]
    operations = [  # ours, and NumPy's if that is spelled differently
        (lambda x, y: x - y, None),
        (lambda x, y: x[::-1], None),
        (lambda x, y: y + x[7], None),
        (lambda x, y: x.copy(), None),
        (mix, mix.__wrapped__),
        (lambda x, y: x.at[5].add(1), lambda x, y: x + bump),
        (lambda x, y: donate(x.copy()), lambda x, y: x + bump),
        (lambda x, y: donate(y - x), lambda x, y: y - x + bump),
    ]
    hosts = np.random.default_rng(0).integers(-(2**31), 2**31, (4, size), np.int32)
    shared = [(xp.asarray(host), host) for host in hosts]

    def work(seed):
        af.set_backend(real_backend)
        draw = random.Random(seed)
        for _ in range(60):
            ours, theirs = draw.choice(operations)
            (x, a), (y, b) = draw.choices(shared, k=2)
            x, a = shared[draw.randrange(4)] = ours(x, y), (theirs or ours)(a, b)
            if draw.random() < 0.3:
                assert np.array_equal(np.asarray(x), a)
            del x, y

    in_threads(work, range(8))
    assert all(np.array_equal(np.asarray(x), host) for x, host in shared)


def test_a_large_kernel_releases_the_gil():
    function, x = af.jit(lambda x: xp.sum(xp.sinh(x[:, None] * x))), xp.linspace(0, 1, 3000)
    function(x)
    state, interval = {"computing": False, "seen": False, "done": False}, sys.getswitchinterval()
    pause = threading.Event()

    def watch():
        while not state["done"]:
            state["seen"] |= state["computing"]
            pause.wait(0.001)

    watcher = threading.Thread(target=watch)
    sys.setswitchinterval(1000)  # so that only a call that lets go lets the watcher run
    try:
        watcher.start()
        for _ in range(20):
            state["computing"] = True
            function(x)
            state["computing"] = False
            if state["seen"]:
                break
    finally:
        state["done"] = True
        sys.setswitchinterval(interval)
        watcher.join()
    assert state["seen"]


def test_an_array_is_freed_by_its_owner_from_any_thread(real_backend, kinds):
    gc.collect()
    size, before = 2**20, af.memory_info().in_use
    held = [af.jit(lambda: xp.ones(size, dtype=xp.uint8))() for _ in kinds]
    assert af.memory_info().in_use == before + size * len(kinds)

    def drop(kind):
        af.set_backend(kind)
        held.pop()

    in_threads(drop, kinds)
    assert af.memory_info().in_use == before


def test_exit_is_clean_with_arrays_alive_on_every_backend():
    script = """
        import threading
        kept = []
        def work(kind):
            af.set_backend(kind)
            kept.append(af.jit(lambda x: x + 1)(xp.ones(10**6)))
        for kind in af.get_available_backends():
            thread = threading.Thread(target=work, args=(kind,))
            thread.start()
            thread.join()
        assert len(kept) == af.get_backend_count()
        kept.append(kept)
    """
    assert not run_script(script).stderr


def test_unseeded_threads_draw_distinct_streams():
    barrier = threading.Barrier(4, timeout=120)

    def draw(seed):
        af.set_backend("cpu")
        if seed is not None:
            af.set_seed(seed)
        barrier.wait()
        return tuple(af.randu(4).tolist())

    first, second, third, fourth = in_threads(draw, [None, None, 5, 5])
    assert first != second != third == fourth
