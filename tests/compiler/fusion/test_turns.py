"""`turn_stacks` has a scan along the last axis write its results where they are read."""

import numpy as np
import pytest
from support import sample

import afarray as af
import afarray.numpy as xp
from afarray import lax


def running(x, reverse=False):
    def step(total, row):
        return total + row, (total, xp.stack([row, total - row], -1))

    return lax.scan(step, xp.zeros(x.shape[1:], x.dtype), x, reverse=reverse)[1]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "shape, dtype",
    [((37, 131), "f8"), ((3, 19, 70), "c8"), ((100, 33), "u1"), ((50, 5), "i2"), ((1, 40), "f4")],
)
def test_a_scan_along_the_last_axis(real_backend, shape, dtype, reverse):
    def program(x):
        before, pairs = running(xp.moveaxis(x, -1, 0), reverse)
        return xp.moveaxis(before, 0, -1), xp.moveaxis(pairs, 0, -1)

    x, way = (np.arange(np.prod(shape)).reshape(shape) % 7).astype(dtype), -1 if reverse else 1
    before = np.cumsum(x[..., ::way], -1, dtype)[..., ::way] - x
    expected = before, np.stack([x, before - x], -2)
    for actual, wanted in zip(af.jit(program)(x), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)


def test_a_mapped_scan_is_one_kernel_on_the_cpu():
    with af.use_backend("cpu"):
        (kernel,) = af.explain(af.vmap(lambda x: running(x)[0]), xp.ones((500, 900))).kernels
    assert "2 tile(s) in local memory, in chunks" in kernel.summary


def test_a_loop_that_reads_its_earlier_results_keeps_their_order(real_backend):
    def fill(x):
        return lax.fori_loop(1, len(x), lambda i, x: x.at[i].add(x[i - 1]), x).T

    x = sample((90, 41), "int32")
    np.testing.assert_array_equal(af.jit(fill)(x), np.cumsum(x, 0, "int32").T)
