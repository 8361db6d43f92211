"""The Lorenz system, by Runge-Kutta steps on a vector of three."""

import numpy as np


def slope(state):
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


dt = 0.0002
path = np.empty((30_000, 3))
path[0] = [1, 1, 1]
for i in range(len(path) - 1):
    k1 = slope(path[i])
    k2 = slope(path[i] + dt / 2 * k1)
    k3 = slope(path[i] + dt / 2 * k2)
    k4 = slope(path[i] + dt * k3)
    path[i + 1] = path[i] + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
print(*path.mean(axis=0))
