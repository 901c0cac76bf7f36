"""Reductions and cumulative sums and products."""

from collections.abc import Callable
from typing import Any

from matfuse import _core
from matfuse._arguments import (
    Array,
    DTypeLike,
    Ints,
    dtype_name,
    optional_axes,
    optional_axis,
)
from matfuse._operation import Operation
from matfuse._tracing import build
from matfuse._values.operations import make
from matfuse._values.value import as_node


def _in_dtype(dtype: DTypeLike | None, reduce: Callable[..., Any], x: Array, *rest: Any) -> Array:
    if dtype is None:
        return make(reduce, as_node(x), *rest)
    # Small integers widen as they are summed, and wrap to the same value on the way back.
    name = dtype_name(dtype)
    return make(_core.astype, build(reduce, build(_core.astype, as_node(x), name), *rest), name)


@Operation
def sum(
    x: Array, /, axis: Ints | None = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> Array:
    """The sum. Small integers widen to 64 bits, as NumPy's do."""
    axes = optional_axes("sum", axis)
    return _in_dtype(dtype, _core.sum, x, axes, bool(keepdims))


@Operation
def prod(
    x: Array, /, axis: Ints | None = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> Array:
    """The product. Small integers widen to 64 bits, as NumPy's do."""
    axes = optional_axes("prod", axis)
    return _in_dtype(dtype, _core.prod, x, axes, bool(keepdims))


@Operation
def mean(
    x: Array, /, axis: Ints | None = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> Array:
    """The mean. That of integers is float64."""
    axes = optional_axes("mean", axis)
    return _in_dtype(dtype, _core.mean, x, axes, bool(keepdims))


@Operation
def var(
    x: Array, /, axis: Ints | None = None, *, correction: float = 0, keepdims: bool = False
) -> Array:
    """The variance, with the count less `correction` as the divisor."""
    axes = optional_axes("var", axis)
    return make(_core.var, as_node(x), axes, bool(keepdims), float(correction))


@Operation
def std(
    x: Array, /, axis: Ints | None = None, *, correction: float = 0, keepdims: bool = False
) -> Array:
    """The standard deviation, with the count less `correction` as the divisor."""
    axes = optional_axes("std", axis)
    return make(_core.std, as_node(x), axes, bool(keepdims), float(correction))


@Operation
def max(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
    return make(_core.max, as_node(x), optional_axes("max", axis), bool(keepdims))


@Operation
def min(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
    return make(_core.min, as_node(x), optional_axes("min", axis), bool(keepdims))


@Operation
def argmax(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first largest element, or of the first NaN."""
    return make(_core.argmax, as_node(x), optional_axes("argmax", axis), bool(keepdims))


@Operation
def argmin(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first smallest element, or of the first NaN."""
    return make(_core.argmin, as_node(x), optional_axes("argmin", axis), bool(keepdims))


@Operation
def all(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Whether every element is nonzero."""
    return make(_core.all, as_node(x), optional_axes("all", axis), bool(keepdims))


@Operation
def any(x: Array, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Whether some element is nonzero."""
    return make(_core.any, as_node(x), optional_axes("any", axis), bool(keepdims))


@Operation
def cumulative_sum(
    x: Array, /, axis: int | None = None, dtype: DTypeLike = None, *, include_initial: bool = False
) -> Array:
    """Running sums along an axis, after a leading 0 if `include_initial`."""
    along, initial = optional_axis("cumulative_sum", axis), bool(include_initial)
    return _in_dtype(dtype, _core.cumulative_sum, x, along, initial)


@Operation
def cumulative_prod(
    x: Array, /, axis: int | None = None, dtype: DTypeLike = None, *, include_initial: bool = False
) -> Array:
    """Running products along an axis, after a leading 1 if `include_initial`."""
    along, initial = optional_axis("cumulative_prod", axis), bool(include_initial)
    return _in_dtype(dtype, _core.cumulative_prod, x, along, initial)
