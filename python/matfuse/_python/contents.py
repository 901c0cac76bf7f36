"""Where Python's own code looks into a container, to compare or format what it holds.

It reaches the real arrays there through no hook, so it would miss a pending write, and a replay
would miss what it had read.
"""

import collections
import gc
import operator
from collections.abc import Callable, Iterator
from typing import Any

from matfuse._python import escapes, hooks
from matfuse._python.kinds import ATOMS, HOLDERS, Sort, has_own_equality, has_own_hash, sort_of
from matfuse._tracing import current
from matfuse._values import lifting

Function = Callable[..., Any]

_SEEN = Sort.ARRAY, Sort.ACTIVE
_INERT = {*ATOMS, list, tuple, dict}
_QUICK_DEPTH = 4
_CAUSE = "Python itself looks into an object that holds arrays"
# `in` looks at their keys alone, which cannot hold an array that is compared by its elements.
_HASHED = {
    dict, set, frozenset, type({}.keys()), collections.OrderedDict, collections.defaultdict,
    collections.Counter,
}  # fmt: skip


def _is_inert(values: Any) -> bool:
    """A quick test for what is commonest: numbers and strings, in a few levels of containers."""
    for _ in range(_QUICK_DEPTH):
        if ATOMS.issuperset(kinds := set(map(type, values))):
            return True
        if not kinds <= _INERT:
            return False
        values = gc.get_referents(*values)
    return False


def _parts(value: Any, sort: Sort) -> list[Any]:
    """Those that a comparison of it may reach, or a loop over it if it is a view or an iterator."""
    kind: Any = type(value)
    if kind is slice:
        return [value.start, value.stop, value.step]
    is_holder = sort in HOLDERS or issubclass(kind, (dict, set, frozenset))
    if not is_holder or (kind.__eq__ is object.__eq__ and not hasattr(kind, "__iter__")):
        return []
    return gc.get_referents(value)


def _within(values: tuple[Any, ...]) -> Iterator[tuple[Any, Sort]]:
    seen: dict[int, Any] = {}
    pending = [values]
    while pending:
        if _is_inert(parts := pending.pop()):
            continue
        for part in parts:
            if id(part) not in seen:
                seen[id(part)] = part
                yield part, (sort := sort_of(type(part)))
                pending.append(tuple(_parts(part, sort)))


def reveal(*values: Any) -> None:
    """Keeps the arrays inside them up to date from now on, which is a break if there are any."""
    recording = current.recording
    if recording is None or hooks.PLAIN.issuperset(map(type, values)):
        return
    for part, sort in _within(values):
        if sort is Sort.ARRAY:
            recording.catch_up(_CAUSE)
            lifting.make_volatile(part)
        elif sort is Sort.ACTIVE:
            hooks.see(part)
        elif sort in HOLDERS:
            _expose_equality(part)


def hand_over(*values: Any) -> None:
    """For code that is not followed. Unlike `escapes.expose`, it keeps no container alive."""
    for part, sort in _within(values):
        if sort is Sort.ARRAY:
            lifting.make_volatile(part)
        elif sort in (Sort.RECORD, Sort.OPAQUE, Sort.ACTIVE, Sort.CODE):
            escapes.expose(current.recording, part)


def _expose_equality(value: Any) -> None:
    if has_own_equality(type(value)):
        current.recording.effect(f"a {type(value).__name__} runs code of its own")
        escapes.expose(current.recording, value)


def expose_keys(value: Any) -> None:
    """Any dict or set may call the `__hash__` and `__eq__` of it, or of what it holds."""
    recording, kind = current.recording, type(value)
    mark = hash((id(value), kind))  # it must not be kept alive
    if mark in recording.exposed and not recording.trials:
        return
    recording.exposed[mark] = None
    if kind in (dict, list, tuple) and hooks.PLAIN.issuperset(map(type, value)):
        return
    if isinstance(value, dict) and _is_inert(dict.keys(value)):
        return
    for part, _ in _within((value,)):
        if has_own_hash(type(part)) and escapes.expose(recording, part):
            recording.effect(f"a {type(part).__name__} runs code of its own")


def _epoch() -> int:
    return current.recording.epoch if current.recording else 0


def _made_real(*values: Any) -> list[Any]:
    """After a break. Python takes an item to equal itself, but not to equal its stand-in."""
    recording, held = current.recording, list(values)
    escapes.replace_stand_ins(recording, [held], list(recording.computed.values()))
    return held


def revealing(plain: Function, /, *args: Any, **kwargs: Any) -> Any:
    owner = getattr(plain, "__self__", None)
    epoch = _epoch()
    reveal(None if type(owner) is set else owner, *args, *kwargs.values())  # as for `in`
    return plain(*(args if _epoch() == epoch else _made_real(owner, *args)[1:]), **kwargs)


def comparable(value: Any) -> Any:
    """It, or an equal copy with stand-ins for its arrays, which needs no break."""
    kind = type(value)
    if kind in hooks.PLAIN or current.recording is None:
        return value
    if kind is dict:
        reveal(*value)
        return dict(zip(value, comparable(tuple(value.values())), strict=True))
    if kind is list or kind is tuple:
        is_ready = hooks.PLAIN.issuperset(map(type, value)) or _is_inert(value)
        return value if is_ready else kind(map(comparable, value))
    if (sort := sort_of(kind)) in HOLDERS or kind is slice:
        reveal(value)
    return hooks.see(value) if sort in _SEEN else value


def _by_contents(plain: Function, x: Any, y: Any) -> Any:
    epoch = _epoch()
    x, y = comparable(x), comparable(y)
    return plain(x, y) if _epoch() == epoch else plain(*_made_real(x, y))


def compare(plain: Function, x: Any, y: Any) -> Any:
    """A container and a number or string differ whatever the first holds."""
    if type(x) not in ATOMS and type(y) not in ATOMS:
        return _by_contents(plain, x, y)
    if current.recording:
        _expose_equality(y if type(x) in ATOMS else x)
    return plain(x, y)


def is_in(item: Any, items: Any) -> bool:
    if type(items) in _HASHED:
        reveal(item)
        return item in items
    if type(items) in (list, tuple):
        if _is_inert(items):
            return comparable(item) in items
        return any(x is item or compare(operator.eq, x, item) for x in map(hooks.see, items))
    return _by_contents(operator.contains, items, item)  # type: ignore[no-any-return]
