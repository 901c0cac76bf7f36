"""What runs in place of each thing that a fused function calls.

A user's function is rewritten, an array library's has a spelling in the graph, and some of Python's
own work on stand-ins as they are. All others are foreign.
"""

import builtins
import collections
import dataclasses
import dis
import enum
import functools
import inspect
import itertools
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from matfuse import _core
from matfuse._python import escapes, source
from matfuse._python.kinds import Sort, is_users, is_users_function, sort_of
from matfuse._python.rewriting import rewrite, with_hooks
from matfuse._tracing import current
from matfuse._trees import leaves
from matfuse._values import foreign, spellings
from matfuse._values.value import Value

Function = Callable[..., Any]

DIRECT_TYPES: set[type] = set()  # matfuse's own callables

# These move values about, or reach them through operators.
_TRANSPARENT_MODULES = {"collections", "itertools", "operator", "_operator", "typing", "matfuse"}
_TRANSPARENT_OWNERS = (list, dict, tuple, set, frozenset, str, int, float, range, collections.deque)
_TRANSPARENT = {
    id(getattr(builtins, name))
    for name in "abs bool callable complex divmod enumerate int issubclass len next "
    "object pow range reversed round slice super zip".split()
} | {id(functools.partial), id(types.SimpleNamespace)}
# Any of those may look at what a container holds, but for these.
_MOVING_MODULES = {"itertools", "typing", "matfuse"}
_MOVING = frozenset(
    "ChainMap add append appendleft asdict clear concat copy delitem extendleft fromkeys get "
    "getitem iadd insert itemgetter items iter keys len make move_to_end mul pop popitem popleft "
    "replace reverse rotate setdefault setitem values".split()
)
# And these look at their caller's frame, from which they can reach anything.
_INTROSPECTIVE = {id(f) for f in (breakpoint, dir, exec, globals, locals, vars)}

_EMPTY_DEFAULTS = (dataclasses.MISSING, list, dict, set)


class _Code(NamedTuple):
    rewritten: types.CodeType | None
    is_rewritten: bool  # as a function is that a rewritten one defines
    literals: frozenset[int]
    has_other_cells: bool
    original: Any  # a weak reference, which forgets this entry


CODES: dict[int, _Code] = {}


def is_rewritten(code: Any) -> bool:
    return code is not None and code.co_consts[-1:] == (hooks,)


def literals_in(code: types.CodeType) -> frozenset[int]:
    constants = leaves([part.co_consts for part in source.codes_in(code)])
    if "LOAD_SMALL_INT" in dis.opmap:  # since Python 3.14, these are not among the constants
        steps = (step for part in source.codes_in(code) for step in dis.get_instructions(part))
        constants += [step.argval for step in steps if step.opname == "LOAD_SMALL_INT"]
    return frozenset(id(number) for number in constants if type(number) in (float, int))


def _code_of(function: types.FunctionType) -> _Code:
    code = function.__code__
    identity = id(code)
    rewritten = code if is_rewritten(code) else None
    if not rewritten and (plain := source.recompiled(function, rewrite)):
        rewritten = with_hooks(plain, hooks)
    literals = literals_in(rewritten or code)
    forget = weakref.ref(code, lambda _, codes=CODES: codes.pop(identity, None))  # type: ignore[misc]
    has_other_cells = (rewritten or code).co_freevars != code.co_freevars
    is_own = rewritten is code  # this entry must not keep it alive
    CODES[identity] = known = _Code(
        None if is_own else rewritten, is_own, literals, has_other_cells, forget
    )
    return known


def _followed(function: types.FunctionType, known: _Code | None = None) -> Function:
    recording = current.recording
    known = known or CODES.get(id(function.__code__)) or _code_of(function)
    code, is_own, literals, has_other_cells, _ = known
    if literals:
        recording.literals |= literals
    if recording.watch or recording.trials:
        for watch in recording.watches():
            watch.enter(function)
    if is_own:
        return function
    if type(function.__globals__) is sourceless.Namespace:  # one like that has defined it
        return function
    recording.roots[id(function)] = function
    if code is None:
        return sourceless.stand_in_for(function)
    closure = function.__closure__
    if has_other_cells:
        cells = dict(zip(function.__code__.co_freevars, closure or (), strict=True))
        closure = tuple(cells.get(name) or types.CellType() for name in code.co_freevars)
    made = types.FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    if function.__kwdefaults__:
        made.__kwdefaults__ = function.__kwdefaults__
    return made


def only_stores(kind: Any) -> bool:
    """Whether it is a dataclass that runs none of the user's code when an instance is made."""
    code = getattr(kind.__init__, "__code__", None)
    return (
        dataclasses.is_dataclass(kind)
        and not hasattr(kind, "__post_init__")
        and getattr(code, "co_filename", None) == "<string>"
        and all(field.default_factory in _EMPTY_DEFAULTS for field in dataclasses.fields(kind))
    )


def _only_finds_member(kind: Any) -> bool:
    """Whether it is an enum that runs none of the user's code when it is called."""
    if type(kind).__call__ is not enum.EnumType.__call__:
        return False
    return getattr(kind._missing_, "__module__", None) == "enum"


def _construct(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    if only_stores(kind):
        return kind(*args, **kwargs)
    is_plain = not inspect.isfunction(kind.__new__) or issubclass(kind, tuple)
    made = (kind.__new__ if is_plain else hooks.callee(kind.__new__))(kind, *args, **kwargs)
    if isinstance(made, kind):
        initialise = type(made).__init__
        (hooks.callee(initialise) if inspect.isfunction(initialise) else initialise)(
            made, *args, **kwargs
        )
    return made


def resolve(function: Any) -> Function:
    kind = type(function)
    if kind is types.FunctionType and (known := CODES.get(id(function.__code__))):
        return _followed(function, known)
    replacement = spellings.TABLE.get(id(function)) or builtin_forms.TABLE.get(id(function))
    if replacement:
        return replacement
    if kind is types.MethodType and isinstance(function.__self__, Value):
        return function  # type: ignore[no-any-return]
    if kind in DIRECT_TYPES:
        current.recording.needs_tracing |= not issubclass(kind, _core.Binding)
        return function  # type: ignore[no-any-return]
    if kind is types.FunctionType:
        if is_users_function(function) and not inspect.iscoroutinefunction(function):
            return _followed(function)
    elif kind is types.MethodType:
        inner = function.__func__
        if sort_of(type(inner)) is Sort.CODE and (
            type(inner) is not types.FunctionType or is_users_function(inner)
        ):
            return types.MethodType(resolve(inner), function.__self__)
    elif kind is functools.partial:
        args = map(hooks.see, function.args)
        return functools.partial(resolve(function.func), *args, **hooks.keywords(function.keywords))
    elif kind in builtin_forms.OF_OBJECTS:
        return functools.partial(builtin_forms.OF_OBJECTS[kind], function)
    elif isinstance(function, type) and is_users(function.__module__):
        if type(function).__call__ is type.__call__:
            return functools.partial(_construct, function)
        if _only_finds_member(function):
            return function
    elif sort_of(kind) in (Sort.RECORD, Sort.ACTIVE, Sort.CONTAINER):
        method = getattr(kind, "__call__", None)  # noqa: B004
        if type(method) is types.FunctionType and is_users_function(method):
            for watch in current.recording.watches():
                watch.add(kind)
            return types.MethodType(_followed(method), hooks.see(function))
    return _of_library(function)


def _of_library(function: Any) -> Function:
    owner = getattr(function, "__self__", None)
    package = foreign.module_of(function).partition(".")[0]
    if getattr(function, "__globals__", {}).get("__name__", "").startswith("matfuse."):
        package = "matfuse"
    if id(function) in _INTROSPECTIVE:
        current.recording.effect(f"`{function.__name__}` may reach any variable")
        escapes.expose(current.recording, sys._getframe(3).f_globals)
        return function  # type: ignore[no-any-return]
    is_error = isinstance(function, type) and issubclass(function, BaseException)
    if id(function) in _TRANSPARENT or is_error or not callable(function):
        return function  # type: ignore[no-any-return]
    if package in _TRANSPARENT_MODULES or isinstance(owner, _TRANSPARENT_OWNERS):
        hooks.see(owner)
        name = getattr(function, "__name__", type(function).__name__).strip("_")
        if isinstance(owner, collections.OrderedDict) and name == "move_to_end":
            current.recording.effect("it changes an order that cannot be watched")
        is_method = isinstance(owner, _TRANSPARENT_OWNERS) or owner is itertools.chain
        if is_method and name in _METHOD_FORMS:
            return functools.partial(_METHOD_FORMS[name], function)
        if package in _MOVING_MODULES or name in _MOVING:
            return function  # type: ignore[no-any-return]
        return functools.partial(contents.revealing, function)
    return spellings.find(function) or (
        lambda *args, **kwargs: foreign.call(function, args, kwargs)
    )


# They call this module in turn.
from matfuse._python import builtin_forms, contents, hooks, iterables, sourceless  # noqa: E402

# For Python's own methods that run through an iterable, or may run a user's code.
_METHOD_FORMS: dict[str, Function] = {
    **dict.fromkeys(("extend", "join"), iterables.as_loop),
    **dict.fromkeys(("init", "update"), iterables.of_iterables),
    "format": builtin_forms.of_shown,
    "from_iterable": iterables.of_iterables,
    "sort": iterables.sort_in_place,
}
