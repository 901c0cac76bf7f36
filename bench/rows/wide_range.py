"""Float32 products of realistic data whose elements span many exponents."""

from collections.abc import Callable

import matfuse as mf
from bench.frameworks import Array, cp
from bench.harness import Trial, row
from bench.programs.pairs import distances, softmax
from bench.rows.pipeline import judge_product

N = 4096


def in_units(a: Array, b: Array) -> tuple[Array, Array]:
    units = cp.logspace(-6, 6, N, dtype="float32")
    return a * units, b / units[:, None]


def narrow_kernel(a: Array, _: Array) -> tuple[Array, Array]:
    kernel = cp.exp(-10 * cp.maximum(distances(cp, a[:, :3], a[:, :3]), 0))
    return kernel, kernel


def near_identity(x: Array) -> Array:
    return cp.eye(N, dtype="float32") + 1e-6 * x


# From two arrays of normal numbers.
OPERANDS: dict[str, Callable[[Array, Array], tuple[Array, Array]]] = {
    "exp": lambda a, b: (cp.exp(3 * a), cp.exp(3 * b)),
    "softmax": lambda a, b: (softmax(cp, 10 * a), softmax(cp, 10 * b)),
    "units": in_units,
    "kernel": narrow_kernel,
    "identity": lambda a, b: (near_identity(a), near_identity(b)),
}


@row("wide/{name}", name=OPERANDS)
def wide_product(trial: Trial, name: str) -> None:
    a, b = OPERANDS[name](trial.normal(N, N), trial.normal(N, N))
    judge_product(trial, a, b)
    trial.matfuse(mf.matmul, a, b)
    trial.peer("cuBLAS", "cupy", lambda: lambda: a @ b)
    trial.goal("cuBLAS", must=0.9, aim=3 if name == "units" else 1.1)
