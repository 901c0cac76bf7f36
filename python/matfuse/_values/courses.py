"""A number that follows from a loop's counter alone is known for every step, before the loop runs.

So a condition on it needs no break. The loop is cut where the condition changes, or takes a few
steps at a time if it goes round that soon.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from matfuse._values.bounds import Symbol

LONGEST_PERIOD = 6
_FIRST_LOOK, _LONGEST_LOOK = 256, 1 << 20  # in steps


class Course(NamedTuple):
    counter: Symbol
    at: Callable[[Any], Any]  # from an array of its values


class Turn(NamedTuple):
    """How a condition changes."""

    step: int  # the first that differs
    period: int | None  # if it seems to have a short one


def joined(function: Callable[..., Any], *operands: Any) -> Course | None:
    """Of operands that are courses or numbers. NumPy's `function` must be as exact as Python's."""
    counters = {x.counter for x in operands if type(x) is Course}
    if len(counters) != 1 or any(x is None for x in operands):
        return None

    def at(steps: Any) -> Any:
        # The product makes ints of bools.
        return function(*(x.at(steps) * 1 if type(x) is Course else x for x in operands))

    return Course(counters.pop(), at)


def decided(course: Course) -> bool:
    """Its truth at every step of the trial, which gives up if there is no such thing."""
    loop = course.counter.loop

    def truths(start: int, length: int) -> Any:
        with np.errstate(all="ignore"):
            return course.at(np.arange(start, min(start + length, loop.count))) != 0

    first = some = truths(0, _FIRST_LOOK)
    start = 0
    while (some == first[0]).all():
        start += len(some)
        if start == loop.count:
            return bool(first[0])
        some = truths(start, min(start, _LONGEST_LOOK))
    periods = (p for p in range(2, LONGEST_PERIOD + 1) if (first[p:] == first[:-p]).all())
    loop.turn = Turn(start + int(np.argmax(some != first[0])), next(periods, None))
    return loop.give_up("a condition on the counter changes")  # type: ignore[no-any-return]
