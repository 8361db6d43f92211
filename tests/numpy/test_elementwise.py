"""The elementwise table against NumPy: special values, accuracy and promotion."""

import itertools
import operator

import numpy as np
import pytest
from support import DTYPES, FLOATS, INTEGERS, assert_same, check, sample, special_values

import afarray as af
import afarray.numpy as xp

COMPARISONS = "equal not_equal less less_equal greater greater_equal".split()
EXACT = [
    *COMPARISONS,
    "add",
    "multiply",
    "maximum",
    "minimum",
    "logical_and",
    "logical_or",
    "logical_xor",
]
NUMERIC = "subtract floor_divide remainder fmod".split()
BITWISE = "bitwise_and bitwise_or bitwise_xor".split()
EXACT_UNARY = "absolute floor ceil trunc isnan isinf isfinite logical_not square".split()
MATHS = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh "
    "asinh acosh atanh"
).split()
REAL_DTYPES = ["bool", *INTEGERS, *FLOATS]


def pairs(dtype):
    return [grid.ravel() for grid in np.meshgrid(*[special_values(dtype)] * 2)]


def exact_functions(xp, a, b):
    kind = a.dtype.kind
    binary = EXACT + NUMERIC * (kind != "b") + BITWISE * (kind != "f")
    binary += ["left_shift", "right_shift"] * (kind in "iu") + ["divide", "copysign"] * (
        kind == "f"
    )
    unary = EXACT_UNARY + ["negative", "positive", "sign"] * (kind != "b")
    unary += ["rint", "signbit", "reciprocal"] if kind == "f" else ["invert"]
    return [getattr(xp, name)(a, b) for name in binary] + [getattr(xp, name)(a) for name in unary]


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_exact_functions_at_special_values_under_jit(backend, dtype):
    check(exact_functions, *pairs(dtype), mode=af.jit)


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_exact_functions_at_special_values_op_by_op(backend, dtype):
    check(exact_functions, *pairs(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_signs_of_zero_results(backend, dtype):
    def program(xp, a, b):
        names = "negative floor ceil trunc rint sqrt sin tanh expm1 log1p absolute".split()
        results = [getattr(xp, name)(a) for name in names] + [a * b, a % b, a // b]
        return [xp.signbit(x) & (x == 0) for x in results]

    check(program, *pairs(dtype), mode=af.jit)


@pytest.mark.parametrize("dtype", FLOATS)
def test_maths_functions_are_within_four_epsilons(backend, dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    exponents = random.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, 4000)
    spread = random.choice([-1, 1], 4000) * 2.0**exponents
    reach = np.log(float(limits.max)) * 1.2
    ranges = [random.uniform(-end, end, 4000) for end in (1, 10, reach, 6e4)]
    x = np.concatenate([special_values(dtype), spread, *ranges]).astype(dtype)
    results = af.jit(lambda x: [getattr(xp, name)(x) for name in MATHS])(x)
    with np.errstate(all="ignore"):
        for name, result in zip(MATHS, results, strict=True):
            exact = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
            assert_same(result, exact, ulps=4, label=name)


@pytest.mark.parametrize("dtype", FLOATS)
def test_maths_functions_of_two_operands(backend, dtype):
    def program(xp, a, b):
        return [xp.power(a, b), xp.atan2(a, b), xp.hypot(a, b), xp.logaddexp(a, b)]

    check(program, *pairs(dtype), mode=af.jit, ulps=4)
    check(lambda xp, a, b: xp.nextafter(a, b), *pairs(dtype), mode=af.jit)


def test_maths_functions_op_by_op(backend):
    x = sample(50) / 2
    check(lambda xp, x: [xp.exp(x), xp.tanh(x), xp.sin(x), xp.log(x), x**2, x**3], x, ulps=4)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "uint64"])
def test_integer_powers_wrap(backend, dtype):
    base, exponent = pairs(dtype)
    check(lambda xp, a, b: [a**b, a**2, a**3], base, np.maximum(exponent, 0), mode=af.jit)


def test_negative_integer_powers_are_refused(backend):
    for exponent in (-1, xp.asarray([1, -1]), np.array([-2, 2])):
        with pytest.raises(ValueError, match="negative integer powers"):
            xp.asarray([2, 3]) ** exponent
    traced = af.jit(xp.power)(np.array([2, 1, -1, -1]), np.array([-1, -1, -1, -2]))
    assert traced.tolist() == [0, 1, -1, 1]


@pytest.mark.parametrize("source", REAL_DTYPES)
def test_casts(backend, source):
    x = special_values(source)
    small = np.array([0, 0.9, 1, 1.5, 2.5, 100.7]).astype(source)

    def program(xp, x, small):
        whole = small if x.dtype.kind == "f" else x  # a float that does not fit has no right cast
        return [(whole if target in INTEGERS else x).astype(target) for target in DTYPES]

    check(program, x, np.resize(small, x.shape), mode=af.jit)


def test_float64_rounds_once_on_its_way_to_float16(backend):
    x = np.array(
        [1 + 2**-11 + 2**-40, 1 + 2**-11, 1 + 3 * 2**-11 - 2**-40, 2**-25 + 2**-60, 65519.999]
    )
    check(lambda xp, x: x.astype("float16"), x, mode=af.jit)


def test_every_float16_survives_a_kernel(backend):
    x = np.arange(2**16, dtype="uint16").view("float16")
    check(lambda xp, x: [-x, x.astype("float32"), x * 0.5], x, mode=af.jit)


@pytest.mark.parametrize(
    "name", ["add", "divide", "floor_divide", "less", "bitwise_and", "atan2", "power"]
)
def test_promotion_of_every_pair_is_numpys(name):
    operands = [np.ones(2, dtype) for dtype in DTYPES] + [
        True,
        3,
        2.5,
        1j,
        np.float32(2),
        np.int8(1),
    ]
    for a, b in itertools.product(operands, repeat=2):
        try:
            expected = getattr(np, name)(a, b)
        except TypeError:
            with pytest.raises(TypeError):
                getattr(xp, name)(a, b)
        else:
            assert_same(getattr(xp, name)(a, b), expected, ulps=1, label=f"{a!r}, {b!r}")


def test_python_scalars_are_weak(backend, mode):
    x = sample(5)
    check(
        lambda xp, x, a, n: [x * a + n, 1 - x, x / (a + 1)], x, 0.1, 3, mode=mode, ulps=2, scale=1
    )
    assert mode(lambda x: x / xp.sqrt(64))(x).dtype == np.float32
    assert mode(lambda x: x * xp.asarray(2.0))(x).dtype == np.float64


def test_python_integers_must_fit_except_in_comparisons(backend, mode):
    small, huge = np.uint8([0, 200]), np.uint64([0, 2**64 - 1])
    with pytest.raises(OverflowError, match="300"):
        mode(operator.add)(xp.asarray(small), 300)
    check(lambda xp, a, n: [a < n, a == -1, a > -(2**70), n >= a], small, 300, mode=mode)
    check(lambda xp, a, n: [a > n, a == 2**64 - 1, a - (2**63 + 1)], huge, -1, mode=mode)
    check(lambda xp, a, b: [a > b, b <= a], huge, np.int64([-1, 2**63 - 1]), mode=mode)
    check(lambda xp, a, n: a * n, np.float32([2]), 10**30, mode=mode)


def test_broadcasting_where_clip_and_round(backend, mode):
    def program(xp, a, b, c):
        return [a * b, xp.where(a > b, c, 1.5), xp.clip(a, -0.5, b + 3), xp.round(a, 1), a[:0] + c]

    check(program, sample((3, 1, 5)), sample((4, 1), seed=1), sample((), seed=2), mode=mode, ulps=1)


def test_operators_work_from_either_side():
    a, b = sample(4, "int32") + 20, sample(4, "uint8", seed=1) % 3 + 1
    names = (
        "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge matmul"
    )
    for function in [divmod, *(getattr(operator, name) for name in names.split())]:
        for left, right in ((xp.asarray(a), b), (a, xp.asarray(b)), (xp.asarray(a), b.tolist())):
            check(lambda _, x, y, f=function: f(x, y), a, b)
            result = function(left, right)
            assert isinstance(result[0] if function is divmod else result, af.Array)
            np.testing.assert_array_equal(result, function(a, b))


def test_no_floating_point_warning(backend, mode):
    x = xp.asarray([0.0, -1.0], dtype=xp.float32)
    result = mode(lambda x, big: (xp.log(x) / x + big) * 1e300)(x, 1e300)
    assert np.isnan(np.asarray(result)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_that_become_roots_or_stay_whole(real_backend, dtype):
    limits, exponents = np.finfo(dtype), (-1.5, -1, -0.5, 0.5, 1.5, 3)
    x = np.array([0, 1, 0.3, 7, limits.tiny, limits.max, np.inf, np.nan], dtype)
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        expected = [x ** np.full_like(x, n) for n in exponents]
    for ours, theirs in zip(af.jit(lambda x: [x**n for n in exponents])(x), expected, strict=True):
        assert_same(ours, theirs, ulps=2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_whole_powers_and_logarithms_are_exact_on_the_cpu(dtype):
    base, exponent = np.array([(b, e) for b in range(1, 99) for e in range(25) if b**e < 2**24]).T
    assert_same(
        af.jit(xp.power)(base.astype(dtype), exponent.astype(dtype)), (base**exponent).astype(dtype)
    )
    whole = np.arange(10, dtype=dtype)
    for found in af.jit(lambda n: (xp.log10(10**n), xp.log2(xp.exp2(n))))(whole):
        assert_same(found, whole)
    roots = np.arange(-255, 256, dtype=dtype)
    assert_same(af.jit(xp.cbrt)(roots * roots * roots), roots)
