"""Loops around fixed matrices, as functions of their arrays, with makers of those arrays."""

import numpy as np

import matfuse as mf

STEPS = 12


def conjugate_gradients(a, b):
    x, r, p, rr = np.zeros_like(b), b, b, np.sum(b * b)
    for _ in range(STEPS):
        ap = a @ p
        alpha = rr / (p @ ap)
        x, r = x + alpha * p, r - alpha * ap
        rr, before = r @ r, rr
        p = r + rr / before * p
    return x


def jacobi_until_settled(a, b):
    def step(state):
        x, _, count = state
        change = (b - a @ x) / np.diagonal(a)
        return x + change, np.abs(change).max(), count + 1

    start = (np.zeros_like(b), np.abs(b).max(), np.int32(0))
    return mf.iterate(10**6, step, start, until=lambda state: state[1] < 0.01)


def power_method(a, v):
    def step(v):
        w = a @ v
        norm = np.sqrt(np.sum(w * w))
        return w / norm, norm

    return mf.iterate(70, step, v, collect=True)


def several_right_sides(a, b):
    x = b
    for _ in range(STEPS):
        r = b - a @ x
        x = x + r * (np.sum(r * r, axis=0) / np.sum(r * (a @ r), axis=0))
    return x


def sinkhorn(k, a, b):
    u, v = np.ones_like(a), np.ones_like(b)
    for _ in range(STEPS):
        u = a / (k @ v)
        v = b / (k.T @ u)
    return u, v


def log_sum_exp(z, axis):
    top = z.max(axis=axis, keepdims=True)
    return (top + np.log(np.exp(z - top).sum(axis=axis, keepdims=True))).squeeze(axis)


def log_sinkhorn(cost, a, b):
    f, g = np.zeros_like(a), np.zeros_like(b)
    for _ in range(STEPS):
        f = 0.1 * (np.log(a) - log_sum_exp((g - cost) / 0.1, 1))
        g = 0.1 * (np.log(b) - log_sum_exp((f[:, None] - cost) / 0.1, 0))
    return f, g


def accelerated_lasso(a, y, x):
    z, t = x, x[0] * 0 + 1
    for _ in range(STEPS):
        moved = z - 1e-3 * (a.T @ (a @ z - y))
        x, before = np.sign(moved) * np.maximum(np.abs(moved) - 1e-3, 0), x
        t, last = (1 + np.sqrt(1 + 4 * t * t)) / 2, t
        z = x + (last - 1) / t * (x - before)
    return x


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def logistic_gradient(x, y, w):
    return x.T @ (sigmoid(x @ w) - y)


def logistic_with_bias(x, y, w):
    bias = w[0] * 0
    for _ in range(STEPS):
        r = sigmoid(x @ w + bias) - y
        w, bias = w - 0.5 / len(y) * x.T @ r, bias - r.mean()
    return w, bias


def viterbi(moves, scores):
    def step(best, seen):
        paths = best[:, None] + moves
        return paths.max(axis=0) + seen, paths.argmax(axis=0)

    return mf.iterate(len(scores), step, scores[0], over=scores, collect=True)


def lstm(xs, wx, wh, h):
    c, n = h, h.shape[-1]
    for t in range(len(xs)):
        z = xs[t] @ wx + h @ wh
        keep, forget, new, show = (z[..., i * n : (i + 1) * n] for i in range(4))
        c = sigmoid(forget) * c + sigmoid(keep) * np.tanh(new)
        h = sigmoid(show) * np.tanh(c)
    return h, c


def gru(xs, wx, wh, h):
    n = h.shape[-1]

    def step(h, x):
        seen = x @ wx
        gates = sigmoid(seen[..., : 2 * n] + h @ wh[:, : 2 * n])
        new = np.tanh(seen[..., 2 * n :] + (gates[..., :n] * h) @ wh[:, 2 * n :])
        h = h + gates[..., n:] * (new - h)
        return h, h

    return mf.iterate(len(xs), step, h, over=xs, collect=True)


def plain_cell(xs, wx, wh, h):
    for t in range(len(xs)):
        h = np.tanh(wx.T @ xs[t] + wh.T @ h)
    return h


def remembered_states(a, v):
    states = np.zeros((STEPS + 2, len(v)), v.dtype) + v
    for t in range(STEPS):
        states[t + 2] = np.tanh(a @ states[t + 1] - states[t])
    return states


def arnoldi(a, v):
    basis = np.zeros((2 * STEPS + 1, len(v)), v.dtype)
    basis[0] = v / np.linalg.norm(v)
    for j in range(2 * STEPS):
        w = a @ basis[j] - 2 * basis[j]  # unshifted, each step would magnify roundings
        w = w - basis.T @ (basis @ w)
        basis[j + 1] = w / np.linalg.norm(w)
    return basis


def positive_definite(rng, n, *sides):
    g = rng.standard_normal((n, n)) / (8 * n) ** 0.5
    return g + g.T + 2 * np.eye(n), rng.standard_normal((n, *sides))


def transport(rng, m, n):
    return rng.random((m, n)), np.full(m, 1 / m), np.full(n, 1 / n)


def samples(rng, m, n):
    return rng.standard_normal((m, n)), rng.random(m).round(), rng.standard_normal(n) / n**0.5


def chain(rng, steps, n):
    return rng.integers(-999, 0, (n, n)), rng.integers(-999, 0, (steps, n))


def sequence(rng, steps, batch, n, gates):
    wx, wh = (rng.standard_normal((k, gates * n)) / k**0.5 for k in (n + 3, n))
    return rng.standard_normal((steps, *batch, n + 3)), wx, wh, rng.random((*batch, n))
