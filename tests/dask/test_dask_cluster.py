"""A `distributed` cluster of two worker processes on loopback."""

import asyncio
import contextlib
import functools
import os
import signal

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp

try:
    import dask
    import dask.array as da
    import distributed

    from afarray.dask import BackendPlugin
except ModuleNotFoundError:
    pass  # `need` skips or fails each test

PATIENCE = 120
HOST = sample((32, 16), "float64")


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """A function that returns the cluster, and starts it when it is first called."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start():
            # By default a cluster gives up on a killed worker that takes 15 s to come back.
            stack.enter_context(dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}))
            cluster = distributed.LocalCluster(
                n_workers=2,
                threads_per_worker=2,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it takes port 8787
                local_directory=tmp_path_factory.mktemp("workers"),
                memory_limit=0,
                env={"POCL_DEVICES": "pthread pthread"},
            )
            return stack.enter_context(cluster)

        yield start


@pytest.fixture
def client(need, shared_cluster, default_backend):
    need("dask")
    default_backend("cpu")
    with distributed.Client(shared_cluster(), timeout=PATIENCE) as client:
        client.register_plugin(BackendPlugin("cpu"))
        yield client


def chunked():
    return da.from_array(HOST, chunks=8).to_backend("afarray")


def task_devices(client):
    """Return the device on which a task of each worker makes arrays."""
    return {
        address: client.submit(lambda: str(xp.zeros(1).device), workers=address, pure=False).result(
            PATIENCE
        )
        for address in client.nthreads()
    }


def kill_and_await_replacement(client, address, process):
    os.kill(process, signal.SIGKILL)

    async def replaced(dask_scheduler):
        async with asyncio.timeout(PATIENCE):
            while address in dask_scheduler.workers or len(dask_scheduler.running) < 2:
                await asyncio.sleep(0.05)

    client.run_on_scheduler(replaced)


@af.jit
def stencil(u):
    around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
    return u + 0.125 * (around - 4 * u)


def loss(weights, rows):
    return xp.sum(xp.tanh(rows @ weights["w"] + weights["b"]) ** 2)


def summed_gradient(weights, x):
    gradient = dask.delayed(af.jit(af.grad(loss)))
    parts = [gradient(weights, rows) for rows in x.rechunk({1: -1}).to_delayed().ravel()]
    return dask.delayed(af.tree.map)(lambda *leaves: sum(leaves), *parts)


def programs(x):
    """Return five kinds of work on `x`, by Dask if it is Dask's, or else in this process."""
    weights = {"w": xp.linspace(-1, 1, 16), "b": xp.asarray(0.5)}
    if isinstance(x, af.Array):
        smooth, gradient = stencil(x), af.grad(loss)(weights, x)
    else:
        smooth = x.map_overlap(stencil, depth=1, boundary="periodic", meta=x)
        gradient = summed_gradient(weights, x)
    return {
        "elementwise": np.sin(x) * 2 + x,
        "reductions": [x.sum(), x.mean(0), x.std(1), x.argmax(), x.argmin(0)],
        "matmul": x @ x.T,
        "stencil": smooth,
        "gradient": gradient,
    }


def assert_equal_to_one_process(results):
    def compare(actual, expected):
        assert isinstance(actual, af.Array)
        assert_same(actual, expected, ulps=16, scale=32)

    af.tree.map(compare, results, programs(xp.asarray(HOST)))


def test_results_equal_those_of_one_process(client):
    processes = set(client.run(os.getpid).values())
    assert len(processes - {os.getpid()}) == 2
    assert_equal_to_one_process(dask.compute(programs(chunked()))[0])


def test_results_survive_a_worker_killed_mid_run(client):
    running, resume = distributed.Queue(), distributed.Event()

    def pause(chunk):
        running.put((distributed.get_worker().address, os.getpid()))
        assert resume.wait(PATIENCE)
        return chunk

    x = chunked().persist()
    distributed.wait(x, PATIENCE)
    results = client.compute(dask.delayed(programs(x.map_blocks(pause, meta=x))))
    address, process = running.get(PATIENCE)
    assert client.has_what()[address]
    assert not results.done()
    kill_and_await_replacement(client, address, process)
    resume.set()
    assert_equal_to_one_process(results.result(PATIENCE))
    assert list(task_devices(client).values()) == ["cpu:0", "cpu:0"]


def test_a_rechunk_from_rows_to_columns_keeps_the_chunks(client):
    rows = da.from_array(HOST, chunks=(2, 16)).to_backend("afarray")
    result = rows.rechunk((32, 1)).compute()  # enough pieces for Dask to prefer "p2p"
    assert isinstance(result, af.Array)
    assert_same(result, HOST)


def test_chunks_stay_on_the_pinned_backend(client, real_backend):
    client.register_plugin(BackendPlugin(real_backend.backend, 0))
    x = (chunked() * 2).rechunk(16).persist()
    distributed.wait(x, PATIENCE)
    places = x.map_blocks(lambda c: np.array([[str(c.device)]]), chunks=(1, 1), dtype="U9")
    assert places.compute().tolist() == [[str(real_backend)]] * 2
    sizes = client.nbytes([future.key for future in distributed.futures_of(x)], summary=False)
    assert sum(sizes.values()) == HOST.nbytes
    assert_same(x.compute(), HOST * 2)


def test_devices_are_shared_out_also_after_a_restart(client, need):
    if "pthread" not in need("opencl").name:
        pytest.skip("only PoCL can be asked for two devices")
    client.register_plugin(BackendPlugin("opencl"))
    before = task_devices(client)
    assert sorted(before.values()) == ["opencl:0", "opencl:1"]
    first, second = sorted(before, key=before.get)
    made = client.submit(xp.asarray, HOST, workers=first)
    moved = client.submit(lambda x: (str(x.device), np.asarray(x)), made, workers=second)
    assert moved.result(PATIENCE)[0] == "opencl:1"
    assert_same(moved.result()[1], HOST)
    del made, moved

    kill_and_await_replacement(client, second, client.run(os.getpid)[second])
    after = task_devices(client)
    assert after.pop(first) == "opencl:0"
    assert list(after.values()) == ["opencl:1"]


def test_a_missing_backend_or_device_is_an_error_never_a_fallback(client):
    if af.Backend.CUDA not in af.get_available_backends():
        with pytest.raises(af.AfError, match=r"Dask worker .* cuda backend is not available"):
            client.register_plugin(BackendPlugin("cuda"))
    with pytest.raises(af.AfError, match=r"Dask worker .* has no device 7"):
        client.register_plugin(BackendPlugin("cpu", 7))

    (address, process), (other, _) = client.run(os.getpid).items()
    kill_and_await_replacement(client, address, process)
    (joined,) = set(client.nthreads()) - {other}
    with pytest.raises(af.AfError, match="has no device 7"):
        client.submit(xp.zeros, 3, workers=joined).result(PATIENCE)

    client.register_plugin(BackendPlugin())
    assert len(task_devices(client)) == 2


def test_a_device_named_in_the_environment_of_a_worker_is_kept(client, need):
    named = str(need("opencl"))
    client.unregister_worker_plugin("afarray")
    client.run(lambda: os.environ.update(AF_BACKEND=named))
    client.register_plugin(BackendPlugin())
    assert list(task_devices(client).values()) == [named, named]
