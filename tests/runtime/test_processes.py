"""`spawn`, `fork` and exit, while other threads are at work."""

import textwrap

import pytest
from support import ROOT, run_python, run_script

# Python 3.12 warns of any fork with threads.
QUIET = {"PYTHONWARNINGS": "ignore::DeprecationWarning"}

PRELUDE = """
import os, signal, threading, time, faulthandler, itertools

def in_child(function):
    '''Fork, and end the child as a script ends. A hang kills it.'''
    child = os.fork()
    if not child:
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(120)
        function()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

def for_ever(*calls):
    '''Repeat each call in a daemon thread, and return once each has finished one.'''
    started = threading.Semaphore(0)
    def repeat(call):
        try:
            call()
        finally:
            started.release()
        while True:
            call()
    for call in calls:
        threading.Thread(target=repeat, args=(call,), daemon=True).start()
    for call in calls:
        started.acquire()
"""


def run(script, *arguments, **environment):
    done = run_script(PRELUDE + textwrap.dedent(script), *arguments, **QUIET, **environment)
    assert not done.stderr
    return done.stdout


@pytest.fixture(params=["opencl", "cuda"])
def gpu(request, need):
    return str(need(request.param))


def test_spawned_workers_use_the_backend_that_the_parent_started(real_backend, tmp_path):
    script = """
        import multiprocessing, afarray as af, afarray.numpy as xp

        def work(x):
            return af.jit(lambda x: x + x)(x), str(x.device)

        if __name__ == "__main__":
            x = work(xp.arange(3))[0]
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                y, device = pool.apply(work, (x,))
            print((x + y).tolist(), device)
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(script))
    done = run_python(tmp_path / "main.py", AF_BACKEND=str(real_backend))
    assert (done.stdout, done.stderr) == (f"[0, 6, 12] {real_backend}\n", "")


def test_the_cpu_works_after_fork_whatever_locks_other_threads_held():
    script = """
        from afarray.core import process
        total = af.jit(lambda x: xp.sum(x + 1))
        x, inside, go = xp.zeros(10**6), threading.Barrier(3), threading.Event()
        assert total(x) == 10**6
        parent = os.getpid()

        @af.jit
        def slow(x):
            if os.getpid() == parent:
                inside.wait()
                go.wait()
            return x + 2

        def hold_every_lock():
            waited_for = af.dispatch.registry._probe_locks.values()
            locks = [x for x in process._alive(process._locks) if x not in waited_for]
            held = [lock for lock in locks if lock.acquire(blocking=False)]
            inside.wait()
            go.wait()
            for lock in held:
                lock.release()

        def child():
            with af.use_backend("cpu"):
                af.set_default_backend("cpu")
                assert total(x) == 10**6 and slow(x)[0] == 2
                assert float(af.jit(xp.max)(xp.cos(x[:-7]) * 3)) == 3
                af.device_gc(), af.memory_info()

        threads = [threading.Thread(target=slow, args=(x,))]
        threads[0].start()
        while not inside.n_waiting:
            time.sleep(0.01)
        threads.append(threading.Thread(target=hold_every_lock))
        threads[1].start()
        inside.wait()
        in_child(child)
        go.set()
    """
    run(script, AF_BACKEND="cpu")


def test_every_lock_is_one_that_fork_frees():
    for file in (ROOT / "afarray").rglob("*.py"):
        text = file.read_text(encoding="utf-8")
        if file.name != "process.py":
            assert not any(x in text for x in ("Lock()", "@functools.cached_property")), file


def test_the_cpu_works_after_fork_amid_probes_compiles_and_kernels(tmp_path):
    script = """
        sizes = itertools.count(5)
        def compile_one():
            n = next(sizes)
            assert af.jit(xp.sum)(xp.ones(n)) == n
        total = af.jit(lambda x: xp.sum(x + 1))
        def child():
            assert total(xp.zeros(10**6)) == 10**6
            assert float((xp.ones(10**6) * 2 + 1)[5]) == 3
        threading.Thread(target=child).start()
        in_child(child)
        for_ever(compile_one, child, child)
        for _ in range(3):
            in_child(child)
    """
    run(script, AF_BACKEND="cpu", AF_CACHE_DIR=str(tmp_path))


def test_after_fork_a_started_gpu_says_why_not(gpu):
    script = """
        import gc
        from afarray.backend_api import AfError
        x, total = xp.asarray(np.eye(32, dtype=np.float32)), af.jit(lambda x: xp.sum(x + 1))
        uses = [lambda: x + x, lambda: total(x), x.tolist, lambda: xp.asarray([1, 2]), af.sync]
        uses += [lambda: repr(x), lambda: np.from_dlpack(x, device="cpu"), af.device_gc]
        if x.backend is af.Backend.CUDA:  # OpenCL's libraries are kernels like any other
            uses += [lambda: x @ x, lambda: xp.sort(x), lambda: xp.fft.fft(x)]
            uses += [lambda: xp.linalg.cholesky(x)]
        spare = [use() for use in uses]
        for_ever(lambda: total(x).item(), lambda: x + x)

        def child():
            for use in (*uses, lambda: xp.exp(x), lambda: xp.zeros(10**7).block_until_ready()):
                try:
                    use()
                except AfError as error:
                    assert error.code == 103 and "spawn" in str(error), error
                else:
                    raise AssertionError(use)
            try:
                af.add_backend_library(x.device._library.path)
            except AfError as error:
                assert "spawn" in str(error), error
            else:
                raise AssertionError("a second copy of the library started")
            spare.clear(), total._plans.clear(), x.device._plans.clear(), gc.collect()
            assert x.shape == (32, 32)
            af.set_default_backend("cpu")
            assert total(xp.zeros(10**6)) == 10**6
            try:
                xp.zeros(2**45).block_until_ready()  # which releases every pool that it can
            except MemoryError:
                print("done")

        in_child(child)
        in_child(lambda: None)
        assert total(x) == 1056
    """
    assert run(script, AF_BACKEND=gpu) == "done\n"


def test_a_child_starts_a_gpu_that_its_parent_did_not(gpu):
    script = """
        af.set_backend("cpu")
        assert af.jit(xp.sum)(xp.ones(10**6)) == 10**6
        def child():
            af.set_backend(af.Backend.DEFAULT)
            print((xp.arange(3) + 1).tolist(), af.devices()[0])
        in_child(child)
    """
    assert run(script, AF_BACKEND=gpu) == f"[1, 2, 3] {gpu}\n"


WORK = {
    "kernels": "lambda: heavy(x), lambda: heavy(x).item(), lambda: loop(x)",
    "libraries": "lambda: x @ x, lambda: xp.fft.fft(x), lambda: xp.sort(x), lambda: factor(x)",
    "compiles": "lambda: fresh(), lambda: fresh()",
}


@pytest.mark.parametrize(
    ("name", "work"),
    [
        (name, work)
        for name in ("cpu", "opencl", "cuda")
        for work in WORK
        if (name, work) != ("opencl", "libraries")
    ],
)
def test_exit_is_clean_with_work_queued_and_daemon_threads_busy(need, name, work, tmp_path):
    script = f"""
        import atexit, uuid
        x, factor = xp.asarray(np.eye(128, dtype=np.float32)), xp.linalg.cholesky
        heavy = af.jit(lambda x: xp.sum(xp.sinh(x[:2, :, None] * x)))
        loop = af.jit(lambda x: af.lax.fori_loop(0, 5, lambda n, x: xp.roll(x, 1) + x, x))
        def fresh():
            salt = uuid.uuid4().int % 10**6
            af.jit(lambda x: x + salt)(x).block_until_ready()
        atexit.register(lambda: print(np.asarray(x)[0, 0]))
        for_ever({WORK[work]})
        queued = [x + x for _ in range(50)], xp.ones(2**22) + 1
    """
    assert run(script, AF_BACKEND=str(need(name)), TMPDIR=str(tmp_path)) == "1.0\n"
    assert not list(tmp_path.glob("afarray-*"))


def test_threads_and_handlers_that_outlive_the_main_one_can_still_compile():
    script = """
        def work(n):
            x = xp.arange(n)
            print(af.jit(lambda x: (xp.cumsum(x) * 2)[::-1][:2] + xp.sum(x[1:]))(x).tolist())
        def later():
            threading.main_thread().join()
            work(4)
        import atexit
        atexit.register(work, 5)
        xp.ones(1)
        threading.Thread(target=later).start()
    """
    assert run(script, AF_BACKEND="cpu") == "[18, 12]\n[30, 22]\n"
