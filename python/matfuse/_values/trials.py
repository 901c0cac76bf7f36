"""A run of a loop's body that stands for all its steps, and that can be undone."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from matfuse import _core
from matfuse._tracing import Unroll, current
from matfuse._values.cells import Cell, alive

if TYPE_CHECKING:
    from matfuse._python.watch import Watch


class Trial:
    """It gives up before anything happens that it could not take back."""

    def __init__(self, watch: "Watch", count: int = 0) -> None:
        self.recording = recording = current.recording
        self.watch = watch
        self.count = count
        self.scope = _core.new_scope()
        self.failure: str | None = None
        self.has_complex = False  # an array has stood for a complex number of Python's
        self.written: dict[Cell, list[Any]] = {}  # older cells, each with its state before
        self.slices: dict[_core.Node, _core.Node] = {}  # the parameter for each array
        self._parameters = 0
        self._first_cell = len(recording.cells)
        recording.clock += 1
        self.born = recording.clock
        recording.trials.append(self)

    def parameter(self, like: _core.Node, shape: tuple[int, ...] | None = None) -> _core.Node:
        self._parameters += 1
        sizes = like.shape if shape is None else shape
        return _core.parameter(self.scope, self._parameters, like.dtype, like.weak, sizes)

    def slice_of(self, array: _core.Node) -> _core.Node:
        if array not in self.slices:
            self.slices[array] = self.parameter(array, array.shape[1:])
        return self.slices[array]

    def new_cells(self) -> list[Cell]:
        cells = alive(self.recording.cells[self._first_cell :])
        return [cell for cell in cells if cell.born >= self.born]

    def note_write(self, cell: Cell) -> None:
        if cell.born < self.born and cell not in self.written:
            self.written[cell] = cell.state()

    def note_effect(self, cause: str) -> None:
        self.give_up(cause)

    def give_up(self, cause: str) -> NoReturn:
        self.failure = cause
        raise Unroll(cause)

    def end(self) -> None:
        trials = self.recording.trials
        del trials[trials.index(self) :]

    def undo(self) -> None:
        self.end()
        for cell, state in self.written.items():
            cell.restore(state)
        self.watch.restore()
        self._abandon(lambda cell: True)

    def leave(self) -> None:
        """For a body that the core has made a loop or a rule of."""
        self.end()
        self._abandon(lambda cell: bool(cell.node and cell.node.innermost >= self.scope))

    def _abandon(self, is_lost: Callable[[Cell], bool]) -> None:
        """Whatever still refers to these values of the trial's, nothing may compute them."""
        cells = self.recording.cells
        cells[self._first_cell :] = [
            reference
            for reference in cells[self._first_cell :]
            if (cell := reference()) and (cell.born < self.born or not is_lost(cell))
        ]


class Rule(Trial):
    """The function that a scan, stencil or sweep applies, which has no unrolled form."""

    def note_effect(self, cause: str) -> None:
        pass

    def give_up(self, cause: str) -> NoReturn:
        raise ValueError(
            f"the function of a scan, stencil or sweep must be element-wise, but {cause}. Write it "
            "with `where`, or move that work outside the function."
        )
