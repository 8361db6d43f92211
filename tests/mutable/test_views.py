"""Views, writes and reads give NumPy's values, wherever the values are kept."""

import copy
import operator
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import view_programs
from support import assert_same, is_pending, run_script

import afarray as af
import afarray.mutable as mp
import afarray.numpy as xp
from afarray.mutable import cells, selections, windows
from afarray.runtime.pending import calls_behind


def is_on_device(x):
    return x._cell.host is None


@pytest.mark.parametrize("seed", range(30))
def test_random_programs(placement, seed):
    view_programs.compare(seed, every=1 + 4 * (seed % 2))


def test_a_random_program_on_each_backend(real_backend, on_device):
    view_programs.compare(1, steps=25, every=5)


@pytest.mark.parametrize(
    "view",
    [
        "x[1:-1, ::-2]",
        "x.T[2]",
        "x.reshape(3, 2, 6)[:, 1, 1::2].T",
        "x.ravel()[3:30:5]",
        "x[2:4].reshape(3, 4)",
        "x.ravel()[1:25].reshape(4, 6)",
        "x.imag[1]",
        "x.view('f8')[:, 1:4]",
        "np.split(x, np.cumsum([1, 2]))[1]",
    ],
)
def test_a_view_writes_through(placement, view):
    results = []
    for library in (np, mp):
        x = library.arange(36).reshape(6, 6) * (1 + 2j)
        part = eval(view, {"x": x, "np": library})
        part *= -1
        x += 1
        results.append((x, part))
    for ours, theirs in zip(*results[::-1], strict=True):
        assert_same(ours, theirs)


def test_views_are_sliced_and_not_gathered(on_device):
    def program(x):
        x.reshape(3, 2, 6)[:, 1, 1::2].T[...] = x[::-2, 1:4] + x.ravel()[::14]

    dumps = str(af.explain(program, mp.ones((6, 6))).dumps)
    assert "gather" not in dumps and "scatter" not in dumps


def test_a_call_reads_and_writes_its_views_by_itself():
    u, v = mp.ones((3, cells.SMALL)), mp.ones((3, cells.SMALL))
    af.sync()
    u[1:, 1:] += v[:-1, :-1] - u[:-1, 1:]
    u[0] = v[2]
    u[:, 0] = 7
    assert len(calls_behind([u._cell.array._state])) == 4
    assert u[:, :2].tolist() == [[7, 1]] * 3


@pytest.mark.parametrize(
    "statement",
    [
        "n[1:] += x[1:]",
        "x[0] += x[:1]",
        "x[1:] = z[1:]",
        "x[1:] = 1j",
        "n[1:] = 300",
        "n[1:] = x[1:] * 2.5",
        "n[1:] += 300",
        "n[1:] **= -1",
        "x[1:] **= 2",
        "z.imag[1:] -= x[:-1]",
        "y = np.broadcast_to(x[0], x.shape); y += 1",
        "np.broadcast_to(np.ones(4), x.shape).T[0] = 1",
        "y = np.ones(4); z = np.broadcast_to(y, x.shape).T; y += 1",
        "z = np.array(np.broadcast_to(x[0], x.shape)); z.ravel()[0] = 5",
        "z = x[1, 2, ...].copy(); z[...] = 5",
        "x[np.array(1), ...] += 5",
        "np.einsum('ii->i', x[:, :3])[:] = 9; n = np.einsum('ij->j', x); n += 1",
        "z = np.broadcast_arrays(x, x[0])[1]; x += 1",
        "z = np.meshgrid(x[0], x[1], copy=False)[0]; x += 1",
        "z = x.conj(); n = np.diff(x, 0); x += 1",
        "z = np.allclose(x, n), np.array_equal(x, z)",
        "y = x + x.view('i8'); x[0, 0] = 9; x[...] = y > 0",
    ],
)
def test_unusual_writes_are_made_or_refused_as_in_numpy(placement, statement):
    results = []
    for library in (np, mp):
        x = library.arange(12.0).reshape(3, 4) + 0
        names = {"np": library, "x": x, "n": x.astype("i1"), "z": x * 1j}
        results.append([view_programs.outcome(statement, names), *(repr(names[x]) for x in "xnz")])
    assert results[1] == results[0]


def test_a_reflected_divmod_gives_writable_arrays(placement):
    results = divmod(7, mp.arange(1, 4))
    assert [type(x) for x in results] == [mp.ndarray] * 2
    assert [x.tolist() for x in results] == [[7, 3, 2], [0, 1, 1]]


def test_masked_arithmetic_gathers_nothing_and_keeps_few_arrays():
    x = mp.arange(2.0 * cells.SMALL) - 5
    x[x > 0] = mp.sqrt(x[x > 0]) + 1
    x[x < 0] *= -1
    assert is_pending(x._cell.array) and x[:10].tolist() == [
        5,
        4,
        3,
        2,
        1,
        0,
        2,
        2**0.5 + 1,
        3**0.5 + 1,
        3,
    ]
    kept = [(x + n)[x == 5] for n in range(20)]
    assert sum(map(selections.is_waiting, kept)) == 8 and kept[0].tolist() == [5, 5]


@pytest.mark.parametrize("size", [7, cells.SMALL])
def test_a_mask_after_integers_selects_within_their_part(size):
    def program(np):
        x, mask = np.arange(6.0 * size).reshape(3, 2, size), np.arange(size) % 3 == 0
        kept = x[2, np.int8(-1), mask]
        x[0, 1, mask] = x[2, 1, mask] * 2
        x[2, 1, mask] += 1
        return x, kept

    x, kept = program(mp)
    assert selections.is_waiting(kept) == (size == cells.SMALL)
    for ours, theirs in zip((x, kept), program(np), strict=True):
        np.testing.assert_array_equal(np.asarray(ours), theirs)
    with pytest.raises(IndexError, match="along axis 1"):
        x[0, x[0, 0] > 0]


def test_a_processor_leaves_shapes_that_keep_changing_to_numpy():
    x = mp.ones(2 * cells.SMALL)
    places = [is_on_device(x[n:] * 2) for n in range(100)]
    assert places[0] and not places[-1]
    assert [is_on_device(x[500:] * 2) for _ in range(100)][-1]


def test_a_gpu_leaves_them_too_unless_the_whole_array_is_worth_a_plan(monkeypatch):
    monkeypatch.setattr(af.devices()[0], "capabilities", af.backend_api.Capabilities(is_cpu=True))
    for size, stays in (2 * cells.SMALL, False), (cells._WORTH_A_PLAN, True):
        x = mp.ones(size)
        assert [is_on_device(x[: cells.SMALL + n] * 2) for n in range(100)][-1] == stays


def test_large_arrays_that_are_made_from_small_arguments_start_on_the_device():
    line = mp.arange(400)
    made = mp.arange(cells.SMALL), mp.eye(400), mp.tile(line, (400, 1)), *mp.meshgrid(line, line)
    assert all(map(is_on_device, made)) and not is_on_device(mp.repeat(line[:3], [50, 50, 50]))
    assert mp.arange(np.uint64(cells.SMALL)).dtype == np.arange(np.uint64(9)).dtype


def test_the_rows_of_a_small_array_are_written_by_one_program():
    centres, points = mp.zeros((12, 2)), mp.ones((cells.SMALL, 2))
    places = [windows.locate(centres[n]._view, centres._root) for n in range(12)]
    assert len({window for window, _ in places}) == 1
    for n in range(12):
        centres[n] = (points * n).mean(0)
    assert centres[:, 1].tolist() == list(range(12))


def test_large_calls_wait_and_small_ones_are_numpys():
    large, small = mp.ones(cells.SMALL) * 2, mp.ones(10) * 2
    assert is_pending(large._cell.array) and not is_on_device(small)
    assert is_on_device(mp.ones((400, 1)) - mp.ones(400))


def test_single_elements_bring_a_cell_to_the_host_and_large_calls_take_it_back(real_backend):
    x = mp.zeros(cells.SMALL, "f4")
    tail = x[1:]
    for n in range(100):
        tail[n] = x[n] + 1
    assert not is_on_device(x)
    x += 1
    assert is_on_device(x) and tail[99] == 101


def test_a_write_on_the_cpu_copies_nothing():
    x = mp.random.random(cells.SMALL)
    address = np.asarray(x).ctypes.data
    for n in range(3):
        assert x.max() >= 0 and is_on_device(x)
        x[n] = 2
    assert np.asarray(x).ctypes.data == address


def test_an_array_is_shared_until_the_first_write(placement):
    source = xp.arange(8.0)
    x = mp.asarray(source)
    before = xp.asarray(x)
    x[0] = 5
    x[1:] += 1
    assert source.tolist() == before.tolist() == list(range(8))
    assert xp.sum(x) == 40 and type(source + x) is mp.ndarray
    with pytest.raises(TypeError, match="immutable"):
        mp.add(x, 1, out=source)


def test_others_writes_are_seen_for_as_long_as_they_have_the_memory(placement):
    x = mp.zeros(8) + 1
    part = np.asarray(x)[2:]
    x *= 2
    part[0] = 7
    assert (x + 1).tolist() == [3, 3, 8, 3, 3, 3, 3, 3] and part[1] == 2
    theirs = np.zeros(8)
    ours = mp.asarray(theirs)
    ours += x
    theirs[0] = 1
    assert (ours * 1)[:3].tolist() == theirs[:3].tolist() == [1, 2, 7]


def test_the_mismatch_check_applies(placement, need):
    x = mp.ones(8)
    with af.use_backend(need("opencl")):
        for statement in ("x + 1", "x[0] = 1", "x[1:]", "mp.sum(x)", "x += 1", "x.T", "xp.sin(x)"):
            with pytest.raises(af.BackendMismatchError):
                exec(statement, {"x": x, "mp": mp, "xp": xp})
        assert x.tolist() == [1] * 8 and x.backend == af.Backend.CPU
        assert mp.asarray(af.device_put(x)).backend == af.Backend.OPENCL


@pytest.mark.parametrize(
    "write",
    [
        "rows[row, column] = 1",
        "rows[row, column : column + 1] += 1",
        "rows.T[column, row] = 1",
        "mp.add(part := rows[row, column : column + 1], 1, out=part)",
    ],
)
def test_threads_lose_no_write(placement, monkeypatch, write):
    monkeypatch.setattr(cells, "_SMALL_USES", 2)  # so that the values move often
    counts, rows, write = mp.zeros(600), mp.zeros((4, 40)), compile(write, "<write>", "exec")

    def work(row):
        with af.use_backend("cpu"):
            for column in range(40):
                operator.iadd(counts, 1)
                rows.sum()
                exec(write, {"mp": mp, "rows": rows, "row": row, "column": column})

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert (counts == 160).all() and (rows == 1).all()


def test_a_thread_that_python_does_not_count_makes_writes_take_the_lock():
    script = """
        import ctypes
        import afarray.mutable as mp
        from afarray.mutable import cells, indexing

        class Lock:
            entries = 0
            def __enter__(self): self.entries += 1
            def __exit__(self, *error): pass

        x, indexing.lock = mp.zeros(2), Lock()
        x[0] = 1
        assert not indexing.lock.entries
        work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: x.__setitem__(1, 2))
        libc, handle = ctypes.CDLL(None), ctypes.c_void_p()
        libc.pthread_create(ctypes.byref(handle), None, work, None)
        libc.pthread_join(handle, None)
        before = indexing.lock.entries
        x[0] = 3
        assert indexing.lock.entries == before + 1 > 1 and x.tolist() == [3, 2]
    """
    run_script(script, AF_BACKEND="cpu")


def test_copies_and_pickles_own_their_values(placement):
    x = mp.arange(8.0) + 0
    copies = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), mp.array(x)]
    x[0] = 5
    for other in copies:
        other[1] = 6
        assert type(other) is mp.ndarray and other[:3].tolist() == [0, 6, 2]
    assert x[:2].tolist() == [5, 1] and x[1:].base is x
