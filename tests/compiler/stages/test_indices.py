"""An index that is computed from positions becomes an address, if it is sure to be in range."""

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray.compiler.stages.indices import Indices, can_meet

ADDRESSES = {
    "frames": lambda i, j: 3 * i + j,
    "backwards": lambda i, j: 199 - i * 2 - j,
    "widened": lambda i, j: i.astype("int64") * 4 + j,
}
GATHERS = {
    "a product": lambda i, j: i * j,
    "from the end": lambda i, j: i - j,
    "past the end": lambda i, j: 6 * i + j,
    "wrapped": lambda i, j: i * 2**30 * 4 + j,
    "narrowed": lambda i, j: (i * 7).astype("int8") + j,
}


@pytest.mark.parametrize("name", ADDRESSES | GATHERS)
def test_sums_of_positions(backend, name):
    def positions(module):
        i, j = (module.arange(n, dtype="int32") for n in (40, 5))
        return (ADDRESSES | GATHERS)[name](i[:, None], j)

    x, read = sample(200), lambda x: x.at[positions(xp)].get(mode="clip")
    assert_same(af.jit(read)(x), x[np.minimum(positions(np), 199)])
    (kernel,) = af.explain(read, x).kernels
    assert ("= CLAMP(" in kernel.source) == (name in GATHERS)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_long_convolution_gathers_nothing(backend, mode):
    x, weights = sample(30_000), sample(40)
    weights[0] = np.inf  # which must not meet the padding
    convolve = lambda x, weights: xp.convolve(x, weights, mode)
    assert_same(af.jit(convolve)(x, weights), np.convolve(x, weights, mode), 64, 1)
    assert "= CLAMP(" not in af.explain(convolve, x, weights).kernels[-1].source


def test_indices_that_cannot_meet_share_no_value():
    generator, indices, apart = np.random.default_rng(0), Indices(), 0
    for _ in range(2000):
        pair, values = [], []
        for shape in generator.integers(1, 5, (2, 2)).tolist():
            *factors, constant = generator.choice([-12, -2, 1, 2, 3, 4, 6, 12, 24], 3).tolist()
            index = indices.nest(tuple(shape))[1]
            pair.append(indices.linear(zip(index, factors, strict=True), constant))
            values.append({constant + np.dot(x, factors) for x in np.ndindex(*shape)})
        if not can_meet(*pair):
            assert values[0].isdisjoint(values[1])
            apart += min(map(max, values)) > max(map(min, values))
    assert apart > 200  # of those that interleave
