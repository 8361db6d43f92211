"""A two-layer classifier, trained by gradients written out by hand."""

import numpy as np

np.random.seed(0)
n, hidden, classes = 20_000, 100, 10
X = np.random.randn(n, 20)
y = np.argmax(X @ np.random.randn(20, classes), axis=1)
W1, b1 = 0.1 * np.random.randn(20, hidden), np.zeros((1, hidden))
W2, b2 = 0.1 * np.random.randn(hidden, classes), np.zeros((1, classes))
for _ in range(60):
    layer = np.maximum(0, np.dot(X, W1) + b1)
    scores = np.exp(np.dot(layer, W2) + b2)
    probs = scores / np.sum(scores, axis=1, keepdims=True)
    loss = -np.log(probs[range(n), y]).mean()
    probs[range(n), y] -= 1
    probs /= n
    dlayer = np.dot(probs, W2.T)
    dlayer[layer <= 0] = 0
    W2 -= np.dot(layer.T, probs)
    b2 -= np.sum(probs, axis=0, keepdims=True)
    W1 -= np.dot(X.T, dlayer)
    b1 -= np.sum(dlayer, axis=0, keepdims=True)
print(loss)
