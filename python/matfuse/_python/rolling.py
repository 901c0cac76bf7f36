"""A `for` statement as one loop of the graph.

Its body runs twice with a step number that is not known. The first run shows what the body changes,
and is undone. In the second, each such thing is a parameter. If that too changes just those, and
keeps their types, it stands for every step. On any doubt it is undone as well, one step runs as it
is written, and the rest are tried again: the first step is often unlike the others.

Where a condition on the counter changes, as in `if t % 100 == 0`, one such loop ends and the next
begins.
"""

import itertools
import sys
import types
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from matfuse import _core
from matfuse._python import unrolling
from matfuse._python.carrying import Carried, Mismatch, period_of, steps_to_leave
from matfuse._python.steps import Steps, steps_of
from matfuse._python.watch import Change, Watch
from matfuse._tracing import Unroll, build, current, literal
from matfuse._values.bounds import Bounds, Symbol
from matfuse._values.cells import Cell
from matfuse._values.courses import LONGEST_PERIOD, Course, Turn
from matfuse._values.expr import Expr
from matfuse._values.numbers import Number, moved
from matfuse._values.trials import Rule, Trial

FEWEST_STEPS = 5  # a shorter loop gains more from being fused across its steps
_ATTEMPTS = 3
_SHORT_STRETCHES = 3  # between changes of a condition, that count as one attempt
_SAMPLE = 8  # of unrolled steps, from which the length of the rest is foreseen


class _Run(Trial):
    def __init__(self, variables: types.FunctionType, count: int, is_later: bool) -> None:
        watch = Watch()
        watch.add(variables)
        watch.enter(variables)
        super().__init__(watch, count)
        self.symbol = Symbol(0, count - 1, self)
        self.step = Number(self.parameter(literal(0)), Bounds(0, 0, ((self.symbol, 1),)))
        self.step._course = Course(self.symbol, lambda steps: steps)
        self.turn: Turn | None = None  # for which it has given up
        self.survey: _Run | None = None  # the run before it
        self._is_later = is_later  # than another loop of the same statement
        if is_later and self.recording.ledger:
            self.recording.ledger.note_trial(len(watch.seen))

    def plus(self, x: Any, first: Any) -> Any:
        """The loops of one statement share their kernels, wherever they start."""
        return moved(x, first) if self._is_later else x + first

    def undo(self) -> None:
        super().undo()
        # What only a helper reaches was made a parameter before this run's own watch came to it.
        if self.survey is not None:
            self.survey.watch.restore()

    def end(self) -> None:
        super().end()
        self.symbol.low, self.symbol.loop, self.symbol.has_ended = self.count - 1, None, True
        del self.step


class Loop:
    """It gives itself for each run of the body, which calls `take` and tells of any exception.

    If the body `has_plain_copy`, that takes over the `rest` once nothing is being traced.
    """

    def __init__(
        self, iterable: Any, variables: types.FunctionType, may_roll: bool, has_plain_copy: bool
    ) -> None:
        self._may_roll, self._has_plain_copy = may_roll, has_plain_copy
        self._rest: Iterable[Any] = ()
        self._iterable = iterable
        self._variables = variables
        self._item: Any = None
        self._run: _Run | None = None
        self._end = 0  # of the steps that may be alike
        self._has_rolled = False

    def take(self) -> Any:
        item, self._item = self._item, None
        return item()

    def rest(self) -> Iterable[Any]:
        return self._rest

    def _goes_plain(self) -> bool:
        return self._has_plain_copy and unrolling.goes_plain(self._variables)

    def leave(self) -> None:
        """Before `break` or `return`, which one step cannot do for the others."""
        if self._run is not None:
            self._run.give_up("it leaves the loop")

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
        steps = steps_of(self._iterable)
        if steps is None:
            yield from self._items(iter(self._iterable))
            return

        recording = current.recording
        may_roll = self._may_roll and recording and Rule not in map(type, recording.trials)
        t = (yield from self._stretches(steps)) if may_roll else 0
        before = unrolling.operations()
        for done, rest in enumerate(range(t, steps.length), 1):
            if self._goes_plain():
                self._rest = itertools.islice(steps.real(), rest, None)
                return
            yield from self._plain_step(steps, rest)
            sample = unrolling.operations() - before if may_roll and done == _SAMPLE else 0
            unrolling.pause(sample * (steps.length - rest - 1) // _SAMPLE)

    def _items(self, items: Iterator[Any]) -> Iterator["Loop"]:
        for item in items:
            self._item = lambda item=item: item
            del item
            yield self
            unrolling.pause()
            if self._goes_plain():
                self._rest = map(unrolling.made_real, items)
                return

    def _stretches(self, steps: Steps) -> Generator["Loop", None, int]:
        """Rolls one stretch of like steps after another. Returns the step at which it gives up."""
        recording = current.recording
        t, failures, first_born = 0, 0.0, recording.clock + 1
        while failures < _ATTEMPTS and steps.length - t >= FEWEST_STEPS - int(failures):
            if current.recording is None:
                break
            self._end = steps.length
            done = yield from self._roll(steps, t, first_born)
            if done and self._end == steps.length:
                return t + done
            if not done and (self._end == steps.length or self._end - t >= FEWEST_STEPS):
                yield from self._plain_step(steps, t)
                t, failures = t + 1, failures + 1
                continue
            for rest in range(t + done, self._end):
                yield from self._plain_step(steps, rest)
            unrolling.pause()
            t, failures = self._end, 0 if done else failures + 1 / _SHORT_STRETCHES
            first_born = recording.clock + 1  # another branch may have kept what it made
        return t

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
            yield from self._plain_step(steps, run.plus(run.step * period, first + phase))
            if run.failure:
                raise Mismatch(run.failure)
        changes: list[Change] | None = run.watch.changes()
        if changes is None:
            raise Mismatch("a list or dict changes its size")
        return changes

    def _survey(
        self, steps: Steps, first: int
    ) -> Generator["Loop", None, tuple[int, list[Change]]]:
        """Finds how many steps make a body, and what that changes. The trial stays open.

        One that swaps buffers is taken as often as it needs to bring them back, and likewise one
        whose condition soon comes round.
        """
        period = 1
        while period <= LONGEST_PERIOD and (count := (self._end - first) // period) >= 2:
            self._run = survey = _Run(self._variables, count, self._has_rolled)
            try:
                changes = yield from self._try(steps, first, period)
            except Mismatch:
                if (turn := survey.turn) is None:
                    raise
                alike = turn.step * period
                if alike < FEWEST_STEPS and turn.period and period * turn.period <= LONGEST_PERIOD:
                    period *= turn.period
                else:
                    self._end = first + alike
                    if alike < FEWEST_STEPS:
                        raise
            else:
                if period_of(changes) == 1:
                    return period, changes
                period *= period_of(changes)
            self._undo()
        raise Mismatch("its steps take too long to come round")

    def _roll(self, steps: Steps, first: int, first_born: int) -> Generator["Loop", None, int]:
        """Returns how many steps from `first` on it has put into a loop."""
        try:
            period, changes = yield from self._survey(steps, first)
            survey: Any = self._run
            carried = Carried(changes, survey, first_born)
            left = steps_to_leave(changes, survey)
            count: int = survey.count - left
            if count < 2:
                raise Mismatch("its views are handed on for most of its steps")
            self._undo()

            self._run = run = _Run(self._variables, count, self._has_rolled)
            run.survey = survey
            carried.start(run, run.step)
            cells = {cell: _Carriage(run, cell) for cell in survey.written}
            changes = yield from self._try(steps, first, period)
            if not run.written.keys() <= cells.keys():
                raise Mismatch("it writes to other arrays")
            written = {cell for cell in cells if cell.node is not cells[cell].parameter}
            states = carried.finish(run, changes, written, left)
            self._close(run, states, cells)
            carried.settle(changes)
            self._has_rolled = True
            return count * period
        except (Mismatch, Unroll):
            self._undo()
            if any(trial.failure for trial in current.recording.trials):
                raise Unroll from None
            if ledger := current.recording.ledger:
                ledger.note_vain_trial()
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
