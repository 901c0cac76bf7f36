"""Which of a call's lists and dicts are one object.

A call's key has their items, but not their identities. Yet a function can tell whether two are one
and leave no trace: it changes the first, reads the second, and undoes the change.
"""

import collections
from typing import Any, NamedTuple

from matfuse._python.kinds import Sort, sort_of
from matfuse._python.watch import Watch
from matfuse._trees import containers, leaves


class Aliases(NamedTuple):
    watched: frozenset[int]  # the identities of those that the function reaches in other ways
    pattern: list[int]

    def are_kept(self, args: Any, kwargs: dict[str, Any]) -> bool:
        return _pattern(_given(args, kwargs), self.watched) == self.pattern


def aliases_of(args: Any, kwargs: dict[str, Any], watch: Watch) -> Aliases | None:
    """None if they are the same in every call with this key, which then pays for no test."""
    given = _given(args, kwargs)
    watched = {id(place): place for place, _, _ in watch.guards if isinstance(place, (list, dict))}
    forms = set(map(_form, watched.values())) if given else set()
    # The key does say which arrays are one, and so tells apart lists that hold different ones.
    alike = collections.Counter((_form(x), *map(id, filter(_is_array, leaves(x)))) for x in given)
    if all(count == 1 and form not in forms for (form, *_), count in alike.items()):
        return None
    return Aliases(frozenset(watched), _pattern(given, frozenset(watched)))


def _given(args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return containers((*args, *kwargs.values()))


def _pattern(given: list[Any], watched: frozenset[int]) -> list[int]:
    """For each, its identity if it is watched, and else the first place at which it is given."""
    first: dict[int, int] = {}
    return [x if x in watched else first.setdefault(x, n) for n, x in enumerate(map(id, given))]


def _form(container: Any) -> tuple[Any, ...]:
    """Some of what a replay requires of it. Two that differ in this can never be one."""
    items = container.values() if isinstance(container, dict) else container
    return type(container), *(x if _is_comparable(x) else _is_array(x) for x in items)


def _is_comparable(value: Any) -> bool:
    return type(value) in (int, float, str) and value == value


def _is_array(value: Any) -> bool:
    return sort_of(type(value)) is Sort.ARRAY
