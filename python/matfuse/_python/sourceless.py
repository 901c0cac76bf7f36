"""A function with no source, as from `eval` or the prompt, cannot be rewritten.

It runs on a copy of its globals and closure in which arrays, libraries and functions have been
replaced. Whatever else it can reach, it may use unseen, and its loops are unrolled.
"""

import builtins
import collections
import dis
import functools
import itertools
import types
from collections.abc import Callable
from typing import Any

from matfuse._python import contents, escapes, hooks
from matfuse._python.kinds import Sort, is_users, sort_of
from matfuse._python.places import UNBOUND, Place
from matfuse._python.source import codes_in
from matfuse._tracing import current
from matfuse._trees import leaves, map_leaves
from matfuse._values import foreign


class _Proxy:
    """A function, or a library's module."""

    def __init__(self, original: Any) -> None:
        self.__original = original

    def __getattr__(self, name: str) -> Any:
        return _replaced(hooks.attribute(self.__original, name))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _replaced(hooks.callee(self.__original)(*args, **kwargs))

    def __eq__(self, other: object) -> bool:
        return bool(other == self.__original)

    def __hash__(self) -> int:
        return hash(self.__original)


def _replaced(value: Any) -> Any:
    sort = sort_of(type(value))
    if sort in (Sort.CONSTANT, Sort.VALUE, Sort.ARRAY) or current.recording is None:
        return hooks.see(value)
    if isinstance(value, (types.ModuleType, type)):
        if not is_users(
            value.__name__ if isinstance(value, types.ModuleType) else value.__module__
        ):
            return value if isinstance(value, type) else _Proxy(value)
    elif type(value) is _Proxy:
        return value
    elif sort is Sort.CODE or (sort is Sort.OPAQUE and callable(value)):
        return _Proxy(value) if callable(value) else value
    elif sort is Sort.CONTAINER and all(
        sort_of(type(leaf)) in (Sort.CONSTANT, Sort.VALUE) for leaf in leaves(value)
    ):
        contents.reveal(value)  # for the bounds of slices
        return hooks.see(value)
    elif isinstance(value, tuple):
        return map_leaves(_replaced, value)
    escapes.expose(current.recording, value)
    return hooks.see(value)


class Namespace(dict[str, Any]):
    """Globals, each of which is replaced as it is read."""

    def __init__(self, *scopes: Any) -> None:
        super().__init__(__builtins__=builtins.__dict__)
        self._names = collections.ChainMap(*scopes, builtins.__dict__)
        current.recording.has_unseen_code = True

    def __missing__(self, name: str) -> Any:
        return _replaced(self._names[name])


@functools.lru_cache(maxsize=1024)
def _rebinds_or_imports(code: types.CodeType) -> bool:
    for part in codes_in(code):
        for step in dis.get_instructions(part):
            action, _, where = step.opname.partition("_")
            is_outside = where == "GLOBAL" or (where == "DEREF" and step.argval in code.co_freevars)
            if action == "IMPORT" or (action in ("STORE", "DELETE") and is_outside):
                return True
    return False


@functools.lru_cache(maxsize=1024)
def _tests_identity(code: types.CodeType) -> bool:
    steps = (step for part in codes_in(code) for step in dis.get_instructions(part))
    return any(
        b.opname == "IS_OP" and a.opname != "LOAD_CONST" for a, b in itertools.pairwise(steps)
    )


def _run(function: types.FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    if current.recording is None:  # a loop among its arguments was handed back
        return function(*args, **kwargs)
    if current.recording.watch and _tests_identity(function.__code__):
        for value in (*args, *kwargs.values()):
            hooks.note_identity(value)
    real_cells = function.__closure__ or ()
    held = [Place(cell).get() for cell in real_cells]
    cells = tuple(
        cell if value is UNBOUND or (new := _replaced(value)) is value else types.CellType(new)
        for cell, value in zip(real_cells, held, strict=True)
    )
    defaults = _replaced(function.__defaults__)
    names = Namespace(function.__globals__)
    made = types.FunctionType(function.__code__, names, None, defaults, cells)
    made.__kwdefaults__ = function.__kwdefaults__

    # It gets copies of the lists and dicts that hold real arrays, and their changes go back.
    copies: list[tuple[Any, Any, Any]] = []

    def given(value: Any) -> Any:
        if type(value) not in (list, dict, tuple):
            return _replaced(value)
        if not any(sort_of(type(leaf)) is Sort.ARRAY for leaf in leaves(value)):
            return _replaced(value)
        copy: Any = {k: given(v) for k, v in value.items()} if type(value) is dict else None
        copy = type(value)(map(given, value)) if copy is None else copy
        copies.append((value, copy, list(map(id, _contents(copy)))))
        return copy

    try:
        with hooks.Ledger():
            return made(*map(given, args), **{key: given(value) for key, value in kwargs.items()})
    finally:
        for original, copy, before in copies:
            if list(map(id, _contents(copy))) != before:
                original.clear()
                (original.extend if type(original) is list else original.update)(copy)
        for real, cell, value in zip(real_cells, cells, held, strict=True):
            if cell is not real and Place(real).get() is not value:
                raise TypeError(
                    f"fuse: a variable of {function.__name__} was rebound while it ran, and it has "
                    "no source to follow that by. Define it in a file."
                )


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)


def stand_in_for(function: types.FunctionType) -> Callable[..., Any]:
    if _rebinds_or_imports(function.__code__):
        lack = "it has no source, and imports or rebinds a name"
        return lambda *args, **kwargs: foreign.call(function, args, kwargs, lack)
    return functools.partial(_run, function)
