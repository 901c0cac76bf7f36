"""Fused functions: a call is replayed if that is safe, and otherwise runs the function again."""

import contextlib
import dataclasses
import functools
import inspect
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, overload

from matfuse import _core
from matfuse._libraries import Tracked
from matfuse._python import callees, kinds
from matfuse._replay import Replay, Witness
from matfuse._run import Run, write_out
from matfuse._tracing import Options, current
from matfuse._trees import leaves
from matfuse._values.dialects import kind_of
from matfuse._values.programs import MAX_PROGRAMS, Programs, Recent

__all__ = ["MAX_PROGRAMS", "Fused", "clear_cache", "fuse"]

P = ParamSpec("P")

# Watching a run costs more than the run. After this many in vain, only one in so many is watched:
# fewer, if the function has never been replayed.
_FREE_WATCHES = 4
_WATCH_PERIODS = 512, 64

_all_functions: dict[int, weakref.ref["Fused[...]"]] = {}


def clear_cache() -> None:
    """Lets go of every function's programs and their workspace. Kernels stay cached on disk."""
    for reference in _all_functions.copy().values():
        if function := reference():
            function._forget()
    _core.xla_forget_programs()
    _core.release_memory()


def fused_with_identity(identity: int) -> "Fused[...]":
    return _all_functions[identity]()  # type: ignore[return-value]


def _is_compiling() -> bool:
    """Whether `torch.compile` is reading this code, and not running it."""
    return sys.modules["torch"].compiler.is_dynamo_compiling()  # type: ignore[no-any-return]


def _is_autocasting(arguments: Any) -> bool:
    torch = sys.modules["torch"]
    if not torch._C._is_any_autocast_enabled():
        return False
    return any(isinstance(leaf, torch.Tensor) for leaf in leaves(arguments))


class _Method(functools.partial[Any]):
    """A bound method of a PyTorch module. Like a real one, it has its function's attributes."""

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":  # its signature would have `self`
            raise AttributeError(name)
        return self.args[0] if name == "__self__" else getattr(self.func, name)


class Fused(_core.Binding, Generic[P]):
    """A function whose array operations are planned and compiled together. See `fuse`."""

    __name__: str
    __qualname__: str
    _is_method = False

    def __init__(
        self, function: Callable[P, Any], options: Options, *, is_operation: bool = False
    ) -> None:
        if not callable(function):
            raise TypeError(f"fuse: expected a function, but got {function!r}.")
        if not is_operation:
            functools.update_wrapper(self, function, updated=())
            kinds.note_fused(function)
        self._function = function
        self._options = options
        self._is_operation = is_operation
        self._forget()
        identity, functions = id(self), _all_functions
        functions[identity] = weakref.ref(self, lambda _: functions.pop(identity, None))

    def _forget(self) -> None:
        self._programs = Programs()
        self._replays = Recent()
        self._vain_runs = 0

    @overload
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any: ...
    @overload
    def __call__(self, /, *args: Any, out: Any, **kwargs: Any) -> Any: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if "out" not in kwargs:
            return self._call(args, kwargs, None)
        if self._may_take_out:
            try:
                return self._call(args, kwargs, None)
            except TypeError as error:  # it passes its keywords on to a function that does not
                if "unexpected keyword argument 'out'" not in str(error):
                    raise
                self._may_take_out = False
        out = kwargs.pop("out")
        return self._call(args, kwargs, out)

    def _in_graph(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from matfuse._frameworks import dynamo  # late, since it imports PyTorch

        return dynamo.call(id(self), args, kwargs, self._is_method)

    @functools.cached_property
    def _may_take_out(self) -> bool:
        try:
            parameters = inspect.signature(self._function).parameters.values()
        except ValueError:
            return False
        return any(p.name == "out" or p.kind is p.VAR_KEYWORD for p in parameters)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
        if "torch._dynamo" in sys.modules and _is_compiling() and out is None:
            return self._in_graph(args, kwargs)
        if current.recording is not None:
            return self._inline(args, kwargs, out)
        if (
            "torch.amp" in sys.modules
            and not self._is_operation
            and _is_autocasting((args, kwargs))
        ):
            return self._autocast(args, kwargs, out)
        if not (self._replays or self._is_due()):
            self._vain_runs += 1
            return self._run(args, kwargs).finish(out)

        try:
            call = _core.Call(kind_of, args, kwargs)
        except TypeError as error:
            if type(error) is not Tracked and not str(error).startswith("unsupported dtype"):
                raise
            return self._run(args, kwargs).finish(out)
        key = call.key() if out is None else (call.key(), "out")
        replay: Replay | None = self._replays.find(key)
        if replay is not None and (replay.aliases is None or replay.aliases.are_kept(args, kwargs)):
            try:
                results = call.replay(*(replay.course if out is None else replay.course_into(out)))
            except Tracked:  # an array that it closes over
                results = None
            if results is not None:
                return results[0] if replay.is_one_result else replay.rebuild(results, call)

        witness = (
            Witness(self._function, args, kwargs, self._is_operation) if self._is_due() else None
        )
        result = self._run(args, kwargs, witness).finish(out)
        made = witness and witness.replay(functools.partial(_drop, weakref.ref(self._replays), key))
        if made:
            self._replays.add(key, made)
        self._vain_runs += replay is not None or not made
        return result

    def _autocast(self, args: Any, kwargs: Any, out: Any) -> Any:
        """PyTorch then chooses the type of each operation, so it must be the one to run them."""
        if self._options.whole or out is not None:
            raise TypeError(
                "under `torch.autocast` a function runs unfused, which `whole=True` and `out=` "
                "rule out. Call it inside `torch.autocast(device_type, enabled=False)`."
            )
        return self._function(*args, **kwargs)

    def _is_due(self) -> bool:
        runs = self._vain_runs
        return runs < _FREE_WATCHES or runs % _WATCH_PERIODS[bool(self._replays)] == 0

    def _run(self, args: Any, kwargs: Any, witness: Witness | None = None) -> Run:
        run = Run(self._programs, self._options, self._is_operation, witness, None)
        run.start(self._function, args, kwargs)
        return run

    def explain(self, /, *args: Any, target: str | None = None, **kwargs: Any) -> _core.Plan:
        """The plan for these arguments, which may be `ArraySpec`s. Nothing is computed.

        It ends at the first break, which a note names. `target` is "cpu", "sm_80" or "sm_90", and
        needs no GPU. The default is where a call runs.
        """
        if current.recording is not None:
            raise ValueError("explain: cannot be used while tracing. Explain the outer function.")
        with contextlib.suppress(Tracked):
            _core.Call(kind_of, args, kwargs)  # it refuses what a call would
        witness = Witness(self._function, args, kwargs, self._is_operation)
        run = Run(self._programs, self._options, self._is_operation, witness, target or "")
        return run.explain(self._function, args, kwargs)

    def clear_cache(self) -> None:
        """Lets go of this function's programs and their workspace."""
        self._forget()
        _core.release_memory()

    def _inline(self, args: Any, kwargs: Any, out: Any) -> Any:
        recording = current.recording
        recording.needs_tracing |= out is not None
        was_whole = recording.options.whole
        recording.options = recording.options.as_strict_as(self._options)
        try:
            result = callees.resolve(self._function)(*args, **kwargs)
        finally:
            recording.options = dataclasses.replace(recording.options, whole=was_whole)
        return result if out is None else write_out(result, out)

    def __set_name__(self, owner: type, name: str) -> None:
        self.__class__ = FusedMethod

    def _bound(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if "torch._dynamo" in sys.modules:  # which expects a plain function in every method
            if _is_compiling():
                return functools.partial(self, instance)
            if isinstance(instance, sys.modules["torch"].nn.Module):
                return _Method(self, instance)
        return types.MethodType(self, instance)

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


class FusedMethod(Fused[P]):
    """One in a class's body. Dynamo must be able to read its `__get__`. But it must not see that of
    any other, since PyTorch 2.11 would then fail on one that is kept in an instance's attribute."""

    _is_method = True
    __get__ = Fused._bound


def _drop(replays: weakref.ref[Recent], key: Any, _: Any) -> None:
    if (alive := replays()) is not None:
        alive.pop(key, None)


@overload
def fuse(
    fn: Callable[P, Any],
    /,
    *,
    precision: str = "auto",
    reorder: bool = True,
    device: str = "auto",
    whole: bool = False,
) -> Fused[P]: ...
@overload
def fuse(
    *, precision: str = "auto", reorder: bool = True, device: str = "auto", whole: bool = False
) -> Callable[[Callable[P, Any]], Fused[P]]: ...
def fuse(
    fn: Callable[P, Any] | None = None,
    /,
    *,
    precision: str = "auto",
    reorder: bool = True,
    device: str = "auto",
    whole: bool = False,
) -> Fused[P] | Callable[[Callable[P, Any]], Fused[P]]:
    """Compiles the array operations of `fn`. Also a decorator.

    `fuse(fn)(*args)` does what `fn(*args)` does, or raises. Unless `fn` has a parameter of that
    name, a call takes `out=`, which may overlap the inputs.

    Args:
        precision: "plain" uses ordinary IEEE multiply-adds in products.
        reorder: False keeps products in the order written.
        device: "auto" runs device arrays on their GPU, and host arrays wherever the estimate is
            lower. "cpu" and "cuda" force the choice. Results live where the inputs do.
        whole: True raises TypeError where Python would have to wait for a value.
    """
    options = Options(precision, reorder, device, whole)
    if fn is None:
        return lambda function: Fused(function, options)
    return Fused(fn, options)
