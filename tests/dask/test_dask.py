"""Arrays as Dask's chunks, on the threaded scheduler."""

import pkgutil
import tomllib

import numpy as np
import pytest
from support import ROOT, assert_same, is_pending, run_script, sample

import afarray as af
import afarray.numpy as xp

try:
    import dask
    import dask.array as da
    from dask.sizeof import sizeof
    from dask.tokenize import tokenize

    import afarray.dask
except ModuleNotFoundError:
    pass  # `need` skips or fails each test


@pytest.fixture(autouse=True)
def _threads_on_the_cpu(need, default_backend):
    need("dask")
    default_backend("cpu")


def assigned(x):
    x = x.copy()
    x[2:9, 1] = 5
    x[x < 0] = 0
    return x


def shifted(boundary):
    return lambda x: x.map_overlap(lambda b: np.roll(b, 1, 0), depth=1, boundary=boundary)


PROGRAMS = {
    "elementwise": lambda x: da.where(x > 0, np.exp(x) * 2, x + np.arange(8)),
    "weak scalar": lambda x: x.astype("float32") * 2.5,
    "sum": lambda x: x.sum(),
    "mean": lambda x: x.mean(0),
    "std": lambda x: x.std(1, ddof=1),
    "max": lambda x: x.max(0),
    "argmax": lambda x: x.argmax(split_every=2),
    "argmin": lambda x: x.argmin(1, keepdims=True),
    "nanargmax": lambda x: da.nanargmax(da.where(x > 1, np.nan, x)),
    "nanmean": lambda x: da.nanmean(da.where(x > 1, np.nan, x), 0),
    "cumsum": lambda x: x.cumsum(0),
    "percentile": lambda x: da.percentile(x[:, 0], [25, 50]),
    "topk": lambda x: da.topk(x, 2),
    "histogram": lambda x: da.histogram(x, 4, (-2, 2))[0],
    "matmul": lambda x: x @ x.T,
    "einsum": lambda x: da.einsum("ij,kj->ik", x, x),
    "svd": lambda x: da.linalg.svd(x[:, :3])[1],
    "fft": lambda x: da.fft.fft(x.rechunk((4, 8))),
    "index": lambda x: x[[1, 7, 3], ::-2],
    "mask": lambda x: x[x > 0],
    "vindex": lambda x: x.vindex[[1, 7], [2, 5]],
    "assignment": assigned,
    "ramp": lambda x: da.pad(x, 2, "linear_ramp", end_values=1),
    "bincount": lambda x: da.bincount((x[:, 0] > 0).astype(int), minlength=3),
    "searchsorted": lambda x: da.searchsorted(abs(x[:, 0]).cumsum(0), x[:, 1]),
    "reshape": lambda x: da.concatenate([x, x]).reshape(3, 8, 8),
    "pad": lambda x: da.pad(x, 1, "reflect"),
    **{f"overlap {kind}": shifted(kind) for kind in ("periodic", "nearest", "none", 0.0)},
}


def check_program(name):
    host = da.from_array(sample((12, 8), "float64"), chunks=(5, 4))
    actual = PROGRAMS[name](host.to_backend("afarray")).compute(scheduler="threads")
    assert isinstance(actual, af.Array)
    assert_same(actual, PROGRAMS[name](host).compute(scheduler="sync"), ulps=16, scale=8)
    return actual


@pytest.mark.parametrize("name", PROGRAMS)
def test_results_are_those_of_numpy_chunks(name):
    check_program(name)


def test_threads_follow_the_default_backend(real_backend, default_backend):
    default_backend(real_backend)
    assert check_program("max").device is real_backend


def test_an_array_is_cut_into_chunks_and_left_as_it_was():
    x = xp.arange(12.0).reshape(4, 3)
    lazy = da.from_array(x, chunks=2)
    lazy[1] = -1
    result = (x + lazy).compute()
    assert isinstance(result, af.Array)
    assert result[:2].tolist() == [[0, 2, 4], [2, 3, 4]]
    assert_same(x, np.arange(12.0).reshape(4, 3))
    assert type(lazy.to_backend("numpy").compute()) is np.ndarray


def test_a_task_cannot_change_a_chunk_that_others_share():
    def spoil(chunk):
        chunk[0] = 1
        return chunk

    x = da.from_array(xp.zeros(4), chunks=2)
    with pytest.raises(TypeError, match="immutable"):
        x.map_blocks(spoil, meta=x).compute()


def test_creation_follows_the_configured_array_backend():
    def create():
        return da.ones(5, chunks=2), da.zeros(2, dtype="int8"), da.full(3, 2.5), da.arange(1, 9, 2)

    with dask.config.set({"array.backend": "afarray"}):
        made = dask.compute(*create())
        assert isinstance(da.empty(3).compute(), af.Array)
        with pytest.raises(NotImplementedError, match="to_backend"):
            da.random.default_rng(0)
    for actual, expected in zip(made, dask.compute(*create()), strict=True):
        assert isinstance(actual, af.Array)
        assert_same(actual, expected)


def test_the_size_of_a_chunk_is_that_of_its_computed_values():
    assert sizeof(xp.zeros((10, 100), "float32")) == 4000
    pending = xp.arange(2**21) + 1
    assert is_pending(pending)
    assert sizeof(pending) == 2**24
    assert not is_pending(pending)


def test_tokens_depend_on_values_shape_and_type():
    x = xp.zeros(4, "int32")
    assert tokenize(x, ensure_deterministic=True) == tokenize(xp.zeros(8, "int32")[::2])
    assert tokenize(xp.arange(2**21) + 1) == tokenize(xp.arange(1, 2**21 + 1))
    others = [x.at[3].set(1), x.reshape(2, 2), x.astype("float32"), np.asarray(x)]
    others += [xp.sqrt(4.0), xp.asarray(2.0)]
    assert len({tokenize(array) for array in [x, *others]}) == 7


def test_the_plugin_checks_its_arguments_where_it_is_made():
    plugin = afarray.dask.BackendPlugin("OpenCL:1")
    assert (plugin.backend, plugin.device) == (af.Backend.OPENCL, 1)
    with pytest.raises(ValueError, match="not a backend"):
        afarray.dask.BackendPlugin("gpu")
    with pytest.raises(ValueError, match="name the backend"):
        afarray.dask.BackendPlugin(device=1)
    with pytest.raises(TypeError):
        afarray.dask.BackendPlugin("cpu", "first")


def test_dask_can_find_the_array_backend_by_its_entry_point():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    named = pkgutil.resolve_name(project["entry-points"]["dask.array.backends"]["afarray"])
    assert type(da.backends.array_creation_dispatch.dispatch("afarray")) is named


def test_dask_is_imported_only_on_request():
    script = """
        assert not {"dask", "distributed", "afarray.dask"} & set(sys.modules)
        sys.modules["dask"] = None
        try:
            import afarray.dask
        except ImportError as error:
            print(*error.__notes__)
    """
    assert '"dask" extra' in run_script(script).stdout
