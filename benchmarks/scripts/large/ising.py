"""The Ising model, by Metropolis sweeps over a checkerboard."""

import numpy as np

n, beta = 1024, 0.44
rng = np.random.default_rng(3)
spins = rng.choice([-1, 1], size=(n, n))
black = np.add.outer(np.arange(n), np.arange(n)) % 2 == 0
magnetisation = np.empty(50)
for sweep in range(50):
    for colour in (black, ~black):
        field = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (0, 1))
        flip = colour & (rng.random((n, n)) < np.exp(-2 * beta * spins * field))
        spins[flip] *= -1
    magnetisation[sweep] = spins.mean()
print(np.abs(magnetisation).sum())
