"""The package's own functions, which trace inside a fused function and compute outside one."""

import functools
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, overload

import numpy as np

from matfuse import _core
from matfuse._fused import Fused
from matfuse._libraries import is_array
from matfuse._tracing import Options, current
from matfuse._trees import leaves, map_leaves

P = ParamSpec("P")

_OPTION_NAMES = ("precision", "reorder", "device")


class Operation(Generic[P]):
    """Outside a trace, a call also takes `out=` and the options of `fuse`."""

    __qualname__: str

    def __init__(self, function: Callable[P, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._default: Fused[...] = Fused(function, Options())
        self._variants = {Options(): self._default}

    @overload
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any: ...
    @overload
    def __call__(
        self,
        /,
        *args: Any,
        out: Any = None,
        precision: str = "auto",
        reorder: bool = True,
        device: str = "auto",
        **kwargs: Any,
    ) -> Any: ...
    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        fused = self._variant(kwargs) if kwargs else self._default
        if self._needs_own_trace(args, kwargs) and current.recording is None:
            fused, args, kwargs = _with_only_arrays_as_arguments(fused, args, kwargs)
        return fused._call(args, kwargs, out)

    def explain(self, /, *args: Any, target: str | None = None, **kwargs: Any) -> _core.Plan:
        """The plan for these arguments, as for a fused function."""
        fused = self._variant(kwargs)
        if self._needs_own_trace(args, kwargs):
            fused, args, kwargs = _with_only_arrays_as_arguments(fused, args, kwargs)
        return fused.explain(*args, target=target, **kwargs)

    def _variant(self, kwargs: dict[str, Any]) -> Fused[...]:
        """Takes the options out of `kwargs`."""
        chosen = {name: kwargs.pop(name) for name in _OPTION_NAMES if name in kwargs}
        if not chosen:
            return self._default
        options = Options(**chosen)
        if options not in self._variants:
            self._variants[options] = Fused(self._function, options)
        return self._variants[options]

    def _needs_own_trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        # A list of floats is one array, not so many run-time scalars.
        for value in args:
            if type(value) is list and any(isinstance(leaf, float) for leaf in leaves(value)):
                return True
        return False

    def __repr__(self) -> str:
        return f"<matfuse.{self.__qualname__}>"

    def __reduce__(self) -> str:
        return self.__qualname__


class UncachedOperation(Operation[P]):
    """One whose arguments shape its trace in ways that no key can hold, as a callback does."""

    def _needs_own_trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        return True


class ToleranceOperation(Operation[P]):
    """One whose floats must not be negative, which the core can check only of a constant."""

    def _needs_own_trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        for value in (*args, *kwargs.values()):
            if isinstance(value, (float, np.floating)) and not value >= 0:
                return True
        return super()._needs_own_trace(args, kwargs)


def _with_only_arrays_as_arguments(
    fused: Fused[...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Fused[...], tuple[Any, ...], dict[str, Any]]:
    def bound(*arrays: Any) -> Any:
        remaining = iter(arrays)
        positional, named = map_leaves(
            lambda leaf: next(remaining) if is_array(leaf) else leaf, (args, kwargs)
        )
        return fused(*positional, **named)

    return Fused(bound, fused._options), tuple(filter(is_array, leaves((args, kwargs)))), {}
