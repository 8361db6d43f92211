"""What the compiler fuses and what it stores, and that the results are right either way."""

import gc

import numpy as np
import pytest
from support import assert_same, check, sample

import afarray as af
import afarray.numpy as xp
from benchmarks.workloads import WORKLOADS

PLAIN = [name for name, workload in WORKLOADS.items() if workload.plain]


class Library:
    def __init__(self, namespace):
        self.numpy = namespace


def workload(name, size="check"):
    inputs = WORKLOADS[name].build(af, size)[1]
    return lambda xp, *args: WORKLOADS[name].build(Library(xp), "check")[0](*args), inputs


def explain(program, *inputs):
    return af.explain(lambda *args: program(xp, *args), *inputs)


def softmax(xp, x, axis=-1):
    e = xp.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


@pytest.mark.parametrize("name", PLAIN)
def test_workloads_are_right(backend, mode, name):
    program, inputs = workload(name)
    scale = {"black_scholes": 100, "nbody": 50}.get(name, 1)  # the size of terms that cancel
    check(program, *inputs, mode=mode, ulps=16, scale=scale)


@pytest.mark.parametrize("size", ["check", "cpu"])
@pytest.mark.parametrize(
    "name", ["gelu", "black_scholes", "softmax", "layer_norm", "nbody", "nearest_centre"]
)
def test_workloads_are_one_kernel_with_no_temporary(backend, name, size):
    program, inputs = workload(name, size)
    report = explain(program, *inputs)
    assert len(report.kernels) == 1
    assert report.buffers == report.library_calls == report.copies == report.host_work == ()
    assert "af_kernel" in report.kernels[0].source


def test_sibling_reductions_read_their_operand_once(backend):
    program, inputs = workload("column_moments", "cpu")
    partial, final = explain(program, *inputs).kernels
    assert (len(partial.reads), len(partial.writes), len(final.writes)) == (1, 3, 3)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((300, 1000), 1),
        ((20, 9001), 1),
        ((2, 70_000), 1),
        ((700, 3), 1),
        ((300, 200), 0),
        ((50,), 0),
    ],
    ids=str,
)
def test_rows_in_phases(backend, shape, axis):
    check(lambda xp, x: softmax(xp, x, axis), sample(shape, "float64"), mode=af.jit, ulps=64)


PROGRAMS = {
    "row values as results": lambda xp, x, v: (m := x.max(1), x - m[:, None], xp.sin(x).sum(1) * m),
    "kept sine": lambda xp, x, v: (s := xp.sin(x * 3)) / (s * s).sum(1, keepdims=True),
    "rows and columns": lambda xp, x, v: x - x.mean(0) - x.mean(1)[:, None] + x.mean(),
    "row against a block": lambda xp, x, v: x.sum(1)[:, None, None] * x[:9, :7].T[None],
    "nested": lambda xp, x, v: softmax(
        xp, ((x[:, None, :40] - x[None, :30, :40]) ** 2).sum(-1) / 99
    ),
    "long inner": lambda xp, x, v: ((x[:, None] - x[None, :10]) ** 2).sum(-1).argmin(1),
    "all pairs": lambda xp, x, v: xp.exp(-((x[:, :1] - v) ** 2)).sum(),
    "shared and transposed": lambda xp, x, v: (e := xp.exp(x[:90]), e + e.T, e.reshape(-1)[::7]),
    "through a product": lambda xp, x, v: (h := xp.tanh(x + v), softmax(xp, h @ h.T / 9), h * 2),
    "joined reductions": lambda xp, x, v: xp.concatenate([x.sum(0), x.min(1), v]) * 2,
    "repeated results": lambda xp, x, v: (x, y := v + 1, y, y.reshape(9, 10), xp.asarray(1.0)),
    "normalised often": lambda xp, x, v: [x := softmax(xp, x + v) for _ in range(7)][-1],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_mixed_programs(backend, name):
    x, v = sample((120, 90), "float64"), sample(90, "float64", seed=1)
    check(PROGRAMS[name], x, v, mode=af.jit, ulps=256, scale=1)


def test_chained_stencils_do_not_multiply_work(backend):
    def program(_, u):
        for _ in range(6):
            u = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u

    u = sample((40, 50), "int64")
    check(program, u, mode=af.jit)
    report = explain(program, u)
    assert all(kernel.source.count("in0[") <= 16 for kernel in report.kernels)
    assert any("would be computed 3." in reason for reason in report.refusals)
    assert "fusions refused" in str(report)


def test_a_slow_value_is_stored_before_it_is_broadcast(backend):
    report = af.explain(lambda x, v: x * xp.sin(xp.exp(v)), np.ones((4000, 500)), np.ones(500))
    assert [buffer.shape for buffer in report.buffers] == [(500,)]


def test_more_arrays_than_a_kernel_takes_arguments(backend):
    arrays = [np.full(3, n) for n in range(300)]
    check(lambda xp, *arrays: [sum(arrays), xp.stack(arrays)], *arrays, mode=af.jit)


def test_a_long_chain(backend):
    def program(_, x):
        for n in range(1500):
            x = x ^ n if n % 2 else x + 3
        return x

    check(program, np.arange(5), mode=af.jit)


@pytest.mark.parametrize(
    ("op", "dtype"), [("add", "float32"), ("add", "int64"), ("max", "float64")]
)
def test_many_values_into_few_places_go_through_private_copies(backend, mode, op, dtype):
    start, values = (
        sample((50, 2), "int64").astype(dtype),
        sample((100_003, 2), "int64").astype(dtype),
    )
    places = np.random.default_rng(0).integers(0, 55, len(values))

    def program(start, places, values):
        return getattr(start.at[places], op)(values, mode="drop")

    inputs = af.device_put((start, places, values))
    {"add": np.add, "max": np.maximum}[op].at(start, places[places < 50], values[places < 50])
    assert_same(mode(program)(*inputs), start)
    (copies,) = af.explain(program, *inputs).buffers
    assert copies.shape[1:] == start.shape


def test_a_roll_needs_no_memory_unless_it_would_break_up_a_vector(backend):
    def program(xp, x):
        return xp.roll(x, 3, 0) + 2 * xp.roll(x, -1, 1), xp.concatenate([x[5:], x[1:6]])

    x = sample((9, 40), "int64")
    check(program, x, mode=af.jit)
    assert len(explain(program, x).buffers) == (backend._driver.target.group_size == 0)


def test_large_rolls_and_margins_need_no_memory_along_any_axis(backend):
    def program(xp, x):
        padded = xp.pad(x, ((0, 0), (2, 1)))
        return xp.roll(x, 3, 1) - 2 * xp.roll(x, -1, 0) + padded[:, :-3] * padded[:, 3:]

    x = sample((90, 100), "int64")
    check(program, x, mode=af.jit)
    assert explain(program, x).buffers == ()


def test_edges_are_read_before_an_array_is_updated_in_place(backend):
    def program(x):
        y = xp.cumsum(x, 0)
        return y.at[0].set(y[1]).at[:, 0].set(y[:, 1])

    x = sample((9, 40), "int64")
    y = x.cumsum(0)
    y[0], y[:, 0] = y[1].copy(), y[:, 1].copy()
    assert_same(af.jit(program)(x), y)
    assert af.explain(program, x).copies == ()


@pytest.mark.parametrize(
    "move", [lambda x: xp.roll(x, 1, 0), lambda x: x[::-1], lambda x: x.T, lambda x: x - x[0]]
)
def test_a_small_window_that_is_rearranged_is_stored_and_not_the_whole_array(backend, move):
    program = af.jit(lambda x: x.at[2].set(move(x[2])), donate_argnums=0)
    x = sample((9, 40, 40), "int32")
    assert af.explain(program, xp.asarray(x)).copies == ()
    result = program(xp.asarray(x))
    x[2] = np.asarray(move(xp.asarray(x[2])))
    assert_same(result, x)


@pytest.mark.parametrize("width", [40, 41])
@pytest.mark.parametrize(
    ("written", "read", "apart"),
    [
        (np.s_[1:-1:2, 2:38:2], [np.s_[:-2:2, 2:38:2], np.s_[1:-1:2, 3:39:2]], True),
        (np.s_[:, 1:40:2], [np.s_[:, :40:2]], True),
        (np.s_[:, 20:40], [np.s_[:, 19::-1]], True),
        (np.s_[:, 2:40:4], [np.s_[::-1, 0:20:2]], False),
        (np.s_[1::2, 2:38:2], [np.s_[1::2, :36:2]], False),
    ],
)
def test_a_window_is_written_in_place_from_others_that_lie_apart(
    backend, width, written, read, apart
):
    def program(x):
        return x.at[written].set(sum(2 * x[part] for part in read))

    x = sample((30, width), "int32")
    report = af.explain(af.jit(program, donate_argnums=0), xp.asarray(x))
    assert (len(report.kernels) == 1 and not report.copies) == apart
    result = af.jit(program, donate_argnums=0)(xp.asarray(x))
    x[written] = sum(2 * x[part] for part in read)
    assert_same(result, x)


# Kernels, library calls and whole-array copies. The copies of `heat` come before its loop.
COUNTS = {
    "squared_distance": (2, 0, 0),
    "heat": (3, 0, 2),
    "mandelbrot": (1, 0, 0),
    "pendulum_ensemble": (1, 0, 0),
    "monte_carlo": (2, 0, 0),
    "weighted_histogram": (2, 0, 0),
}


@pytest.mark.parametrize("name", COUNTS)
def test_kernel_and_copy_counts(backend, name):
    function, inputs = WORKLOADS[name].build(af, "cpu")
    report = af.explain(function, *inputs)
    # A GPU makes so many private histograms that adding them up is a split reduction.
    extra = name == "weighted_histogram" and backend._driver.target.units > 64
    counts = len(report.kernels) - extra, len(report.library_calls), len(report.copies)
    assert counts == COUNTS[name]


@pytest.mark.parametrize("name", ["heat", "mlp_step", "softmax", "column_moments"])
def test_peak_memory_is_what_explain_lists(real_backend, name):
    function, inputs = WORKLOADS[name].build(af, "cpu/10")
    inputs, report = af.device_put(inputs), af.explain(function, *inputs)
    gc.collect()
    af.device_gc()
    before = af.memory_info().in_use
    results = af.tree.leaves(af.jit(function)(*inputs))
    listed = [*results, *report.buffers]
    rounded = sum(x.nbytes * 1.125 + 512 for x in listed)  # as the pool rounds sizes up
    assert sum(af.memory_info()) - before <= rounded


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_a_polynomial_from_degree_zero_computes_no_power(backend, dtype):
    def program(xp, x):
        return x**0, sum(xp.where(xp.isfinite(x), x, 1) ** n for n in range(5))

    x = np.array([0, -0.0, 2, -3, np.inf, np.nan], dtype)
    check(program, x, mode=af.jit)
    assert all("power" not in kernel.source for kernel in explain(program, xp.asarray(x)).kernels)


def test_long_sums_that_a_short_product_reads_run_side_by_side(backend):
    def program(xp, x, v):
        return (x * v).sum(1) @ x[:, :6]

    inputs = sample((6, 20_000), "float64"), sample(20_000, "float64")
    check(program, *inputs, mode=af.jit, ulps=64, scale=1000)
    assert len(explain(program, *inputs).kernels) > 1


def test_a_processor_computes_costly_values_ahead_of_their_scatter():
    def program(xp, x, places):
        return xp.zeros(len(x)).at[places].add(xp.exp(xp.sin(x)) * xp.tanh(x) + xp.log(x))

    with af.use_backend("cpu"):
        report = explain(program, xp.ones(10**5), xp.ones(10**5, int))
    assert "on one thread" in report.kernels[-1].summary and "exp" not in report.kernels[-1].source


def test_a_transposed_piece_is_joined_without_divisions(backend):
    def program(xp, x):
        return xp.concatenate([x.mT.reshape(3, -1), x[:, 0]], 1)

    x = sample((3, 300, 500), "float32")
    check(program, x, mode=af.jit)
    assert any(" x " in kernel.summary for kernel in explain(program, x).kernels)  # in tiles


def test_a_write_through_a_mask_joins_the_product_before_it():
    with af.use_backend("cpu"):
        x, w = xp.ones((500, 20)), xp.ones((20, 100))
        assert len(af.explain(lambda x, w: (y := x @ w).at[y < 0].set(0), x, w).kernels) == 1
