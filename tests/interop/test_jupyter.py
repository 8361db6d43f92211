"""A real Jupyter kernel: the backend lasts from cell to cell, and interrupts break nothing."""

import os
import shutil
import textwrap

import pytest
from support import ROOT, run_script

PATIENCE = 300
# It uses each part that an interrupt may have cut short.
STILL_WORKS = """
assert xp.arange(3).device is chosen and (xp.arange(3) * 2).tolist() == [0, 2, 4]
assert af.jit(af.vmap(af.grad(lambda x: x * x)))(xp.arange(3.0)).tolist() == [0, 2, 4]
"""


class Kernel:
    def __init__(self, manager):
        self.manager, self.client = manager, manager.blocking_client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)

    def run(self, cell, on_ready=lambda: None):
        """Run a cell and return its messages' contents by type. It may print "ready"."""
        seen = {}

        def note(message):
            seen[message["msg_type"]] = message["content"]
            if "ready" in message["content"].get("text", ""):
                on_ready()

        reply = self.client.execute_interactive(
            textwrap.dedent(cell), output_hook=note, timeout=PATIENCE, stop_on_error=False
        )["content"]
        # IPython shows no error for an interrupt at a loop's jump, which may have no line number.
        if reply["status"] == "error":
            seen["error"] = reply
        return seen

    def check(self, cell):
        seen = self.run(cell)
        assert "error" not in seen, "\n".join(seen["error"]["traceback"])
        return seen

    def interrupt(self, cell, then=lambda: None):
        """Press the stop button once a cell has printed "ready"."""
        seen = self.run(cell, lambda: (self.manager.interrupt_kernel(), then()))
        assert seen["error"]["ename"] == "KeyboardInterrupt", "\n".join(seen["error"]["traceback"])
        self.check(STILL_WORKS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernel")


@pytest.fixture(scope="module")
def start_kernel(folder):
    """Return a function that starts one kernel, whose C compiler waits while `hold` exists."""
    started = []

    def start():
        from jupyter_client import KernelManager

        if not started:
            compiler = folder / "compiler.sh"
            compiler.write_text(
                f'cd "{folder}"; while [ -e hold ]; do touch held; sleep 0.05; done; cd "$OLDPWD"\n'
                'exec cc "$@"\n'
            )
            path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
            settings = {"PYTHONPATH": path, "IPYTHONDIR": str(folder)}
            if shutil.which("cc"):
                settings["CC"] = f'sh "{compiler}"'
            manager = KernelManager()
            manager.start_kernel(cwd=folder, env={**os.environ, **settings})
            started.append(Kernel(manager))
            started[0].check("import afarray as af, afarray.numpy as xp, numpy as np")
        return started[0]

    yield start
    for kernel in started:
        kernel.client.stop_channels()
        kernel.manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(need, start_kernel, real_backend):
    need("notebook")
    kernel = start_kernel()
    kernel.check(f"af.set_backend('{real_backend}'); chosen = af.devices()[0]")
    return kernel


def test_the_backend_lasts_from_cell_to_cell(kernel, real_backend):
    kernel.check("import asyncio; await asyncio.sleep(0)")
    assert kernel.run("1 / 0")["error"]["ename"] == "ZeroDivisionError"
    shown = kernel.check("xp.asarray([1, 2])")["execute_result"]["data"]
    assert shown["text/plain"] == f"Array([1, 2], dtype=int64, device={real_backend})"
    assert f"16 bytes · {real_backend}" in shown["text/html"]


def test_an_interrupt_while_tracing(kernel):
    kernel.interrupt("""
        stuck = True

        def square(x):
            if stuck:
                print("ready", flush=True)
            while stuck:
                x * x
            return x * x

        slopes = af.jit(af.vmap(af.grad(square)))
        slopes(xp.arange(3.0))
    """)
    kernel.check("stuck = False; assert slopes(xp.arange(3.0)).tolist() == [0, 2, 4]")


def test_an_interrupt_while_a_kernel_is_built(kernel):
    kernel.interrupt("""
        from unittest import mock

        def build_for_ever(source, build=chosen._driver.build):
            print("ready", flush=True)
            while True:
                build(source)

        shifted = af.jit(lambda x: x + 41)
        with mock.patch.object(chosen._driver, "build", build_for_ever):
            shifted(np.arange(2))
    """)
    kernel.check("assert shifted(np.arange(2)).tolist() == [41, 42]")


@pytest.mark.parametrize("real_backend", ["cpu"], indirect=True)
def test_an_interrupt_that_also_stops_the_c_compilers(kernel, folder):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    kernel.check(STILL_WORKS)
    (folder / "hold").touch()
    kernel.interrupt(
        """
        import os, secrets, threading, time

        def report():
            while not os.path.exists("held"):
                time.sleep(0.05)
            print("ready", flush=True)

        threading.Thread(target=report).start()
        new = secrets.randbits(40)  # so that no cache has these two kernels
        both = af.jit(lambda x, y: (x + new, y - new))
        both(np.arange(2), np.arange(3))
        """,
        then=(folder / "hold").unlink,
    )
    kernel.check("assert both(np.arange(2), np.arange(3))[1][2] == 2 - new")


@pytest.mark.parametrize("size", [3, 2**18], ids=["at once", "deferred"])
def test_an_interrupt_in_a_loop_of_plain_calls(kernel, size):
    kernel.interrupt(f"""
        state = 0, xp.asarray(np.zeros({size}, int))
        while True:
            state = state[0] + 1, state[1] + 2
            if state[0] == 20:
                print("ready", flush=True)
    """)
    kernel.check("assert state[0] >= 20 and (np.asarray(state[1]) == 2 * state[0]).all()")


def test_an_interrupt_inside_use_backend(kernel):
    kernel.interrupt("""
        others = [kind for kind in af.get_available_backends() if kind != chosen.backend]
        with af.use_backend(others[0] if others else chosen), af.item_assignment():
            print("ready", flush=True)
            while True:
                xp.asarray([1])
    """)
    assert kernel.run("xp.arange(3)[0] = 1")["error"]["ename"] == "TypeError"


def test_an_interrupt_at_any_call_leaves_no_trace_open():
    """Python delivers it as a function starts. A notebook keeps the traceback, then drops it."""
    run_script(
        """
        import itertools
        from afarray.core.trace import tracing

        def interrupt_at(number):
            calls = itertools.count()

            def hook(frame, event, argument):
                if frame.f_code.co_name in ("__enter__", "__exit__") and next(calls) == number:
                    raise KeyboardInterrupt

            return hook

        x = xp.ones(2)
        for make in (af.grad, af.jit, af.vmap, af.jacfwd):
            for number in itertools.count():
                function = make(lambda x: x.sum())
                sys.settrace(interrupt_at(number))
                try:
                    function(x)
                    break
                except KeyboardInterrupt as error:
                    kept = error
                finally:
                    sys.settrace(None)
                assert tracing.trace is None
                del kept
                assert tracing.trace is None
            assert number > 1
        """,
        AF_BACKEND="cpu",
        CC="none",
    )
