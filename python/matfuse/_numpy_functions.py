"""NumPy's functions and methods, where they are more than a row of the registry says.

One that raises TypeError, as for a parameter that it lacks, is left to the arrays' own library.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from matfuse import _inspection
from matfuse._arguments import Array, Ints, integer, integers
from matfuse._python.handlers import refuse_if_awaited
from matfuse._registry import TRACED
from matfuse._tracing import current
from matfuse._values import conversions, numbers, operations, overlaps, selections, spellings
from matfuse._values.bounds import Bounds
from matfuse._values.expr import Expr, mf
from matfuse._values.numbers import Number
from matfuse._values.routines import is_cupy, is_jax, is_numpy, prefer_library
from matfuse._values.spellings import FUNCTIONS, REPEATABLE
from matfuse._values.value import Value, as_expr, as_node

Function = Callable[..., Any]

_MOST_DECIMALS = 37  # whose power of ten is a normal float32

FUNCTIONS |= {name: getattr(mf, name)._function for name in ("astype", "broadcast_arrays", "take")}
FUNCTIONS |= {
    "shape": lambda a: as_expr(a).shape,
    "ndim": lambda a: as_expr(a).ndim,
    "real": lambda val: as_expr(val)._part("real"),
    "imag": lambda val: as_expr(val)._part("imag"),
    "iscomplexobj": lambda x: as_expr(x).dtype.kind == "c",
    "isrealobj": lambda x: as_expr(x).dtype.kind != "c",
    "result_type": _inspection.result_type,
    "get_array_module": lambda *arrays: as_expr(arrays[0])._dialect.module,
}


def spells(function: Function) -> Function:
    FUNCTIONS[function.__name__.removeprefix("_")] = function
    return function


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


FUNCTIONS |= {name: _viewing(getattr(np, name)) for name in "fliplr flipud rollaxis rot90".split()}
FUNCTIONS["lib.stride_tricks.sliding_window_view"] = _viewing(
    np.lib.stride_tricks.sliding_window_view
)


def _of_each(traced: Function) -> Function:
    def function(*arrays: Array) -> Any:
        results = tuple(map(traced, arrays))
        return results[0] if len(results) == 1 else results

    return function


FUNCTIONS |= {name: _of_each(_viewing(getattr(np, name))) for name in ("atleast_1d", "atleast_2d")}


@spells
def _size(a: Array, axis: int | None = None) -> int:
    return int(as_expr(a).size if axis is None else as_expr(a).shape[axis])


def _in_order(a: Array, order: str) -> Array:
    """An array whose row-major order is that order of `a`'s elements."""
    # No window shows the view that NumPy may give of an array that is column-major in memory.
    if order != "C" and (order != "F" or as_expr(a)._cell.strides):
        raise TypeError(f"the order is {order!r}")
    return a if order == "C" else mf.permute_dims(a)


@spells
def _reshape(a: Array, /, shape: Ints, order: str = "C") -> Array:
    sizes = shape if order == "C" else integers("reshape: shape", shape)[::-1]
    return _in_order(mf.reshape(_in_order(a, order), sizes), order)


@spells
def _ravel(a: Array, order: str = "C") -> Array:
    return mf.ravel(_in_order(a, order))


@spells
def _split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    return split_as(np.split, ary, indices_or_sections, axis)


def split_as(plain: Function, ary: Array, indices_or_sections: Any, axis: int) -> list[Array]:
    ary = as_expr(ary)
    before = (slice(None),) * normalize_axis_index(axis, ary.ndim)
    is_count = (
        not isinstance(indices_or_sections, (list, tuple, range))
        and not as_expr(indices_or_sections).ndim
    )
    cuts = (integer if is_count else integers)("split: indices", indices_or_sections)
    sizes = [len(part) for part in plain(np.empty((ary.shape[axis], 0)), cuts)]
    if sum(sizes) != ary.shape[axis]:
        raise TypeError("the parts overlap")
    ends = np.cumsum(sizes).tolist()
    return [ary[(*before, slice(end - size, end))] for size, end in zip(sizes, ends, strict=True)]


@spells
def _clip(a: Array, a_min: Array = None, a_max: Array = None, **bounds: Array) -> Array:
    return mf.clip(a, **{"min": a_min, "max": a_max, **bounds})


@spells
def _diag(v: Array, k: int = 0) -> Array:
    return mf.diagonal(v, k) if as_expr(v).ndim == 2 else mf.diag(v, k)


@spells
def _flip(m: Array, axis: Ints | None = None) -> Array:
    return mf.flip(m, axis) if as_expr(m).ndim or axis is not None else +as_expr(m)


@spells
def _diff(a: Array, n: int = 1, *args: Any, **kwargs: Any) -> Array:
    return a if integer("diff: n", n) == 0 else mf.diff(a, n, *args, **kwargs)


def _matrix_power(a: Array, n: int) -> Array:
    power = TRACED["linalg.matrix_power"](a, n)
    return as_expr(a) if n == 1 else power


FUNCTIONS["linalg.matrix_power"] = _matrix_power


@spells
def _linspace(*args: Any, **kwargs: Any) -> Array:
    values = mf.linspace(*args, **kwargs)
    return mf.astype(values, values.dtype, copy=False)  # a real array, which adapts to no other


@spells
def _allclose(*args: Any, **kwargs: Any) -> Array:
    if is_numpy() and current.recording.trials:  # a break would unroll the loop
        return Number(as_node(mf.allclose(*args, **kwargs)), Bounds(0, 1))
    if is_numpy():
        prefer_library("NumPy gives a Python bool")
    return mf.allclose(*args, **kwargs)


def _total(name: str, a: Array, axis: Any = None, *args: Any, **kwargs: Any) -> Array:
    """Of `x[mask]` it makes no break in a loop, which that would unroll."""
    if type(a) is selections.Selection and a._is_put_off and current.recording.trials:
        is_usual = not (args or kwargs or a._dialect.keeps_float32) and a.dtype != np.float16
        if is_usual and (axis is None or (type(axis) is int and axis == a._axis)):
            return selections.reduced(name, a, axis)
    return TRACED[name](a, axis, *args, **kwargs)


FUNCTIONS |= {name: functools.partial(_total, name) for name in ("sum", "mean")}


def _may_fail() -> None:
    """For a function in which NumPy raises on some values, for which the others have a result."""
    refuse_if_awaited()
    if not is_numpy():
        prefer_library("the library has a result where NumPy has an error")


@spells
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    result = TRACED["select"](condlist, choicelist, default)
    if result.dtype.kind == "u" and int in map(numbers.kind_of, choicelist):
        raise TypeError("NumPy does not cast an int among the choices to an unsigned type")
    return result


@spells
def _average(a: Array, axis: Ints | None = None, weights: Array = None, **kwargs: Any) -> Array:
    if weights is not None:  # CuPy raises where they sum to zero, as NumPy does
        refuse_if_awaited() if is_cupy() else _may_fail()
    return mf.average(a, axis, weights, **kwargs)


def _position_of_number(name: str, *args: Any, **kwargs: Any) -> Array:
    _may_fail()
    return TRACED[name](*args, **kwargs)


def _spread(name: str, *args: Any, **kwargs: Any) -> Array:
    lost = [*args[4:], kwargs.get("ddof"), kwargs.get("correction")]
    if is_jax() and any(count and count > 1 for count in lost):
        prefer_library("JAX has results of its own when no degree of freedom is left")
    return TRACED[name](*args, **kwargs)


for _name in "nanargmax", "nanargmin":
    FUNCTIONS[_name] = functools.partial(_position_of_number, _name)
for _name in "cov", "nanstd", "nanvar", "std", "var":
    FUNCTIONS[_name] = functools.partial(_spread, _name)


@spells
def _round(a: Array, decimals: int = 0) -> Array:
    if is_jax() and abs(decimals) > (0 if as_expr(a).itemsize == 2 else _MOST_DECIMALS):
        raise TypeError("JAX scales such numbers in another way")
    if decimals < 0 and as_expr(a).dtype.kind in "iu" and not is_numpy():
        prefer_library("the library rounds large integers in another way")
    return TRACED["round"](a, decimals)


FUNCTIONS["around"] = _round


@spells
def _copyto(dst: Array, src: Array, casting: str = "same_kind", where: Array = True) -> None:
    dst = as_expr(dst)
    overlaps.check_copy(dst, src)
    overlaps.check_mask(dst, where)
    operations.write(dst, src, casting, where)


@spells
def _fill_diagonal(a: Array, val: Array) -> None:
    a = as_expr(a)
    if a.ndim != 2 or as_expr(val).shape not in ((), (min(a.shape),)):
        raise TypeError("its arguments are unusual")
    diagonal = mf.diagonal(a)
    diagonal._window = diagonal._window._replace(is_writeable=a._extent().is_writeable)
    overlaps.check_copy(diagonal, val, is_in_order=True)
    operations.write(diagonal, val)


def _fill(x: Any, value: Any) -> None:
    if as_expr(value).ndim > 0:
        raise TypeError("the value is an array")
    operations.write(x._own(), conversions.fitting(value, x.dtype))


def _copy(x: Any, order: str = "C") -> Any:
    if order != "C":
        raise TypeError(f"the order is {order!r}")
    return Expr(x._read()) if x._is_scalar else x._copy()


def _conjugate(x: Any) -> Any:
    if x.dtype.kind != "c":
        return x
    return x._part("conj") if x._dialect.has_conjugate_views else mf.conj(x)


REPEATABLE |= {_clip: 3} | {FUNCTIONS[name]: 1 for name in ("mean", "std", "sum", "var")}

_METHODS = {
    name: FUNCTIONS[name]
    for name in "all any argmax argmin astype clip cumprod cumsum diagonal dot max mean min prod "
    "ravel repeat round squeeze std sum swapaxes take trace var".split()
}
_METHODS |= {
    "conj": _conjugate,
    "conjugate": _conjugate,
    "copy": _copy,
    "fill": _fill,
    "flatten": lambda x, order="C": _in_order(x, order)._copy().reshape(-1),
    "reshape": lambda x, *shape, order="C": _reshape(
        x, shape[0] if len(shape) == 1 else shape, order
    ),
    "transpose": lambda x, *axes: FUNCTIONS["transpose"](
        x, axes[0] if len(axes) == 1 else axes or None
    ),
}
for _name, _traced in _METHODS.items():
    setattr(Expr, _name, spellings.method(_name, _traced))
