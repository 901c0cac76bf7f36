"""Finds the traced form of a function of NumPy, CuPy or JAX, by the identity of that function."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._tracing import current
from matfuse._values import (
    accumulating,
    conventions,
    foreign,
    jax_types,
    numbers,
    operations,
    overlaps,
)
from matfuse._values.dialects import NUMPY, Dialect, dialect_of
from matfuse._values.expr import quick
from matfuse._values.value import Value, as_expr, holds_arrays

Function = Callable[..., Any]

TABLE: dict[int, Function] = {}  # by the identity of the library's function

# By NumPy's names. registry.py, numpy_functions.py and numpy_creation.py fill them.
FUNCTIONS: dict[str, Function] = {}
CREATORS: dict[str, Function] = {}  # these are first given the dialect of their library

# Those that look at nothing but their operands' nodes and their settings, with how many of the
# first parameters are operands.
REPEATABLE: dict[Function, int] = {}

_UFUNC_METHODS = {
    ("add", "reduce"): "sum",
    ("multiply", "reduce"): "prod",
    ("maximum", "reduce"): "max",
    ("minimum", "reduce"): "min",
    ("logical_and", "reduce"): "all",
    ("logical_or", "reduce"): "any",
    ("add", "accumulate"): "cumsum",
    ("multiply", "accumulate"): "cumprod",
}
_MOST_JOINED = 64
_NUMBERS_ADAPT_IN_OUTER = np.lib.NumpyVersion(np.__version__) >= "2.6.0"
_LIBRARIES = "numpy", "cupy", "jax", "scipy"
_ARITIES = {
    name: len(row.parameters) for name, row in _core.rows.items() if row.form is _core.Form.function
}
_ufuncs: dict[int, str] = {}  # the core's name for each
_unregistered = dict.fromkeys(
    ["numpy", "cupy", "jax.numpy", "scipy.fft", "scipy.linalg", "scipy.special"]
)


def _ufunc(name: str) -> Function:
    arity, is_logical = _ARITIES[name], name.startswith("logical")

    def traced(*args: Any, out: Any = None, where: Any = True) -> Any:
        if len(args) == arity + 1:
            *args, out = args  # type: ignore[assignment]
        if len(args) != arity or (where is not True and out is None):
            raise TypeError("its arguments are unusual")
        if is_logical:
            conventions.refuse_huge_ints(*args)
        result = operations.in_dialect(name, *args)
        if all(map(numbers.is_number, args)) and result.dtype.kind == "i":
            result = result.astype(result.dtype)  # no longer Python's int, which would adapt
        elif result._dtype_name == "complex128" and result._is_scalar:
            result = result.astype(result.dtype)  # nor its complex
        return result if out is None else _into(out, result, where)

    return traced


def _into(out: Any, result: Any, where: Any = True) -> Any:
    (given,) = out if type(out) is tuple else (out,)
    if not (isinstance(given, Value) or dialect_of(type(given))):
        raise TypeError("`out` is not an array")
    target = as_expr(given)
    operations.write(target, result, "same_kind", where)
    return given


def _with_out(name: str, traced: Function) -> Function:
    def function(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        result = traced(*args, **kwargs)
        if out is None:
            return result
        if as_expr(out).shape != result.shape:
            raise TypeError("`out` has another shape")
        overlaps.check_out(name, as_expr(out), args, kwargs)
        return _into(out, result)

    return function


def _joins_many(args: Any) -> bool:
    """Whether it is given the results of a long loop. Each would be an input of the graph."""
    recording = current.recording
    is_long = args and type(args[0]) in (list, tuple) and len(args[0]) > _MOST_JOINED
    return bool(is_long and recording and recording.epoch and recording.may_leave_to_library())


def _spelled(plain: Function, traced: Function) -> Function:
    if foreign.module_of(plain).startswith("jax"):
        traced = jax_types.following(plain, traced)

    def function(*args: Any, **kwargs: Any) -> Any:
        if _joins_many(args):
            return foreign.call(plain, args, kwargs)
        if (args and isinstance(args[0], Value)) or holds_arrays((*args, *kwargs.values())):
            return operations.attempt(traced, plain, args, kwargs)
        return foreign.call(plain, args, kwargs)

    return function


def _creator(plain: Function, traced: Function, dialect: Dialect) -> Function:
    def function(*args: Any, **kwargs: Any) -> Any:
        recording = current.recording
        if recording is not None and dialect is not NUMPY and dialect.is_mutable:  # CuPy
            recording.settle_home(dialect, sys.modules["cupy"].cuda.runtime.getDevice())
        if recording is None or dialect not in (NUMPY, recording.dialect):
            return foreign.call(plain, args, kwargs)
        if dialect is recording.dialect and _joins_many(args):
            return foreign.call(plain, args, kwargs)
        return operations.attempt(functools.partial(traced, dialect), plain, args, kwargs)

    return function


def _members(module: Any, names: Iterable[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in names:
        with contextlib.suppress(AttributeError):
            if name.startswith(prefix):
                plain = operator.attrgetter(name.removeprefix(prefix))(module)
                if foreign.module_of(plain).startswith(_LIBRARIES):  # and not a mock of it
                    yield name, plain


def _function(name: str) -> Function:
    return conventions.following(name, FUNCTIONS[name])


def _register(module: Any) -> None:
    dialect: Any = dialect_of(module.ndarray)
    for own, arity in _ARITIES.items():
        for _, plain in _members(module, _core.rows[own].spellings):
            _ufuncs[id(plain)] = own
            TABLE[id(plain)] = _core.repeating("o" * arity, _spelled(plain, _ufunc(own)))
    for name, plain in _members(module, CREATORS):
        TABLE.setdefault(id(plain), _creator(plain, CREATORS[name], dialect))
    for name, plain in _members(module, FUNCTIONS):
        if id(plain) not in TABLE:
            spelled = _spelled(plain, _with_out(name, _function(name)))
            operands = REPEATABLE.get(FUNCTIONS[name])
            TABLE[id(plain)] = _core.repeating("o" * operands, spelled) if operands else spelled


def _of_floats(traced: Function) -> Function:
    def function(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        x = as_expr(x)
        if x.dtype not in ("float32", "float64") or (kwargs.get("keepdims") and x.ndim == 0):
            raise TypeError("SciPy has rules of its own for such an array")
        return traced(x, *args, **kwargs)

    return function


def _register_scipy(module: Any) -> None:
    for name, plain in _members(module, FUNCTIONS, f"{module.__name__}."):
        is_special = name.startswith("scipy.special")
        traced = _with_out(name, _of_floats(_function(name))) if is_special else _function(name)
        TABLE[id(plain)] = _spelled(plain, traced)


def find(function: Any) -> Function | None:
    for name in [name for name in _unregistered if name in sys.modules]:
        (_register_scipy if name.startswith("scipy") else _register)(sys.modules[name])
        _unregistered.pop(name, None)
    ufunc = _ufuncs.get(id(getattr(function, "__self__", None)))
    if ufunc is None:
        return TABLE.get(id(function))
    if function.__name__ == "outer":
        return _spelled(function, functools.partial(_outer, ufunc))
    if function.__name__ == "at":
        return _spelled(function, functools.partial(_at, ufunc))
    same = _UFUNC_METHODS.get((ufunc, function.__name__))
    return _spelled(function, functools.partial(_along_axis, same)) if same else None


def _outer(name: str, x: Any, y: Any) -> Any:
    dialect = current.recording.dialect
    if not (dialect.keeps_float32 or (dialect is NUMPY and _NUMBERS_ADAPT_IN_OUTER)):
        x, y = conventions.as_in_array(x), conventions.as_in_array(y)
    x, y = as_expr(x), as_expr(y)
    return operations.elementwise(name, x.reshape(*x.shape, *[1] * y.ndim) if x.ndim else x, y)


def _at(name: str, x: Any, subscripts: Any, values: Any, /) -> None:
    if current.recording.dialect.keeps_float32:
        raise TypeError("the array is not NumPy's or CuPy's")
    accumulating.combine(name, x, subscripts, values)


def _along_axis(name: str, x: Any, axis: Any = 0, **kwargs: Any) -> Any:
    return _with_out(name, _function(name))(x, axis, **kwargs)


def call(function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """For NumPy's and PyTorch's protocols, by which unseen code reaches a stand-in."""
    spelled = find(function)
    return spelled(*args, **kwargs) if spelled else foreign.call(function, args, kwargs)


def method(name: str, traced: Function) -> Function:
    operands = REPEATABLE.get(traced)
    plain, traced = foreign.method(name), _with_out(name, conventions.following(name, traced))
    as_in_jax = jax_types.following(plain, traced)

    def function(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        if x._dialect.means_otherwise(name, args, kwargs):
            return foreign.call(plain, (x, *args), kwargs)
        chosen = as_in_jax if x._dialect.has_own_types else traced
        return operations.attempt(chosen, plain, (x, *args), kwargs)

    function.__name__ = name
    return quick("o" * operands, function) if operands else function
