"""NumPy's functions and methods in terms of matfuse's operations.

One that raises TypeError, as for a parameter that it lacks, is left to the arrays' own library.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from matfuse._arguments import Array, DTypeLike, Ints, integer, integers
from matfuse._values import operations, spellings
from matfuse._values.expr import Expr, mf
from matfuse._values.spellings import FUNCTIONS
from matfuse._values.value import Value, as_expr

Function = Callable[..., Any]

FUNCTIONS |= {
    name: getattr(mf, name)._function
    for name in "all any argmax argmin broadcast_to concat cumulative_prod cumulative_sum diagonal "
    "flip isclose matmul matrix_transpose max mean min prod roll stack sum take tril triu "
    "where".split()
}
FUNCTIONS |= {
    "amax": FUNCTIONS["max"],
    "amin": FUNCTIONS["min"],
    "concatenate": FUNCTIONS["concat"],
    "linalg.matmul": FUNCTIONS["matmul"],
    "shape": lambda a: as_expr(a).shape,
    "ndim": lambda a: as_expr(a).ndim,
    "size": lambda a, axis=None: int(as_expr(a).size) if axis is None else as_expr(a).shape[axis],
    "positive": lambda x: +as_expr(x),
    "real": lambda val: as_expr(val),
    "outer": lambda a, b: _strong(a).reshape(-1, 1) * _strong(b).reshape(-1),
    "count_nonzero": lambda a, axis=None, **kwargs: mf.sum(as_expr(a) != 0, axis, **kwargs),
    "cumsum": lambda a, axis=None, dtype=None: mf.cumulative_sum(_along(a, axis), axis, dtype),
    "cumprod": lambda a, axis=None, dtype=None: mf.cumulative_prod(_along(a, axis), axis, dtype),
    "allclose": lambda *args, **kwargs: mf.all(mf.isclose(*args, **kwargs)),
    "append": lambda arr, values, axis=None: mf.concat([_strong(arr), _strong(values)], axis),
    "get_array_module": lambda *arrays: as_expr(arrays[0])._dialect.module,
}


def _spells(function: Function) -> Function:
    FUNCTIONS[function.__name__.removeprefix("_")] = function
    return function


def _strong(x: Any) -> Any:
    """Outside its ufuncs, NumPy makes an array of a Python int, which then keeps its 64 bits."""
    x = as_expr(x)
    return mf.astype(x, x.dtype) if x.ndim == 0 and x.dtype.kind != "f" else x


def _along(a: Array, axis: int | None) -> Any:
    return as_expr(a).reshape(-1) if axis is None else a


@functools.cache
def _with_keywords(function: Function, names: tuple[str, ...]) -> Function:
    def called(*values: Any) -> Any:
        first = len(values) - len(names)
        return function(*values[:first], **dict(zip(names, values[first:], strict=True)))

    return called


def _viewing(function: Function) -> Function:
    def traced(a: Array, /, *args: Any, **kwargs: Any) -> Any:
        values = [tuple(x) if isinstance(x, list) else x for x in (*args, *kwargs.values())]
        if kwargs.get("writeable") or any(isinstance(x, Value) for x in values):
            raise TypeError("its arguments are unusual")
        return as_expr(a)._view(_with_keywords(function, tuple(kwargs)), *values)

    return traced


FUNCTIONS |= {
    name: _viewing(getattr(np, name))
    for name in "expand_dims fliplr flipud moveaxis rollaxis rot90 squeeze swapaxes transpose "
    "atleast_1d atleast_2d".split()
}
FUNCTIONS["lib.stride_tricks.sliding_window_view"] = _viewing(
    np.lib.stride_tricks.sliding_window_view
)


@_spells
def _reshape(a: Array, /, shape: Ints, order: str = "C") -> Array:
    if order != "C":
        raise TypeError(f"the order is {order!r}")
    return mf.reshape(a, shape)


@_spells
def _ravel(a: Array) -> Array:
    a = as_expr(a)
    return (a if a._is_contiguous else a._copy()).reshape(-1)


@_spells
def _result_type(*operands: Any) -> np.dtype[Any]:
    return np.result_type(*(x.dtype if isinstance(x, Value) else x for x in operands))


@_spells
def _split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    ary = as_expr(ary)
    before = (slice(None),) * normalize_axis_index(axis, ary.ndim)
    sizes = [len(part) for part in np.split(np.empty((ary.shape[axis], 0)), indices_or_sections)]
    if sum(sizes) != ary.shape[axis]:
        raise TypeError("the parts overlap")
    ends = np.cumsum(sizes).tolist()
    return [ary[(*before, slice(end - size, end))] for size, end in zip(sizes, ends, strict=True)]


@_spells
def _vstack(tup: Sequence[Array]) -> Array:
    return mf.concat([x if x.ndim >= 2 else x.reshape(1, -1) for x in map(_strong, tup)])


@_spells
def _hstack(tup: Sequence[Array]) -> Array:
    arrays = [x if x.ndim >= 1 else x[None] for x in map(_strong, tup)]
    return mf.concat(arrays, axis=min(arrays[0].ndim - 1, 1))


@_spells
def _column_stack(tup: Sequence[Array]) -> Array:
    return mf.concat([x if x.ndim >= 2 else x.reshape(-1, 1) for x in map(_strong, tup)], axis=1)


@_spells
def _repeat(a: Array, repeats: int, axis: int | None = None) -> Array:
    a = as_expr(_along(a, axis))
    after = normalize_axis_index(axis or 0, a.ndim) + 1
    head, tail, times = a.shape[:after], a.shape[after:], integer("repeat: repeats", repeats)
    if a.ndim == 6:
        raise TypeError("it has too many axes")
    spread = mf.broadcast_to(a.reshape(*head, 1, *tail), (*head, times, *tail))
    return spread._copy().reshape(*head[:-1], head[-1] * times, *tail)


@_spells
def _tile(A: Array, reps: Ints) -> Array:
    times = integers("tile: reps", reps)
    tiled = as_expr(A)
    tiled = tiled.reshape(*[1] * (len(times) - tiled.ndim), *tiled.shape) if times else tiled
    for axis, count in enumerate(times, tiled.ndim - len(times)):
        head, size, tail = tiled.shape[:axis], tiled.shape[axis], tiled.shape[axis + 1 :]
        spread = _repeat(tiled.reshape(math.prod(head), 1, -1 if tiled.size else 0), count, 1)
        tiled = spread.reshape(*head, count * size, *tail)
    return tiled._copy()


@_spells
def _meshgrid(*xi: Array, indexing: str = "xy") -> tuple[Array, ...]:
    axes = list(range(len(xi)))
    if {"xy": True, "ij": False}[indexing]:
        axes[:2] = reversed(axes[:2])
    lines = [
        as_expr(x).reshape([-1 if i == axis else 1 for i in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    ]
    shape = np.broadcast_shapes(*(line.shape for line in lines))
    return tuple(mf.broadcast_to(line, shape)._copy() for line in lines)


@_spells
def _clip(a: Array, a_min: Array = None, a_max: Array = None, **bounds: Array) -> Array:
    return mf.clip(a, **{"min": a_min, "max": a_max, **bounds})


@_spells
def _pad(array: Array, pad_width: Any, mode: Any = "constant", constant_values: Array = 0) -> Array:
    if mode not in ("constant", "edge", "wrap") or as_expr(constant_values).ndim > 0:
        raise TypeError("its border is not one number, the edge or the far side")
    return mf.pad(array, pad_width, mode, constant_values)


@_spells
def _diag(v: Array, k: int = 0) -> Array:
    return mf.diagonal(v, k) if as_expr(v).ndim == 2 else mf.diag(v, k)


@_spells
def _dot(a: Array, b: Array) -> Array:
    a, b = _strong(a), _strong(b)
    if b.ndim > 2 and a.ndim > 1:
        raise TypeError(f"the right operand has {b.ndim} axes")
    return a * b if 0 in (a.ndim, b.ndim) else a @ b


@_spells
def _vdot(a: Array, b: Array) -> Array:
    return _strong(a).reshape(-1) @ _strong(b).reshape(-1)


@_spells
def _inner(a: Array, b: Array) -> Array:
    return _dot(a, as_expr(b).mT if as_expr(b).ndim > 1 else b)


@_spells
def _trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return mf.sum(mf.diagonal(a, offset, axis1, axis2), axis=-1)


@_spells
def _diff(a: Array, n: int = 1, axis: int = -1) -> Array:
    a = as_expr(a)
    before = (slice(None),) * normalize_axis_index(axis, a.ndim)
    subtract = mf.not_equal if a.dtype == bool else mf.subtract
    for _ in range(n):
        a = subtract(a[(*before, slice(1, None))], a[(*before, slice(None, -1))])
    return a


@_spells
def _var(a: Array, axis: Ints | None = None, *, ddof: float = 0, **kwargs: Any) -> Array:
    return mf.var(a, axis, **{"correction": ddof, **kwargs})


@_spells
def _std(a: Array, axis: Ints | None = None, *, ddof: float = 0, **kwargs: Any) -> Array:
    return mf.std(a, axis, **{"correction": ddof, **kwargs})


def _norm(x: Array, ord: Any = None, axis: Ints | None = None, keepdims: bool = False) -> Array:
    x = as_expr(x)
    axes = x.ndim if axis is None else np.size(axis)
    if (ord, axes) not in ((None, axes), (2, 1), ("fro", 2)):
        raise TypeError(f"the norm is of order {ord!r}")
    real = x if x.dtype.kind == "f" else x.astype(np.float64)
    return mf.sqrt(mf.sum(real * real, axis, keepdims=keepdims))


FUNCTIONS["linalg.norm"] = _norm


@_spells
def _copyto(dst: Array, src: Array, casting: str = "same_kind", where: Array = True) -> None:
    operations.write(as_expr(dst), src, casting, where)


@_spells
def _fill_diagonal(a: Array, val: Array) -> None:
    a = as_expr(a)
    if a.ndim != 2 or as_expr(val).shape not in ((), (min(a.shape),)):
        raise TypeError("its arguments are unusual")
    diagonal = mf.diagonal(a)
    diagonal._window = diagonal._window._replace(is_writeable=a._extent().is_writeable)
    operations.write(diagonal, val)


@_spells
def _astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True) -> Array:
    return mf.astype(x, dtype, copy=copy)


def _fill(x: Any, value: Any) -> None:
    if as_expr(value).ndim > 0:
        raise TypeError("the value is an array")
    operations.write(x._own(), value)


def _copy(x: Any, order: str = "C") -> Any:
    if order != "C":
        raise TypeError(f"the order is {order!r}")
    return Expr(x._read()) if x._is_scalar else x._copy()


_METHODS = {
    name: FUNCTIONS[name]
    for name in "all any argmax argmin astype clip cumprod cumsum diagonal dot max mean min prod "
    "ravel repeat squeeze std sum swapaxes take trace var".split()
}
_METHODS |= {
    "copy": _copy,
    "fill": _fill,
    "flatten": lambda x: x._copy().reshape(-1),
    "reshape": lambda x, *shape: mf.reshape(x, shape[0] if len(shape) == 1 else shape),
    "transpose": lambda x, *axes: FUNCTIONS["transpose"](
        x, axes[0] if len(axes) == 1 else axes or None
    ),
}
for _name, _traced in _METHODS.items():
    setattr(Expr, _name, spellings.method(_name, _traced))
