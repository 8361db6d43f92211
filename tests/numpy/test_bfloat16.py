"""bfloat16 is computed in float32 and rounded after each primitive, on every backend."""

import functools
import io
import pickle

import ml_dtypes
import numpy as np
import pytest
from support import run_script, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax, random

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def halves(shape, seed=0):
    return sample(shape, "float32", seed).astype(BFLOAT16)


def assert_equal(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(np.asarray(actual, "f4"), np.asarray(expected, "f4"))


def test_every_value_converts_and_ties_round_to_even(backend):
    high = np.arange(2**16, dtype="u4") << 16
    wide = np.stack([high + low for low in (0, 0x7FFF, 0x8000, 0x8001, 0xFFFF)]).view("f4")
    with np.errstate(all="ignore"):
        expected = wide.astype(BFLOAT16)
    rounded, back = af.jit(lambda x: (y := x.astype(xp.bfloat16), y.astype("f4")))(wide)
    assert_equal(rounded, expected)
    assert_equal(back, expected.astype("f4"))


def test_a_program_with_a_loop_rounds_as_numpy_does(backend):
    def step(state, row):
        return xp.where(row > 0, state * row + 0.1, -state), state

    x, state, rows = halves((4, 9)), halves(9, 1), []
    last, stacked = af.jit(lambda state, x: lax.scan(step, state, x))(state, x)
    for row in x:
        rows.append(state)
        state = np.where(row > 0, state * row + BFLOAT16.type(0.1), -state)
    assert_equal(last, state)
    assert_equal(stacked, np.stack(rows))


def test_sums_are_added_up_in_float32(backend):
    def sums(x):
        return x.sum(), x @ x, x.cumsum()[-1], x[:1].at[xp.zeros(x.size, int)].add(x)[0]

    # A bfloat16 total would stop at 256.
    assert [x.item() for x in af.jit(sums)(xp.ones(1024, xp.bfloat16))] == [1024] * 4


def test_products_take_a_precision_and_a_preferred_dtype():
    x = xp.ones(257, xp.bfloat16)
    for product in (xp.matmul, xp.dot, xp.vdot, functools.partial(xp.einsum, "i,i")):
        assert product(x, x, precision="highest").item() == 256
        assert product(x, x, preferred_element_type=xp.float32).item() == 257
    with pytest.raises(ValueError, match="precision must be"):
        xp.inner(x, x, precision="exact")


def test_scalars_reach_a_kernel_by_value(backend):
    x = halves(5)
    for scalar in (0.3, BFLOAT16.type(0.3)):
        assert_equal(xp.asarray(x) * scalar, x * BFLOAT16.type(0.3))


def test_large_calls_are_deferred_and_pooled():
    x = halves(2**17)
    assert_equal((xp.asarray(x) + 1) * 3, (x + BFLOAT16.type(1)) * BFLOAT16.type(3))


@pytest.mark.parametrize(
    "name",
    "abs argmax argsort exp floor isfinite isinf isnan max mean median nanmax nanmean nansum "
    "reciprocal sign sort tanh unique var".split(),
)
def test_functions_give_the_rounded_result_of_float32(name):
    for values in ([0.5, -1.25, 2, -0.0, 3], [0.5, np.nan, -np.inf]):
        x = xp.asarray(values, xp.bfloat16)
        wide = getattr(xp, name)(x.astype("f4"))
        assert_equal(getattr(xp, name)(x), wide.astype(x.dtype) if wide.dtype == "f4" else wide)


def test_nextafter_takes_one_step():
    x = np.array([0, -0.0, 1, -1, 1.5, 9.2e-41, 3.38e38, np.inf, -np.inf, np.nan], BFLOAT16)
    with np.errstate(all="ignore"):
        assert_equal(xp.nextafter(x[:, None], x), np.nextafter(x[:, None], x))


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (2.5, "bfloat16"),
        (np.int64(2), "bfloat16"),
        (np.float16(2), "float32"),
        (np.float64(2), "float64"),
        (2j, "complex64"),
    ],
)
def test_promotion_is_that_of_jax(other, expected):
    x = xp.ones(2, "bfloat16")
    assert (x / other).dtype == xp.where(x > 0, x, other).dtype == xp.result_type(x, other)
    assert xp.result_type(x, other) == expected


def test_it_is_known_as_a_float():
    assert xp.issubdtype(xp.bfloat16, xp.floating) and not xp.issubdtype(BFLOAT16, xp.integer)
    assert xp.isdtype(BFLOAT16, "real floating") and not xp.isdtype(xp.bfloat16, xp.float32)
    assert xp.finfo(xp.bfloat16).eps == 2**-7
    assert not xp.asarray(-0.0, xp.bfloat16)
    with pytest.raises(TypeError, match="does not support"):
        xp.asarray(np.zeros(2, ml_dtypes.float8_e4m3fn))


def test_gradients_keep_the_dtype():
    x = halves(4)
    assert_equal(af.grad(lambda x: (x * x).sum())(xp.asarray(x)), x + x)


def test_uniform_draws_are_those_of_jax(peer):
    theirs = peer("jax.random")
    expected = np.asarray(theirs.uniform(theirs.key(3), (50,), BFLOAT16))
    assert_equal(random.uniform(random.key(3), (50,), xp.bfloat16), expected)


def test_it_prints_and_pickles_and_other_formats_refuse_it():
    x = xp.asarray([1.5, -2], xp.bfloat16)
    assert repr(x) == "Array([1.5, -2], dtype=bfloat16, device=cpu:0)"
    assert "-2" in x._repr_html_()
    assert_equal(pickle.loads(pickle.dumps(x)), x)
    assert x.view("uint16").tolist() == [0x3FC0, 0xC000]
    with pytest.raises(TypeError, match="no bfloat16"):
        xp.save(io.BytesIO(), x)
    with pytest.raises(BufferError, match="bfloat16"):
        np.from_dlpack(x)


def test_a_numpy_view_keeps_its_values_through_a_donation():
    x = xp.zeros(8, xp.bfloat16) + 1
    view = np.asarray(x)[2:]
    af.jit(lambda x: x.at[3].set(5), donate_argnums=0)(x)
    assert view.tolist() == [1] * 6


def test_ml_dtypes_is_imported_on_use():
    run_script(
        """
        (xp.ones(2) + 1).sum().item(), xp.issubdtype("f4", xp.floating)
        assert "ml_dtypes" not in sys.modules
        assert xp.arange(3, dtype="bfloat16").tolist() == [0, 1, 2]
        """,
        AF_BACKEND="cpu",
    )
