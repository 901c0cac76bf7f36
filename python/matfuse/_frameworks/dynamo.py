"""A call inside `torch.compile`, which records it and does not read the function's code.

The function will not run again, so it must be one that could be replayed. The operator checks the
same guards as a replay would.
"""

import dataclasses
import threading
from typing import Any

import torch

from matfuse._frameworks import owners, pytorch
from matfuse._fused import fused_with_identity
from matfuse._libraries import is_fake
from matfuse._replay import Witness
from matfuse._run import Run
from matfuse._tracing import current
from matfuse._trees import leaves

_last = threading.local()


def call(identity: int, args: Any, kwargs: dict[str, Any], is_method: bool) -> Any:
    """Dynamo reads this. A recorded call can give only tensors, so their form comes apart."""
    if _runs_unfused(identity):
        return fused_with_identity(identity)._function(*args, **kwargs)
    if is_method and args:
        args = owners.recorded(args[0], _names(identity)), *args[1:]
    tensors = _tensors(identity, args, kwargs)
    return _dressed(_last_form(), tensors)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _runs_unfused(identity: int) -> bool:
    """Under autocast, PyTorch chooses each operation's type. Dynamo guards on that state."""
    return torch._C._is_any_autocast_enabled() and not fused_with_identity(identity)._is_operation


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _names(identity: int) -> tuple[str, ...]:
    return owners.names_in(fused_with_identity(identity)._function)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _tensors(identity: int, args: Any, kwargs: dict[str, Any]) -> tuple[Any, ...]:
    tensors: list[Any] = []

    def form_of(value: Any) -> tuple[Any, ...]:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
            return "tensor", len(tensors) - 1
        if type(value) is dict:
            return "dict", tuple(value), tuple(map(form_of, value.values()))
        if type(value) in (tuple, list):
            return type(value).__name__, (), tuple(map(form_of, value))
        if type(value) not in (bool, int, float, str, type(None)):
            raise _refusal(f"returns a {type(value).__name__}. Use tuples, lists and dicts.")
        return "constant", value

    _last.form = form_of(_result(identity, args, kwargs))
    return tuple(tensors)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _last_form() -> Any:
    return _last.form


def _dressed(form: Any, tensors: Any) -> Any:
    if form[0] in ("tensor", "constant"):
        return tensors[form[1]] if form[0] == "tensor" else form[1]
    items = [_dressed(item, tensors) for item in form[2]]
    if form[0] == "dict":
        return dict(zip(form[1], items, strict=True))
    return items if form[0] == "list" else tuple(items)


def _settled(value: Any) -> Any:
    """An argument as the caller wrote it. A plan is for one number, so the graph will be too."""
    if isinstance(value, dict):
        return {key: _settled(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        rebuilt = list if isinstance(value, list) else getattr(value, "_make", tuple)
        return rebuilt(map(_settled, value))
    kinds = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
    return kinds[type(value)](value) if type(value) in kinds else value


def _result(identity: int, args: Any, kwargs: dict[str, Any]) -> Any:
    fused = fused_with_identity(identity)
    args, kwargs = _settled((args, kwargs))
    given = {id(leaf) for leaf in leaves((args, kwargs)) if is_fake(type(leaf))}
    args = tuple(map(owners.stand_in, args))
    if not given:
        return fused(*args, **kwargs)
    witness = Witness(fused._function, args, kwargs, fused._is_operation)
    if args and type(args[0]) is owners.Attributes:
        witness.watch.add_shallow([[args[0]]])  # a guard fails if its object dies
    options = dataclasses.replace(fused._options, whole=True)
    run = Run(fused._programs, options, fused._is_operation, witness, None)

    def require_replayable() -> None:
        recording, watch = current.recording, witness.watch
        if any(id(array) not in given for array in watch.lifted):
            raise _refusal("reads an array that is not among its arguments. Pass it as one.")
        if any(cell.is_dirty for cell in recording.shared):
            raise _refusal("changes an argument. Return the new value instead.")
        if not witness.has_only_read(recording):
            raise _refusal("does more than compute, or is too long. Use `torch.compiler.disable`.")

    pytorch.compiling.guards = witness.watch.guards
    try:
        run.start(fused._function, args, kwargs)
        return run.finish(None, require_replayable)
    finally:
        pytorch.compiling.guards = []


def _refusal(fault: str) -> TypeError:
    return TypeError(f"torch.compile: a fused function {fault}")
