"""Convolution and pooling against JAX, and the programs that they compile to."""

import numpy as np
import pytest
from against_jax import check_transformations, with_gradients
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax

LAST = ("NHWC", "HWIO", "NHWC")
# The input's shape, the kernel's, and the other arguments.
CONVOLUTIONS = [
    ((2, 3, 7), (4, 3, 3), (1,), "SAME"),
    ((2, 3, 8), (4, 3, 3), (2,), "SAME_LOWER"),
    ((1, 2, 9), (3, 2, 2), (3,), [(-1, 2)], None, (2,)),
    ((2, 2, 5), (3, 2, 3), (2,), [(2, 1)], (3,), (2,)),
    ((2, 2, 5), (3, 2, 3), (1,), [(0, -1)], (2,), (2,)),
    ((1, 2, 2), (3, 2, 4), (1,), "VALID"),
    ((2, 6, 5, 3), (3, 2, 3, 4), (2, 1), "SAME", None, (1, 2), LAST),
    ((2, 7, 6, 3), (2, 3, 3, 4), (2, 3), "VALID", None, None, LAST),
    ((2, 4, 4, 3), (1, 1, 3, 2), (2, 2), "SAME", None, None, LAST),
    ((2, 5, 5, 4), (3, 3, 2, 6), (1, 2), "SAME", None, None, LAST, 2),
    ((2, 5, 5, 3), (3, 3, 1, 6), (1, 1), "SAME", None, None, LAST, 3),
    ((2, 3, 4, 4), (2, 2, 2, 2), (1, 1), [(1, 1), (0, 2)], (2, 1), None, LAST, 2),
    ((4, 2, 5, 5), (6, 2, 2, 2), (1, 1), "VALID", None, None, None, 1, 2),
    ((1, 1, 6, 6), (1, 1, 3, 3), (1, 1), "SAME"),
    ((3, 5, 2, 6), (2, 4, 3, 3), (2, 1), "SAME", None, None, ("CHNW", "WOIH", "HNWC")),
    ((1, 2, 4, 3, 4), (2, 2, 2, 3, 2), (1, 1, 2), "SAME"),
    ((2, 3), (4, 3), (), "VALID"),
]


def convolution(*arguments):
    return lambda lib, x, kernel: lib.lax.conv_general_dilated(x, kernel, *arguments)


@pytest.mark.parametrize("case", CONVOLUTIONS, ids=str)
def test_convolutions_and_their_gradients(like_jax, case):
    arrays = (sample(shape, "float64") for shape in case[:2])
    like_jax(with_gradients(convolution(*case[2:])), *arrays)


def test_dtypes_of_convolutions(like_jax):
    def program(given, wanted):
        options = (1,), "SAME", "highest", wanted
        return lambda lib, x, w: lib.lax.conv(
            (9 * x).astype(given), (9 * w).astype(given), *options
        )

    pairs = [("i1", "i4"), ("i4", None), ("f2", None), ("f2", "f4"), ("f4", "f8"), ("c8", None)]
    arrays = (sample(shape, "int8").astype(float) for shape in [(2, 3, 6), (2, 3, 3)])
    like_jax({pair: program(*pair) for pair in pairs}, *arrays, ulps=1)


def test_transposed_convolutions(like_jax):
    def program(strides, padding, **options):
        return with_gradients(
            lambda lib, *xs: lib.lax.conv_transpose(*xs, strides, padding, **options)
        )

    programs = {(s, name): program(s, name) for s in [(1, 2), (4, 3)] for name in ("SAME", "VALID")}
    programs["turned"] = program((2, 2), "SAME", rhs_dilation=(2, 1), transpose_kernel=True)
    programs["pairs"] = program((2, 1), [(1, 0), (2, 2)])
    programs["consistent"] = program((3, 4), [(1, 0), (0, 1)], use_consistent_padding=True)
    like_jax(programs, sample((2, 3, 4, 2), "float64"), sample((3, 2, 2, 2), "float64"))


def test_patches_and_shapes(like_jax):
    def program(lib, x, kernels):
        lax, layouts = lib.lax, ("NHWC", "WHIO", "NCHW")
        shapes = [
            lax.conv_general_shape_tuple(x.shape, (3, 2, 2, 7), (2, 1), "SAME", layouts),
            lax.conv_transpose_shape_tuple(x.shape, (3, 2, 2, 7), (2, 3), "VALID", layouts),
            lax.conv_shape_tuple((4, 2, 9), (6, 2, 3), (2,), [(1, 0)], 2),
            lax.reduce_window_shape_tuple((5, 9), (2, 3), (2, 1), [(0, 1), (1, 1)], (2, 1), (1, 3)),
            lax.conv_dimension_numbers(x.shape, x.shape, layouts),
            lax.padtype_to_pads((7, 8), (4, 3), (2, 3), "SAME"),
        ]
        return (
            [lib.numpy.asarray(np.array(shape)) for shape in shapes],
            lax.conv_general_dilated_patches(x, (2, 3), (1, 2), "SAME"),
            lax.conv_general_dilated_patches(
                x, (2, 3), (2, 1), [(1, 0)] * 2, (1, 2), (2, 1), layouts
            ),
            lax.conv_general_dilated_local(x, kernels, (1, 1), "VALID", (2, 2), None, None, LAST),
        )

    like_jax(program, sample((2, 4, 5, 2), "float64"), sample((3, 4, 8, 3), "float64"))


POOLS = [
    ((1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
    ((1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
    ((1, 1, 2, 3), (1, 1, 1, 2), [(0, 0), (1, 0), (0, 1), (2, 1)]),
    ((2, 3, 1, 1), (1, 4, 2, 1), "SAME"),
    ((1, 1, 1, 1), (1, 1, 1, 1), "VALID"),
]


@pytest.mark.parametrize(("name", "first"), [("max", -np.inf), ("add", 0.0)])
def test_pooling_and_its_gradients_where_elements_tie(like_jax, name, first):
    pool = lambda *case: (
        lambda lib, x: lib.lax.reduce_window(x, first, getattr(lib.lax, name), *case)
    )
    programs = {str(case): with_gradients(pool(*case)) for case in POOLS}
    programs["dilated"] = pool((1, 2, 2, 1), (1, 1, 2, 1), "SAME", (1, 2, 1, 1), (1, 1, 2, 1))
    programs["too large"] = pool((1, 9, 1, 1), (1, 1, 1, 1), "VALID")
    like_jax(programs, sample((2, 5, 6, 3), "float64").round())


def test_windows_reduced_by_any_function(like_jax):
    def program(lib, x):
        lax, jnp = lib.lax, lib.numpy
        larger = lambda a, b: lib.tree.map(lambda p, q: jnp.where(a[0] >= b[0], p, q), a, b)
        places = lax.broadcasted_iota("int32", x.shape, 1)
        return (
            lax.reduce_window((x, places), (-np.inf, np.int32(-1)), larger, (1, 3), (1, 2), "SAME"),
            lax.reduce_window(x, -np.inf, jnp.logaddexp, (2, 2), (1, 1), "SAME"),
            lax.reduce_window(x, 0.5, lambda a, b: jnp.maximum(b, a), (2, 2), (2, 2), "VALID"),
            lib.grad(lambda x: lax.reduce_window(x, np.inf, lax.min, (2, 2)).sum())(x.round()),
            lax.reduce_window(x > 1, False, lax.bitwise_or, (3, 3), (1, 1), "SAME"),
            lax.reduce_window(places, np.int32(1), lax.mul, (1, 2)),
        )

    like_jax(program, sample((4, 7), "float64"))


def small_network(x, kernel):
    x = lax.conv_general_dilated(x, kernel, (2, 1), "SAME", dimension_numbers=LAST)
    x = lax.reduce_window(
        af.nn.standardize(x, (0, 1, 2)), -np.inf, lax.max, (1, 2, 2, 1), None, "SAME"
    )
    return lax.conv_transpose(x, kernel, (2, 2), "SAME", transpose_kernel=True)


def test_all_transformations(numpy_only):
    check_transformations(small_network, sample((2, 5, 4, 2), "f8"), sample((3, 2, 2, 3), "f8"))


def test_compiled_gradients(backend):
    def loss(x, kernel):
        x = lax.conv(x, kernel, (2,), [(1, 0)])
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 2)).sum()

    arrays, gradient = (sample((2, 2, 8)), sample((3, 2, 3))), af.grad(loss, (0, 1))
    with af.use_backend("cpu"):
        expected = af.device_get(gradient(*arrays))
    for found, wanted in zip(af.jit(gradient)(*arrays), expected, strict=True):
        assert_same(found, wanted, ulps=50, scale=abs(wanted).max())


def test_a_gradient_is_three_products_that_share_one_array_of_windows(monkeypatch):
    monkeypatch.setattr("afarray.compiler.cost._TILED_BYTES", 0)

    def loss(x, kernel):
        x = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=LAST)
        return (
            lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME") ** 2
        ).sum()

    x = sample((4, 16, 16, 32))
    report = af.explain(af.grad(loss, (0, 1)), x, sample((3, 3, 32, 32)))
    assert len(report.library_calls) == 3 and not report.copies
    assert sum(buffer.size == 9 * x.size for buffer in report.buffers) == 2  # and their cotangent
    assert "scatter" not in report.dumps


def test_a_stencil_stores_no_windows():
    x = sample((1, 1, 200, 200))
    loss = lambda x, kernel: (lax.conv(x, kernel, (1, 1), "SAME") ** 2).sum()
    report = af.explain(af.grad(loss, (0, 1)), x, x[..., :5, :5])
    assert not report.library_calls and max(buffer.size for buffer in report.buffers) < 2 * x.size


X, KERNEL = np.ones((2, 4, 5)), np.ones((6, 4, 3))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: lax.conv(X, KERNEL.astype("f4"), (1,), "SAME"), TypeError, "one dtype"),
        (lambda: lax.conv(X, KERNEL[:, :2], (1,), "SAME"), ValueError, "4 features"),
        (lambda: lax.conv(X, KERNEL[0], (1,), "SAME"), TypeError, "axes"),
        (lambda: lax.conv(X, KERNEL, (1, 1), "SAME"), TypeError, "strides must be 1"),
        (lambda: lax.conv(X, KERNEL, (0,), "SAME"), TypeError, "positive"),
        (lambda: lax.conv(X, KERNEL, (1,), "FULL"), ValueError, "'FULL'"),
        (lambda: lax.conv(X, KERNEL, (1,), (1, 1)), ValueError, "pair"),
        (lambda: lax.conv(X, KERNEL, (1,), [(-3, -3)]), ValueError, "removes more"),
        (lambda: lax.conv(X, KERNEL, (1,), "SAME", "best"), ValueError, "Precision"),
        (lambda: lax.conv(X, KERNEL, (1,), "SAME", None, "i4"), TypeError, "cannot hold"),
        (lambda: convolution((1,), "SAME", (2,))(af, X, KERNEL), ValueError, "conv_transpose"),
        (lambda: convolution((1,), "SAME", *[None] * 3, 4)(af, X, KERNEL), ValueError, "divide"),
        (lambda: lax.conv_general_permutations(("NCW", "OIH", "NCH")), TypeError, "'NCW'"),
        (lambda: lax.reduce_window(X, 0.0, lax.add, (2, 2)), TypeError, "3 positive"),
        (lambda: lax.reduce_window(X, xp.zeros(2), lax.add, (1, 1, 2)), ValueError, "scalar"),
        (lambda: lax.reduce_window(X, 0.0, lax.lt, (1, 1, 2)), TypeError, "must return"),
    ],
)
def test_bad_arguments(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
