"""Callbacks run when and where they were written, and the search for a NaN names its line."""

import inspect

import numpy as np
import pytest

import afarray as af
import afarray.numpy as xp
from afarray import lax


def recorder():
    seen = []
    return seen, lambda *xs: af.debug.callback(
        lambda *xs: seen.append([x.tolist() for x in xs]), *xs
    )


def test_callbacks_run_in_order_inside_loops_and_branches(backend):
    seen, note = recorder()

    def step(total, x):
        note(total, x)
        lax.cond(x == 1, lambda: note(-x), lambda: None)
        return total + x + 1, total

    run = af.jit(lambda xs: lax.scan(step, 0.0, xs))
    for _ in range(2):
        seen.clear()
        total, stacked = run(xp.arange(3.0))
        assert seen == [[0, 0], [1, 1], [-1], [3, 2]]
    assert (total.item(), stacked.tolist()) == (6, [0, 1, 3])


@pytest.mark.usefixtures("numpy_only")
class TestAboveTheCompiler:
    def test_print_formats_values_and_other_arguments(self, capsys, mode):
        mode(lambda x: af.debug.print("{} {x:.2f} {}", "at", {"n": 1}, x=x))(xp.asarray(0.5))
        assert capsys.readouterr().out == "at 0.50 {'n': 1}\n"

    def test_a_while_loop_that_returns_nothing_read_still_runs(self):
        seen, note = recorder()
        af.jit(lambda n: [lax.while_loop(lambda i: i < n, lambda i: note(i) or i + 1, 0)][:0])(3)
        assert seen == [[0], [1], [2]]

    @pytest.mark.parametrize("wrap", [lambda f: f, af.jit])
    def test_a_derivative_calls_back_once_with_the_primals(self, wrap, mode):
        seen, note = recorder()

        def cube(x):
            note(x)
            return lax.fori_loop(0, 2, lambda _, y: note(y) or y * x, x)

        assert mode(af.grad(wrap(cube)))(2.0) == 12
        assert seen == [[2], [2], [4]]

    def test_vmap_calls_back_for_each_example(self):
        seen, note = recorder()
        af.vmap(note, (0, None))(xp.arange(2), xp.ones(2, xp.bfloat16))
        assert seen == [[0, [1, 1]], [1, [1, 1]]]

    @pytest.mark.parametrize(
        ("method", "shapes"),
        [
            (None, [((), ())] * 3),
            ("expand_dims", [((3,), (1,))]),
            ("broadcast_all", [((3,), (3,))]),
        ],
    )
    def test_pure_callback_under_vmap(self, method, shapes):
        seen = []

        def add(x, y):
            seen.append((x.shape, y.shape))
            return {"sum": x + y}

        def function(x):
            return af.pure_callback(add, {"sum": x}, x, y=xp.ones(()), vmap_method=method)["sum"]

        assert af.jit(af.vmap(function))(xp.arange(3.0)).tolist() == [1, 2, 3]
        assert seen == shapes

    def test_an_unread_pure_callback_is_dropped(self):
        assert af.jit(lambda x: [af.pure_callback(pytest.fail, x, x), x][1])(1.0) == 1

    def test_pure_callback_refuses_wrong_results_and_derivatives(self, mode):
        with pytest.raises(TypeError, match=r"declared to return \[float64\[2\]\], not .*\[\]"):
            mode(lambda x: af.pure_callback(np.sum, x, x))(xp.ones(2))
        with pytest.raises(TypeError, match="no derivative"):
            mode(af.grad(lambda x: af.pure_callback(np.sin, x, x)))(1.0)

    def test_a_callback_cannot_change_its_operand(self):
        x = xp.zeros(2)
        af.jit(lambda x: af.debug.callback(lambda x: x.fill(1), x))(x)
        assert x.tolist() == [0, 0]

    def test_disable_jit_shows_values(self):
        function = af.jit(lambda x: x.item())
        with af.disable_jit():
            assert function(xp.asarray(2)) == 2
        with pytest.raises(TypeError, match="not known"):
            function(xp.asarray(2))


def test_a_driven_loop_updates_its_own_copy_in_place():
    def fill(x):
        def step(x, row):
            af.debug.callback(id, row)
            return lax.dynamic_update_slice(x, 1.0 * row, row), row

        return lax.scan(step, x, xp.arange(3)[:, None])

    x = xp.full(4, 9.0)
    filled, rows = af.jit(fill)(x)
    assert (filled.tolist(), rows.tolist(), x.tolist()) == ([0, 1, 2, 9], [[0], [1], [2]], [9] * 4)
    report = af.explain(fill, x)
    assert len(report.host_work) == 1 and not report.copies


def spoiled(x):
    masked = xp.where(x < 0, xp.log(-x), 0)
    root = xp.sqrt(x)
    return (0 * root + masked).sum()


def at_root(message):
    return rf"test_debugging.py:{inspect.getsourcelines(spoiled)[1] + 2}: {message} a NaN"


def test_the_line_that_made_a_nan_is_named(backend):
    function = af.jit(spoiled)
    assert xp.isnan(function(xp.asarray([1.0, -1.0])))
    with af.debug_nans():
        assert function(xp.asarray([1.0, 2.0])) == 0  # its NaN reaches no result
        with pytest.raises(FloatingPointError, match=at_root("sqrt made")):
            function(xp.asarray([1.0, -1.0]))
    assert xp.isnan(function(xp.asarray([1.0, -1.0])))


@pytest.mark.usefixtures("numpy_only")
@pytest.mark.parametrize(
    ("function", "values", "message"),
    [
        (spoiled, [-1.0], "sqrt made"),
        (af.jit(af.vmap(af.jit(spoiled))), [1.0, -1.0], "sqrt made"),
        (lambda x: lax.scan(lambda a, b: (a + spoiled(b), a), 0, x), [1.0, -1.0], "sqrt made"),
        (af.jit(lambda x: lax.cond(x < 0, spoiled, xp.abs, x)), -1.0, "sqrt made"),
        (af.grad(spoiled), -0.0, r"\w+ made"),
        (af.jit(af.grad(af.jit(spoiled))), -0.0, r"\w+ made"),
    ],
)
def test_the_line_survives_transformations(function, values, message):
    with af.debug_nans():
        xp.sqrt(xp.ones(1))  # whose plan another line then uses
        with pytest.raises(FloatingPointError, match=at_root(message)):
            function(xp.asarray(values))


def test_a_nan_in_the_data_is_told_apart():
    with af.debug_nans(), pytest.raises(FloatingPointError, match="add was given a NaN"):
        xp.asarray(np.full(2**17, np.nan)) + 1
