"""The jobs as NumPy's users write them. `xp` is NumPy or `jax.numpy`, and so that JAX need not
unroll a loop, each loop is given as its step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.frameworks import Array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Job:
    function: Callable[..., Any]
    shapes: list[Shape]
    dtype: str = "float64"
    tolerance: float = 1e-12


def formula(xp: Any, repeat: Any, a: Array, b: Array, c: Array) -> Array:
    return 2 * a * b + 3 * c * c - a / (1 + b)


def functions(xp: Any, repeat: Any, a: Array, b: Array) -> Array:
    return xp.exp(-a * a) * xp.sin(b) + xp.log1p(a)


def softmax(xp: Any, repeat: Any, x: Array) -> Array:
    weights = xp.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def jacobi(xp: Any, repeat: Any, u: Array) -> Array:
    def step(u: Array) -> Array:
        inner = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        if xp.__name__ == "jax.numpy":
            return u.at[1:-1, 1:-1].set(inner)
        u[1:-1, 1:-1] = inner
        return u

    return repeat(100, step, u.copy())


def forces(xp: Any, repeat: Any, position: Array, mass: Array) -> Array:
    apart = position[None, :, :] - position[:, None, :]
    pull = mass * ((apart**2).sum(axis=-1) + 0.01) ** -1.5
    return (apart * pull[:, :, None]).sum(axis=1)


def nearest(xp: Any, repeat: Any, points: Array, centres: Array) -> Array:
    return ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=-1).argmin(axis=1)


def logistic(xp: Any, repeat: Any, x: Array, y: Array, w: Array) -> Array:
    def step(w: Array) -> Array:
        return w - 0.1 * (x.T @ (1 / (1 + xp.exp(-(x @ w))) - y)) / len(y)

    return repeat(50, step, w)


def layers(xp: Any, repeat: Any, x: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Array:
    return xp.maximum(x @ w1 + b1, 0) @ w2 + b2


def euler(xp: Any, repeat: Any, start: Array) -> Array:
    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, y, z = state
        return (
            x + 1e-4 * (10 * (y - x)),
            y + 1e-4 * (x * (28 - z) - y),
            z + 1e-4 * (x * y - 8 / 3 * z),
        )

    return xp.stack(repeat(20_000, step, (start[0], start[1], start[2])))


def in_python(count: int, step: Callable[[Any], Any], state: Any) -> Any:
    for _ in range(count):
        state = step(state)
    return state


JOBS = {
    "formula": Job(formula, [(4_000_000,)] * 3),
    "functions": Job(functions, [(2_000_000,)] * 2),
    "softmax": Job(softmax, [(4000, 1000)], "float32", 1e-6),
    "jacobi": Job(jacobi, [(512, 512)]),
    "forces": Job(forces, [(1500, 3), (1500,)]),
    "nearest": Job(nearest, [(50_000, 8), (16, 8)]),
    "logistic": Job(logistic, [(20_000, 50), (20_000,), (50,)]),
    "layers": Job(layers, [(1024, 512), (512, 512), (512,), (512, 512), (512,)], "float32", 2e-6),
    "euler": Job(euler, [(3,)]),
}
