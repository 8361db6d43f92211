"""`jit`: pytrees, static arguments, nesting, captured arrays and caches."""

import collections
import functools
import logging

import numpy as np
import pytest
from support import assert_same, run_script, sample

import afarray as af
import afarray.numpy as xp

Pair = collections.namedtuple("Pair", "first second")


def counted(function, **options):
    """Return a jitted function, and a list that grows each time it is traced."""
    traces = []

    @functools.wraps(function)
    def record(*args, **kwargs):
        traces.append(args)
        return function(*args, **kwargs)

    return af.jit(record, **options), traces


def test_pytrees_in_and_out(backend):
    @af.jit
    def function(tree, *, scale):
        return {"sum": Pair(tree["a"] + tree["b"][0], None), "rest": [tree["b"][1] * scale, 3]}

    result = function({"a": xp.arange(3), "b": (np.ones(3), 2.0)}, scale=4)
    assert result["sum"].first.tolist() == [1, 2, 3]
    assert result["sum"].second is None
    assert [x.item() for x in result["rest"]] == [8.0, 3]
    assert result["rest"][1].device is backend


def test_traces_once_for_each_signature():
    function, traces = counted(lambda x, a: x * a)
    for a in (1.5, 2.5):
        assert function(xp.ones(3), a).tolist() == [a] * 3
    assert function(np.ones(3), 3.5).tolist() == [3.5] * 3
    assert len(traces) == 1
    function(xp.ones(4), 1.5), function(xp.ones(3, xp.float32), 1.5), function(xp.ones(3), 2)
    assert len(traces) == 4


def test_a_list_is_not_mistaken_for_its_array():
    function = af.jit(lambda *args: len(args) * 10 + isinstance(args[0], list))
    x = xp.ones(2)
    assert [int(function(*args)) for args in ([x], [[x]], [x, None], [x])] == [10, 11, 20, 10]


@pytest.mark.parametrize(
    "options", [{"static_argnums": 1}, {"static_argnames": "n"}, {"static_argnums": -1}]
)
def test_static_arguments_by_position_or_name(options):
    function, traces = counted(lambda x, n: x[:n], **options)
    assert function(xp.arange(5), 2).tolist() == function(xp.arange(5), 2).tolist() == [0, 1]
    assert function(xp.arange(5), n=3).tolist() == [0, 1, 2]
    assert len(traces) == 2


def test_static_values_that_compare_equal_are_told_apart():
    function = af.jit(lambda x, a: 1 / (x * a), static_argnums=1)
    x = xp.asarray([1], dtype=xp.int8)
    assert [function(x, a).item() for a in (0.0, -0.0)] == [np.inf, -np.inf]
    product = af.jit(lambda x, a: x * a, static_argnums=1)
    assert [product(x, a).dtype for a in (1, 1.0)] == [np.int8, np.float64]


def test_nested_functions_fuse(backend):
    inner, traces = counted(lambda x: xp.exp(x) + 1)
    outer = af.jit(lambda x: inner(x) * af.jit(lambda y: y + x)(inner(-x)))
    x = sample(9, "float64")
    assert_same(outer(x), (np.exp(x) + 1) * (np.exp(-x) + 1 + x), ulps=8)
    assert len(af.explain(outer, x).kernels) == len(traces) == 1


def test_an_inner_function_may_close_over_a_new_tracer_each_time():
    held = {}
    inner = af.jit(lambda y: y + held["x"])

    def outer(x):
        held["x"] = x
        return inner(1)

    assert af.jit(outer)(xp.arange(2)).tolist() == [1, 2]
    assert af.jit(outer)(xp.arange(3)).tolist() == [1, 2, 3]


def test_captured_arrays_are_arguments_and_host_data_is_a_snapshot(backend):
    weights, offsets = xp.asarray([1.25, 2.5]), np.array([10.0, 20.0])
    function = af.jit(lambda x: x * weights + offsets)
    assert function(2.0).tolist() == [12.5, 25.0]
    offsets[:] = 0
    assert function(2.0).tolist() == [12.5, 25.0]
    assert "1.25" not in af.explain(function, 2.0).kernels[0].source


def test_methods():
    class Model:
        @functools.partial(af.jit, static_argnums=0)
        def scale(self, x):
            """Doubles."""
            return x * 2

    assert Model().scale(xp.arange(2)).tolist() == [0, 2]
    assert af.jit(static_argnums=0)(xp.ones)(2).tolist() == [1, 1]
    assert Model.scale.__doc__ == "Doubles."


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: af.jit(lambda x: x if x > 0 else -x)(1.0), TypeError, "static_argnums"),
        (lambda: af.jit(lambda n: xp.zeros(n))(3), TypeError, "not known"),
        (lambda: af.jit(lambda x: np.asarray(x))(xp.ones(2)), TypeError, "NumPy array"),
        (lambda: af.jit(lambda x, s: x)(1, "text"), TypeError, "str.*static_arg"),
        (lambda: af.jit(lambda x: "text")(1), TypeError, "str is not a valid array"),
        (lambda: af.jit(lambda x, s: x, static_argnums=1)(1, [2]), TypeError, "hashable"),
        (lambda: af.jit(lambda x: x, static_argnums=2), ValueError, "takes 1 positional"),
        (lambda: af.jit(lambda x: x, static_argnames="y"), ValueError, "'y'"),
        (lambda: af.jit(3), TypeError, "takes a function"),
        (lambda: af.jit(lambda: af.randu(3))(), TypeError, "repeat one draw"),
    ],
)
def test_misuse_is_explained_and_the_next_call_works(call, error, words):
    with pytest.raises(error, match=words):
        call()
    assert (xp.arange(2) + 1).tolist() == [1, 2]


def test_an_escaped_tracer_is_refused():
    leaked = []
    af.jit(lambda x: leaked.append(x) or x)(xp.ones(2))
    for use in (lambda x: x + 1, af.jit(lambda x: x), lambda x: af.jit(lambda: x * 2)(), float):
        with pytest.raises(TypeError, match="escaped from jit"):
            use(leaked[0])


@pytest.mark.parametrize("name", ["opencl", "cuda"])
def test_a_new_shape_or_constant_compiles_nothing_op_by_op(need, name, caplog):
    def script(rows, columns, value):
        x = xp.full((rows, columns), value, dtype=xp.float32)
        return (x * value + x[rows // 2]).T[1:].sum(axis=0).tolist()

    with af.use_backend(need(name)):
        script(5, 7, 1.5)
        with caplog.at_level(logging.DEBUG, "afarray"):
            assert script(301, 11, 3.0) == [120.0] * 301
    assert not caplog.records


def test_without_a_c_compiler_jit_uses_numpy_and_warns_once():
    script = """
        import warnings
        warnings.simplefilter("always")
        print(af.jit(xp.sum)(np.arange(4)), af.jit(xp.max)(np.arange(4)))
    """
    done = run_script(script, CC="no-such-compiler", AF_BACKEND="cpu")
    assert done.stdout == "6 3\n"
    assert done.stderr.count("found no C compiler") == 1
