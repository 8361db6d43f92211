"""Gaussian elimination with pivoting, one row at a time."""

import numpy as np

n = 500
np.random.seed(2)
A = np.hstack([np.random.rand(n, n), np.ones((n, 1))])
for k in range(n):
    pivot = k + np.argmax(np.abs(A[k:, k]))
    A[[k, pivot]] = A[[pivot, k]]
    for i in range(k + 1, n):
        A[i, k:] -= A[i, k] / A[k, k] * A[k, k:]
x = np.zeros(n)
for i in reversed(range(n)):
    x[i] = (A[i, -1] - np.dot(A[i, i + 1 : n], x[i + 1 :])) / A[i, i]
print(np.linalg.norm(x))
