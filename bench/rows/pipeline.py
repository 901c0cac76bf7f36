"""The repeated matrix pipeline and float32 products, on the GPU."""

import importlib
from collections.abc import Callable
from typing import Any

import matfuse as mf
from bench.frameworks import (
    Array,
    Call,
    cp,
    jax,
    jnp,
    to_jax,
    to_torch,
    torch,
    torch_compile,
    torch_graph,
)
from bench.harness import BEST, Trial, row

STEPS = 100
FLOAT32_TOLERANCE = 4e-6  # plain float32 stays under it on these inputs, and TF32 does not
JAX_PRECISIONS = ("highest", "BF16_BF16_F32_X6", "default")

Step = Callable[[Array, Array, Array], Array]


def square_step(a: Array, b: Array, c: Array) -> Array:
    return (a @ b + c) ** 2


def repeat(step: Step, a: Array, b: Array, c: Array, steps: int = STEPS) -> Array:
    for _ in range(steps):
        a = step(a, b, c)
    return a


def widened(*arrays: Array) -> list[Array]:
    return [array.astype("float64") for array in arrays]


def finite_inputs(trial: Trial, n: int) -> tuple[Array, Array, Array]:
    return trial.uniform(n, n), trial.uniform(n, n, high=1 / n), trial.uniform(n, n, high=1 / 4)


def torch_loop(step: Step, *arrays: Array) -> Call:
    tensors = to_torch(*arrays)
    return torch_graph(lambda: repeat(step, *tensors))


def jax_peers(trial: Trial, function: Callable[..., Array], *arrays: Array) -> None:
    """`function` takes a product and then the arrays. It is timed with each of JAX's products."""
    for name in JAX_PRECISIONS:

        def prepare(name: str = name) -> Call:
            precision = getattr(jax.lax.DotAlgorithmPreset, name, name)

            def product(x: Array, y: Array) -> Array:
                return jnp.matmul(x, y, precision=precision)

            compiled = jax.jit(lambda *operands: function(product, *operands))
            operands = to_jax(*arrays)
            return lambda: compiled(*operands)

        trial.peer(f"JAX {name}", "jax", prepare)


PIPELINE_GOALS = {1000: (3, 3.5), 128: (2, 6)}


@row("pipeline/{n}", n=PIPELINE_GOALS)
def pipeline(trial: Trial, n: int) -> None:
    a, b, c = finite_inputs(trial, n)
    trial.per_step(STEPS)
    trial.expect(repeat(square_step, *widened(a, b, c)), FLOAT32_TOLERANCE)
    trial.matfuse(mf.process_matrices, a, b, c, STEPS)

    def jax_loop(product: Any, a: Array, b: Array, c: Array) -> Array:
        return jax.lax.fori_loop(0, STEPS, lambda _, x: (product(x, b) + c) ** 2, a)

    trial.peer("CuPy", "cupy", lambda: lambda: repeat(square_step, a, b, c))
    trial.peer(
        "torch.compile graph", "torch", lambda: torch_loop(torch_compile(square_step), a, b, c)
    )
    jax_peers(trial, jax_loop, a, b, c)
    must, aim = PIPELINE_GOALS[n]
    trial.goal(BEST, must=must, aim=aim)


@row("pipeline/plain-loop")
def plain_loop(trial: Trial) -> None:
    """As a CuPy user writes it."""
    cp = importlib.import_module("cupy")

    @mf.fuse
    def relax(a: Array, b: Array, c: Array, steps: int) -> Array:
        for _ in range(steps):
            a = cp.square(cp.matmul(a, b) + c)
        return a

    a, b, c = finite_inputs(trial, 1000)
    trial.per_step(STEPS)
    trial.expect(repeat(square_step, *widened(a, b, c)), FLOAT32_TOLERANCE)
    trial.matfuse(relax, a, b, c, STEPS)
    trial.peer("CuPy", "cupy", lambda: lambda: relax.__wrapped__(a, b, c, STEPS))  # type: ignore[attr-defined]
    ready_made = lambda: lambda: mf.process_matrices(a, b, c, STEPS)
    trial.peer("process_matrices", "cupy", ready_made, competes=False)
    trial.goal("process_matrices", must=0.97)


@row("pipeline/tanh/900x1100")
def users_loop(trial: Trial) -> None:
    x = trial.uniform(900, 1100, low=-1)
    w = trial.uniform(1100, 1100, low=-0.02, high=0.02)  # a contraction, so errors do not grow
    bias = trial.uniform(1100, low=-1)

    def layer(xp: Any) -> Step:
        return lambda x, w, bias: xp.tanh(x @ w + bias)

    @mf.fuse
    def network(x: Array, w: Array, bias: Array) -> Array:
        return mf.iterate(STEPS, lambda x: mf.tanh(x @ w + bias), x)

    trial.per_step(STEPS)
    trial.expect(repeat(layer(cp), *widened(x, w, bias)), FLOAT32_TOLERANCE)
    trial.matfuse(network, x, w, bias)
    trial.peer("CuPy", "cupy", lambda: lambda: repeat(layer(cp), x, w, bias))
    trial.peer("PyTorch graph", "torch", lambda: torch_loop(layer(torch), x, w, bias))
    trial.goal("PyTorch graph", must=2.5, aim=4)


@row("pipeline/overflowing")
def overflowing(trial: Trial) -> None:
    """Every element is +Inf from the fourth step on."""
    a, b, c = (trial.uniform(1000, 1000) for _ in range(3))
    trial.per_step(STEPS)
    trial.expect(repeat(square_step, *widened(a, b, c)))
    trial.matfuse(mf.process_matrices, a, b, c, STEPS)
    trial.peer("cuBLAS", "cupy", lambda: lambda: repeat(square_step, a, b, c))
    trial.goal("cuBLAS", must=1 / 3, aim=0.8)


def judge_product(trial: Trial, a: Array, b: Array) -> None:
    """By the bound in docs/accuracy.md, element by element."""
    wide_a, wide_b = widened(a, b)
    exact, magnitudes = wide_a @ wide_b, abs(wide_a) @ abs(wide_b)
    bound = (64 + len(b) / 64) * 2**-24
    magnitudes += len(b) * 2.0**-150 / bound

    def error(result: Array) -> float:
        # CuPy's own cast would flush subnormals to zero.
        return float((abs(cp.asarray(result.get().astype("float64")) - exact) / magnitudes).max())

    trial.judge(error, bound)


MATMUL_GOALS = {1024: (2, 3), 2048: (2.5, 3.5), 4096: (3, 4)}


@row("matmul/float32/{n}", n=MATMUL_GOALS)
def matmul(trial: Trial, n: int) -> None:
    a, b = trial.uniform(n, n, low=-1), trial.uniform(n, n, low=-1)
    judge_product(trial, a, b)
    trial.matfuse(mf.matmul, a, b)
    trial.peer("cuBLAS", "cupy", lambda: lambda: a @ b)
    must, aim = MATMUL_GOALS[n]
    trial.goal("cuBLAS", must=must, aim=aim)
