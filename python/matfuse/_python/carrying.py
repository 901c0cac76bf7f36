"""The variables, attributes and items that a loop's body rebinds, as the states of a loop."""

import math
import types
import weakref
from collections.abc import Iterator
from typing import Any

from matfuse import _core
from matfuse._python.kinds import Sort, sort_of
from matfuse._python.places import UNBOUND, Place
from matfuse._python.watch import Change
from matfuse._trees import containers, leaves, map_leaves, matching
from matfuse._values import lifting, numbers
from matfuse._values.bounds import ANY_FLOAT, Bounds, Symbol
from matfuse._values.cells import Cell
from matfuse._values.expr import Expr
from matfuse._values.numbers import Number, bounds_of, kind_of, type_of
from matfuse._values.trials import Trial
from matfuse._values.value import as_node

State = tuple[_core.Node, _core.Node, _core.Node]  # the parameter, its first and its next value


class Mismatch(Exception):
    """One step cannot stand for the others, and this says why."""


def _seen(value: Any) -> Any:
    if sort_of(type(value)) is not Sort.ARRAY:
        return numbers.simplified(value)
    try:
        return lifting.lift(value)
    except TypeError as error:
        raise Mismatch(error) from None


def _pairs(before: Any, after: Any) -> Iterator[tuple[Any, Any]]:
    found = matching(before, after, strict=True)
    if found is None:
        raise Mismatch("a variable changes its form")
    return zip(map(_seen, leaves(before)), map(_seen, found), strict=True)


def _is_new_variable(change: Change) -> bool:
    return change.before is UNBOUND and type(change.place.owner) is types.CellType


def period_of(changes: list[Change]) -> int:
    """After how many steps the arrays that the body moves between variables are all back."""
    moves = {}
    for change in changes:
        for before, after in () if _is_new_variable(change) else _pairs(*change[1:]):
            if type(before) is Expr and type(after) is Expr:
                moves[id(before)] = id(after)
    return math.lcm(*_cycles_in(moves))


def _may_hold_a_number(value: Any) -> bool:
    if type(value) is Expr:
        return value._is_scalar
    return sort_of(type(value)) not in (Sort.VALUE, Sort.CONSTANT)


def steps_to_leave(changes: list[Change], survey: Trial) -> int:
    """A view that is handed from variable to variable, as in `last, row = row, x[t]`, is carried as
    a copy. This many steps after the loop make each of them a view again. One step does the same
    for Python's complex numbers, and what is made of them."""
    ends = [_seen(x) for change in changes for x in leaves(change.after)]
    fewest = int(survey.has_complex and any(map(_may_hold_a_number, ends)))
    older = {id(x): x for x in ends if type(x) is Expr and x._cell.born < survey.born}
    starts = {id(_seen(x)) for change in changes for x in leaves(change.before)}
    for change in changes:
        for before, after in () if _is_new_variable(change) else _pairs(*change[1:]):
            if type(before) is not Expr or id(after) not in older or id(after) in starts:
                continue
            if any(x._cell is before._cell and x is not after for x in older.values()):
                return max(sum(id(x) in older for x in ends) - 1, fewest)
    return fewest


def _steps_in_transit(sources: dict[Cell, Any], held: list[Cell], run: Trial) -> int:
    """For how many steps an array is handed on as a copy, though it may share memory with another.

    `sources` has the cell that follows each parameter's, and `held` all that variables end with.
    """
    followers = [sources[cell] for cell in set(held) if cell in sources]
    most = 0
    for cell in held:
        steps, is_shared = 0, False
        while cell in sources:
            cell, steps = sources[cell], steps + 1
            is_shared |= followers.count(cell) > 1
        if is_shared or steps > run.count or (cell and cell.born < run.born):
            most = max(most, steps)
    return most


def _cycles_in(moves: dict[int, int]) -> Iterator[int]:
    """Their lengths."""
    for start in moves:
        here, length = moves[start], 1
        while here != start and here in moves and length <= len(moves):
            here, length = moves[here], length + 1
        if here == start:
            yield length


def _is_same(before: Any, after: Any) -> bool:
    if before is after or type(before) is not type(after):
        return before is after
    if type(before) is types.FunctionType:
        parts = [
            (f.__code__, f.__defaults__, list(map(id, f.__closure__ or ())))
            for f in (before, after)
        ]
        return before.__defaults__ is None and parts[0] == parts[1]
    if type(before) is Expr:
        is_static = before._shift is None and after._shift is None
        return is_static and (before._cell, before._window) == (after._cell, after._window)
    return sort_of(type(before)) is Sort.CONSTANT and repr(before) == repr(after)


class _Leaf:
    """A value that is the same at the start of every step."""

    def __init__(self, before: Any) -> None:
        self.before = before

    def start(self, run: Trial, step: Any) -> Any:
        return self.before

    def note_use(self) -> None:
        pass

    def finish(self, after: Any, written: set[Cell]) -> State | None:
        if not _is_same(self.before, after):
            raise Mismatch("a value changes in later steps only")
        return None


class _Counting(_Leaf):
    """An int that moves by the same amount in each step."""

    def __init__(self, before: Any, stride: int) -> None:
        super().__init__(before)
        self._stride = stride

    def start(self, run: Any, step: Any) -> Any:
        self._value = run.plus(step * self._stride, self.before)
        return self._value

    def finish(self, after: Any, written: set[Cell]) -> None:
        is_int = numbers.is_number(after) and kind_of(after) is int
        if not is_int or bounds_of(after) != bounds_of(self._value).plus(bounds_of(self._stride)):
            raise Mismatch("an int moves unevenly")


class _Varying(_Leaf):
    """A parameter. It comes into being when the body first reads it, which it may never do."""

    def _new_cell(self, run: Trial) -> Cell:
        self._initial = as_node(self.before)
        self._parameter = run.parameter(self._initial)
        self._cell = cell = Cell(None, run.recording)
        cell.parameter = self._parameter
        cell.spec = self._parameter.shape, self._parameter.dtype
        cell.is_weak = self._parameter.weak
        return cell

    def _state(self, after: Any) -> State:
        following = as_node(after)
        types = [(node.shape, node.dtype, node.weak) for node in (self._initial, following)]
        if types[0] != types[1]:
            raise Mismatch("a variable changes its shape or type")
        return self._parameter, self._initial, following

    def note_use(self) -> None:
        """Once the body has run. A value that it has only kept somewhere counts as read."""
        self.is_read = self._cell.parameter is None
        self.is_written = self.is_read and self._cell.node is not self._parameter
        cell = weakref.ref(self._cell)
        del self._cell
        self.is_read |= cell() is not None


class _Scalar(_Varying):
    """A Python number. An int's bounds are guessed from the survey, and then shown to hold."""

    def __init__(self, before: Any, after: Any, count: int) -> None:
        super().__init__(before)
        self._bounds = ANY_FLOAT if kind_of(before) is float else Bounds(0, 1)
        if kind_of(before) is int:
            first, second = bounds_of(before).span(), bounds_of(after).span()
            low, high, _ = bounds_of(after).minus(bounds_of(before)).span()
            self._moves = min(low, 0), max(high, 0)
            self._symbol = Symbol(
                min(first.low + self._moves[0] * count, second.low),
                max(first.high + self._moves[1] * count, second.high),
            )
            self._bounds = Bounds(0, 0, ((self._symbol, 1),))

    def start(self, run: Trial, step: Any) -> Any:
        number = Number._of(self._new_cell(run))
        number._bounds, number._course = self._bounds, None
        number._is_numpys = numbers.is_numpys(self.before)
        return number

    def finish(self, after: Any, written: set[Cell]) -> State | None:
        if not (self.is_read or self._bounds.terms):
            return None
        if not numbers.is_number(after) or type_of(after) is not type_of(self.before):
            raise Mismatch("a number changes its type")
        if self._bounds.terms:
            bounds, symbol = bounds_of(after), self._symbol
            is_bound = bounds.within(symbol.low, symbol.high)
            if not (is_bound or bounds.minus(self._bounds).within(*self._moves)):
                raise Mismatch("an int may grow without bound")
        return self._state(after)


class _Array(_Varying):
    """It is carried by value, which is the same unless something that shares its memory changes."""

    def __init__(self, before: Any, is_alone: bool) -> None:
        super().__init__(before)
        self._is_alone = is_alone

    def start(self, run: Trial, step: Any) -> Any:
        cell = self._new_cell(run)
        cell.is_on_host = self.before._cell.is_on_host
        if self.before._window or self.before._cell.dialect:
            cell.dialect = self.before._dialect
        self._run = run
        return Expr._of(cell)

    def finish(self, after: Any, written: set[Cell]) -> State | None:
        if not self.is_read:
            return None
        if type(after) is not Expr or after._is_scalar != self.before._is_scalar:
            raise Mismatch("a variable changes its type")
        if written & {self.before._cell, after._cell}:
            raise Mismatch("a variable is a view of an array that changes")
        if self.is_written and not (self._is_alone and after._cell.born >= self._run.born):
            raise Mismatch("an array changes in place and is then replaced")
        return self._state(after)


def _require_no_copy_is_left(
    arrays: list[tuple[Any, Any]], changes: list[Change], run: Trial, left: int
) -> None:
    sources = {leaf._cell: getattr(after, "_cell", None) for leaf, after in arrays}
    if any(_cycles_in({id(cell): id(source) for cell, source in sources.items()})):
        raise Mismatch("a variable stays a view of the array that it starts as")
    ends = [after for _, after in arrays] + leaves([change.after for change in changes])
    if _steps_in_transit(sources, [x._cell for x in ends if type(x) is Expr], run) > left:
        raise Mismatch("an array is handed from variable to variable")


def _leaf(before: Any, after: Any, survey: Trial, first_born: int) -> _Leaf:
    if _is_same(before, after):
        return _Leaf(before)
    if numbers.is_number(before) and numbers.is_number(after) and kind_of(before) is kind_of(after):
        moved = bounds_of(after).minus(bounds_of(before)) if kind_of(before) is int else ANY_FLOAT
        if moved.is_affine and not moved.terms:
            return _Counting(before, moved.low) if moved.low else _Leaf(before)
        return _Scalar(before, after, survey.count)
    if type(before) is not Expr or type(after) is not Expr:
        raise Mismatch("a variable changes its type")
    cell = before._cell
    holders = sum(type(value) is Expr and value._cell is cell for value in survey.watch.values)
    return _Array(before, cell.born >= first_born and not cell.is_shared and holders == 1)


class Carried:
    def __init__(self, changes: list[Change], survey: Trial, first_born: int) -> None:
        self._new = {id(change.place.owner) for change in changes if _is_new_variable(change)}
        self._places: list[tuple[Place, Any, list[_Leaf]]] = []
        owners = {id(change.place.owner) for change in changes}
        for change in changes:
            if _is_new_variable(change):
                continue
            place, before, after = change
            # Lists and dicts that are replaced are carried by value too.
            older = [c for c in containers(after) if id(c) in survey.watch.seen]
            if older or any(id(container) in owners for container in containers(before)):
                raise Mismatch("a variable holds a list or dict that others may hold")
            carried = [_leaf(*pair, survey, first_born) for pair in _pairs(before, after)]
            self._places.append((place, before, carried))

    def start(self, run: Trial, step: Any) -> None:
        for place, before, carried in self._places:
            values = iter([leaf.start(run, step) for leaf in carried])
            place.set(map_leaves(lambda _: next(values), before))  # noqa: B023

    def finish(
        self, run: Trial, changes: list[Change], written: set[Cell], left: int
    ) -> list[State]:
        """So many steps are `left` to run after the loop."""
        known = {(id(place.owner), place.key) for place, _, _ in self._places}
        for place, _, _ in changes:
            if (id(place.owner), place.key) not in known and id(place.owner) not in self._new:
                raise Mismatch("later steps change other variables")
        ends = [
            (leaf, after)
            for place, before, carried in self._places
            for leaf, (_, after) in zip(carried, _pairs(before, place.get()), strict=True)
        ]
        cells = [after._cell for _, after in ends if type(after) is Expr]
        arrays = [(leaf, after) for leaf, after in ends if type(leaf) is _Array]
        _require_no_copy_is_left(arrays, changes, run, left)
        for leaf, after in ends:
            leaf.note_use()
            if (
                type(leaf) is _Array
                and leaf.is_written
                and type(after) is Expr
                and cells.count(after._cell) > 1
            ):
                raise Mismatch("two variables share an array that changes in place")
        return [state for leaf, after in ends if (state := leaf.finish(after, written))]

    def settle(self, changes: list[Change]) -> None:
        """After the loop, the numbers that are known go back to being Python's."""
        for _, _, carried in self._places:
            for leaf in carried:
                if hasattr(leaf, "_symbol"):
                    leaf._symbol.has_ended = True
        for place, _, after in changes:
            if type(after) is Number:
                place.set(after._simplified())
