"""A condensate in a trap, by split steps with FFTs."""

import numpy as np

n, dt = 1024, 1e-3
x = np.linspace(-8, 8, n, endpoint=False)
k = 2 * np.pi * np.fft.fftfreq(n, x[1] - x[0])
xx, yy = np.meshgrid(x, x)
kinetic = np.exp(-0.5j * dt * (k[:, None] ** 2 + k**2))
psi = np.exp(-((xx - 1) ** 2 + yy**2) / 2).astype(complex)
for _ in range(25):
    psi *= np.exp(-1j * dt * (0.5 * (xx**2 + yy**2) + 10 * np.abs(psi) ** 2))
    psi = np.fft.ifft2(kinetic * np.fft.fft2(psi))
    psi /= np.sqrt(np.mean(np.abs(psi) ** 2))
print(np.mean(xx * np.abs(psi) ** 2))
