"""Arithmetic, shapes, products, reductions and indexing against JAX."""

import inspect
import pickle

import numpy as np
import pytest
from against_jax import with_gradients
from support import assert_same, sample, special_values

import afarray as af
import afarray.numpy as xp
from afarray import lax
from afarray.lax import segments

OF_FLOATS = """abs acos acosh asin asinh atan atanh cbrt ceil conj cos cosh digamma erf erf_inv erfc
exp exp2 expm1 floor is_finite lgamma log log1p logistic neg reciprocal round rsqrt sign sin sinh
sqrt square tan tanh""".split()
OF_PAIRS = "add sub mul div rem max min eq ne lt le gt ge".split()
OF_BITS = """bitwise_and bitwise_or bitwise_xor shift_left shift_right_arithmetic
shift_right_logical""".split()


def call(name, *arguments, **options):
    return lambda lib, *arrays: getattr(lib.lax, name)(*arrays, *arguments, **options)


def from_text(*expressions, wrap=lambda program: program):
    """Return a program of `x` and `y` for each expression, which has the names of `lax`."""

    def program(text):
        names = lambda lib: {name: getattr(lib.lax, name) for name in lax.__all__}
        return wrap(lambda lib, x, y=None: eval(text, {**names(lib), "np": np, "x": x, "y": y}))

    return {text: program(text) for text in expressions}


def test_functions_of_floats(like_jax):
    x = np.append(sample(12, "float64"), [0.5, -0.5, 1.5, 2.5, 0.49999999999999994, np.nan])
    like_jax({name: call(name) for name in OF_FLOATS}, x)
    names = [*OF_PAIRS, "atan2", "nextafter", "pow", "complex"]
    like_jax({name: call(name) for name in names}, x[:, None], x[None])


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64"])
def test_functions_of_integers(like_jax, dtype):
    x = special_values(dtype)
    programs = from_text("clz(x)", "population_count(x)", "bitwise_not(x)", "integer_pow(x, 5)")
    programs["mulhi"] = call("mulhi")
    like_jax(programs | {name: call(name) for name in OF_PAIRS + OF_BITS}, x[:, None], x[None])


def test_conversions(like_jax):
    programs = from_text(
        "reduce_precision(x, 5, 10), reduce_precision(x, 8, 7), reduce_precision(x, 3, 0)",
        "bitcast_convert_type(x, 'i4'), bitcast_convert_type(x, 'u1')",
        "bitcast_convert_type(x.reshape(-1, 2), 'u8')",
        "convert_element_type(x, 'f2'), convert_element_type(3, 'f4')",
        "round(x, RoundingMethod.TO_NEAREST_EVEN), real(conj(x)), imag(conj(x))",
    )
    edges = [0, 2.5, 1e-6, 65519, 65520, -np.inf, np.nan, 1 + 2**-11]
    like_jax(programs, np.append(sample(8) * 9, edges).astype("f4"), ulps=0)


def test_values_and_gradients(like_jax):
    programs = from_text(
        "clamp(-1.0, round(x) + x - stop_gradient(x), 1.0), clamp(x / 2, x, x * x)",
        "select_n((x > 0).astype('i4') + (x > 1), x, 2 * x, x * x), select_n(x > 0, x, -x)",
        "integer_pow(x, -3), integer_pow(x, 0), pow(x, 2), logistic(x), polygamma(1.0, abs(x))",
        "pad(x, y[0, 0, 0], [(1, 2, 0), (-1, 1, 2), (2, -3, 1)])",
        "slice(x, (0, 1, 0), (2, 3, 4), (1, 1, 3)), slice_in_dim(x, -3, None, 2, 2)",
        "index_in_dim(x, -1, 1), index_in_dim(x, 1, -1, False)",
        "dynamic_slice(x, -iota(int, 3), (1, 2, 2), allow_negative_indices=[1, 0, 1])",
        "dynamic_update_index_in_dim(x, x[1], -iota(int, 2)[1], 0, allow_negative_indices=False)",
        "broadcast_in_dim(x[:, :1], (2, 5, 3, 4), (0, 2, 3)), broadcast(x, (2,))",
        "broadcast_to_rank(x, 5), broadcast_like(x[0], x), tile(x, (1, 2, 1))",
        "reshape(x, (4, 6), (2, 0, 1)), collapse(x, 1), collapse(x, 0, -1), rev(x, (0, 2))",
        "transpose(x, (1, 2, 0)), squeeze(expand_dims(x, (0, -1)), (0,))",
        "concatenate([x, x], 1), stack([x, x], 2), unstack(x, 1), split(x, (1, 0, 3), 2)",
        "dot_general(x, y, (((2,), (0,)), ((0,), (2,))), 'highest')",
        "dot_general(x, y, (((2, 0), (0, 2)), ((), ()))), dot_general(x, y, (((), ()), ((), ())))",
        "dot(x[0], y[:, 0]), dot(x[0, 0], y[:, 0, 0]), batch_matmul(x, x.mT, Precision.HIGH)",
        "ragged_dot(x.reshape(6, 4), y.transpose(2, 0, 1), np.array([2, 3], 'i4'))",
        "reduce_sum(x, (0, 2)), reduce_prod(x, (1,)), reduce_max(x, (2,)), reduce_min(x, ())",
        "reduce(x, 0.0, add, (1,)), reduce(x, -np.inf, max, (0, 1))",
        "reduce(x, 0.0, lambda a, b: a + b + a * b, (0, 1))",
        "cumsum(x, 1, True), cumprod(x, 2), cummax(x, 2, True), cummin(x), cumlogsumexp(x, 2)",
        "sort(x, 1), sort((round(x), round(2 * x[::-1]), x), num_keys=2), sort_key_val(-x, x, 0)",
        "fft(x, 'RFFT', (3, 4)), fft(fft(conj(x), FftType.IFFT, (4,)), FftType.IRFFT, (6,))",
        "optimization_barrier((x, y)), platform_dependent(x, tpu=cos, default=sin)",
        wrap=with_gradients,
    )
    like_jax(programs, sample((2, 3, 4), "float64"), sample((4, 5, 2), "float64", 1))


def test_ragged_products(like_jax):
    def ragged(sizes, summed, batches, axis, groups):
        def program(lib, x, y):
            numbers = lib.lax.RaggedDotDimensionNumbers((summed, batches), [axis], groups)
            return lib.lax.ragged_dot_general(x, y, np.array(sizes, "i4"), numbers)

        return program

    programs = {
        "free": ragged([2, 1], ([2], [1]), ([], []), 1, [0]),
        "free, by outer rows": ragged([[2, 1], [0, 2]], ([2], [1]), ([], []), 1, [0]),
        "summed": ragged([1, 0, 3], ([2], [1]), ([], []), 2, []),
        "summed, by batches": ragged([[1, 2], [4, 0]], ([2], [1]), ([0], [0]), 2, []),
        "batch": ragged([1, 1], ([2], [1]), ([0], [0]), 0, []),
    }
    like_jax(programs, sample((2, 3, 4), "float64"), sample((2, 4, 5), "float64", 1))


def test_integer_results(like_jax):
    programs = from_text(
        "iota('i2', 3), broadcasted_iota('f4', (2, 3), 0), full((2,), 3, 'u1'), full_like(x, 2)",
        "argmax(x, 1, 'i4'), argmin(x, 0, 'u1'), cumsum(x, 1), reduce_sum(x, (0,))",
        "reduce_and(x, (0,)), reduce_or(x > 5, (1,)), reduce_xor(x, (0, 1))",
        "reduce(x[:0], np.int8(0), lambda a, b: max(a, b) + 0, (0,))",
        "dot(x * 9, x.T * 9, preferred_element_type='i4'), dot(x, x.T.astype('f4'))",
        "approx_max_k(x + iota('f4', 5) / 9, 2), approx_min_k(x + iota('f4', 5) / 9, 2)",
        "index_take(x, (np.array([0, 5]), np.array([1, -1])), (0, 1))",
    )
    like_jax(programs, sample((3, 5), "int8"))


# Dimension numbers, the windows' shape, and the shape of the indices, for an operand of (4, 5, 3).
WINDOWS = [
    (((1, 2), (0,), (0,)), (1, 5, 3), (6, 1)),
    (((0, 3), (1,), (1, 0)), (2, 1, 3), (2, 3, 2)),
    (((), (0, 1, 2), (2, 0, 1)), (1, 1, 1), (9, 3)),
    (((0, 1, 2), (), (1, 2)), (3, 2, 3), (2,)),
    (((1,), (1,), (1,), (0,), (1,)), (1, 1, 2), (3, 4, 1)),
]


@pytest.mark.parametrize(("numbers", "sizes", "shape"), WINDOWS)
def test_gathers_and_scatters(like_jax, numbers, sizes, shape):
    x, starts = sample((4, 5, 3), "float64"), sample(shape, "int32") % 6 - 1

    def gather(lib, x, **options):
        return lib.lax.gather(x, starts, lib.lax.GatherDimensionNumbers(*numbers), sizes, **options)

    def scatter(name, mode):
        named = lambda lib: lib.lax.ScatterDimensionNumbers(*numbers)
        return lambda lib, x, y: getattr(lib.lax, name)(x, starts, y, named(lib), mode=mode)

    updates = sample(gather(af, x).shape, "float64", 1)
    programs = {
        "default": lambda lib, x, y: gather(lib, x),
        "clip": with_gradients(lambda lib, x, y: gather(lib, x, mode="clip")),
        "fill": with_gradients(lambda lib, x, y: gather(lib, x, mode="fill", fill_value=7)),
        "nan": lambda lib, x, y: gather(lib, x, mode=lib.lax.GatherScatterMode.FILL_OR_DROP),
        "add": with_gradients(scatter("scatter_add", None)),
        "sub": with_gradients(scatter("scatter_sub", "clip")),
        "set": lambda lib, x, y: scatter("scatter", "drop")(lib, x, 0 * y),
        "apply": lambda lib, x, y: lib.lax.scatter_apply(
            x, starts, lib.lax.sin, lib.lax.ScatterDimensionNumbers(*numbers), update_shape=y.shape
        ),
        **{name: scatter(f"scatter_{name}", None) for name in ("mul", "min", "max")},
    }
    like_jax(programs, x, updates)


def test_segments(like_jax):
    def program(lib, x, ids):
        ops = segments if lib is af else lib.ops
        return (
            [getattr(ops, name)(x, ids, 4) for name in segments.__all__],
            ops.segment_max(x.astype("i4"), ids, 4, bucket_size=3),
            ops.segment_sum(x, ids, 3, mode="clip"),
            ops.segment_sum(x, np.arange(7) // 2, None if lib is af else 4, True),
            lib.grad(lambda x: (ops.segment_sum(x, ids, 4) ** 2).sum())(x),
        )

    like_jax(program, sample((7, 2), "float64"), np.array([0, 3, -1, 0, 1, 9, 3]))
    with pytest.raises(TypeError, match="num_segments"):
        af.jit(segments.segment_sum)(np.ones(2), np.arange(2))


def test_compiled_and_mapped(backend):
    def program(x, starts):
        windows = lax.gather(
            x, starts, lax.GatherDimensionNumbers((1,), (), (0,)), (2,), mode="fill"
        )
        x = lax.scatter_add(x, starts, windows, lax.ScatterDimensionNumbers((1,), (), (0,)))
        return lax.pad(lax.div(x, -2), lax.reduce(x, 0, lambda a, b: a + b + 0, (0,)), [(1, -1, 1)])

    found = af.jit(af.vmap(program, (None, 0)))(np.arange(1, 5), np.array([[[0], [1]], [[3], [2]]]))
    assert_same(found, [[18, -1, 18, -3, 18, -3, 18], [17, 0, 17, -1, 17, -3, 17]])


def test_python_scalars_take_the_other_dtype():
    x = xp.ones(2, "f2")
    assert {lax.add(x, 1).dtype, lax.max(0.0, x).dtype, (x * lax.rsqrt(4.0)).dtype} == {x.dtype}
    assert_same(lax.reduce_window(x, xp.asarray(0.0), lax.add, (2,)), np.float16([2]))


def test_functions_pickle_and_say_what_they_do():
    for module in (lax, lax.linalg, segments, af.nn, af.nn.initializers):
        for function in filter(inspect.isfunction, map(vars(module).get, module.__all__)):
            assert function.__doc__ and pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    ("text", "error", "cause"),
    [
        ("add(x, y)", TypeError, "float64 and int64"),
        ("add(y, 1.5)", TypeError, "one dtype"),
        ("mul(x, x[0])", TypeError, "broadcasts only"),
        ("mul(x, x.T)", TypeError, "broadcasts only"),
        ("sin(y)", TypeError, "floating-point or complex"),
        ("shift_left(x, x)", TypeError, "signed or unsigned"),
        ("clamp(x[0], x, 1.0)", TypeError, "do not fit"),
        ("select_n(x, x)", TypeError, "integers"),
        ("bitcast_convert_type(x.astype('f4'), 'f8')", TypeError, "last axis"),
        ("slice(x, (0, 0), (2, 4))", TypeError, "does not fit"),
        ("index_in_dim(x, 2)", IndexError, "out of bounds"),
        ("reshape(x, (5,))", TypeError, "cannot reshape"),
        ("broadcast_in_dim(x, (3, 2), (1, 0))", TypeError, "does not broadcast"),
        ("concatenate([x, y], 0)", TypeError, "one dtype"),
        ("split(x, (1, 2))", ValueError, "add up"),
        ("pad(x, 0.0, [(0, 0, -1)] * 2)", ValueError, "cannot pad"),
        ("pad(x, 0.0, [(0, 0)] * 2)", ValueError, "interior"),
        ("dot(x, x)", TypeError, "differ on axes"),
        ("dot_general(x, x, (((0,), (0,)), ((0,), (0,))))", TypeError, "different axes"),
        ("reduce_sum(x, (2,))", TypeError, "from 0 to 1"),
        ("reduce((x, y), 0.0, add, (0,))", ValueError, "for each"),
        ("sort((x, y), num_keys=3)", ValueError, "num_keys"),
        ("fft(x, 'FFT', (4,))", ValueError, "do not fit"),
        ("gather(x, x, GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1))", TypeError, "integers"),
        ("gather(x, y, GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1))", TypeError, "not fit"),
        (
            "gather(x, y[:, :1], GatherDimensionNumbers((1,), (0,), (0,)), (1, 4))",
            TypeError,
            "fit in",
        ),
        (
            "scatter(x, y[:1, :1], x, ScatterDimensionNumbers((1,), (0,), (0,)))",
            TypeError,
            "updates",
        ),
        ("platform_dependent(x, tpu=sin)", ValueError, "no default"),
    ],
)
def test_bad_arguments(text, error, cause):
    with pytest.raises(error, match=cause):
        from_text(text)[text](af, xp.ones((2, 3)), xp.ones((2, 3), int))
