"""Batched comparison and other reductions on the GPU. Each moves about 320 MB."""

import functools
import math
from typing import Any

import matfuse as mf
from bench.frameworks import (
    Array,
    Call,
    cp,
    jax,
    to_jax,
    to_torch,
    torch,
    torch_compile,
    torch_graph,
)
from bench.harness import COPY, MIB, Trial, row

ATOL = 1e-4
STACK_ELEMENTS = 40_000_000
TORCH = "torch.compile graph"


def compare(trial: Trial, count: int, side: int) -> tuple[Array, Array]:
    """Every third pair differs in one element, so stopping early would save little."""
    a = trial.uniform(count, side, side)
    b = a + cp.float32(ATOL / 2)
    b[::3, -1, -1] += 1
    trial.expect(cp.arange(count) % 3 != 0)
    trial.matfuse(mf.matrices_close, a, b, workspace_limit=MIB)
    trial.copy(a.nbytes + b.nbytes + count)
    return a, b


def compare_with_peers(trial: Trial, count: int, side: int) -> None:
    a, b = compare(trial, count, side)

    def compiled() -> Call:
        close = torch_compile(lambda a, b: torch.isclose(a, b, 0, ATOL).flatten(1).all(1))
        tensors = to_torch(a, b)
        return torch_graph(lambda: close(*tensors))

    trial.peer("CuPy", "cupy", lambda: lambda: cp.isclose(a, b, 0, ATOL).all(axis=(1, 2)))
    trial.peer(TORCH, "torch", compiled)
    trial.goal(TORCH, must=0.97, aim=1.05)


@row("compare/10M/2x2")
def many_tiny(trial: Trial) -> None:
    compare_with_peers(trial, 10_000_000, 2)


@row("compare/10k/64x64")
def many_small(trial: Trial) -> None:
    compare_with_peers(trial, 10_000, 64)


@row("compare/side/{side}", side=[*range(1, 10), 33, 1024])
def any_side(trial: Trial, side: int) -> None:
    compare(trial, STACK_ELEMENTS // side**2, side)
    trial.goal(COPY, must=0.85, aim=1)


# name: (function, shape, axis)
REDUCTIONS = {
    "sum/all": ("sum", (80_000_000,), None),
    "sum/rows": ("sum", (8000, 10_000), 1),
    "sum/short-rows": ("sum", (8_000_000, 10), 1),
    "sum/columns": ("sum", (8000, 10_000), 0),
    "sum/few-columns": ("sum", (26_000_000, 3), 0),
    "argmax/all": ("argmax", (80_000_000,), None),
    "argmax/rows": ("argmax", (80_000, 1000), 1),
}


@row("reduce/{name}", name=REDUCTIONS)
def reduction(trial: Trial, name: str) -> None:
    function, shape, axis = REDUCTIONS[name]
    x = trial.uniform(*shape)
    expected = getattr(x.astype("float64"), function)(axis=axis)
    trial.expect(expected, tolerance=1e-6)
    trial.matfuse(mf.fuse(lambda x: getattr(x, function)(axis=axis)), x, workspace_limit=MIB)
    trial.peer("CuPy", "cupy", lambda: lambda: getattr(x, function)(axis=axis))

    def eager() -> Call:
        (tensor,) = to_torch(x)
        return lambda: getattr(tensor, function)(dim=axis)

    trial.peer("PyTorch", "torch", eager)
    trial.copy((math.prod(shape) + expected.size) * x.itemsize)


def variance(x: Array, axis: int | None) -> Array:
    return x.var(axis=axis)


def three_sums(x: Array, axis: int | None) -> Array:
    return x.sum(axis=axis), (x * x).sum(axis=axis), abs(x - 0.5).sum(axis=axis)


# name: (as NumPy spells it, as PyTorch does)
STATISTICS = {
    "var": (variance, lambda x, axis: x.var(axis, correction=0)),
    "three-sums": (three_sums, three_sums),
}
AXES = {"all": None, "rows": 1, "columns": 0}


@row("reduce/{name}/{over}", name=STATISTICS, over=AXES)
def several_totals(trial: Trial, name: str, over: str) -> None:
    """Two passes would take about twice as long as the copy."""
    function, in_torch = (functools.partial(it, axis=AXES[over]) for it in STATISTICS[name])
    x = trial.uniform(8000, 10_000)
    trial.expect(function(x.astype("float64")), tolerance=1e-6)
    trial.matfuse(mf.fuse(function), x, workspace_limit=4 * MIB)
    trial.peer("CuPy", "cupy", lambda: functools.partial(function, x))
    trial.peer("PyTorch", "torch", lambda: functools.partial(in_torch, *to_torch(x)))
    trial.peer(
        TORCH,
        "torch",
        lambda: torch_graph(functools.partial(torch_compile(in_torch), *to_torch(x))),
    )
    trial.peer("JAX", "jax", lambda: functools.partial(jax.jit(function), *to_jax(x)))
    trial.copy(x.nbytes)
    trial.goal(COPY, must=0.7, aim=1)


def softmax(xp: Any, x: Array) -> Array:
    powers = xp.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def layer_norm(xp: Any, x: Array) -> Array:
    return (x - x.mean(axis=-1, keepdims=True)) / xp.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)


# name: (as plain maths, as PyTorch's own function)
NORMALIZATIONS = {
    "softmax": (softmax, lambda x: x.softmax(-1)),
    "layer_norm": (layer_norm, lambda x: torch.layer_norm(x, x.shape[-1:])),
}


@row("rows/{name}/{length}", name=NORMALIZATIONS, length=[128, 1001, 4096, 50_000])
def normalization(trial: Trial, name: str, length: int) -> None:
    maths, built_in = NORMALIZATIONS[name]
    x = trial.uniform(STACK_ELEMENTS // length, length)
    trial.expect(maths(cp, x.astype("float64")), tolerance=1e-6)
    trial.matfuse(mf.fuse(functools.partial(maths, mf)), x, workspace_limit=MIB)
    trial.peer("PyTorch", "torch", lambda: functools.partial(built_in, *to_torch(x)))
    trial.peer(
        TORCH,
        "torch",
        lambda: torch_graph(functools.partial(torch_compile(built_in), *to_torch(x))),
    )
    trial.copy(2 * x.nbytes)
