"""The call that a thread is recording, and how nodes are added to its graph."""

import dataclasses
import os
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from matfuse import _core
from matfuse._arguments import choice

if TYPE_CHECKING:
    from matfuse._values.recording import Recording

_PACKAGE = os.path.dirname(__file__) + os.sep


@dataclasses.dataclass(frozen=True)
class Options:
    precision: str = "auto"
    reorder: bool = True
    device: str = "auto"
    whole: bool = False

    def __post_init__(self) -> None:
        choice("fuse: precision", self.precision, _core.Precision)
        choice("fuse: device", self.device, _core.Placement)

    def as_strict_as(self, inner: "Options") -> "Options":
        """What a function asks of its products still holds when it is inlined in another."""
        precision = "plain" if inner.precision == "plain" else self.precision
        reorder = self.reorder and inner.reorder
        return Options(precision, reorder, self.device, self.whole or inner.whole)


class _Current(Protocol):
    # None outside a fused function, and while one is in code that matfuse does not follow.
    recording: "Recording"


current: _Current = _core.current  # each thread sees its own


class Unroll(BaseException):
    """Ends the trial of a loop's body, which has done what one step cannot stand for."""


class Stale(BaseException):
    """The graph was computed while an operation was being added to it. That starts again."""


def is_own(frame: types.FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_PACKAGE)


def callers_line() -> str:
    frame: Any = sys._getframe()
    while frame.f_back and is_own(frame):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def build(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls one of the core's pure functions. A function that runs again gets the same nodes."""
    memo = current.recording.memo
    key = (function, *arguments)
    found = memo.get(key)
    if found is None:
        found = function(*arguments)
        if current.recording.dialect.may_remember(current.recording, arguments, found):
            memo[key] = found
        else:
            current.recording.misgivings += 1
    return found


def literal(number: Any) -> _core.Node:
    """A number that is part of the graph, and so of its kernels."""
    make: Callable[..., _core.Node]
    if isinstance(number, float):
        # As keys, 0.0 and -0.0 would be one, and a NaN would never be found.
        is_key = number < 0 or number > 0
        make, number = (_core.float_literal, number) if is_key else (_spelled_float, number.hex())
    elif isinstance(number, bool):
        make = _core.bool_literal
    elif not -(2**63) <= number < 2**64:
        raise OverflowError(f"{number} does not fit in 64 bits. Write it as a float.")
    else:
        make = _core.signed_literal if number < 2**63 else _core.unsigned_literal
    return build(make, number)  # type: ignore[no-any-return]


def _spelled_float(digits: str) -> _core.Node:
    return _core.float_literal(float.fromhex(digits))
