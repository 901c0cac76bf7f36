"""The memory behind a stand-in. The graph never changes: a write gives a cell another node."""

import operator
import weakref
from typing import TYPE_CHECKING, Any

from matfuse import _core
from matfuse._arguments import Array
from matfuse._values.dialects import Dialect
from matfuse._values.windows import Sizes

if TYPE_CHECKING:
    from matfuse._values.recording import Recording


class Cell:
    """Most are an operation's result and no more, so the rest of the state has defaults."""

    __slots__ = ("__dict__", "__weakref__", "born", "node", "recording")

    array: Array = None  # real memory, if it has any yet
    is_dirty = True  # `node` has not reached `array`
    slot = -1  # of the input that `array` is in the present graph
    spec: tuple[Sizes, str]  # the shape and dtype, for when there is no node
    is_weak = False  # likewise

    is_shared = False  # other code can reach `array`, so it must get what is written here
    is_volatile = False  # and that code runs unseen: each read copies, and each write is immediate
    is_constant = False  # `array` was made from numbers alone, and a replay may use it again
    is_argument = False
    is_on_host = False  # although the call is on a GPU

    dialect: Dialect | None = None  # None for a result, which has the call's
    strides: Sizes | None = None  # of a real array that is not row-major
    is_in_doubt = False  # NumPy may not have made it row-major
    twins: tuple[weakref.ref["Cell"], ...] = ()  # NumPy may or may not keep these in one memory
    parameter: _core.Node | None = None  # of a loop, until it is first read
    out: Array = None  # the caller's array for it
    whole: Any = None  # a weak reference to the stand-in for all of a real array

    def __init__(self, node: _core.Node | None, recording: "Recording") -> None:
        self.node = node
        self.recording = recording
        self.born = recording.clock
        recording.cells.append(weakref.ref(self))

    @property
    def shape(self) -> Sizes:
        return self.node.shape if self.node else self.spec[0]

    @property
    def dtype(self) -> str:
        return self.node.dtype if self.node else self.spec[1]


def alive(references: list[weakref.ref[Cell]]) -> list[Cell]:
    """Each once, in order."""
    return list(dict.fromkeys(filter(None, map(operator.call, references))))
