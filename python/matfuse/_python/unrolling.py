"""Loops that are not rolled: they run in pieces, or as written if tracing them cannot pay.

To trace and plan an operation takes as long as NumPy does over tens of thousands of elements. So a
long loop of small steps is handed back to the arrays' library, until the outermost loop ends. That
depends on counts alone, so the same call always goes the same way.
"""

import sys
import types
from typing import Any

from matfuse import _core
from matfuse._libraries import HOST
from matfuse._python import escapes
from matfuse._python.places import variables_of
from matfuse._tracing import current, is_own
from matfuse._trees import leaves, replace_leaves
from matfuse._values import foreign
from matfuse._values.cells import Cell, alive
from matfuse._values.recording import PIECE, Recording
from matfuse._values.value import Value

_MOST_WAITS = 32  # like a piece, so many computations are reason to take stock
_OPERATIONS_PER_WAIT = 8  # in what they cost
_OPERATIONS_PER_TRIAL, _OBJECTS_PER_OPERATION = 80, 8  # likewise, with those that it watches
_ELEMENTS_PER_OPERATION = 1 << 15  # from which fusing it saves what tracing it costs
_ELEMENTS_PER_ROLLED_STEP = 1 << 12  # what it is worth that Python need not start an operation


class Ledger:
    """What the loops of one nest cost and gain. It is a `with` around each outermost loop."""

    _recording: Any = None

    def __enter__(self) -> None:
        recording = current.recording
        if recording is not None and recording.ledger is None:
            self._recording, recording.ledger = recording, self
            self._computed = 0  # operations
            self._start_afresh()

    def __exit__(self, *error: Any) -> None:
        if recording := self._recording:
            current.recording, recording.ledger, recording.is_tracing = recording, None, True

    def _start_afresh(self) -> None:
        self._first, self._waits, self._work = self.operations, 0, 0.0
        self._vain_trials = 0
        self._graphs: set[Any] = set()

    @property
    def operations(self) -> int:
        return self._computed + len(self._recording.cells)

    def note_wait(self, operations: int) -> None:
        self._computed += operations
        self._waits += 1

    def note_trial(self, objects: int) -> None:
        """For a loop that is rolled in many stretches. A GPU has the more to gain from each."""
        if self._recording.device == HOST:
            self._computed += _OPERATIONS_PER_TRIAL + objects // _OBJECTS_PER_OPERATION

    def note_vain_trial(self) -> None:
        """It costs as much as a wait. But until there has been one, a replay may save all."""
        self._vain_trials += self._waits > 0

    def note_graph(self, cells: list[Cell], sketch: _core.Sketch) -> None:
        self._work += _work_in(cells)
        self._graphs.add(sketch)

    def take_stock(self, foreseen: int) -> None:
        recording, operations = self._recording, self.operations - self._first
        if operations + foreseen <= PIECE and self._waits + self._vain_trials < _MOST_WAITS:
            return
        work = self._work + _work_in(alive(recording.cells))
        cost = (operations + self._waits * _OPERATIONS_PER_WAIT) * _ELEMENTS_PER_OPERATION
        # A launch costs as much as tracing does, so on a GPU only new kernels are a loss.
        repeats = recording.device != HOST and 0 < 4 * len(self._graphs) < self._waits
        may_go = recording.may_leave_to_library() and not recording.needs_tracing
        if work < cost and may_go and not repeats:
            _hand_back(recording)
        self._start_afresh()


def _work_in(cells: list[Cell]) -> float:
    nodes = [cell.node for cell in cells if cell.is_dirty and cell.node]
    return _core.work_in(nodes, _ELEMENTS_PER_ROLLED_STEP)


def _hand_back(recording: Recording) -> None:
    recording.catch_up("a long loop of small steps cannot be rolled, so it runs as it is written")
    current.recording, recording.is_tracing = None, False  # type: ignore[assignment]
    # `hooks.see` turns each variable into its array, but does not look into lists and objects.
    roots, frame = list(recording.roots.values()), sys._getframe()
    while (frame := frame.f_back) and frame.f_code.co_qualname != "Run.start":  # type: ignore[assignment]
        if not is_own(frame):
            roots += frame.f_locals.values()
    escapes.replace_stand_ins(recording, roots, list(recording.computed.values()))


def goes_plain(variables: types.FunctionType) -> bool:
    """Whether a loop's body may run with no hooks. If so, its variables are made real."""
    if current.recording is not None:
        return False
    for place in variables_of(variables):
        value = place.get()
        if isinstance(value, (Value, tuple)):
            if any(isinstance(x, Value) and x._recording.is_tracing for x in leaves(value)):
                return False  # a library has called back, and the run will go on with these
            if (real := made_real(value)) is not value:
                place.set(real)
    return True


def made_real(value: Any) -> Any:
    return replace_leaves(foreign.real, value) if isinstance(value, (Value, tuple)) else value


def pause(foreseen: int = 0) -> None:
    """At each step of a loop that is not rolled, which may foresee so many more operations."""
    recording = current.recording
    if recording is not None and not recording.is_building:
        recording.pause(foreseen)


def operations() -> int:
    """How many the present nest of loops has traced."""
    recording = current.recording
    return recording.ledger.operations if recording and recording.ledger else 0
