"""An N-body system, by leapfrog steps over all pairs."""

import numpy as np

n, dt, softening = 1500, 0.01, 0.1
rng = np.random.default_rng(17)
mass = 20.0 * np.ones((n, 1)) / n
pos, vel = rng.normal(size=(n, 3)), rng.normal(size=(n, 3))
vel -= np.mean(mass * vel, 0) / np.mean(mass)


def acceleration(pos):
    x, y, z = pos[:, 0:1], pos[:, 1:2], pos[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    inv_r3 = dx**2 + dy**2 + dz**2 + softening**2
    inv_r3[inv_r3 > 0] = inv_r3[inv_r3 > 0] ** (-1.5)
    return np.hstack([(d * inv_r3) @ mass for d in (dx, dy, dz)])


history = np.zeros((n, 3, 40))
acc = acceleration(pos)
for step in range(40):
    vel += acc * dt / 2
    pos += vel * dt
    acc = acceleration(pos)
    vel += acc * dt / 2
    history[:, :, step] = pos
print(0.5 * np.sum(mass * vel**2), history.std())
