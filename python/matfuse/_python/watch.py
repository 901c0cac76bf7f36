"""The state that some code can reach, as it was before that code ran.

If it is the same afterwards, the code only read it, and would do the same again for as long as it
stays so. That lets a call be replayed, and one step stand for a whole loop.
"""

import builtins
import collections
import functools
import itertools
import operator
import types
import weakref
from typing import Any, NamedTuple

from matfuse import _core
from matfuse._python.kinds import ATOMS, Sort, has_own_equality, is_users, sort_of
from matfuse._python.places import Place, held_by_constant, slots_of, variables_of, wrapped_by

_MOST_ITEMS = 4096  # in one container; a larger one counts as opaque
_MOST_OBJECTS = 20_000
_MOST_DEPTH = 50


class Change(NamedTuple):
    place: Place
    before: Any
    after: Any


class _Order(NamedTuple):
    """An `OrderedDict` keeps its order apart from the entries that a guard compares."""

    owner: collections.OrderedDict[Any, Any]
    keys: list[Any]

    @property
    def is_kept(self) -> bool:
        return all(map(operator.is_, self.owner, self.keys))

    @is_kept.setter
    def is_kept(self, _: bool) -> None:
        for key in self.keys:
            self.owner.move_to_end(key)


class Watch:
    def __init__(self) -> None:
        # A place, a key or None for all its items, and what was there: see guards.cpp.
        self.guards: list[tuple[Any, Any, Any]] = []
        self.seen: dict[int, Any] = {}
        self.seen_twice: set[int] = set()
        self.opaque: set[int] = set()  # also the containers that hold such things
        self.values: list[Any] = []  # each stand-in, once for each place that holds it
        self.lifted: list[Any] = []  # the real arrays that the code has used
        self.is_complete = True
        self.is_read_unseen = False  # by a user's `==` or `hash`, or as a bound of a list's slice
        self._places: set[tuple[int, Any]] = set()
        self._entered: set[int] = set()

    def add(self, value: Any, depth: int = 0) -> bool:
        """Returns whether it can all be seen, leaving aside what is behind an attribute."""
        sort, identity = sort_of(type(value)), id(value)
        if sort is Sort.CONSTANT:
            if type(value) in ATOMS:
                return True
            held = held_by_constant(value)
            self.is_read_unseen |= any(sort_of(type(x)) is Sort.ARRAY for x in held)
            return self._add_each(held, depth)
        if sort is Sort.VALUE:
            self.values.append(value)
        elif identity in self.seen:
            self.seen_twice.add(identity)
        else:
            self.seen[identity] = value
            has_room = len(self.seen) < _MOST_OBJECTS and depth < _MOST_DEPTH
            self.is_complete &= has_room
            if not (has_room and self._look_into(value, sort, depth + 1)):
                self.opaque.add(identity)
        return identity not in self.opaque

    def add_shallow(self, containers: list[Any]) -> None:
        self.seen |= {id(container): container for container in containers}
        self.guards += [(container, None, _items(container)) for container in containers]

    def add_class(self, kind: type, depth: int = 0) -> None:
        if is_users(kind.__module__):
            self.add(kind, depth)
            self.is_read_unseen |= has_own_equality(kind)

    def _note_class(self, value: Any, depth: int) -> None:
        self.add_class(kind := type(value), depth)
        if is_users(kind.__module__) and value.__class__ is kind:
            self.guards.append((_reference(value), "__class__", kind))

    def _look_into(self, value: Any, sort: Sort, depth: int) -> bool:
        if sort is Sort.CONTAINER:
            if len(value) > _MOST_ITEMS or _may_grow(value):
                return False
            items = _items(value)
            self._note_class(value, depth)
            if isinstance(value, collections.defaultdict):
                self.guards.append((_reference(value), "default_factory", None))
            if isinstance(value, collections.OrderedDict):
                self.guards.append((functools.partial(_Order, value, list(value)), "is_kept", True))
            if not isinstance(value, tuple):
                self.guards.append((value, None, items))
            return self._add_each(items, depth)
        if sort is Sort.RECORD:
            self._note_class(value, depth)
            for place in [Place(value, "__dict__"), *slots_of(value)]:
                self.note(place, depth)
            return len(getattr(value, "__dict__", ())) <= _MOST_ITEMS
        if isinstance(value, type):
            if is_users(type(value).__module__):
                self.add(type(value), depth)
            for kind in value.__mro__:
                if is_users(kind.__module__) and (kind is value or id(kind) not in self.seen):
                    self.seen[id(kind)] = kind
                    self.guards.append((kind, None, _items(vars(kind))))
                    for member in vars(kind).values():
                        self.add(member, depth)
        if sort is Sort.CODE:
            return self._add_each(wrapped_by(value), depth)
        return sort is Sort.ARRAY

    def _add_each(self, values: tuple[Any, ...], depth: int) -> bool:
        return False not in [self.add(value, depth) for value in values]

    def note(self, place: Place, depth: int = 0) -> None:
        if self.note_binding(place):
            self.add(self.guards[-1][2], depth)

    def note_binding(self, place: Place) -> bool:
        """Watches which object is there, but not its state. Returns whether the place is new."""
        owner, key = place
        if (id(owner), key) in self._places:
            return False
        self._places.add((id(owner), key))
        value = place.get()
        if not isinstance(owner, (dict, types.CellType)):
            owner = _reference(owner)
        self.guards.append((owner, key, value))
        return True

    def enter(self, function: types.FunctionType) -> None:
        """A function is about to run. The variables of one that the code has made are its own."""
        if id(function) in self._entered:
            return
        is_outside = id(function) in self.seen
        for place in variables_of(function):
            if is_outside or isinstance(place.owner, dict):
                self.note(place)
            if isinstance(place.owner, dict) and place.key not in place.owner:
                self.note(Place(vars(builtins), place.key))
        if is_outside:
            self._entered.add(id(function))
            for name in ("__code__", "__defaults__", "__kwdefaults__"):
                self.note(Place(function, name))

    def changes(self) -> list[Change] | None:
        """None if a container has gained or lost items, or there was too much to watch."""
        if not self.is_complete:
            return None
        if _core.all_hold(self.guards):
            return []
        found = {}
        for owner, key, before in self.guards:
            if key is not None or type(owner) is types.CellType:
                places, values = [Place(_referent(owner), key)], [before]
            elif isinstance(owner, list):
                if len(owner) != len(before):
                    return None
                places, values = [Place(owner, i) for i in range(len(owner))], before
            else:
                if list(vars(owner) if isinstance(owner, type) else owner) != list(before[::2]):
                    return None
                places, values = [Place(owner, name) for name in before[::2]], before[1::2]
            for place, value in zip(places, values, strict=True):
                if place.get() is not value:
                    found[id(place.owner), place.key] = Change(place, value, place.get())
        return list(found.values())

    def restore(self) -> None:
        for guard in self.guards:
            owner, key, before = guard
            if _core.all_hold([guard]) or isinstance(owner, type):
                continue
            if key is not None or type(owner) is types.CellType:
                Place(_referent(owner), key).set(before)
            elif isinstance(owner, list):
                owner[:] = before
            else:
                owner.clear()
                owner.update(zip(before[::2], before[1::2], strict=True))


def _may_grow(container: Any) -> bool:
    return isinstance(container, collections.defaultdict) and container.default_factory is not None


def _items(container: Any) -> tuple[Any, ...]:
    if isinstance(container, (tuple, list)):
        return tuple(container)
    return tuple(itertools.chain.from_iterable(container.items()))


def _reference(owner: Any) -> Any:
    try:
        return weakref.ref(owner)
    except TypeError:
        return lambda: owner


def _referent(owner: Any) -> Any:
    return owner if isinstance(owner, (dict, types.CellType)) else owner()
