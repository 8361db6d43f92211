"""The Array itself: immutability, conversions, pickles, memory, and errors for bad input."""

import copy
import operator
import pickle

import numpy as np
import pytest
from support import ROOT, assert_same, sample

import afarray as af
import afarray.numpy as xp


def test_attributes(real_backend):
    x = xp.zeros((2, 3), dtype=xp.float32)
    assert (x.shape, x.ndim, x.size, x.nbytes, x.itemsize, len(x)) == ((2, 3), 2, 6, 24, 4, 2)
    assert x.dtype == xp.float32 == np.float32
    assert x.device is real_backend
    assert x.backend == af.get_backend_id(x) == af.get_active_backend()


def test_arrays_are_immutable(real_backend):
    host = np.arange(3)
    x = y = xp.asarray(host)
    host[0] = 9
    x += 1
    with pytest.raises(TypeError, match=r"x\.at\[i\]\.set\(v\)"):
        y[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(y)[0] = 1
    for writable in (np.array(y), af.device_get(y), np.from_dlpack(y, device="cpu")):
        if writable.flags.writeable:
            writable[1] = 7
    assert (y.tolist(), x.tolist()) == ([0, 1, 2], [1, 2, 3])


def test_conversions(real_backend):
    x = xp.asarray([1.5, 0.0])
    assert (float(x[0]), int(x[0]), bool(x[1]), complex(x[0]), f"{x[0]:.2f}") == (
        1.5,
        1,
        False,
        1.5,
        "1.50",
    )
    assert [0, 1, 2][xp.asarray(1)] == 1
    assert [item.item() for item in x] == [1.5, 0.0]
    assert 1.5 in x
    assert repr(x) == f"Array([1.5, 0. ], dtype=float64, device={real_backend})"
    assert "shape=(0, 2)" in repr(xp.zeros((0, 2)))
    assert (x == None) is False  # noqa: E711


def test_pickles_and_copies_keep_everything(real_backend):
    for x in (xp.asarray(sample((3, 4))).T, xp.sqrt(4.0), xp.zeros(0, xp.uint8)):
        for twin in (pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x)):
            assert_same(twin, x)
            assert (twin.weak_type, twin.device) == (x.weak_type, real_backend)


def test_a_stored_pickle_opens(real_backend):
    matrix, weak = pickle.loads((ROOT / "tests/data/arrays_v1.pickle").read_bytes())
    assert_same(matrix, np.float32([[0, 1, 2], [3, 4, 5]]))
    assert (weak.item(), weak.weak_type, matrix.device) == (2.0, True, real_backend)


def test_freed_memory_is_pooled_reused_and_released(real_backend):
    size, double = 2**22, af.jit(lambda x: x * 2)
    x = xp.ones(size, dtype=xp.uint8)
    af.device_gc()
    before = af.memory_info()
    y = double(x)
    assert size <= before.in_use <= af.memory_info().in_use - size
    view = y[:]
    del y
    assert double(double(x))[0].item() == 4
    assert view[0].item() == 2
    del view
    pooled = af.memory_info().pooled
    assert pooled >= size
    for _ in range(5):
        double(x)
    assert af.memory_info().pooled == pooled
    af.device_gc()
    assert af.memory_info().pooled == 0


def test_too_large_an_array_is_error_101(real_backend, mode):
    x = xp.arange(3)
    with pytest.raises(MemoryError) as caught:
        mode(lambda x: xp.broadcast_to(x, (2**47, 3)) + 1)(x)
    assert caught.value.code == 101
    assert (x + 1).tolist() == [1, 2, 3]


BAD_CALLS = [
    (lambda x: x + xp.ones(4), ValueError, r"broadcast.*\(2, 3\) \(4,\)"),
    (lambda x: x @ x, ValueError, r"\(2, 3\) and \(2, 3\)"),
    (lambda x: x @ 2, ValueError, "0-d"),
    (lambda x: x.reshape(4), ValueError, r"size 6 into shape \(4,\)"),
    (lambda x: x.reshape(-1, -1), ValueError, "one unknown"),
    (lambda x: x.reshape(2.0, 3), TypeError, "integer"),
    (lambda x: x.sum(axis=2), np.exceptions.AxisError, "axis 2"),
    (lambda x: x.sum(axis=(0, 0)), ValueError, "repeated axis"),
    (lambda x: x.argmax(axis=-3), np.exceptions.AxisError, "axis -3"),
    (lambda x: x[:0].max(), ValueError, "zero-size"),
    (lambda x: x[:0].argmin(), ValueError, "empty"),
    (lambda x: x.sum(out=x), TypeError, "out="),
    (lambda x: x.transpose(0), ValueError, "axes"),
    (lambda x: x.squeeze(0), ValueError, "not one"),
    (lambda x: x[2], IndexError, "index 2 is out of bounds for axis 0 with size 2"),
    (lambda x: x[0, 0, 0], IndexError, "too many"),
    (lambda x: x[0.5], IndexError, "only integers"),
    (lambda x: x[::0], ValueError, "zero"),
    (lambda x: x & 1, TypeError, "bitwise_and"),
    (lambda x: -(x > 0), TypeError, "boolean negative"),
    (lambda x: x.astype("U3"), TypeError, "does not support dtype <U3"),
    (lambda x: x.astype("floot"), TypeError, "floot"),
    (lambda x: xp.add(x, "a"), TypeError, "str is not a valid array"),
    (lambda x: xp.sin(None), TypeError, "NoneType is not a valid array"),
    (lambda x: operator.add(x, "a"), TypeError, "unsupported operand"),
    (lambda x: xp.asarray([[1], [1, 2]]), ValueError, "inhomogeneous"),
    (lambda x: xp.concatenate([x, x.T]), ValueError, r"index 1 has shape \(3, 2\)"),
    (lambda x: xp.stack([x, x[0]]), ValueError, "same shape"),
    (lambda x: xp.concatenate([]), ValueError, "at least one"),
    (lambda x: xp.broadcast_to(x, (3,)), ValueError, "cannot broadcast"),
    (lambda x: xp.zeros((2, -1)), ValueError, "negative dimensions"),
    (lambda x: af.Array(x), TypeError, "asarray"),
]


def test_bad_input_names_its_cause_and_the_next_call_works(real_backend, mode):
    x = xp.asarray(np.ones((2, 3)))
    for call, error, words in BAD_CALLS:
        with pytest.raises(error, match=words):
            mode(call)(x)
        assert (x + x).tolist() == [[2] * 3] * 2


def test_a_cached_call_does_not_excuse_an_equal_but_wrong_argument():
    x = xp.ones((2, 3))
    assert x.sum(axis=1).shape == (2,)
    with pytest.raises(TypeError):
        x.sum(axis=1.0)


def test_a_sort_that_is_thrown_away_warns():
    x = xp.asarray([2, 1])
    for _ in range(20):  # until Python has specialised the call
        with pytest.warns(UserWarning, match="changes nothing"):
            x.sort()
        assert x.sort().tolist() == [1, 2]


def test_a_count_repeats_a_list():
    count = xp.array([True] * 3).sum()
    assert [0] * count == count * [0] == [0, 0, 0]
    assert ([1, 2] * xp.asarray(0.5)).tolist() == [0.5, 1]
    assert ([1, 2] * xp.asarray([3])).tolist() == [3, 6]
