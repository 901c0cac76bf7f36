"""Fused functions: tracing, the cache of programs, and calls."""

import collections
import functools
import sys
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, ParamSpec, overload

import numpy as np

from matfuse import _core
from matfuse._arguments import Array
from matfuse._expr import Expr, as_expr
from matfuse._libraries import Layout, is_array, library_of
from matfuse._tracing import Options, Recording, as_node, current, record
from matfuse._trees import map_leaves

P = ParamSpec("P")

# For each function. A program keeps its workspace, so the least recently used ones are let go.
MAX_PROGRAMS = 64


class _Traced(NamedTuple):
    program: _core.Program
    layouts: tuple[Layout, ...]
    is_tuple: bool
    captured: tuple[Array, ...]
    captured_key: Hashable  # the call's key, once it also describes the captured arrays


_all_functions: weakref.WeakSet["Fused[...]"] = weakref.WeakSet()


def clear_cache() -> None:
    """Lets go of every function's programs and their workspace. Kernels stay cached on disk."""
    for function in list(_all_functions):
        function.clear_cache()


class Fused(Generic[P]):
    """A function that is traced, planned and compiled for each kind of arguments. See `fuse`."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[P, Any], options: Options) -> None:
        if not callable(function):
            raise TypeError(f"fuse: expected a function, but got {function!r}.")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._options = options
        self._programs: collections.OrderedDict[Hashable, _Traced] = collections.OrderedDict()
        _all_functions.add(self)

    @overload
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any: ...
    @overload
    def __call__(self, /, *args: Any, out: Any, **kwargs: Any) -> Any: ...
    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        return self._call(args, kwargs, out)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
        if current.recording is not None:
            return self._inline(current.recording, args, kwargs, out)
        call, traced = self._find(args, kwargs)
        if out is None:
            results = call.run(traced.program, traced.layouts, False)
        else:
            results = call.run(traced.program, _outputs(out, len(traced.layouts)), True)
        return results if traced.is_tuple else results[0]

    def explain(self, /, *args: Any, target: str | None = None, **kwargs: Any) -> _core.Plan:
        """The plan for these arguments, which may be `ArraySpec`s. Nothing runs.

        `target` is "cpu", "sm_80" or "sm_90", and needs no GPU. The default is where a call runs.
        """
        if current.recording is not None:
            raise ValueError("explain: cannot be used while tracing. Explain the outer function.")
        return self._find(args, kwargs)[1].program.explain(target or "")

    def clear_cache(self) -> None:
        """Lets go of this function's programs, so that the next call traces it again."""
        self._programs.clear()

    def _find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[_core.Call, _Traced]:
        call = _core.Call(library_of, args, kwargs)
        key = call.key()
        traced = self._programs.get(key)
        if traced is None:
            traced = self._programs[key] = self._trace(call, args, kwargs)
            if len(self._programs) > MAX_PROGRAMS:
                self._programs.popitem(last=False)
            return call, traced

        if traced.captured:
            for array in traced.captured:
                call.add_captured(array)
            if call.key() != traced.captured_key:  # one was reshaped or moved in place
                self._programs.pop(key, None)
                return self._find(args, kwargs)
        try:
            self._programs.move_to_end(key)
        except KeyError:  # another thread has just let it go
            self._programs[key] = traced
        return call, traced

    def _trace(self, call: _core.Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Traced:
        specs = iter(call.specs())
        with record(self._options) as recording:

            def stand_in(value: Any) -> Any:
                if isinstance(value, np.float32):
                    return Expr(_core.astype(recording.scalar(), "float32"))
                if isinstance(value, float):
                    return Expr(recording.scalar())
                return Expr(recording.input(next(specs))) if is_array(value) else value

            args, kwargs = map_leaves(stand_in, (args, kwargs))
            returned = self._function(*args, **kwargs)
            is_tuple = isinstance(returned, (tuple, list))
            results = [self._result(value) for value in (returned if is_tuple else [returned])]

        program = recording.finish(results)
        layouts = tuple((tuple(spec.shape), np.dtype(spec.dtype)) for spec in program.results)
        for array in recording.captured:
            call.add_captured(array)
        return _Traced(program, layouts, is_tuple, tuple(recording.captured), call.key())

    def _result(self, value: Any) -> _core.Node:
        if value is None or isinstance(value, (tuple, list, dict, str)):
            raise TypeError(
                f"fuse: a function must return an array or a flat tuple of arrays, but {self!r} "
                f"returned {value!r}."
            )
        return as_node(value)

    def _inline(self, recording: Recording, args: Any, kwargs: Any, out: Any) -> Any:
        if out is not None:
            raise TypeError("out: traced values cannot be written to. Use the result instead.")
        recording.options = recording.options.as_strict_as(self._options)
        # Left as they are, two captured arrays would be combined once, by their own library.
        args, kwargs = map_leaves(lambda x: as_expr(x) if is_array(x) else x, (args, kwargs))
        return self._function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<fused function {getattr(self, '__name__', self._function)}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._is_global():
            if self.__module__ != "__main__":
                return self.__qualname__
            # A script's functions may have to travel by value. For picklers that go by name, the
            # function's own name now leads to this wrapper, so it is told where it can be found.
            self._function.__qualname__ = f"{self.__qualname__}.__wrapped__"
        return Fused, (self._function, self._options)

    def _is_global(self) -> bool:
        found: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        return found is self


def _outputs(out: Any, count: int) -> tuple[Array, ...]:
    arrays = tuple(out) if isinstance(out, (tuple, list)) else (out,)
    if len(arrays) != count:
        raise ValueError(
            f"out: the function has {count} result(s), but {len(arrays)} array(s) were given. "
            "Pass a tuple with an array for each."
        )
    return arrays


@overload
def fuse(
    fn: Callable[P, Any], /, *, precision: str = "auto", reorder: bool = True, device: str = "auto"
) -> Fused[P]: ...
@overload
def fuse(
    *, precision: str = "auto", reorder: bool = True, device: str = "auto"
) -> Callable[[Callable[P, Any]], Fused[P]]: ...
def fuse(
    fn: Callable[P, Any] | None = None,
    /,
    *,
    precision: str = "auto",
    reorder: bool = True,
    device: str = "auto",
) -> Fused[P] | Callable[[Callable[P, Any]], Fused[P]]:
    """Compiles `fn`, which returns an array or a tuple of arrays. Also a decorator.

    `fn` is traced once for each combination of shapes, dtypes and layouts. Arrays and floats are
    run-time values; ints, bools and strings are part of the trace. Arrays that `fn` closes over
    are read at each call, while numbers are fixed at tracing. A call takes `out=`, which may
    overlap the inputs.

    Args:
        precision: "plain" uses ordinary IEEE multiply-adds in products.
        reorder: False keeps products in the order written.
        device: "auto" runs device arrays on their GPU, and host arrays wherever the estimate is
            lower. "cpu" and "cuda" force the choice. Results live where the inputs do.
    """
    options = Options(precision, reorder, device)
    if fn is None:
        return lambda function: Fused(function, options)
    return Fused(fn, options)
