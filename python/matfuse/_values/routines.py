"""Which calls of NumPy's sorts, scatters and factorisations are best left to the library."""

import functools
from collections.abc import Callable
from typing import Any

from matfuse._libraries import ArraySpec
from matfuse._tracing import current
from matfuse._values import conventions, spellings
from matfuse._values.dialects import NUMPY, Dialect
from matfuse._values.value import Value, as_expr

Function = Callable[..., Any]


def is_numpy() -> bool:
    """Whether the call's arrays are NumPy's, or only stand for such in `explain`."""
    dialect = current.recording.dialect
    return dialect is NUMPY or dialect.array_type is ArraySpec


def is_cupy() -> bool:
    return bool(current.recording.dialect.module.__name__ == "cupy")


def is_jax() -> bool:
    return bool(current.recording.dialect.has_own_types)


def prefer_library(reason: str) -> None:
    """Makes a break, unless none is allowed, or it could cut a derivative."""
    recording = current.recording
    if not (recording.options.whole or recording.tapes or recording.is_captured()):
        raise TypeError(reason)


def real(x: Any) -> Any:
    x = as_expr(x)
    if x.dtype.kind not in "biu" and x.dtype not in ("float32", "float64"):
        raise TypeError(f"the array is of {x.dtype}")
    return x


def _goes_to_cupy(x: Any) -> bool:
    """NumPy hands a call on such an array to CuPy's function of the same name."""
    return isinstance(x, Value) and x._dialect.module.__name__ == "cupy" and not x._cell.is_on_host


def in_plan(traced: Function, *libraries: str) -> Function:
    """`traced`, for the functions of those libraries on their own arrays. It takes a dialect first.

    Whatever it refuses is left to the library, which has an answer or an error of its own.
    """

    @functools.wraps(traced)
    def function(dialect: Dialect, /, *args: Any, **kwargs: Any) -> Any:
        own = NUMPY if is_numpy() else current.recording.dialect
        if args and _goes_to_cupy(args[0]):
            dialect = own
        if dialect is not own or own.array_type.__module__.partition(".")[0] not in libraries:
            raise TypeError("its library has rules of its own")
        try:
            return traced(*args, **kwargs)
        except (ValueError, IndexError) as error:
            raise TypeError(str(error)) from None

    return function


def spells(name: str, libraries: str = "numpy") -> Callable[[Function], Function]:
    def register(traced: Function) -> Function:
        spellings.CREATORS[name] = in_plan(conventions.following(name, traced), *libraries.split())
        return traced

    return register
