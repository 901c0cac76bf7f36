"""Linear algebra, graphs and dynamic programming."""

import numpy as np
import scipy.linalg
import scipy.special

from everyday_kernels import (
    FIXED,
    ROLLED,
    SAME,
    WHOLE,
    kernel,
    labels,
    noise,
    positive_definite,
    zeros,
)


@kernel(SAME, lambda n: (positive_definite(n), noise(n), zeros(n)), tolerance=1e-7)
def conjugate_gradients(a, b, x, tolerance=1e-3):
    r = b - a @ x
    p = r.copy()
    old = r @ r
    for iteration in range(len(b)):  # noqa: B007
        ap = a @ p
        alpha = old / (p @ ap)
        x += alpha * p
        r -= alpha * ap
        new = r @ r
        if np.sqrt(new) < tolerance:
            break
        p = r + new / old * p
        old = new
    return x, iteration


@kernel(FIXED, lambda n: (positive_definite(12), n))
def power_iteration(a, steps):
    v = np.ones(a.shape[0])
    for _ in range(steps):
        v = np.dot(a, v)
        v /= np.linalg.norm(v)
    return v @ a @ v, v


@kernel(ROLLED, lambda n: (noise(n), 4 + noise(n, seed=1), noise(n, seed=2), noise(n, seed=3)))
def tridiagonal_solve(lower, diagonal, upper, rhs):
    n = len(rhs)
    b, d = diagonal.copy(), rhs.copy()
    for i in range(1, n):
        w = lower[i] / b[i - 1]
        b[i] -= w * upper[i - 1]
        d[i] -= w * d[i - 1]
    x = np.empty(n)
    x[-1] = d[-1] / b[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (d[i] - upper[i] * x[i + 1]) / b[i]
    return x


@kernel(WHOLE, lambda n: (positive_definite(n), noise(n)))
def triangular_solves(a, b):
    n = len(b)
    x = np.zeros_like(b)
    for i in range(n):
        x[i] = (b[i] - a[i, :i] @ x[:i]) / a[i, i]
    for i in reversed(range(n)):
        x[i] = (x[i] - np.dot(a[i, i + 1 :], x[i + 1 :])) / a[i, i]
    return x


@kernel(WHOLE, lambda n: (positive_definite(7),))
def cholesky_in_place(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))


@kernel(SAME, lambda n: (noise(6, 6),))
def lu_with_pivoting(a):
    n = len(a)
    order = np.arange(n)
    for k in range(n - 1):
        pivot = k + int(np.argmax(np.abs(a[k:, k])))
        if pivot != k:
            a[[k, pivot]] = a[[pivot, k]]
            order[[k, pivot]] = order[[pivot, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.tril(a, -1) + np.eye(n), np.triu(a), order


@kernel(WHOLE, lambda n: (noise(9, 5),))
def gram_schmidt(a):
    q, r = np.zeros_like(a), np.zeros((a.shape[1], a.shape[1]), dtype=a.dtype)
    for k in range(a.shape[1]):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, a.shape[1]):
            r[k, j] = q[:, k] @ a[:, j]
            a[:, j] -= q[:, k] * r[k, j]
    return q, r


@kernel(ROLLED, lambda n: (1 + labels(n * n, 50).reshape(n, n).astype("int32"),))
def floyd_warshall(distance):
    for k in range(distance.shape[0]):
        np.minimum(distance, distance[:, k, None] + distance[None, k, :], out=distance)


@kernel(SAME, lambda n: (labels(40, 12), labels(41, 12)[1:], 12, n))
def pagerank_over_edges(sources, targets, pages, steps):
    degree = np.zeros(pages)
    np.add.at(degree, sources, 1)
    rank = np.full(pages, 1 / pages)
    for _ in range(steps):
        received = np.zeros(pages)
        np.add.at(received, targets, rank[sources] / degree[sources])
        rank = 0.15 / pages + 0.85 * received
    return rank


@kernel(SAME, lambda n: (labels(6, 3), labels(7, 3)), gpu=False)
def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), dtype=int)
    table[:, 0] = np.arange(len(a) + 1)
    table[0, :] = np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[-1, -1]


@kernel(WHOLE, lambda n: (labels(6, 20), [3, 1, 4, 2, 5, 2], 11))
def knapsack(values, weights, capacity):
    best = np.zeros(capacity + 1, dtype=values.dtype)
    for value, weight in zip(values, weights, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return best


@kernel(ROLLED, lambda n: (noise(4, 4), noise(4, 3), labels(n, 3)))
def viterbi(transition, emission, observed):
    steps, states = len(observed), len(transition)
    score = emission[:, observed[0]]
    back = np.zeros((steps, states), dtype=np.int64)
    for t in range(1, steps):
        candidates = score[:, None] + transition
        back[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + emission[:, observed[t]]
    path = np.empty(steps, dtype=np.int64)
    path[-1] = score.argmax()
    for t in range(steps - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


@kernel(SAME, lambda n: (noise(n, 2) / 2, noise(2, 2), positive_definite(2)))
def kalman_filter(measurements, motion, sensor_noise):
    x, p, track = np.zeros(2), np.eye(2), []
    for z in measurements:
        x, p = motion @ x, motion @ p @ motion.T + 0.01 * np.eye(2)
        gain = p @ np.linalg.inv(p + sensor_noise)
        x += gain @ (z - x)
        p -= gain @ p
        track.append(x)
    return np.array(track)


@kernel(SAME, lambda n: (noise(n), noise(n, seed=1), noise(5)), tolerance=1e-8, gpu=False)
def gaussian_process_with_scipy(x, y, queries):
    covariance = np.exp(-0.5 * (x[:, None] - x) ** 2)
    covariance[np.diag_indices_from(covariance)] += 0.1
    weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(covariance), y - y.mean())
    mean = np.exp(-0.5 * (queries[:, None] - x) ** 2) @ weights
    mean += y.mean()
    return 0.5 * (1 + scipy.special.erf(mean / np.sqrt(2)))


@kernel(SAME, lambda n: (noise(10), 0.4, n), gpu=False)
def implicit_heat_with_scipy(u, r, steps):
    bands = np.empty((3, len(u)))
    bands[[0, 2]] = -r
    bands[1] = 1 + 2 * r
    for _ in range(steps):
        u[:] = scipy.linalg.solve_banded((1, 1), bands, u)
        u[0] = u[-1] = 0
