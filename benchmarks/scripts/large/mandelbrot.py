"""The Mandelbrot set, with a mask of the points that are still inside."""

import numpy as np

x, y = np.linspace(-2.25, 0.75, 1500), np.linspace(-1.25, 1.25, 1250)
C = x + y[:, None] * 1j
Z = np.zeros_like(C)
N = np.zeros(C.shape, dtype=int)
for n in range(60):
    inside = np.abs(Z) < 2
    N[inside] = n
    Z[inside] = Z[inside] ** 2 + C[inside]
print(N.mean())
