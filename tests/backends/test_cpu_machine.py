"""The CPU's native driver: library calls inside loops, the arrays it holds, and the GIL."""

import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import afarray as af
import afarray.numpy as xp
from afarray import lax

HOST = np.random.default_rng(0).random((40, 40))  # too large for generated sorts and factors


@pytest.fixture(autouse=True)
def driver():
    with af.use_backend("cpu") as device:
        yield device._driver


def shuffle(a, b, loop, branch, lib):
    """Library results become carries, trade places, and are overwritten by an inner loop."""

    def inner(j, x):
        return lib.sort(x[::-1].T + j)

    def outer(i, state):
        a, b = state
        q, r = lib.linalg.qr(a + lib.eye(40))
        b = branch(i % 2 == 0, lambda: lib.sort(b * abs(r)), lambda: b)
        return b, loop(0, i, inner, lib.sort(abs(q)))

    return loop(0, 5, outer, (a, b))


def test_library_calls_in_nested_loops_and_branches():
    def loop(start, stop, body, state):
        for i in range(start, stop):
            state = body(i, state)
        return state

    expected = shuffle(HOST, HOST.T, loop, lambda test, yes, no: yes() if test else no(), np)
    function = af.jit(lambda a, b: shuffle(a, b, lax.fori_loop, lax.cond, xp))
    assert af.explain(function, HOST, HOST.T).library_calls
    for _ in range(2):
        np.testing.assert_allclose(af.device_get(function(HOST, HOST.T)), expected, rtol=1e-10)


def test_a_library_calls_error_ends_the_loop_and_frees_its_results(driver, monkeypatch):
    results = []

    def sort(x):
        if len(results) == 3:
            raise ZeroDivisionError
        result = np.sort(x)
        results.append(weakref.ref(result))
        return [result]

    monkeypatch.setattr(driver, "library_call", lambda call: sort)
    function = af.jit(lambda x: lax.fori_loop(0, 9, lambda i, x: xp.sort(-x), x))
    with pytest.raises(ZeroDivisionError):
        function(HOST)
    assert [result() for result in results] == [None] * 3


def test_a_long_body_holds_only_the_buffers_that_are_alive():
    def body(i, x):
        for _ in range(30):
            x = xp.sort(1 - x)
        return x

    function, x = af.jit(lambda x: lax.fori_loop(0, 3, body, x)), xp.arange(10_000.0)
    function(x)
    tracemalloc.start()
    try:
        function(x)
        assert tracemalloc.get_traced_memory()[1] < 8 * x.nbytes
    finally:
        tracemalloc.stop()


def test_a_long_loop_of_small_kernels_gives_up_the_gil():
    function = af.jit(lambda x, n: lax.while_loop(lambda y: y.sum() < n, lambda y: y + 1, x))
    x, order = xp.zeros(2), []
    function(x, 1)

    def work():
        af.set_backend("cpu")
        function(x, 50_000_000)
        order.append("loop")

    thread = threading.Thread(target=work)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # so that only giving it up lets this thread run
    try:
        thread.start()
        order.append("main")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["main", "loop"]
