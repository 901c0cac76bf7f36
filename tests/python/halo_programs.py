"""Loops and pipelines over grids, whose steps read only nearby cells."""

from functools import partial

import numpy as np

import matfuse as mf


def kinds(plan):
    return [step.kind for step in plan.steps]


def ours(program, *first):
    return partial(program, *first, mf, mf.iterate)


def heat(u, steps):
    for _ in range(steps):
        around = sum(np.roll(u, by, axis) for axis in range(u.ndim) for by in (1, -1))
        u = u + 0.1 * (around - 2 * u.ndim * u)
    return u


def plate(u):
    for t in range(37):
        u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
        u[0], u[:, -1] = 0, 0.01 * t
        u[:, 0] = u[:, 1]
    return u


def fields(ex, ey, hz, source):
    for t in range(len(source)):
        ey[0] = source[t]
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return ex, ey, hz


def staggered(ez, hx, hy):
    for t in range(29):
        hx -= 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy += 0.5 * (ez[1:] - ez[:-1])
        ez[1:-1, 1:-1] += 0.5 * (hy[1:, 1:-1] - hy[:-1, 1:-1] - hx[1:-1, 1:] + hx[1:-1, :-1])
        ez[40, 100] += t
    return ez, hx, hy


def yee_shapes(rows, columns):
    return (rows, columns), (rows, columns - 1), (rows - 1, columns)


def red_black(u, f):
    for _ in range(21):
        for i, j in (1, 1), (2, 2), (1, 2), (2, 1):
            rows, columns = slice(i, -1, 2), slice(j, -1, 2)
            around = u[i - 1 : -2 : 2, columns] + u[i + 1 :: 2, columns]
            around += u[rows, j - 1 : -2 : 2] + u[rows, j + 1 :: 2]
            u[rows, columns] = (around - f[rows, columns]) / 4
    return u


def react(u, v, feed):
    for _ in range(23):
        met = u * v * v
        u, v = heat(u, 1) - met + feed * (1 - u), heat(v, 1) + met - 0.1 * v
    return u, v


def driven_backwards(u, forces):
    for t in range(len(forces) - 1, -1, -1):
        u = heat(u, 1) + t * np.roll(forces[t], 1, 1)
    return u


def snapshots(u):
    history = np.zeros((5, *u.shape), u.dtype)
    for i in range(5):
        u = heat(u, 19)
        history[i] = u
    return history


def life(board):
    for _ in range(30):
        count = sum(np.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1))
        board = ((count == 3) | (count - board == 3)).astype(board.dtype)
    return board


def colours(image):
    for _ in range(20):
        brightest = image.max(axis=2, keepdims=True)
        image = 0.5 * np.roll(image, 1, 0) + np.roll(brightest - image[..., ::-1], -1, 1)
    return image


def nested(u):
    for _ in range(3):
        u = heat(u, 25)
        u = u - u.max()
    return u


def watched(u):
    changes = np.zeros(41, u.dtype)
    for t in range(41):
        u, old = heat(u, 1), u
        changes[t] = np.abs(u - old)[2:, :-3].max()
    return u, changes


def edges(image):
    for axis in (0, 1):
        image = (np.roll(image, 1, axis) + 2 * image + np.roll(image, -1, axis)) / 4
    p = np.pad(image, 1, "edge")
    slope = np.sqrt((p[2:, 1:-1] - p[:-2, 1:-1]) ** 2 + (p[1:-1, 2:] - p[1:-1, :-2]) ** 2)
    p = np.pad(slope, 1)
    highest = np.maximum(
        np.maximum(p[2:, 1:-1], p[:-2, 1:-1]), np.maximum(p[1:-1, 2:], p[1:-1, :-2])
    )
    return np.where(slope >= highest, slope, 0)


def corners(image):
    def box(p):
        return sum(
            p[i : len(p) - 2 + i, j : p.shape[1] - 2 + j] for i in range(3) for j in range(3)
        )

    gray = 0.3 * image[..., 0] + 0.59 * image[..., 1] + 0.11 * image[..., 2]
    dx, dy = (gray[1:-1, 2:] - gray[1:-1, :-2]) / 3, (gray[2:, 1:-1] - gray[:-2, 1:-1]) / 3
    a, b, c = box(dx * dx), box(dy * dy), box(dx * dy)
    return a * b - c * c - 0.04 * (a + b) * (a + b)


def filtered(x, taps):
    n = x.shape[-1] - len(taps) + 1
    return sum(taps[i] * x[..., i : i + n] for i in range(len(taps)))


def settle(u, tolerance, limit):
    def step(state):
        u, _, count = state
        new = mf.stencil(
            lambda n: (n[1, 0] + n[-1, 0] + n[0, 1] + n[0, -1] + n[0, 0]) / 5, u, boundary="keep"
        )
        return new, mf.max(abs(new - u)), count + 1

    start = u, mf.ones((), dtype=u.dtype), mf.zeros((), dtype="int32")
    return mf.iterate(limit, step, start, until=lambda state: state[1] < tolerance)


def count_steps(u):
    """Nothing reads the change after the loop."""

    def step(state):
        u, _, count = state
        new = np.maximum(u, np.maximum(np.roll(u, 1, 0), np.roll(u, -1, 1)) - 1)
        return new, np.max(new - u), count + 1

    start = u, mf.ones((), dtype=u.dtype), mf.zeros((), dtype="int64")
    u, _, count = mf.iterate(1000, step, start, until=lambda state: state[1] == 0)
    return u, count


def relax(u):
    def step(state):
        old, _ = state
        u = old.copy()
        u[1:-1, 1:-1] = (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] + u[1:-1, 1:-1]
        ) / 5
        return u, np.all(np.abs(u - old) < 1e-3)

    return mf.iterate(1000, step, (u, mf.zeros((), dtype="bool")), until=lambda state: state[1])
