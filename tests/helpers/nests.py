"""Loop nests of every form, run with every team that is legal for them.

As a script, it checks them all on the default backend, for the race checkers.
"""

import functools
import itertools
from unittest import mock

import numpy as np
from support import assert_same, one_at_a_time, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax
from afarray.compiler import cost
from afarray.compiler.graphs.loops import batches
from afarray.compiler.persistent import teams


def paths(moves, scores):
    def step(best, score):
        best = (best[:, None] + moves).max(0) + score
        return best, best.argmax()

    return lax.scan(step, scores[0], scores)


def triangle(a, b):
    def row(i, x):
        def entry(j, x):
            return x.at[i].add(-a[i, j] * x[j] / (1 + x.sum() ** 2))

        return lax.fori_loop(0, i, entry, x)

    return lax.fori_loop(0, len(a), row, b)


def recurrences(a):
    def row(i, table):
        cell = lambda j, t: t.at[i, j].set(t[i, j] + t[i - 1, j] / 2 - t[i, j - 1] / 3)
        return lax.fori_loop(i, a.shape[1], cell, table)

    return lax.fori_loop(1, len(a), row, a)


def rotation(a, b, c):
    return lax.fori_loop(0, 7, lambda i, s: (s[1], s[2][::-1], s[0] / 2 + s[1].mean()), (a, b, c))


def halving(rows):
    def step(total, row):
        shrink = lambda s: (xp.roll(s[0], 1) * 0.6, s[1] + 1)
        row, count = lax.while_loop(lambda s: abs(s[0]).max() > 0.3, shrink, (row, 0))
        return total + row, count

    return lax.scan(step, rows[0], rows)


def branches(x, rows):
    def step(i, x):
        looped = lambda x: lax.fori_loop(0, i, lambda _, x: x - x.mean() / 2, x)
        return lax.switch(
            i % 3, [lambda x: x.at[i].add(1), looped, lambda x: xp.cumsum(rows[i])], x
        )

    return lax.fori_loop(0, len(rows), step, x)


def relaxation(u):
    def sweep(state):
        u, _, count = state
        new = u.at[1:-1, 1:-1].set((u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4)
        return new, abs(new - u).max(), count + 1

    return lax.while_loop(lambda s: (s[1] > 1e-3) & (s[2] < 19), sweep, (u, u.max(), 0))


def counts(values):
    def step(bins, row):
        return bins.at[(row > 0) + 2 * (bins[0] % 2)].add(1), row.astype("float16") > 1

    return lax.scan(step, xp.zeros(4, "int32"), values)


def problems(motion, state):
    def step(carry, _):
        spread, clock = carry
        spread = xp.tanh(motion @ spread.T) / (1 + clock)
        return (spread, clock * 0.9), spread.sum(1)

    return lax.scan(step, (state, np.float32(1)), length=5)


# A program, and the shapes of its operands.
NESTS = {
    "paths": (paths, [(37, 37), (9, 37)]),
    "triangle": (triangle, [(7, 7), (7,)]),
    "recurrences": (recurrences, [(4, 300)]),
    "rotation": (rotation, [(70,)] * 3),
    "halving": (halving, [(4, 45)]),
    "branches": (branches, [(50,), (8, 50)]),
    "relaxation": (relaxation, [(70, 67)]),
    "counts": (counts, [(6, 90)]),
    "problems": (af.vmap(problems), [(3, 6, 6)] * 2),
    "coupled": (
        lambda x: lax.fori_loop(0, 4, lambda _, x: x[::-1] / 2 + x.sum(1)[:, None] / 50, x),
        [(5, 40)],
    ),
}


def each_team():
    """Yield until each nest compiled meanwhile has had each of its teams, and then none."""
    remaining, proposed = [True], teams._Chooser._teams
    for number in itertools.takewhile(lambda _: any(remaining), itertools.count()):
        remaining.clear()

        def forced(chooser, step, number=number):
            found = list(proposed(chooser, step))
            remaining.append(number < len(found))
            return [(-1e30, team) for _, team in found[number : number + 1]]

        with mock.patch.object(teams._Chooser, "_teams", forced):
            yield


@functools.cache
def expected(name):
    program, shapes = NESTS[name]
    inputs = [sample(shape, "float32", seed) for seed, shape in enumerate(shapes)]
    driver = af.devices("cpu")[0]._driver
    with af.use_backend("cpu"), mock.patch.object(driver, "compile", driver.prepare):
        return inputs, af.device_get(af.tree.leaves(af.jit(program)(*inputs)))


def check_nest(name, cramped):
    """A `cramped` kernel is suspended at every iteration, and has little local memory.

    There a `while` goes by batches sooner, too.
    """
    inputs, results = expected(name)
    driver = af.devices()[af.get_device()]._driver
    target = driver.target
    if cramped:
        target = type(target)(**vars(target) | {"local_bytes": min(target.local_bytes, 2**13)})
    budget = 1 if cramped else cost._LAUNCH_WORK
    with (
        mock.patch.object(driver, "target", target),
        mock.patch.object(cost, "_LAUNCH_WORK", budget),
        mock.patch.object(batches, "_ONE_GROUP", 1000 if cramped else batches._ONE_GROUP),
    ):
        for _ in each_team():
            program = af.jit(lambda *xs: NESTS[name][0](*xs))
            for ours, theirs in zip(af.tree.leaves(program(*inputs)), results, strict=True):
                assert_same(ours, theirs, 32, 8, name)


if __name__ == "__main__":
    device = af.devices()[0]._driver
    device.build = one_at_a_time(device.build)  # or Oclgrind crashes
    for case in itertools.product(NESTS, (False, True)):
        check_nest(*case)
