"""Old NVIDIA GPUs and ARM processors, with what they would answer simulated."""

import itertools

import numpy as np
import pytest
from support import FLOATS, INTEGERS, assert_same, sample, special_values

import afarray as af
import afarray.numpy as xp
from afarray.backend_api import Unavailable
from afarray.compiler.graphs import collisions
from afarray.ops import host_math


@pytest.fixture
def nvrtc(need):
    return need("nvrtc")._driver.nvrtc


def test_only_a_gpu_that_can_be_compiled_for_counts(nvrtc, monkeypatch):
    from afarray.backends.cuda import discovery

    def found(*majors):
        facts = lambda number: {"major": majors[number], "minor": 0}
        monkeypatch.setattr(discovery.runtime, "getDeviceCount", lambda: len(majors))
        monkeypatch.setattr(discovery.runtime, "getDeviceProperties", facts)
        return discovery.find_devices()

    monkeypatch.setattr(discovery, "CudaDevice", lambda number, _: number)
    monkeypatch.setattr(nvrtc.nvrtc, "getSupportedArchs", lambda: (75, 80, 90))
    assert found(6, 9, 7, 12) == [1, 3]
    with pytest.raises(Unavailable, match=r"compute capability 7\.0.*`cuda12` extra"):
        found(7)
    with pytest.raises(af.AfError, match=r"compute capability 3\.5.*`opencl`.*301"):
        nvrtc.compile_source("", 35)


def test_float64_atomics_compile_without_the_instruction(nvrtc, need):
    with af.use_backend(need("nvrtc")):
        report = af.explain(lambda x, i: x.at[i].add(x), xp.ones(999), xp.zeros(999, int))
    maxwell = "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ 500\n#define atomicAdd missing\n"
    (source,) = (x.source for x in report.kernels if "atomic_add" in x.source)
    assert nvrtc.compile_source(maxwell + source, 75)


class Saturating(np.ndarray):
    """Casts to integers as ARM does."""

    def astype(self, dtype, **options):
        x = np.asarray(self)
        if x.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            fitted = [int(min(max(v, low), high)) for v in np.nan_to_num(x).tolist()]
            return np.array(fitted, dtype)
        return x.astype(dtype, **options).view(Saturating)


@pytest.mark.parametrize("source", FLOATS)
def test_casts_that_do_not_fit_agree_with_kernels_on_any_processor(source, monkeypatch):
    monkeypatch.setattr(host_math, "_IS_X86", False)
    edges = [sign * 2.0**n for sign, n in itertools.product((1, -1.5), (8, 16, 31, 32, 63, 64))]
    with np.errstate(all="ignore"):
        x = np.concatenate([special_values(source), np.array(edges).astype(source)])
        on_arm = [host_math.cast(x.view(Saturating), np.dtype(name)) for name in INTEGERS]
    casts = lambda x: [x.astype(name) for name in INTEGERS]
    for arm, eager, jitted in zip(on_arm, casts(xp.asarray(x)), af.jit(casts)(x), strict=True):
        assert_same(arm, jitted)
        assert_same(eager, jitted)


@pytest.mark.parametrize(("name", "op"), [("multiply", np.multiply), ("max", np.maximum)])
def test_a_long_complex_scatter_is_not_left_to_one_thread(backend, name, op):
    count = collisions._ONE_THREAD // 2 + 1
    x, values = sample((5, 40, 2), "complex128"), np.exp(1j * sample((count, 2), "float64"))
    rows, columns = np.random.default_rng(0).integers(0, [[6], [41]], (2, count))
    update = af.jit(lambda x, i, j, v: getattr(x.at[i, j], name)(v))
    expected, inside = x.copy(), (rows < 5) & (columns < 40)
    op.at(expected, (rows[inside], columns[inside]), values[inside])
    assert_same(update(x, rows, columns, values), expected, 64, 1)
    if backend.backend != "cpu":
        assert "one thread" not in str(af.explain(update, x, rows, columns, values))
