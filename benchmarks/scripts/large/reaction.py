"""The Gray-Scott reaction and diffusion, on views of two padded grids."""

import numpy as np

n, feed, kill = 1024, 0.06, 0.062
U, V = np.zeros((n + 2, n + 2)), np.zeros((n + 2, n + 2))
u, v = U[1:-1, 1:-1], V[1:-1, 1:-1]
u[...] = 1.0
U[400:600, 400:600], V[400:600, 400:600] = 0.5, 0.25
np.random.seed(0)
u += 0.05 * np.random.random((n, n))
v += 0.05 * np.random.random((n, n))
for _ in range(200):
    Lu = U[:-2, 1:-1] + U[1:-1, :-2] - 4 * U[1:-1, 1:-1] + U[1:-1, 2:] + U[2:, 1:-1]
    Lv = V[:-2, 1:-1] + V[1:-1, :-2] - 4 * V[1:-1, 1:-1] + V[1:-1, 2:] + V[2:, 1:-1]
    uvv = u * v * v
    u += 0.16 * Lu - uvv + feed * (1 - u)
    v += 0.08 * Lv + uvv - (feed + kill) * v
print(u.mean(), v.mean())
