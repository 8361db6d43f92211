"""The shallow water equations by finite volumes, with a time step from the fastest wave."""

import numpy as np

n, g = 1024, 9.81
X, Y = np.meshgrid(*[np.linspace(0, 1, n)] * 2)
h = 1 + 0.5 * np.exp(-200 * ((X - 0.5) ** 2 + (Y - 0.4) ** 2))
hu, hv = np.zeros((n, n)), np.zeros((n, n))


def divergence(q, flux, speed, axis):
    fastest = np.maximum(speed, np.roll(speed, -1, axis))
    face = 0.5 * (flux + np.roll(flux, -1, axis)) - 0.5 * fastest * (np.roll(q, -1, axis) - q)
    return n * (face - np.roll(face, 1, axis))


t = 0.0
while t < 0.002:
    u, v = hu / h, hv / h
    speed = np.sqrt(g * h) + np.sqrt(u**2 + v**2)
    dt = 0.2 / n / np.max(speed)
    pressure = 0.5 * g * h**2
    dh = divergence(h, hu, speed, 1) + divergence(h, hv, speed, 0)
    du = divergence(hu, hu * u + pressure, speed, 1) + divergence(hu, hu * v, speed, 0)
    dv = divergence(hv, hv * u, speed, 1) + divergence(hv, hv * v + pressure, speed, 0)
    h -= dt * dh
    hu -= dt * du
    hv -= dt * dv
    t += dt
print(t, h.max(), np.abs(hu).mean())
