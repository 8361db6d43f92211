"""Loops and branches, textbook programs made of them, and the rest of `lax`."""

import numpy as np
import pytest
from support import assert_same, run_script, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax


def test_loops_take_python_scalars_and_promote_their_state(backend, mode):
    def program(x, n):
        total = lax.fori_loop(0, 4, lambda i, total: total + x[i] * i, 0)
        steps, _ = lax.while_loop(lambda s: s[1] < n, lambda s: (s[0] + 1, s[1] * 2), (0, 1))
        _, rows = lax.scan(lambda s, row: (s + row, s), 0.0, x, reverse=True)
        return total, steps, rows, lax.fori_loop(n, 2, lambda i, s: s + 1, 7)

    total, steps, rows, untouched = mode(program)(xp.asarray(np.float32([1, 2, 3, 4])), 100)
    assert_same(total, np.float32(20))
    assert_same(rows, np.float32([9, 7, 4, 0]))
    assert (steps.item(), untouched.item()) == (7, 7)


def test_nested_loops_with_traced_bounds_and_closures(backend):
    @af.jit
    def triangle(a, n):
        def row(i, state):
            total, marks = state
            total = lax.fori_loop(i, n, lambda j, total: total + a[i, j] * a.max(), total)
            return total, lax.cond(i % 2 == 0, lambda: marks.at[i].set(total), lambda: marks)

        return lax.fori_loop(0, n, row, (0, xp.zeros(30, int)))

    a = sample((30, 30), "int64")
    for n in (0, 1, 7, 30):
        sums = np.cumsum(np.triu(a[:n, :n]).sum(1)) * a.max()
        total, marks = triangle(a, np.int32(n))
        assert total.item() == (sums[-1] if n else 0)
        assert marks[:n:2].tolist() == sums[::2].tolist()


@pytest.mark.parametrize("mixing", [xp.asarray, xp.flip], ids=["one kernel", "one per iteration"])
def test_carries_that_swap_repeat_and_come_from_outside(backend, mixing):
    def step(_, state, outside):
        a, b, c, d, e = state
        fresh = mixing(a) + c
        return b, fresh, d, outside, fresh.reshape(e.shape)

    def program(x, y, loop):
        return *loop(0, 5, lambda i, state: step(i, state, y), (x, x, y * 2, x, y[:, None])), x

    def plain_loop(first, end, body, state):
        for i in range(first, end):
            state = body(i, state)
        return state

    x, y = xp.asarray(sample(40, "int64")), xp.asarray(sample(40, "int64", seed=1))
    ours = af.jit(lambda x, y: program(x, y, lax.fori_loop))(x, y)
    with af.use_backend("cpu"):
        for result, expected in zip(ours, program(*af.device_put((x, y)), plain_loop), strict=True):
            assert_same(result, expected)
    assert_same(x, sample(40, "int64"))


def test_switch_clamps_and_branches_promote(backend, mode):
    choose = mode(
        lambda n, x: lax.switch(
            n, [lambda x: (x, 0), lambda x: (-x, x[0]), lambda x: (x * x, 1.5)], x
        )
    )
    x = xp.asarray(np.float32([2, 3]))
    results = [choose(xp.asarray(n), x) for n in (-4, 1, 9)]
    assert [(a.tolist(), b.item()) for a, b in results] == [
        ([2, 3], 0),
        ([-2, -3], 2),
        ([4, 9], 1.5),
    ]
    assert results[0][1].dtype == np.float32


def test_empty_loops_and_states(backend):
    def program(x):
        nothing = lax.scan(lambda s, row: (s + row, row * 2), x.sum(0), x[:0])
        return nothing, lax.scan(lambda s, row: (s + 1, row[:0]), x[0, :0], x)

    (total, rows), (state, stacked) = af.jit(program)(np.ones((2, 3)))
    assert (total.tolist(), rows.shape, state.shape, stacked.shape) == (
        [2] * 3,
        (0, 3),
        (0,),
        (2, 0),
    )


def test_lu_and_cholesky_with_masks(backend):
    def lu(a):
        below = xp.arange(len(a))

        def eliminate(k, a):
            factors = xp.where(below > k, a[:, k] / a[k, k], 0)
            a = a - xp.outer(factors, xp.where(below > k, a[k], 0))
            return a.at[:, k].set(xp.where(below > k, factors, a[:, k]))

        return lax.fori_loop(0, len(a), eliminate, a)

    def cholesky(a):
        def column(j, low):
            rest = a[:, j] - low @ low[j]
            return low.at[:, j].set(xp.where(xp.arange(len(a)) >= j, rest / xp.sqrt(rest[j]), 0))

        return lax.fori_loop(0, len(a), column, xp.zeros_like(a))

    a = sample((40, 40), "float64")
    a = a @ a.T / 40 + np.eye(40)
    packed = np.asarray(af.jit(lu)(a))
    assert_same((np.tril(packed, -1) + np.eye(40)) @ np.triu(packed), a, ulps=8, scale=1)
    assert_same(af.jit(cholesky)(a), np.linalg.cholesky(a), ulps=4, scale=1)


def tridiagonal_solve(below, middle, above, right):
    def forward(last, row):
        scale = row[1] - row[0] * last[0]
        last = row[2] / scale, (row[3] - row[0] * last[1]) / scale
        return last, last

    _, rows = lax.scan(forward, (0.0, 0.0), (below, middle, above, right))
    return lax.scan(lambda x, row: (row[1] - row[0] * x,) * 2, 0.0, rows, reverse=True)[1]


def test_tridiagonal_solves_are_a_kernel_a_sweep(backend):
    below, middle, above, right = sample((4, 300, 20), "float64")
    solve = af.vmap(tridiagonal_solve)
    x = np.asarray(af.jit(solve)(below, middle + 7, above, right))
    padded = np.pad(x, ((0, 0), (1, 1)))
    product = below * padded[:, :-2] + (middle + 7) * x + above * padded[:, 2:]
    assert_same(product, right, ulps=8, scale=1)
    report = af.explain(solve, below, middle, above, right)
    assert sum("state" in kernel.source for kernel in report.kernels) == 2
    assert report.copies == ()


def test_edit_distance_by_a_table(backend):
    def distance(a, b):
        table = xp.zeros((len(a) + 1, len(b) + 1), int)
        table = table.at[0].set(xp.arange(len(b) + 1)).at[:, 0].set(xp.arange(len(a) + 1))

        def cell(i, j, table):
            change = table[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            return table.at[i, j].set(
                xp.minimum(change, xp.minimum(table[i - 1, j], table[i, j - 1]) + 1)
            )

        def row(i, table):
            return lax.fori_loop(1, len(b) + 1, lambda j, table: cell(i, j, table), table)

        return lax.fori_loop(1, len(a) + 1, row, table)[-1, -1]

    words = [np.frombuffer(word, "uint8") for word in (b"intention", b"executions")]
    assert af.jit(distance)(*words).item() == 6
    assert af.explain(distance, *words).copies == ()


def test_a_stencil_in_three_dimensions_copies_only_before_its_loop(backend):
    inside = (slice(1, -1),) * 3

    def smoothed(u):
        shifted = (
            (*inside[:axis], part, *inside[axis + 1 :])
            for axis in range(3)
            for part in (slice(2, None), slice(-2))
        )
        return sum(u[window] for window in shifted) / 6

    def program(u):
        return lax.fori_loop(0, 7, lambda _, u: u.at[inside].set(smoothed(u)).at[0].set(1), u)

    u = sample((12, 13, 14), "float64")
    ours, report = af.jit(program)(u), af.explain(program, u)
    for _ in range(7):
        u[inside] = smoothed(u)
        u[0] = 1
    assert_same(ours, u, ulps=2, scale=1)
    whole = "a whole repeat" in report.kernels[-1].summary
    assert len(report.copies) <= 2 and len(report.kernels) <= (3 if whole else 4)


def test_an_rnn_and_its_gradient(backend):
    def loss(weights, xs, scan):
        def step(h, x):
            h = xp.tanh(h @ weights[0] + x @ weights[1])
            return h, xp.sum(h * h)

        return xp.mean(scan(step, xp.zeros((20, 24)), xs)[1])

    def unrolled(step, state, xs):
        ys = []
        for x in xs:
            state, y = step(state, x)
            ys.append(y)
        return state, xp.stack(ys)

    weights = sample((24, 24), "float64") / 9, sample((5, 24), "float64", seed=1) / 3
    xs = sample((9, 20, 5), "float64", seed=2)
    ours = af.jit(af.grad(loss), static_argnums=2)(weights, xs, lax.scan)
    with af.use_backend("cpu"):
        for result, expected in zip(
            ours, af.grad(loss)(*af.device_put((weights, xs)), unrolled), strict=True
        ):
            assert_same(result, expected, ulps=16, scale=1)


def sweep(x, a):
    return lax.fori_loop(1, len(x), lambda i, x: x.at[i].set(xp.sin(x[i - 1]) * a[i] + x[i]), x)


def branching_sweep(x, a):
    def step(i, x):
        return lax.cond(a[i] > 0, lambda: x.at[i].add(x[i - 1] * a[i]), lambda: x)

    return lax.fori_loop(1, len(x), step, x)


def swaps(x, a):
    def step(i, x):
        j = (i * 7) % len(x)
        here, there = x[i], x[j]
        return x.at[i].set(there * a[i]).at[j].set(here)

    return lax.fori_loop(0, len(x), step, x)


def masked_sweep(x, a):
    return lax.fori_loop(
        1, len(x), lambda i, x: xp.where(a[i] > 0, x.at[i].set(x[i - 1] * 0.5), x), x
    )


@pytest.mark.parametrize("differentiate", [False, True], ids=["value", "gradient"])
@pytest.mark.parametrize("program", [sweep, branching_sweep, swaps, masked_sweep])
def test_single_element_updates_take_linear_time(program, differentiate):
    """At this size a whole-array pass in each iteration would take hours, not a second."""

    def function(x, a):
        if differentiate:
            return af.grad(lambda *values: program(*values).sum(), (0, 1))(x, a)
        return [program(x, a)]

    x, a = sample((2, 50), "float64") / 3
    driver = af.devices()[0]._driver
    ours = af.jit(function)(x, a)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "compile", driver.prepare)
        for result, expected in zip(ours, af.jit(function)(x, a), strict=True):
            assert_same(result, expected, ulps=4, scale=1)
    x, a = sample((2, 3_000_000), "float64") / 3
    assert all(np.isfinite(result).all() for result in af.device_get(af.jit(function)(x, a)))


def test_vectors_of_state_stay_in_one_kernel(backend):
    def orbit(state):
        def step(_, state):
            x, y, z = state
            slope = xp.stack([10 * (y - x), x * (28 - z) - y, x * y - z])
            return state + 1e-3 * slope / xp.sqrt(xp.sum(state * state))

        return lax.fori_loop(0, 20, step, state)

    states = sample((100, 3), "float64")
    ours = af.jit(af.vmap(orbit))(states)
    assert len(af.explain(af.vmap(orbit), states).kernels) == 1
    for _ in range(20):
        x, y, z = states.T
        slope = np.stack([10 * (y - x), x * (28 - z) - y, x * y - z], 1)
        states = states + 1e-3 * slope / np.linalg.norm(states, axis=1, keepdims=True)
    assert_same(ours, states, ulps=4, scale=1)


def test_ctrl_c_stops_a_compiled_loop():
    script = """
        import signal, pytest
        forever = af.jit(lambda x, n: af.lax.while_loop(lambda x: x.sum() != n, lambda x: -x, x))
        forever(xp.ones(3), -3)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            forever(xp.ones(3), 0)
        assert forever(xp.ones(3), -3).tolist() == [-1] * 3
    """
    run_script(script, AF_BACKEND="cpu")


def test_slices_top_k_map_and_associative_scan(backend):
    @af.jit
    def program(x, i):
        return [
            lax.dynamic_slice(x, (i, -2), (2, 2)),
            lax.dynamic_slice_in_dim(x, i + 9, 3, axis=1),
            lax.dynamic_index_in_dim(x, i, keepdims=False),
            lax.dynamic_update_slice_in_dim(x, x[:2] * 0, i + 9, 0),
            lax.dynamic_update_index_in_dim(x, x[:, 0], i, 1),
            *lax.top_k(x, 2),
            lax.select(i > 0, x, -x),
            lax.map(xp.max, x, batch_size=2),
            lax.associative_scan(xp.add, x, axis=1),
            lax.associative_scan(xp.matmul, x[:, :4].reshape(5, 2, 2), reverse=True),
        ]

    x = sample((5, 7), "int64")
    best = np.argsort(-x, kind="stable")[:, :2]
    blocks = x[::-1, :4].reshape(5, 2, 2)
    expected = [
        x[1:3, 5:],
        x[:, 4:],
        x[1],
        x * (np.arange(5) < 3)[:, None],
        x[:, [0, 0, 2, 3, 4, 5, 6]],
    ]
    expected += [np.take_along_axis(x, best, 1), best.astype("int32"), x, x.max(1), x.cumsum(1)]
    expected.append(
        [np.linalg.multi_dot([np.eye(2, dtype=int), *blocks[:n]]) for n in range(5, 0, -1)]
    )
    for result, wanted in zip(program(x, 1), expected, strict=True):
        assert_same(result, wanted)


def test_a_loop_stays_out_of_one_kernel_if_points_would_share_its_rows(backend):
    def body(i, state):
        total, rows = state
        return total + rows[i, :3, None], lax.dynamic_update_index_in_dim(
            rows, xp.full(8, i + 100), i, 0
        )

    total, _ = lax.fori_loop(0, 4, body, (xp.zeros((3, 5), int), xp.ones((4, 8), int)))
    assert_same(total, np.full((3, 5), 4))
