"""A Kalman filter for a point in a plane."""

import numpy as np

rng = np.random.default_rng(5)
F = np.eye(4) + 0.1 * np.eye(4, k=2)
H, Q, R = np.eye(2, 4), 0.01 * np.eye(4), np.diag([0.5, 0.5])
x, P, errors = np.zeros(4), np.eye(4), []
for t in range(15_000):
    truth = np.array([np.cos(0.01 * t), np.sin(0.01 * t)])
    x, P = F @ x, F @ P @ F.T + Q
    K = P.dot(H.T).dot(np.linalg.inv(H @ P @ H.T + R))
    x += K @ (truth + rng.normal(0, 0.7, 2) - H @ x)
    P = (np.eye(4) - K @ H) @ P
    errors.append(np.linalg.norm(x[:2] - truth))
print(np.mean(errors))
