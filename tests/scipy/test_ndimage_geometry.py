"""Interpolation gives SciPy's values, and resizing JAX's."""

import itertools

import numpy as np
import pytest
import scipy.ndimage
from scipy_sweeps import assert_close, comparer
from support import sample

import afarray as af
import afarray.numpy as xp
from afarray.scipy import ndimage

same = comparer("ndimage")
MODES = "constant grid-constant nearest mirror reflect wrap grid-wrap".split()


@pytest.mark.parametrize("mode_name", MODES)
def test_every_order_inside_and_far_outside(numpy_only, mode_name):
    places = np.concatenate([np.arange(-90, 120, 0.5), 50 * sample(60, "f8")])[None]
    for order, prefilter in [*itertools.product(range(6), [True]), (3, False)]:
        options = {"order": order, "mode": mode_name, "cval": 1.5, "prefilter": prefilter}
        same("map_coordinates", sample(30, "f8"), places, ulps=512, **options)
    for length in 1, 2:
        same("map_coordinates", sample(length, "f8"), places, order=1, mode=mode_name)


@pytest.mark.parametrize("mode_name", MODES)
def test_transformations(numpy_only, mode_name):
    x = sample((15, 17))
    same("rotate", x, 20, mode=mode_name, cval=2)
    same("shift", x, (1.5, -3), mode=mode_name, cval=2)
    same("zoom", x, (1.7, 0.6), order=1, mode=mode_name, grid_mode=True)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float64", "complex64"])
def test_dtypes(numpy_only, dtype):
    x = (sample((7, 8), dtype) * 28).astype(dtype)
    for order in 0, 1, 3:
        same("rotate", x, 33, reshape=False, order=order, cval=-2.6)
    same("zoom", x, 1.5)
    same("shift", x, 0.3, np.result_type(dtype, "f4"), order=1)


def test_right_angles_and_planes(numpy_only):
    x = sample((4, 3, 5), "f8")
    for angle, axes in (90, (0, 1)), (180, (2, 0)), (-45, (-1, 1)):
        same("rotate", x, angle, axes, order=1)
    same("rotate", x > 0, 90, order=0)


def test_affine_transform(numpy_only):
    x, matrix = sample((6, 7), "f8"), np.array([[0.9, 0.1, 0.3], [-0.2, 1.1, 0.4], [0, 0, 1]])
    same("affine_transform", x, matrix, order=1)
    same("affine_transform", x, matrix[:2], output_shape=(3, 9))
    same("affine_transform", x, matrix[:2, :2], (1, -2), order=2)
    same("affine_transform", x, [0.5, 2], 1, (8, 3), order=1)
    same("affine_transform", sample((4, 5, 3), "f8"), matrix, order=1)
    same("affine_transform", x, [[0.5], [0.7]], 1, (8,), order=1)


def test_spline_coefficients(numpy_only):
    same("spline_filter", sample((5, 6)))
    same("spline_filter1d", sample((3, 40), "uint8"), 5, mode="reflect", ulps=512)
    same("spline_filter1d", sample(3), 1)


def test_in_kernels(backend):
    x = sample((9, 8))
    turn = lambda library, x: library.zoom(library.rotate(x, 20, order=1), (1, 1.5), order=2)
    assert_close(af.jit(lambda x: turn(ndimage, x))(x), turn(scipy.ndimage, x))


def test_resize_is_jaxs(numpy_only, peer):
    jax, x = peer("jax"), sample((7, 90, 2))
    methods = ["nearest", "bilinear", "cubic", "lanczos3", "lanczos5"]
    cases = [*itertools.product(methods, [True]), ("cubic", False)]
    program = lambda library, x: [library.image.resize(x, (16, 11, 2), *case) for case in cases]
    with jax.default_device(jax.devices("cpu")[0]):
        assert_close(program(af, x), jax.jit(lambda x: program(jax, x))(x))


def test_resize(numpy_only):
    x = xp.arange(12, dtype="uint8").reshape(3, 4)
    assert_close(af.image.resize(x, (6, 2), "nearest"), np.repeat(np.asarray(x), 2, 0)[:, 1::2])
    assert_close(af.image.resize(x, (1, 1), af.image.ResizeMethod.LINEAR), np.float32([[5.5]]))
    assert af.image.resize(x[:0], (2, 0), "cubic").shape == (2, 0)
    shares = af.grad(lambda x: af.image.resize(x, (6, 8), "linear").sum())(x * 1.0)
    assert_close(shares, np.full((3, 4), 4.0))
    for shape, method in ((2,), "linear"), ((2, 2), "area"):
        with pytest.raises(ValueError, match=r"shape|method"):
            af.image.resize(x, shape, method)
