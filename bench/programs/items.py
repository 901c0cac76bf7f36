"""Many independent items, each with a small state and a loop of its own."""

import numpy as np

from bench.frameworks import Array
from bench.programs.program import Arrays, Loop, Namespace, Program, Source


def tracks(source: Source) -> Arrays:
    n = source.size(100_000)
    measurements, state = source.normal(50, n, 2, 1), source.normal(n, 4, 1)
    covariance = source.given(np.eye(4)) * source.uniform(n, 1, 1, low=1, high=2)
    model = np.eye(4) + 0.1 * np.eye(4, k=2), np.eye(2, 4), 0.01 * np.eye(4), 0.5 * np.eye(2)
    return measurements, state, covariance, *map(source.given, model)


def kalman(xp: Namespace, loop: Loop, zs: Array, x: Array, p: Array, *model: Array) -> Array:
    """A filter of 4 states and 2 measurements for each track, with the 2x2 inverse by hand."""
    f, h, q, r = model

    def step(state: Arrays, z: Array) -> Arrays:
        x, p = f @ state[0], f @ state[1] @ f.T + q
        s = h @ p @ h.T + r
        a, b, c, d = s[:, 0, 0], s[:, 0, 1], s[:, 1, 0], s[:, 1, 1]
        adjugate = xp.stack([xp.stack([d, -b], axis=1), xp.stack([-c, a], axis=1)], axis=1)
        k = p @ h.T @ (adjugate / (a * d - b * c)[:, None, None])
        return x + k @ (z - h @ x), p - k @ (h @ p)

    return loop(zs.shape[0], step, (x, p), over=zs)[0]


def strings(source: Source) -> Arrays:
    xp, pairs, n = source.xp, source.size(20_000), 128
    a, other = source.integers(pairs, n, high=4), source.integers(pairs, n, high=4)
    b = xp.where(source.uniform(pairs, n) < 0.2, other, xp.roll(a, 3, 1))
    columns = xp.full((2 * n - 1, pairs, 1), -1, "int32")
    columns[:n, :, 0] = b.T
    diagonals = source.given(np.arange(2, 2 * n + 1), "int32")[:, None, None]
    return a, columns, diagonals + xp.zeros((1, pairs, 1), "int32")


def edit_distance(xp: Namespace, loop: Loop, a: Array, columns: Array, diagonals: Array) -> Array:
    """Levenshtein distances of pairs of 128 letters, by anti-diagonals."""

    def step(state: Arrays, item: Arrays) -> Arrays:
        (older, old, window), (letter, k) = state, item
        window = xp.concat([letter, window[:, :-1]], axis=1)
        swap = older[:, :-1] + xp.astype(a != window, a.dtype)
        best = xp.minimum(xp.minimum(old[:, :-1], old[:, 1:]) + 1, swap)
        return old, xp.concat([k, best], axis=1), window

    zero = xp.zeros_like(a[:, :1])
    far = xp.zeros_like(a) + 10_000
    state = xp.concat([zero, far], axis=1), xp.concat([zero + 1, zero + 1, far[:, 1:]], axis=1), far
    return loop(columns.shape[0], step, state, over=(columns, diagonals))[1][:, -1]


def paths(source: Source) -> Arrays:
    return source.normal(100, 2, source.size(500_000)), source.given(np.linspace(80, 120, 16))


def heston(xp: Namespace, loop: Loop, noise: Array, strikes: Array) -> Array:
    """Asian calls under Heston's model, by Monte Carlo on given noise."""
    dt = 1 / noise.shape[0]

    def step(state: Arrays, z: Array) -> Arrays:
        s, v, total = state
        vp = xp.maximum(v, 0.0)
        root = xp.sqrt(vp * dt)
        s = s * xp.exp((0.03 - 0.5 * vp) * dt + root * z[0])
        return s, v + 2 * (0.04 - vp) * dt + 0.3 * root * (-0.7 * z[0] + 0.714 * z[1]), total + s

    one = xp.ones_like(noise[0, 0])
    total = loop(noise.shape[0], step, (100 * one, 0.04 * one, 0 * one), over=noise)[2]
    return xp.mean(xp.maximum(total[:, None] * dt - strikes[None, :], 0.0), axis=0)


PROGRAMS = {
    "kalman": Program(kalman, tracks),
    "edit-distance": Program(edit_distance, strings, tolerance=0),
    "heston": Program(heston, paths),
}
