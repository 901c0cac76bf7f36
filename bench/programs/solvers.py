"""Iterations around a fixed matrix."""

from bench.frameworks import Array
from bench.programs.program import Arrays, Loop, Namespace, Program, Source


def positive_definite(source: Source) -> Arrays:
    n = source.size(1500, 2, least=256)
    g = source.normal(n, n).astype("float64") / (2 * n) ** 0.5
    return g + g.T + 2.02 * source.xp.eye(n), source.normal(n).astype("float64")


def conjugate_gradients(xp: Namespace, loop: Loop, a: Array, b: Array) -> Array:
    def step(state: Arrays) -> Arrays:
        x, r, p, rr = state
        ap = a @ p
        alpha = rr / xp.sum(p * ap)
        r2 = r - alpha * ap
        rr2 = xp.sum(r2 * r2)
        return x + alpha * p, r2, r2 + rr2 / rr * p, rr2

    return loop(100, step, (xp.zeros_like(b), b, b, xp.sum(b * b)))[0]


def transport(source: Source) -> Arrays:
    n = source.size(2000, 2)
    return source.xp.exp(-8 * source.uniform(n, n)), *(source.given([1 / n] * n) for _ in "ab")


def sinkhorn(xp: Namespace, loop: Loop, k: Array, a: Array, b: Array) -> Array:
    return loop(100, lambda v: b / (k.T @ (a / (k @ v))), xp.ones_like(b))


def samples(source: Source) -> Arrays:
    n = source.size(500_000)
    labels = (source.uniform(n) < 0.5).astype("float32")
    return source.normal(n, 256), labels, source.normal(256) / 16


def sigmoid(xp: Namespace, z: Array) -> Array:
    return 1 / (1 + xp.exp(-z))


def logistic(xp: Namespace, loop: Loop, x: Array, y: Array, w: Array) -> Array:
    return loop(50, lambda w: w - 1e-6 * (x.T @ (sigmoid(xp, x @ w) - y)), w)


def sequence(source: Source) -> Arrays:
    n = source.size(512, 2)
    wx, wh = (source.normal(n, 4 * n) / 23 for _ in range(2))
    return source.normal(200, 64, n), wx, wh, source.xp.zeros((64, n), "float32")


def lstm(xp: Namespace, loop: Loop, xs: Array, wx: Array, wh: Array, h: Array) -> Array:
    n = h.shape[1]

    def step(state: Arrays, x: Array) -> Arrays:
        z = x @ wx + state[0] @ wh
        keep, forget, new, show = (z[:, i * n : (i + 1) * n] for i in range(4))
        c = sigmoid(xp, forget) * state[1] + sigmoid(xp, keep) * xp.tanh(new)
        return sigmoid(xp, show) * xp.tanh(c), c

    return loop(xs.shape[0], step, (h, h), over=xs)[0]


PROGRAMS = {
    "cg/1500": Program(conjugate_gradients, positive_definite),
    "sinkhorn/2000": Program(sinkhorn, transport),
    "logistic": Program(logistic, samples),
    "lstm": Program(lstm, sequence),
}
