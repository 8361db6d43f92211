"""Loops of many small steps, as users of JAX write them.

Each is a function of `lib` and its arrays, as in the wide set, and has the same size on every kind
of device. All are well conditioned: those that take decisions on computed values use float64.
"""

import numpy as np

from benchmarks.programs import doubles
from benchmarks.workloads import uniform


def cholesky_by_entries(lib, a):
    xp, loop = lib.numpy, lib.lax.fori_loop

    def remainder(i, j, low):
        return loop(0, j, lambda k, rest: rest - low[i, k] * low[j, k], a[i, j])

    def row(i, low):
        low = loop(0, i, lambda j, low: low.at[i, j].set(remainder(i, j, low) / low[j, j]), low)
        return low.at[i, i].set(xp.sqrt(remainder(i, i, low)))

    return loop(0, len(a), row, xp.zeros_like(a))


def gram_schmidt(lib, a):
    xp, n = lib.numpy, a.shape[1]

    def column(k, state):
        def remove(j, state):
            q, r = state
            share = q[:, k] @ q[:, j]
            return q.at[:, j].add(-share * q[:, k]), r.at[k, j].set(share)

        q, r = state
        length = xp.linalg.norm(q[:, k])
        state = q.at[:, k].set(q[:, k] / length), r.at[k, k].set(length)
        return lib.lax.fori_loop(k + 1, n, remove, state)

    return lib.lax.fori_loop(0, n, column, (a, xp.zeros((n, n), a.dtype)))


def matrix_chain(lib, sides):
    """The fewest multiplications for the product of each run of matrices."""
    xp, n = lib.numpy, len(sides) - 1
    splits = xp.arange(1, n)

    def diagonal(span, cost):
        def entry(i, cost):
            j = i + span
            totals = cost[i, :-1] + cost[1:, j] + sides[i] * sides[1:-1] * sides[j + 1]
            return cost.at[i, j].set(xp.where((splits > i) & (splits <= j), totals, 2**30).min())

        return lib.lax.fori_loop(0, n - span, entry, cost)

    return lib.lax.fori_loop(1, n, diagonal, xp.zeros((n, n), sides.dtype))


def knapsack(lib, weights, values):
    xp, capacity = lib.numpy, 4 * len(weights)
    loads = xp.arange(capacity + 1)

    def offer(best, item):
        weight, value = item
        with_it = xp.where(loads >= weight, best[xp.maximum(loads - weight, 0)] + value, 0)
        return xp.maximum(best, with_it), with_it > best

    def unpack(load, item):
        weight, takes = item
        return load - weight * takes[load], takes[load]

    best, table = lib.lax.scan(offer, xp.zeros(capacity + 1, values.dtype), (weights, values))
    return best, lib.lax.scan(unpack, capacity, (weights, table), reverse=True)[1]


def gauss_seidel(lib, u, source):
    loop, n = lib.lax.fori_loop, len(u)

    def relax(i, j, u):
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        return u.at[i, j].set(0.25 * (around + source[i, j]))

    def sweep(_, u):
        return loop(1, n - 1, lambda i, u: loop(1, n - 1, lambda j, u: relax(i, j, u), u), u)

    return loop(0, 10, sweep, u)


def alternating_directions(lib, u):
    """The heat equation by Peaceman and Rachford's method, with Thomas's for each line."""
    xp, n, rate = lib.numpy, len(u), 0.5

    def half_step(u):
        def eliminate(j, state):
            p, q = state
            right = rate * (u[:-2, j] + u[2:, j]) + (1 - 2 * rate) * u[1:-1, j]
            pivot = 1 + 2 * rate - rate * p[:, j - 1]
            p = p.at[:, j].set(rate / pivot)
            return p, q.at[:, j].set((right + rate * q[:, j - 1]) / pivot)

        def substitute(step, v):
            j = n - 1 - step
            return v.at[1:-1, j].set(p[:, j] * v[1:-1, j + 1] + q[:, j])

        empty = xp.zeros_like(u[1:-1]), xp.zeros_like(u[1:-1])
        p, q = lib.lax.fori_loop(1, n - 1, eliminate, empty)
        return lib.lax.fori_loop(1, n - 1, substitute, xp.zeros_like(u)).T

    return lib.lax.fori_loop(0, 16, lambda _, u: half_step(u), u)


def conjugate_gradients(lib, b):
    xp = lib.numpy

    def laplacian(u):
        padded = xp.pad(u, 1)
        return 4 * u - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]

    def step(state):
        x, residual, direction, square = state
        image = laplacian(direction)
        length = square / xp.vdot(direction, image)
        residual = residual - length * image
        new = xp.vdot(residual, residual)
        return x + length * direction, residual, residual + new / square * direction, new

    first = xp.vdot(b, b)
    return lib.lax.while_loop(lambda s: s[3] > 1e-16 * first, step, (0 * b, b, b, first))[0]


def adaptive_ode(lib, start, end):
    """Van der Pol's oscillator by Bogacki and Shampine's pair."""
    xp = lib.numpy

    def slope(y):
        return xp.array([y[1], 2 * (1 - y[0] ** 2) * y[1] - y[0]])

    def step(state):
        t, y, k1, h = state
        h = xp.minimum(h, end - t)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + 3 * h / 4 * k2)
        new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
        k4 = slope(new)
        error = xp.linalg.norm(h * (-5 * k1 / 72 + k2 / 12 + k3 / 9 - k4 / 8)) / 1e-6
        good, factor = error <= 1, xp.clip(0.9 * (error + 1e-9) ** (-1 / 3), 0.2, 5)
        return xp.where(good, t + h, t), xp.where(good, new, y), xp.where(good, k4, k1), h * factor

    return lib.lax.while_loop(lambda s: s[0] < end, step, (0.0, start, slope(start), 0.01))[1]


def adaptive_odes(lib, starts, end):
    return lib.vmap(lambda start: adaptive_ode(lib, start, end))(starts)


def particle_filter(lib, readings, noise, offsets):
    xp, count = lib.numpy, noise.shape[1]

    def step(particles, given):
        reading, kicks, offset = given
        particles = 0.6 * particles + 0.3 * xp.sin(particles) + kicks  # it must contract
        weights = xp.exp(-0.5 * (reading - particles) ** 2)
        weights = weights / weights.sum()
        parents = xp.searchsorted(xp.cumsum(weights), (xp.arange(count) + offset) / count)
        return particles[xp.minimum(parents, count - 1)], weights @ particles

    return lib.lax.scan(step, noise[0], (readings, noise, offsets))[1]


def metropolis(lib, precision, jumps, thresholds):
    xp = lib.numpy

    def step(state, given):
        (x, energy), (jump, threshold) = state, given
        proposal = x + jump
        proposed = 0.5 * proposal @ precision @ proposal + 0.1 * xp.sum(proposal**4)
        accept = xp.log(threshold) < energy - proposed
        state = lib.lax.cond(accept, lambda: (proposal, proposed), lambda: (x, energy))
        return state, state[0]

    return lib.lax.scan(step, (0 * jumps[0], 0.0), (jumps, thresholds))[1]


def langevin_chains(lib, precision, starts):
    """Each chain draws its own random numbers as it goes."""
    gradient = lib.grad(lambda x: 0.5 * x @ precision @ x + 0.1 * lib.numpy.sum(x**4))

    def step(_, state):
        key, fresh = lib.random.split(state[0])
        x = state[1]
        return key, x - 0.02 * gradient(x) + 0.2 * lib.random.normal(fresh, x.shape, x.dtype)

    keys = lib.random.split(lib.random.key(0), len(starts))
    return lib.vmap(lambda *state: lib.lax.fori_loop(0, 200, step, state)[1])(keys, starts)


def spectral_burgers(lib, u):
    """The midpoint rule, with an integrating factor for the viscosity."""
    xp, n, dt = lib.numpy, len(u), 0.001
    k = xp.arange(n // 2 + 1, dtype=u.dtype)
    decay = xp.exp(-0.02 * k * k * dt / 2)

    def advection(spectrum):
        return -0.5j * k * (k < n / 3) * xp.fft.rfft(xp.fft.irfft(spectrum, n) ** 2)

    def step(_, spectrum):
        middle = decay * (spectrum + dt / 2 * advection(spectrum))
        return decay * (decay * spectrum + dt * advection(middle))

    return xp.fft.irfft(lib.lax.fori_loop(0, n, step, xp.fft.rfft(u)), n)


def lstm_gradient(lib, weights, inputs):
    xp, sigmoid = lib.numpy, lib.nn.sigmoid

    def loss(weights):
        def step(state, x):
            h, c = state
            i, f, g, o = xp.split(x @ weights[0] + h @ weights[1] + weights[2], 4, -1)
            c = sigmoid(f + 1) * c + sigmoid(i) * xp.tanh(g)
            h = sigmoid(o) * xp.tanh(c)
            return (h, c), h

        zero = xp.zeros((inputs.shape[1], len(weights[1])), inputs.dtype)
        return xp.mean(lib.lax.scan(step, (zero, zero), inputs)[1] ** 2)

    return lib.grad(loss)(weights)


def definite(n):
    half = doubles(0, -1, 1, n, n)
    return half @ half.T / n + np.eye(n)


def whole(seed, low, high, n):
    return np.random.default_rng(seed).integers(low, high, n)


def lstm_inputs(steps, width):
    shapes = (width // 2, 4 * width), (width, 4 * width), (4 * width,)
    weights = [uniform(seed, -0.15, 0.15, *shape) for seed, shape in enumerate(shapes)]
    return weights, uniform(3, -1, 1, steps, width // 4, width // 2)


# A program, its inputs as a function of some extents, and those extents: tiny, and for timing.
LOOPS = {
    "loops/cholesky": (cholesky_by_entries, lambda n: [definite(n)], [5], [32]),
    "loops/gram schmidt": (gram_schmidt, lambda n: [uniform(0, -1, 1, 4 * n, n)], [5], [80]),
    "loops/matrix chain": (matrix_chain, lambda n: [whole(0, 2, 60, n + 1)], [6], [80]),
    "loops/knapsack": (knapsack, lambda n: [whole(0, 1, 30, n), whole(1, 1, 99, n)], [7], [500]),
    "loops/gauss seidel": (
        gauss_seidel,
        lambda n: [uniform(0, 0, 1, n, n), uniform(1, -1, 1, n, n)],
        [5],
        [26],
    ),
    "loops/adi": (alternating_directions, lambda n: [doubles(0, 0, 1, n, n)], [6], [128]),
    "loops/conjugate gradients": (
        conjugate_gradients,
        lambda n: [doubles(0, -1, 1, n, n)],
        [3],
        [128],
    ),
    "loops/adaptive ode": (
        adaptive_ode,
        lambda end: [np.array([2.0, 0.0]), np.array(end)],
        [0.5],
        [30.0],
    ),
    "loops/adaptive odes": (
        adaptive_odes,
        lambda n, end: [doubles(0, 0.5, 2, n, 2), np.array(end)],
        [3, 0.5],
        [1000, 10.0],
    ),
    "loops/particle filter": (
        particle_filter,
        lambda steps, n: [
            doubles(0, -1, 2, steps),
            doubles(1, -1, 1, steps, n),
            doubles(2, 0, 1, steps),
        ],
        [4, 9],
        [300, 2000],
    ),
    "loops/metropolis": (
        metropolis,
        lambda steps, n: [definite(n), doubles(1, -1, 1, steps, n), doubles(2, 1e-9, 1, steps)],
        [9, 3],
        [3000, 10],
    ),
    "loops/langevin chains": (
        langevin_chains,
        lambda chains, n: [definite(n).astype("f4"), uniform(1, -1, 1, chains, n)],
        [2, 3],
        [512, 10],
    ),
    "loops/spectral": (
        spectral_burgers,
        lambda n: [0.5 + np.sin(np.arange(n) * 2 * np.pi / n)],
        [8],
        [512],
    ),
    "loops/lstm gradient": (lstm_gradient, lstm_inputs, [3, 8], [200, 64]),
}
