"""Flow past a cylinder by the lattice Boltzmann method."""

import numpy as np

nx, ny, tau, steps = 800, 200, 0.6, 60
cxs = np.array([0, 0, 1, 1, 1, 0, -1, -1, -1])
cys = np.array([0, 1, 1, 0, -1, -1, -1, 0, 1])
weights = np.array([4 / 9] + [1 / 9, 1 / 36] * 4)
np.random.seed(42)
F = np.ones((ny, nx, 9)) + 0.01 * np.random.randn(ny, nx, 9)
X, Y = np.meshgrid(range(nx), range(ny))
F[:, :, 3] += 2
cylinder = (X - nx / 4) ** 2 + (Y - ny / 2) ** 2 < (ny / 4) ** 2

for _ in range(steps):
    for i, (cx, cy) in enumerate(zip(cxs, cys, strict=True)):
        F[:, :, i] = np.roll(F[:, :, i], cx, axis=1)
        F[:, :, i] = np.roll(F[:, :, i], cy, axis=0)
    bounced = F[cylinder, :][:, [0, 5, 6, 7, 8, 1, 2, 3, 4]]
    rho = np.sum(F, 2)
    ux = np.sum(F * cxs, 2) / rho
    uy = np.sum(F * cys, 2) / rho
    Feq = np.zeros(F.shape)
    for i, (cx, cy, w) in enumerate(zip(cxs, cys, weights, strict=True)):
        along = cx * ux + cy * uy
        Feq[:, :, i] = rho * w * (1 + 3 * along + 9 * along**2 / 2 - 3 * (ux**2 + uy**2) / 2)
    F += -(1.0 / tau) * (F - Feq)
    F[cylinder, :] = bounced
print(ux.mean(), np.abs(uy).max())
