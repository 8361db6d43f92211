"""A buffer is overwritten exactly when its storage has no other holder."""

import copy
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, is_pending, run_script

import afarray as af
import afarray.numpy as xp
from afarray import lax
from afarray.core.state import Status
from afarray.runtime import deferred, pending

SMALL, LARGE = 6, 2**22

donate = af.jit(lambda x: x.at[1].add(1), donate_argnums=0)


def captured(x):
    twin = [x]
    read = af.jit(lambda: twin.pop() + 0)
    read()
    return read


def assigned(x):
    other = xp.zeros_like(x)
    other._become(x)
    return other


# Each gives an array with the values of `x`, or a function that does.
HOLDERS = {
    "copy": copy.copy,
    "device_put": af.device_put,
    "positive": lambda x: +x,
    "real": xp.real,
    "reshape": lambda x: x.reshape(2, -1),
    "slice": lambda x: x[:],
    "view of a view": lambda x: x[::-1].reshape(2, -1).T.T[::-1, ::-1],
    "bits": lambda x: x.view("uint32").view("int32"),
    "jitted identity": af.jit(lambda x: x * 1),
    "jitted view": af.jit(lambda x: x.reshape(-1, 2) * 1),
    "one of several results": lambda x: af.jit(lambda x: (x + 1, x))(x)[1],
    "second operand": lambda x: af.jit(lambda n, x: x.reshape(*n.shape, -1))(xp.ones(2), x),
    "loop with no iteration": lambda x: lax.fori_loop(0, xp.asarray(0), lambda _, x: x + 1, x),
    "branch": lambda x: lax.cond(xp.asarray(True), lambda x: x, xp.negative, x),
    "plan": captured,
    "assigned": assigned,
    "numpy": np.asarray,
    "view of numpy": lambda x: np.asarray(x)[:].reshape(2, -1),
    "buffer of numpy": lambda x: memoryview(np.asarray(x)),
    "dlpack": lambda x: np.from_dlpack(x, device="cpu")[:],
}


@pytest.fixture(autouse=True)
def _compile_at_once(monkeypatch):
    monkeypatch.setattr(pending, "_SECONDS_PER_COMPILE", 0)
    monkeypatch.setattr(deferred, "_backlogs", {})


def counting(size):
    return xp.asarray(np.arange(size, dtype="int32"))


def values(holder):
    return np.asarray(holder() if callable(holder) else holder).ravel()


@pytest.mark.parametrize("name", HOLDERS)
def test_donation_leaves_a_holder_alone(real_backend, name):
    x = counting(SMALL)
    holder = HOLDERS[name](x)
    assert donate(x)[1] == 2
    assert values(holder).tolist() == [*range(SMALL)]


@pytest.mark.parametrize("name", HOLDERS)
@pytest.mark.parametrize("computed", [False, True])
def test_a_deferred_update_leaves_a_holder_alone(real_backend, name, computed):
    x = counting(LARGE)
    holder = HOLDERS[name](x)
    if computed:
        af.sync()
    x = x.at[1].add(1)
    assert np.asarray(x)[1] == 2
    assert values(holder)[:3].tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", sorted(HOLDERS.keys() - {"plan", "numpy", "dlpack"}))
def test_donating_a_holder_leaves_the_original_alone(real_backend, name):
    x = counting(SMALL)
    if isinstance(holder := HOLDERS[name](x), af.Array):
        donate(holder)
    assert x.tolist() == [*range(SMALL)]


@pytest.mark.parametrize("name", sorted(HOLDERS.keys() - {"plan"}))
def test_a_holder_that_has_ended_does_not_count(real_backend, name):
    x = counting(SMALL)
    HOLDERS[name](x)
    buffer = x._buffer  # a mere reference is no holder
    assert donate(x)._buffer is buffer


def test_results_that_are_no_views_do_not_hold_their_operands(real_backend):
    x = counting(SMALL)
    others = [x + x, x.sum(), x @ x, np.array(x), af.jit(xp.cumsum)(x), *xp.divmod(x, 2)]
    buffer = x._buffer
    assert (donate(x)._buffer is buffer, len(others)) == (True, 7)


def test_results_of_one_call_may_share_a_buffer(real_backend):
    first, second = af.jit(lambda x: (x * 2, x * 2))(counting(SMALL))
    donate(first)
    assert second[1] == 2


def test_an_array_that_is_passed_twice_is_not_overwritten(real_backend):
    step = af.jit(lambda x, y: x.at[:].set(y[::-1]), donate_argnums=0)
    x = counting(SMALL)
    assert step(x, x).tolist() == [*range(SMALL)][::-1]


def test_pending_work_holds_its_operands_until_it_has_run(real_backend):
    x = counting(LARGE)
    doubled, buffer = x * 2, x._buffer
    x = donate(x)
    assert is_pending(doubled) and x._buffer is not buffer
    assert np.asarray(doubled)[1] == 2
    doubled, buffer = (x * 2).block_until_ready(), x._buffer
    assert donate(x)._buffer is buffer


def test_pending_work_holds_an_operand_that_was_computed_after_it_was_recorded(real_backend):
    x = counting(LARGE) + 0
    doubled = x * 2
    x = x.block_until_ready().at[1].add(1)
    assert (np.asarray(x)[1], np.asarray(doubled)[1]) == (2, 2)


def test_an_array_that_is_assigned_to_lets_go(real_backend):
    x = counting(SMALL)
    twin, buffer = copy.copy(x), x._buffer
    with af.item_assignment():
        x[0] = 9
    assert donate(twin)._buffer is buffer


def test_an_array_changes_status_and_never_class():
    x = counting(LARGE) + 1
    seen = [(type(x), x._state.status)]
    for step in (af.block_until_ready, donate):
        step(x)
        seen.append((type(x), x._state.status))
    assert seen == [(af.Array, s) for s in (Status.PENDING, Status.READY, Status.DONATED)]


def test_holders_do_not_keep_one_another_alive_or_pile_up():
    x, waiting = counting(SMALL), counting(LARGE) + 1
    for _ in range(3 * deferred._MAX_PENDING):
        view, reader = x[1:], waiting + 1
    assert len(x._state.holders) < 100
    assert len(waiting._state.holders) < 2.5 * deferred._MAX_PENDING
    ended = [weakref.ref(array) for array in (x, waiting, view, reader)]
    del x, waiting, view, reader
    assert all(reference() is None for reference in ended)


def test_copies_that_threads_take_at_once_are_all_recorded():
    arrays = [counting(SMALL) for _ in range(2000)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as pool:
            taken = list(pool.map(lambda _: list(map(copy.copy, arrays)), range(3)))
    finally:
        sys.setswitchinterval(interval)
    for x, *twins in zip(arrays, *taken, strict=True):
        assert all(twin._state is x._state for twin in twins)
        assert len(x._state.holders) == 4


LIBRARY = """
import runpy
import numpy as np
from afarray.backend_api import Backend, interpreter

example = runpy.run_path({example!r})
CONTRACT_VERSION, KIND = 1, Backend.CPU

class Box:
    def __init__(self, values):
        self.values = values

wrap, unwrap = {wrappers}
RULES = example["RULES"] | {{
    "maximum": lambda x, y: x,  # a shortcut that no graph shows
    "transpose": lambda x, *, axes: np.lib.stride_tricks.as_strided(x.transpose(axes)),
}}

class Device(example["CountingDevice"]):
    def upload(self, host):
        return wrap(host.copy())

    def download(self, buffer, type):
        return np.asarray(unwrap(buffer))

    def can_overwrite(self, buffer):
        return unwrap(buffer).base is None

    def prepare(self, graph):
        run = interpreter(graph, RULES)

        def overwrite(*inputs):
            inputs = [x if v.on_host else unwrap(x) for v, x in zip(graph.inputs, inputs)]
            results = run(*inputs)
            if graph.inputs and graph.inputs[0].donated:
                inputs[0][...], results = results[0], inputs[:1]
            return list(map(wrap, results))

        return overwrite

def devices():
    return [Device()]
"""


@pytest.mark.parametrize("wrappers", ["np.asarray, np.asarray", "Box, lambda x: x.values"])
def test_a_library_may_return_an_input_or_a_view_without_saying_so(tmp_path, wrappers):
    example = str(ROOT / "examples" / "counting_backend.py")
    (library := tmp_path / "library.py").write_text(
        LIBRARY.format(example=example, wrappers=wrappers)
    )
    run_script(f"""
        af.set_backend_library(af.add_backend_library({str(library)!r}))
        step = af.jit(lambda x: x + 1, donate_argnums=0)
        fresh = lambda: xp.asarray(np.zeros((2, 2)))
        for hold in (lambda x: xp.maximum(x, fresh()), xp.transpose, xp.ravel, np.asarray):
            holder = hold(x := fresh())
            assert step(x).sum() == 4 and not np.asarray(holder).any()
        step(xp.maximum(x := fresh(), fresh()))
        assert not np.asarray(x).any()
        address = np.asarray(x := fresh()).ctypes.data
        assert np.asarray(step(step(x))).ctypes.data == address
    """)


@pytest.mark.parametrize("wrap", [lambda _: lax.stop_gradient, af.checkpoint, af.custom_jvp])
def test_a_numpy_argument_is_never_handed_back(wrap):
    host = np.zeros(2)
    result = wrap(lambda x: x)({"x": host})["x"]
    host[0] = 1
    assert isinstance(result, af.Array) and result.tolist() == [0, 0]
