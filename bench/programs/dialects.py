"""A program's `xp` and `loop` in each peer."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from bench.frameworks import cp, jax, torch
from bench.programs.program import Namespace

SAME_EVERYWHERE = "exp log tanh sqrt reshape zeros_like ones_like"


def cupy_namespace() -> Namespace:
    names = f"{SAME_EVERYWHERE} sum mean max min argmin maximum minimum roll stack".split()
    return SimpleNamespace(
        **{name: getattr(cp, name) for name in names},
        concat=cp.concatenate,
        permute_dims=cp.transpose,
        astype=lambda x, dtype: x.astype(dtype),
    )


def torch_namespace() -> Namespace:
    def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, axis=None, keepdims=False: function(x, dim=axis, keepdim=keepdims)

    return SimpleNamespace(
        **{name: getattr(torch, name) for name in SAME_EVERYWHERE.split()},
        sum=reduction(torch.sum),
        mean=reduction(torch.mean),
        max=reduction(torch.amax),
        min=reduction(torch.amin),
        argmin=reduction(torch.argmin),
        maximum=lambda x, y: x.clamp(min=y),
        minimum=lambda x, y: x.clamp(max=y),
        roll=lambda x, shift, axis: x.roll(shift, axis),
        concat=lambda xs, axis: torch.cat(xs, axis),
        stack=lambda xs, axis: torch.stack(xs, axis),
        permute_dims=torch.permute,
        astype=lambda x, dtype: x.to(dtype),
    )


def jax_loop(count: int, body: Callable[..., Any], state: Any, over: Any = None) -> Any:
    def step(state: Any, item: Any) -> tuple[Any, None]:
        return body(state) if over is None else body(state, item), None

    return jax.lax.scan(step, state, over, length=count, unroll=4)[0]
