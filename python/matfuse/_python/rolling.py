"""A `for` statement as one loop of the graph.

Its body runs twice with a step number that is not known. The first run shows what the body changes,
and is undone. In the second, each such thing is a parameter. If that too changes just those, and
keeps their types, it stands for every step. On any doubt it is undone as well, one step runs as it
is written, and the rest are tried again: the first step is often unlike the others.
"""

import sys
import types
from collections.abc import Generator, Iterator
from typing import Any

from matfuse import _core
from matfuse._python import unrolling
from matfuse._python.carrying import Carried, Mismatch, period_of, steps_to_leave
from matfuse._python.steps import Steps, steps_of
from matfuse._python.watch import Change, Watch
from matfuse._tracing import Unroll, build, current, literal
from matfuse._values.bounds import Bounds, Symbol
from matfuse._values.cells import Cell
from matfuse._values.expr import Expr
from matfuse._values.numbers import Number
from matfuse._values.trials import Rule, Trial

FEWEST_STEPS = 5  # a shorter loop gains more from being fused across its steps
_ATTEMPTS = 3
_LONGEST_PERIOD = 4
_SAMPLE = 8  # of unrolled steps, from which the length of the rest is foreseen


class _Run(Trial):
    def __init__(self, variables: types.FunctionType, count: int) -> None:
        watch = Watch()
        watch.add(variables)
        watch.enter(variables)
        super().__init__(watch, count)
        self.symbol = Symbol(0, count - 1, self)
        self.step = Number(self.parameter(literal(0)), Bounds(0, 0, ((self.symbol, 1),)))

    def end(self) -> None:
        super().end()
        self.symbol.low, self.symbol.loop, self.symbol.has_ended = self.count - 1, None, True
        del self.step


class Loop:
    """It gives itself for each run of the body, which calls `take` and tells of any exception."""

    def __init__(self, iterable: Any, variables: types.FunctionType) -> None:
        self._iterable = iterable
        self._variables = variables
        self._item: Any = None
        self._run: _Run | None = None

    def take(self) -> Any:
        item, self._item = self._item, None
        return item()

    def absorbs(self) -> bool:
        """Whether the exception only ends a trial. If the step really raises it, it comes again."""
        run, error = self._run, sys.exception()
        if run is None:
            return False
        run.failure = run.failure or repr(error)
        trials = run.recording.trials
        outer_has_failed = any(trial.failure for trial in trials[: trials.index(run)])
        if isinstance(error, (Exception, Unroll)) and not outer_has_failed:
            return True
        self._undo()
        return False

    def __iter__(self) -> Iterator["Loop"]:
        recording = current.recording
        may_roll = recording is not None and Rule not in map(type, recording.trials)
        steps = steps_of(self._iterable) if may_roll else None
        if steps is None:
            for item in self._iterable:
                self._item = lambda item=item: item
                del item
                yield self
                unrolling.pause()
            return

        t, first_born = 0, recording.clock + 1
        for attempt in range(_ATTEMPTS):
            if steps.length - t < FEWEST_STEPS - attempt or current.recording is None:
                break
            if done := (yield from self._roll(steps, t, first_born)):
                t += done
                break
            yield from self._plain_step(steps, t)
            t += 1
        before = unrolling.operations()
        for done, rest in enumerate(range(t, steps.length), 1):
            yield from self._plain_step(steps, rest)
            sample = unrolling.operations() - before if done == _SAMPLE else 0
            unrolling.pause(sample * (steps.length - rest - 1) // _SAMPLE)

    def _plain_step(self, steps: Steps, t: Any) -> Iterator["Loop"]:
        self._item = lambda: steps.item(t)
        yield self

    def _undo(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.undo()

    def _try(self, steps: Steps, first: int, period: int) -> Generator["Loop", None, list[Change]]:
        run: Any = self._run
        for phase in range(period):
            yield from self._plain_step(steps, run.step * period + (first + phase))
            if run.failure:
                raise Mismatch(run.failure)
        changes: list[Change] | None = run.watch.changes()
        if changes is None:
            raise Mismatch("a list or dict changes its size")
        return changes

    def _roll(self, steps: Steps, first: int, first_born: int) -> Generator["Loop", None, int]:
        """Returns how many steps from `first` on it has put into a loop."""
        try:
            # A body that swaps buffers is taken as often as it needs to bring them back.
            period = 1
            while True:
                count = (steps.length - first) // period
                self._run = survey = _Run(self._variables, count)
                changes = yield from self._try(steps, first, period)
                if period_of(changes) == 1:
                    break
                period *= period_of(changes)
                self._undo()
                if period > _LONGEST_PERIOD or steps.length - first < 2 * period:
                    raise Mismatch("its buffers take too long to come round")
            carried = Carried(changes, survey, first_born)
            count -= steps_to_leave(changes, survey)
            if count < 2:
                raise Mismatch("its views are handed on for most of its steps")
            self._undo()

            self._run = run = _Run(self._variables, count)
            carried.start(run, run.step)
            cells = {cell: _Carriage(run, cell) for cell in survey.written}
            changes = yield from self._try(steps, first, period)
            if not run.written.keys() <= cells.keys():
                raise Mismatch("it writes to other arrays")
            states = carried.finish(changes, {c for c in cells if c.node is not cells[c].parameter})
            self._close(run, states, cells)
            carried.settle(changes)
            return count * period
        except (Mismatch, Unroll):
            self._undo()
            if any(trial.failure for trial in current.recording.trials):
                raise Unroll from None
            return 0

    def _close(self, run: _Run, states: list[Any], cells: dict[Cell, "_Carriage"]) -> None:
        """Every value of the body that is still alive becomes that of the last step."""
        recording = run.recording
        counter = run.step._read()
        states.append((counter, literal(0), build(_core.binary, "add", counter, literal(1))))
        states += [carriage.state(cell) for cell, carriage in cells.items()]
        slots = {following: slot for slot, (_, _, following) in enumerate(states)}
        made = {cell: Expr._of(cell)._read() for cell in run.new_cells() if cell.is_dirty}
        made = {cell: node for cell, node in made.items() if node.innermost >= run.scope}
        for node in made.values():
            if node not in slots:
                slots[node] = len(states)
                states.append((run.parameter(node), _core.zeros(node.shape, node.dtype), node))
        slices = [(parameter, array) for array, parameter in run.slices.items()]
        results = _core.close_loop(run.scope, run.count, states, slices)

        self._run = None
        run.end()
        for cell in (*cells, *made):
            recording.store(cell, results[slots[made.get(cell) or cell.node]])


class _Carriage:
    """An array that is older than the loop, and that the body writes to."""

    def __init__(self, run: Trial, cell: Cell) -> None:
        self.initial = Expr._of(cell)._read()
        self.parameter = run.parameter(self.initial)
        run.recording.store(cell, self.parameter)

    def state(self, cell: Cell) -> tuple[_core.Node, ...]:
        following: Any = cell.node
        if (following.dtype, following.weak) != (self.initial.dtype, self.initial.weak):
            raise Mismatch("an array takes its type in the first step")
        return self.parameter, self.initial, following
