"""What a rewritten function calls. Real arrays become stand-ins here, and calls are redirected."""

import collections
import contextlib
import gc
import inspect
import itertools
import operator
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from matfuse import _core
from matfuse._python import callees, contents, escapes, operators, rolling, steps, unrolling
from matfuse._python.kinds import (
    SORTS,
    Sort,
    is_active,
    is_users,
    is_users_function,
    lends_memory,
    own_hashes,
    review_classes,
    sort_of,
)
from matfuse._python.places import UNBOUND, Place
from matfuse._tracing import current
from matfuse._trees import leaves, map_leaves
from matfuse._values import foreign, lifting, spellings
from matfuse._values.dialects import USUAL
from matfuse._values.expr import Expr
from matfuse._values.numbers import Number
from matfuse._values.recording import Recording
from matfuse._values.value import Value

PLAIN = {Expr, Number, int, float, bool, str, type(None), np.float64, range}
PLAIN |= {np.ufunc, type(np.sum), types.ModuleType}

# Only a watched run minds their attributes, which seldom change. Others read them by a shortcut.
_STEADY = {"cupy", "cupyx", "jax", "math", "matfuse", "numpy", "scipy", "torch"}
_steady_modules: set[types.ModuleType] = set()
_EMPTY_FACTORIES = (bool, dict, float, int, list, set, str, tuple)
_IDLE_MANAGERS = (np.errstate, contextlib.nullcontext, contextlib.suppress)

JOINERS: dict[int, Any] = {}  # by identity. numpy_composed.py fills it.

Ledger, Loop = unrolling.Ledger, rolling.Loop
goes_plain, pause = unrolling.goes_plain, unrolling.pause


def _see(value: Any) -> Any:
    recording = current.recording
    if recording is None:
        return unrolling.made_real(value) if isinstance(value, (Value, tuple)) else value
    if (kind := type(value)) is slice:  # Python reads its bounds through no hook
        if not PLAIN.issuperset((type(value.start), type(value.stop), type(value.step))):
            contents.reveal(value)
        return value
    if sort_of(kind) is Sort.ARRAY:
        return lifting.lift_or_leave(value, is_volatile=recording.has_unseen_generator)
    if is_active(value) and not _is_followed_generator(value):
        recording.effect(f"a {type(value).__name__} runs code of its own")
        if lends_memory(type(value)) and recording.shared:
            recording.catch_up(f"a {type(value).__name__} may be the memory of an array")
        escapes.expose(recording, value)
        recording.has_unseen_generator |= type(value) is types.GeneratorType
    elif recording.watch or recording.trials:
        _note_if_opaque(recording, value)
    if own_hashes or _hides_keys(recording.watch, value):
        contents.expose_keys(value)
    if issubclass(kind, collections.defaultdict):
        _expose_factory(recording, value.default_factory)
    return value


def _hides_keys(watch: Any, value: Any) -> bool:
    """Whether it may have keys of a class that has not been met."""
    kind = type(value)
    if kind is dict:  # one that the collector passes over holds no object of a user's class
        return gc.is_tracked(value)
    if issubclass(kind, (list, tuple)):
        return False
    return issubclass(kind, (Mapping, Set)) or (watch is not None and id(value) in watch.opaque)


def _expose_factory(recording: Recording, factory: Any) -> None:
    """A missing key calls it through no hook."""
    is_followed = callees.is_rewritten(getattr(factory, "__code__", None))
    if not (factory is None or is_followed or factory in _EMPTY_FACTORIES):
        escapes.expose(recording, factory)


def _is_followed_generator(value: Any) -> bool:
    return type(value) is types.GeneratorType and callees.is_rewritten(value.gi_code)


# What shortcuts/hooks.cpp goes by.
_TABLES = PLAIN, USUAL, SORTS, Sort.RECORD, Sort.CODE, own_hashes

see = _core.passing(_TABLES, _see)  # every value that the function loads

# A record may be an operand of another object's method, so these have no shortcut for one.
_OPERAND_TABLES = PLAIN, USUAL, SORTS, None, Sort.CODE, own_hashes


def _beside(value: Any, target: Any) -> Any:
    operators.meet(target, value)
    return value


left = _core.passing(_OPERAND_TABLES, lambda value: operators.first(_see(value)))
beside = _core.passing(_OPERAND_TABLES, _beside)  # what follows `name +=` and its like


def _note_if_opaque(recording: Recording, value: Any) -> None:
    if recording.watch and id(value) in recording.watch.opaque:
        recording.is_pure = False
    for trial in recording.trials:
        if id(value) in trial.watch.opaque:
            trial.note_effect(f"the state of a {type(value).__name__} cannot be seen")


def _attribute(owner: Any, name: str) -> Any:
    kind: Any = type(owner)
    if kind is types.ModuleType:
        recording = current.recording
        if owner.__name__.partition(".")[0] in _STEADY:
            return _of_steady(owner, name)
        if name == "__dict__":
            _unwatched(owner)
        elif recording:
            _note(recording, owner, name)
    elif current.recording is None:
        owner = see(owner)
    elif kind not in PLAIN:
        owner = see(owner)
        member = getattr(kind, name, None)
        sort = sort_of(kind)
        if sort is Sort.CONTAINER and is_users(kind.__module__):
            _note_subclass(owner, name, member)
        if kind is super and owner.__self__ is not owner.__self_class__:
            member = getattr(super(owner.__thisclass__, owner.__self_class__), name, None)
        if type(member) is property and _is_followed(member.fget, sort):
            return see(callee(member.fget)(owner.__self__ if kind is super else owner))
        if member is None and inspect.isfunction(missing := getattr(kind, "__getattr__", None)):
            try:
                return see(kind.__getattribute__(owner, name))
            except AttributeError:
                return see(callee(missing)(owner, name))
        if kind is types.FunctionType and (name == "__dict__" or not name.startswith("__")):
            _unwatched(owner)
        elif (current.recording.watch or current.recording.trials) and _is_not_looked_into(owner):
            _note(current.recording, owner, name)
    return see(getattr(owner, name))


attribute = _core.reading((*_TABLES, _steady_modules, see), _attribute)


def _of_steady(module: types.ModuleType, name: str) -> Any:
    _steady_modules.add(module)
    if not (watch := current.recording and current.recording.watch):
        value = getattr(module, name)
        return see(value) if sort_of(type(value)) is Sort.ARRAY else value
    value = getattr(module, name, UNBOUND)  # which may import it
    kind, place = type(value), Place(vars(module), name)
    if sort_of(kind) in (Sort.OPAQUE, Sort.ACTIVE) and not is_users(kind.__module__):
        watch.note_binding(place)  # `np.r_` or `jnp.exp`, say
        return getattr(module, name)
    watch.note(place)
    return see(getattr(module, name))


def _is_followed(getter: Any, owner: Sort) -> bool:
    is_own = type(getter) is types.FunctionType and is_users_function(getter)
    return owner in (Sort.RECORD, Sort.CONTAINER) or (is_own and owner is not Sort.ACTIVE)


def _note_subclass(container: Any, name: str, member: Any) -> None:
    """Only the items of a list, dict or tuple are watched, or make a call's key."""
    for watch in current.recording.watches():
        watch.add(type(container))
    own = vars(container) if type(container).__dictoffset__ else container
    is_data = member is not None and not hasattr(member, "__get__")
    if own is not container and (is_data or name in own):
        _unwatched(container)


def _is_not_looked_into(owner: Any) -> bool:
    """Such as a fused function, or a member of an enum."""
    is_passed_over = sort_of(type(owner)) in (Sort.CODE, Sort.CONSTANT)
    return is_passed_over and type(getattr(owner, "__dict__", None)) is dict


def _note(recording: Recording, owner: Any, name: str) -> None:
    for watch in recording.watches():
        watch.note(Place(vars(owner), name))


def _unwatched(owner: Any) -> None:
    recording = current.recording
    if recording is not None:
        recording.effect("it uses an attribute that cannot be watched")
        recording.roots[id(owner)] = owner


class _Attributes:
    __slots__ = ("owner",)

    def __getattribute__(self, name: str) -> Any:
        owner = object.__getattribute__(self, "owner")
        if name == "__class__" and isinstance(owner, Value):
            return callee(type)(owner)
        return attribute(owner, name)

    def __setattr__(self, name: str, value: Any) -> None:
        owner = _changing(self)
        operators.meet(owner, value)
        if type(owner) is Expr and not hasattr(Expr, name):  # a subclass may take it
            foreign.call(setattr, (owner, name, value), {})
        else:
            setattr(owner, name, value)
        if isinstance(owner, type):
            review_classes()

    def __delattr__(self, name: str) -> None:
        delattr(_changing(self), name)


class _Updated(_Attributes):
    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        return left(_Attributes.__getattribute__(self, name))


def _changing(through: _Attributes) -> Any:
    owner = see(object.__getattribute__(through, "owner"))
    if sort_of(type(owner)) in (Sort.CODE, Sort.CONTAINER):
        _unwatched(owner)
    return owner


def attributes(owner: Any, is_updated: bool = False) -> Any:
    """The owner of an attribute that is assigned to or updated, or whose name is private."""
    through = _Updated() if is_updated else _Attributes()
    object.__setattr__(through, "owner", owner)
    return through


class _Items:
    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, key: Any) -> Any:
        return left(self._owner[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._owner[key] = value


def _indexed(owner: Any) -> Any:
    return operators.First(owner) if is_active(owner) else JOINERS.get(id(owner), owner)


# The owner in `owner[key]`, which may look into its key, as NumPy's `r_` does.
indexed = _core.passing(_TABLES, _indexed)


def items(owner: Any) -> Any:
    """The owner in `owner[key] += value`."""
    return owner if isinstance(owner, Value) else _Items(owner)


# How a target unpacks a value: into how many parts, or None if one has a star, and the index and
# form of each part that it unpacks in turn.
Form = tuple[int | None, tuple[tuple[int, "Form"], ...]]


def unpacked(value: Any, form: Form) -> Any:
    """Python would take the elements out of a real array that it finds in a list, unseen."""
    value, (count, inner) = see(value), form
    if not inner:
        return value
    parts = list(itertools.islice(value, count and count + 1))
    for index, part in inner:
        if -len(parts) <= index < len(parts):  # or the assignment will raise
            parts[index] = unpacked(parts[index], part)
    return parts


def each(values: Any, form: Form | None = None) -> Iterator[Any]:
    """Items that are used before they have a name: after `*`, or by a target of that form."""
    return map(unpacked, values, itertools.repeat(form)) if form else map(see, values)


def keywords(mapping: Any) -> Any:
    """What follows `**` in a call."""
    if not hasattr(mapping, "keys"):  # the call will raise
        return mapping
    return {name: see(value) for name, value in {**mapping}.items()}


def remainder(x: Any, y: Any) -> Any:
    operators.meet(x, y)
    return x % (shown(y, "formatting") if isinstance(x, (str, bytes, bytearray)) else y)


def modulus(value: Any) -> Any:
    """What follows `%=`, which a string would format."""
    return value if isinstance(value, Value) else shown(value, "formatting")


def revealed(value: Any) -> Any:
    """A value whose parts Python may look at."""
    contents.reveal(value)
    return value


def pairs(value: Any) -> Any:
    """What follows `|=`, whose items a dict unpacks unless it is a mapping."""
    return value if isinstance(value, dict) else revealed(value)


callee = _core.looking_up(
    (spellings.TABLE, callees.CODES), lambda function: callees.resolve(function)
)


def steppable(function: Any) -> Callable[..., Any]:
    """`enumerate` and its like, where a `for` statement calls them."""
    return lambda *args, **kwargs: (
        steps.combined(function, args, kwargs) or see(callee(function)(*args, **kwargs))
    )


class _Managed:
    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def __enter__(self) -> Any:
        return callee(self._manager.__enter__)()

    def __exit__(self, *error: Any) -> Any:
        try:
            if current.recording is not None and isinstance(error[1], Exception | None):
                current.recording.catch_up("a `with` block ends")
        except BaseException:
            self._manager.__exit__(*sys.exc_info())
            raise
        return self._manager.__exit__(*error)


def managed(manager: Any) -> Any:
    """What a `with` statement is given. It may change arrays, or the stream that work goes on."""
    is_idle = isinstance(manager, _IDLE_MANAGERS) or not hasattr(manager, "__exit__")
    may_switch_autograd = current.recording and current.recording.dialect.has_history
    is_exposed = sort_of(type(manager)) is Sort.ACTIVE and not may_switch_autograd
    return manager if is_idle or is_exposed else _Managed(manager)


def shown(value: Any, to: str) -> Any:
    """A value whose type Python looks at."""
    kinds = set(map(type, leaves(value)))
    if slice in kinds:
        contents.reveal(value)
    sorts = set(map(sort_of, kinds))
    if (
        to == "formatting"
        and current.recording
        and not sorts.isdisjoint((Sort.RECORD, Sort.ACTIVE, Sort.OPAQUE))
    ):
        current.recording.catch_up("an object's own code formats it")
    if sorts.isdisjoint((Sort.VALUE, Sort.ARRAY)):
        return value
    if to == "formatting" and current.recording and current.recording.tapes:
        value = map_leaves(current.recording.tapes.detached, value)
    if current.recording is not None and not isinstance(value, Value):
        current.recording.stop(f"{to} needs a value")
    return map_leaves(lambda leaf: foreign.real(leaf, f"{to} needs a value"), value)


def _identical(x: Any, y: Any) -> bool:
    """`x is y`, which for bools and small ints depends on their values."""
    if x is not y and _may_be_interned(x) and _may_be_interned(y):
        return foreign.real(x, "`is` needs a value") is foreign.real(y, "`is` needs a value")
    note_identity(x, y)
    return x is y


def note_identity(*values: Any) -> None:
    """A call's key has the items of its lists, tuples and dicts, but not which objects they are."""
    recording = current.recording
    if recording and recording.watch and all(isinstance(x, (list, tuple, dict)) for x in values):
        recording.is_pure = False


def _may_be_interned(x: Any) -> bool:
    is_numpys_bool = type(x) is Expr and x._is_scalar and x.dtype == bool
    return is_numpys_bool or type(x) in (bool, int, np.bool_, Number)


def _comparison(plain: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: (
        plain(x, y) if type(x) in PLAIN and type(y) in PLAIN else contents.compare(plain, x, y)
    )


# By the names of their syntax.
Eq, NotEq, Lt = map(_comparison, (operator.eq, operator.ne, operator.lt))
LtE, Gt, GtE = map(_comparison, (operator.le, operator.gt, operator.ge))
In, NotIn = lambda x, y: contents.is_in(x, y), lambda x, y: not contents.is_in(x, y)
Is, IsNot = _identical, lambda x, y: not _identical(x, y)


class Compared:
    """An operand in a chain, for which `<=` stands for the comparison after it."""

    def __init__(self, value: Any, comparison: Any) -> None:
        self._value, self._comparison = value, comparison

    def __le__(self, other: "Compared") -> Any:
        return self._comparison(self._value, other._value)


def inherited(value: Any) -> Any:
    """A base or metaclass in a `class` statement, whose own code Python may run for that."""
    if current.recording and isinstance(value, type) and is_users(value.__module__):
        current.recording.effect("it derives a class")
        escapes.expose(current.recording, value)
    return value


def imports(module: str | None) -> None:
    if current.recording is not None and (module is None or is_users(module)):
        current.recording.effect("it imports a name")
