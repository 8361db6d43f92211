"""Filters and morphology give SciPy's values."""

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
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
RING = np.array([[1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 0]], bool)


def picture(shape, dtype="uint8"):
    """Noise of the whole range of a byte, with a flat half."""
    values = np.random.default_rng(1).integers(0, 256, shape)
    values[: len(values) // 2] = 201
    return values.astype(dtype)


@pytest.mark.parametrize("mode_name", MODES)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_filters_in_every_mode(numpy_only, mode_name, dtype):
    edges = {"mode": mode_name, "cval": 3.0}
    for x in picture((14, 9), dtype), picture((2, 3), dtype):
        same("correlate", x, sample((3, 4), "f8") * RING, origin=(1, -2), **edges)
        same("convolve", x, sample((2, 3), "f8"), **edges)
        same("convolve1d", x, [1, 2, 3, 4], 0, origin=-1, **edges)
        same("gaussian_filter", x, (1.0, 0.7), **edges)
        same("uniform_filter", x, (4, 19), origin=(1, 0), **edges)
        same("minimum_filter", x, (2, 21), **edges)
        same("maximum_filter", x, footprint=RING, origin=(0, 1), **edges)
        same("median_filter", x, 3, **edges)
        same("grey_closing", x, footprint=RING, **edges)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float64", "complex64"])
def test_dtypes(numpy_only, dtype):
    x = sample((6, 7), dtype)
    same("correlate", x, RING)
    same("maximum_filter", x, 3)
    same("rank_filter", x, 2, footprint=RING)
    same("median_filter", x, (7, 8))
    if dtype != "bool":
        same("gaussian_filter", x, 0.6)
        same("sobel", x)
        same("uniform_filter", x)
        same("correlate1d", x, sample(3, "complex128"))
        same("convolve", x, sample((2, 2), "complex128"))


def test_derivatives(numpy_only):
    for x in sample((5, 6, 4), "f8"), picture((9, 8)):
        same("prewitt", x, 0, mode=MODES[: x.ndim], cval=2)
        same("sobel", x, output="int16")
        same("laplace", x, mode="nearest")
        same("gaussian_filter1d", x, 1.5, order=3, radius=4, output=float)
        same("gaussian_laplace", x, 0.8, output=float, truncate=2)
        same("gaussian_gradient_magnitude", x, 0.8, output=np.float32)


def test_chosen_axes(numpy_only):
    x = sample((5, 4, 6), "f8")
    for axes in (0, 2), (-1, 0):
        same("gaussian_filter", x, (1, 0), (1, 0), axes=axes)
        same("correlate", x, RING, axes=axes)
        same("uniform_filter", x, (2, 3), axes=axes, mode=["wrap", "mirror"])
        same("minimum_filter", x, (2, 3), axes=axes, mode=["wrap", "constant"])
        same("percentile_filter", x, -30, footprint=RING, axes=axes)
        same("binary_erosion", x > -1.5, axes=axes)
    same("maximum_filter1d", x, 4, 1, origin=1)
    same("minimum_filter1d", x, 3)


def test_windows_that_need_a_loop(numpy_only):
    x, disk = sample((12, 13), "f8"), np.hypot(*np.ogrid[-5:6, -5:6]) < 5.2
    same("correlate", x, sample((9, 9), "f8"))
    same("gaussian_filter1d", picture((300,)), 20)
    same("uniform_filter1d", x, 203, mode="wrap")
    same("maximum_filter1d", sample(400), 150)
    same("grey_dilation", x, footprint=disk)
    same("percentile_filter", picture((12, 13), "int8"), 80, 12, mode="mirror")


def test_every_rank(numpy_only):
    for size in range(1, 12):
        for rank in range(size):
            same("rank_filter", sample((1, 300), "int8"), rank, (1, size))
    same("median_filter", sample((9, 9)), 7)


def test_special_values(numpy_only):
    x = np.array([1, -np.inf, 3, -0.0, np.inf, -2, 5, -7], "f4")
    same("median_filter", x[None], (1, 3))
    same("median_filter", x[None], (5, 11), mode="wrap")
    same("correlate", x, [0, 1, 0])
    same("maximum_filter", picture((4, 4)), 3, mode="constant", cval=-np.inf)
    assert ndimage.median_filter([1, -np.nan, 2, 0], 3).tolist() == [1, 2, 2, 0]


@pytest.mark.parametrize(
    "name",
    "grey_erosion grey_dilation grey_opening morphological_gradient morphological_laplace "
    "white_tophat black_tophat".split(),
)
def test_grey_morphology(numpy_only, name):
    same(name, picture((7, 8)), (2, 3), origin=(0, 1))
    same(name, sample((7, 8), "f8"), footprint=RING, structure=sample(RING.shape, "f8", 1))
    same(name, sample((7, 8), "int32"), structure=sample((2, 3), "int32"), mode="constant")


@pytest.mark.parametrize("name", ["erosion", "dilation", "opening", "closing"])
def test_binary_morphology(numpy_only, name):
    x, mask = (
        sample((12, 11)) > (1.4 if name in ("dilation", "closing") else -1.6),
        sample((12, 11), bool, 1),
    )
    for structure, border in itertools.product([None, RING, np.ones((2, 3))], [0, 1]):
        same(f"binary_{name}", x, structure, border_value=border, origin=(0, 1))
    same(f"binary_{name}", x * 2.5, iterations=2, mask=mask)
    same(f"binary_{name}", x, iterations=0, mask=mask)


def test_holes_and_patterns(numpy_only):
    x = sample((20, 21)) > -0.4
    for structure in None, np.ones((3, 3)), [[0, 0, 0], [1, 1, 1], [0, 1, 0]]:
        same("binary_fill_holes", x, structure)
    seeds = sample(x.shape, seed=2) > 1.9
    for border, origin in itertools.product((0, 1), repeat=2):
        same("binary_propagation", seeds, mask=x, border_value=border, origin=origin)
        same("binary_erosion", ~seeds, np.ones((3, 3)), 0, x, border_value=border)
    same("binary_hit_or_miss", x, [[1, 0], [1, 1]])
    same("binary_hit_or_miss", x, [[1, 1, 0]], [[0], [1]], origin2=(-1, 0))
    for rank, connectivity in itertools.product(range(4), repeat=2):
        same("generate_binary_structure", rank, connectivity)


def test_empty_input(numpy_only):
    x = np.zeros((0, 4), "f4")
    for name in "gaussian_filter uniform_filter median_filter maximum_filter shift zoom".split():
        same(name, x, 3)
    for name in "sobel binary_dilation binary_fill_holes label distance_transform_edt".split():
        same(name, x)
    same("median_filter", x, 7)


def test_bad_arguments_raise_what_scipy_raises():
    x = sample((4, 5))
    for name, args, options in [
        ("correlate", [np.ones(3)], {}),
        ("correlate", [RING], {"origin": 2}),
        ("correlate1d", [[]], {}),
        ("correlate1d", [[1]], {"axis": 2}),
        ("gaussian_filter", [(1, 2, 3)], {}),
        ("gaussian_filter", [1], {"mode": "edge"}),
        ("gaussian_filter", [1], {"order": -1}),
        ("gaussian_filter", [1], {"radius": 1.5}),
        ("uniform_filter1d", [0], {}),
        ("median_filter", [], {}),
        ("rank_filter", [9, 3], {}),
        ("percentile_filter", [101, 3], {}),
        ("minimum_filter", [], {"footprint": np.zeros((2, 2))}),
        ("grey_erosion", [], {}),
        ("binary_erosion", [], {"iterations": 1.5}),
        ("binary_erosion", [], {"mask": np.ones(3)}),
        ("label", [np.ones((2, 2))], {}),
        ("label", [np.ones(3)], {}),
        ("shift", [1], {"order": 6}),
        ("rotate", [10], {"axes": (0, 2)}),
        ("map_coordinates", [np.ones((3, 2))], {}),
        ("affine_transform", [np.ones((3, 3))], {}),
        ("affine_transform", [np.ones((1, 2))], {}),
        ("distance_transform_edt", [], {"return_distances": False}),
    ]:
        with pytest.raises((TypeError, ValueError, RuntimeError)):
            getattr(scipy.ndimage, name)(x, *args, **options)
        same(name, x, *args, **options)
    with pytest.raises(TypeError, match="immutable"):
        ndimage.gaussian_filter(x, 1, output=np.empty_like(x))
    with pytest.warns(UserWarning, match="ignoring size"):
        ndimage.median_filter(x, 3, RING)


def test_in_kernels(backend):
    def program(library, x, byte):
        return (
            library.gaussian_filter1d(byte, 1.2, 0),  # whose flat half shows a fused multiply-add
            library.correlate(x, sample((9, 8), "f8"), mode="wrap"),
            library.median_filter(byte, (7, 8), mode="wrap"),
            library.median_filter(x, (7, 8)),
        )

    inputs = sample((9, 8)), picture((24, 8))
    assert_close(
        af.jit(program, static_argnums=0)(ndimage, *inputs), program(scipy.ndimage, *inputs)
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ndimage.gaussian_filter(x, 60),
        lambda x: ndimage.correlate(x, np.ones((40, 40))),
        lambda x: ndimage.maximum_filter(x, 100),
        lambda x: ndimage.median_filter(x, 40),
    ],
)
def test_code_and_memory_do_not_grow_with_the_window(function):
    x = xp.ones((600, 600), "f4")
    report = af.explain(function, x)
    assert sum(len(kernel.source) for kernel in report.kernels) < 150_000
    assert max(buffer.size for buffer in report.buffers) <= 2 * x.size


def test_small_calls_are_compiled_only_once_they_repeat(monkeypatch):
    driver, compiled = af.devices("cpu")[0]._driver, []
    monkeypatch.setattr(driver, "compile", lambda g: compiled.append(g) or driver.prepare(g))
    for count in range(200):
        ndimage.correlate1d(xp.ones(37), [1, 2, count + 3])
        assert count > 100 or not compiled
    assert len(compiled) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ndimage.gaussian_filter(x, 0.5),
        lambda x: ndimage.correlate(x, x[:2, :3], mode="constant", cval=x[0, 0]),
        lambda x: ndimage.convolve(x, xp.tile(x, (2, 2))),
        lambda x: ndimage.median_filter(x, 2),
        lambda x: ndimage.median_filter(x, (5, 10)),
        lambda x: ndimage.grey_dilation(x, structure=x[:2, :2]),
        lambda x: ndimage.rotate(x, 30 * x[0, 0], reshape=False, order=2, mode="mirror"),
        lambda x: ndimage.shift(x, x[0, :2], order=1, mode="nearest"),
        lambda x: ndimage.variance(x, np.arange(5) % 3, [1, 2]),
    ],
)
def test_gradients_and_batches(numpy_only, function):
    x, step = (xp.asarray(sample((4, 5), "f8", seed)) for seed in range(2))
    loss = lambda x: xp.sin(function(x)).sum()
    ahead, behind = af.vmap(loss)(xp.stack([x + 1e-6 * step, x - 1e-6 * step]))
    assert float(xp.vdot(af.grad(loss)(x), step)) == pytest.approx(
        float(ahead - behind) / 2e-6, 1e-6
    )
