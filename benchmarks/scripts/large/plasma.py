"""The two-stream instability, by particles in cells."""

import numpy as np

n, cells, box, dt = 1_000_000, 400, 50.0, 0.1
dx = box / cells
np.random.seed(42)
pos = np.random.rand(n) * box
vel = np.random.randn(n) + 3
vel[n // 2 :] *= -1
vel *= 1 + 0.1 * np.sin(2 * np.pi * pos / box)
k = 2 * np.pi * np.fft.rfftfreq(cells, dx)
k[0] = np.inf
for _ in range(40):
    j = np.floor(pos / dx).astype(int)
    right = pos / dx - j
    after = np.mod(j + 1, cells)
    density = np.bincount(j, 1 - right, cells) + np.bincount(after, right, cells)
    field = np.fft.irfft(1j * np.fft.rfft(density * cells / n) / k)
    vel -= dt * ((1 - right) * field[j] + right * field[after])
    pos = np.mod(pos + vel * dt, box)
print(np.mean(vel**2), np.abs(field).max())
