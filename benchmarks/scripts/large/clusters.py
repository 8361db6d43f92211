"""Lloyd's k-means."""

import numpy as np

rng = np.random.default_rng(0)
X = rng.normal(size=(200_000, 8)) + 4 * rng.integers(0, 2, size=(200_000, 8))
centres = X[rng.choice(len(X), 12, replace=False)]
for _ in range(12):
    distances = np.sqrt(((X[:, np.newaxis] - centres) ** 2).sum(axis=2))
    labels = np.argmin(distances, axis=1)
    for j in range(len(centres)):
        centres[j] = X[labels == j].mean(axis=0)
print(distances.min(axis=1).mean(), np.bincount(labels).max())
