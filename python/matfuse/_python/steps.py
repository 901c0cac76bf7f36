"""What a rolled loop can run over: a length, and the item at a step that need not be known."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from matfuse._values import foreign
from matfuse._values.expr import Expr


@dataclasses.dataclass(frozen=True)
class Steps:
    length: int
    item: Callable[[Any], Any]
    real: Callable[[], Iterable[Any]]  # what the plain function runs over

    def __iter__(self) -> Iterator[Any]:
        return map(self.item, range(self.length))


def steps_of(iterable: Any) -> Steps | None:
    if type(iterable) is range and abs(iterable.stop - iterable.start) < 1 << 62:
        return Steps(len(iterable), lambda t: iterable.start + iterable.step * t, lambda: iterable)
    if type(iterable) is Expr and iterable.ndim > 0:
        return Steps(len(iterable), iterable.__getitem__, lambda: foreign.real(iterable))
    return iterable if type(iterable) is Steps else None


def combined(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps | None:
    """`enumerate`, `zip` or `reversed` of such things."""
    parts: list[Any] = [steps_of(x) for x in (args if function is zip else args[:1])]
    if not parts or None in parts:
        return None
    length = min(part.length for part in parts)

    def real() -> Any:
        return function(*(part.real() for part in parts), *args[len(parts) :], **kwargs)

    if function is zip and not (
        kwargs.get("strict") and any(part.length != length for part in parts)
    ):
        return Steps(length, lambda t: tuple(part.item(t) for part in parts), real)
    if function is reversed and type(args[0]) is not Steps:
        return Steps(length, lambda t: parts[0].item(length - 1 - t), real)
    start = args[1] if len(args) > 1 else kwargs.get("start", 0)
    if function is enumerate and type(start) is int:
        return Steps(length, lambda t: (start + t, parts[0].item(t)), real)
    return None
