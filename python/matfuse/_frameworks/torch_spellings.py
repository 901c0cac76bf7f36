"""Once this is imported, `torch.relu(x)`, `x.sum(dim=0)` and their like stay in the plan."""

import types
from collections.abc import Callable
from typing import Any

import torch

from matfuse._frameworks.torch_formulas import FORMULAS, MOVES, PRODUCTS
from matfuse._tracing import current
from matfuse._trees import leaves, map_leaves
from matfuse._values import foreign, operations, spellings
from matfuse._values.expr import Expr, mf
from matfuse._values.narrow_types import HALVES
from matfuse._values.numbers import Number
from matfuse._values.value import as_expr, as_node

Function = Callable[..., Any]

_ALL = FORMULAS | PRODUCTS | MOVES
_FLOATS = ("float32", "float64")
_PLAIN = (bool, int, float, str, type(None), Number)


def _is_tensor(value: Any) -> bool:
    is_traced = isinstance(value, Expr) and value._dialect.module is torch
    return is_traced or isinstance(value, torch.Tensor)


def _one_type(name: str, args: Any, kwargs: dict[str, Any]) -> str:
    """PyTorch promotes by rules of its own, so all else is left to it."""
    given = [x for x in leaves((args, kwargs)) if not isinstance(x, _PLAIN)]
    if not (all(map(_is_tensor, given)) and current.recording.dialect.module is torch):
        raise TypeError("its arguments are unusual")
    if torch._C._is_any_autocast_enabled():
        raise TypeError("autocast chooses its type")
    nodes = list(map(as_node, given))
    found = {x.dtype for x in nodes if name not in MOVES or x.dtype != "bool"}
    allowed = found if name in MOVES else _FLOATS if name in PRODUCTS else _FLOATS + HALVES
    if len(found) != 1 or not found.issubset(allowed) or any(x.weak for x in nodes):
        raise TypeError("its operands are not floats of one type")
    return found.pop()


def _traced(name: str) -> Function:
    def function(*args: Any, **kwargs: Any) -> Any:
        dtype = _one_type(name, args, kwargs)
        is_widened = name in FORMULAS and dtype in HALVES
        operand: Function = (lambda x: mf.astype(x, "float32")) if is_widened else as_expr
        args, kwargs = map_leaves(lambda x: operand(x) if _is_tensor(x) else x, (args, kwargs))
        try:
            result = _ALL[name](*args, **kwargs)
        except (AttributeError, IndexError, ValueError) as error:
            raise operations.Objection(str(error)) from None
        return mf.astype(result, dtype) if is_widened else result

    return function


def _spelled(name: str, plain: Function) -> Function:
    traced = _traced(name)
    return lambda *args, **kwargs: operations.attempt(traced, plain, args, kwargs)


def _new_method(name: str) -> property:
    method = _spelled(name, foreign.method(name))
    method.__name__ = name

    def bound(x: Expr) -> Function:
        if not _is_tensor(x):
            raise AttributeError(name)  # so that `__getattr__` is asked
        return types.MethodType(method, x)

    return property(bound)


def _shared_method(name: str) -> Function:
    """One that NumPy has too, and whose form for NumPy takes more types."""
    own, usual = _spelled(name, foreign.method(name)), getattr(Expr, name)

    def method(x: Expr, /, *args: Any, **kwargs: Any) -> Any:
        is_own = _is_tensor(x) and (
            name == "flatten"
            or (name == "clip" and x.dtype.kind == "f")
            or kwargs.keys() & {"dim", "keepdim"}
            or x._dialect.means_otherwise(name, args, kwargs)
        )
        return (own if is_own else usual)(x, *args, **kwargs)

    method.__name__ = name
    return method


for _name in _ALL:
    for _plain in (getattr(module, _name, None) for module in (torch, torch.nn.functional)):
        if _plain:
            spellings.TABLE[id(_plain)] = _spelled(_name, _plain)
    if hasattr(torch.Tensor, _name) and _name != "where":  # whose method has another order
        setattr(Expr, _name, (_shared_method if hasattr(Expr, _name) else _new_method)(_name))
