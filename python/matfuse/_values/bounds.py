"""What is known of a number in a rolled loop, before the loop runs."""

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple


@dataclasses.dataclass(eq=False)
class Symbol:
    """An integer that changes from step to step: a loop's counter, or one that it carries."""

    low: int
    high: int
    loop: Any = None  # the trial that it counts the steps of
    has_ended: bool = False


class Bounds(NamedTuple):
    """The sum of some multiples of symbols, and of something from `low` to `high`."""

    low: Any
    high: Any
    terms: tuple[tuple[Symbol, int], ...] = ()

    @property
    def is_affine(self) -> bool:
        return bool(self.low == self.high)

    def span(self) -> "Bounds":
        return self._without(lambda _: True) if self.terms else self

    def at_present(self) -> "Bounds":
        """Without the symbols of loops that have ended."""
        for symbol, _ in self.terms:
            if symbol.has_ended:
                return self._without(lambda symbol: symbol.has_ended)
        return self

    def _without(self, goes: Callable[[Symbol], bool]) -> "Bounds":
        low, high = self.low, self.high
        for symbol, factor in self.terms:
            if goes(symbol):
                low += min(factor * symbol.low, factor * symbol.high)
                high += max(factor * symbol.low, factor * symbol.high)
        return Bounds(low, high, tuple(term for term in self.terms if not goes(term[0])))

    def plus(self, other: "Bounds") -> "Bounds":
        terms = dict(self.terms)
        for symbol, factor in other.terms:
            terms[symbol] = terms.get(symbol, 0) + factor
        kept = tuple(sorted(filter(operator.itemgetter(1), terms.items()), key=lambda t: id(t[0])))
        return Bounds(self.low + other.low, self.high + other.high, kept)

    def times(self, factor: int) -> "Bounds":
        ends = sorted((self.low * factor, self.high * factor))
        return Bounds(ends[0], ends[1], tuple((s, f * factor) for s, f in self.terms if factor))

    def minus(self, other: "Bounds") -> "Bounds":
        return self.plus(other.times(-1))

    def within(self, low: Any, high: Any) -> bool:
        span = self.span()
        return bool(low <= span.low and span.high <= high)

    def may_be_zero(self) -> bool:
        span = self.span()
        return bool(span.low <= 0 <= span.high)


ANY_FLOAT = Bounds(-math.inf, math.inf)


def over_corners(function: Callable[..., Any], *operands: Bounds) -> Bounds:
    """The bounds of a function that only rises or only falls along each operand."""
    corners: list[tuple[Any, ...]] = [()]
    for span in map(Bounds.span, operands):
        corners = [(*corner, end) for corner in corners for end in span[:2]]
    try:
        values = [function(*corner) for corner in corners]
    except (ArithmeticError, ValueError):
        return ANY_FLOAT
    return (
        ANY_FLOAT if any(value != value for value in values) else Bounds(min(values), max(values))
    )
