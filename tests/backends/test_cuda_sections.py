"""The CUDA kernels around library calls build, which no generated program shows without a GPU."""

import numpy as np
import pytest

KERNELS = [("row_order", "i4"), *(("sort_keys", f"u{size}") for size in (1, 2, 4, 8))]


@pytest.mark.parametrize(("name", "dtype"), KERNELS)
def test_section_builds(need, name, dtype):
    need("nvrtc")
    from afarray.backends.cuda import nvrtc

    assert b"af_kernel" in nvrtc.compile_source(nvrtc.section_source(name, np.dtype(dtype)), 90)
