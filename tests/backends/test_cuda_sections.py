"""The CUDA kernels around library calls build, which no generated program shows without a GPU."""

from types import SimpleNamespace

import numpy as np
import pytest

from afarray.backend_api import array_type, plan_sort

KERNELS = [
    *((name, f"u{size}") for name in ("sort_keys", "positive_nan") for size in (1, 2, 4, 8)),
    *((name, dtype) for name in ("real_ends", "copy_matrices") for dtype in ("f4", "f8")),
    *(("row_order", "i4"), ("is_equal", "u1"), ("is_equal", "i8"), ("count_down", "i8")),
    ("copy", "u1"),
]


@pytest.mark.parametrize(("name", "dtype"), KERNELS)
def test_section_builds(need, name, dtype):
    need("nvrtc")
    from afarray.backends.cuda import nvrtc

    assert b"af_kernel" in nvrtc.compile_source(nvrtc.section_source(name, np.dtype(dtype)), 90)


@pytest.mark.parametrize(
    ("dtype", "length"), [("i1", 99), ("f2", 9999), ("f4", 3000), ("f8", 9999), ("f4", 2**32)]
)
def test_sorting_kernels_build(need, monkeypatch, dtype, length):
    driver, built = need("nvrtc")._driver, []
    monkeypatch.setattr(driver, "launcher", lambda binary, kernel: built.append(binary))
    rows = [SimpleNamespace(type=array_type((2, length), np.dtype(dtype)))]
    node = SimpleNamespace(primitive=SimpleNamespace(name="sort"))
    plan_sort(driver, SimpleNamespace(node=node, operands=rows, writes=rows))
    assert built and all(b"af_kernel" in binary for binary in built)
