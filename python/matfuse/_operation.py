"""The package's own functions, which trace inside a fused function and compute outside one."""

import functools
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, overload

from matfuse import _core
from matfuse._fused import Fused, FusedMethod
from matfuse._python import callees
from matfuse._tracing import Options, current
from matfuse._values import operations

P = ParamSpec("P")

_OPTION_NAMES = ("precision", "reorder", "device")


class Operation(Generic[P]):
    """A call also takes `out=`, and the options of `fuse`."""

    __qualname__: str

    def __init__(self, function: Callable[P, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._default: Fused[...] = Fused(self._traced, Options(), is_operation=True)
        self._variants = {Options(): self._default}

    def _traced(self, /, *args: Any, **kwargs: Any) -> Any:
        return operations.attempt(self._function, None, args, kwargs)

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
        if current.recording is not None and out is None and fused is self._default:
            return self._traced(*args, **kwargs)
        return fused._call(args, kwargs, out)

    def explain(self, /, *args: Any, target: str | None = None, **kwargs: Any) -> _core.Plan:
        """The plan for these arguments, as for a fused function."""
        return self._variant(kwargs).explain(*args, target=target, **kwargs)

    def _variant(self, kwargs: dict[str, Any]) -> Fused[...]:
        """Takes the options out of `kwargs`."""
        chosen = {name: kwargs.pop(name) for name in _OPTION_NAMES if name in kwargs}
        if chosen.get("device", "") is None:  # the Array API's default
            del chosen["device"]
        if not chosen:
            return self._default
        options = Options(**chosen)
        if options not in self._variants:
            self._variants[options] = Fused(self._traced, options, is_operation=True)
        return self._variants[options]

    def __repr__(self) -> str:
        return f"<matfuse.{self.__qualname__}>"

    def __reduce__(self) -> str:
        return self.__qualname__


class CallingOperation(Operation[P]):
    """One that calls a user's function, and so cannot be started again as others can."""

    def _traced(self, /, *args: Any, **kwargs: Any) -> Any:
        current.recording.needs_tracing = True
        return self._function(*args, **kwargs)


callees.DIRECT_TYPES |= {Operation, CallingOperation, Fused, FusedMethod}
