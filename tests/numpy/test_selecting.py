"""Taking, searching, scanning and rearranging, and the methods of arrays and ufuncs."""

import itertools

import numpy as np
import pytest
from support import DTYPES, assert_same, check, sample, special_values

import afarray as af
import afarray.numpy as xp
from afarray.compiler.cost import SERIAL_SCAN

SHAPES = [(), (0,), (5,), (3, 4), (2, 0), (2, 1, 3)]


def replaced(xp, name, x, *args, **kwargs):
    """Call a function that NumPy runs in place."""
    if xp is not np:
        return getattr(xp, name)(x, *args, **kwargs, inplace=False)
    x = np.array(x)
    getattr(np, name)(x, *args, **kwargs)
    return x


def alternating(x):
    return np.arange(x.size).reshape(x.shape) % 2


# Programs whose shapes do not depend on traced values.
STATIC = {
    "take": lambda xp, x: (xp.take(x, [0, -1]), x.take([[0], [0]], -1), x.take(0)),
    "take nothing": lambda xp, x: xp.take(x, np.int8([]), axis=0),
    "take too far": lambda xp, x: xp.take(x, [4], axis=-1, mode="raise"),
    "take modes": lambda xp, x: [
        xp.take(x, np.int8([-9, -1, 99]), mode=m) for m in ("wrap", "clip")
    ],
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, -alternating(x), -1),
    "take_along_axis 0": lambda xp, x: xp.take_along_axis(x, alternating(x), 0),
    "take_along_axis flat": lambda xp, x: xp.take_along_axis(x, np.array([4, 0]), None),
    "put_along_axis": lambda xp, x: replaced(xp, "put_along_axis", x, alternating(x), x, 0),
    "put": lambda xp, x: replaced(xp, "put", x, [0, -1, 2], [1, 0]),
    "put modes": lambda xp, x: [replaced(xp, "put", x, [-3, 77], 1, m) for m in ("wrap", "clip")],
    "place": lambda xp, x: replaced(xp, "place", x, alternating(x), np.array([1, 0], x.dtype)),
    "choose": lambda xp, x: xp.choose(alternating(x), [x, True]),
    "choose too far": lambda xp, x: xp.choose(alternating(x) - 1, [x, x]),
    "choose modes": lambda xp, x: [
        xp.asarray(alternating(x) * 5 - 2).choose([x, x * x, True], mode=m)
        for m in ("wrap", "clip")
    ],
    "compress": lambda xp, x: (xp.compress([0, 2], x, axis=0), x.compress([True, False, True])),
    "count_nonzero": lambda xp, x: (xp.count_nonzero(x), xp.count_nonzero(x, -1, keepdims=True)),
    "cumsum": lambda xp, x: (x.cumsum(), xp.cumsum(x, 0), xp.cumsum(x, -1, x.dtype)),
    "cumprod": lambda xp, x: xp.cumprod(x, -1),
    "cumulative_sum": lambda xp, x: xp.cumulative_sum(x, include_initial=True),
    "cumulative_prod": lambda xp, x: xp.cumulative_prod(x, axis=0, include_initial=True),
    "diff": lambda xp, x: (xp.diff(x), xp.diff(x, 2, 0), xp.diff(x, 0), xp.diff(x, 7)),
    "diff with ends": lambda xp, x: xp.diff(x, axis=0, prepend=1, append=x),
    "ediff1d": lambda xp, x: (xp.ediff1d(x), xp.ediff1d(x, to_end=x, to_begin=True)),
    "ptp": lambda xp, x: (xp.ptp(x), xp.ptp(x, 0, keepdims=True)),
    "roll": lambda xp, x: (xp.roll(x, 7), xp.roll(x, (1, 2))),
    "roll axes": lambda xp, x: (xp.roll(x, -1, (0, -1)), xp.roll(x, np.array([1, 2]), (0, -1))),
    "roll by an array": lambda xp, x: xp.roll(x, xp.sum(xp.arange(3)) - 1, -1),
    "tile": lambda xp, x: (xp.tile(x, 2), xp.tile(x, (2, 1, 1, 3)), xp.tile(x, 0), xp.tile(x, ())),
    "repeat": lambda xp, x: (x.repeat(2), xp.repeat(x, [3], 0), xp.repeat(x, 0, -1)),
    "repeat each": lambda xp, x: xp.repeat(x, np.arange(x.size) % 3),
    "repeat rows": lambda xp, x: xp.repeat(x, [2, 0, 1], axis=0),
    "repeat backwards": lambda xp, x: xp.repeat(x, -1),
    "reduceat": lambda xp, x: [  # of whole numbers, whose sum is the same in any order
        function.reduceat(x.round().reshape(-1, 1), [0, 3, 1, 1])
        for function in (xp.add, xp.multiply)
    ],
    "reduceat rows": lambda xp, x: xp.minimum.reduceat(x.reshape(1, x.size), [2, 0], axis=1),
    "unstack": lambda xp, x: xp.unstack(x, axis=-1),
}
DYNAMIC = {
    "nonzero": lambda xp, x: (x.nonzero(), xp.where(x), xp.nonzero(x != x)),
    "flatnonzero": lambda xp, x: (xp.flatnonzero(x), xp.argwhere(x), xp.extract(x, x)),
    "repeat by an array": lambda xp, x: xp.repeat(x, xp.asarray(alternating(x).ravel() * 2)),
}


def compare(program, *inputs, **tolerance):
    """As `check`, or raise what NumPy raises."""
    try:
        with np.errstate(all="ignore"):
            program(np, *inputs)
    except (TypeError, ValueError, IndexError) as error:
        kind = next(k for k in (TypeError, ValueError, IndexError) if isinstance(error, k))
        with pytest.raises(kind):
            program(xp, *map(xp.asarray, inputs))
    else:
        check(program, *inputs, **tolerance)


@pytest.mark.parametrize("name", [*STATIC, *DYNAMIC])
def test_every_dtype_and_shape(name):
    program = {**STATIC, **DYNAMIC}[name]
    for dtype, shape in itertools.product(DTYPES, SHAPES):
        compare(program, sample(shape, dtype), ulps=2)
    for dtype in ("int8", "uint64", "float32"):
        compare(program, special_values(dtype))
    compare(lambda xp, x: program(xp, x.T[::-2]), sample((4, 5)))


def test_in_kernels(backend):
    names = "take take_along_axis put_along_axis put place choose compress cumsum".split()
    names += [
        "cumulative_prod",
        "diff with ends",
        "roll by an array",
        "tile",
        "repeat rows",
        "reduceat",
    ]
    check(
        lambda xp, x: [STATIC[name](xp, x) for name in names], sample((3, 4), "int16"), mode=af.jit
    )


def test_data_dependent_shapes(backend):
    check(DYNAMIC["nonzero"], sample((3, 4), "bool"))


def test_fixed_sizes(backend):
    @af.jit
    def program(x):
        return (
            *xp.nonzero(x, size=4, fill_value=(-1, 9)),
            *xp.where(x[0], size=1),
            xp.argwhere(x, size=2),
            xp.flatnonzero(x, size=5),
            xp.extract(x, x, size=4, fill_value=7),
            xp.compress(x[1], x, axis=1, size=2),
            xp.repeat(x[1], x[0], total_repeat_length=5),
        )

    assert [x.tolist() for x in program(xp.asarray([[0, 1, 2], [3, 0, 0]]))] == [
        [0, 0, 1, -1],
        [1, 2, 0, 9],
        [1],
        [[0, 1], [0, 2]],
        [1, 2, 3, 0, 0],
        [1, 2, 3, 7],
        [[0, 0], [3, 0]],
        [0, 0, 0, 0, 0],
    ]


@pytest.mark.parametrize(
    "function",
    [xp.nonzero, xp.where, xp.flatnonzero, xp.argwhere]
    + [lambda x, f=f: f(x, x) for f in (xp.extract, xp.compress, xp.repeat)],
)
def test_traced_sizes_are_refused(function):
    with pytest.raises(TypeError, match=r"size=|total_repeat_length="):
        af.jit(function)(xp.arange(3))


def test_changing_in_place_is_refused():
    x = xp.arange(3)
    for function in (xp.put, xp.place, xp.add.at, lambda *a: xp.put_along_axis(*a, 0)):
        with pytest.raises(ValueError, match="inplace=False"):
            function(x, x, x)


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex64"])
def test_long_scans(backend, dtype):
    def program(xp, x):
        return x.ravel()[:-1].cumsum(), xp.maximum.accumulate(x.real, axis=0)

    values = sample((9001, 2), "int8").astype(dtype)
    values[:, 1] = np.arange(9001) // 100
    check(program, values, mode=af.jit)


def test_short_scans(backend):
    def program(xp, half, flags):
        return half.cumsum(1), half.cumprod(0), xp.logical_xor.accumulate(flags)

    check(program, sample((3, 40), "int8").astype("float16"), sample(70, "bool"), mode=af.jit)


def test_a_long_running_sum_stays_accurate(backend):
    values = np.full(3_000_000, 0.1, "float32")
    expected = np.cumsum(values, dtype="float64").astype("float32")
    # The error is that of one serial block, however long the axis.
    assert_same(af.jit(xp.cumsum)(xp.asarray(values)), expected, ulps=SERIAL_SCAN // 4)


BINARY = [
    name
    for name in xp.__all__
    if isinstance(getattr(np, name, None), np.ufunc)
    and getattr(np, name).__name__ == name
    and getattr(np, name).nin == 2
    and not getattr(np, name).signature
]


@pytest.mark.parametrize("name", BINARY)
def test_ufunc_methods(name):
    ours, theirs = getattr(xp, name), getattr(np, name)
    assert isinstance(ours, xp.ufunc)
    assert (ours.nin, ours.nout, ours.identity) == (theirs.nin, theirs.nout, theirs.identity)
    mask = sample(3, "bool", seed=3)
    programs = [
        # With AVX-512, NumPy reduces power and arctan2 wrongly along a contiguous axis.
        lambda f, x: (f.reduce(x), f.reduce(x.T, -1, keepdims=True), f.reduce(x[:1])),
        lambda f, x: f.reduce(x, None),
        lambda f, x: f.reduce(x[:0]),
        lambda f, x: f.reduce(x, initial=1, where=mask),
        lambda f, x: f.reduce(x, where=mask),
        lambda f, x: (f.accumulate(x), f.accumulate(x, 1), f.accumulate(x[:0])),
        lambda f, x: f.accumulate(x, dtype="float64"),
        lambda f, x: f.outer(x, x[0]),
    ]
    for program, dtype in itertools.product(programs, ["bool", "uint8", "float32"]):
        x = sample((5, 3), dtype)
        # Neither divmod nor ldexp can take its own result as both operands.
        if name not in ("divmod", "ldexp") or program is programs[-1]:
            compare(lambda xp, x, p=program: p(getattr(xp, name), x), x, ulps=8, scale=1)


def test_ufunc_methods_in_kernels(backend):
    def program(xp, x):
        return xp.subtract.accumulate(x), xp.hypot.reduce(x), xp.bitwise_xor.reduce(x > 0, None)

    check(program, sample((5, 3)), mode=af.jit, ulps=4)


def test_ufunc_at():
    assert xp.add.at(xp.zeros(2), [0, 0], 2, inplace=False).tolist() == [4, 0]
    with pytest.raises(NotImplementedError, match="supported only"):
        xp.hypot.at(xp.zeros(2), [0], 2, inplace=False)


@pytest.mark.parametrize("source", DTYPES)
def test_view(source):
    for target, shape in itertools.product(DTYPES, [(), (0,), (3,), (2, 16)]):
        if target != "bool" or source == "bool":
            compare(lambda xp, x, target=target: x.view(target), sample(shape, source))


def test_view_in_kernels(backend):
    def program(xp, x):
        return [x.view(dtype) for dtype in ("int8", "uint32", "complex64", "int64")]

    check(program, sample((3, 4)), mode=af.jit)


def test_other_methods():
    def program(xp, x):
        return x.argsort(), x.diagonal(1), x.trace(), x[0].cumsum().searchsorted(1), x.view()

    host = abs(sample((3, 4), "int32"))
    check(program, host)
    x = xp.asarray(host)
    assert_same(x.sort(), np.sort(host))
    assert_same(x.ptp(), np.ptp(host))
    assert_same(xp.take_along_axis(x, x.argpartition(0))[:, 0], host.min(1))
    assert x.tobytes("F") == host.tobytes("F")
    assert_same(round(xp.asarray(2.5)), np.int64(2))
    assert_same(round(xp.asarray(2.26), 1), np.float64(2.3))


def test_less_usual_keywords():
    def program(xp, x):
        return (
            xp.var(x, 1, mean=x[:, :1]),
            xp.std(x, mean=x.mean(keepdims=True)),
            xp.eye(2, k=2**63),
            xp.clip(x, a_min=0, a_max=None),
            xp.zeros((2, 3), order="F") + xp.array(x, order="F")[:2, :3],
            xp.meshgrid(x[0], x[1], copy=False),
        )

    check(program, sample((3, 4)), ulps=4)
    assert xp.ones(3, "int8").sum(promote_integers=False).dtype == xp.int8
    with pytest.raises(ValueError, match="order"):
        xp.asarray([1], order="Z")


def test_inspection(backend):
    info = xp.__array_namespace_info__()
    x = xp.asarray([1.0])
    assert x.__array_namespace__(api_version=xp.__array_api_version__) is xp
    with pytest.raises(ValueError, match="api_version"):
        x.__array_namespace__(api_version="1999.12")
    assert info.default_device() is x.device
    assert x.device in info.devices()
    assert info.default_dtypes(device=backend)["real floating"] == x.dtype
    assert list(info.dtypes(kind=("bool", "signed integer"))) == DTYPES[:5]
    assert info.capabilities()["boolean indexing"]


def test_describing_dtypes():
    for name in DTYPES:
        for kind in ("bool", "integral", "real floating", "numeric", ("bool", np.float32)):
            assert xp.isdtype(getattr(xp, name), kind) == np.isdtype(np.dtype(name), kind)
        for family in ("floating", "integer", "inexact", "number", "int_", "double"):
            expected = np.issubdtype(name, getattr(np, family))
            assert xp.issubdtype(getattr(xp, name), getattr(xp, family)) == expected
    limits = xp.finfo(xp.complex64)
    assert (limits.eps, limits.dtype, limits.nmant) == (2.0**-23, xp.float32, 23)
    assert type(limits.max) is float
