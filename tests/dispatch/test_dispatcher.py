"""Choosing backends and devices, and the check that arrays stay with their own."""

import itertools
import pickle
import re

import numpy as np
import pytest
from support import ROOT, run_python, run_script

import afarray as af
import afarray.numpy as xp


@pytest.fixture(params=["opencl", "cuda"])
def other(request, need):
    """A device that is not of the active backend, which is the CPU."""
    return need(request.param)


def test_backend_flags_and_names():
    assert [int(af.Backend[name]) for name in ("DEFAULT", "CPU", "CUDA", "OPENCL")] == [0, 1, 2, 4]
    assert (str(af.Backend.CPU), f"{af.Backend.OPENCL}", f"{af.Backend.CUDA:d}") == (
        "cpu",
        "opencl",
        "2",
    )
    assert af.get_backend_count() == len(af.get_available_backends())
    for name in ("cpu", "CPU", "Cpu", af.Backend.CPU, af.devices("cpu")[0]):
        af.set_backend(name)
        assert af.get_active_backend() is af.Backend.CPU


def test_backends_compare_with_their_names():
    cpu, both = af.get_active_backend(), af.Backend.CPU | af.Backend.OPENCL
    assert cpu == "cpu" == cpu == "CPU" and cpu != "cuda" and not cpu != "cpu"  # noqa: SIM202
    assert cpu == 1 != both and {1: "found"}[cpu] == "found" and cpu in ("cuda", "cpu")
    assert "cpu" in af.get_available_backends() and cpu in both and "cuda" not in both
    with pytest.raises(ValueError, match="not a backend"):
        assert "metal" in both


@pytest.mark.parametrize("name", ["metal", "", None, 3, True, af.Backend.CPU | af.Backend.CUDA])
def test_a_bad_backend_name_lists_the_good_ones(name):
    with pytest.raises(af.AfError, match="not a backend; choose one of 'cuda'") as caught:
        af.set_backend(name)
    assert isinstance(caught.value, ValueError)
    assert xp.ones(1).backend is af.Backend.CPU


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "complex64", "int8", "bool"])
def test_randu_is_made_by_the_active_backend(real_backend, dtype):
    x = af.randu(32, 32, dtype=dtype)
    assert af.get_backend_id(x) == af.get_active_backend() == real_backend.backend
    assert (x.shape, x.dtype) == ((32, 32), dtype)
    assert len(np.unique(np.asarray(x))) > (1 if dtype == "bool" else 200)


def test_too_large_a_draw_is_error_101():
    with pytest.raises(af.AfError, match="error 101"):
        af.randu(2**50)


def test_scripting_helpers(real_backend):
    af.set_seed(3)
    uniform, normal = np.asarray(af.randu(50_000)), np.asarray(af.randn((50_000,)))
    assert uniform.dtype == normal.dtype == np.float32
    assert 0 <= uniform.min() < uniform.max() < 1
    moments = [uniform.mean(), uniform.var(), normal.mean(), normal.var()]
    np.testing.assert_allclose(moments, [0.5, 1 / 12, 0, 1], atol=0.02)
    af.set_seed(3)
    total = af.dot(af.randu(50_000), af.constant(1, 50_000))
    assert float(total) == pytest.approx(uniform.sum(dtype=float), rel=1e-5)


def test_use_backend_nests_and_restores_after_an_exception(other):
    with pytest.raises(KeyError), af.use_backend(other) as device:
        assert device is other
        with af.use_backend("cpu"):
            assert af.get_active_backend() is af.Backend.CPU
        assert xp.ones(1).device is other
        af.set_backend("default")
        raise KeyError
    assert af.get_active_backend() is af.Backend.CPU


def test_every_kind_of_call_refuses_another_backends_array(other):
    double = af.jit(lambda x: x * 2)
    with af.use_backend(other):
        x = xp.ones(3)
        captures = af.jit(lambda: x + 1)
        returns = af.jit(lambda: x)
    calls = [
        lambda: x + x,
        lambda: 2 * x,
        lambda: -x,
        lambda: xp.sum(x),
        lambda: x.reshape(3, 1),
        lambda: x[0],
        lambda: xp.zeros_like(x),
        lambda: xp.asarray(x),
        lambda: xp.stack([xp.ones(3), x]),
        lambda: xp.asarray([x, x]),
        lambda: double(x),
        lambda: af.explain(double, x),
        captures,
        returns,
    ]
    for call in calls:
        with af.use_backend(other):
            call()  # a cached plan must not skip the check
        with pytest.raises(af.BackendMismatchError) as caught:
            call()
        assert caught.value.code == 503
        assert re.search(
            f"belongs to {other.backend}, but cpu is active.*device_put.*float", str(caught.value)
        )
        assert af.get_active_backend() is af.Backend.CPU
    assert pickle.loads(pickle.dumps(caught.value)).code == 503


def test_what_is_allowed_under_any_backend(other):
    x = xp.arange(3.0, device=other)
    assert (x.shape, x.dtype, x.device, x.tolist()) == ((3,), np.float64, other, [0, 1, 2])
    assert str(other) in repr(x)
    assert af.block_until_ready({"x": x})["x"] is x.block_until_ready()
    assert xp.zeros_like(x, device="cpu").backend is af.Backend.CPU
    moves = [af.device_put(x), x.to_device("cpu"), xp.from_dlpack(x), pickle.loads(pickle.dumps(x))]
    for moved in [*moves, xp.asarray(x, device=af.devices()[0])]:
        assert (moved + 1).tolist() == [1, 2, 3]
    af.sync()


def test_device_put_and_get_take_pytrees(other):
    tree = af.device_put({"a": np.arange(2), "b": (xp.ones(1), 2.5, None)}, other.backend)
    assert {tree["a"].device, tree["b"][0].device, tree["b"][1].device} == {other}
    host = af.device_get([tree, "text"])
    assert (type(host[0]["a"]), host[0]["b"][1], host[1]) == (np.ndarray, 2.5, "text")
    with pytest.raises(TypeError, match="bare integer"):
        af.device_put(tree, 1)


def test_device_put_passes_other_leaves_through():
    others = ["job", np.str_("job"), b"bytes", print, np.float32, np.dtype(int), {1}, object()]
    x, moved = af.device_put((np.arange(2), others))
    assert isinstance(x, af.Array) and all(a is b for a, b in zip(moved, others, strict=True))
    with pytest.raises(TypeError, match="not a valid array"):
        af.device_put({"x": np.array([None])})


def test_no_such_device_is_error_208():
    for call in (
        lambda: af.set_device(7),
        lambda: af.set_device(-1),
        lambda: af.set_backend("cpu:1"),
    ):
        with pytest.raises(af.AfError, match="has no device") as caught:
            call()
        assert (caught.value.code, af.get_device(), af.get_device_count()) == (208, 0, 1)


def test_two_devices_of_one_library(need):
    need("opencl")
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import pytest
        af.set_default_backend("opencl")
        if af.get_device_count() < 2:
            sys.exit(print("one device"))
        first, second = af.devices()[:2]
        x = xp.arange(3)
        af.set_device(1)
        y = xp.arange(3)
        double = af.jit(lambda x: x * 2)
        assert (x.device, y.device) == (first, second)
        for z in (x + 1, double(x), xp.zeros_like(x), af.jit(lambda: x + 1)(), x + np.ones(3)):
            assert z.device is first
        assert double(y).device is second and double(y).tolist() == [0, 2, 4]
        for mixed in (lambda: x + y, lambda: af.jit(lambda y: x + y)(y)):
            with pytest.raises(af.AfError, match="opencl:.*device_put") as caught:
                mixed()
            assert caught.value.code == 208
        assert (af.device_put(x, second) + y).tolist() == [0, 2, 4]
        assert ThreadPoolExecutor().submit(af.get_device).result() == 0
        af.set_backend("cpu")
        assert af.get_device() == 0
        af.set_backend("opencl")
        with af.use_backend("opencl", 0):
            assert af.get_device() == 0
        assert af.get_device() == 1
        af.set_default_backend("opencl", 1)
        assert ThreadPoolExecutor().submit(af.get_device).result() == 1
    """
    if run_script(script, POCL_DEVICES="pthread pthread").stdout:
        pytest.skip("this OpenCL platform has one device")
    named = run_script(
        "print(xp.ones(1).device)", POCL_DEVICES="pthread pthread", AF_BACKEND="OpenCL:1"
    )
    assert named.stdout == "opencl:1\n"


STAND_IN = """
import runpy
from afarray.backend_api import Unavailable
CONTRACT_VERSION, KIND = 1, {kind!r}
def devices():
    print("probed", KIND)
    if {count!r} == "raises":
        raise OSError("the driver is on fire")
    return runpy.run_path({example!r})["devices"]() * {count!r}
"""
USE_STAND_INS = """
        import pathlib, pytest
        from afarray.dispatch.registry import BUILTIN_PATHS
        for kind in BUILTIN_PATHS:
            BUILTIN_PATHS[kind] = pathlib.Path(sys.argv[1], f"{kind}.py")
"""
ORDER = ("cuda", "opencl", "cpu")


def write_stand_ins(folder, counts):
    example = str(ROOT / "examples/counting_backend.py")
    for kind, count in zip(ORDER, counts, strict=True):
        (folder / f"{kind}.py").write_text(STAND_IN.format(kind=kind, count=count, example=example))


@pytest.mark.parametrize(
    "counts", [*itertools.product((0, 2), repeat=3), ("raises", 0, 1)], ids=str
)
def test_the_default_is_the_first_backend_with_a_device(tmp_path, counts):
    write_stand_ins(tmp_path, counts)
    script = """
        for _ in range(2):
            try:
                print(af.randu(2).backend)
            except af.AfError as error:
                assert all(f"{kind}: it lists no device" in str(error) for kind in BUILTIN_PATHS)
                print(error.code)
    """
    done = run_script(USE_STAND_INS + script, tmp_path)
    found = [kind for kind, count in zip(ORDER, counts, strict=True) if count in (1, 2)]
    probed = ORDER[: ORDER.index(found[0]) + 1] if found else ORDER
    assert (
        done.stdout.splitlines() == [f"probed {kind}" for kind in probed] + [[*found, "504"][0]] * 2
    )
    assert done.stderr.count("cannot use cuda: its probe raised OSError") == ("raises" in counts)
    assert bool(done.stderr) == ("raises" in counts)


def test_a_missing_backend_is_an_error_and_never_a_fallback(tmp_path):
    write_stand_ins(tmp_path, (0, 1, 1))
    script = """
        with pytest.raises(af.AfError, match="AF_BACKEND=cuda.*it lists no device") as caught:
            xp.ones(1)
        assert caught.value.code == 507 and "No backend is active" in af.info()
        af.set_backend("cpu")
        with pytest.raises(af.AfError, match="cuda backend is not available") as caught:
            af.set_backend("cuda")
        assert caught.value.code == 507 and af.get_active_backend() == af.Backend.CPU
    """
    run_script(USE_STAND_INS + script, tmp_path, AF_BACKEND="cuda")


def test_the_real_default_with_and_without_cupy():
    available = af.get_available_backends()
    found = [kind for kind in ORDER if af.Backend[kind.upper()] in available]
    assert run_script("print(af.get_active_backend())").stdout.strip() == found[0]
    hidden = run_script("sys.modules['cupy'] = None; print(af.get_active_backend())")
    assert hidden.stdout.strip() == next(kind for kind in found if kind != "cuda")
    assert not hidden.stderr


def test_import_loads_no_backend_and_choosing_one_loads_no_other():
    script = """
        def touched():
            maps = open("/proc/self/maps").read() if sys.platform == "linux" else ""
            packages = {name.partition(".")[0] for name in sys.modules}
            return packages & {"cupy", "pyopencl", "scipy"} or "libcuda" in maps or "OpenCL" in maps
        assert not touched() and not any("_afarray_library" in name for name in sys.modules)
        with af.use_backend("cpu"):
            assert af.jit(xp.sum)(xp.ones(3)).item() == 3
        assert not touched()
    """
    done = run_script(script, AF_SHOW_LOAD_PATH="1")
    assert done.stdout == f"Using {ROOT / 'afarray/backends/cpu'}\n"


def test_standalone_mode():
    script = """
        import pytest
        assert (af.get_backend_count(), af.get_available_backends()) == (1, af.Backend.CPU)
        assert not af.check_unified_backend()
        af.set_backend_library(af.add_backend_library("examples/counting_backend.py"))
        af.set_backend_library(9)
        assert af.get_backend_library() is None and af.randu(2).backend == af.Backend.CPU
        with pytest.raises(af.AfError, match="AF_STANDALONE") as caught:
            af.set_backend("opencl")
        assert caught.value.code == 507 and "opencl" not in af.info()
        assert "pyopencl" not in sys.modules
    """
    done = run_script(script, AF_STANDALONE="cpu", AF_SHOW_LOAD_PATH="1")
    assert done.stdout.count("Using") == 1
    assert af.check_unified_backend()


def test_info_lists_devices_and_marks_the_active_one(real_backend):
    report = af.info()
    assert f"* {real_backend}  {real_backend.name}" in report
    assert report.count("* ") == 1
    assert f"from {ROOT / 'afarray/backends/cpu'}" in report
    assert f"NumPy {np.__version__}" in report
    slow = real_backend.backend is af.Backend.OPENCL and real_backend.capabilities.is_cpu
    assert ("AF_BACKEND=cpu" in report) == slow


def test_info_gives_the_reason_and_the_cure(need, tmp_path):
    need("opencl")
    absent = run_script("sys.modules['pyopencl'] = None; print(af.info())")
    assert "PyOpenCL is not installed. Install afarray's `opencl` extra" in absent.stdout
    no_platform = run_script(
        "import pyopencl; pyopencl.get_platforms = list; print(af.info())", CUDA_VISIBLE_DEVICES=""
    )
    assert re.search("no OpenCL platform.*pocl-opencl-icd", no_platform.stdout)
    assert re.search("cuda: not available: .*NVIDIA driver", no_platform.stdout)
    assert not absent.stderr + no_platform.stderr
    script = """
        import pyopencl
        Program = pyopencl._Program
        pyopencl._Program = lambda context, source: Program(context, "#error\\n" + source)
        print(af.info(), af.info())
    """
    broken = run_script(script, AF_CACHE_DIR=str(tmp_path))
    assert "opencl: not available: kernels do not build on" in broken.stdout
    assert broken.stderr.count("afarray cannot use opencl") == 1
    assert "cpu:0" in run_python("-m", "afarray", "info").stdout


def test_a_kernel_that_does_not_build_is_error_103(real_backend):
    with pytest.raises(af.AfError, match=r"(?s)could not build.*1 this is no program") as caught:
        real_backend._driver.load("this is no program")
    assert caught.value.code == 103


def test_after_fork_the_cpu_works_and_a_started_gpu_says_why_not(other):
    script = """
        import os, pytest
        total = af.jit(lambda x: xp.sum(x + 1))
        x, big = xp.zeros(3, device=sys.argv[1]), xp.zeros(10**6)
        with af.use_backend(x.device):
            assert (x + x).tolist() == [0] * 3
        assert total(big) == 10**6
        if os.fork() == 0:
            try:
                assert total(big) == 10**6
                af.set_backend(x.device)
                for call in (lambda: x + x, x.tolist, af.sync, lambda: xp.exp(x)):
                    with pytest.raises(af.AfError, match="spawn.*103"):
                        call()
                print("child done", flush=True)
            finally:
                os._exit(0)
        os.wait()
    """
    assert run_script(script, other, AF_BACKEND="cpu").stdout == "child done\n"
