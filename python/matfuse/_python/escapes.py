"""Searches of what a user's code can reach: for stand-ins left in it, and for real arrays."""

import collections
import itertools
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from matfuse._python.kinds import Sort, sort_of
from matfuse._python.places import Place, places_in, wrapped_by
from matfuse._values import lifting
from matfuse._values.cells import Cell
from matfuse._values.expr import Expr
from matfuse._values.recording import Recording

_MOST_PLACES = 200_000
_AT_A_TIME = 32


def _may_have_traced_keys(value: Any) -> bool:
    return isinstance(value, (set, dict)) and not {str, int, float}.issuperset(map(type, value))


def _replace_keys(container: Any, keys: list[Any]) -> None:
    values = list(container.values()) if isinstance(container, dict) else []
    container.clear()
    if isinstance(container, set):
        container.update(keys)
    for key, value in zip(keys, values, strict=False):
        container[key] = value


def _search(roots: Iterable[Any], visit: Callable[[Any], Any]) -> Iterator[None]:
    """Puts `visit(leaf)` in place of each array or stand-in, and yields after each change.

    It takes a few places from each object in turn, so that a long list does not hold up the rest.
    """
    seen: dict[int, Any] = {}
    pending: collections.deque[Iterator[Place]] = collections.deque()

    def changed(container: Any) -> list[Any] | None:
        before = list(container)
        after = list(map(inside, before))
        return None if all(map(operator.is_, before, after)) else after

    def inside(value: Any) -> Any:
        sort = sort_of(type(value))
        if sort in (Sort.VALUE, Sort.ARRAY):
            return visit(value)
        if isinstance(value, (tuple, frozenset)):
            items = changed(value)
            kind = tuple if isinstance(value, tuple) else type(value)
            return value if items is None else getattr(value, "_make", kind)(items)
        if type(value) is slice:
            bounds = changed((value.start, value.stop, value.step))
            return value if bounds is None else slice(*bounds)
        if sort is not Sort.CONSTANT and id(value) not in seen:
            seen[id(value)] = value
            if _may_have_traced_keys(value) and (keys := changed(value)):
                _replace_keys(value, keys)
            pending.append(places_in(value))
            for part in wrapped_by(value) if sort is Sort.CODE else (type(value),):
                inside(part)
        return value

    def replace(place: Place) -> bool:
        old = place.get()  # once, since a property over a slot may give a new object each time
        if (new := inside(old)) is not old:
            place.set(new)
        return new is not old

    for root in roots:
        inside(root)
    for _ in range(_MOST_PLACES // _AT_A_TIME):
        if not pending:
            return
        batch = list(itertools.islice(pending[0], _AT_A_TIME))
        pending.rotate(-1) if len(batch) == _AT_A_TIME else pending.popleft()
        yield from (None for place in batch if replace(place))


def replace_stand_ins(
    recording: Recording, roots: list[Any], left: list[weakref.ref[Cell]]
) -> None:
    """Puts real arrays where the call has stored stand-ins, until the cells in `left` are gone.

    One that is out of reach, in a library's object for instance, goes on standing for its array.
    """
    views: dict[int, tuple[weakref.ref[Any], Any]] = {}

    def visit(value: Any) -> Any:
        if sort_of(type(value)) is Sort.ARRAY or value._recording is not recording:
            return value
        if type(value) is Expr and value._cell.is_dirty:  # the call was interrupted
            return value
        if id(value) not in views or views[id(value)][0]() is not value:
            views[id(value)] = weakref.ref(value), lifting.real(value)
        return views[id(value)][1]

    for _ in _search(roots, visit):
        while left and left[-1]() is None:
            left.pop()
        if not left:
            return


def stand_ins_within(recording: Recording, roots: list[Any]) -> set[Cell]:
    found: set[Cell] = set()

    def visit(value: Any) -> Any:
        if sort_of(type(value)) is Sort.VALUE and value._recording is recording:
            parts = (value._all, value._mask) if value._is_put_off else (value, value._shift)
            found.update(part._cell for part in parts if part is not None)
        return value

    collections.deque(_search(roots, visit))
    return found


def expose(recording: Recording, value: Any) -> bool:
    """Code that is not followed can reach `value`, so the arrays in it may change at any moment.

    Returns whether there are any.
    """
    recording.has_unseen_code = True
    recording.is_pure = False
    if id(value) in recording.exposed:
        return len(recording.exposed[id(value)]) > 1
    reached = recording.exposed[id(value)] = [value]

    def visit(array: Any) -> Any:
        if sort_of(type(array)) is Sort.ARRAY:
            reached.append(array)
            lifting.make_volatile(array)
        return array

    collections.deque(_search([value], visit))
    return len(reached) > 1
