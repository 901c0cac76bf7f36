"""PyTorch's functions in matfuse's operations, with PyTorch's derivatives at their corners.

Each takes the parameters that `torch.NAME`, `Tensor.NAME` and `torch.nn.functional.NAME` have in
common. One that raises is left to PyTorch.
"""

import functools
import math
import operator
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from matfuse._arguments import Array, Ints
from matfuse._values.expr import mf

Function = Callable[..., Any]

_MOST_JOINED = 64  # more are the results of a long loop, each an input of the graph

# These are given floats of one type. The first sort works on halves in float32, as PyTorch does.
FORMULAS: dict[str, Function] = {}
PRODUCTS: dict[str, Function] = {}
# And these any one type, beside bool.
MOVES: dict[str, Function] = {}


def _in(table: dict[str, Function]) -> Callable[[Function], Function]:
    return lambda function: table.setdefault(function.__name__.removeprefix("_"), function)


def _require(holds: object) -> None:
    if not holds:
        raise TypeError("its arguments are unusual")


def _of_tensors(function: Function) -> Function:
    def checked(*operands: Any) -> Array:
        _require(all(isinstance(x, mf.Expr) for x in operands))
        return function(*operands)

    return checked


FORMULAS |= {
    name: _of_tensors(getattr(mf, name))
    for name in "abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 "
    "floor log log10 log1p log2 logaddexp maximum minimum reciprocal sin sinh sqrt square tan "
    "tanh".split()
}
FORMULAS |= {name: getattr(operator, name) for name in "add mul neg pow sub".split()}
FORMULAS |= {
    "div": operator.truediv,
    "rsqrt": lambda x: 1 / mf.sqrt(x),
    "sigmoid": lambda x: mf.expit(x),
    "softmax": lambda x, dim: mf.softmax(x, operator.index(dim)),
    "log_softmax": lambda x, dim: mf.log_softmax(x, operator.index(dim)),
    "cumsum": lambda x, dim: mf.cumulative_sum(x, operator.index(dim)),
    "relu": lambda x: mf.where(x <= 0, 0, x),
    "leaky_relu": lambda x, negative_slope=0.01: mf.where(x > 0, x, x * negative_slope),
    "elu": lambda x, alpha=1.0: mf.where(x > 0, x, alpha * mf.expm1(x)),
    "silu": lambda x: x * mf.expit(x),
}


@_in(FORMULAS)
def _gelu(x: Array, *, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return x * mf.expit(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    _require(approximate == "none")
    return x / 2 * mf.erfc(x * -math.sqrt(0.5))


@_in(FORMULAS)
def _softplus(x: Array, beta: float = 1.0, threshold: float = 20.0) -> Array:
    return mf.where(x * beta > threshold, x, mf.log1p(mf.exp(x * beta)) / beta)


@functools.cache
def _slope_at_bound(is_tensor: bool) -> float:
    """It depends on PyTorch's version. Another thread is outside all of this one's modes."""

    def ask() -> float:
        x = torch.zeros((), device="cpu", requires_grad=True)
        return float(torch.autograd.grad(x.clamp(x.detach() if is_tensor else 0), x)[0])

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(ask).result()


@_in(FORMULAS)
def _clamp(x: Array, min: Array = None, max: Array = None) -> Array:
    bounds = [bound for bound in (min, max) if bound is not None]
    _require(bounds)
    clipped, slope = mf.clip(x, min, max), _slope_at_bound(isinstance(bounds[0], mf.Expr))
    if slope == 1:
        return mf.where(clipped == x, x, clipped)
    for bound in bounds if slope == 0 else ():
        clipped = mf.where(x == bound, mf.stop_gradient(clipped), clipped)
    return clipped


FORMULAS["clip"] = _clamp


def _reduction(function: Function) -> Function:
    def reduced(x: Array, dim: Ints | None = None, keepdim: bool = False) -> Array:
        _require(dim not in ((), []))  # which to PyTorch means all
        return function(x, dim, keepdims=keepdim)

    return reduced


FORMULAS |= {name: _reduction(getattr(mf, name)) for name in ("sum", "mean", "prod", "logsumexp")}
FORMULAS |= {"amax": _reduction(mf.max), "amin": _reduction(mf.min)}
FORMULAS |= {"max": lambda x: mf.max(x), "min": lambda x: mf.min(x)}


@_in(FORMULAS)
def _var(
    x: Array,
    dim: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: int = 1,
) -> Array:
    _require(type(dim) is not bool and dim not in ((), []))
    return mf.var(x, dim, correction=correction if unbiased else 0, keepdims=keepdim)


@_in(FORMULAS)
def _std(*args: Any, **kwargs: Any) -> Array:
    variance = _var(*args, **kwargs)
    return mf.where(variance == 0, 0, mf.sqrt(variance))


@_in(FORMULAS)
def _layer_norm(
    x: Array, normalized_shape: Any, weight: Array = None, bias: Array = None, eps: float = 1e-5
) -> Array:
    shape = tuple(normalized_shape)
    _require(x.shape[-len(shape) :] == shape)
    _require(all(each is None or each.shape == shape for each in (weight, bias)))
    axes = tuple(range(-len(shape), 0))
    y = (x - mf.mean(x, axes, keepdims=True)) / mf.sqrt(mf.var(x, axes, keepdims=True) + eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


@_in(FORMULAS)
def _mse_loss(x: Array, target: Array, *, reduction: str = "mean") -> Array:
    _require(x.shape == target.shape and reduction in ("mean", "sum", "none"))
    squares = mf.square(x - target)
    return squares if reduction == "none" else getattr(mf, reduction)(squares)


def _of_rank(rank: int, product: Function) -> Function:
    def function(x: Array, y: Array) -> Array:
        _require(x.ndim == y.ndim == rank and x.shape[:-2] == y.shape[:-2])
        return product(x, y)

    return function


PRODUCTS |= {
    "matmul": _of_tensors(mf.matmul),
    "einsum": lambda equation, *operands: mf.einsum(equation, *operands),
    "outer": _of_rank(1, mf.outer),
    "mm": _of_rank(2, mf.matmul),
    "bmm": _of_rank(3, mf.matmul),
}


@_in(PRODUCTS)
def _linear(x: Array, weight: Array, bias: Array = None) -> Array:
    _require(weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1]))
    return x @ weight.T if bias is None else x @ weight.T + bias


def _sizes(given: tuple[Any, ...]) -> tuple[int, ...]:
    """`f(2, 3)` is `f((2, 3))`."""
    is_one = len(given) == 1 and isinstance(given[0], (tuple, list))
    return tuple(map(operator.index, given[0] if is_one else given))


def _joining(join: Function) -> Function:
    def function(tensors: Any, dim: int = 0) -> Array:
        _require(isinstance(tensors, (tuple, list)) and len(tensors) <= _MOST_JOINED)
        return join(tensors, operator.index(dim))

    return function


MOVES |= {
    "cat": _joining(mf.concat),
    "stack": _joining(mf.stack),
    "clone": lambda x: mf.positive(x),
    "zeros_like": lambda x: mf.zeros_like(x),
    "ones_like": lambda x: mf.ones_like(x),
    "unsqueeze": lambda x, dim: mf.expand_dims(x, operator.index(dim)),
    "transpose": lambda x, dim0, dim1: mf.swapaxes(x, dim0, dim1),
    "permute": lambda x, *dims: mf.permute_dims(x, _sizes(dims)),
    "reshape": lambda x, *shape: mf.reshape(x, _sizes(shape)),
}


@_in(MOVES)
def _t(x: Array) -> Array:
    _require(x.ndim == 2)
    return x.T


@_in(MOVES)
def _squeeze(x: Array, dim: int | None = None) -> Array:
    return mf.squeeze(x, dim if dim is None or x.shape[dim] == 1 else ())


@_in(MOVES)
def _flatten(x: Array, start_dim: int = 0, end_dim: int = -1) -> Array:
    first, last = range(x.ndim)[start_dim], range(x.ndim)[end_dim]
    _require(first < last)  # or it is the same tensor
    merged = math.prod(x.shape[first : last + 1])
    return mf.reshape(x, (*x.shape[:first], merged, *x.shape[last + 1 :]))


@_in(MOVES)
def _view(x: Array, *shape: Any) -> Array:
    _require(x._is_contiguous and not x._is_in_doubt)
    return mf.reshape(x, _sizes(shape))


@_in(MOVES)
def _contiguous(x: Array) -> Array:
    return x._packed()


@_in(MOVES)
def _masked_fill(x: Array, mask: Array, value: float) -> Array:
    _require(mask.dtype == bool and x.dtype.kind == "f" and isinstance(value, (int, float)))
    return mf.where(mask, value, x)


@_in(MOVES)
def _where(condition: Array, x: Array, other: Array) -> Array:
    types = {choice.dtype.kind for choice in (x, other) if isinstance(choice, mf.Expr)}
    _require(condition.dtype == bool and types == {"f"})
    return mf.where(condition, x, other)
