"""Exchange with CuPy, PyTorch and JAX on a GPU: shared memory, and the order of streams."""

import numpy as np
import pytest
from support import DTYPES, assert_same, sample

import afarray as af
import afarray.numpy as xp

SIZE = 2**16
SPIN = """extern "C" __global__ void spin() {
    for (long long start = clock64(); clock64() - start < 500000000;) {}
}"""


@pytest.fixture
def cupy(need):
    with af.use_backend(need("cuda")):
        import cupy

        yield cupy
        cupy.cuda.runtime.deviceSynchronize()


@pytest.fixture
def stall(cupy):
    """Keep a stream busy for far longer than the host needs to queue a test's other work."""
    kernel = cupy.RawKernel(SPIN, "spin")
    kernel.compile()
    return lambda stream: kernel((1,), (1,), (), stream=stream)


@pytest.fixture
def torch(cupy, peer):
    if not peer("torch").cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return peer("torch")


@pytest.fixture
def jax(cupy, peer):
    if peer("jax").default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return peer("jax")


class Interface:
    """Offers nothing but the CUDA array interface."""

    def __init__(self, array):
        self.array = array

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__


def address(x):
    return x._computed().memory.ptr


fill = af.jit(lambda value: xp.full(SIZE, value, xp.float32))
increment = af.jit(lambda x: x + 1)
step = af.jit(lambda x: x.at[0].add(1), donate_argnums=0)


def test_cupy_shares_memory_both_ways(cupy):
    for dtype in DTYPES:
        for shape in ((), (0, 2), (2, 3)):
            x = xp.asarray(host := sample(shape, dtype))
            for theirs in (cupy.from_dlpack(x), cupy.asarray(x)):
                assert_same(theirs.get(), host)
                for back in (xp.from_dlpack(theirs), xp.asarray(Interface(theirs), copy=False)):
                    assert_same(back, host)
                    assert not x.size or address(x) == theirs.data.ptr == address(back)
    assert x.__cuda_array_interface__["data"] == (address(x), True)


def test_copies(cupy):
    x, theirs = xp.arange(4.0), cupy.arange(4.0)
    cupy.from_dlpack(x, copy=True)[...] = 9
    cupy.from_dlpack(x.__dlpack__())[...] = 9
    copies = [xp.from_dlpack(theirs, copy=True), xp.asarray(theirs), af.device_put(theirs)]
    copies += [xp.asarray(Interface(theirs), xp.int8), xp.asarray(theirs, device="cpu")]
    theirs[...] = 9
    assert [each.tolist() for each in [x, *copies]] == [[0, 1, 2, 3]] * 6
    for stream in (0, -2, "1"):
        with pytest.raises(ValueError, match="stream must be"):
            x.__dlpack__(stream=stream)


def test_strided_offset_and_misaligned_memory(cupy):
    host = sample((6, 5), "float32")
    theirs, raw = cupy.asarray(host), cupy.zeros(host.nbytes + 1, cupy.uint8)
    raw[1:] = theirs.view(cupy.uint8).ravel()
    misaligned = cupy.ndarray(host.shape, host.dtype, raw.data + 1)
    for view, expected in ((theirs.T, host.T), (theirs[::-2], host[::-2]), (misaligned, host)):
        assert_same(xp.from_dlpack(view) + 1, expected + 1)
        with pytest.raises(BufferError, match="copy is False"):
            xp.from_dlpack(view, copy=False)
    x, rows = xp.from_dlpack(theirs[1:], copy=False), host[1:]
    assert_same(increment(x), rows + 1)
    assert_same(x @ x, rows @ rows, 8, 4)
    assert_same(xp.sort(x), np.sort(rows))
    assert_same(xp.fft.rfft(x), np.fft.rfft(rows), 8, 4)


def test_pytorch_shares_memory_both_ways(torch):
    for dtype in DTYPES:
        x = xp.asarray(host := sample((2, 3), dtype))
        tensor = torch.from_dlpack(x)
        back = xp.from_dlpack(tensor, copy=False)
        assert tensor.data_ptr() == address(x) == address(back)
        assert_same(tensor.cpu().numpy(), host)
        assert_same(back, host)
    tensor = torch.arange(3)
    for source in (tensor, tensor.pin_memory(), tensor.cuda()):
        for device in ("cuda", "cpu"):
            assert xp.from_dlpack(source, device=device).tolist() == [0, 1, 2]
            assert xp.asarray(source, device=device).tolist() == [0, 1, 2]
    with pytest.raises(TypeError, match="read only"):
        torch.as_tensor(x)
    with pytest.raises(TypeError, match="bfloat16"):
        xp.from_dlpack(tensor.cuda().bfloat16())


def test_jax_both_ways(jax):
    theirs = jax.numpy.arange(6.0).reshape(2, 3)
    x = xp.from_dlpack(theirs, copy=False)
    assert address(x) == theirs.unsafe_buffer_pointer()
    assert_same(x, theirs)
    assert_same(xp.asarray(theirs, device="cpu"), theirs)
    for take in (jax.numpy.from_dlpack, jax.numpy.asarray):
        taken = take(fill(1.0))
        fill(2.0).block_until_ready()
        assert taken.device.platform == "gpu"
        assert (np.asarray(taken) == 1).all()


@pytest.mark.parametrize("route", ["from_dlpack", "asarray"])
def test_an_exported_buffer_is_not_donated_or_reused(cupy, route):
    x = fill(0.0)
    place = address(x)
    x = step(x)
    assert address(x) == place  # so it would be overwritten, were it not held
    first = getattr(cupy, route)(x)
    x = step(x)
    second = getattr(cupy, route)(x)
    with af.item_assignment():
        x[0] = 7
    af.sync()
    others = [fill(9.0) for _ in range(8)]
    assert place not in map(address, others)
    assert (first[0], second[0], x[0]) == (1, 2, 7)
    before = af.memory_info().in_use
    del x, first, second
    assert before - af.memory_info().in_use == 3 * 4 * SIZE


def test_deferred_arrays_and_imports_are_not_updated_in_place(cupy):
    x = xp.zeros(2**28, xp.float32)
    places = [address(x := x.at[0].add(1)) for _ in range(100)]
    assert places[-1] == places[-2]
    held = [cupy.from_dlpack(x := x.at[0].add(1)) for _ in range(3)]
    assert [view[0] for view in held] == [101, 102, 103]
    theirs = held[0].copy()
    assert xp.from_dlpack(theirs).at[0].add(1)[0] == step(xp.from_dlpack(theirs))[0] == 102
    assert theirs[0] == 101


def read_late_result(cupy, stall, read):
    """Have `read` fetch an array that is still to be computed, into memory with other values."""
    for value in (1.0, 2.0):  # the first round loads kernels and fills pools, which waits
        af.sync()
        stale = [fill(-1.0) for _ in range(4)]
        del stale
        af.sync()
        stall(cupy.cuda.Stream.null)
        seen = read(fill(value))
    return seen


@pytest.mark.parametrize("route", ["dlpack", "copy", "interface", "per-thread", "unordered"])
def test_a_consumers_stream_waits_for_ours(cupy, stall, route):
    stream = cupy.cuda.Stream.ptds if route == "per-thread" else cupy.cuda.Stream(non_blocking=True)
    take = {
        "copy": lambda x: cupy.from_dlpack(x, copy=True),
        "interface": cupy.asarray,
        "unordered": lambda x: cupy.from_dlpack(x.__dlpack__(stream=-1, max_version=(1, 0))),
    }.get(route, cupy.from_dlpack)

    def read(x):
        with stream:
            return take(x).get()

    # Without ordering the stale values are read, which shows that this test can fail.
    assert set(read_late_result(cupy, stall, read)) == {-1 if route == "unordered" else 2}


def test_pytorch_and_jax_wait_for_our_stream(cupy, stall, torch, jax):
    stream = torch.cuda.Stream()

    def read_with_torch(x):
        with torch.cuda.stream(stream):
            return torch.from_dlpack(x).cpu().numpy()

    for read in (read_with_torch, lambda x: np.asarray(jax.numpy.from_dlpack(x) + 0)):
        assert set(read_late_result(cupy, stall, read)) == {2}


@pytest.mark.parametrize("route", ["dlpack", "copy", "interface", "unordered"])
def test_our_stream_waits_for_a_producers(cupy, stall, route):
    stream, theirs = cupy.cuda.Stream(non_blocking=True), cupy.zeros(SIZE, cupy.float32)
    early = xp.from_dlpack(theirs)
    take = {
        "dlpack": xp.from_dlpack,
        "copy": xp.asarray,
        "interface": lambda array: xp.asarray(Interface(array), copy=False),
        "unordered": lambda array: early,
    }[route]
    for value in (1, 2):
        cupy.cuda.runtime.deviceSynchronize()
        af.sync()
        with stream:
            stall(stream)
            theirs.fill(value)
            seen = increment(take(theirs)).tolist()
    assert set(seen) == {2 if route == "unordered" else 3}


def test_our_stream_waits_for_pytorchs(cupy, stall, torch):
    stream, tensor = torch.cuda.Stream(), torch.zeros(SIZE, device="cuda")
    for take in (xp.from_dlpack, xp.asarray):
        for value in (1, 2):
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                torch.cuda._sleep(500_000_000)
                assert set(increment(take(tensor.fill_(value))).tolist()) == {value + 1}


def test_a_dropped_export_outlasts_the_consumers_queued_reads(cupy, stall):
    stream, result = cupy.cuda.Stream(non_blocking=True), cupy.zeros(SIZE, cupy.float32)
    for value in (1.0, 2.0):
        af.sync()
        with stream:
            view = cupy.from_dlpack(fill(value))
            stall(stream)
            cupy.add(view, 0, out=result)
            del view
        fill(-1.0)
        stream.synchronize()
    assert set(result.tolist()) == {2}


def test_a_dropped_import_outlasts_our_queued_reads(cupy, stall):
    stream = cupy.cuda.Stream(non_blocking=True)
    for value in (1, 2):
        af.sync()
        with stream:
            x = xp.from_dlpack(cupy.full(SIZE, value, cupy.float32))
            stall(cupy.cuda.Stream.null)
            result = increment(x)
            del x
            cupy.full(SIZE, -1, cupy.float32)
        stream.synchronize()
    assert set(result.tolist()) == {3}


def test_a_loop_of_exchanges_keeps_to_bounded_memory(cupy):
    make = af.jit(lambda: xp.ones(2**26, xp.uint8))
    af.device_gc()
    before = sum(af.memory_info())
    for _ in range(200):
        xp.from_dlpack(cupy.from_dlpack(make()))
    assert sum(af.memory_info()) - before <= 2**30
