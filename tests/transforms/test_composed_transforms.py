"""Functions that rearrange elements can be differentiated and batched."""

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp

EXPRESSIONS = """
xp.block([xp.hsplit(x, [1])[::-1], [xp.rot90(x, 2)]])
xp.c_[x, xp.r_[x[0, :2], 1]]
xp.diag(xp.diagonal(x, 1), -1)
xp.fill_diagonal(x, x[0], inplace=False)
xp.vander(x[0])
xp.geomspace(abs(x[0]), 5, 4)
xp.pad(x, 4, "reflect", reflect_type="odd")
xp.pad(x, 2, constant_values=x[0, :2])
xp.pad(x, 2, "linear_ramp", end_values=x[0, 0])
xp.pad(x, 1, "median")
xp.insert(x, [2, 0], x[:2], 0)
xp.delete(x, [0, 2], 1)
xp.resize(x, 17)
xp.unique(x, size=5)
xp.setxor1d(x[0], x[1], size=9, fill_value=0)
xp.select([x > 1, x > 0], [x * x, -x])
xp.apply_along_axis(xp.sort, 0, x)
xp.frompyfunc(lambda a, b: a * b + 1, 2, 1).accumulate(x)
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_gradient_and_batch(expression):
    def function(x):
        return eval(expression, {"xp": xp, "x": x})

    def loss(x):
        result = function(x)
        return (result * sample(result.shape, "float64", 2)).sum()

    x, direction = map(xp.asarray, sample((2, 3, 4), "float64"))
    difference = (loss(x + 1e-6 * direction) - loss(x - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose((af.grad(loss)(x) * direction).sum(), difference, 1e-6)
    batched = af.vmap(function)(xp.stack([x, direction]))
    assert_same(batched, xp.stack([function(x), function(direction)]), ulps=4)
