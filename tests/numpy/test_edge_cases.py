"""Small inputs of the kinds that array libraries have got wrong in public bug reports.

Each case is `(inputs, program, right value)`. `program(xp, *inputs)` must give exactly that value,
with that dtype and shape, on every backend, both op by op and under `jit`.
"""

import numpy as np
import pytest
from numpy import bool_ as b1
from numpy import float32 as f4
from numpy import float64 as f8
from numpy import inf, nan
from numpy import int32 as i4
from numpy import int64 as i8
from support import assert_same

import afarray.numpy as xp

CASES = {
    "integer power stays in integers": (
        (i8([-5, 3]), i8([2, 39])),
        lambda xp, a, b: a**b,
        i8([25, 3**39]),
    ),
    "floor division rounds down": (
        (i4([-9, 9]), i4([4, -4])),
        lambda xp, a, b: xp.stack([a // b, a % b]),
        i4([[-3, -3], [3, -3]]),
    ),
    "integer division never traps": (
        (i4([7, -(2**31)]), i4([0, -1])),
        lambda xp, a, b: a // b,
        i4([0, -(2**31)]),
    ),
    "float floor division near a whole quotient": (
        (f8([1.0]), f8([0.1])),
        lambda xp, a, b: a // b,
        f8([9.0]),
    ),
    "shift by the full width": (
        (i4([3, -16]), i4([32, 40])),
        lambda xp, a, n: xp.stack([a << n, a >> n]),
        i4([[0, 0], [0, -1]]),
    ),
    "max keeps NaN": ((f4([2, nan, 7]),), lambda xp, a: xp.max(a), f4(nan)),
    "argmax takes the first NaN": ((f4([2, nan, 9, nan]),), lambda xp, a: xp.argmax(a), i8(1)),
    "sort is stable, NaN last, zeros tie": (
        (f4([nan, 1, -nan, 0.0, -0.0, -inf]),),
        lambda xp, a: xp.argsort(a, stable=True),
        i8([5, 3, 4, 1, 0, 2]),
    ),
    "empty inner dimension": (
        (np.zeros((2, 0), f4), np.zeros((0, 2), f4)),
        lambda xp, a, b: a @ b,
        np.zeros((2, 2), f4),
    ),
    "long float32 column sum (NumPy itself stalls at 2**24)": (
        (np.ones((2**24 + 1024, 2), f4),),
        lambda xp, a: xp.sum(a, axis=0),
        f4([2**24 + 1024] * 2),
    ),
    "narrow index dtype": (
        (np.arange(600).reshape(3, 200), np.uint8([2]), np.uint8([150])),
        lambda xp, a, i, j: a[i, j],
        i8([550]),
    ),
    "more outputs than a grid's second axis holds": (
        (np.ones((1, 600_000), f4),),
        lambda xp, a: xp.sum(a, axis=0),
        np.ones(600_000, f4),
    ),
    "booleans stay 0 or 1": (
        (b1([True, False]),),
        lambda xp, a: xp.stack([~a, a + a]).astype(i4),
        i4([[0, 1], [1, 0]]),
    ),
    "zero times infinity": ((f4([inf, 2]),), lambda xp, a: a * 0, f4([nan, 0])),
    "reversed view": (
        (i4([[2, 1], [4, 3]]),),
        lambda xp, a: xp.sort(a[::-1], axis=1),
        i4([[3, 4], [1, 2]]),
    ),
    "C order meets Fortran order": (
        (i4([[1, 2], [3, 4]]), np.asfortranarray(i4([[10, 20], [30, 40]]))),
        lambda xp, a, b: a + b,
        i4([[11, 22], [33, 44]]),
    ),
    "unsigned against signed": (
        (np.uint32([3 * 10**9]), i4([-1])),
        lambda xp, a, b: a > b,
        b1([True]),
    ),
    "constants keep every bit": ((f4([3]),), lambda xp, a: a * (1 / 3), f4([1])),
    "infinite and NaN constants": (
        (f4([1, -1]),),
        lambda xp, a: xp.where(a > 0, -inf, a + nan),
        f4([-inf, nan]),
    ),
    "0.0 and -0.0 are different constants": (
        (f4([1]),),
        lambda xp, a: xp.stack([1 / (a * 0.0), 1 / (a * -0.0)]),
        f4([[inf], [-inf]]),
    ),
    "subnormals survive": ((f4([2.0**-126]),), lambda xp, a: a / 4, f4([2.0**-128])),
    "float32 matmul is true float32": (
        (np.full((64, 64), 2049, f4), np.eye(64, dtype=f4)),
        lambda xp, a, b: a @ b,
        np.full((64, 64), 2049, f4),
    ),
    "two thousand terms in one expression": (
        (i8([1, 2]),),
        lambda xp, a: sum(a * k for k in range(2000)),
        i8([1999000, 3998000]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_edge_case(backend, mode, name):
    inputs, program, expected = CASES[name]
    result = mode(lambda *arrays: program(xp, *arrays))(*map(xp.asarray, inputs))
    assert_same(result, expected)
