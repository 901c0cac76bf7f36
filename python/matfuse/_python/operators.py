"""Where Python gives an operand to a special method of the user's.

That code is not followed, so it reaches the real arrays inside the operand through no hook.
"""

import operator
from collections.abc import Callable
from typing import Any

from matfuse._libraries import OPERATORS
from matfuse._python import contents
from matfuse._python.kinds import HOLDERS, is_active, sort_of
from matfuse._tracing import current


def meet(*operands: Any) -> None:
    if current.recording is not None and any(map(is_active, operands)):
        contents.hand_over(*operands)


class First:
    """Takes the place of an operator's first operand, so as to see the others too."""

    def __init__(self, value: Any) -> None:
        self._value = value


def _method(plain: Callable[..., Any]) -> Callable[..., Any]:
    def method(first: First, /, *others: Any) -> Any:
        meet(first._value, *others)
        return plain(first._value, *others)

    return method


for _name in (*OPERATORS, *(f"i{name}" for name in OPERATORS), "getitem", "setitem", "delitem"):
    setattr(First, f"__{_name}__", _method(getattr(operator, f"__{_name}__")))


def first(value: Any) -> Any:
    """For the left of a binary operator, where the method may also be the right's."""
    return First(value) if sort_of(type(value)) in HOLDERS or is_active(value) else value
