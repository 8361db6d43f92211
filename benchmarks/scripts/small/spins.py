"""The Ising model, one random spin at a time."""

import numpy as np

np.random.seed(7)
n = 32
spins = 2 * np.random.randint(2, size=(n, n)) - 1
for _ in range(100_000):
    a, b = np.random.randint(0, n), np.random.randint(0, n)
    field = spins[(a + 1) % n][b] + spins[a - 1][b] + spins[a][(b + 1) % n] + spins[a][b - 1]
    if np.random.rand() < np.exp(-0.8 * spins[a, b] * field):
        spins[a, b] *= -1
print(np.sum(spins))
