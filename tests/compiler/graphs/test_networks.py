"""Short rows are ordered by generated networks."""

import numpy as np
import pytest
from orders import awkward
from support import assert_same, check

import afarray as af
import afarray.numpy as xp
from afarray.compiler.graphs import networks


@pytest.mark.parametrize("pairs", [networks._neighbours, networks._merges])
@pytest.mark.parametrize("length", range(1, 28))
def test_a_network_sorts(pairs, length):
    """One that sorts all rows of zeros and ones sorts anything. Long ones get a sample."""
    rows = np.arange(2**length) if length < 15 else np.random.default_rng(0).choice(2**length, 9999)
    wires = [rows >> n & 1 for n in range(length)]
    for low, high in pairs(length):
        wires[low], wires[high] = wires[low] & wires[high], wires[low] | wires[high]
    assert (np.diff(wires, axis=0) >= 0).all()


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("function", "length"),
    [
        (xp.sort, 16),
        (xp.argsort, 12),
        (xp.median, 27),
        (xp.nanmedian, 16),
        (lambda x, axis: xp.quantile(x, 0.3, axis), 24),
        (lambda x, axis: af.lax.top_k(xp.moveaxis(x, axis, -1), 2)[1], 12),
    ],
)
def test_a_network_is_one_kernel(backend, function, length, axis):
    x = xp.ones((length, 9999)[:: 1 - 2 * axis], xp.float32)
    report = af.explain(lambda x: function(x * x, axis), x)
    if axis and length != 16 and not backend._driver.target.is_gpu:
        assert report.library_calls  # since the C compiler would leave the network scalar
    else:
        assert (len(report.kernels), report.library_calls, report.buffers) == (1, (), ())


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_networks_keep_ties_in_order(backend, dtype):
    x = awkward((5, 300), dtype)
    values, order, (_, top) = af.jit(
        lambda x: (xp.sort(x, 0), xp.argsort(x, 0), af.lax.top_k(x.T, 3))
    )(x)
    assert np.asarray(values).tobytes() == np.sort(x, 0, stable=True).tobytes()
    assert_same(order, np.argsort(x, 0, stable=True))
    assert_same(top, (4 - np.argsort(x[::-1], 0, stable=True)[:1:-1].T).astype("i4"))


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_networks_select(backend):
    def program(xp, x, q):
        return xp.median(x, 0), xp.nanmedian(x, 0), xp.quantile(x, q, 0, method="lower")

    x = np.clip(awkward((6, 300), "float32"), -99, 99).round(3)
    check(program, x, np.array([0.2, 0.9]), mode=af.jit)
