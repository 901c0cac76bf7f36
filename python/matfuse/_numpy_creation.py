"""The functions by which NumPy, CuPy and JAX make arrays, which need not be given a stand-in."""

from collections.abc import Callable
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._arguments import IN_32_BITS, Array, DTypeLike, Ints, dtype_name, integer, numpy_dtype
from matfuse._libraries import HOST
from matfuse._tracing import current
from matfuse._trees import map_leaves
from matfuse._values import conventions, conversions, numbers, operations, windows
from matfuse._values.dialects import NUMPY, Dialect
from matfuse._values.expr import Expr, mf
from matfuse._values.spellings import CREATORS, FUNCTIONS
from matfuse._values.value import Value, as_expr, as_node, holds_arrays


def _creates(function: Callable[..., Any]) -> Callable[..., Any]:
    CREATORS[function.__name__.removeprefix("_")] = function
    return function


def _new(dialect: Dialect, values: Any) -> Any:
    recording = current.recording
    if dialect is NUMPY and recording.device != HOST:
        values._cell.is_on_host, recording.is_usual = True, False
    return values._buffer(dialect)


def _or_float(dtype: DTypeLike) -> DTypeLike:
    return np.float64 if dtype is None else dtype


def _filled(shape: Ints, fill_value: Array, dtype: DTypeLike) -> Array:
    if type(fill_value) is int and dtype_name(dtype) == "bool":
        conventions.refuse_huge_ints(fill_value)
    return mf.full(shape, fill_value, dtype)


@_creates
def _full(dialect: Dialect, shape: Ints, fill_value: Array, dtype: DTypeLike = None) -> Array:
    if dtype is None and dialect.has_own_types:
        fill = as_node(fill_value)
        if fill.weak and fill.dtype != "bool":  # JAX's array of a Python number stays untyped
            spread = as_node(mf.broadcast_to(fill_value, shape))
            name = IN_32_BITS.get(fill.dtype) if dialect.widest_bytes == 4 else None
            return operations.make(_core.weakened, spread, name or fill.dtype)._buffer(dialect)
    dtype = as_expr(fill_value).dtype if dtype is None else dtype
    values = _filled(shape, fill_value, dtype)
    return values._buffer(dialect) if isinstance(fill_value, Value) else _new(dialect, values)


@_creates
def _zeros(dialect: Dialect, shape: Ints, dtype: DTypeLike = None) -> Array:
    return _full(dialect, shape, False, _or_float(dtype))


@_creates
def _ones(dialect: Dialect, shape: Ints, dtype: DTypeLike = None) -> Array:
    return _full(dialect, shape, True, _or_float(dtype))


@_creates
def _eye(dialect: Dialect, N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Array:
    return _new(dialect, mf.eye(N, M, k, _or_float(dtype)))


@_creates
def _identity(dialect: Dialect, n: int, dtype: DTypeLike = None) -> Array:
    return _eye(dialect, n, dtype=dtype)


@_creates
def _arange(dialect: Dialect, *bounds: int, dtype: DTypeLike = None) -> Array:
    # With floats the library makes it, so that new ones compile nothing.
    return _new(dialect, mf.arange(*(integer("arange: a bound", x) for x in bounds), dtype=dtype))


def _laid_out_as(model: Any, copy: Any) -> Any:
    copy._cell.is_in_doubt = model._is_in_doubt or windows.is_transposed(model._extent().laid_out)
    return copy


@_creates
def _full_like(
    dialect: Dialect, a: Array, fill_value: Array, dtype: DTypeLike = None, *, shape: Any = None
) -> Array:
    a = as_expr(conventions.as_in_array(a))
    values = _filled(a.shape if shape is None else shape, fill_value, dtype or a.dtype)
    return _laid_out_as(a, values._buffer(_following(dialect, a)))


def _following(dialect: Dialect, a: Any) -> Dialect:
    """NumPy's functions hand CuPy's arrays over to CuPy."""
    return a._dialect if dialect is NUMPY and a._dialect.module.__name__ == "cupy" else dialect


@_creates
def _zeros_like(dialect: Dialect, a: Array, dtype: DTypeLike = None, **kwargs: Any) -> Array:
    return _full_like(dialect, a, False, dtype, **kwargs)


@_creates
def _ones_like(dialect: Dialect, a: Array, dtype: DTypeLike = None, **kwargs: Any) -> Array:
    return _full_like(dialect, a, True, dtype, **kwargs)


def _typed(leaf: Any) -> Any:
    """In a list, a Python number counts as an array of the widest type."""
    leaf = as_expr(leaf)
    return mf.astype(leaf, leaf.dtype)


@_creates
def _array(dialect: Dialect, object: Any, dtype: DTypeLike = None, *, copy: Any = True) -> Array:
    if not holds_arrays(object):
        raise TypeError("it is made of numbers alone")
    is_list = isinstance(object, (list, tuple))
    if is_list and dtype is not None:
        object = conversions.fitting(object, numpy_dtype(dtype_name(dtype)))
    given = as_expr(map_leaves(_typed, object) if is_list and dtype is None else object)
    dtype = given.dtype if dtype is None else numpy_dtype(dtype_name(dtype))
    is_at_home = _following(dialect, given) is given._dialect and not (
        given._cell.is_on_host and dialect is not NUMPY
    )
    if not (copy or is_list or given._is_scalar) and is_at_home and dtype == given.dtype:
        return given
    if copy is False:
        raise TypeError("it would be copied")
    return _laid_out_as(
        given, Expr(mf.astype(given, dtype)._read())._buffer(_following(dialect, given))
    )


@_creates
def _asarray(dialect: Dialect, a: Any, dtype: DTypeLike = None) -> Array:
    return _array(dialect, a, dtype, copy=None)


@_creates
def _ascontiguousarray(dialect: Dialect, a: Any, dtype: DTypeLike = None) -> Array:
    a = _asarray(dialect, a, dtype)
    return a._packed() if a.ndim else a.reshape(1)


CREATORS |= {"empty": _zeros, "empty_like": _zeros_like, "asanyarray": _asarray}
CREATORS["copy"] = lambda dialect, a: _array(dialect, a)


def _converts_to(dtype: DTypeLike) -> Callable[..., Any]:
    def traced(x: Any, /) -> Any:
        if type(x) is numbers.Number:
            x._require_fit(numpy_dtype(dtype))
        return mf.astype(x, dtype, copy=False)

    return traced


FUNCTIONS |= {name: _converts_to(name) for name in _core.dtypes if name != "bool"}
