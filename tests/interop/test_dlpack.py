"""DLPack with NumPy, PyTorch and JAX on the host, and what a held export forbids."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from support import DTYPES, assert_same, is_pending, sample

import afarray as af
import afarray.numpy as xp

LARGE = 2**22  # elements enough to be pooled and deferred


def address(x):
    return np.asarray(x).ctypes.data


def flags(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.c_uint64.from_address(get(capsule, b"dltensor_versioned") + 24).value


class OldConsumer:
    """Makes NumPy ask as a consumer from before DLPack 1.0 does."""

    def __init__(self, x, **options):
        self.x, self.options = x, options

    def __dlpack__(self, **_):
        return self.x.__dlpack__(**self.options)


def test_every_dtype_and_shape_goes_both_ways(real_backend):
    for dtype in DTYPES:
        for shape in ((), (0, 2), (2, 3)):
            host = sample(shape, dtype)
            x = xp.from_dlpack(host)
            assert x.device is real_backend
            assert_same(x, host)
            assert_same(np.from_dlpack(x, device="cpu"), host)


def test_numpy_shares_memory_both_ways():
    host = np.arange(4.0)
    for copy in (None, False):
        x = xp.from_dlpack(host, copy=copy)
        view = np.from_dlpack(x, copy=copy)
        assert address(x) == address(host) == address(view)
        assert (host.flags.writeable, view.flags.writeable) == (True, False)
    ours = xp.arange(4.0)
    assert np.shares_memory(np.from_dlpack(ours), np.asarray(ours))
    assert not np.from_dlpack(ours).flags.writeable


def test_copy_true_gives_memory_of_its_own(real_backend):
    host = np.arange(4.0)
    x, again = xp.from_dlpack(host, copy=True), xp.from_dlpack(xp.from_dlpack(host), copy=True)
    host[0] = 9
    np.from_dlpack(x, device="cpu", copy=True)[1] = 9
    assert x.tolist() == again.tolist() == [0, 1, 2, 3]
    assert flags(capsule := x.__dlpack__(max_version=(1, 0), copy=True)) == 2, capsule


def test_a_consumer_that_cannot_take_a_read_only_export_gets_a_copy():
    x = xp.arange(4.0)
    assert flags(capsule := x.__dlpack__(max_version=(1, 1))) == 1, capsule
    for options in ({}, {"max_version": (0, 8)}):
        theirs = np.from_dlpack(OldConsumer(x, **options))
        assert theirs.tolist() == x.tolist()
        assert address(theirs) != address(x)
    assert address(np.from_dlpack(OldConsumer(x, copy=False))) == address(x)


def test_borrowed_memory_is_exported_as_any_other():
    host = np.arange(4.0)
    x = xp.from_dlpack(host)
    assert address(np.from_dlpack(OldConsumer(x, copy=False))) == address(host)
    assert not np.from_dlpack(x).flags.writeable


def test_strided_and_misaligned_memory(mode):
    host = sample((6, 8), "float64")
    shifted = np.ndarray(host.shape, host.dtype, bytearray(host.nbytes + 1), 1)
    shifted[...] = host
    double = mode(lambda x: x * 2)
    for view in (host.T, host[::2, 1:], host[::-1], np.broadcast_to(host[0], (6, 8))):
        x = xp.from_dlpack(view, copy=False)
        assert address(x) == address(view)
        assert_same(double(x), view * 2)
        assert_same(np.from_dlpack(x), view)
    x = xp.from_dlpack(shifted)
    assert address(x) % 8 == 0
    assert_same(double(x), host * 2)
    with pytest.raises(BufferError, match="copy is False"):
        xp.from_dlpack(shifted, copy=False)


@pytest.mark.parametrize("name", ["opencl", "cuda"])
def test_copy_false_is_refused_between_devices(need, name):
    x = xp.ones(2, device=need(name))
    for call in (
        lambda: np.from_dlpack(x, device="cpu", copy=False),
        lambda: xp.from_dlpack(x, copy=False),
        lambda: xp.from_dlpack(np.ones(2), device=x.device, copy=False),
    ):
        with pytest.raises(BufferError, match="copy is False"):
            call()


def test_bad_requests():
    x = xp.ones(2)
    with pytest.raises(BufferError, match=r"DLPack device \(2, 0\)"):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="no stream"):
        x.__dlpack__(stream=1)
    with pytest.raises(TypeError, match="list does not support DLPack"):
        xp.from_dlpack([1])
    with pytest.raises(TypeError, match="traced"):
        af.jit(np.from_dlpack)(x)
    assert not hasattr(x, "__cuda_array_interface__")
    only_cuda = type("Foreign", (), {"__cuda_array_interface__": {}})()
    with pytest.raises(TypeError, match="device='cuda'"):
        xp.asarray(only_cuda)


@pytest.mark.parametrize("size", [4, LARGE])
def test_an_exported_buffer_is_not_donated_or_reused(size):
    step = af.jit(lambda x: x.at[0].add(1), donate_argnums=0)
    x = step(xp.asarray(np.zeros(size, np.float32)))
    place = address(x)
    x = step(x)
    assert address(x) == place  # so it would be overwritten, were it not held
    held = np.from_dlpack(x)
    x = step(x)
    others = [step(xp.asarray(np.ones(size, np.float32))) for _ in range(3)]
    assert place not in map(address, [x, *others])
    assert (address(held), held[0], x[0].item()) == (place, 2, 3)


def test_a_capsule_that_nobody_took_holds_its_buffer_until_it_is_dropped():
    x = af.jit(lambda: xp.ones(LARGE, xp.uint8))()
    capsule = x.__dlpack__(max_version=(1, 0))
    del x
    gc.collect()
    before = af.memory_info().in_use
    del capsule
    assert before - af.memory_info().in_use == LARGE


def test_deferred_updates_leave_an_export_alone():
    x, places, held = xp.zeros(LARGE, xp.float32), [], []
    for _ in range(40):  # until the update is compiled, and so runs in place
        x = x.at[0].add(1)
        places.append(address(x))
    assert places[-1] == places[-2]
    for _ in range(3):
        x = x.at[0].add(1)
        assert is_pending(x)
        held.append(np.from_dlpack(x))
    assert [view[0] for view in held] == [41, 42, 43]


def test_imported_memory_is_never_written_and_is_held():
    host = np.zeros(LARGE, np.float32)
    step = af.jit(lambda x: x.at[0].add(1), donate_argnums=0)
    assert step(xp.from_dlpack(host))[0] == 1
    assert step(xp.from_dlpack(host).reshape(2, -1))[0, 0] == 1
    for _ in range(40):
        x = xp.from_dlpack(host).at[0].add(1)
        x.block_until_ready()
    assert not host.any()
    x, producer = xp.from_dlpack(host), weakref.ref(host)
    del host
    assert producer() is not None
    del x
    assert producer() is None


def test_pytorch_shares_memory_both_ways(peer):
    torch = peer("torch")
    for dtype in DTYPES:
        x = xp.asarray(sample((3, 4), dtype)).T
        tensor = torch.from_dlpack(x)
        back = xp.from_dlpack(tensor, copy=False)
        assert tensor.data_ptr() == address(x) == address(back)
        assert_same(tensor.numpy(), x)
        assert_same(back, x)
    x = xp.arange(3.0)
    assert torch.from_dlpack(x[::-1]).tolist() == [2, 1, 0]
    torch.from_dlpack(x, copy=True).add_(1)
    assert x.tolist() == xp.asarray(torch.arange(3.0)).tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="detach"):
        xp.from_dlpack(torch.ones(1, requires_grad=True))


def test_pytorch_ignores_the_read_only_flag_as_the_docs_warn(peer):
    x = xp.asarray([1.0])
    peer("torch").from_dlpack(x).add_(1)
    assert x.tolist() == [2]


def test_jax_both_ways(peer):
    jax = peer("jax")
    for dtype in ("bool", "uint8", "int32", "float16", "float32", "complex64"):
        host = sample((3, 4), dtype)
        theirs = jax.device_put(host, jax.devices("cpu")[0])
        x = xp.from_dlpack(theirs, copy=False)
        assert address(x) == theirs.unsafe_buffer_pointer()
        assert_same(x, host)
        assert_same(jax.numpy.from_dlpack(x.T), host.T)
        assert_same(jax.numpy.asarray(x), host)


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_peers_exchange_with_opencl_through_the_host(peer, need, name):
    library = peer(name).numpy if name == "jax" else peer(name)
    with af.use_backend(need("opencl")) as device:
        back = xp.from_dlpack(library.from_dlpack(xp.asarray([1, 2], xp.int32)))
    assert (back.tolist(), back.device) == ([1, 2], device)
