"""Ctrl-C, and other signals, during work that would take hours."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from support import ROOT, run_script

import afarray as af
import afarray.numpy as xp

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")

# Each case is a function of a count, with which its work grows, and is compiled before the signal.
CASES = """
import os, signal, threading, traceback
from afarray import lax

FOR_EVER = 2**46
def step(i, x):
    return x * 1664525 + 1013904223 + i.astype(x.dtype)
def counted(shape):
    return af.jit(lambda n: lax.fori_loop(0, n, step, xp.ones(shape, xp.uint32)))
def until(body, first):
    iterate = lambda state: (state[0] + 1, body(*state))
    return af.jit(lambda n: lax.while_loop(lambda state: state[0] < n, iterate, (0, first()))[1])
ones = lambda *shape: lambda: xp.ones(shape, xp.uint32)
CASES = {
    "one kernel, one point": counted(()),
    "one kernel, on every thread": counted((5000,)),
    "while": until(step, ones(3)),
    "kernels in turn": until(lambda i, x: step(i, x) + x.sum(dtype=x.dtype), ones(300_000)),
    "a kernel's loop inside a while": until(
        lambda i, x: lax.fori_loop(0, i * i * i * i * i, step, x), ones(200)
    ),
    "library calls in turn": until(lambda i, x: xp.sort(step(i, x)), ones(50)),
}
def soon(number=signal.SIGINT):
    threading.Timer(0.05, os.kill, (os.getpid(), number)).start()
def is_stopped(work, exception=KeyboardInterrupt, number=signal.SIGINT):
    try:
        soon(number)
        work()
    except exception:
        return True
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def run_cases(source, backend="cpu"):
    return run_script(CASES + textwrap.dedent(source), AF_BACKEND=backend)


def test_ctrl_c_stops_every_kind_of_loop_and_the_next_call_is_right(real_backend):
    source = """
        for name, function in CASES.items():
            before = np.asarray(function(5))
            assert is_stopped(lambda: function(FOR_EVER)), name
            np.testing.assert_array_equal(function(5), before, name)
    """
    run_cases(source, str(real_backend.backend))


def test_ctrl_c_stops_a_long_kernel_that_is_no_loop():
    run_cases("""
        x = xp.arange(2.0**22)
        for axis in (0, None):
            pairs = af.jit(lambda x: xp.sin(x[:, None] * x).max(axis))
            signal.signal(signal.SIGVTALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)  # of our own work, so past the compiler's
            try:
                pairs(x)
                assert False
            except KeyboardInterrupt:
                pass
        assert float(af.jit(xp.sum)(x)) == 2**21 * (2**22 - 1)
    """)


def test_an_interrupted_loop_leaves_its_operands_whole_or_donated():
    run_cases("""
        def fill(x, n):
            return lax.fori_loop(0, n, lambda i, x: x.at[i % 8].add(1), x)
        kept, given = xp.zeros(8, int), xp.zeros(8, int) + 0
        for function, x in ((fill, kept), (af.jit(fill, donate_argnums=0), given)):
            function(xp.zeros(8, int) + 0, xp.asarray(3))
            assert is_stopped(lambda: function(x, xp.asarray(FOR_EVER)))
        assert kept.tolist() == [0] * 8
        try:
            given.tolist()
        except RuntimeError as error:
            assert "donated" in str(error)
        else:
            assert False
    """)


def test_a_handler_that_does_not_raise_loses_nothing_and_may_use_the_library():
    run_cases("""
        big, inner = xp.arange(2**20), af.jit(lambda x: (x * 2).sum())
        inner(big)
        for name in ("one kernel, one point", "one kernel, on every thread", "while"):
            function, inside, count = CASES[name], [], 1000
            function(5)
            def handler(number, frame):
                assert int(inner(big)) == 2**20 * (2**20 - 1)
                inside.append(frame.f_code.co_filename.endswith(("<afarray plan>", "machine.py")))
                signal.setitimer(signal.ITIMER_REAL, 0.01 * (sum(inside) < 2))
            signal.signal(signal.SIGINT, handler)
            signal.signal(signal.SIGALRM, handler)
            while sum(inside) < 2:  # a second time shows that the first was not at the loop's end
                inside.clear()
                count *= 4
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                result = np.asarray(function(count))
                signal.setitimer(signal.ITIMER_REAL, 0)
            np.testing.assert_array_equal(result, function(count), name)
    """)


def test_what_any_handler_raises_is_raised():
    run_cases("""
        def expire(number, frame):
            raise TimeoutError
        signal.signal(signal.SIGALRM, expire)
        function = CASES["one kernel, one point"]
        function(1)
        assert is_stopped(lambda: function(FOR_EVER), TimeoutError, signal.SIGALRM)
    """)


def test_loops_in_other_threads_carry_on():
    run_cases("""
        function, results, done = CASES["one kernel, on every thread"], [], threading.Event()
        expected = np.asarray(function(100_000))
        def work():
            while not done.is_set():
                results.append(np.asarray(function(100_000)))
        thread = threading.Thread(target=work)
        thread.start()
        for _ in range(3):
            assert is_stopped(lambda: function(FOR_EVER))
        done.set()
        thread.join()
        assert results and all((result == expected).all() for result in results)
    """)


def test_the_child_of_a_thread_listens_and_the_child_of_a_handler_gets_no_partial_result():
    run_cases("""
        function = CASES["one kernel, on every thread"]
        function(1)
        def fork_and_loop():
            if not os.fork():
                os._exit(not is_stopped(lambda: function(FOR_EVER)))
        thread = threading.Thread(target=fork_and_loop)
        thread.start()
        thread.join()
        assert os.wait()[1] == 0

        parent, expected = os.getpid(), np.asarray(function(400_000))
        signal.signal(signal.SIGALRM, lambda *_: os.fork())
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        try:
            right = (np.asarray(function(400_000)) == expected).all()
        except RuntimeError as error:
            right = os.getpid() != parent and "forked" in str(error)
        if os.getpid() != parent:
            os._exit(not right)
        assert right and os.wait()[1] == 0
    """)


def test_ctrl_c_stops_an_endless_while_loop_between_kernels(real_backend):
    run_cases(
        """
        function = CASES["while"]
        before = np.asarray(function(5))
        assert is_stopped(lambda: function(FOR_EVER))
        np.testing.assert_array_equal(function(5), before)
        """,
        str(real_backend.backend),
    )


def test_ctrl_c_at_any_moment_leaves_no_wrong_array():
    """It lands in tracing, in recording calls, in running them and in updates made in place."""
    run_cases("""
        host = np.arange(2.0**18)
        def work(made, x, function):
            made["sum"] = (x * 2 + 1) * 3 - x
            made["updated"] = (x + 1).block_until_ready().at[5].set(-1.0).at[6].add(1.0)
            made["jitted"] = function(made["sum"])
            made["gradient"] = af.grad(lambda x: (x * x).sum())(x)
            af.block_until_ready(made)
        expected = {"sum": 5 * host + 3, "jitted": 5 * host + 4, "gradient": 2 * host}
        expected["updated"] = np.concatenate([host[:5] + 1, [-1, 8], host[7:] + 1])
        def interrupt(number, frame):
            names = [f.f_code.co_name for f, _ in traceback.walk_stack(frame)]
            if "work" in names:
                signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGALRM, interrupt)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, stopped = xp.asarray(host), 0
        work({}, x, af.jit(lambda x: x + 1))
        for delay in np.geomspace(1e-5, 1e-2, 150):
            made = {}
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                work(made, x, af.jit(lambda x: x + 1))
            except KeyboardInterrupt:
                stopped += 1
            signal.setitimer(signal.ITIMER_REAL, 0)
            for name, array in made.items():
                assert (np.asarray(array) == expected[name]).all(), name
        assert stopped
        other = threading.Thread(target=work, args=({}, x, af.jit(lambda x: x + 1)))
        other.start()
        other.join()  # so no lock was left held
    """)


def test_the_process_ends_as_python_does_at_ctrl_c():
    source = "import afarray as af, afarray.numpy as xp\n" + CASES
    source += "f = CASES['one kernel, on every thread']; f(1); soon(); f(FOR_EVER)"
    environment = {**os.environ, "AF_BACKEND": "cpu"}
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=ROOT, env=environment, capture_output=True, timeout=300
    )
    assert done.returncode == -signal.SIGINT
    assert done.stderr.endswith(b"KeyboardInterrupt\n")


def test_only_long_loops_poll_and_never_in_their_innermost_part():
    def source(count):
        loop = lambda x: af.lax.fori_loop(0, count, lambda i, x: x * x + 1, x)
        (kernel,) = af.explain(loop, xp.ones(())).kernels
        return kernel.source.splitlines()

    assert not any("POLL;" in line for line in source(1000))
    (poll,) = (line for line in source(10**9) if "POLL;" in line)
    inner = [line for line in source(10**9) if "for (" in line][-1]
    assert poll.index("POLL") == inner.index("for")
