"""Views, and functions that build arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import (
    Array,
    DTypeLike,
    Ints,
    choice,
    integer,
    integers,
    one_axis,
    optional_axes,
    optional_axis,
    optional_dtype_name,
)
from matfuse._operation import Operation
from matfuse._tracing import build, literal
from matfuse._values import indexing
from matfuse._values.operations import make
from matfuse._values.value import as_expr, as_node


def _view(x: Array, own: Callable[..., Any], numpys: Callable[..., Any], *arguments: Any) -> Array:
    """NumPy works the view out. The core's own function has the message for a mistake."""
    try:
        return as_expr(x)._view(numpys, *arguments)
    except (IndexError, ValueError, OverflowError):
        own(as_node(x), *arguments)
        raise


@Operation
def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    """`x` with its axes in the order given."""
    return _view(x, _core.permute_dims, np.transpose, integers("permute_dims: axes", axes, bits=32))


@Operation
def matrix_transpose(x: Array, /) -> Array:
    """`x` with its last two axes swapped."""
    return _view(x, _core.Node.mT, np.matrix_transpose)


@Operation
def reshape(x: Array, /, shape: Ints) -> Array:
    """The same elements in row-major order. One size may be -1."""
    x = as_expr(x)
    return x._reshaped(build(_reshaped, x.shape, integers("reshape: shape", shape)).shape)


def _reshaped(shape: Ints, to: Ints) -> _core.Node:
    return _core.reshape(_core.zeros(shape, None), to)  # type: ignore[arg-type]


@Operation
def broadcast_to(x: Array, /, shape: Ints) -> Array:
    """`x` repeated along new axes, and along those of size 1."""
    return _view(x, _core.broadcast_to, np.broadcast_to, integers("broadcast_to: shape", shape))


@Operation
def flip(x: Array, /, axis: Ints | None = None) -> Array:
    """`x` reversed along some axes, or along all."""
    axes = optional_axes("flip", axis)
    return _view(x, _core.flip, np.flip, axes) if as_expr(x).ndim or axes else +as_expr(x)


@Operation
def diagonal(x: Array, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The diagonal of two axes, as the last axis."""
    axes = one_axis("diagonal", axis1), one_axis("diagonal", axis2)
    longest = max(as_expr(x).shape, default=0)
    shift = max(-longest, min(integer("diagonal: offset", offset), longest))
    return _view(x, _core.diagonal, np.diagonal, shift, *axes)


@Operation
def zeros(shape: Ints, dtype: DTypeLike | None = None) -> Array:
    """Without a dtype, it takes the float type of the operand that it meets."""
    return make(_core.zeros, integers("zeros: shape", shape), optional_dtype_name(dtype))


@Operation
def ones(shape: Ints, dtype: DTypeLike | None = None) -> Array:
    """Without a dtype, it takes the float type of the operand that it meets."""
    return make(_core.ones, integers("ones: shape", shape), optional_dtype_name(dtype))


@Operation
def full(shape: Ints, fill_value: Array, dtype: DTypeLike | None = None) -> Array:
    """`fill_value` everywhere."""
    sizes = integers("full: shape", shape)
    return make(_core.full, sizes, as_node(fill_value), optional_dtype_name(dtype))


@Operation
def zeros_like(x: Array, /, dtype: DTypeLike | None = None) -> Array:
    """Zeros of `x`'s shape and dtype."""
    return make(_core.zeros_like, as_node(x), optional_dtype_name(dtype))


@Operation
def ones_like(x: Array, /, dtype: DTypeLike | None = None) -> Array:
    """Ones of `x`'s shape and dtype."""
    return make(_core.ones_like, as_node(x), optional_dtype_name(dtype))


@Operation
def full_like(x: Array, /, fill_value: Array, dtype: DTypeLike | None = None) -> Array:
    """`fill_value` in `x`'s shape and dtype."""
    node = as_node(x)
    return full(node.shape, fill_value, node.dtype if dtype is None else dtype)


@Operation
def eye(n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: DTypeLike = None) -> Array:
    """Ones on diagonal `k`. Without a dtype, it takes the float type of the operand it meets."""
    rows = integer("eye: n_rows", n_rows)
    columns = None if n_cols is None else integer("eye: n_cols", n_cols)
    return make(_core.eye, rows, columns, integer("eye: k", k), optional_dtype_name(dtype))


@Operation
def arange(
    start: float, /, stop: float | None = None, step: float = 1, dtype: DTypeLike | None = None
) -> Array:
    """Evenly spaced numbers."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    first, last, stride = (literal(x.item() if hasattr(x, "item") else x) for x in bounds)
    return make(_core.arange, first, last, stride, optional_dtype_name(dtype))


@Operation
def diag(x: Array, /, k: int = 0) -> Array:
    """A matrix with the vector `x` on diagonal `k`, or that diagonal of the matrix `x`."""
    return make(_core.diag, as_node(x), integer("diag: k", k))


@Operation
def tril(x: Array, /, k: int = 0) -> Array:
    """Zero above diagonal `k`. Those zeros add no term to a product, even against Inf or NaN."""
    return make(_core.tril, as_node(x), integer("tril: k", k))


@Operation
def triu(x: Array, /, k: int = 0) -> Array:
    """Zero below diagonal `k`. Those zeros add no term to a product, even against Inf or NaN."""
    return make(_core.triu, as_node(x), integer("triu: k", k))


@Operation
def pad(x: Array, /, pad_width: Any, mode: str = "constant", constant_values: Array = 0) -> Array:
    """`x` with a border: one width, (before, after), or such a pair for each axis.

    `mode` is "constant", "edge" or "wrap".
    """
    if isinstance(pad_width, (tuple, list)) and all(np.ndim(item) == 1 for item in pad_width):
        pairs = [_before_and_after(item) for item in pad_width]
    else:
        pairs = [_before_and_after(pad_width)]
    border = choice("pad: mode", mode, _core.PadMode)
    return make(_core.pad, as_node(x), tuple(pairs), border, as_node(constant_values))


def _before_and_after(widths: Ints) -> tuple[int, int]:
    sizes = integers("pad: pad_width", widths)
    if len(sizes) not in (1, 2):
        raise ValueError(f"pad: an axis has one width or two, but got {widths}.")
    return sizes[0], sizes[-1]


@Operation
def concat(arrays: Sequence[Array], /, axis: int | None = 0) -> Array:
    """The arrays joined along an axis that they have; with None, flattened first."""
    return make(_core.concat, tuple(map(as_node, arrays)), optional_axis("concat", axis))


@Operation
def stack(arrays: Sequence[Array], /, axis: int = 0) -> Array:
    """The arrays joined along a new axis."""
    return make(_core.stack, tuple(map(as_node, arrays)), one_axis("stack", axis))


@Operation
def roll(x: Array, /, shift: Ints, axis: Ints | None = None) -> Array:
    """`x` shifted, with what leaves one end entering at the other."""
    return make(_core.roll, as_node(x), integers("roll: shift", shift), optional_axes("roll", axis))


@Operation
def take(x: Array, indices: Array, /, axis: int | None = None, *, mode: str = "raise") -> Array:
    """The elements at `indices` along an axis. Negative indices count from the end.

    With the `mode` "clip" or "wrap", none is out of range.
    """
    x, indices = as_expr(x), as_expr(indices)
    along, rule = optional_axis("take", axis), choice("take: mode", mode, _core.TakeMode)
    is_valid = indices.dtype.kind in "iu" and -x.ndim <= (along or 0) < x.ndim
    if mode == "raise" and is_valid and indices._cell.is_constant:
        size = math.prod(x.shape) if along is None else x.shape[along]
        node, _ = indexing.checked(indices, (along or 0) % x.ndim, size, "take")
        return make(_core.take, as_node(x), node, along, rule)
    return make(_core.take, as_node(x), as_node(indices), along, rule)
