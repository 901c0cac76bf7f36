"""Gradients on the GPU, of a randomly weighted sum of a program's result, for each input."""

from collections.abc import Callable
from functools import partial

import matfuse as mf
from bench.frameworks import Array, Call, cp, jax, jnp, to_jax, to_torch, torch, torch_compile
from bench.harness import BEST, MIB, Trial, row
from bench.programs import PROGRAMS, Source, python_loop
from bench.programs.dialects import torch_namespace
from bench.programs.program import Arrays
from bench.rows.pipeline import finite_inputs, repeat, square_step, widened

Function = Callable[..., Array]
TOLERANCE = 2e-5


def by_torch(function: Function, inputs: Arrays, weights: Array) -> Call:
    leaves = [tensor.requires_grad_() for tensor in to_torch(*inputs)]
    cotangent = to_torch(weights)
    return lambda: torch.autograd.grad(function(*leaves), leaves, cotangent)


def time_gradient(
    trial: Trial, function: Function, inputs: Arrays, limit: int | None = None
) -> Array:
    """Returns the weights. With equal ones, the planner would find that the products repeat."""
    weights = trial.normal(*mf.fuse(function)(*inputs).shape)
    gradient = mf.grad(
        lambda *x: (function(*x[:-1]) * x[-1]).sum(), argnums=tuple(range(len(inputs)))
    )
    trial.expect(gradient(*widened(*inputs, weights)), TOLERANCE)
    trial.matfuse(gradient, *inputs, weights, workspace_limit=limit)
    return weights


@row("gradient/attention/64")
def attention(trial: Trial) -> None:
    program = PROGRAMS["attention/64"]
    inputs = program.inputs(Source(cp))
    weights = time_gradient(trial, partial(program.function, mf, mf.iterate), inputs)
    trial.peer(
        "PyTorch's attention",
        "torch",
        lambda: by_torch(torch.nn.functional.scaled_dot_product_attention, inputs, weights),
    )
    trial.goal("PyTorch's attention", must=2, aim=3.5)


@row("gradient/kernel-product")
def kernel_product(trial: Trial) -> None:
    program = PROGRAMS["kernel-product"]
    inputs = program.inputs(Source(cp))

    def compiled() -> Call:
        function = partial(program.function, torch_namespace(), python_loop)
        return by_torch(torch.compile(function, dynamic=False), inputs, weights)

    weights = time_gradient(trial, partial(program.function, mf, mf.iterate), inputs)
    trial.peer("torch.compile", "torch", compiled)
    trial.goal("torch.compile", must=3, aim=5)


@row("gradient/pipeline/20")
def pipeline(trial: Trial) -> None:
    inputs = finite_inputs(trial, 1000)
    steps = partial(repeat, square_step, steps=20)

    def by_jax() -> Call:
        arrays = to_jax(*inputs, weights)
        with jax.default_matmul_precision("highest"):
            gradient = jax.grad(lambda *x: jnp.sum(steps(*x[:-1]) * x[-1]), (0, 1, 2))
            lowered = jax.jit(gradient).lower(*arrays)
        return partial(lowered.compile(), *arrays)

    weights = time_gradient(trial, steps, inputs, limit=256 * MIB)
    trial.peer("torch.compile", "torch", lambda: by_torch(torch_compile(steps), inputs, weights))
    trial.peer("JAX", "jax", by_jax)
    trial.goal(BEST, must=2.5, aim=3.5)


@row("gradient/network")
def network(trial: Trial) -> None:
    x, y = trial.normal(8192, 1024), trial.normal(8192, 1024)
    weights = [trial.normal(1024, 1024) / 32 for _ in range(3)]

    def loss(w1: Array, w2: Array, w3: Array, x: Array, y: Array) -> Array:
        return ((mf.tanh(mf.tanh(x @ w1) @ w2) @ w3 - y) ** 2).sum()

    @mf.fuse
    def by_hand(w1: Array, w2: Array, w3: Array, x: Array, y: Array) -> Arrays:
        h1 = mf.tanh(x @ w1)
        h2 = mf.tanh(h1 @ w2)
        d3 = 2 * (h2 @ w3 - y)
        d2 = d3 @ w3.T * (1 - h2 * h2)
        d1 = d2 @ w2.T * (1 - h1 * h1)
        return x.T @ d1, h1.T @ d2, h2.T @ d3

    trial.expect(by_hand(*widened(*weights, x, y)), TOLERANCE)
    trial.matfuse(mf.grad(loss, argnums=(0, 1, 2)), *weights, x, y, workspace_limit=512 * MIB)
    trial.peer("by hand", "cupy", lambda: partial(by_hand, *weights, x, y), competes=False)
    trial.goal("by hand", must=0.9, aim=1)
