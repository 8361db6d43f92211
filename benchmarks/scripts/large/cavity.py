"""Flow in a lid-driven cavity, by finite differences and a pressure Poisson equation."""

import numpy as np

n, steps, sweeps = 1025, 20, 20
h, dt, nu = 2 / (n - 1), 1e-6, 0.1
u, v, p, b = (np.zeros((n, n)) for _ in range(4))


def ddx(f):
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)


def ddy(f):
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def neighbours(f):
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


for _ in range(steps):
    un, vn = u.copy(), v.copy()
    b[1:-1, 1:-1] = (ddx(u) + ddy(v)) / dt - ddx(u) ** 2 - 2 * ddy(u) * ddx(v) - ddy(v) ** 2
    for _ in range(sweeps):
        pn = p.copy()
        p[1:-1, 1:-1] = (neighbours(pn) - h**2 * b[1:-1, 1:-1]) / 4
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[:, 0] = p[:, 1]
        p[-1, :] = 0
    for f, old, slope in ((u, un, ddx(p)), (v, vn, ddy(p))):
        advection = un[1:-1, 1:-1] * ddx(old) + vn[1:-1, 1:-1] * ddy(old)
        diffusion = nu * (neighbours(old) - 4 * old[1:-1, 1:-1]) / h**2
        f[1:-1, 1:-1] += dt * (diffusion - advection - slope)
    u[-1, :] = 1
print(np.abs(u).sum(), np.abs(v).sum(), np.abs(p).max())
