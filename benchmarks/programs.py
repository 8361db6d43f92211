"""Programs of other kinds than the workloads, mostly in float64, written the JAX way."""

from __future__ import annotations

from typing import Any

import numpy as np

from benchmarks.workloads import Program, Size, Workload, pick, uniform

PROGRAMS: dict[str, Workload] = {}


def program(build: Any) -> Any:
    PROGRAMS[build.__name__] = Workload(build, plain=False, streaming=False)
    return build


def doubles(seed: int, low: float, high: float, *shape: int) -> np.ndarray:
    return uniform(seed, low, high, *shape).astype(np.float64)


@program
def wave_2d(lib: Any, size: Size) -> Program:
    n = pick(size, 15, 800, 3000, 1 / 2)

    def step(_, state):
        ex, ey, hz = state
        ey = ey.at[1:].add(-0.5 * (hz[1:] - hz[:-1]))
        ex = ex.at[:, 1:].add(-0.5 * (hz[:, 1:] - hz[:, :-1]))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return ex, ey, hz.at[:-1, :-1].add(-0.7 * curl)

    def run(*fields):
        return lib.lax.fori_loop(0, 50, step, fields)

    return run, tuple(doubles(seed, 0, 1, n, n) for seed in range(3))


@program
def heat_3d(lib: Any, size: Size) -> Program:
    n, inner = pick(size, 9, 100, 256, 1 / 3), slice(1, -1)

    def step(_, u):
        around = u[2:, inner, inner] + u[:-2, inner, inner] + u[inner, 2:, inner]
        around += u[inner, :-2, inner] + u[inner, inner, 2:] + u[inner, inner, :-2]
        return u.at[inner, inner, inner].set(0.25 * u[inner, inner, inner] + 0.125 * around)

    return (lambda u: lib.lax.fori_loop(0, 50, step, u)), (doubles(0, 0, 1, n, n, n),)


@program
def periodic_flow(lib: Any, size: Size) -> Program:
    xp, n = lib.numpy, pick(size, 15, 800, 3000, 1 / 2)

    def step(_, u):
        around = sum(xp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return u + 0.1 * (around - 4 * u) + 0.05 * u * (1 - u * u)

    return (lambda u: lib.lax.fori_loop(0, 50, step, u)), (doubles(0, -1, 1, n, n),)


@program
def long_formula(lib: Any, size: Size) -> Program:
    xp, n = lib.numpy, pick(size, 101, 2**21, 2**25)
    weights = np.random.default_rng(0).uniform(0.5, 1, (5, 5, 3)).tolist()

    def run(salt, heat, depth):
        root, total = xp.sqrt(salt), 0
        for plane in weights:
            rows = [a + root * (b + root * c) for a, b, c in plane]
            total = total * depth + sum(row * heat**power for power, row in enumerate(rows))
        return xp.log(total) / (1 + xp.exp(-total))

    return run, tuple(doubles(seed, 0.1, 1, n) for seed in range(3))


@program
def tridiagonal_sweeps(lib: Any, size: Size) -> Program:
    xp, systems = lib.numpy, pick(size, 5, 8192, 2**18)

    def solve(below, middle, above, right):
        def forward(last, row):
            scale = 1 / (row[1] - row[0] * last[0])
            last = row[2] * scale, (row[3] - row[0] * last[1]) * scale
            return last, last

        def backward(x, row):
            x = row[1] - row[0] * x
            return x, x

        zero = xp.zeros(systems)
        _, rows = lib.lax.scan(forward, (zero, zero), (below, middle + 4, above, right))
        return lib.lax.scan(backward, zero, rows, reverse=True)[1]

    return solve, tuple(doubles(seed, 0, 1, 128, systems) for seed in range(4))


@program
def shortest_paths(lib: Any, size: Size) -> Program:
    xp, n = lib.numpy, pick(size, 9, 400, 1500, 1 / 3)

    def through(k, lengths):
        return xp.minimum(lengths, lengths[:, k, None] + lengths[k])

    return (lambda edges: lib.lax.fori_loop(0, n, through, edges)), (doubles(0, 0, 1, n, n),)


@program
def cholesky_by_columns(lib: Any, size: Size) -> Program:
    xp, n = lib.numpy, pick(size, 9, 400, 1000, 1 / 3)

    def run(a):
        def column(j, low):
            rest = a[:, j] - low @ low[j]
            return low.at[:, j].set(xp.where(xp.arange(n) >= j, rest / xp.sqrt(rest[j]), 0))

        return lib.lax.fori_loop(0, n, column, xp.zeros_like(a))

    half = doubles(0, -1, 1, n, n)
    return run, (half @ half.T / n + np.eye(n),)


@program
def time_warping(lib: Any, size: Size) -> Program:
    xp, n = lib.numpy, pick(size, 9, 1000, 100, 1 / 2)

    def run(a, b):
        def cell(i, j, table):
            best = xp.minimum(table[i - 1, j - 1], xp.minimum(table[i - 1, j], table[i, j - 1]))
            return table.at[i, j].set(xp.abs(a[i] - b[j]) + best)

        def row(i, table):
            return lib.lax.fori_loop(1, n, lambda j, table: cell(i, j, table), table)

        return lib.lax.fori_loop(1, n, row, xp.full((n, n), 1e9).at[0, 0].set(0))[-1, -1]

    return run, (doubles(0, 0, 1, n), doubles(1, 0, 1, n))


@program
def small_products(lib: Any, size: Size) -> Program:
    xp, n = lib.numpy, pick(size, 5, 2000, 100_000)

    def run(motion, spread):
        def step(_, spread):
            return motion @ spread @ motion.T + 0.1 * xp.eye(3)

        return lib.lax.fori_loop(0, 100, step, spread)

    return lib.vmap(run), (doubles(0, -0.3, 0.3, n, 3, 3), doubles(1, 0, 1, n, 3, 3))


@program
def recurrent_gradient(lib: Any, size: Size) -> Program:
    xp, steps = lib.numpy, pick(size, 5, 500, 500)

    def loss(weights, xs):
        def step(h, x):
            return xp.tanh(h @ weights + x), None

        return xp.sum(lib.lax.scan(step, xp.zeros_like(xs[0]), xs)[0] ** 2)

    return lib.grad(loss), (doubles(0, -0.2, 0.2, 32, 32), doubles(1, -1, 1, steps, 8, 32))
