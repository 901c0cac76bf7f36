"""Fits a pendulum's simulation to noisy measurements, by gradients through all of its steps.

It draws the fit to the file that is named, by default fit.png. That needs matplotlib.
"""

import sys
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import matfuse as mf

STEPS, DT = 200, 0.03


@mf.fuse
def swing(params: Any) -> Any:
    """The angle at each step, from the stiffness, the friction and the first angle."""
    stiffness, friction, angle = params
    speed, angles = 0 * angle, np.empty(STEPS)
    for t in range(STEPS):
        speed = speed - DT * (stiffness * np.sin(angle) + friction * speed)
        angle = angle + DT * speed
        angles[t] = angle
    return angles


def loss(params: Any, measured: Any) -> Any:
    return np.mean((swing(params) - measured) ** 2)


@mf.fuse
def fit(params: Any, measured: Any, rounds: int) -> Any:
    """Descends with momentum. The loops, and the gradient between them, are one plan."""
    drift = np.zeros_like(params)
    for _ in range(rounds):
        drift = 0.9 * drift - 0.1 * mf.grad(loss)(params, measured)
        params = params + drift
    return params


truth, guess = np.array([4.0, 0.4, 2.0]), np.array([3.0, 1.0, 1.0])
measured = swing(truth) + np.random.default_rng(0).normal(0, 0.1, STEPS)
found = fit(guess, measured, 150)
print("stiffness {:.2f}, friction {:.2f}, first angle {:.2f}".format(*found))
assert np.allclose(found, truth, rtol=0.05)

times = DT * np.arange(1, STEPS + 1)
plt.plot(times, measured, ".", color="gray", label="measured")
plt.plot(times, swing(guess), "--", label="first guess")
plt.plot(times, swing(found), label="fit")
plt.gca().set(xlabel="time", ylabel="angle")
plt.legend()
plt.savefig(sys.argv[1] if len(sys.argv) > 1 else "fit.png")
