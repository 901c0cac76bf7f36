"""Differential equations, recurrences, particles and sampling."""

import math

import numpy as np

from everyday_kernels import FIXED, ROLLED, SAME, generator, kernel, noise, zeros


def _pendulum(t, state):
    angle, speed = state
    return np.array([speed, -np.sin(angle) - 0.1 * speed + 0.3 * np.cos(t)])


@kernel(ROLLED, lambda n: (noise(2), 0.05, n))
def runge_kutta(u, dt, steps):
    history = np.empty((steps + 1, len(u)))
    history[0] = u
    for i in range(steps):
        t = i * dt
        k1 = _pendulum(t, u)
        k2 = _pendulum(t + dt / 2, u + dt / 2 * k1)
        k3 = _pendulum(t + dt / 2, u + dt / 2 * k2)
        k4 = _pendulum(t + dt, u + dt * k3)
        u = u + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        history[i + 1] = u
    return history


@kernel(ROLLED, lambda n: (noise(3), n))
def lorenz_by_euler(start, steps, dt=0.01):
    xs, ys, zs = np.zeros(steps), np.zeros(steps), np.zeros(steps)
    xs[0], ys[0], zs[0] = start
    for i in range(steps - 1):
        xs[i + 1] = xs[i] + dt * 10 * (ys[i] - xs[i])
        ys[i + 1] = ys[i] + dt * (xs[i] * (28 - zs[i]) - ys[i])
        zs[i + 1] = zs[i] + dt * (xs[i] * ys[i] - 8 / 3 * zs[i])
    return {"x": xs, "y": ys, "z": zs}


@kernel(ROLLED, lambda n: (noise(15), n))
def legendre_polynomials(x, degree):
    p = np.ones((len(x), degree + 1))
    p[:, 1] = x
    for k in range(1, degree):
        p[:, k + 1] = ((2 * k + 1) * x * p[:, k] - k * p[:, k - 1]) / (k + 1)
    return p


@kernel(FIXED, lambda n: (noise(20, dtype="float32"), n), tolerance=1e-5)
def taylor_series_of_sine(x, terms):
    term, total = x.copy(), x.copy()
    for k in range(1, terms):
        term *= -x * x / (2 * k * (2 * k + 1))
        total += term
    return total


@kernel(SAME, lambda n: (noise(20), n))
def fourier_series(x, terms):
    total = 0
    for k in range(terms):
        total = total + (-1) ** k * np.cos(k * math.pi * x) / math.factorial(k)
    return total


@kernel(ROLLED, lambda n: (noise(n, 4), 0.3))
def exponential_smoothing(series, alpha):
    smooth = np.empty_like(series)
    level = series[0]
    for t, value in enumerate(series):
        level = alpha * value + (1 - alpha) * level
        smooth[t] = level
    return smooth


@kernel(ROLLED, lambda n: (noise(n), noise(7)))
def horner(coefficients, x):
    y = np.zeros_like(x)
    for c in reversed(coefficients):
        y = y * x + c
    return y


def _accelerations(position, mass):
    apart = position[None, :, :] - position[:, None, :]
    inverse_cube = (apart**2).sum(axis=-1)
    inverse_cube[inverse_cube > 0] = inverse_cube[inverse_cube > 0] ** -1.5
    return (apart * (inverse_cube * mass)[..., None]).sum(axis=1)


@kernel(ROLLED, lambda n: (noise(8, 3), noise(8, 3, seed=1), 1.5 + noise(8), 1e-3, n))
def n_body(position, velocity, mass, dt, steps):
    velocity -= np.mean(mass[:, None] * velocity, axis=0) / np.mean(mass)
    acceleration = _accelerations(position, mass)
    energy = np.zeros(steps)
    for i in range(steps):
        velocity += acceleration * dt / 2
        position += velocity * dt
        acceleration = _accelerations(position, mass)
        velocity += acceleration * dt / 2
        energy[i] = 0.5 * np.sum(mass[:, None] * velocity**2)
    return energy


@kernel(FIXED, lambda n: (noise(20, 2), noise(20, 2, seed=1), 0.125, n), tolerance=0)
def particles_in_a_box(position, velocity, dt, steps):
    for _ in range(steps):
        velocity[:, 1] -= 9.81 * dt
        position += dt * velocity
        outside = np.abs(position) > 1
        velocity[outside] *= -0.9
        position[outside] = np.sign(position[outside])


@kernel(FIXED, lambda n: (1.5 * noise(9, 14) - 0.5, noise(9, 14, seed=1), n), tolerance=0)
def mandelbrot(cx, cy, limit):
    x, y = np.zeros(cx.shape), np.zeros(cx.shape)
    count = np.zeros(cx.shape, dtype=np.int32)
    for i in range(limit):
        inside = x * x + y * y < 4
        count[inside] = i
        x[inside], y[inside] = (
            x[inside] ** 2 - y[inside] ** 2 + cx[inside],
            2 * x[inside] * y[inside] + cy[inside],
        )
    count[count == limit - 1] = 0
    return count


@kernel(ROLLED, lambda n: (zeros(12) - 0.5, 1 + noise(n, 12)))
def spiking_neurons(voltage, current):
    spikes = np.zeros(current.shape, dtype=bool)
    for t in range(current.shape[0]):
        voltage += 0.4 * (current[t] - voltage)
        fired = voltage >= 1.0
        voltage[fired] = -0.5
        spikes[t, fired] = True
    return spikes.sum(axis=0), spikes


@kernel(SAME, lambda n: (100 + noise(50), generator(), n))
def option_by_monte_carlo(price, rng, steps, rate=0.05, volatility=0.2):
    dt = 1 / steps
    alive = np.ones(price.shape, dtype=bool)
    for _ in range(steps):
        shock = np.asarray(rng.standard_normal(price.shape))
        price = price * np.exp((rate - volatility**2 / 2) * dt + volatility * dt**0.5 * shock)
        alive &= price > 90
    return math.exp(-rate) * float(np.maximum(price[alive] - 100, 0).sum()) / len(price)


@kernel(SAME, lambda n: (noise(30), n), gpu=False)
def metropolis_with_its_own_seed(x, steps):
    rng = np.random.default_rng(3)
    accepted = 0
    for _ in range(steps):
        proposal = x + rng.normal(0, 0.5, len(x))
        accept = rng.random(len(x)) < np.exp((x**2 - proposal**2) / 2)
        x[accept] = proposal[accept]
        accepted += accept.sum()
    return accepted / (steps * len(x))
