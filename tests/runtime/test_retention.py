"""Small results and copies keep no large array alive, and an impossible array harms no other."""

import copy
import gc
import sys
import tracemalloc

import numpy as np
import pytest
from support import assert_same, is_pending

import afarray as af
import afarray.numpy as xp
from afarray.runtime import deferred, pending

SIDE = 512
BYTES = SIDE * SIDE * 8
PARTS = {
    "element": lambda xp, x: x[5, 7],
    "row": lambda xp, x: x[5],
    "column": lambda xp, x: x[:, 5],
    "of a transpose": lambda xp, x: x.T[::9, ::9],
    "largest": lambda xp, x: xp.sort(x, None)[-5:],
    "piece": lambda xp, x: xp.split(x, [3])[0],
    "diagonal": lambda xp, x: xp.diagonal(x),
}


def in_use():
    gc.collect()
    return af.memory_info().in_use


def table():
    return np.arange(SIDE * SIDE, dtype=float).reshape(SIDE, SIDE)


@pytest.mark.parametrize("name", PARTS)
def test_a_small_result_holds_only_its_values(name):
    before = in_use()
    part = PARTS[name](xp, xp.asarray(table()))
    assert in_use() - before == part.nbytes
    assert_same(part, PARTS[name](np, table()))


@pytest.mark.parametrize("duplicate", [xp.copy, xp.array, af.Array.copy, copy.deepcopy])
@pytest.mark.parametrize("waits", [False, True])
def test_a_copy_holds_only_its_values(duplicate, waits):
    before, x = in_use(), xp.asarray(table())
    assert np.shares_memory(np.asarray(duplicate(x)), np.asarray(x))
    with af.fusion(waits):
        half = duplicate(x[: SIDE // 2])
    assert is_pending(half) == waits
    del x
    assert in_use() - before == BYTES // 2
    assert_same(half, table()[: SIDE // 2])


def test_a_copy_of_borrowed_memory_is_its_own():
    host = np.zeros(3)
    x = xp.from_dlpack(host).copy()
    host[0] = 1
    assert x.tolist() == [0, 0, 0]


def test_holding_an_element_leaves_an_update_in_place():
    step, y = af.jit(lambda y: y.at[1].add(1), donate_argnums=0), xp.asarray(np.zeros(1000))
    buffer, history = y._buffer, []
    for _ in range(3):
        history.append((y := step(y))[1])
    assert y._buffer is buffer
    assert xp.stack(history).tolist() == [1, 2, 3]


@pytest.mark.parametrize("seconds_per_compile", [0, 99])
def test_waiting_summaries_do_not_have_each_step_stored(monkeypatch, seconds_per_compile):
    monkeypatch.setattr(pending, "RETAINED_BYTES", BYTES)
    monkeypatch.setattr(pending, "_SECONDS_PER_COMPILE", seconds_per_compile)
    monkeypatch.setattr(deferred, "_backlogs", {})
    x, history = xp.asarray(np.zeros((SIDE, SIDE))), []
    for _ in range(20):
        x = x + 1
        history.append((x * x)[5, 7])
    af.device_gc()
    tracemalloc.start()
    try:
        x.block_until_ready()
        assert tracemalloc.get_traced_memory()[1] < 10 * BYTES
    finally:
        tracemalloc.stop()
    assert [float(value) for value in history] == [n * n for n in range(1, 21)]


@pytest.mark.parametrize("keeps", [False, True])
def test_only_operands_that_the_program_has_dropped_end_the_wait(monkeypatch, keeps):
    monkeypatch.setattr(deferred, "_backlogs", {})
    kept, first = [], xp.asarray(table()) * 2
    total = first
    for _ in range(24):
        total = total + (term := xp.asarray(table()))
        kept += [term] * keeps
    assert is_pending(first) == keeps
    assert_same(total, table() * 26)


def test_an_impossible_array_fails_only_for_whoever_needs_it(monkeypatch):
    monkeypatch.setattr(af.devices()[0]._driver._memory.pool, "capacity", 2**33)
    a = xp.ones(100_000)
    big, line = a[:, None] * a[None, :], sys._getframe().f_lineno
    other = xp.asarray(table()) + 1
    assert float((xp.ones(10**6) * 2).sum()) == 2e6
    af.sync()
    assert not is_pending(other) and af.memory_info().in_use < 2**32
    for needed in (big, big + 1):
        with pytest.raises(af.AfError) as caught:
            needed.block_until_ready()
        said = f"float64[100000, 100000] array of 80,000,000,000 bytes that {__file__}:{line} made"
        assert caught.value.code == 101 and said in str(caught.value)
    del big, needed
    af.sync()
