"""Operations that do more in Python than their rows say, because Python has memory and values."""

import math

import numpy as np

from matfuse import _core
from matfuse._arguments import Array, DTypeLike, Ints, dtype_name, integers, optional_axis
from matfuse._operation import CallingOperation, Operation
from matfuse._registry import TRACED
from matfuse._tracing import build, current
from matfuse._values import indexing, lifting, operations
from matfuse._values.expr import Expr
from matfuse._values.selections import Selection, keep
from matfuse._values.value import as_expr, as_node

NAMES = (
    "asarray",
    "astype",
    "bincount",
    "broadcast_arrays",
    "histogram",
    "imag",
    "ravel",
    "real",
    "repeat",
    "reshape",
    "take",
)


@Operation
def asarray(x: Array, /, dtype: DTypeLike = None, *, copy: bool | None = None) -> Array:
    """A number, a nested list or a real array as a traced value."""
    given = as_expr(x)
    result = given if dtype is None else astype(given, dtype, copy=False)
    if copy is False and result is not given:
        raise ValueError(f"asarray: copy is False, but {given.dtype} must become {result.dtype}.")
    return +result if copy else result


@Operation
def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True) -> Array:
    """`x` converted to `dtype`. Unless `copy`, that is `x` itself if it has the dtype already."""
    if type(x) is Selection:
        return keep(astype, x, dtype_name(dtype))
    node, name = as_node(x), dtype_name(dtype)
    is_kept = not copy and node.dtype == name and not node.weak
    return as_expr(x) if is_kept else operations.make(_core.astype, node, name)


@Operation
def reshape(x: Array, /, shape: Ints, *, copy: bool | None = None) -> Array:
    """The same elements in row-major order: a view, where NumPy's is. One size may be -1."""
    x = as_expr(x)
    sizes = build(_reshaped, x.shape, integers("reshape: shape", shape)).shape
    result = (x._copy() if copy else x)._reshaped(sizes)
    if copy is False and result._cell is not x._cell:
        raise _core.Lack(f"reshape: copy is False, but no view of shape {sizes} shows this array.")
    return result


def _reshaped(shape: tuple[int, ...], to: Ints) -> _core.Node:
    return _core.reshape(_core.zeros(shape, None), to)  # type: ignore[no-any-return]


@Operation
def ravel(x: Array, /) -> Array:
    """The elements in row-major order, as a vector: a view, if they lie in that order."""
    return reshape(as_expr(x)._packed(), -1)


@Operation
def real(x: Array, /) -> Array:
    """The real part, as a view."""
    return as_expr(x)._part("real")


@Operation
def imag(x: Array, /) -> Array:
    """The imaginary part, as a view. That of a real array is zeros."""
    x = as_expr(x)
    return x._part("imag") if x.dtype.kind == "c" else TRACED["imag"](x)


@Operation
def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Views of the arrays, each broadcast to their common shape."""
    spread = TRACED["broadcast_arrays"](*arrays)
    return tuple(
        x if x.shape == like.shape else TRACED["broadcast_to"](x, like.shape)
        for x, like in zip(map(as_expr, arrays), spread, strict=True)
    )


@Operation
def take(x: Array, indices: Array, /, axis: int | None = None, *, mode: str = "raise") -> Array:
    """The elements at `indices` along an axis. Negative indices count from the end.

    With the `mode` "clip" or "wrap", none is out of range.
    """
    x, indices, along = as_expr(x), as_expr(indices), optional_axis("take", axis)
    is_valid = indices.dtype.kind in "iu" and -x.ndim <= (along or 0) < x.ndim
    if mode == "raise" and is_valid and indices._cell.is_constant:
        size = math.prod(x.shape) if along is None else x.shape[along]
        indices = Expr(indexing.checked(indices, (along or 0) % x.ndim, size, "take")[0])
    return TRACED["take"](x, indices, along, mode=mode)


def _is_sound(x: Array, bins: Array, ends: Array) -> bool:
    """Whether Python's own numbers show that the edges of equal bins are finite and distinct."""
    if type(bins) is not int or type(ends) not in (tuple, list) or len(ends) != 2:
        return False
    dtype = as_expr(x).dtype
    if any(type(end) not in (int, float) for end in ends) or dtype.kind not in "iuf":
        return False
    current.recording.floats_steer = True
    limits, size = np.finfo(dtype if dtype.kind == "f" else float), max(map(abs, ends))
    least = 8 * max(float(limits.eps) * size, float(limits.tiny))
    return bool(size < float(limits.max) / 2 and ends[1] - ends[0] > bins * least)


@Operation
def histogram(
    x: Array, /, bins: Array = 10, range: Array = None, *, weights: Array = None
) -> tuple[Array, Array]:
    """The counts, or the sums of weights, and the edges. `bins` is a count, or the edges."""
    check = not _is_sound(x, bins, range)  # and so wait for a GPU
    return TRACED["histogram"](x, bins, range, weights=weights, check=check)  # type: ignore[no-any-return]


def _on_host(x: Array, name: str) -> Array:
    stand_in = operations.attempt(as_expr, None, (x,), {})
    return lifting.elements(stand_in, f"the shape of `{name}` depends on values")


def _constant(values: Array) -> Array:
    return lifting.lift(np.array(values), is_constant=True)


@CallingOperation
def repeat(x: Array, /, repeats: Array, axis: int | None = None) -> Array:
    """Each element so many times in a row. With no axis, `x` is flattened first.

    There may be a count for each element. If those are computed, that is a break.
    """
    if isinstance(repeats, (int, np.integer)):
        return operations.attempt(TRACED["repeat"], None, (x, repeats, axis), {})
    counts, x = _on_host(repeats, "repeat"), repeat(x, 1, axis)
    return take(x, _constant(np.repeat(np.arange(x.shape[axis or 0]), counts)), axis)


@CallingOperation
def nonzero(x: Array, /) -> tuple[Array, ...]:
    """The indices of the elements that are not zero, as an array for each axis. It is a break."""
    return tuple(asarray(_constant(i), copy=True) for i in np.nonzero(_on_host(x, "nonzero")))
