"""The `self` of a fused method inside `torch.compile`, whose recorded calls take no objects.

The call gets the data in the object's attributes. Dynamo sees that being read, so it passes the
tensors as arguments, and compiles again when anything else changes.
"""

import inspect
import types
from typing import Any, NoReturn

import torch

from matfuse._python.kinds import is_users_function
from matfuse._python.source import codes_in

_CLASS = "the class"  # which is no attribute's name
_MACHINERY = vars(torch.nn.Module()).keys() - {"training"}

_classes: list[type] = []


def names_in(function: Any) -> tuple[str, ...]:
    """The attributes that it and its helpers spell out. PyTorch 2.11 cannot list an object's."""
    names: set[str] = set()
    functions = [inspect.unwrap(function)]
    for known in functions:
        for code in codes_in(known.__code__) if inspect.isfunction(known) else ():
            names.update(code.co_names, (x for x in code.co_consts if type(x) is str))
            named = [*map(known.__globals__.get, code.co_names)]
            named += inspect.getclosurevars(known).nonlocals.values()
            helpers = {x for x in named if inspect.isfunction(x) and is_users_function(x)}
            functions += helpers.difference(functions)
    return tuple(sorted(names - _MACHINERY))


def recorded(owner: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """Dynamo reads this."""
    members, parts = {name: getattr(owner, name) for name in names if name in owner.__dict__}, {}
    if isinstance(owner, torch.nn.Module):
        members = {**members, **owner._parameters, **owner._buffers}
        parts = {name: x if x is None else recorded(x, names) for name, x in owner._modules.items()}
    data = {name: x for name, x in members.items() if _is_data(x)}
    return {_CLASS: _enlisted(type(owner)), **data, **parts}


def _is_data(value: Any) -> bool:
    if isinstance(value, (tuple, list, dict)):
        return all(_is_data(x) for x in (value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, (torch.Tensor, bool, int, float, str))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _enlisted(kind: type) -> int:
    if kind not in _classes:
        _classes.append(kind)
    return _classes.index(kind)


def stand_in(value: Any) -> Any:
    if type(value) is not dict or _CLASS not in value:
        return value
    return Attributes(**{name: stand_in(item) for name, item in value.items()})


class Attributes(types.SimpleNamespace):
    __module__ = "<caller>"  # so that it is watched as the user's own object would be

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _classes[int(vars(self)[_CLASS])]

    def __getattr__(self, name: str) -> NoReturn:
        if name == "__name__":  # asked of all that is about to be called
            self()
        if name.startswith("__"):
            raise AttributeError(name)
        _refuse(f"reads `{name}`")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse("calls a module")


def _refuse(deed: str) -> NoReturn:
    raise TypeError(
        f"torch.compile: a fused method {deed}, but gets only the tensors, numbers and strings in "
        "the attributes that it names. Do the rest outside it, or use `torch.compiler.disable`."
    )
