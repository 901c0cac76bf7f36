"""Solvers and filters on grids."""

import numpy as np

from everyday_kernels import FIXED, ROLLED, SAME, WHOLE, kernel, noise, zeros


@kernel(FIXED, lambda n: (noise(33, dtype="float32"), 0.2, n), tolerance=0)
def heat_in_a_rod(u, r, steps):
    for _ in range(steps):
        u[1:-1] += r * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[0] = 1.0
        u[-1] = u[-2]


@kernel(FIXED, lambda n: (noise(12, 17), 0.1, 0.01, n))
def heat_in_a_plate(u0, dx, diffusivity, steps):
    dt = dx**2 / (8 * diffusivity)
    u = u0.copy()
    for _ in range(steps):
        un = u.copy()
        laplacian = un[2:, 1:-1] + un[:-2, 1:-1] + un[1:-1, 2:] + un[1:-1, :-2] - 4 * un[1:-1, 1:-1]
        u[1:-1, 1:-1] = un[1:-1, 1:-1] + diffusivity * dt / dx**2 * laplacian
        u[0, :] = u[-1, :] = 0
        u[:, 0] = u[:, 1]
        u[:, -1] = 100
    return u


@kernel(FIXED, lambda n: (noise(10, 11), noise(10, 11, seed=1), n), tolerance=0)
def jacobi_with_two_buffers(u, f, steps):
    new = np.empty_like(u)
    new[:] = u
    for _ in range(steps):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        new[1:-1, 1:-1] = 0.25 * (around - f[1:-1, 1:-1])
        u, new = new, u
    return u


@kernel(FIXED, lambda n: (noise(40), 0.9, n))
def wave_with_three_levels(shape, courant, steps):
    before, now, after = shape.copy(), shape.copy(), np.zeros(len(shape))
    c2 = courant**2
    for _ in range(1, steps):
        after[1:-1] = 2 * now[1:-1] - before[1:-1] + c2 * (now[2:] - 2 * now[1:-1] + now[:-2])
        after[0] = after[-1] = 0
        before, now, after = now, after, before
    return now


@kernel(ROLLED, lambda n: (noise(9, 12), noise(9, 12, seed=1), zeros(9, 12), noise(n)))
def fdtd_with_a_recorded_source(ex, ey, hz, source):
    for t in range(len(source)):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@kernel(ROLLED, lambda n: (1.5 + noise(30) / 2, n))
def fdtd_with_a_pulse_and_a_probe(permittivity, steps):
    cells = permittivity.size
    ez, hy, probe = np.zeros(cells), np.zeros(cells), np.zeros(steps)
    for t in range(steps):
        hy[:-1] += 0.5 * (ez[1:] - ez[:-1])
        ez[1:] += 0.5 * (hy[1:] - hy[:-1]) / permittivity[1:]
        ez[cells // 2] += np.exp(-(((t - 4) / 3) ** 2))
        probe[t] = ez[cells // 2 + 2]
    return ez, probe


def _ddx(f, h):
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)


def _ddy(f, h):
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def _around(f):
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


def _relax_pressure(p, b, h, sweeps=6):
    for _ in range(sweeps):
        p[1:-1, 1:-1] = (_around(p) - h**2 * b[1:-1, 1:-1]) / 4
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[:, 0] = p[:, 1]
        p[-1, :] = 0


@kernel(FIXED, lambda n: (zeros(9, 9), zeros(9, 9), zeros(9, 9), 0.25, 0.01, 0.1, n))
def cavity_flow(u, v, p, h, dt, viscosity, steps):
    b = np.zeros(p.shape)
    inner = np.s_[1:-1, 1:-1]
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        b[inner] = (_ddx(u, h) + _ddy(v, h)) / dt - 2 * _ddy(u, h) * _ddx(v, h)
        _relax_pressure(p, b, h)
        for new, old, gradient in ((u, un, _ddx(p, h)), (v, vn, _ddy(p, h))):
            advection = un[inner] * _ddx(old, h) + vn[inner] * _ddy(old, h)
            diffusion = viscosity * (_around(old) - 4 * old[inner]) / h**2
            new[inner] = old[inner] + dt * (diffusion - advection - gradient)
            new[0, :] = new[:, 0] = new[:, -1] = 0
        u[-1, :] = 1
    return u, v, p


VELOCITIES = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]


@kernel(FIXED, lambda n: (1 + noise(9, 6, 8) / 20, noise(6, 8) > 0.7, 0.8, n))
def lattice_boltzmann(f, solid, tau, steps):
    for _ in range(steps):
        density = f.sum(axis=0)
        ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density
        uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density
        ux[solid] = 0
        uy[solid] = 0
        after = np.empty_like(f)
        for i, ((cx, cy), weight) in enumerate(zip(VELOCITIES, WEIGHTS, strict=True)):
            cu = 3 * (cx * ux + cy * uy)
            equilibrium = weight * density * (1 + cu + cu**2 / 2 - 1.5 * (ux**2 + uy**2))
            after[i] = f[i] - (f[i] - equilibrium) / tau
            after[i][solid] = f[OPPOSITE[i]][solid]
        for i, (cx, cy) in enumerate(VELOCITIES):
            f[i] = np.roll(np.roll(after[i], cx, axis=1), cy, axis=0)
    return density


@kernel(ROLLED, lambda n: (noise(n, n), 5), tolerance=0)
def gauss_seidel(u, sweeps):
    rows, columns = u.shape
    for _ in range(sweeps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@kernel(FIXED, lambda n: (noise(21), noise(21, seed=1), 1.5, n))
def red_black_relaxation(u, f, omega, sweeps):
    for _ in range(sweeps):
        u[1:-1:2] += omega * ((u[:-2:2] + u[2::2] - f[1:-1:2]) / 2 - u[1:-1:2])
        u[2:-1:2] += omega * ((u[1:-2:2] + u[3::2] - f[2:-1:2]) / 2 - u[2:-1:2])
    return np.abs(np.diff(u, 2) - f[1:-1]).max()


@kernel(SAME, lambda n: (noise(8, 8), 1e-2))
def laplace_until_it_settles(u, tolerance):
    change, count = np.inf, 0
    while change > tolerance:
        old = u.copy()
        u[1:-1, 1:-1] = _around(old) / 4
        change = np.max(np.abs(u - old))
        count += 1
    return count


@kernel(FIXED, lambda n: ((noise(10, 12) > 0.2).astype("uint8"), n))
def game_of_life(board, generations):
    for _ in range(generations):
        shifts = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
        neighbours = sum(np.roll(board, shift, (0, 1)) for shift in shifts)
        board[(neighbours < 2) | (neighbours > 3)] = 0
        board[neighbours == 3] = 1
    return board


@kernel(ROLLED, lambda n: (noise(2, n, n, 3), noise(3, 3, 3, 4)))
def convolution_by_windows(images, weights):
    k = weights.shape[0]
    batch, height, width, _ = images.shape
    out = np.empty((batch, height - k + 1, width - k + 1, weights.shape[3]))
    for i in range(height - k + 1):
        for j in range(width - k + 1):
            window = images[:, i : i + k, j : j + k, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * weights[np.newaxis], axis=(1, 2, 3))
    return out


@kernel(WHOLE, lambda n: (noise(n, n + 3), noise(5, 5)))
def convolution_by_shifts(image, weights):
    height, width = image.shape
    padded = np.zeros((height + 4, width + 4))
    padded[2:-2, 2:-2] = image
    out = np.zeros_like(image)
    for i in range(5):
        for j in range(5):
            out += weights[i, j] * padded[i : i + height, j : j + width]
    out[out < 0] = 0
    return out
