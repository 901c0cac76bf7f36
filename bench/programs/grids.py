"""Grids and signals, where each cell reads its neighbours."""

from functools import partial

import numpy as np

from bench.frameworks import Array
from bench.programs.program import Arrays, Loop, Namespace, Program, Source

# The D2Q9 lattice
CX = (0, 1, 0, -1, 0, 1, -1, -1, 1)
CY = (0, 0, 1, 0, -1, 1, 1, -1, -1)
WEIGHTS = (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4


def cube(side: int, rank: int, source: Source) -> Arrays:
    return (source.uniform(*[source.size(side, rank)] * rank),)


def heat(steps: int, xp: Namespace, loop: Loop, u: Array) -> Array:
    def step(u: Array) -> Array:
        neighbours = (xp.roll(u, shift, axis=axis) for axis in range(u.ndim) for shift in (1, -1))
        return u + 0.1 * sum(neighbours, -2.0 * u.ndim * u)

    return loop(steps, step, u)


def medium(source: Source) -> Arrays:
    n = source.size(4096, 2)
    u = source.normal(n, n)
    return u, u.copy(), source.uniform(n, n, low=0.1, high=0.3)


def wave(xp: Namespace, loop: Loop, u: Array, before: Array, c2: Array) -> Array:
    """Leapfrog acoustics in a varying medium, with slices and fixed walls."""

    def step(state: Arrays) -> Arrays:
        u, before = state
        mid = u[1:-1, 1:-1]
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * mid
        inner = 2 * mid - before[1:-1, 1:-1] + c2[1:-1, 1:-1] * laplacian
        rows = xp.concat([u[1:-1, :1], inner, u[1:-1, -1:]], axis=1)
        return xp.concat([u[:1], rows, u[-1:]], axis=0), u

    return loop(40, step, (u, before))[0]


def lattice(source: Source) -> Arrays:
    n = source.size(2048, 2)
    w, cx, cy = (source.given(np.reshape(values, (9, 1, 1))) for values in (WEIGHTS, CX, CY))
    return w * (1 + 0.05 * source.normal(9, n, n)), w, cx, cy


def boltzmann(xp: Namespace, loop: Loop, f: Array, w: Array, cx: Array, cy: Array) -> Array:
    """Collide, then stream."""

    def step(f: Array) -> Array:
        rho = xp.sum(f, axis=0)
        ux, uy = xp.sum(f * cx, axis=0) / rho, xp.sum(f * cy, axis=0) / rho
        cu = 3 * (cx * ux + cy * uy)
        f = f - 1.2 * (f - w * rho * (1 + cu + 0.5 * cu * cu - 1.5 * (ux * ux + uy * uy)))
        moved = [xp.roll(xp.roll(f[i], CX[i], axis=0), CY[i], axis=1) for i in range(9)]
        return xp.stack(moved, axis=0)

    return loop(20, step, f)


def channels(source: Source) -> Arrays:
    return source.normal(64, 256 * source.size(2048, least=2) + 47), source.normal(48) / 7


def fir(xp: Namespace, _: Loop, x: Array, taps: Array) -> Array:
    """A filter on each channel, then the root mean square of frames of 256."""
    n = x.shape[1] - taps.shape[0] + 1
    y = sum(taps[i] * x[:, i : i + n] for i in range(taps.shape[0]))
    return xp.sqrt(xp.mean(xp.reshape(y * y, (x.shape[0], n // 256, 256)), axis=2))


PROGRAMS = {
    "heat/8192x8192": Program(partial(heat, 96), partial(cube, 8192, 2)),
    "heat/1024x1024": Program(partial(heat, 400), partial(cube, 1024, 2)),
    "heat/384x384x384": Program(partial(heat, 48), partial(cube, 384, 3)),
    "wave": Program(wave, medium),
    "lattice-boltzmann": Program(boltzmann, lattice),
    "fir": Program(fir, channels),
}
