"""Where Python keeps a value: a variable's cell, an item of a list or dict, or an attribute."""

import collections
import dis
import functools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from matfuse._python.kinds import is_users, is_users_function

UNBOUND: Any = NotImplemented  # guards.cpp knows it too


class Place(NamedTuple):
    owner: Any
    key: Any = None

    def get(self) -> Any:
        owner, key = self
        try:
            if type(owner) is types.CellType:
                return owner.cell_contents
            if isinstance(owner, dict):
                return dict.get(owner, key, UNBOUND)
            if isinstance(owner, type):
                return vars(owner).get(key, UNBOUND)
            if isinstance(owner, (list, collections.deque)):
                return owner[key]
            return object.__getattribute__(owner, key)
        except (ValueError, AttributeError):
            return UNBOUND

    def set(self, value: Any) -> None:
        owner, key = self
        if type(owner) is types.CellType:
            if value is not UNBOUND:
                owner.cell_contents = value
            else:
                del owner.cell_contents
        elif isinstance(owner, type):
            setattr(owner, key, value)
        elif isinstance(owner, (dict, list, collections.deque)):
            if value is not UNBOUND:
                owner[key] = value
            elif key in owner:
                del owner[key]
        elif value is not UNBOUND:
            object.__setattr__(owner, key, value)
        else:
            object.__delattr__(owner, key)


@functools.lru_cache(maxsize=4096)
def global_names(code: types.CodeType) -> tuple[str, ...]:
    """Those that it, or a function inside it, reads or writes."""
    names = [i.argval for i in dis.get_instructions(code) if i.opname.endswith("_GLOBAL")]
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            names += global_names(inner)
    return tuple(dict.fromkeys(names))


def variables_of(function: types.FunctionType) -> Iterator[Place]:
    """What it uses besides its arguments."""
    yield from map(Place, function.__closure__ or ())
    for name in global_names(function.__code__):
        yield Place(function.__globals__, name)


def slots_of(record: Any) -> Iterator[Place]:
    for kind in type(record).__mro__:
        for name, member in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(member, types.MemberDescriptorType):
                yield Place(record, name)


def wrapped_by(code: Any) -> tuple[Any, ...]:
    """The parts of a method or the like, which never change."""
    if isinstance(code, types.MethodType):
        return code.__func__, code.__self__
    if isinstance(code, types.BuiltinFunctionType):
        return (code.__self__,)
    if isinstance(code, functools.partial):
        return code.func, code.args, code.keywords
    if isinstance(code, property):
        return (code.fget,)
    if isinstance(code, (types.FunctionType, types.ModuleType, type)):
        return ()
    inner = getattr(code, "__func__", None) or getattr(code, "_function", None)
    return (inner,) if inner else getattr(code, "_arrays", ())  # as of a random generator


def held_by_constant(value: Any) -> tuple[Any, ...]:
    """It never changes, but these may: its items, or a user's class, as of an enum's member."""
    own = (type(value),) if is_users(type(value).__module__) else ()
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    return (*own, *value) if isinstance(value, frozenset) else own


def places_in(value: Any) -> Iterator[Place]:
    """All that a user's code may have stored something in, the latest first."""
    is_subclass = isinstance(value, (list, dict)) and type(value).__dictoffset__
    if is_subclass and vars(value) is not value:
        yield from places_in(vars(value))
    if isinstance(value, (list, collections.deque)):
        yield from (Place(value, index) for index in reversed(range(len(value))))
    elif isinstance(value, dict):
        yield from (Place(value, key) for key in reversed(list(value)))
    elif isinstance(value, types.FunctionType):
        if is_users_function(value):
            yield from variables_of(value)
            yield from places_in(vars(value))
    elif isinstance(value, types.GeneratorType):
        yield from places_in(dict(value.gi_frame.f_locals) if value.gi_frame else {})
    elif isinstance(value, type):
        for kind in (*value.__mro__, *type(value).__mro__):
            if is_users(kind.__module__):
                yield from (Place(kind, name) for name in list(vars(kind)))
    elif not isinstance(value, types.ModuleType) or is_users(value.__name__):
        yield from places_in(getattr(value, "__dict__", None) or {})
        yield from slots_of(value)
