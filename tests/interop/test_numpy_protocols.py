"""NumPy's own functions, called with afarray's arrays."""

import numpy as np
import pytest
import scipy.special
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray.core.pytree import flatten

HOST = sample((3, 4), "float64")
CALLS = [
    lambda x: np.sin(x),
    lambda x: np.concatenate([x, HOST]),
    lambda x: HOST - x,
    lambda x: np.float32(2) * x,
    lambda x: HOST.T @ x,
    lambda x: np.divmod(x, 0.75),
    lambda x: np.add(x, 1, dtype=np.float32),
    lambda x: np.add(x, x, dtype=int, casting="unsafe", order="C", subok=True),
    lambda x: np.add.reduce(x, axis=1, keepdims=True, initial=2),
    lambda x: np.maximum.reduce(x, None),
    lambda x: np.multiply.accumulate(x, 1),
    lambda x: np.subtract.outer(x[0], HOST[1]),
    lambda x: np.add.reduceat(x, [0, 2]),
    lambda x: np.sum(x, 0, None, None, True),
    lambda x: np.mean(a=x, axis=1, keepdims=np._NoValue),
    lambda x: np.where(x > 0, x, 0),
    lambda x: np.clip(x, -1, 1),
    lambda x: np.clip(x, a_min=0, a_max=None),
    lambda x: np.dot(x, x.T),
    lambda x: np.einsum("ij,kj->ik", x, x, order="K"),
    lambda x: np.stack([x, x], casting="same_kind"),
    lambda x: np.zeros_like(x, np.int8, "C", True, (2,)),
    lambda x: np.broadcast_to(x, (2, 3, 4), subok=True),
    lambda x: np.broadcast_arrays(x, x[0], subok=True)[1],
    lambda x: np.histogram(x, 4, (-2, 2), True),  # JAX has `weights` in the place of `density`
    lambda x: np.linalg.norm(x, axis=0),
    lambda x: np.linalg.pinv(x, 1e-9),
    lambda x: np.fft.rfft(x, out=None),
    lambda x: np.asanyarray([1, 2], like=x),
    lambda x: np.ones(2, like=x),
]


def test_numpy_functions_return_arrays_with_numpys_values(numpy_only, mode):
    for number, call in enumerate(CALLS):
        results = flatten(mode(call)(xp.asarray(HOST)))[0]
        for ours, theirs in zip(results, flatten(call(HOST))[0], strict=True):
            assert isinstance(ours, af.Array), number
            assert_same(ours, theirs, 16, 4, f"call {number}")


def test_nothing_is_downloaded(real_backend, monkeypatch):
    x = xp.asarray(HOST)
    with monkeypatch.context() as patch:
        patch.setattr(real_backend._driver, "download", None)
        result = np.concatenate([np.sin(x), x])
        facts = np.shape(x), np.ndim(x), np.size(x, 1), np.iscomplexobj(x), np.result_type(x, 1)
    assert facts == ((3, 4), 2, 4, False, np.float64)
    assert result.device is real_backend
    assert_same(result, np.concatenate([np.sin(HOST), HOST]), 4)


def test_numpy_functions_can_be_differentiated():
    assert_same(af.grad(lambda x: np.sum(np.sin(x)))(xp.asarray(HOST)), np.cos(HOST), 2)


def test_writing_to_a_host_array(real_backend):
    x = xp.asarray([1.0, 2.0, 3.0])
    host = original = np.ones(3)
    host += x
    assert host is original
    assert host.tolist() == [2, 3, 4]
    assert np.multiply(x, 10, out=host, where=x > 1) is host
    assert host.tolist() == [2, 20, 30]
    assert np.cumsum(x, 0, None, host) is host
    np.add.at(host, [0, 0, 1], x)
    assert host.tolist() == [4, 6, 6]
    np.put(host, [2], x[0])
    assert host.tolist() == [4, 6, 1]
    np.copyto(host, x)
    assert host.tolist() == [1, 2, 3]
    with pytest.raises(TypeError, match="Cannot cast"):
        np.add(x, x, out=np.zeros(3, int))
    with pytest.raises(TypeError, match=r"host = host \+ x"):
        af.jit(lambda x: host.__iadd__(x))(x)


WRITES = [
    lambda x: np.add(x, 1, out=x),
    lambda x: np.negative(x, out=x, where=x > 1),
    lambda x: np.cumsum(x, out=x),
    lambda x: np.add.at(x, [0, 0], 1),
    lambda x: np.put(x, [1], 7),
]


@pytest.mark.parametrize("write", WRITES)
def test_writing_to_an_array_needs_item_assignment(write):
    host = np.arange(3.0)
    x = xp.asarray(host)
    before = x.copy()
    with pytest.raises(TypeError, match="immutable"):
        write(x)
    with af.item_assignment():
        write(x)
    write(host)
    assert (x.tolist(), before.tolist()) == (host.tolist(), [0, 1, 2])


def test_no_call_changes_a_buffer():
    x = xp.arange(3.0)
    for write in (
        lambda: np.negative.at(x, [1]),
        lambda: np.copyto(x, 1),
        lambda: np.putmask(x, x > 0, 5),
        lambda: scipy.special.erf(x, out=x),
    ):
        with pytest.raises((TypeError, ValueError), match=r"immutable|read-only"):
            write()
    assert x.tolist() == [0, 1, 2]


def test_what_afarray_lacks_returns_numpys_arrays(real_backend):
    x, masked = xp.asarray(HOST), np.ma.masked_less(HOST, 0)
    for call in (
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 2, 1),
        lambda x: np.emath.sqrt(x),
        lambda x: scipy.special.erf(x),
        lambda x: np.concatenate([x, HOST.astype(object)]),
        lambda x: np.hypot(masked, x),
        lambda x: np.where(x > 0, "up", "down"),
        lambda x: np.select([x > 0], ["up"], "down"),
        lambda x: np.broadcast_arrays(x, None)[1],
        lambda x: np.equal(x, None),
    ):
        result, expected = call(x), call(HOST)
        assert type(result) is type(expected)
        assert result.tolist() == expected.tolist()


def test_a_keyword_that_afarray_lacks_is_an_error():
    x = xp.asarray(HOST)
    with pytest.raises(TypeError, match="casting"):
        np.stack([x, x], casting="no")
    with pytest.raises(TypeError, match="axes"):
        np.matmul(x, x, axes=[(0, 1), (1, 0), (0, 1)])
    with pytest.raises(TypeError, match="Cannot cast"):
        np.add(x, x, dtype=int)


def test_other_array_types_get_their_turn():
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "ufunc"

        def __array_function__(self, *args):
            return "function"

    x = xp.ones(2)
    assert (np.add(x, Other()), np.concatenate([x, Other()])) == ("ufunc", "function")


def test_the_mismatch_check_applies(need):
    x = xp.ones(2, device=need("opencl"))
    with pytest.raises(af.BackendMismatchError):
        np.sin(x)
    np.testing.assert_allclose(x, [1, 1])


def test_numpy_testing_takes_arrays(real_backend):
    x = xp.asarray(HOST)
    for check in (
        np.testing.assert_array_equal,
        np.testing.assert_allclose,
        np.testing.assert_array_almost_equal,
    ):
        check(x, HOST)
        check(HOST, x)
        with pytest.raises(AssertionError, match="Mismatched elements: 12 / 12"):
            check(x, HOST + 1)
    np.testing.assert_equal(x, HOST)


def test_a_mask_is_never_dropped():
    x, masked = xp.asarray(HOST), np.ma.masked_less(HOST, 0)
    for call in (lambda: x + masked, lambda: xp.asarray(masked), lambda: xp.sum(masked)):
        with pytest.raises(TypeError, match="no mask"):
            call()
    assert_same(x + np.ma.asarray(HOST), 2 * HOST)


@pytest.mark.parametrize(("dtype", "scalar"), [("f4", 3.0), ("f8", 3), ("i1", 3), ("f8", 1j)])
def test_casting_by_equivalence_takes_a_python_scalar_for_its_default_dtype(dtype, scalar):
    for library in (np, xp):
        with pytest.raises(TypeError):
            np.add(library.ones(2, dtype), scalar, casting="equiv")
        assert_same(np.add(library.zeros(2, type(scalar)), scalar, casting="equiv"), [scalar] * 2)
