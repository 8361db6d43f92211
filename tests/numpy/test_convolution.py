"""Convolution and correlation, against NumPy and SciPy."""

import functools
import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.signal
from support import DTYPES, assert_same, check, sample
from sweeps import agree

import afarray as af
import afarray.numpy as xp
from afarray.numpy.products import convolution
from afarray.scipy import signal

MODES = ["full", "same", "valid"]
CLOSE = {"ulps": 8, "scale": 30}
agree_with_scipy = functools.partial(agree, ours=signal, theirs=scipy.signal, **CLOSE)


def pair(first, second, dtype="float64"):
    return sample(first, dtype), sample(second, dtype, seed=1)


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_vectors(name):
    for first, second, mode in itertools.product((1, 4, 7), (1, 2, 3, 4, 8, 9), MODES):
        agree(name, *pair(first, second, "complex128"), mode, **CLOSE)
    for first, second in itertools.product(DTYPES, ("bool", "int8", "float32")):
        agree(name, sample(12, first)[::2], sample(3, second), **CLOSE)
    for shapes in ((0, 3), (3, 0), ((), 3), ((2, 2), 2)):
        agree(name, *pair(*shapes), **CLOSE)
    agree(name, *pair(3, 2), "wide")
    agree(name, np.array([np.inf, 1, 2, 3, 4, 5]), np.array([1, 2, np.inf]), "full")


def test_preferred_element_type():
    x = np.int8([100, 100])
    assert_same(xp.correlate(x, x, preferred_element_type="int32"), np.int32([20000]))


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("method", ["direct", "fft", "auto"])
def test_any_rank(name, method):
    shapes = [(7, 4), (4, 7), ((5, 6), (2, 3)), ((2, 3), (5, 6)), ((4, 2), (3, 5)), ((), ())]
    shapes += [((3, 4, 5), (2, 1, 4)), ((3, 3), 3), (400, 300)]
    for (first, second), mode in itertools.product(shapes, MODES):
        agree_with_scipy(name, *pair(first, second, "complex128"), mode, method)
    for dtype in set(DTYPES) - {"bool", "float16"}:  # SciPy has no direct sums of these
        agree_with_scipy(name, *pair((4, 3), (2, 2), dtype), "same", method)
    agree_with_scipy(name, *pair(3, 2), "full", "quick")


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
def test_matrices(name):
    shapes = [((5, 6), (2, 3)), ((5, 6), (3, 4)), ((2, 3), (4, 6)), ((4, 2), (3, 5)), (3, 3)]
    for (first, second), mode, boundary in itertools.product(
        shapes, MODES, ("fill", "wrap", "symm", "open")
    ):
        agree_with_scipy(name, *pair(first, second), mode, boundary, 1.5)
    for dtype in ("int8", "uint32", "int64", "float32", "complex64"):
        agree_with_scipy(name, *pair((4, 3), (2, 2), dtype), "same")


def test_correlate2d_always_conjugates_its_second_operand():
    # SciPy's correlate2d, unlike its correlate, conjugates the first when that is the smaller.
    small, large = pair((2, 3), (4, 6), "complex128")
    expected = scipy.signal.correlate(small, large, "valid")
    assert_same(signal.correlate2d(small, large, "valid"), expected, **CLOSE)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_fftconvolve_of_a_long_signal_goes_by_blocks(backend, dtype):
    for first, second, axes in [
        (20_000, 2, None),
        (256, 16 * 769 - 255, None),
        (70_001, 700, None),
        ((20_000, 1), (9, 3), 0),
        ((2, 20_000), (1, 30), None),
    ]:
        a, b = pair(first, second, dtype)
        largest = abs(scipy.signal.fftconvolve(a, b, axes=axes)).max()
        for mode in MODES:
            agree_with_scipy("fftconvolve", a, b, mode, axes, scale=largest)


def test_fftconvolve():
    shapes = [((5, 6), (2, 3)), ((5, 6), (5, 2)), ((1, 6), (4, 7)), ((4, 1), (1, 3)), (0, 2)]
    for (first, second), mode, axes in itertools.product(shapes, MODES, (None, -1, (1, 0), ())):
        agree_with_scipy("fftconvolve", *pair(first, second), mode, axes)
    for dtype in DTYPES:
        agree_with_scipy("fftconvolve", *pair(11, 4, dtype))


def test_op_by_op_memory_does_not_grow_with_the_kernel():
    a, v = pair(20_000, 500)
    image, kernel = pair((3, 3000), (3, 500))
    tracemalloc.start()
    try:
        results = xp.convolve(a, v), signal.convolve2d(image, kernel, "same")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < a.nbytes * v.size / 4
    assert_same(results[0], np.convolve(a, v), ulps=64, scale=30)
    assert_same(results[1], scipy.signal.convolve2d(image, kernel, "same"), ulps=64, scale=60)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (xp.convolve, (20_000, 5)),
        (xp.convolve, (20_000, 3000)),
        (signal.convolve2d, ((200, 300), (3, 3))),
        (signal.convolve2d, ((200, 300), (70, 70))),
    ],
)
def test_products_are_fused_into_their_sums(real_backend, function, shapes):
    x, kernel = map(xp.asarray, pair(*shapes, "float32"))
    report = af.explain(function, x, kernel)
    assert len(report.kernels) <= 6  # four pad a matrix, and a long sum takes two
    assert sum(buffer.size for buffer in report.buffers) <= 16 * x.size


def test_a_large_convolution_is_compiled_without_jit(monkeypatch):
    monkeypatch.setattr(convolution, "concatenate", None)  # which would join its pieces
    a, v = pair(20_000, 900)
    assert_same(xp.convolve(a, v, "same"), np.convolve(a, v, "same"), ulps=64, scale=40)


def test_convolutions_in_kernels(backend):
    def program(xp, a, v, image, kernel):
        library = scipy.signal if xp is np else signal
        return (
            xp.convolve(a, v),
            xp.correlate(a, v, "same"),
            library.convolve(image, kernel, "same", "direct"),
            library.correlate(image, kernel, "valid"),
            library.convolve2d(image, kernel, "same", "symm"),
            library.correlate2d(image, kernel),
            library.fftconvolve(a, v),
        )

    check(program, *pair(89, 40, "float32"), *pair((9, 8), (3, 4), "float32"), mode=af.jit, **CLOSE)


def test_op_by_op(backend):
    agree("convolve", *pair(2000, 200, "int32"), "same")


def test_any_precision_is_met_and_an_unknown_one_is_refused():
    x, signal = xp.asarray(sample((3, 3))), af.scipy.signal
    calls = [
        *((f, x[0], x[1]) for f in (xp.convolve, xp.correlate)),
        *((f, x, x) for f in (signal.correlate, signal.convolve2d, signal.correlate2d)),
        (xp.linalg.multi_dot, [x, x, x]),
        (af.image.resize, x, (4, 5), "linear"),
    ]
    for function, *arguments in calls:
        assert_same(function(*arguments, precision=af.lax.Precision.HIGH), function(*arguments))
        with pytest.raises(ValueError, match="precision"):
            function(*arguments, precision="exact")


@pytest.mark.parametrize("product", [xp.dot, af.lax.dot])
def test_several_precisions_must_be_a_pair(product):
    x = xp.asarray(sample((3, 3)))
    assert_same(product(x, x, precision=(None, "highest")), product(x, x))
    with pytest.raises(ValueError, match="pair"):
        product(x, x, precision=["highest"] * 3)
