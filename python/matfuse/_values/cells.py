"""The memory behind a stand-in. The graph never changes: a write gives a cell another node."""

import dataclasses
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from matfuse import _core
from matfuse._arguments import Array
from matfuse._values.dialects import Dialect
from matfuse._values.windows import Sizes

if TYPE_CHECKING:
    from matfuse._values.recording import Recording


@dataclasses.dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Cell:
    """The defaults are for an operation's result, which the core's shortcuts make too."""

    node: _core.Node | None
    recording: "Recording"
    born: int = 0  # by the recording's clock

    array: Array = None  # real memory, if it has any yet
    is_dirty: bool = True  # `node` has not reached `array`
    slot: int = -1  # of the input that `array` is in the present graph
    spec: tuple[Sizes, str] = (), ""  # the shape and dtype, for when there is no node
    is_weak: bool = False  # likewise

    is_shared: bool = False  # other code can reach `array`, so it must get what is written here
    is_volatile: bool = (
        False  # and that code runs unseen: each read copies, and each write is immediate
    )
    is_constant: bool = False  # `array` was made from numbers alone, and a replay may use it again
    is_argument: bool = False
    is_number: bool = False  # of Python's own, which no library's rules apply to
    is_on_host: bool = False  # although the call is on a GPU

    dialect: Dialect | None = None  # None for a result, which has the call's
    strides: Sizes | None = None  # of a real array that is not row-major
    is_in_doubt: bool = False  # NumPy may not have made it row-major
    twins: tuple[weakref.ref["Cell"], ...] = ()  # NumPy may or may not keep these in one memory
    parameter: _core.Node | None = None  # of a loop, until it is first read
    out: Array = None  # the caller's array for it
    whole: Any = None  # a weak reference to the stand-in for all of a real array

    def __post_init__(self) -> None:
        self.born = self.recording.clock
        self.recording.cells.append(weakref.ref(self))

    def state(self) -> list[Any]:
        return [getattr(self, name) for name in self.__match_args__]

    def restore(self, state: list[Any]) -> None:
        for name, value in zip(self.__match_args__, state, strict=True):
            setattr(self, name, value)

    def may_be_transposed(self) -> bool:
        """Whether NumPy, which lays a result out as its operands are, may not be row-major here."""
        node, recording = self.node, self.recording
        if sum(size > 1 for size in self.shape) < 2:
            return False
        if self.dialect or self.is_in_doubt or not node:
            return self.is_in_doubt
        if recording.has_transposed_input:
            return True
        key = _core.may_be_transposed, node
        if key not in recording.memo:
            recording.memo[key] = _core.may_be_transposed(node)
        doubtful = recording.doubtful_slots
        is_inherited = bool(doubtful) and not _core.inputs_of([node]).keys().isdisjoint(doubtful)
        return is_inherited or bool(recording.memo[key])

    @property
    def shape(self) -> Sizes:
        return self.node.shape if self.node else self.spec[0]

    @property
    def dtype(self) -> str:
        return self.node.dtype if self.node else self.spec[1]


alive: Callable[[list[weakref.ref[Cell]]], list[Cell]] = _core.alive
