"""Work leaves a loop's body where it can, and the results stay what they were."""

import numpy as np
import pytest
from outlines import CPU, GPU, assert_pass, assert_unchanged, loop_steps
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax
from benchmarks import wide_workloads


def doubles(*shapes):
    return [sample(shape, "float64", seed) / 4 for seed, shape in enumerate(shapes)]


def halving(x):
    return lax.while_loop(lambda x: x.max() > 0.01, lambda x: x / 2, x)


def test_a_while_loop_carries_its_verdict():
    assert_pass(
        "carry_verdicts",
        halving,
        np.ones(5),
        before="""
        while test:
          reduce[]
          less[]
        while body:
          divide[5]
        """,
        after="""
        reduce[]
        less[]
        while body:
          divide[5]
          reduce[]
          less[]
        while test:
        """,
    )


def test_costly_invariants_are_computed_once():
    def program(a, x):
        return lax.fori_loop(0, 9, lambda _, x: x * xp.exp(a).sum(0) + 2 * a[0], x)

    assert_pass(
        "hoist_invariants",
        program,
        *doubles((4, 5), 5),
        before="""
        repeat body:
          exp[4, 5]
          reduce[5]
          multiply[5]
          multiply[5]
          add[5]
        """,
        after="""
        exp[4, 5]
        reduce[5]
        repeat body:
          multiply[5]
          multiply[5]
          add[5]
        """,
    )


def recurrent(w, xs, reverse=False):
    def step(h, x):
        return xp.tanh(xp.concatenate([x, h], -1) @ w), None

    return lax.scan(step, xp.zeros((*xs.shape[1:-1], w.shape[1])), xs, reverse=reverse)[0]


SPLIT = """
    repeat body:
      matmul[8, 6]
      matmul[8, 6]
      add[8, 6]
      tanh[8, 6]
    """


def test_a_product_with_joined_rows_and_state_is_split():
    before = """
        repeat body:
          concat[8, 11]
          matmul[8, 6]
          tanh[8, 6]
        """
    inputs = doubles((11, 6), (7, 8, 5))
    assert_pass("cut_products", recurrent, *inputs, before=before, after=SPLIT)


def test_only_the_columns_that_are_read_are_multiplied():
    assert_pass(
        "cut_products",
        lambda x, w: lax.fori_loop(0, 9, lambda _, x: (x @ w)[:, 3:], x),
        *doubles((8, 5), (5, 8)),
        before="""
        repeat body:
          matmul[8, 8]
        """,
        after="""
        repeat body:
          matmul[8, 5]
        """,
    )


def test_the_products_of_all_rows_come_before_a_scan():
    assert_pass(
        "hoist_rows",
        recurrent,
        *doubles((11, 6), (7, 8, 5)),
        before=SPLIT,
        after="""
        matmul[56, 6]
        repeat body:
          matmul[8, 6]
          add[8, 6]
          tanh[8, 6]
        """,
    )


def test_a_sum_of_products_becomes_one_product():
    def program(x):
        def step(_, state):
            return xp.sin(state[0]), state[1] + state[0].T @ state[0]

        return lax.fori_loop(0, 7, step, (x, xp.zeros((5, 5))))[1]

    assert_pass(
        "sink_results",
        program,
        *doubles((8, 5)),
        before="""
        repeat body:
          sin[8, 5]
          matmul[5, 5]
          add[5, 5]
        """,
        after="""
        repeat body:
          sin[8, 5]
          update[7, 8, 5]
        matmul[5, 5]
        """,
    )


def test_stacks_that_would_take_much_memory_are_not_made():
    def program(u):
        return lax.scan(lambda u, _: (xp.sin(u), u.mean()), u, length=10_000)[1]

    body = "repeat body:\n  sin[10000]\n  reduce[]\n  divide[]\n  update[10000]"
    assert_pass("sink_results", program, np.ones(10_000), before=f"\n{body}", after=f"\n{body}")


def test_an_update_of_a_computed_array_is_a_choice():
    assert_pass(
        "overlay",
        lambda u: lax.fori_loop(0, 9, lambda _, u: (u * u).at[-1].set(0), u),
        np.ones((4, 5)),
        before="""
        repeat body:
          multiply[4, 5]
          update[4, 5]
        """,
        after="""
        repeat body:
          multiply[4, 5]
          iota[4]
          equal[4, 1]
          select[4, 5]
        """,
    )


def test_blocks_written_into_zeros_are_joined():
    def swapped(_, u):
        return xp.zeros_like(u).at[:2].set(u[3:]).at[3:].set(u[:2])

    assert_pass(
        "join_blocks",
        lambda u: lax.fori_loop(0, 9, swapped, u),
        np.ones(5),
        before="""
        repeat body:
          update[5]
          update[5]
        """,
        after="""
        repeat body:
          concat[5]
        """,
    )


def collatz(x):
    def step(_, x):
        return lax.cond(x.sum() % 2 == 1, lambda: 3 * x + 1, lambda: x // 2)

    return lax.fori_loop(0, 9, step, x)


def test_tiny_branches_become_a_choice():
    assert_pass(
        "merge_branches",
        lambda x: lax.while_loop(lambda x: x > 1, lambda x: lax.cond(x < 9, xp.sqrt, xp.log, x), x),
        np.array(99.0),
        before="""
        while test:
          less[]
        while body:
          less[]
          convert[]
          maximum[]
          minimum[]
          cond[]
        """,
        after="""
        while test:
          less[]
        while body:
          less[]
          convert[]
          maximum[]
          minimum[]
          log[]
          sqrt[]
          equal[]
          select[]
        """,
    )


def test_larger_branches_stay():
    assert len(loop_steps(collatz, np.arange(1000))) == 3


def gated(w, b, xs):
    def step(h, x):
        keep, new = xp.split(xp.concatenate([x, h], -1) @ w.T + b, 2, -1)
        h = xp.tanh(new) + af.nn.sigmoid(keep) * h
        return h, h.mean()

    return lax.scan(step, 0 * xs[0], xs)[1].sum()


def by_columns(w, xs):
    return lax.scan(lambda h, x: (xp.tanh(w @ xp.concatenate([h, x])),) * 2, w[:, 0], xs)[1].sum()


def embedded(table, w, xs):
    def step(i, state):
        h, total = state
        h = xp.cos(h + table[(xs[i] > 0).astype(int)] @ w + xp.exp(xp.sin(xs[i - 2])).max())
        return h, total + h.argmax(0) + (h @ w).sum(0)

    return lax.fori_loop(2, len(xs), step, (xp.zeros((xs.shape[1], len(w))), w[0]))


def edges(u):
    def step(k, u):
        v = u * 3 + 1
        v = v.at[0].set(v[1]).at[:, 0].set(v[:, 1]).at[-1].set(v[k])
        v = v.at[:, k].set(v[:, -2])
        w = lax.dynamic_update_slice(v - u, u[:1, :1], (k - 1, 3 * k))
        return w.at[:, 2].set(u[:, 0]) + xp.zeros_like(u).at[1:3].set(u[2:4]).at[2:5].add(u[:3])

    return lax.fori_loop(0, 4, step, u)


def channel(p):
    def step(_, p):
        p = p.at[1:-1, 1:-1].set((p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]) / 4)
        p = p.at[:, -1].set(p[:, -2])
        return p.at[0].set(p[1]).at[-1].set(0)

    return lax.fori_loop(0, 4, step, p)


def test_a_stencil_and_its_boundaries_are_one_kernel_on_a_gpu():
    assert loop_steps(channel, np.ones((50, 50)), target=GPU) == [(1, 0)]


def solved(a, x):
    def step(state):
        return xp.linalg.solve(a @ a.T + xp.eye(len(a)), state[0]), state[1] + 1

    return lax.while_loop(lambda state: state[1] < 3, step, (x, 0))[0]


PROGRAMS = {
    "branches": (collatz, [np.arange(3)]),
    "no iteration": (halving, [np.zeros(3)]),
    "backwards": (lambda w, xs: recurrent(w, xs, reverse=True), doubles((11, 6), (7, 8, 5))),
    "gates": (af.value_and_grad(gated, (0, 1, 2)), doubles((12, 12), 12, (5, 8, 6))),
    "columns": (af.grad(by_columns), doubles((9, 13), (5, 4))),
    "each example": (
        af.vmap(af.grad(gated), (None, None, 0)),
        doubles((12, 12), 12, (3, 5, 8, 6)),
    ),
    "indexed": (embedded, doubles((2, 6), (6, 6), (9, 7))),
    "edges": (edges, doubles((6, 7))),
    "boundaries": (af.value_and_grad(lambda p: (channel(p) ** 2).sum()), doubles((9, 11))),
    "one factorisation": (solved, doubles((5, 5), 5)),
    "poisson": (lambda x: wide_workloads.poisson(af, x), [np.eye(5)]),
}


@pytest.mark.parametrize("target", [CPU, GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_passes_keep_values(name, target):
    program, inputs = PROGRAMS[name]
    assert_unchanged(program, *inputs, target=target, ulps=16)


@pytest.mark.parametrize("name", ["gates", "edges", "poisson"])
def test_compiled_loops_agree_with_numpy(backend, name, monkeypatch):
    program, inputs = PROGRAMS[name]
    actual = af.jit(program)(*inputs)
    with af.use_backend("cpu") as cpu:
        monkeypatch.setattr(cpu._driver, "compile", cpu._driver.prepare)
        expected = af.device_get(program(*map(xp.asarray, inputs)))
    for ours, theirs in zip(af.tree.leaves(actual), af.tree.leaves(expected), strict=True):
        assert_same(ours, theirs, ulps=32, scale=abs(theirs).max())


@pytest.mark.parametrize(
    ("name", "kernels"),
    [("poisson", [3, 0]), ("shallow water", [2]), ("kalman", [4]), ("gru gradient", [4, 4])],
)
def test_kernels_in_each_iteration_on_a_gpu(name, kernels):
    program, inputs = wide_workloads.cases("cpu")[f"loop/{name}"]
    leaves, structure = af.tree.flatten(inputs())
    steps = loop_steps(lambda *xs: program(af, *structure.unflatten(xs)), *leaves, target=GPU)
    assert steps == [(count, 0) for count in kernels]


def test_examples_of_a_while_loop_wait_for_one_another_only_between_runs():
    def steps(n):
        def step(state):
            return xp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]

    starts = np.array([[1, 2, 27], [6, 7, 97]])
    assert af.jit(af.vmap(steps))(starts[0]).tolist() == [0, 1, 111]
    assert af.jit(af.vmap(af.vmap(steps)))(starts).tolist() == [[0, 1, 111], [8, 16, 118]]
    assert "i1 < " in af.explain(af.vmap(steps), starts[0]).dumps  # a loop within each point


def test_a_scan_stacks_few_residuals_for_its_gradient():
    def loss(h, w):
        def step(_, h):
            return af.nn.sigmoid(h @ w) * h

        return lax.fori_loop(0, 7, step, h).sum()

    h, w = doubles((3, 5), (5, 5))
    assert sum(x.shape[:1] == (7,) for x in af.explain(af.grad(loss), h, w).buffers) == 2
    slope = af.jvp(lambda h: loss(h, w), [h], [np.ones_like(h)])[1]
    assert_same(af.grad(loss)(h, w).sum(), slope, ulps=16)
