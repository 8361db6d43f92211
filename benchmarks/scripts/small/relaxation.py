"""Gauss-Seidel sweeps, one element at a time."""

import numpy as np

n = 400
T = np.zeros((n, n))
T[0, :] = 100
for _ in range(4):
    for i in range(1, n - 1):
        for j in range(1, n - 1):
            T[i, j] = 0.25 * (T[i + 1, j] + T[i - 1, j] + T[i, j + 1] + T[i, j - 1])
print(T.mean())
