"""Burgers' equation on a short line."""

import numpy as np

x = np.linspace(0, 2 * np.pi, 201)
dx, dt, nu = x[1] - x[0], 1e-4, 0.07
u = 4 + np.sin(x)
for _ in range(40_000):
    un = u.copy()
    advection = un[1:-1] * (un[1:-1] - un[:-2]) / dx
    u[1:-1] = un[1:-1] + dt * (nu * (un[2:] - 2 * un[1:-1] + un[:-2]) / dx**2 - advection)
    u[0], u[-1] = u[-2], u[1]
print(u.max(), u.min())
