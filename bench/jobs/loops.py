"""The jobs as loops for Numba, which only importing this module needs."""

import numpy as np
from numba import prange

from bench.frameworks import Array


def formula(a: Array, b: Array, c: Array) -> Array:
    out = np.empty_like(a)
    for i in prange(len(a)):
        out[i] = 2 * a[i] * b[i] + 3 * c[i] * c[i] - a[i] / (1 + b[i])
    return out


def functions(a: Array, b: Array) -> Array:
    out = np.empty_like(a)
    for i in prange(len(a)):
        out[i] = np.exp(-a[i] * a[i]) * np.sin(b[i]) + np.log1p(a[i])
    return out


def softmax(x: Array) -> Array:
    out = np.empty_like(x)
    for i in prange(len(x)):
        top, total = x[i].max(), 0.0
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        scale = np.float32(1 / total)
        for j in range(x.shape[1]):
            out[i, j] *= scale
    return out


def jacobi(start: Array) -> Array:
    u, new = start.copy(), start.copy()
    for _ in range(100):
        for i in prange(1, len(u) - 1):
            above, here, below, out = u[i - 1, 1:], u[i], u[i + 1, 1:], new[i, 1:]
            for j in range(len(here) - 2):
                out[j] = 0.25 * (above[j] + below[j] + here[j] + here[j + 2])
        u, new = new, u
    return u


def forces(position: Array, mass: Array) -> Array:
    out = np.empty_like(position)
    for i in prange(len(mass)):
        fx = fy = fz = 0.0
        for j in range(len(mass)):
            dx = position[j, 0] - position[i, 0]
            dy = position[j, 1] - position[i, 1]
            dz = position[j, 2] - position[i, 2]
            squared = dx * dx + dy * dy + dz * dz + 0.01
            pull = mass[j] / (squared * np.sqrt(squared))
            fx, fy, fz = fx + dx * pull, fy + dy * pull, fz + dz * pull
        out[i] = fx, fy, fz
    return out


def nearest(points: Array, centres: Array) -> Array:
    out = np.empty(len(points), np.int64)
    for i in prange(len(points)):
        least, best = np.inf, 0
        for j in range(len(centres)):
            squared = 0.0
            for k in range(points.shape[1]):
                squared += (points[i, k] - centres[j, k]) ** 2
            if squared < least:
                least, best = squared, j
        out[i] = best
    return out


def logistic(x: Array, y: Array, start: Array) -> Array:
    parts, w = 16, start.copy()
    for _ in range(50):
        slopes = np.zeros((parts, len(w)))
        for part in prange(parts):
            slope = np.zeros(len(w))
            for i in range(len(y) * part // parts, len(y) * (part + 1) // parts):
                score = 0.0
                for k in range(len(w)):
                    score += x[i, k] * w[k]
                error = 1 / (1 + np.exp(-score)) - y[i]
                for k in range(len(w)):
                    slope[k] += x[i, k] * error
            slopes[part] = slope
        for k in range(len(w)):
            w[k] -= 0.1 * slopes[:, k].sum() / len(y)
    return w


def layers(x: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Array:
    hidden = x @ w1
    for i in range(len(x)):  # threads of its own would only compete with those of BLAS
        for j in range(len(b1)):
            hidden[i, j] = max(hidden[i, j] + b1[j], np.float32(0))
    out = hidden @ w2
    for i in range(len(x)):
        for j in range(len(b2)):
            out[i, j] += b2[j]
    return out


def euler(start: Array) -> Array:
    x, y, z = start
    for _ in range(20_000):
        x, y, z = (
            x + 1e-4 * (10 * (y - x)),
            y + 1e-4 * (x * (28 - z) - y),
            z + 1e-4 * (x * y - 8 / 3 * z),
        )
    return np.array([x, y, z])
