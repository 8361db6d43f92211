"""A wave from a point source, by finite differences in time, with a probe read at each step."""

import numpy as np

nx, ny = 1200, 1000
ez, hx, hy = np.zeros((nx, ny)), np.zeros((nx, ny - 1)), np.zeros((nx - 1, ny))
permittivity = np.ones((nx, ny))
permittivity[620:700, :] = 4
probe = []
for t in range(200):
    hx -= 0.5 * (ez[:, 1:] - ez[:, :-1])
    hy += 0.5 * (ez[1:, :] - ez[:-1, :])
    curl = np.diff(hy, axis=0)[:, 1:-1] - np.diff(hx, axis=1)[1:-1, :]
    ez[1:-1, 1:-1] += 0.5 * curl / permittivity[1:-1, 1:-1]
    ez[nx // 2, ny // 2] += np.sin(0.2 * t)
    probe.append(ez[630, 500])
print(np.sum(ez**2), max(probe))
